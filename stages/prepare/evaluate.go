package prepare

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/stages/data"
)

// An operator is a function of one number or of two.
type operator struct {
	unary  func(x float64) float64
	binary func(x, y float64) float64
	folds  bool // whether it takes more than two operands, from the left
	// compares says that two texts are compared too, by their order.
	compares bool
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// IsTrue reports whether JavaScript takes a number as true.
func IsTrue(x float64) bool { return x > 0 || x < 0 }

func either(first bool, x, y float64) float64 {
	if first {
		return x
	}
	return y
}

// power differs from Go's where ECMAScript makes 1 ** NaN no number.
func power(x, y float64) float64 {
	return either(math.IsNaN(y) || math.Abs(x) == 1 && math.IsInf(y, 0), math.NaN(), math.Pow(x, y))
}

// operators has what JavaScript does with numbers, where false is 0 and true is 1.
var operators = map[string]operator{
	"+":  {binary: func(x, y float64) float64 { return x + y }},
	"-":  {binary: func(x, y float64) float64 { return x - y }},
	"*":  {binary: func(x, y float64) float64 { return x * y }},
	"/":  {binary: func(x, y float64) float64 { return x / y }},
	"%":  {binary: math.Mod},
	"**": {binary: power},
	"<":  {binary: func(x, y float64) float64 { return truth(x < y) }, compares: true},
	"<=": {binary: func(x, y float64) float64 { return truth(x <= y) }, compares: true},
	">":  {binary: func(x, y float64) float64 { return truth(x > y) }, compares: true},
	">=": {binary: func(x, y float64) float64 { return truth(x >= y) }, compares: true},
	"==": {binary: func(x, y float64) float64 { return truth(x == y) }, compares: true},
	"!=": {binary: func(x, y float64) float64 { return truth(x != y) }, compares: true},
	"&&": {binary: func(x, y float64) float64 { return either(IsTrue(x), y, x) }},
	"||": {binary: func(x, y float64) float64 { return either(IsTrue(x), x, y) }},

	"unary -": {unary: func(x float64) float64 { return -x }},
	"unary +": {unary: func(x float64) float64 { return x }},
	"unary !": {unary: func(x float64) float64 { return truth(!IsTrue(x)) }},
	"isNaN":   {unary: func(x float64) float64 { return truth(math.IsNaN(x)) }},

	"Math.abs":   {unary: math.Abs},
	"Math.sign":  {unary: func(x float64) float64 { return either(IsTrue(x), math.Copysign(1, x), x) }},
	"Math.floor": {unary: math.Floor},
	"Math.ceil":  {unary: math.Ceil},
	"Math.trunc": {unary: math.Trunc},
	"Math.round": {unary: func(x float64) float64 { return math.Copysign(math.Floor(x)+truth(x-math.Floor(x) >= 0.5), x) }},
	"Math.sqrt":  {unary: math.Sqrt},
	"Math.cbrt":  {unary: math.Cbrt},
	"Math.exp":   {unary: math.Exp},
	"Math.expm1": {unary: math.Expm1},
	"Math.log":   {unary: math.Log},
	"Math.log1p": {unary: math.Log1p},
	"Math.log2":  {unary: math.Log2},
	"Math.log10": {unary: math.Log10},
	"Math.sin":   {unary: math.Sin},
	"Math.cos":   {unary: math.Cos},
	"Math.tan":   {unary: math.Tan},
	"Math.asin":  {unary: math.Asin},
	"Math.acos":  {unary: math.Acos},
	"Math.atan":  {unary: math.Atan},
	"Math.tanh":  {unary: math.Tanh},
	"Math.atan2": {binary: math.Atan2},
	"Math.pow":   {binary: power},
	"Math.hypot": {binary: math.Hypot, folds: true},
	"Math.min":   {binary: func(x, y float64) float64 { return min(x, y) }, folds: true},
	"Math.max":   {binary: func(x, y float64) float64 { return max(x, y) }, folds: true},
}

// Evaluate computes a formula for all rows of the columns that it names. What is no finite number is missing.
func (f *Formula) Evaluate(columns map[string]data.Column, rows int) (data.Column, error) {
	c, err := f.root.evaluate(columns)
	if err != nil {
		return c, err
	}
	if c.Categorical {
		return data.Concat(data.Column{Categorical: true, Labels: c.Labels, Codes: spread(c.Codes, rows)}), nil
	}
	numbers := spread(c.Numbers, rows)
	for row, x := range numbers {
		if !(math.Abs(x) <= math.MaxFloat64) {
			numbers[row] = math.NaN()
		}
	}
	return data.Numbers("", numbers), nil
}

// spread copies values, of which a constant has only one.
func spread[T any](values []T, rows int) []T {
	if len(values) != rows {
		return slices.Repeat(values, rows)
	}
	return slices.Clone(values)
}

// mask turns a row into an index of a column, which is always 0 for a constant.
func mask(c data.Column) int {
	if c.Len() == 1 {
		return 0
	}
	return -1
}

// evaluate gives a constant as a column of one row.
func (t *term) evaluate(columns map[string]data.Column) (data.Column, error) {
	switch t.operator {
	case aNumber:
		return data.Numbers("", []float64{t.number}), nil
	case aText:
		return data.Categories("", []string{t.text}), nil
	case aColumn:
		return columns[t.text], nil
	}
	operands, rows := make([]data.Column, len(t.operands)), 1
	for i, operand := range t.operands {
		var err error
		if operands[i], err = operand.evaluate(columns); err != nil {
			return data.Column{}, err
		}
		if operands[i].Len() != 1 {
			rows = operands[i].Len()
		}
	}
	op, last := operators[t.operator], len(operands)-1
	bothTexts := last > 0 && operands[last].Categorical && operands[last-1].Categorical
	if op.compares && bothTexts {
		return compareTexts(op, operands[0], operands[1], rows), nil
	}
	for i := range operands {
		if t.operator == choice && bothTexts && i > 0 {
			return chooseTexts(operands[0], operands[1], operands[2], rows), nil
		}
		var err error
		if operands[i], err = AsNumbers(operands[i]); err != nil {
			return data.Column{}, err
		}
	}
	result := make([]float64, rows)
	x, y, xMask, yMask := operands[0].Numbers, operands[last].Numbers, mask(operands[0]), mask(operands[last])
	for row := range result {
		switch {
		case op.unary != nil:
			result[row] = op.unary(x[row])
		case op.binary != nil:
			result[row] = op.binary(x[row&xMask], y[row&yMask])
		default:
			result[row] = either(IsTrue(x[row&xMask]), operands[1].Numbers[row&mask(operands[1])], y[row&yMask])
		}
	}
	return data.Numbers("", result), nil
}

func compareTexts(op operator, a, b data.Column, rows int) data.Column {
	result := make([]float64, rows)
	for row := range result {
		result[row] = op.binary(float64(strings.Compare(a.Text(row&mask(a)), b.Text(row&mask(b)))), 0)
	}
	return data.Numbers("", result)
}

// chooseTexts may give labels that repeat.
func chooseTexts(test, a, b data.Column, rows int) data.Column {
	result := data.Column{Categorical: true, Labels: slices.Concat(a.Labels, b.Labels), Codes: make([]int32, rows)}
	for row := range rows {
		code := b.Codes[row&mask(b)]
		if IsTrue(test.Numbers[row&mask(test)]) {
			code = a.Codes[row&mask(a)]
		} else if code != data.Missing {
			code += int32(len(a.Labels))
		}
		result.Codes[row] = code
	}
	return result
}

// LabelNumber is the number that a text such as "4" or "True" stands for.
func LabelNumber(label string) (x float64, ok bool) {
	if isTrue := strings.EqualFold(label, "true"); isTrue || strings.EqualFold(label, "false") {
		return truth(isTrue), true
	}
	x, err := strconv.ParseFloat(label, 64)
	return x, err == nil && math.Abs(x) <= math.MaxFloat64
}

// AsNumbers takes texts as the numbers that they stand for, and reports one that stands for none.
func AsNumbers(c data.Column) (data.Column, error) {
	if !c.Categorical {
		return c, nil
	}
	values := []float64{math.NaN()}
	for _, label := range c.Labels {
		x, ok := LabelNumber(label)
		if !ok && c.Name == "" {
			return c, fmt.Errorf("the text %.60q stands where a number is needed", label)
		} else if !ok {
			return c, fmt.Errorf("the column %q stands where a number is needed, but it holds texts such as %.60q", c.Name, label)
		}
		values = append(values, x)
	}
	return data.Numbers(c.Name, byCode(c.Codes, values)), nil
}

// byCode gives each row the value of its label. The first value is for missing ones.
func byCode[T any](codes []int32, values []T) []T {
	rows := make([]T, len(codes))
	for row, code := range codes {
		rows[row] = values[code+1]
	}
	return rows
}
