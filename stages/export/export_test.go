package export

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"codeberg.org/sbinet/npyio/npz"
	"gonum.org/v1/gonum/mat"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/model"
)

const rows = 40

// table has missing values, and with extra labels also categories that a model of the plain table never saw.
func table(random *rand.Rand, extra ...string) map[string]data.Column {
	columns := map[string]data.Column{}
	for i, name := range []string{"tiny", "huge", "gappy", "y1", "y2"} {
		values := make([]float64, rows)
		for row := range values {
			if values[row] = (2 + random.NormFloat64()) * []float64{1e-12, 1e9, 1, 50, 0.1}[i]; name == "gappy" && row%5 == 0 {
				values[row] = math.NaN()
			}
		}
		columns[name] = data.Numbers(name, values)
	}
	for _, name := range []string{"stamp", "y3"} {
		values := make([]float64, rows)
		for row := range values {
			values[row] = 1.7e9 + 50*random.NormFloat64()
		}
		columns[name] = data.Numbers(name, values)
	}
	sizes, many := make([]float64, rows), make([]string, rows)
	for row := range rows {
		sizes[row], many[row] = math.Exp(random.NormFloat64()), fmt.Sprint("m", row*(1+len(extra))%36+len(extra)*5)
	}
	if extra != nil {
		columns["huge"].Numbers[3] = 1e13
	}
	columns["size"], columns["many"] = data.Numbers("size", sizes), data.Categories("many", many)
	for _, labels := range [][]string{{"pair", "no", "yes"}, {"tint", "grün", "", "<b>", "=red"}, {"class", "c", "=a", "bé"}} {
		values, choices := make([]string, rows), slices.Concat(labels[1:], extra)
		for row := range values {
			values[row] = choices[random.IntN(len(choices))]
		}
		columns[labels[0]] = data.Categories(labels[0], values)
	}
	return columns
}

func pick(table map[string]data.Column, names ...string) (columns []data.Column) {
	for _, name := range names {
		columns = append(columns, table[name])
	}
	return columns
}

// randomModel has layers of the given activations, or without any is a stochastic perceptron.
func randomModel(random *rand.Rand, inputs, targets string, activations ...model.Activation) *model.Model {
	return randomNetwork(random, learn(random, data.Plain, inputs, targets), activations...)
}

func learn(random *rand.Rand, style data.Style, inputs, targets string) data.Encoding {
	d, _ := data.New(pick(table(random), strings.Fields(inputs+" "+targets)...), strings.Fields(targets)...)
	return data.LearnAs(d, style, new(crew.Crew))
}

func randomTrees(random *rand.Rand, e data.Encoding) *model.Model {
	const count, depth = 9, 3
	normals := func(n int) (values []float64) {
		for range n {
			values = append(values, random.NormFloat64()/2)
		}
		return values
	}
	sums := model.SumsFor(e)
	trees := model.Trees{Depth: depth, Thresholds: normals(count * depth), Base: normals(sums), Leaves: make([]float32, count*sums<<depth)}
	for i, x := range normals(len(trees.Leaves)) {
		trees.Leaves[i] = float32(x)
	}
	for range count * depth {
		trees.Features = append(trees.Features, int32(random.IntN(e.Inputs.Width())))
	}
	return &model.Model{Encoding: e, Body: trees}
}

// randomEnsemble has members of every sort and encoding, with some of the inputs each. One lacks a class.
func randomEnsemble(random *rand.Rand, targets string) *model.Model {
	e := learn(random, data.Robust, "tiny pair huge tint gappy stamp", targets)
	output, body := model.Linear, model.Ensemble{Weights: []float64{0.5, 0.3, 0.2}}
	lacking := learn(random, data.Plain, "gappy pair", targets)
	if f := &lacking.Targets[0]; !f.IsNumber() {
		f.Categories, f.Shares = f.Categories[1:], f.Shares[1:]
		output, body.Sharpness = model.Softmax, 1.3
	}
	body.Members = []*model.Model{
		randomNetwork(random, learn(random, data.Piecewise, "stamp tint gappy", targets), model.Tanh, output),
		randomTrees(random, learn(random, data.Ordered, "tint huge pair tiny", targets)),
		randomNetwork(random, lacking, model.Tanh),
	}
	return &model.Model{Encoding: e, Body: body}
}

