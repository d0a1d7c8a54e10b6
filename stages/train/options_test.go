package train

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages/dataset"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
	"gonum.org/v1/gonum/floats"
)

func TestLossesFindWhatTheyAreFor(t *testing.T) {
	p := newProject(t)
	// The noise is normal, but one row in ten is far too high.
	row := 0
	writeTable(p, "table.csv", "a,y", 2000, func(a, _, noise float64) string {
		if row++; row%10 == 0 {
			noise += 50
		}
		return fmt.Sprintf("%g,%g", a, 3*a+noise)
	})
	// The mean; about the mean of the rest; and the quantiles at which 0.9·Φ is 0.45 and 0.757.
	for keys, want := range map[string]float64{
		"loss = 'squared'": 5, "loss = 'huber'\nhuber_delta = 2": 0.23, "loss = 'quantile'\nquantile = 0.45": 0, "loss = 'quantile'\nquantile = 0.757": 1,
	} {
		for _, method := range []string{"auto", "lm", "lbfgs"} {
			run := p.Run(recipe(table+"scale = false\nvalidation = 'table.csv'", "hidden = []\nepochs = 150\noptimizer = '"+method+"'\n"+keys))
			if line := flatWeights(t, run); math.Abs(line[1]-want) > 0.15 {
				t.Errorf("%s with %s puts the line at %v, want %v", method, keys, line[1], want)
			}
			if losses := column(run, "validation_loss"); want != 5 && run.Metrics("fit")["validation_loss"] != slices.Min(losses) {
				t.Errorf("%s with %s is not kept by its loss", method, keys)
			}
		}
	}
	if m := p.Run(recipe(ldpc, "hidden = [16]\nloss = 'log'\nepochs = 200") + evaluate).Metrics("test"); m["wrong_bits"] != 0 {
		t.Errorf("the log loss on bits gives %v", m)
	}
}

func TestTrainingFromAModelKeepsItsEncoding(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 200, smoothRow)
	writeTable(p, "other.csv", "y,more,b,a", 100, func(a, b, noise float64) string {
		cells := strings.Split(smoothRow(a/2+0.5, b, noise+3), ",")
		return fmt.Sprint(cells[2], ",x", int(2*a), ",", cells[1], ",", cells[0])
	})
	text := recipe(table, "hidden = [6]\nactivation = 'relu'\nepochs = 50") + `[stages.other]
kind = "csv"
path = "other.csv"
target = "y"
[stages.more]
kind = "train"
inputs = { data = "other", model = "fit" }
sweep.epochs = [0, 100]
[stages.test]
kind = "evaluate"
inputs = { data = "other", model = "fit" }
rows = "validation"
`
	run := p.Run(text)
	before, after := run.Metrics("more", "epochs=0")["validation_error"], run.Metrics("more", "epochs=100")["validation_error"]
	if !reflect.DeepEqual(weightsOf(t, run.Result("more", "epochs=0")), weightsOf(t, run.Result("fit"))) || before != run.Metrics("test")["error"] || after > before/2 {
		t.Errorf("the error goes from %v to %v, and the model's is %v", before, after, run.Metrics("test")["error"])
	}
	for set, want := range map[string]string{
		"more.hidden=[7]":   "hidden is [7], but the input model has [6]",
		"other.target=more": `its target is ["more"], and the model's is ["y"]`,
		"other.ignore=a":    `needs a column "a"`,
	} {
		if got := p.Try(t.Context(), text, set).Failures(); !strings.Contains(got, want) {
			t.Errorf("%s fails with %q, want %q", set, got, want)
		}
	}
}

