package matrix

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// An Operation works on two operands element by element.
type Operation struct {
	both   func(dst, x, y []float64)
	number func(dst, x []float64, y float64)
}

func operation(f func(x, y float64) float64) Operation {
	return Operation{
		both: func(dst, x, y []float64) {
			for i := range dst {
				dst[i] = f(x[i], y[i])
			}
		},
		number: func(dst, x []float64, y float64) {
			for i := range dst {
				dst[i] = f(x[i], y)
			}
		},
	}
}

func sum(sign float64) Operation {
	return Operation{
		both: func(dst, x, y []float64) {
			copy(dst, x)
			kernel.AddScaled(dst, sign, y)
		},
		number: func(dst, x []float64, y float64) { kernel.Standardize(dst, x, -sign*y, 1, math.NaN()) },
	}
}

// The operations.
var (
	Add = sum(1)
	Sub = sum(-1)
	Mul = Operation{kernel.MulElem[float64], func(dst, x []float64, y float64) { kernel.Scale(dst, y, x) }}
	Div = Operation{kernel.Divide[float64], operation(func(x, y float64) float64 { return x / y }).number}
	Max = operation(func(x, y float64) float64 { return max(x, y) })
	Min = operation(func(x, y float64) float64 { return min(x, y) })
)

// Mul multiplies element by element.
func (m Matrix) Mul(other Matrix) Matrix { return m.With(Mul, other) }

// WithNumber applies an operation to each element and a number.
func (m Matrix) WithNumber(op Operation, y float64) Matrix {
	result := byRow(m.Cols, m.numbers, m.numbers, func(dst, x, _ Dense) { op.number(dst.Data, x.Data, y) })
	return Matrix{result.numbers, m.transposed}
}

// With applies an operation to two matrices. Either may be a single row or column, which is repeated to the other's shape.
func (m Matrix) With(op Operation, other Matrix) Matrix {
	rows, cols := m.Shape()
	otherRows, otherCols := other.Shape()
	fits := func(a, b int) bool { return a == b || a == 1 || b == 1 }
	if !fits(rows, otherRows) || !fits(cols, otherCols) {
		fail("the shapes %v and %v do not fit together", m, other)
	}
	// The result is laid out as an operand of its shape is, and if there is a choice as a deferred one.
	lead := m
	if rows*cols < otherRows*otherCols || m.deferred == nil && other.deferred != nil {
		lead = other
	}
	if lead.transposed {
		return combine(op, m.T().upright(), other.T().upright()).T()
	}
	return combine(op, m.upright(), other.upright())
}

func combine(op Operation, x, y Matrix) Matrix {
	cols := max(x.Cols, y.Cols)
	if x.Rows == y.Rows {
		return byRow(cols, x.numbers, y.numbers, op.repeating)
	}
	if x.Rows == 1 {
		row := x.ByRows()
		return byRow(cols, y.numbers, y.numbers, func(dst, y, _ Dense) { op.repeating(dst, row, y) })
	}
	row := y.ByRows()
	return byRow(cols, x.numbers, x.numbers, func(dst, x, _ Dense) { op.repeating(dst, x, row) })
}

// repeating repeats an operand that has one row or column to the shape of dst.
func (op Operation) repeating(dst, x, y Dense) {
	if len(x.Data) == len(dst.Data) && len(y.Data) == len(dst.Data) {
		op.both(dst.Data, x.Data, y.Data)
		return
	}
	for r := range dst.Rows {
		to, first, second := dst.Row(r), x.Row(min(r, x.Rows-1)), y.Row(min(r, y.Rows-1))
		if len(first) < len(to) {
			fill(to, first[0])
			first = to
		}
		if len(second) < len(to) {
			op.number(to, first, second[0])
		} else {
			op.both(to, first, second)
		}
	}
}

// A Function works on each element.
type Function func(dst, x []float64)

func function(f func(float64) float64) Function {
	return func(dst, x []float64) {
		for i, value := range x {
			dst[i] = f(value)
		}
	}
}

// The functions.
var (
	Exp  Function = kernel.Exp[float64]
	Log  Function = kernel.Log[float64]
	Sqrt Function = func(dst, x []float64) {
		for i, value := range x {
			dst[i] = math.Sqrt(value)
		}
	}
	Abs  = function(math.Abs)
	Sign = function(func(x float64) float64 {
		if x == 0 || math.IsNaN(x) {
			return x
		}
		return math.Copysign(1, x)
	})
)

// Power raises each element to a power. A fraction goes by the kernels, as math.Pow would then depend on the processor.
func Power(p float64) Function {
	if p == math.Trunc(p) {
		return function(func(x float64) float64 { return math.Pow(x, p) })
	}
	return func(dst, x []float64) {
		kernel.Log(dst, x)
		kernel.Scale(dst, p, dst)
		kernel.Exp(dst, dst)
	}
}

// Map applies a function to each element.
func (m Matrix) Map(f Function) Matrix {
	result := byRow(m.Cols, m.numbers, m.numbers, func(dst, x, _ Dense) { f(dst.Data, x.Data) })
	return Matrix{result.numbers, m.transposed}
}
