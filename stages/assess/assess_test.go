package assess

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/dataset"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// fixed gives one layer of known weights on one input, and a known loss.
type fixed struct {
	Slopes []float64 `toml:"slopes"`
	Loss   float64   `toml:"loss"`
	Wobble float64   `toml:"wobble"`
}

func (f *fixed) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	d, err := parts.GetDataset(node.Gathered("data")...)
	if err != nil {
		return err
	}
	m := &model.Model{Encoding: data.Learn(d), Body: model.Network{{Inputs: 1, Units: len(f.Slopes), Activation: model.Linear, Weights: f.Slopes}}}
	if m.Encoding.Classes() != nil {
		m.Network()[0].Activation = model.Softmax
	}
	parts.Model.Put(out, m)
	out.Metric("validation_error", f.Loss+f.Wobble*float64(d.Validation.Len()))
	out.Metric("accuracy", f.Loss)
	out.Metric("parameters", f.Slopes[0])
	return nil
}

func project(t *testing.T, train, test string) *pipelinetest.Project {
	p := pipelinetest.New(t, append(append(Kinds(), dataset.Kinds()...), pipeline.Kind{
		Name: "fixed", Version: 1, New: func() pipeline.Stage { return &fixed{Slopes: []float64{1}} },
		Inputs: []pipeline.InputSpec{parts.DataInput}, Gives: []pipeline.Group{pipeline.Model},
	})...)
	p.Write("train.csv", train)
	p.Write("test.csv", test)
	return p
}

const recipe = `
[stages.data]
kind = "csv"
path = "train.csv"
target = "y"
scale = false
validation = 0
test = "test.csv"
[stages.fit]
kind = "fixed"
inputs = { data = "data" }
[stages.test]
kind = "evaluate"
inputs = { data = "data", model = "fit" }
`

func expect(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for name, value := range want {
		if x, has := got[name]; !has || math.Abs(x-value) > 1e-12 {
			t.Errorf("%s is %v, not %v", name, x, value)
		}
	}
}

func TestNumbersByHand(t *testing.T) {
	p := project(t, "x,y\n0,1\n9,3\n", "x,y\n1,2\n2,2\n5,8\n")
	run := p.Run(recipe)
	// The errors are -1, 0, -3; those of the training mean 2 are 0, 0, -6; the targets' squares about their mean sum to 24.
	expect(t, run.Metrics("test"), map[string]float64{
		"rows": 3, "error": math.Sqrt(10.0 / 3), "rmse": math.Sqrt(10.0 / 3), "mae": 4.0 / 3, "r2": 1 - 10.0/24,
		"baseline_error": math.Sqrt(12), "baseline_mae": 2, "baseline_r2": 1 - 36.0/24,
	})
	if got := fmt.Sprint(run.Table("test", "predictions")); got != "[{target [] [y y y]} {actual [2 2 8] []} {predicted [1 2 5] []}]" {
		t.Error(got)
	}
	run = p.Run(recipe, "data.test=0")
	if notes, _ := run.Result("test").Notes(); notes["rows"] != "all" || run.Metrics("test")["mae"] != 3.5 {
		t.Error(notes, run.Metrics("test"))
	}
}

func TestBitsOfSeveralTargets(t *testing.T) {
	rows := "x,y,z\n1,1,1\n-1,-1,1\n2,1,1\n-2,1,1\n"
	metrics := project(t, rows, rows).Run(recipe, "data.target=y,z", "fit.slopes=[1,1]", "test.allow_seen=true").Metrics("test")
	// The constant z has no R².
	expect(t, metrics, map[string]float64{"wrong_bits": 3.0 / 8, "wrong_words": 0.5, "error": math.Sqrt(24.0 / 8), "r2": 1 - 10.0/3})
}

