package train

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages/assess"
	"github.com/ngpipe/ngpipe/stages/dataset"
	"github.com/ngpipe/ngpipe/stages/parts"
)

func newProject(t *testing.T, more ...pipeline.Kind) *pipelinetest.Project {
	t.Parallel()
	return pipelinetest.New(t, slices.Concat(Kinds(), dataset.Kinds(), assess.Kinds(), more)...)
}

// recipe has a stage data and a stage fit that trains on it.
func recipe(dataKeys, fitKeys string) string {
	return "[stages.data]\n" + dataKeys + "\n[stages.fit]\nkind = 'train'\ninputs = { data = 'data' }\n" + fitKeys + "\n"
}

const (
	ldpc      = "kind = 'code'\ngenerator = 'ldpc'\n"
	noisyLDPC = ldpc + "bit_error_rate = 0.01\n"
	paperNet  = "hidden = [10]\noutput = 'tanh'\n"
	table     = "kind = 'csv'\npath = 'table.csv'\ntarget = 'y'\n"
	evaluate  = "[stages.test]\nkind = 'evaluate'\ninputs = { model = 'fit', data = 'data' }\n"
)

// writeTable writes rows of a header and what row makes of two uniform numbers and a normal one.
func writeTable(p *pipelinetest.Project, name, header string, rows int, row func(a, b, noise float64) string) {
	r, lines := rand.New(rand.NewPCG(uint64(rows), 1)), []string{header}
	for range rows {
		lines = append(lines, row(2*r.Float64()-1, 2*r.Float64()-1, r.NormFloat64()))
	}
	p.Write(name, strings.Join(lines, "\n"))
}

const noiseLevel = 30

func smoothRow(a, b, noise float64) string {
	return fmt.Sprintf("%g,%g,%g", a, b, 500+100*(math.Sin(2*a)+a*b)+noiseLevel*noise)
}

func classRow(a, b, noise float64) string {
	return fmt.Sprintf("%g,%g,%s", a, b, []string{"low", "middle", "high"}[min(2, int(2*math.Abs(a+b+noise/10)))])
}

func weightsOf(t *testing.T, result *pipeline.Result) [][][]float64 {
	t.Helper()
	m, err := parts.Model.Get(result)
	if err != nil {
		t.Fatal(err)
	}
	return m.Weights()
}

func column(run *pipelinetest.Run, name string, where ...string) []float64 {
	c, _ := run.Table("fit", "curve", where...).Column(name)
	return c.Numbers
}

func picked(t *testing.T, run *pipelinetest.Run) string {
	t.Helper()
	notes, err := run.Result("fit").Notes()
	if err != nil {
		t.Fatal(err)
	}
	return notes["optimizer"]
}

// medianEpochs counts a run that missed its goal as endless.
func medianEpochs(run *pipelinetest.Run, replicates int) float64 {
	var epochs []float64
	for i := range replicates {
		m := run.Metrics("fit", fmt.Sprint("replicate=", i+1))
		epochs = append(epochs, m["epochs"]/m["reached"])
	}
	slices.Sort(epochs)
	return epochs[replicates/2]
}

func TestLDPC(t *testing.T) {
	p := newProject(t)
	sngl := p.Run(recipe(noisyLDPC, paperNet+"optimizer = 'sngl'\ninit_range = 0.5\nepochs = 500\nstop_at = 0.354\nreplicates = 31"))
	if median := medianEpochs(sngl, 31); median >= 500 {
		t.Errorf("sngl needs a median of %v epochs", median)
	}
	if median := medianEpochs(p.Run(recipe(ldpc, paperNet+"stop_at = 0.00098\nepochs = 50\nreplicates = 11")), 11); median >= 50 {
		t.Errorf("auto needs a median of %v epochs", median)
	}
}

