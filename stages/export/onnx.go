package export

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/model"
)

// ONNX writes a graph that goes from raw values to predictions, in float32 where that is precise enough.
// Its inputs are the matrices "numbers" and "categories", as far as the model has such columns. Its outputs
// are "prediction", or "probabilities" and "label". The metadata lists the columns and classes as JSON.
func ONNX(out io.Writer, m *model.Model) error {
	g, all := &graph{}, layers(m)
	x := g.activate(all[0].Activation, g.firstSums(m.Encoding.Inputs, all[0]))
	if m.Perceptron != nil {
		x = g.averageOverStates(x, all[1])
	} else {
		for _, l := range all[1:] {
			x = g.activate(l.Activation, g.op("Add", g.op("MatMul", x, g.matrix(byInput(l))), g.constant(bias(l))))
		}
	}
	g.decode(x, m)
	if g.overflow {
		return errors.New("a column's scale lies outside the range of ONNX's 32-bit numbers: export as JSON, or change the column's unit")
	}
	numbers, categories := byType(m.Encoding.Inputs)
	_, err := out.Write(g.model(
		"numbers", list(numbers.Names()), "categories", list(categories.Names()),
		"targets", list(m.Encoding.Targets.Names()), "classes", list(m.Encoding.Classes())))
	return err
}

func list(names []string) string {
	text, _ := json.Marshal(append([]string{}, names...)) // strings always can be
	return string(text)
}

func byType(fields data.Fields) (numbers, categories data.Fields) {
	for _, f := range fields {
		if f.Type == data.Number {
			numbers = append(numbers, f)
		} else {
			categories = append(categories, f)
		}
	}
	return numbers, categories
}

// byInput has a row for each of a layer's inputs.
func byInput(l model.Layer) kernel.Matrix[float64] {
	m := kernel.New[float64](l.Inputs, l.Units)
	kernel.Transpose(m, kernel.View(l.Units, l.Inputs, l.Weights))
	return m
}

func (g *graph) matrix(m kernel.Matrix[float64]) string { return g.constant(m.Data, m.Rows, m.Cols) }

// firstSums gives the first layer's weighted sums. A category looks its share of them up, so that no one-hot matrix is needed.
func (g *graph) firstSums(fields data.Fields, l model.Layer) string {
	weights, sums := byInput(l), g.constant(bias(l))
	numbers, categories := byType(fields)
	if numbers != nil {
		g.input("numbers", precision(numbers), len(numbers))
	}
	if categories != nil {
		g.input("categories", texts, len(categories))
	}
	var ofNumbers []float64
	feature, place := 0, 0
	for _, f := range fields {
		rows := weights.RowRange(feature, feature+f.Width())
		if feature += f.Width(); f.Type == data.Number {
			ofNumbers = append(ofNumbers, rows.Data...)
			continue
		}
		count := len(f.Categories)
		index := g.lookUp(g.column("categories", place),
			textsAttribute("keys_strings", f.Categories), indexesAttribute("values_int64s", count), intAttribute("default_int64", count))
		// The last row is for an unseen category. The first of two has no feature, and so a row of zeros.
		table := kernel.New[float64](count+1, l.Units)
		copy(table.Data[(count-f.Width())*l.Units:], rows.Data)
		kernel.Mul(table.RowRange(count, count+1), kernel.View(1, count, f.Shares), table.RowRange(0, count))
		sums, place = g.op("Add", g.op("Gather", g.matrix(table), index), sums), place+1
	}
	if numbers == nil {
		return sums
	}
	scaling, element := describe(numbers), precision(numbers)
	kernel.AddScaled(scaling.fill, -1, scaling.center)
	x := g.cast(g.op("Sub", "numbers", g.vector(element, scaling.center)), element, float32s)
	x = g.op("Mul", g.op("Where", g.op("IsNaN", x), g.constant(scaling.fill), x), g.constant(scaling.factor))
	return g.op("Add", g.op("MatMul", x, g.constant(ofNumbers, len(numbers), l.Units)), sums)
}

