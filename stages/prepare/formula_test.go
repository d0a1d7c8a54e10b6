package prepare

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dop251/goja"

	"github.com/ngpipe/ngpipe/stages/data"
)

var sample = NewRows([]data.Column{
	data.Numbers("x", []float64{0, 1, -1, 2.5, -2.5, 0.3, 7, math.NaN()}),
	data.Numbers("body mass", []float64{0, math.NaN(), 2, -0.5, 3, 0.3, -4, 1}),
	data.Categories("site", []string{"a", "b", "", "a", "test rig", "b", "a", "c"}),
})

// randomFormula has every operator in turn at its top, as op rises.
func randomFormula(random *rand.Rand, op, depth int) string {
	if depth == 0 {
		leaves := []string{"x", "x", `row["body mass"]`, `row["body mass"]`, "2", "0.5", "Math.PI", "(site == 'a')", "(site < 'b')", "(x > 1 ? 3 : x)", "((x ? site : 'b') !== 'b')"}
		return leaves[random.IntN(len(leaves))]
	}
	names := slices.Sorted(maps.Keys(operators))
	name := names[op%len(names)]
	operand := func() string { return "+" + randomFormula(random, random.Int(), depth-1) } // + makes a number of true
	sign, isUnary := strings.CutPrefix(name, "unary ")
	switch {
	case isUnary:
		return fmt.Sprintf("(%s(%s))", sign, operand())
	case operators[name].unary != nil:
		return fmt.Sprintf("%s(%s)", name, operand())
	case operators[name].folds:
		return fmt.Sprintf("%s(%s, %s, %s)", name, operand(), operand(), operand())
	case name[0] == 'M':
		return fmt.Sprintf("%s(%s, %s)", name, operand(), operand())
	}
	return fmt.Sprintf("((%s) %s (%s))", operand(), name, operand())
}

func TestFormulasAgreeWithJavaScript(t *testing.T) {
	random, js := rand.New(rand.NewPCG(1, 2)), goja.New()
	for op := range 20 * len(operators) {
		text := randomFormula(random, op, 1+op/len(operators)%2)
		formula, err := Parse(text)
		if err != nil {
			t.Fatal(text, err)
		}
		got, err := formula.Evaluate(sample.Columns, sample.Len)
		if err != nil {
			t.Fatal(text, err)
		}
		for row := range sample.Len {
			js.Set("x", sample.Columns["x"].Numbers[row])
			js.Set("site", sample.Columns["site"].Text(row))
			js.Set("row", map[string]float64{"body mass": sample.Columns["body mass"].Numbers[row]})
			value, err := js.RunString(text)
			if err != nil {
				t.Fatal(text, err)
			}
			want := value.ToFloat()
			if isMissing := math.IsNaN(want) || math.IsInf(want, 0); isMissing != got.IsMissing(row) || math.Abs(got.Numbers[row]-want) > 1e-12*math.Abs(want) {
				t.Errorf("%s gives %v in row %d, and JavaScript %v", text, got.Numbers[row], row, want)
			}
		}
	}
}

func TestWrongFormulas(t *testing.T) {
	for text, want := range map[string]string{
		"x ^ 2":                    "write **",
		"log(x)":                   "is written Math.log",
		"x = 3":                    "write ==",
		"x > 1 and x < 3":          "&&",
		"body mass * 2":            `row["body mass"]`,
		"Math.random()":            `"Math.random" is not among`,
		"Math.pow(x)":              "two arguments",
		"x[-1]":                    "set lags",
		"x; x":                     "one expression",
		"x != null":                "isNaN(x)",
		"(() => 1)()":              "not among",
		"site * 2":                 `the column "site" stands where a number is needed`,
		"x == 'a'":                 `the text "a" stands where`,
		strings.Repeat("(", 10001): "limit",
	} {
		formula, err := Parse(text)
		if err == nil {
			_, err = formula.Evaluate(sample.Columns, sample.Len)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s gave %v", text, err)
		}
	}
}

func FuzzFormula(f *testing.F) {
	f.Add(`x > 1 && site != 'é' ? Math.max(row["body mass"], -x, 2) ** 2 : (größe.b)`)
	f.Fuzz(func(t *testing.T, text string) {
		formula, err := Parse(text)
		if err != nil {
			return
		}
		renamed, err := Parse(formula.Renamed(func(string) string { return "site" }))
		if err != nil && len(text) < 500 {
			t.Fatal(err)
		}
		if err == nil {
			if c, err := renamed.Evaluate(sample.Columns, sample.Len); err == nil && c.Len() != sample.Len {
				t.Fatal(c)
			}
		}
	})
}
