package prepare

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/onnx"
)

// A Graph is the part of an ONNX graph that makes a model's inputs. A graph sees one row at a time and cannot
// read dates, so it is given lags as columns, and each date as its days since 1970.
type Graph struct {
	// Numbers and Categories name the columns of the graph's inputs "numbers" and "categories".
	Numbers, Categories []string
	// Element is that of "numbers", in which the formulas are computed too.
	Element onnx.Element

	*onnx.Graph
	program *Program
	columns map[string]tensor
	places  map[string]string // the look-ups so far, which the members of an ensemble share
}

// A tensor is a column, or a constant that ONNX spreads over the rows.
type tensor struct {
	name   string
	isText bool
	labels []string // that it may hold, if they all stand for numbers
	text   *string  // of a constant
}

// AddGraph declares a graph's inputs, and adds the steps that make some fields of them.
func (p *Program) AddGraph(to *onnx.Graph, fields data.Fields) (*Graph, error) {
	g := &Graph{Graph: to, program: p, Element: onnx.Float32, columns: map[string]tensor{}, places: map[string]string{}}
	isGiven := func(s data.Step) bool { return s.Formula == "" }
	names := p.Sources(fields.Names(), isGiven)
	byName := map[string]*data.Field{}
	for i, f := range fields {
		byName[f.Name] = &fields[i]
	}
	for _, name := range names {
		g.declare(name, byName[name])
	}
	if g.Numbers != nil {
		g.Input("numbers", g.Element, len(g.Numbers))
	}
	if g.Categories != nil {
		g.Input("categories", onnx.Text, len(g.Categories))
	}
	for _, name := range names {
		s := p.steps[name]
		if s.formula == nil {
			continue
		}
		t, err := g.term(s.formula.root)
		if len(s.needs) == 0 {
			err = errors.New("it reads no column")
		}
		if err != nil {
			return nil, fmt.Errorf("ONNX cannot compute %q: %w", name, err)
		}
		if !t.isText {
			t.name = g.where(g.Op("Less", g.Op("Abs", t.name), g.number(math.Inf(1))), t.name, g.number(math.NaN()))
		}
		g.columns[name] = t
	}
	return g, nil
}

// declare makes a column an input of the graph unless a formula computes it, and widens the numbers if it needs that.
func (g *Graph) declare(name string, f *data.Field) {
	s, raw := g.program.steps[name], g.program.reads[name]
	if f != nil {
		raw.Text, raw.Precise = !f.IsNumber(), raw.Precise || f.IsPrecise()
	}
	if raw.Precise || s.Days != "" || s.formula != nil && s.formula.root.rounds() {
		g.Element = onnx.Float64
	}
	switch {
	case s.formula != nil:
	case raw.Text:
		g.Categories = append(g.Categories, name)
	default:
		g.Numbers = append(g.Numbers, name)
	}
}

// rounds reports a term whose value jumps at whole numbers, where float32 would often be on the other side.
func (t *term) rounds() bool {
	return slices.Contains([]string{"%", "Math.floor", "Math.ceil", "Math.round", "Math.trunc"}, t.operator) || slices.ContainsFunc(t.operands, (*term).rounds)
}

// column gives an input of the graph or a computed column.
func (g *Graph) column(name string) tensor {
	if t, computed := g.columns[name]; computed {
		return t
	}
	if at := slices.Index(g.Categories, name); at >= 0 {
		return tensor{name: g.Columns("categories", at), isText: true, labels: g.program.reads[name].Labels}
	}
	return tensor{name: g.Columns("numbers", slices.Index(g.Numbers, name))}
}

// NumbersOf gives the matrix of some columns of numbers.
func (g *Graph) NumbersOf(names []string) string {
	var places []int
	var computed []string
	index := map[string]int{}
	for i, name := range g.Numbers {
		index[name] = i
	}
	for _, name := range names {
		if _, known := index[name]; !known {
			index[name], computed = len(index), append(computed, g.columns[name].name)
		}
		places = append(places, index[name])
	}
	matrix := "numbers"
	if computed != nil {
		if g.Numbers != nil {
			computed = slices.Insert(computed, 0, "numbers")
		}
		matrix = g.Across("Concat", computed...)
	}
	return g.Columns(matrix, places...)
}