// precision is float64 if a column, such as a timestamp, varies only in digits that float32 lacks.
func precision(numbers data.Fields) elementType {
	if slices.ContainsFunc(numbers, func(f data.Field) bool { return f.Spread > 0 && math.Abs(f.Center) > 1e4*f.Spread }) {
		return float64s
	}
	return float32s
}

var operators = map[model.Activation]string{model.Tanh: "Tanh", model.Logistic: "Sigmoid", model.ReLU: "Relu", model.Softmax: "Softmax"}

func (g *graph) activate(a model.Activation, sums string) string {
	if a == model.Linear {
		return sums
	}
	return g.op(operators[a], sums)
}

// averageOverStates gives a stochastic perceptron's two probabilities from its units' chances of firing, h.
// It integrates p = ½ + ∫ Im φ(t)/sinh(πt) dt, where φ(t) = exp(ibt)·Π(1 + h·(exp(ivt) − 1)), by the midpoint rule.
func (g *graph) averageOverStates(firing string, output model.Layer) string {
	const horizon, margin = 6, 20 // each leaves an error below float32's
	b := bias(output)[0]
	reach := math.Abs(b)
	for _, v := range output.Weights {
		reach += math.Abs(v)
	}
	step := 2 * math.Pi / (reach + margin)
	points := int(horizon/step) + 1
	sample := func(f func(t float64) float64) []float64 {
		values := make([]float64, points)
		for k := range values {
			values[k] = f((float64(k) + 0.5) * step)
		}
		return values
	}
	wave := func(rate, less float64) (re, im string) {
		return g.constant(sample(func(t float64) float64 { return math.Cos(rate*t) - less })),
			g.constant(sample(func(t float64) float64 { return math.Sin(rate * t) }))
	}
	one := g.scalar(1)
	re, im := wave(b, 0)
	for unit, v := range output.Weights {
		h := g.column(firing, unit, 1)
		turnRe, turnIm := wave(v, 1)
		factorRe, factorIm := g.op("Add", one, g.op("Mul", h, turnRe)), g.op("Mul", h, turnIm)
		re, im = g.op("Sub", g.op("Mul", re, factorRe), g.op("Mul", im, factorIm)), g.op("Add", g.op("Mul", re, factorIm), g.op("Mul", im, factorRe))
	}
	rule := g.constant(sample(func(t float64) float64 { return step / math.Sinh(math.Pi*t) }), points, 1)
	p := g.op("Min", one, g.op("Relu", g.op("Add", g.op("MatMul", im, rule), g.scalar(0.5))))
	return g.across("Concat", g.op("Sub", one, p), p)
}

func (g *graph) decode(outputs string, m *model.Model) {
	classes := m.Encoding.Classes()
	if classes == nil {
		scaling, element := describe(m.Encoding.Targets), precision(m.Encoding.Targets)
		deviations := g.cast(g.op("Mul", outputs, g.constant(scaling.spread)), float32s, element)
		g.output("prediction", g.op("Add", deviations, g.vector(element, scaling.center)), element, len(scaling.center))
		return
	}
	likeliest := g.node("", "ArgMax", g.fresh("ArgMax"), []string{outputs}, intAttribute("axis", 1), intAttribute("keepdims", 0))
	if m.GivesScores() {
		outputs = g.op("Max", outputs, g.scalar(model.LeastScore))
		outputs = g.op("Div", outputs, g.op("MatMul", outputs, g.constant(slices.Repeat([]float64{1}, len(classes)), len(classes), 1)))
	}
	g.output("probabilities", outputs, float32s, len(classes))
	g.output("label", g.lookUp(likeliest, indexesAttribute("keys_int64s", len(classes)), textsAttribute("values_strings", classes)), texts, 0)
}