func TestOneStepFromGivenWeights(t *testing.T) {
	p := newProject(t)
	p.Write("table.csv", "x,y\n1,3\n2,5\n")
	keys := recipe(table+"validation = 0\nscale = false", "optimizer = 'ogl'\nlearning_rate = 0.125\nprior = 2\nepochs = 1")
	// The errors are 1.5 and 2.5 with the bias, and 2 and 3 without.
	for start, want := range map[string][]float64{"[[[1, 0.5]]]": {1 + (6.5-2)/8, 0.5 + (4-1)/8.0}, "[[[1]]]": {1 + (8-2)/8.0}} {
		if got := weightsOf(t, p.Run(keys, "fit.weights="+start).Result("fit"))[0][0]; !slices.Equal(got, want) {
			t.Errorf("from %s the step leads to %v, want %v", start, got, want)
		}
	}
	if m := p.Run(keys, "fit.weights=[[[1.1]]]", "fit.epochs=0", "fit.optimizer=adam").Metrics("fit"); math.Abs(m["sse"]-11.45) > 1e-14 || m["epochs"] != 0 {
		t.Errorf("only measuring gives %v", m)
	}
}

func TestMethodsShareTheirStart(t *testing.T) {
	run := newProject(t).Run(recipe(ldpc, "epochs = 0\nsweep.optimizer = ['ogl', 'sngl', 'lm', 'adam']"))
	for _, result := range run.Results("fit") {
		if !reflect.DeepEqual(weightsOf(t, result), weightsOf(t, run.Result("fit", "optimizer=ogl"))) {
			t.Error("two methods start from different weights")
		}
	}
}

func TestLMFitsAGrowthCurveToFullPrecision(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "x,y", 9, func(a, _, _ float64) string {
		return fmt.Sprintf("%v,%v", 45+35*a, 70/(1+math.Exp(2.5-0.07*(45+35*a))))
	})
	for _, scale := range []string{"true", "false"} {
		run := p.Run(recipe(table+"validation = 0\nscale = "+scale, "hidden = [1]\nactivation = 'logistic'\noutput_bias = false\noptimizer = 'lm'\nreplicates = 5\nstop_at = 1e-20"))
		if median := medianEpochs(run, 5); median > 500 {
			t.Errorf("with scale = %s the median run takes %v epochs", scale, median)
		}
	}
}

func TestAColumnsUnitDoesNotMatter(t *testing.T) {
	p := newProject(t)
	var errors []float64
	for _, unit := range []float64{1, 1e-12} {
		writeTable(p, "table.csv", "constant,copy,a,b,y", 200, func(a, b, noise float64) string {
			return fmt.Sprintf("7,%g,%s", a*unit, smoothRow(a, b, noise))
		})
		errors = append(errors, p.Run(recipe(table+"shuffle = false", "hidden = [8]\nepochs = 100")).Metrics("fit")["validation_error"])
	}
	if errors[0] > 1.3*noiseLevel || math.Abs(errors[1]/errors[0]-1) > 1e-4 {
		t.Errorf("the errors are %v", errors)
	}
}

func TestAutoWithoutValidationRowsDoesNotOverfit(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 120, smoothRow)
	writeTable(p, "other.csv", "a,b,y", 2000, smoothRow)
	run := p.Run(recipe(table+"validation = 0\ntest = 'other.csv'", "hidden = [32]\nsweep.optimizer = ['auto', 'lm']")+evaluate, "fit.patience=100")
	auto, fitted := run.Metrics("test", "optimizer=auto")["error"], run.Metrics("test", "optimizer=lm")["error"]
	if auto > 1.2*noiseLevel || fitted < 2*auto {
		t.Errorf("the test error is %v, and that of an exact fit %v", auto, fitted)
	}
}

func TestWhatAutoPicks(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 200, func(a, b, _ float64) string { return smoothRow(a, b, 0) })
	sixBits := "kind = 'code'\ngenerator = ['110000', '001111']"
	for _, c := range []struct{ data, fit, want string }{
		{sixBits, "epochs = 1", "lm"},
		{noisyLDPC, "epochs = 1", "ekfac"},
		{ldpc, "epochs = 1\nlearning_rate = 0.01", "ekfac"},
		{ldpc, "epochs = 1\njs = 'export const learningRate = () => 0.01'", "ekfac"},
		{table, "epochs = 1", "ekfac"},
		{table + "validation = 0", "epochs = 1", "ekfac"},
		{table + "validation = 0", "epochs = 1\nstop_at = 1", "lm"},
		{table, "hidden = [8]\nstop_at = 0.5", "ekfac, then lm"},
	} {
		if got := picked(t, p.Run(recipe(c.data, c.fit))); got != c.want {
			t.Errorf("auto picks %s and not %s for\n%s", got, c.want, recipe(c.data, c.fit))
		}
	}
}

