package prepare

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"
)

// MaxFormulaBytes also bounds how deeply a formula nests.
const MaxFormulaBytes = 10_000

// A Formula is an expression in an arithmetic subset of JavaScript, whose names are columns.
type Formula struct {
	text    string
	root    *term
	columns []*term // in the order of the text
}

// A term is a number, a text, a column, or an operator with its operands.
type term struct {
	operator string // a key of operators, or one of those below
	operands []*term
	number   float64
	text     string // or the column's name
	from, to int    // of a column in the formula's text
}

const (
	aNumber = "number"
	aText   = "text"
	aColumn = "column"
	choice  = "?:"
)

var constants = map[string]float64{
	"NaN": math.NaN(), "Math.PI": math.Pi, "Math.E": math.E, "Math.LN2": math.Ln2, "Math.LN10": math.Ln10, "Math.SQRT2": math.Sqrt2,
}

var wordOperator = regexp.MustCompile(`(?i)(^|\s)(and|or|not)\s`)

// Parse reads a formula.
func Parse(text string) (*Formula, error) {
	if len(text) > MaxFormulaBytes {
		return nil, fmt.Errorf("it is longer than the limit of %d characters", MaxFormulaBytes)
	}
	program, err := parser.ParseFile(nil, "", text, 0, parser.WithDisableSourceMaps)
	if faults, ok := errors.AsType[parser.ErrorList](err); ok {
		advice := `a name with spaces or signs is written row["body mass"]`
		if wordOperator.MatchString(text) {
			advice = "and, or and not are written &&, || and !"
		}
		return nil, fmt.Errorf("%s at character %d; %s", strings.ToLower(faults[0].Message[:1])+faults[0].Message[1:], faults[0].Offset+1, advice)
	} else if err != nil {
		return nil, err
	}
	var statement *ast.ExpressionStatement
	if len(program.Body) == 1 {
		statement, _ = program.Body[0].(*ast.ExpressionStatement)
	}
	if statement == nil {
		return nil, errors.New("it must be one expression, such as water / cement")
	}
	f := &Formula{text: text}
	if f.root, err = f.convert(statement.Expression); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Formula) convert(expression ast.Expression) (*term, error) {
	switch e := expression.(type) {
	case *ast.NumberLiteral:
		switch x := e.Value.(type) {
		case int64:
			return &term{operator: aNumber, number: float64(x)}, nil
		case float64:
			return &term{operator: aNumber, number: x}, nil
		}
	case *ast.BooleanLiteral:
		return &term{operator: aNumber, number: truth(e.Value)}, nil
	case *ast.StringLiteral:
		return &term{operator: aText, text: e.Value.String()}, nil
	case *ast.Identifier, *ast.DotExpression, *ast.BracketExpression:
		return f.convertName(e)
	case *ast.UnaryExpression:
		return f.apply("unary "+e.Operator.String(), e.Operand)
	case *ast.BinaryExpression:
		return f.apply(strings.NewReplacer("===", "==", "!==", "!=").Replace(e.Operator.String()), e.Left, e.Right)
	case *ast.ConditionalExpression:
		return f.apply(choice, e.Test, e.Consequent, e.Alternate)
	case *ast.CallExpression:
		return f.apply(strings.TrimPrefix(dottedName(e.Callee), "Number."), e.ArgumentList...)
	case *ast.AssignExpression:
		return nil, errors.New("= assigns; to compare, write ==")
	case *ast.NullLiteral:
		return nil, errors.New("there is no null: a missing number is NaN, which isNaN(x) finds, and a missing text is ''")
	}
	return nil, errors.New("it may have only columns, numbers, texts in quotes, operators and the functions of Math")
}

// dottedName is "" for what is no name such as x or Math.PI.
func dottedName(expression ast.Expression) string {
	switch e := expression.(type) {
	case *ast.Identifier:
		return e.Name.String()
	case *ast.DotExpression:
		if left := dottedName(e.Left); left != "" {
			return left + "." + e.Identifier.Name.String()
		}
	}
	return ""
}

// convertName takes a name with dots, such as R's Sepal.Length, as one column.
func (f *Formula) convertName(e ast.Expression) (*term, error) {
	name := dottedName(e)
	if x, isConstant := constants[name]; isConstant {
		return &term{operator: aNumber, number: x}, nil
	}
	if strings.HasPrefix(name, "Math.") {
		return nil, fmt.Errorf("%s is no constant; a function needs its arguments in brackets", name)
	}
	name = strings.TrimPrefix(name, "row.")
	if index, ok := e.(*ast.BracketExpression); ok && dottedName(index.Left) == "row" {
		if literal, ok := index.Member.(*ast.StringLiteral); ok {
			name = literal.Value.String()
		}
	}
	if name == "" {
		return nil, errors.New(`a column is written by its name, or as row["its name"]; for earlier rows, set lags`)
	}
	t := &term{operator: aColumn, text: name, from: int(e.Idx0()) - 1, to: int(e.Idx1()) - 1}
	f.columns = append(f.columns, t)
	return t, nil
}

func (f *Formula) apply(name string, operands ...ast.Expression) (*term, error) {
	op, known := operators[name]
	_, inMath := operators["Math."+name]
	switch {
	case name == choice:
	case name == "^":
		return nil, errors.New("^ is no power in JavaScript: write **")
	case inMath:
		return nil, fmt.Errorf("%s is written Math.%[1]s", name)
	case !known:
		return nil, fmt.Errorf("%q is not among the operators and functions of a formula", strings.TrimPrefix(name, "unary "))
	case op.unary != nil && len(operands) != 1:
		return nil, fmt.Errorf("%s takes one argument", name)
	case op.binary != nil && (len(operands) < 2 || len(operands) > 2 && !op.folds):
		return nil, fmt.Errorf("%s takes two arguments", name)
	}
	t := &term{operator: name}
	for _, operand := range operands {
		converted, err := f.convert(operand)
		if err != nil {
			return nil, err
		}
		if op.folds && len(t.operands) == 2 {
			t = &term{operator: name, operands: []*term{t}}
		}
		t.operands = append(t.operands, converted)
	}
	return t, nil
}

// Names lists the columns that the formula reads, each once.
func (f *Formula) Names() (names []string) {
	for _, c := range f.columns {
		if !slices.Contains(names, c.text) {
			names = append(names, c.text)
		}
	}
	return names
}

// Renamed is the formula's text with other names for its columns.
func (f *Formula) Renamed(rename func(string) string) string {
	var text strings.Builder
	done := 0
	for _, c := range f.columns {
		if name := rename(c.text); name != c.text {
			text.WriteString(f.text[done:c.from] + Reference(name))
			done = c.to
		}
	}
	return text.String() + f.text[done:]
}

// Reference is how a formula can name any column.
func Reference(column string) string {
	quoted, _ := json.Marshal(column) // a string always can be
	return "row[" + string(quoted) + "]"
}