func TestClassesByHand(t *testing.T) {
	run := project(t, "x,y\n0,b\n0,a\n0,b\n", "x,y\n1,b\n-2,a\n3,a\n1,c\n").Run(recipe, "fit.slopes=[0,1]")
	loss := func(logit float64) float64 { return math.Log1p(math.Exp(-logit)) }
	expect(t, run.Metrics("test"), map[string]float64{
		"error": 0.5, "accuracy": 0.5, "log_loss": (loss(1) + loss(2) + loss(-3) - math.Log(1e-15)) / 4,
		"baseline_error": 0.75, "baseline_log_loss": -math.Log(2.0/3*1/9*1e-15) / 4,
	})
	if got := fmt.Sprint(run.Table("test", "confusion")); got != "[{actual [] [a a b b c]} {predicted [] [a b a b b]} {count [1 1 0 1 1] []}]" {
		t.Error(got)
	}
	if got := run.Table("test", "classes"); got[2].Numbers[0] != 0.5 || got[3].Numbers[1] != 1.0/3 {
		t.Error(got)
	}
}

// The two folds have 2 and 1 validation rows, so "lucky" has the best fold and "steady" the best mean.
const choosing = recipe + `
[stages.trials]
kind = "fixed"
inputs = { data = "data" }
sweep.way = [
  { name = "lucky", loss = -4, wobble = 4, slopes = [1] },
  { name = "steady", loss = 1, slopes = [2] },
  { name = "big", loss = 1, slopes = [3] },
  { name = "poor", loss = 5, slopes = [4] },
]
[stages.best]
kind = "best"
inputs = { runs = "trials" }
`

func TestBestTakesTheMeanOverFolds(t *testing.T) {
	p := project(t, "x,y\n0,1\n9,3\n4,4\n", "x,y\n1,2\n")
	for override, slope := range map[string]float64{
		"best.goal=min": 2, "best.goal=max": 4, "best.metric=accuracy": 4,
		"best.js=export const select = ({candidates}) => candidates.find(c => c.sd > 0 && c.axes.way == 'lucky' && c.settings.wobble == 4)": 1,
	} {
		run := p.Run(choosing, "data.folds=2", override)
		if m, err := parts.Model.Get(run.Result("best")); err != nil || m.Network()[0].Weights[0] != slope {
			t.Errorf("%s picked %v, %v", override, m, err)
		}
	}
	run := p.Run(choosing, "data.folds=2")
	expect(t, run.Metrics("best"), map[string]float64{"validation_error": 1})
	if got := run.Table("best", "ranking"); fmt.Sprint(got[1].Texts, got[2].Numbers) != "[steady big lucky poor] [1 1 2 5]" || math.Abs(got[3].Numbers[2]-math.Sqrt(8)) > 1e-12 {
		t.Error(got)
	}
}

func TestBestOfEvaluationsGivesTheirModel(t *testing.T) {
	run := project(t, "x,y\n1,3\n2,6\n3,9\n", "x,y\n1,1\n").Run(choosing,
		"data.folds=2", "test.inputs.model=trials", "test.rows=validation", "best.inputs.scores=test", "best.metric=mae")
	if m, err := parts.Model.Get(run.Result("best")); err != nil || m.Network()[0].Weights[0] != 3 {
		t.Error(m, err)
	}
}

func TestAChoiceByValidationRowsLeavesTheTestRowsUnseen(t *testing.T) {
	const tested = choosing + `
[stages.final]
kind = "evaluate"
inputs = { data = "data", model = "best" }
`
	rows := "x,y\n"
	for i := range 50 {
		rows += fmt.Sprintf("%g,%d\n", math.Sqrt(float64(i)), i)
	}
	for _, which := range []string{validationRows, trainRows} {
		run := project(t, rows, "").Run(tested, "data.validation=0.2", "data.test=0.2",
			"test.inputs.model=trials", "test.rows="+which, "best.inputs.scores=test", "best.metric=mae")
		if notes, _ := run.Result("final").Notes(); notes["seen"] != "none" {
			t.Errorf("after a choice by the %s rows: %v", which, notes)
		}
	}
}

func TestBestRefuses(t *testing.T) {
	p := project(t, "x,y\n0,1\n9,3\n", "x,y\n1,2\n")
	for want, overrides := range map[string][]string{
		"measured on test rows":   {"best.inputs.runs=test", "best.metric=error"},
		"which must play no part": {"best.inputs.runs=test", "best.metric=error", "test.rows=all"},
		`no metric "acuracy"`:     {"best.metric=acuracy"},
		"returned null":           {"best.js=export const select = () => null"},
	} {
		if got := p.Try(t.Context(), choosing, overrides...).Failures(); !strings.Contains(got, want) {
			t.Errorf("%v gave %q", overrides, got)
		}
	}
}
