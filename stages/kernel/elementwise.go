package kernel

import "unsafe"

// The functions here run over the length of their first slice. It may be the same slice as another argument.

// Exp sets dst to eˣ.
func Exp[T Float](dst, x []T) { code[T]().exp(dst, x[:len(dst)]) }

// Log sets dst to ln x.
func Log[T Float](dst, x []T) { code[T]().log(dst, x[:len(dst)]) }

// Tanh sets dst to tanh x.
func Tanh[T Float](dst, x []T) { code[T]().tanh(dst, x[:len(dst)]) }

// Logistic sets dst to 1/(1+e⁻ˣ).
func Logistic[T Float](dst, x []T) { code[T]().logistic(dst, x[:len(dst)]) }

// ReLU sets dst to max(0, x).
func ReLU[T Float](dst, x []T) { code[T]().relu(dst, x[:len(dst)]) }

// TanhSlope multiplies delta by the derivative of tanh where that gave y.
func TanhSlope[T Float](delta, y []T) { code[T]().tanhSlope(delta, y[:len(delta)]) }

// LogisticSlope multiplies delta by the derivative of the logistic function where that gave y.
func LogisticSlope[T Float](delta, y []T) { code[T]().logisticSlope(delta, y[:len(delta)]) }

// ReLUSlope multiplies delta by the derivative of ReLU where that gave y.
func ReLUSlope[T Float](delta, y []T) { code[T]().reluSlope(delta, y[:len(delta)]) }

// Scale sets dst to a·x.
func Scale[T Float](dst []T, a T, x []T) { code[T]().scale(dst, x[:len(dst)], a) }

// Standardize sets dst to (x − center)·factor, with fill in place of an x that is NaN.
func Standardize[T Float](dst, x []T, center, factor, fill T) {
	code[T]().standardize(dst, x[:len(dst)], center, factor, fill)
}

// Within sets dst to x, with NaN in place of an x below low or above high.
func Within[T Float](dst, x []T, low, high T) { code[T]().within(dst, x[:len(dst)], low, high) }

// Squash sets dst to z/√(1+(z/bound)²), where z is x cut off at ±limit.
func Squash[T Float](dst, x []T, limit, bound T) {
	code[T]().squash(dst, x[:len(dst)], limit, 1/(bound*bound))
}

// MulElem sets dst to x·y.
func MulElem[T Float](dst, x, y []T) { code[T]().multiply(dst, x[:len(dst)], y[:len(dst)]) }

// Divide sets dst to x/y. Only x may be the same slice as dst.
func Divide[T Float](dst, x, y []T) {
	copy(dst, x[:len(dst)])
	code[T]().divide(dst, y[:len(dst)])
}

// ComplexMul sets dst to x·y, where each holds its real parts and then its imaginary parts.
func ComplexMul[T Float](dst, x, y []T) {
	n := len(dst) / 2
	code[T]().complexMul(dst[:n], dst[n:], x[:n], x[n:2*n], y[:n], y[n:2*n])
}

// AddScaled adds a·x to y.
func AddScaled[T Float](y []T, a T, x []T) { Combine(1, y, a, x) }

// Combine sets y to keep·y + a·x.
func Combine[T Float](keep T, y []T, a T, x []T) { code[T]().combine(y, x[:len(y)], keep, a) }

// Adam moves the running means first and second towards the gradient in step and towards
// its square plus floor, by the shares gain1 and gain2. It then sets step to first/√second.
func Adam[T Float](step, first, second []T, gain1, gain2, floor T) {
	code[T]().adam(step, first[:len(step)], second[:len(step)], gain1, gain2, floor)
}

// Softmax replaces each row of m by its exponentials over their sum. It works across
// the rows, in scratch, because a row is often shorter than a vector.
func Softmax[T Float](m Matrix[T], scratch *Matrix[T]) {
	scratch.Resize(m.Cols+2, m.Rows)
	Transpose(*scratch, m)
	run, top, sum := code[T](), scratch.Row(m.Cols), scratch.Row(m.Cols+1)
	copy(top, scratch.Row(0))
	clear(sum)
	for j := 1; j < m.Cols; j++ {
		run.maximum(top, scratch.Row(j))
	}
	for j := range m.Cols {
		run.relativeExp(scratch.Row(j), sum, top)
	}
	for j := range m.Cols {
		run.divide(scratch.Row(j), sum)
	}
	Transpose(m, scratch.RowRange(0, m.Cols))
}

// Dot gives Σ xᵢ·yᵢ, added in an order that depends on the length alone.
func Dot[T Float](x, y []T) T {
	y = y[:len(x)]
	var s0, s1, s2, s3 T
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		s0 += T(x[0] * y[0])
		s1 += T(x[1] * y[1])
		s2 += T(x[2] * y[2])
		s3 += T(x[3] * y[3])
	}
	for i := range x {
		s0 += T(x[i] * y[i])
	}
	return (s0 + s1) + (s2 + s3)
}

// Convert copies src to dst in another precision.
func Convert[To, From Float](dst []To, src []From) {
	src = src[:len(dst)]
	if unsafe.Sizeof(To(0)) == unsafe.Sizeof(From(0)) {
		copy(dst, unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(src))), len(src)))
		return
	}
	if convert, fours := code[To]().convert, len(dst)/4; convert != nil && fours > 0 {
		convert(&dst[0], (*byte)(unsafe.Pointer(&src[0])), fours)
		dst, src = dst[4*fours:], src[4*fours:]
	}
	for i, v := range src {
		dst[i] = To(v)
	}
}
