package assess

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages/dataset"
	"github.com/ngpipe/ngpipe/stages/structure"
	"github.com/ngpipe/ngpipe/stages/train"
)

func realProject(t *testing.T) *pipelinetest.Project {
	return pipelinetest.New(t, slices.Concat(Kinds(), dataset.Kinds(), train.Kinds(), structure.Kinds())...)
}

func TestAColumnsUnitAndAConstantChangeNoPrediction(t *testing.T) {
	var predicted [][]float64
	for _, unit := range []float64{1, 1e-12} {
		random, table := rand.New(rand.NewPCG(1, 2)), "a,b,constant,y\n"
		for range 60 {
			a, b := random.NormFloat64(), random.NormFloat64()
			table += fmt.Sprintf("%v,%v,%v,%v\n", a*unit, b, 7*unit, 2*a-b)
		}
		p := realProject(t)
		p.Write("train.csv", table)
		run := p.Run(strings.Replace(recipe, `kind = "fixed"`, "kind = 'train'\nhidden = [3]\noptimizer = 'lm'\nepochs = 10", 1), "data.scale=true", "data.test=0.3", "data.shuffle=false")
		if r2 := run.Metrics("test")["r2"]; r2 < 0.9 {
			t.Errorf("in units of %g, R² is %v", unit, r2)
		}
		predicted = append(predicted, run.Table("test", "predictions")[2].Numbers)
	}
	if !slices.EqualFunc(predicted[0], predicted[1], func(a, b float64) bool { return math.Abs(a-b) < 1e-7 }) {
		t.Error(predicted)
	}
}

func TestAPerceptronsLogLossIsItsLikelihood(t *testing.T) {
	run := realProject(t).Run(`
[stages.data]
kind = "teacher"
rows = 500
[stages.start]
kind = "structure"
inputs = { data = "data" }
[stages.fit]
kind = "em"
inputs = { data = "data", model = "start" }
iterations = 5
[stages.test]
kind = "evaluate"
inputs = { data = "data", model = "fit" }
rows = "train"`)
	expect(t, run.Metrics("test"), map[string]float64{"log_loss": -run.Metrics("fit")["log_likelihood"] / 500})
}