func randomNetwork(random *rand.Rand, e data.Encoding, activations ...model.Activation) *model.Model {
	width := e.Inputs.Width()
	if activations == nil {
		p := smlp.New(20, width, true)
		for i := range p.Weights {
			p.Weights[i], p.Links[i] = 2*random.NormFloat64(), smlp.Present
		}
		return &model.Model{Encoding: e, Body: model.Stochastic{Perceptron: p}}
	}
	var network model.Network
	for i, a := range activations {
		l := model.Layer{Inputs: width, Units: 6, Activation: a}
		if i == len(activations)-1 {
			l.Units = e.Targets.Width()
		}
		for w := range l.Units * (width + i%2) { // every other layer has no bias
			if x := random.NormFloat64(); w < l.Units*width {
				l.Weights = append(l.Weights, x)
			} else {
				l.Bias = append(l.Bias, x)
			}
		}
		network, width = append(network, l), l.Units
	}
	return &model.Model{Encoding: e, Body: network}
}

func modelsOfEverySort(random *rand.Rand) []*model.Model {
	const mixed = "tiny pair huge tint gappy"
	wary, _ := randomTrees(random, learn(random, data.Ordered, "tint gappy many", "pair")).WithThreshold(0.3)
	return []*model.Model{
		randomModel(random, mixed, "y1 y2", model.Tanh, model.ReLU, model.Linear),
		randomModel(random, "tiny huge gappy", "y1", model.Linear),
		randomModel(random, mixed, "class", model.Logistic, model.Softmax),
		randomModel(random, "tint pair", "class", model.Tanh, model.Tanh),
		randomModel(random, "tint gappy huge", "pair"),
		randomModel(random, "stamp gappy", "y3", model.Tanh, model.Linear),
		randomNetwork(random, learn(random, data.Robust, mixed+" many", "size"), model.Tanh, model.Linear),
		randomNetwork(random, learn(random, data.Piecewise, mixed+" many", "class"), model.ReLU, model.Softmax),
		randomTrees(random, learn(random, data.Ordered, mixed+" many", "y1 y2")),
		randomTrees(random, learn(random, data.Ordered, mixed, "class")),
		wary,
		randomEnsemble(random, "y3 size"),
		randomEnsemble(random, "class"),
		randomSparse(random, learn(random, data.Robust, mixed, "y3 size"), smlp.Linear),
		randomSparse(random, learn(random, data.Robust, mixed, "class"), smlp.Softmax),
	}
}

func randomSparse(random *rand.Rand, e data.Encoding, form smlp.Form) *model.Model {
	p := smlp.Shape{Form: form, Units: 3, Features: e.Inputs.Width(), Outputs: e.Targets.Width(), Bias: true}.New()
	for _, at := range p.WithLink(smlp.Absent) {
		p.Links[at] = []smlp.Link{smlp.Absent, smlp.Present}[random.IntN(2)]
	}
	p.Randomize(random, 2)
	return model.OfPerceptron(e, p)
}

func TestEverySortSurvivesBothStoredForms(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	fresh := table(random, "unseen", "")
	for i, m := range modelsOfEverySort(random) {
		var text, raw bytes.Buffer
		_, err := m.WriteTo(&raw)
		if err := errors.Join(err, m.WriteJSON(&text), NPZ(io.Discard, m)); err != nil {
			t.Fatal(i, err)
		}
		if first := i < 6; first != strings.Contains(text.String(), `"version": 1`) {
			t.Errorf("model %d has version %d", i, m.Version())
		}
		fromText, textErr := model.ReadJSON(&text)
		fromRaw, rawErr := model.Unmarshal(raw.Bytes())
		if err := errors.Join(textErr, rawErr); err != nil {
			t.Fatal(i, err)
		}
		columns := pick(fresh, m.Encoding.Inputs.Names()...)
		want, err := m.Predict(columns)
		for _, read := range []*model.Model{fromText, fromRaw} {
			if got, _ := read.Predict(columns); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("model %d predicts otherwise once it has been stored: %v", i, err)
			}
		}
	}
}