// PlaceOf gives each row's place among a field's categories, or their count if it has none of them.
func (g *Graph) PlaceOf(f data.Field) string {
	t, unseen := g.column(f.Name), len(f.Categories)
	if t.isText {
		key := fmt.Sprintf("%q %q", f.Name, f.Categories)
		if g.places[key] == "" {
			g.places[key] = g.placeAmong(t, f.Categories)
		}
		return g.places[key]
	}
	place := g.number(float64(unseen))
	for at, category := range f.Categories {
		matches := g.Op("IsNaN", t.name)
		if x, ok := LabelNumber(category); ok {
			matches = g.Op("Equal", t.name, g.number(x))
		}
		place = g.where(matches, g.number(float64(at)), place)
	}
	return g.Cast(place, g.Element, onnx.Int64)
}

// placeAmong gives the place of a text in any of its usual spellings, or else the count of the labels.
func (g *Graph) placeAmong(t tensor, labels []string) string {
	texts, places := spellings(labels)
	return g.lookUp(t, texts, places, len(labels))
}

func (g *Graph) lookUp(t tensor, texts []string, values []int, otherwise int) string {
	return g.LookUp(t.name, onnx.Texts("keys_strings", texts), onnx.Ints("values_int64s", values...), onnx.Int("default_int64", otherwise))
}

// number adds a constant. An infinite one is made by a cast, since it is no overflow.
func (g *Graph) number(x float64) string {
	if math.IsInf(x, 0) {
		return g.Cast(g.Vector(onnx.Float64, []float64{x}), onnx.Float64, g.Element)
	}
	return g.Vector(g.Element, []float64{x})
}

func (g *Graph) where(truths, x, y string) string { return g.Op("Where", truths, x, y) }
func (g *Graph) indicate(truths string) string    { return g.Cast(truths, onnx.Bool, g.Element) }
func (g *Graph) isTrue(x string) string           { return g.Op("Greater", g.Op("Abs", x), g.number(0)) }

func (g *Graph) term(t *term) (tensor, error) {
	switch t.operator {
	case aNumber:
		return tensor{name: g.number(t.number)}, nil
	case aText:
		name := g.LookUp(g.Integers([]int{0}), onnx.Indexes("keys_int64s", 1), onnx.Texts("values_strings", []string{t.text}))
		return tensor{name: name, isText: true, labels: []string{t.text}, text: &t.text}, nil
	case aColumn:
		return g.column(t.text), nil
	}
	operands := make([]tensor, len(t.operands))
	for i, operand := range t.operands {
		var err error
		if operands[i], err = g.term(operand); err != nil {
			return tensor{}, err
		}
	}
	a, b := operands[max(len(operands)-2, 0)], operands[len(operands)-1]
	bothTexts := len(operands) > 1 && a.isText && b.isText
	switch {
	case t.operator == choice && bothTexts:
		return tensor{name: g.where(g.isTrue(g.asNumber(operands[0])), a.name, b.name), isText: true, labels: slices.Concat(a.labels, b.labels)}, nil
	case t.operator == choice:
		return tensor{name: g.where(g.isTrue(g.asNumber(operands[0])), g.asNumber(a), g.asNumber(b))}, nil
	case bothTexts && operators[t.operator].compares:
		return g.compareTexts(t.operator, a, b)
	case len(operands) == 1:
		return tensor{name: g.unary(t.operator, g.asNumber(a))}, nil
	}
	return tensor{name: g.binary(t.operator, g.asNumber(a), g.asNumber(b))}, nil
}

func (g *Graph) compareTexts(operator string, a, b tensor) (tensor, error) {
	if b.text == nil {
		a, b = b, a
	}
	if b.text == nil || operator != "==" && operator != "!=" {
		return tensor{}, errors.New("it compares a text only by == or != with one in quotes")
	}
	return tensor{name: g.binary(operator, g.Cast(g.lookUp(a, []string{*b.text}, []int{0}, 1), onnx.Int64, g.Element), g.number(0))}, nil
}

func (g *Graph) asNumber(t tensor) string {
	if !t.isText {
		return t.name
	}
	labels := slices.Compact(slices.Sorted(slices.Values(append([]string{""}, t.labels...))))
	values := slices.Repeat([]float64{math.NaN()}, len(labels)+1)
	for i, label := range labels {
		if x, ok := LabelNumber(label); ok {
			values[i] = x
		}
	}
	return g.Op("Gather", g.Vector(g.Element, values), g.placeAmong(t, labels))
}

