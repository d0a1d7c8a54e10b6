package model

import (
	"cmp"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/onnx"
	"github.com/ngpipe/ngpipe/stages/prepare"
)

// A Graph is a model as ONNX operators, which go from raw values to predictions.
type Graph struct {
	onnx.Graph
	// Numbers and Categories name the columns of the inputs "numbers" and "categories".
	Numbers, Categories []string
	// Fault says why the model has no graph, if it has none.
	Fault error

	inputs *prepare.Graph
	// predicted is the output "prediction", whose columns are among the inputs of an interval's scale.
	predicted struct {
		targets []string
		matrix  string
		element onnx.Element
	}
}

// Graph gives the model's graph. It computes in float32 where that is precise enough.
func (m *Model) Graph() *Graph {
	g := &Graph{}
	program, err := prepare.Compile(m.Encoding.Source.Preparation)
	if err == nil {
		g.inputs, err = program.AddGraph(&g.Graph, m.Encoding.Inputs)
	}
	if err != nil {
		return &Graph{Fault: err}
	}
	g.Numbers, g.Categories = g.inputs.Numbers, g.inputs.Categories
	outputs, classes := m.Body.graph(g, m.Encoding), m.Encoding.Classes()
	if classes == nil {
		targets, p := m.Encoding.Targets, &g.predicted
		p.targets, p.element = targets.Names(), precision(targets)
		p.matrix = g.decoded(targets, outputs, p.element)
		g.Output("prediction", p.matrix, p.element, len(targets))
		return g
	}
	probabilities := g.probabilities(m, outputs)
	g.Output("probabilities", probabilities, onnx.Float32, len(classes))
	answer := g.With("ArgMax", []string{outputs}, onnx.Int("axis", 1), onnx.Int("keepdims", 0))
	if m.Threshold != 0 {
		second := g.Sum(g.Columns(probabilities, 1), 1, false)
		answer = g.Cast(g.Op("GreaterOrEqual", second, g.Scalar(m.Threshold)), onnx.Bool, onnx.Int64)
	}
	g.Output("label", g.LookUp(answer, onnx.Indexes("keys_int64s", len(classes)), onnx.Texts("values_strings", classes)), onnx.Text, 0)
	return g
}

// precision is float64 if a column, such as a timestamp, varies only in digits that float32 lacks.
func precision(fields data.Fields) onnx.Element {
	if slices.ContainsFunc(fields, data.Field.IsPrecise) {
		return onnx.Float64
	}
	return onnx.Float32
}

// each lists one figure of each item.
func each[T any](items []T, figure func(T) float64) []float64 {
	figures := make([]float64, len(items))
	for i, item := range items {
		figures[i] = figure(item)
	}
	return figures
}

func center(f data.Field) float64    { return f.Center }
func lowBound(f data.Field) float64  { return f.Bounds().Low }
func highBound(f data.Field) float64 { return f.Bounds().High }

// indicate turns truths into 0 and 1.
func (g *Graph) indicate(truths string) string { return g.Cast(truths, onnx.Bool, onnx.Float32) }

// truths is a constant that is true where the indicators are 1.
func (g *Graph) truths(indicators []float64) string {
	return g.Cast(g.Constant(indicators), onnx.Float32, onnx.Bool)
}

// features gives the matrix of some fields' features. Those of one form are computed together, and then put in order.
func (g *Graph) features(fields data.Fields) string {
	type placed struct {
		data.Feature
		field data.Field
		at    int
	}
	type group struct {
		form      data.Form
		category  string // the column, if it holds categories
		predicted bool
	}
	var order []group
	groups, width := map[group][]placed{}, 0
	for _, f := range fields {
		for _, feature := range f.Features() {
			key := group{form: feature.Form, predicted: g.isPredicted(f)}
			if !f.IsNumber() {
				key.category = f.Name
			}
			if groups[key] == nil {
				order = append(order, key)
			}
			groups[key], width = append(groups[key], placed{feature, f, width}), width+1
		}
	}
	var pieces []string
	places, done := make([]int, width), 0
	for _, key := range order {
		var features []data.Feature
		var own data.Fields
		for _, p := range groups[key] {
			features, own = append(features, p.Feature), append(own, p.field)
			places[p.at], done = done, done+1
		}
		if own[0].IsNumber() {
			pieces = append(pieces, g.numberFeatures(own, features))
		} else {
			pieces = append(pieces, g.categoryFeatures(own[0], features))
		}
	}
	return g.Columns(g.Across("Concat", pieces...), places...)
}

func (g *Graph) isPredicted(f data.Field) bool { return slices.Contains(g.predicted.targets, f.Name) }