func TestBoundedOutputsReachScaledTargets(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 300, smoothRow)
	run := p.Run(recipe(table, "hidden = [8]\nepochs = 150\nsweep.output = ['tanh', 'logistic', 'relu']"))
	for _, output := range []string{"tanh", "logistic", "relu"} {
		if got := run.Metrics("fit", "output="+output)["validation_error"]; got > 1.3*noiseLevel {
			t.Errorf("%s outputs give an error of %v", output, got)
		}
	}
}

func TestAnUnseenClassCountsAsWrong(t *testing.T) {
	p := newProject(t)
	p.Write("table.csv", "x,y\n1,a\n2,a\n3,a\n8,b\n")
	p.Write("other.csv", "x,y\n1,a\n1,new\n")
	if curve := column(p.Run(recipe(table+"validation = 'other.csv'", "epochs = 30")), "validation_error"); curve[29] != 0.5 {
		t.Errorf("the errors are %v", curve)
	}
}

func TestHooksEqualTheirKeys(t *testing.T) {
	p := newProject(t)
	sngl := paperNet + "optimizer = 'sngl'\nlearning_rate = 0.2\n"
	want := p.Run(recipe(noisyLDPC, sngl+"anneal = 1\ndamping = 0.01\nepochs = 40"))
	got := p.Run(recipe(ldpc, sngl+`js = """
export const learningRate = ({ epoch, value }) => Math.min(value, 1 / epoch)
export const damping = ({ value }) => 10 * value
export const bitErrorRate = ({ value }) => value + 0.01
export const stop = ({ epoch }) => epoch == 40"""`))
	if !reflect.DeepEqual(weightsOf(t, got.Result("fit")), weightsOf(t, want.Result("fit"))) {
		t.Error("the hooks give other weights than the keys")
	}
	if clean := p.Run(recipe(ldpc, sngl+"anneal = 1\ndamping = 0.01\nepochs = 40")); slices.Equal(column(clean, "sse"), column(want, "sse")) {
		t.Error("the noise changes nothing")
	}
}

func TestHooksThatReturnTheirValueChangeNothing(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 100, func(a, b, _ float64) string { return smoothRow(a, b, 0) })
	text := recipe(table+"validation = 0", "hidden = [12]\npatience = 100\n")
	want, got := p.Run(text), p.Run(text+"js = 'export const stop = ({ value }) => value, damping = stop'")
	if picked(t, got) != "ekfac, then lm" || !slices.Equal(column(got, "sse"), column(want, "sse")) {
		t.Errorf("with hooks %s ends with %v, and without them with %v", picked(t, got), got.Metrics("fit"), want.Metrics("fit"))
	}
}

func TestConvergenceCutsNothingShort(t *testing.T) {
	p := newProject(t)
	for _, keys := range []string{"epochs = 100", "js = 'export const stop = ({ epoch, validationError }) => epoch == 100 || validationError < 1'"} {
		if m := p.Run(recipe("kind = 'code'\ngenerator = 'xor'", "hidden = [4]\n"+keys)).Metrics("fit"); m["epochs"] != 100 {
			t.Errorf("%s gives %v", keys, m)
		}
	}
}

func TestSettingsThatCannotWorkAreNamed(t *testing.T) {
	said, err := newProject(t).Run(recipe(ldpc, "output = 'logistic'\noptimizer = 'lm'\nepochs = 1\nlearning_rate = 0.1\nbatch = 4\ndamping = 1")).Result("fit").Messages()
	if err != nil || len(said) != 2 || said[0] != "lm does not use learning_rate or batch" || !strings.Contains(said[1], `cannot fit "c1"`) {
		t.Errorf("it says %q (%v)", said, err)
	}
}

func TestHooksSeeTheCurrentErrors(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 50, smoothRow)
	run := p.Run(recipe(table, "optimizer = 'ogl'\nepochs = 3\njs = 'export const learningRate = ({ sse, validationError }) => validationError / sse'"))
	rates, sse, errors := column(run, "learning_rate"), column(run, "sse"), column(run, "validation_error")
	if !(rates[0] > 0) || rates[1] != errors[0]/sse[0] {
		t.Errorf("the rates are %v for the errors %v and %v", rates, errors, sse)
	}
}