func TestProbesAndMeasureOfALine(t *testing.T) {
	p := newProject(t)
	p.Write("table.csv", "x,y\n1,3\n2,5\n")
	// The line stays at x + 0.5, which misses by 1.5 and 2.5.
	run := p.Run(recipe(table+"validation = 0\nscale = false", `weights = [[[1, 0.5]]]
optimizer = "ogl"
learning_rate = 0
epochs = 37
probes = ["gradient_norm", "weight_norm", "fisher_spectrum", "weights"]
js = "export const measure = ({ layers: [l], epoch }) => epoch == 2 ? { slope: l.gradient.get(0, 0), misses: l.deltas.sum() } : null"`))
	last := func(table, column string, n int) []float64 {
		c, _ := run.Table("fit", table).Column(column)
		return c.Numbers[len(c.Numbers)-n:]
	}
	// The mean of (x, 1)(x, 1)ᵀ has the trace 3.5 and the determinant 0.25.
	got := slices.Concat(last("gradient_norm", "norm", 1), last("weight_norm", "norm", 1), last("fisher_spectrum", "eigenvalue", 2), last("weights", "weight", 2))
	want := []float64{math.Hypot(6.5, 4), math.Hypot(1, 0.5), 1.75 + math.Sqrt(2.8125), 1.75 - math.Sqrt(2.8125), 1, 0.5}
	if !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("the probes give %v, want %v", got, want)
	}
	if got := slices.Compact(slices.Clone(last("fisher_spectrum", "epoch", 22))); !slices.Equal(got, []float64{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 37}) {
		t.Errorf("the spectrum is taken in the epochs %v", got)
	}
	if slope := column(run, "slope"); len(slope) != 37 || !math.IsNaN(slope[0]) || slope[1] != -6.5 || !math.IsNaN(slope[36]) || column(run, "misses")[1] != -4 {
		t.Errorf("measure gives %v and %v", slope, column(run, "misses"))
	}
}

func TestLookingChangesNothing(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 100, smoothRow)
	text := recipe(table+"validation = 0", "hidden = [4]\npatience = 20\n")
	looks := "probes = ['gradient_norm', 'fisher_spectrum']\njs = 'export const measure = ({ layers }) => ({ size: layers[1].inputs.norm() })'"
	if !slices.Equal(flatWeights(t, p.Run(text)), flatWeights(t, p.Run(text+looks))) {
		t.Error("probes and measure change the weights")
	}
}

func TestAProgramsOwnMethodAndLoss(t *testing.T) {
	t.Parallel()
	own, given := methods.OGL, 0.0
	own.Name, own.Version, own.Options = "own", 1, map[string]float64{"rho": 1}
	own.New = func(p *learn.Problem[float64], weights []float64) learn.Optimizer[float64] {
		given = p.Options["rho"]
		return methods.OGL.New(p, weights)
	}
	doubled := learn.Elementwise("doubled", 1, func(y, t float64) (loss, slope, curvature float64) { return (y - t) * (y - t), 2 * (y - t), 2 })
	project := func() *pipelinetest.Project {
		return pipelinetest.New(t, append(dataset.Kinds(), Kind(Extensions{[]learn.Method{own}, []learn.Loss{doubled}}))...)
	}
	p, text := project(), recipe(ldpc, "epochs = 5\noptimizer = 'own'\nloss = 'doubled'\nlearning_rate = 0.001\noptions.rho = 3")
	run := p.Run(text)
	if !floats.EqualApprox(flatWeights(t, run), flatWeights(t, p.Run(text, "fit.optimizer=ogl", "fit.loss=squared", "fit.learning_rate=0.002")), 1e-14) || given != 3 {
		t.Errorf("twice the loss is not twice the rate, or the option is %v", given)
	}
	for set, want := range map[string]string{"fit.optimizer=owm": `did you mean "own"`, "fit.options.roh=1": `no optimizer has the option "roh"`} {
		if got := p.Faults(text, set); !strings.Contains(got, want) {
			t.Errorf("%s is refused with %q, want %q", set, got, want)
		}
	}
	own.Version++
	if project().Run(text).Steps[1].Key == run.Steps[1].Key {
		t.Error("another version of the method has the same key")
	}
}
