// Package readable puts searched perceptrons into the terms of their tables' own columns.
package readable

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/model"
)

// A Formula defines one name by the columns and the names before it.
type Formula struct {
	Name    string `json:"name"`
	Formula string `json:"formula"`
}

// Unit names a hidden unit.
func Unit(unit int) string { return fmt.Sprint("h", unit+1) }

// Outputs names the outputs of a model's perceptron.
func Outputs(m *model.Model) (names []string) {
	if m.Perceptron().Form == smlp.Stochastic {
		return m.Encoding.Targets.Names()
	}
	for _, feature := range m.Encoding.Targets.Features() {
		names = append(names, feature.Name)
	}
	return names
}

// Columns lists the columns that a model's perceptron uses.
func Columns(m *model.Model) (columns []string) {
	features := m.Encoding.Inputs.Features()
	for i, uses := range m.Perceptron().Uses() {
		if uses > 0 {
			columns = append(columns, features[i].Column)
		}
	}
	return slices.Compact(columns)
}

// Formulas spells a model's perceptron out, with weights that apply to the columns in their own units.
func Formulas(m *model.Model) []Formula {
	p := m.Perceptron()
	inputs, formulas := variables(m.Encoding.Inputs, p.Uses())
	var units []variable
	for unit := range p.Units {
		name := Unit(unit)
		units = append(units, variable{name, 1})
		if p.Form == smlp.Stochastic {
			name = "P(" + name + "=1)"
		}
		weights := p.Weights[p.At(unit, 0):p.At(unit+1, 0)]
		formulas = append(formulas, Formula{name, "sigmoid(" + sum(weights[p.Features], weights, inputs) + ")"})
	}
	return append(formulas, outputFormulas(m, units)...)
}

// A variable stands for a feature or a unit, which is factor times its value.
type variable struct {
	name   string
	factor float64
}

// variables has one for each feature, and the formulas of those in use that are not a column as it stands.
func variables(fields data.Fields, uses []int) (all []variable, formulas []Formula) {
	squashed := false
	for _, f := range fields {
		for _, feature := range f.Features() {
			v, formula := variable{"[" + feature.Name + "]", 1}, ""
			if feature.Form == data.Standard || feature.Form == data.Squashed {
				v, formula = numberVariable(f, feature.Form)
			}
			if formula != "" && uses[len(all)] > 0 {
				formulas = append(formulas, Formula{v.name, formula})
				squashed = squashed || feature.Form == data.Squashed
			}
			all = append(all, v)
		}
	}
	if squashed {
		formulas = slices.Insert(formulas, 0, Formula{"soft(d, r)", "d / sqrt(1 + (d/r)^2)"})
	}
	return all, formulas
}

// numberVariable is a column's distance from its centre, in its own unit.
func numberVariable(f data.Field, form data.Form) (v variable, formula string) {
	v, formula = variable{f.Name + "'", f.Factor()}, f.Name
	if f.Center != 0 {
		// The centre may be far larger than the spread, as a year or a longitude is.
		extra := math.Ceil(math.Log10(max(1, math.Abs(f.Center)*f.Factor())))
		formula += signed(-f.Center, min(digits+int(extra), 17))
	}
	switch {
	case form == data.Squashed:
		return v, fmt.Sprintf("soft(%s, %s)", formula, number(data.SquashBound*cmp.Or(f.Spread, 1), digits))
	case f.Center == 0:
		return variable{f.Name, v.factor}, ""
	}
	return v, formula
}

func outputFormulas(m *model.Model, units []variable) (formulas []Formula) {
	p, outputs := m.Perceptron(), m.Encoding.Targets.Features()
	weights := func(output int) []float64 { return p.Weights[p.OutputAt(output, 0):p.OutputAt(output+1, 0)] }
	score := func(output int) string { return sum(weights(output)[p.Units], weights(output), units) }
	switch {
	case p.Form == smlp.Stochastic:
		return []Formula{{"P(" + outputs[1].Name + " | h)", "sigmoid(" + score(0) + ")"}}
	case p.Form == smlp.Softmax && p.Outputs == 2:
		return []Formula{{"P(" + outputs[1].Name + ")", "sigmoid(" + score(1) + ")"}}
	case p.Form == smlp.Softmax:
		for output, class := range outputs {
			formulas = append(formulas, Formula{"odds(" + class.Name + ")", "exp(" + score(output) + ")"})
		}
		return append(formulas, Formula{"P(class)", "odds(class) / the sum of all odds"})
	}
	for output, f := range m.Encoding.Targets {
		for i := range units {
			units[i].factor = f.Spread
		}
		formula := sum(f.Center+f.Spread*weights(output)[p.Units], weights(output), units)
		if f.Log {
			formula = "exp(" + formula + ")"
		}
		if f.Least != nil {
			formula = fmt.Sprintf("max(%s, %s)", number(*f.Least, digits), formula)
		}
		formulas = append(formulas, Formula{f.Name, formula})
	}
	return formulas
}

// digits is how many significant ones a weight is written with.
const digits = 4

func sum(bias float64, weights []float64, variables []variable) string {
	var text strings.Builder
	text.WriteString(number(bias, digits))
	for i, v := range variables {
		if weights[i] != 0 {
			text.WriteString(signed(weights[i]*v.factor, digits) + "*" + v.name)
		}
	}
	return strings.TrimPrefix(text.String(), "0 + ")
}

func signed(x float64, digits int) string {
	if x < 0 {
		return " - " + number(-x, digits)
	}
	return " + " + number(x, digits)
}

// number keeps all the digits before the point, unless they are very many.
func number(x float64, digits int) string {
	if size := math.Abs(x); size >= math.Pow10(digits)-1 && size < 1e12 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', digits, 64)
}
