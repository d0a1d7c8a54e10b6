package export

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/prepare"
)

// withInterval gives a model lopsided errors, and a scale of two sets of trees that read its inputs and its predictions.
func withInterval(t *testing.T, random *rand.Rand, m *model.Model) *model.Model {
	e, v := m.Encoding, &model.Interval{}
	whole := data.Encoding{Inputs: slices.Concat(e.Inputs, e.Targets)}
	for i, f := range e.Targets {
		size := data.Field{Name: model.ScaleName(f.Name), Type: data.Number, Center: math.Log(f.Spread), Spread: 0.4}
		if model.ErrorUnit(e, f.Name).Log {
			size.Center = -1
		}
		whole.Targets = append(whole.Targets, size)
		whole.Inputs[len(e.Inputs)+i].Log = false
		misses := make([]float64, 30)
		for row := range misses {
			misses[row] = 0.3 + random.NormFloat64()
		}
		slices.Sort(misses)
		v.Errors = append(v.Errors, misses)
	}
	ofPredictions := data.Encoding{Inputs: whole.Inputs[len(e.Inputs):], Targets: whole.Targets}
	v.Scale = &model.Model{Encoding: whole, Body: model.Ensemble{
		Members: []*model.Model{randomTrees(random, whole), randomTrees(random, ofPredictions)}, Weights: []float64{0.5, 0.5},
	}}
	m.Interval = v
	if err := m.Check(); err != nil {
		t.Fatal(err)
	}
	return m
}

func modelsWithIntervals(t *testing.T, random *rand.Rand) (models []*model.Model) {
	const mixed = "tiny pair huge tint gappy many"
	logged := randomEnsemble(random, "y1 size")
	logged.Encoding.Source.LogTargets = []string{"size"}
	derived := randomNetwork(random, learn(random, data.Robust, "gappy tint", "y2"), model.Tanh, model.Linear)
	derived.Encoding.Inputs[0].Name, derived.Encoding.Inputs[1].Name = "log(size)", "shade"
	derived.Encoding.Source.Preparation = data.Preparation{
		Reads: []data.RawColumn{{Name: "size"}, {Name: "gappy"}, {Name: "tint", Text: true}},
		Steps: []data.Step{prepare.Log("size"), {Name: "shade", Formula: "gappy % 2 > 1 ? 'grün' : tint"}},
	}
	for _, m := range []*model.Model{
		logged,
		derived,
		randomEnsemble(random, "size"), // with a floor
		randomTrees(random, learn(random, data.Ordered, mixed, "y1 y2 size")),
		randomModel(random, "tint pair", "y1", model.Tanh, model.Linear),   // without the input "numbers"
		randomModel(random, "tiny gappy", "y3", model.Tanh, model.Linear),  // from float32 to float64
		randomModel(random, "stamp gappy", "y2", model.Tanh, model.Linear), // and the reverse
	} {
		models = append(models, withInterval(t, random, m))
	}
	return models
}

func TestONNXRuntimeAgreesOnIntervals(t *testing.T) {
	const coverage = 0.85 // whose ranks are not whole
	random := rand.New(rand.NewPCG(1, 2))
	models, fresh := modelsWithIntervals(t, random), table(random, "unseen", "")
	write := func(out io.Writer, m *model.Model) error { return ONNXWithInterval(out, m, coverage) }
	floored := 0
	for i, got := range runInONNXRuntime(t, write, models, fresh) {
		p, err := models[i].Predictor().WithInterval(coverage)
		if err != nil {
			t.Fatal(err)
		}
		want, err := p.Predict(slices.Collect(maps.Values(fresh)), 1)
		if err != nil {
			t.Fatal(err)
		}
		targets, worst := models[i].Encoding.Targets, 0.0
		for j, f := range targets {
			for row := range rows {
				at, low, high := row*len(targets)+j, want.Bounds[2*j].Numbers[row], want.Bounds[2*j+1].Numbers[row]
				miss := max(math.Abs(got.Prediction[at]-want.Targets[j].Numbers[row]), math.Abs(got.Low[at]-low), math.Abs(got.High[at]-high))
				worst = max(worst, miss/max(f.Spread, math.Abs(high-f.Center)))
				if low == 0 {
					floored++
				}
			}
		}
		t.Logf("model %d differs by at most %.1e", i, worst)
		if !(worst < 2e-5) {
			t.Fail()
		}
	}
	if floored == 0 {
		t.Error("no lower bound lay on its floor")
	}
}

func TestONNXHasAnIntervalOnlyIfAsked(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m := randomEnsemble(random, "y1")
	var before, after bytes.Buffer
	if err := ONNXWithInterval(&before, m, 0.9); err == nil || before.Len() > 0 {
		t.Errorf("a model without errors gave %d bytes and %v", before.Len(), err)
	}
	if err := errors.Join(ONNX(&before, m), ONNX(&after, withInterval(t, random, m))); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(before.Bytes(), after.Bytes()) {
		t.Error("the record of errors changed the plain graph")
	}
}