// numbersOf gives the matrix of some fields that are all inputs or all predictions, which may differ in precision.
func (g *Graph) numbersOf(fields data.Fields) (string, onnx.Element) {
	if p := g.predicted; g.isPredicted(fields[0]) {
		return g.Columns(p.matrix, placesAmong(p.targets, fields.Names())...), p.element
	}
	return g.inputs.NumbersOf(fields.Names()), g.inputs.Element
}

// numberFeatures computes features of one form, each from the field beside it.
func (g *Graph) numberFeatures(fields data.Fields, features []data.Feature) string {
	form := features[0].Form
	x, element := g.numbersOf(fields)
	if slices.ContainsFunc(fields, func(f data.Field) bool { return f.Trusted != nil }) {
		bound := func(of func(data.Field) float64) string {
			return g.Vector(element, each(fields, func(f data.Field) float64 { return min(max(of(f), -math.MaxFloat32), math.MaxFloat32) }))
		}
		wild := g.Op("Or", g.Op("Less", x, bound(lowBound)), g.Op("Greater", x, bound(highBound)))
		x = g.Op("Where", wild, g.Vector(element, []float64{math.NaN()}), x)
	}
	x = g.Cast(g.Op("Sub", x, g.Vector(element, each(fields, center))), element, onnx.Float32)
	if form == data.Flag {
		return g.indicate(g.Op("IsNaN", x))
	}
	x = g.Op("Where", g.Op("IsNaN", x), g.Constant(each(fields, func(f data.Field) float64 { return f.Fill - f.Center })), x)
	x = g.Op("Mul", x, g.Constant(each(fields, data.Field.Factor)))
	if form == data.Standard {
		return x
	}
	x = g.Clamp(x, -data.FarthestZ, data.FarthestZ)
	x = g.Op("Div", x, g.Op("Sqrt", g.Op("Add", g.Scalar(1), g.Op("Div", g.Op("Mul", x, x), g.Scalar(data.SquashBound*data.SquashBound)))))
	if form == data.Squashed {
		return x
	}
	x = g.Op("Sub", x, g.Constant(each(features, func(f data.Feature) float64 { return f.From })))
	x = g.Clamp(g.Op("Div", x, g.Constant(each(features, func(f data.Feature) float64 { return f.To - f.From }))), 0, 1)
	x = g.Op("Sub", x, g.Constant(each(features, func(f data.Feature) float64 { return f.Offset })))
	return g.Op("Mul", x, g.Constant(each(features, func(f data.Feature) float64 { return f.Gain })))
}

// categoryFeatures computes a field's features of one form.
func (g *Graph) categoryFeatures(f data.Field, features []data.Feature) string {
	unseen, place := len(f.Categories), g.inputs.PlaceOf(f)
	var columns []string
	var places []int
	for _, feature := range features {
		if feature.Form == data.Tabled {
			columns = append(columns, g.Op("Gather", g.Constant(feature.Values), place))
		}
		places = append(places, feature.Place)
	}
	if columns != nil {
		return g.Across("Concat", columns...)
	}
	shares := g.Constant(each(places, func(place int) float64 { return f.Shares[place] }))
	return g.Op("Where", g.Op("Equal", place, g.Integers([]int{unseen})), shares, g.indicate(g.Op("Equal", place, g.Integers(places))))
}

// decoded is [data.Field.Decode] of each output.
func (g *Graph) decoded(targets data.Fields, outputs string, element onnx.Element) string {
	y := g.Op("Mul", outputs, g.Constant(each(targets, func(f data.Field) float64 { return f.Spread })))
	y = g.Op("Add", g.Cast(y, onnx.Float32, element), g.Vector(element, each(targets, center)))
	if logs := each(targets, takesLog); slices.Contains(logs, 1) {
		y = g.Op("Where", g.truths(logs), g.Op("Exp", y), y)
	}
	if slices.ContainsFunc(targets, func(f data.Field) bool { return f.Least != nil }) {
		y = g.Op("Max", y, g.Vector(element, each(targets, least)))
	}
	return y
}

func takesLog(f data.Field) float64 { return indicator(f.Log) }

func indicator(truth bool) float64 {
	if truth {
		return 1
	}
	return 0
}

func least(f data.Field) float64 { return *cmp.Or(f.Least, new(-math.MaxFloat32)) }

// reencoded gives a member's outputs in the scale of its ensemble's targets.
func (g *Graph) reencoded(member *Model, outputs string, targets data.Fields) string {
	element := precision(targets)
	y := g.Op("Sub", g.decoded(member.Encoding.Targets, outputs, element), g.Vector(element, each(targets, center)))
	return g.Op("Mul", g.Cast(y, element, onnx.Float32), g.Constant(each(targets, data.Field.Factor)))
}

func (g *Graph) probabilities(m *Model, outputs string) string {
	if !m.givesScores() {
		return outputs
	}
	scores := g.Op("Max", outputs, g.Scalar(leastScore))
	return g.Op("Div", scores, g.Sum(scores, 1, true))
}