func TestONNXRuntimeAgreesWithPredict(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	models, fresh := modelsOfEverySort(random), table(random, "unseen", "")
	results := runInONNXRuntime(t, ONNX, models, fresh)
	for i, m := range models {
		want, err := m.Predict(pick(fresh, m.Encoding.Inputs.Names()...))
		if err != nil {
			t.Fatal(err)
		}
		columns, got, worst := want.Probabilities, results[i].Probabilities, 0.0
		if columns == nil {
			columns, got = want.Targets, results[i].Prediction
		}
		for row := range rows {
			for j, c := range columns {
				unit := 1.0
				if want.Probabilities == nil {
					unit = max(m.Encoding.Targets[j].Spread, math.Abs(c.Numbers[row]-m.Encoding.Targets[j].Center))
				} else if label := results[i].Label[row]; label != want.Targets[0].Text(row) {
					t.Errorf("model %d labels row %d %q, not %q", i, row, label, want.Targets[0].Text(row))
				}
				worst = max(worst, math.Abs(got[row*len(columns)+j]-c.Numbers[row])/unit)
			}
		}
		if t.Logf("model %d differs by at most %.1e", i, worst); !(worst < 2e-5) {
			t.Fail()
		}
	}
}

func TestONNXRefusesScalesBeyondFloat32(t *testing.T) {
	m := randomModel(rand.New(rand.NewPCG(1, 2)), "huge", "y1", model.Linear)
	m.Encoding.Inputs[0].Center = 1e60
	if err := ONNX(io.Discard, m); err == nil {
		t.Error("no error")
	}
}

func TestNPZHasAllThatPredictingNeeds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m, fresh := randomModel(random, "pair gappy tint", "y1", model.Tanh, model.Linear), table(random)
	var file bytes.Buffer
	if err := NPZ(&file, m); err != nil {
		t.Fatal(err)
	}
	archive, err := npz.NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		t.Fatal(err)
	}
	var columns, categories []string
	var isNumber []bool
	var fill, center, factor, bias1, bias2, shift, spread []float64
	var weights1, weights2 mat.Dense
	for name, into := range map[string]any{
		"input_columns": &columns, "input_categories": &categories, "input_is_number": &isNumber, "input_fill": &fill, "input_center": &center, "input_factor": &factor,
		"weights_1": &weights1, "bias_1": &bias1, "weights_2": &weights2, "bias_2": &bias2, "output_center": &shift, "output_spread": &spread,
	} {
		if err := archive.Read(name+".npy", into); err != nil {
			t.Fatal(name, err)
		}
	}
	want, _ := m.Predict(pick(fresh, "pair", "gappy", "tint"))
	for row := range rows {
		x := make([]float64, len(columns))
		for i, name := range columns {
			switch c := fresh[strings.TrimRight(name, "\x00")]; {
			case isNumber[i] && c.IsMissing(row):
				x[i] = fill[i]
			case isNumber[i]:
				x[i] = c.Numbers[row]
			case c.Text(row) == strings.TrimRight(categories[i], "\x00"):
				x[i] = 1
			}
			x[i] = (x[i] - center[i]) * factor[i]
		}
		y := bias2[0]
		for unit, b := range bias1 {
			y += weights2.At(0, unit) * math.Tanh(b+mat.Dot(weights1.RowView(unit), mat.NewVecDense(len(x), x)))
		}
		if y = y*spread[0] + shift[0]; math.Abs(y-want.Targets[0].Numbers[row]) > 1e-10 {
			t.Fatalf("row %d gives %v, not %v", row, y, want.Targets[0].Numbers[row])
		}
	}
}
