package scripted

import (
	_ "embed"
	"errors"
	"fmt"
	"math"

	"github.com/ngpipe/ngpipe/scripting"
	"github.com/ngpipe/ngpipe/stages/internal/matrix"
	"github.com/ngpipe/ngpipe/stages/kernel"
)

// A value is a matrix in a script's hands.
type value struct{ matrix.Matrix }

func (value) Class() *scripting.Class { return &matrixClass }

var matrixClass = scripting.Class{
	Name: "a matrix",
	Fields: map[string]scripting.Method{
		"rows": method(func(m matrix.Matrix, _ scripting.Args) any {
			rows, _ := m.Shape()
			return float64(rows)
		}),
		"cols": method(func(m matrix.Matrix, _ scripting.Args) any {
			_, cols := m.Shape()
			return float64(cols)
		}),
	},
	Methods: map[string]scripting.Method{
		"add": operation(matrix.Add), "sub": operation(matrix.Sub), "mul": operation(matrix.Mul),
		"max": operation(matrix.Max), "min": operation(matrix.Min),
		"div":   checked(operation(matrix.Div), "0 was divided by 0"),
		"scale": method(func(m matrix.Matrix, a scripting.Args) any { return value{m.WithNumber(matrix.Mul, number(a.At(0)))} }),

		"abs": function(matrix.Abs), "sign": function(matrix.Sign), "exp": function(matrix.Exp),
		"sqrt": checked(function(matrix.Sqrt), negative),
		"log":  checked(function(matrix.Log), negative),
		"pow":  checked(method(func(m matrix.Matrix, a scripting.Args) any { return value{m.Map(matrix.Power(number(a.At(0))))} }), negative),

		"t": unary(matrix.Matrix.T), "diag": unary(matrix.Matrix.Diagonal),
		"rowSums": unary(matrix.Matrix.RowSums), "rowNorms": unary(matrix.Matrix.RowNorms),
		"dot":   method(func(m matrix.Matrix, a scripting.Args) any { return value{m.Dot(operand(a.At(0)))} }),
		"solve": checked(method(func(m matrix.Matrix, a scripting.Args) any { return value{m.Solve(operand(a.At(0)))} }), "the system has numbers that are not finite"),
		"eigh": method(func(m matrix.Matrix, _ scripting.Args) any {
			values, vectors := m.Eigh()
			return eigen{value{values}, value{vectors}}
		}),

		"norm":     method(func(m matrix.Matrix, _ scripting.Args) any { return m.Norm() }),
		"sum":      method(func(m matrix.Matrix, _ scripting.Args) any { return m.Sum() }),
		"get":      method(func(m matrix.Matrix, a scripting.Args) any { return m.At(whole(a.At(0), 0), whole(a.At(1), 0)) }),
		"toArray":  method(toArray),
		"toJSON":   method(toArray),
		"toString": method(func(m matrix.Matrix, _ scripting.Args) any { return "a matrix of " + m.String() }),
		"valueOf": func(scripting.Instance, scripting.Args) (any, error) {
			return nil, errors.New("JavaScript's operators do not work on a matrix: write a.add(b), a.scale(2) and so on")
		},
	},
}

const negative = "an element is below 0; max(0) would raise it"

type eigen struct {
	Values  value `json:"values"`
	Vectors value `json:"vectors"`
}

//go:embed library.d.ts
var declarations string

// Library is what the hooks of train can import.
var Library = scripting.Library{Declarations: declarations, Functions: map[string]scripting.Method{
	"eye":    constructor(func(a scripting.Args) matrix.Matrix { return matrix.Identity(whole(a.At(0), 1)) }),
	"zeros":  constructor(func(a scripting.Args) matrix.Matrix { return filled(a, 0) }),
	"ones":   constructor(func(a scripting.Args) matrix.Matrix { return filled(a, 1) }),
	"matrix": constructor(func(a scripting.Args) matrix.Matrix { return fromArray(a.At(0)) }),
}}

// catch turns the panic of an operand that does not fit into an error.
func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case matrix.Error:
		*err = cause
	default:
		panic(cause)
	}
}

func refuse(format string, args ...any) { panic(matrix.Error(fmt.Sprintf(format, args...))) }

func method(f func(matrix.Matrix, scripting.Args) any) scripting.Method {
	return func(self scripting.Instance, args scripting.Args) (result any, err error) {
		defer catch(&err)
		return f(self.(value).Matrix, args), nil
	}
}

func constructor(f func(scripting.Args) matrix.Matrix) scripting.Method {
	return func(_ scripting.Instance, args scripting.Args) (result any, err error) {
		defer catch(&err)
		return value{f(args)}, nil
	}
}

func unary(f func(matrix.Matrix) matrix.Matrix) scripting.Method {
	return method(func(m matrix.Matrix, _ scripting.Args) any { return value{f(m)} })
}

func function(f matrix.Function) scripting.Method {
	return unary(func(m matrix.Matrix) matrix.Matrix { return m.Map(f) })
}

func operation(op matrix.Operation) scripting.Method {
	return method(func(m matrix.Matrix, args scripting.Args) any {
		if other, ok := args.At(0).Instance().(value); ok {
			return value{m.With(op, other.Matrix)}
		}
		if _, isNumber := args.At(0).Number(); !isNumber {
			refuse("it needs a matrix or a number, and got %v", args.At(0))
		}
		return value{m.WithNumber(op, number(args.At(0)))}
	})
}

// checked refuses a result with a NaN, so that the error has the line where that arose.
func checked(m scripting.Method, likelyCause string) scripting.Method {
	return func(self scripting.Instance, args scripting.Args) (any, error) {
		result, err := m(self, args)
		if err == nil && result.(value).HasNaN() {
			err = fmt.Errorf("the result holds NaN, as when %s", likelyCause)
		}
		return result, err
	}
}

func operand(v scripting.Value) matrix.Matrix {
	m, ok := v.Instance().(value)
	if !ok {
		refuse("it needs a matrix, and got %v", v)
	}
	return m.Matrix
}

func number(v scripting.Value) float64 {
	x, ok := v.Number()
	if !ok || math.IsNaN(x) || math.IsInf(x, 0) {
		refuse("it needs a finite number, and got %v", v)
	}
	return x
}

func whole(v scripting.Value, least float64) int {
	x, ok := v.Number()
	if !ok || x != math.Trunc(x) || x < least || x > matrix.MaxNumbers {
		refuse("it needs a whole number from %g to %d, and got %v", least, matrix.MaxNumbers, v)
	}
	return int(x)
}

// filled is square if it is given one size.
func filled(args scripting.Args, x float64) matrix.Matrix {
	rows := whole(args.At(0), 1)
	if args.At(1).Absent() {
		return matrix.Filled(rows, rows, x)
	}
	return matrix.Filled(rows, whole(args.At(1), 1), x)
}

func toArray(m matrix.Matrix, _ scripting.Args) any {
	d := m.ByRows()
	rows := make(scripting.Table, d.Rows)
	for i := range rows {
		rows[i] = d.Row(i)
	}
	return rows
}

func fromArray(rows scripting.Value) matrix.Matrix {
	const wanted = "it needs a list of rows, each a list of equally many numbers"
	count, _ := rows.Len()
	if count == 0 {
		refuse(wanted)
	}
	cols, _ := rows.Index(0).Len()
	var numbers []float64
	for i := range count {
		row := rows.Index(i)
		if length, _ := row.Len(); length != cols || cols == 0 {
			refuse(wanted)
		}
		for j := range cols {
			numbers = append(numbers, number(row.Index(j)))
		}
	}
	return matrix.Of(kernel.View(count, cols, numbers))
}
