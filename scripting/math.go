package scripting

import (
	"math"
	"math/big"

	"github.com/dop251/goja"
)

// Go's functions can be wrong in their last bits, so that 8 ** (1/3) is below 2 and log10(1000) below 3, and
// math.Exp depends on the processor. These are computed with more bits and rounded once, on any machine alike.

// A mathFunction is used where low ≤ |x| ≤ high. Elsewhere, as at zeros, infinities and NaN, Go's own serves.
type mathFunction struct {
	name           string
	low, high      float64
	precise, plain func(float64) float64
}

const (
	// Below tiny, sin, tan, sinh and tanh round to x.
	tiny = 0x1p-27
	// Beyond hugeExponent, e^x is 0 or infinite.
	hugeExponent = 800
	hugeAngle    = 0x1p40
)

var mathFunctions = []mathFunction{
	{"exp", 0, hugeExponent, func(x float64) float64 { return exp(widen(x)) }, math.Exp},
	{"log", math.SmallestNonzeroFloat64, math.MaxFloat64, logarithm(one), math.Log},
	{"log2", math.SmallestNonzeroFloat64, math.MaxFloat64, logarithm(one.div(ln2)), math.Log2},
	{"log10", math.SmallestNonzeroFloat64, math.MaxFloat64, logarithm(one.div(ln10)), math.Log10},
	{"sin", tiny, hugeAngle, func(x float64) float64 { return wideSin(x, 0).hi }, math.Sin},
	{"cos", tiny, hugeAngle, func(x float64) float64 { return wideSin(x, 1).hi }, math.Cos},
	{"tan", tiny, hugeAngle, func(x float64) float64 { return wideSin(x, 0).div(wideSin(x, 1)).hi }, math.Tan},
	{"sinh", tiny, hugeExponent, sinh, math.Sinh},
	{"cosh", tiny, hugeExponent, cosh, math.Cosh},
	{"tanh", tiny, hugeExponent, tanh, math.Tanh},
}

func (f *mathFunction) at(x float64) float64 {
	if f.low <= math.Abs(x) && math.Abs(x) <= f.high {
		return f.precise(x)
	}
	return f.plain(x)
}

func (r *Runtime) mendMath(object *goja.Object) {
	for i := range mathFunctions {
		f := &mathFunctions[i]
		r.define(object, f.name, func(call goja.FunctionCall) goja.Value { return r.vm.ToValue(f.at(call.Argument(0).ToFloat())) })
	}
	r.define(object, "pow", func(call goja.FunctionCall) goja.Value {
		base, power := call.Argument(0), call.Argument(1)
		if goja.IsBigInt(base) && goja.IsBigInt(power) { // the bundler writes ** as Math.pow
			return r.vm.ToValue(r.bigPow(base.Export().(*big.Int), power.Export().(*big.Int)))
		}
		return r.vm.ToValue(pow(base.ToFloat(), power.ToFloat()))
	})
}

func (r *Runtime) bigPow(base, power *big.Int) *big.Int {
	const mostBits = 1 << 24
	if power.Sign() < 0 || power.BitLen() > 24 || int64(base.BitLen())*power.Int64() > mostBits {
		panic(r.vm.NewTypeError("the power of a BigInt must be 0 or more, and give at most %d bits", mostBits))
	}
	return new(big.Int).Exp(base, power, nil)
}

func exp(x wide) float64 {
	fraction, k := x.exp()
	return math.Ldexp(fraction.hi, k)
}

func logarithm(factor wide) func(float64) float64 {
	return func(x float64) float64 {
		if x < 0 {
			return math.NaN()
		}
		return wideLog(x).mul(factor).hi
	}
}

func pow(x, y float64) float64 {
	const mostSquared = 64 // whole powers up to this are quicker by squaring, and exact where a tie must be rounded
	isWhole := y == math.Trunc(y)
	switch {
	case y == 2:
		return x * x
	case math.IsNaN(y) || math.Abs(x) == 1 && math.IsInf(y, 0): // Go gives 1
		return math.NaN()
	case x == 0 || math.IsNaN(x) || math.IsInf(x, 0) || math.IsInf(y, 0) || y == 0.5 || x < 0 && !isWhole:
		return math.Pow(x, y)
	case isWhole && 0 <= y && y <= mostSquared:
		m, e := math.Frexp(x)
		return math.Ldexp(widen(m).power(int(y)).hi, e*int(y))
	case x < 0 && math.Mod(y, 2) != 0:
		return -pow(-x, y)
	}
	log := wideLog(math.Abs(x))
	if math.Abs(log.hi*y) > hugeExponent {
		return math.Exp(log.hi * y)
	}
	return exp(log.mul(widen(y)))
}

// exponentials gives e^|x| and e^−|x|, each divided by 2^k.
func exponentials(x float64) (rising, falling wide, k int) {
	rising, k = widen(math.Abs(x)).exp()
	return rising, one.div(rising).ldexp(-2 * k), k
}

func sinh(x float64) float64 {
	rising, falling, k := exponentials(x)
	return math.Copysign(math.Ldexp(rising.add(falling.neg()).hi, k-1), x)
}

func cosh(x float64) float64 {
	rising, falling, k := exponentials(x)
	return math.Ldexp(rising.add(falling).hi, k-1)
}

func tanh(x float64) float64 {
	fraction, k := widen(-2 * min(math.Abs(x), 40)).exp()
	e := fraction.ldexp(k)
	return math.Copysign(one.add(e.neg()).div(one.add(e)).hi, x)
}