// inFloat32 applies an operator that runtimes have for no wider numbers.
func (g *Graph) inFloat32(operator, x string) string {
	return g.Cast(g.Op(operator, g.Cast(x, g.Element, onnx.Float32)), onnx.Float32, g.Element)
}

func (g *Graph) remainder(x, y string) string {
	return g.With("Mod", []string{x, y}, onnx.Int("fmod", 1))
}

func (g *Graph) unary(operator, x string) string {
	switch operator {
	case "unary +":
		return x
	case "unary -":
		return g.Op("Neg", x)
	case "unary !":
		return g.indicate(g.Op("Not", g.isTrue(x)))
	case "isNaN":
		return g.indicate(g.Op("IsNaN", x))
	case "Math.abs":
		return g.Op("Abs", x)
	case "Math.sign":
		return g.where(g.isTrue(x), g.Op("Sign", x), x)
	case "Math.trunc":
		return g.Op("Sub", x, g.remainder(x, g.number(1)))
	case "Math.floor":
		whole := g.unary("Math.trunc", x)
		return g.Op("Sub", whole, g.binary("<", x, whole))
	case "Math.ceil":
		return g.Op("Neg", g.unary("Math.floor", g.Op("Neg", x)))
	case "Math.round":
		return g.unary("Math.floor", g.Op("Add", x, g.number(0.5)))
	case "Math.sqrt":
		return g.Op("Sqrt", x)
	case "Math.cbrt":
		return g.Op("Mul", g.Op("Sign", x), g.Op("Pow", g.Op("Abs", x), g.number(1.0/3)))
	case "Math.exp":
		return g.Op("Exp", x)
	case "Math.log":
		return g.Op("Log", x)
	case "Math.log2":
		return g.Op("Div", g.Op("Log", x), g.number(math.Ln2))
	case "Math.log10":
		return g.Op("Div", g.Op("Log", x), g.number(math.Ln10))
	case "Math.log1p", "Math.expm1": // which are for arguments so small that float32 would lose them
		wide, one := g.Cast(x, g.Element, onnx.Float64), g.Vector(onnx.Float64, []float64{1})
		if operator == "Math.log1p" {
			return g.Cast(g.Op("Log", g.Op("Add", wide, one)), onnx.Float64, g.Element)
		}
		return g.Cast(g.Op("Sub", g.Op("Exp", wide), one), onnx.Float64, g.Element)
	case "Math.sin", "Math.cos", "Math.tan":
		if g.Element == onnx.Float64 {
			x = g.remainder(x, g.number(2*math.Pi))
		}
	}
	name := strings.TrimPrefix(operator, "Math.")
	return g.inFloat32(strings.ToUpper(name[:1])+name[1:], x)
}

var (
	arithmetic  = map[string]string{"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}
	comparisons = map[string]string{"<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual", "==": "Equal"}
)

func (g *Graph) binary(operator, x, y string) string {
	unlessMissing := func(result string) string {
		return g.where(g.Op("Or", g.Op("IsNaN", x), g.Op("IsNaN", y)), g.number(math.NaN()), result)
	}
	switch operator {
	case "!=":
		return g.indicate(g.Op("Not", g.Op("Equal", x, y)))
	case "&&":
		return g.where(g.isTrue(x), y, x)
	case "||":
		return g.where(g.isTrue(x), x, y)
	case "%":
		return g.remainder(x, y)
	case "**", "Math.pow":
		return g.where(g.Op("IsNaN", y), y, g.Op("Pow", x, y))
	case "Math.min":
		return unlessMissing(g.Op("Min", x, y))
	case "Math.max":
		return unlessMissing(g.Op("Max", x, y))
	case "Math.hypot":
		return g.Op("Sqrt", g.Op("Add", g.Op("Mul", x, x), g.Op("Mul", y, y)))
	case "Math.atan2":
		zero := g.number(0)
		turn := g.Op("Mul", g.binary("<", y, zero), g.where(g.Op("Less", x, zero), g.number(-math.Pi), g.number(math.Pi)))
		slope := g.where(g.Op("Equal", x, zero), zero, g.Op("Div", x, y))
		return unlessMissing(g.Op("Add", g.inFloat32("Atan", slope), turn))
	}
	if name, compares := comparisons[operator]; compares {
		return g.indicate(g.Op(name, x, y))
	}
	return g.Op(arithmetic[operator], x, y)
}