// An interruption is a context that ends the run once a node has asked it often enough, which needs no clock.
type interruption struct {
	context.Context
	questions int
	cancel    context.CancelFunc
}

func (i *interruption) Err() error {
	if i.questions--; i.questions < 0 {
		i.cancel()
	}
	return i.Context.Err()
}

// interrupted is train, with an interruption.
type interrupted struct {
	stage
	cancel context.CancelFunc
}

func (s *interrupted) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	return s.stage.Run(&interruption{ctx, 37, s.cancel}, node, out)
}

func TestResumingChangesNoBit(t *testing.T) {
	var cancel context.CancelFunc
	kind := Kinds()[0]
	plain := kind.New
	kind.Name, kind.New = "interrupted", func() pipeline.Stage { return &interrupted{*plain().(*stage), cancel} }
	p := newProject(t, kind)
	writeTable(p, "table.csv", "a,b,y", 300, smoothRow)
	for _, text := range []string{
		recipe(noisyLDPC, paperNet+"optimizer = 'sngl'\nepochs = 100\njs = 'let rate = 0.01; export const learningRate = () => rate *= 0.9 + Math.random() / 6'"),
		recipe(table+"validation = 0", "hidden = [4]\npatience = 50"), // within the rehearsal and after it
	} {
		want, tries := p.Run(text), 0
		var got *pipelinetest.Run
		for ended := false; !ended && tries < 50; tries++ {
			var ctx context.Context
			ctx, cancel = context.WithCancel(t.Context())
			got, ended = p.Try(ctx, text, "fit.kind=interrupted"), ctx.Err() == nil
			cancel()
		}
		if tries < 3 || tries == 50 {
			t.Fatalf("training took %d tries: %s", tries, got.Failures())
		}
		if !reflect.DeepEqual(weightsOf(t, got.Result("fit")), weightsOf(t, want.Result("fit"))) || !slices.Equal(column(got, "sse"), column(want, "sse")) {
			t.Errorf("resuming changes the result of\n%s", text)
		}
	}
}

func TestRefusals(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 50, smoothRow)
	for keys, want := range map[string]string{
		"optimizer = 'lm'\njs = 'export const learningRate = () => 1'": "lm has no learning rate",
		"optimizer = 'ogl'\njs = 'export const damping = () => 1'":     "ogl has no damping",
		"hidden = [32]\nweights = [[[1, 2, 3]], [[1, 2]]]":             "hidden layers of [1] units, but hidden is [32]",
		"weights = []": "weights must list the layers",
	} {
		if got := p.Faults(recipe(table, keys)); !strings.Contains(got, want) {
			t.Errorf("%s\nis refused with %q, want %q", keys, got, want)
		}
	}
	for keys, want := range map[string]string{
		"optimizer = 'ogl'\nlearning_rate = 10":              "training diverged in epoch 2: lower learning_rate from 10",
		"optimizer = 'sngl'\nlearning_rate = 5\nepochs = 20": "ended far worse than it began: lower learning_rate",
		"optimizer = 'lm'\nhidden = [1000, 1000]":            `8080.2 GB for this network of 1005001 weights, and its limit is 1.0 GB: use optimizer = "ekfac"`,
		"hidden = [60000, 60000]":                            "the limit is 20000000",
		"loss = 'log'\noutput = 'linear'":                    "needs probabilities",
		"hidden = [60, 60]\nprobes = ['fisher_spectrum']":    "up to 2000 weights",
		"js = 'export const measure = () => ({ sse: 1 })'":   `"sse", which cannot be the name`,
		"js = 'export const measure = () => ({ x: 0 / 0 })'": `returned NaN for "x"`,
		"output = 'softmax'":                                 `the target "y" holds numbers`,
		"hidden = [1]\nweights = [[[1, 2]], [[1, 2]]]":       "2 numbers for unit 1 of layer 1, which has 2 inputs and a bias",
		"js = 'export const bitErrorRate = () => 0.1'":       "nothing to flip",
		"js = 'export const learningRate = () => -1'":        "returned -1",
	} {
		if got := p.Try(t.Context(), recipe(table, keys)).Failures(); !strings.Contains(got, want) {
			t.Errorf("%s\nfails with %q, want %q", keys, got, want)
		}
	}
}
