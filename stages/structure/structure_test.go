package structure

import (
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages/assess"
	"github.com/ngpipe/ngpipe/stages/dataset"
	"github.com/ngpipe/ngpipe/stages/explain"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// round is one round of a search, outside any loop.
const round = `
[stages.data]
kind = "teacher"

[stages.start]
kind = "structure"
inputs = { data = "data" }

[stages.fit]
kind = "em"
inputs = { data = "data", model = "start" }

[stages.grow]
kind = "score"
inputs = { data = "data", model = "fit" }

[stages.refit]
kind = "em"
inputs = { data = "data", model = "grow" }

[stages.check]
kind = "aic"
inputs = { data = "data", current = "fit", proposed = "refit" }
`

// strongTeacher has a connection from x2 to unit 1 that the diagonal lacks.
var strongTeacher = []string{"data.weights=[[[5, -5, 0], [0, 4, 0], [0, 0, 4]], [[5, -3, -2]]]", "data.rows=4000", "start.hidden=3", "start.bias=false", "fit.restarts=3"}

func with(overrides []string, more ...string) []string { return slices.Concat(overrides, more) }

func newProject(t *testing.T, more ...pipeline.Kind) *pipelinetest.Project {
	t.Parallel()
	return pipelinetest.New(t, slices.Concat(Kinds(), dataset.Kinds(), assess.Kinds(), explain.Kinds(), more)...)
}

// builtIn is a built-in recipe without its report.
func builtIn(t *testing.T, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("../../recipes/%s/%[1]s.toml", name))
	if err != nil {
		t.Fatal(err)
	}
	recipe, _, _ := strings.Cut(string(text), "[stages.report]")
	return recipe
}

func perceptronOf(t *testing.T, result *pipeline.Result) *smlp.Perceptron {
	t.Helper()
	m, err := parts.Model.Get(result)
	if err != nil {
		t.Fatal(err)
	}
	return m.Perceptron()
}

func column(table pipeline.Table, name string) []float64 {
	c, _ := table.Column(name)
	return c.Numbers
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s: got %v, want %v ± %v", what, got, want, tolerance)
	}
}

func TestTeacherGivesItsDistribution(t *testing.T) {
	p := newProject(t)
	logistic := func(a float64) float64 { return 1 / (1 + math.Exp(-a)) }
	perRow := 0.0
	for _, x1 := range []float64{0, 1} {
		fires := logistic(2*x1 - 1)
		one := fires*logistic(3-2) + (1-fires)*logistic(-2)
		perRow += (one*math.Log(one) + (1-one)*math.Log(1-one)) / 2
	}
	const weights = "weights=[[[2, 0, -1]], [[3, -2]]]"
	given := []string{"data." + weights, "start." + weights, "fit.iterations=0"}
	exact := p.Run(round, with(given, "data.exact=true", "data.rows=700")...).Metrics("fit")
	expectNear(t, "log_likelihood", exact["log_likelihood"], 700*perRow, 1e-6)
	expectNear(t, "bic", exact["bic"], 4*math.Log(700)-1400*perRow, 1e-6)
	expect(t, "parameters and distance", []float64{exact["parameters"], exact["distance"]}, []float64{4, 0})
	sampled := p.Run(round, with(given, "data.rows=50000", "data.validation=0.2")...).Metrics("fit")
	expectNear(t, "a sample's log_likelihood", sampled["log_likelihood"]/40000, perRow, 0.01)
	expectNear(t, "validation_error", sampled["validation_error"], 0.36, 0.03)
}

func TestARoundFindsAndAcceptsTheMissingConnection(t *testing.T) {
	run := newProject(t).Run(round, with(strongTeacher, "data.exact=true", `grow.moves=["connect"]`)...)
	candidates := run.Table("grow", "candidates")
	expect(t, "the first candidate", []float64{column(candidates, "unit")[0], column(candidates, "feature")[0], column(candidates, "chosen")[0]}, []float64{1, 2, 1})
	expect(t, "correct", run.Metrics("grow")["correct"], 1)
	expect(t, "accepted", run.Metrics("check")["accepted"], 1)
	expect(t, "the model kept", perceptronOf(t, run.Result("check")), perceptronOf(t, run.Result("refit")))
}

func TestScoreHooks(t *testing.T) {
	p := newProject(t)
	run := p.Run(round, with(strongTeacher, `grow.js=export const allow = ({candidate}) => candidate.move === "connect" && candidate.input === "x3"`)...)
	expect(t, "features allowed", column(run.Table("grow", "candidates"), "feature"), []float64{3, 3})

	run = p.Run(round, with(strongTeacher, "grow.criterion=ikeda", "grow.js=export const select = ({candidates}) => candidates.find(c => c.unit === 3 && c.feature === 1)")...)
	expect(t, "correct", run.Metrics("grow")["correct"], 0)
	if weights := perceptronOf(t, run.Result("grow")).Layers(); weights[0][2][0] == 0 {
		t.Errorf("the selected connection is not in %v", weights)
	}

	run = p.Run(round, with(strongTeacher, "grow.js=export const select = () => null", "check.js=export const accept = () => true")...)
	expect(t, "the model after null", perceptronOf(t, run.Result("check")), perceptronOf(t, run.Result("fit")))
}

func TestCheckHooks(t *testing.T) {
	p := newProject(t)
	check := func(override string) map[string]float64 {
		return p.Run(round, with(strongTeacher, `grow.moves=["connect"]`, override)...).Metrics("check")
	}
	byKey, byHook := check("check.criterion=bic"), check("check.js=export const criterion = m => Math.log(m.rows) * m.parameters - 2 * m.logLikelihood")
	expectNear(t, "the hook's BIC", byHook["proposed"], byKey["proposed"], 1e-9)
	expect(t, "a dear parameter", check("check.js=export const criterion = ({value, parameters}) => value + 1e4 * parameters")["accepted"], 0)
	expect(t, "accept", check("check.js=export const accept = ({value, current, proposed}) => value && proposed.connections <= current.connections")["accepted"], 0)
}

func TestEMHooksAndRestarts(t *testing.T) {
	p := newProject(t)
	objectives := func(overrides ...string) []float64 {
		return column(p.Run(round, with(strongTeacher, with(overrides, "grow.criterion=random")...)...).Table("fit", "iterations"), "objective")
	}
	plain := objectives("fit.restarts=0", "fit.method=em", "fit.iterations=20")
	expect(t, "rows, from iteration 0", len(plain), 21)
	expect(t, "EM climbs", slices.IsSorted(plain), true)
	expect(t, "a temperature of 1", objectives("fit.restarts=0", "fit.js=export const temperature = () => 1; export const stop = ({iteration}) => iteration === 20"), plain)
	annealed := objectives("fit.restarts=0", "fit.iterations=20", "fit.js=export const temperature = ({iteration}) => iteration < 3 ? 1 : 5")
	if !slices.Equal(annealed[:3], plain[:3]) || annealed[3] == plain[3] {
		t.Errorf("annealing from iteration 3 gave %v, and none %v", annealed, plain)
	}
	// Units that always fire leave no slope to follow.
	stuck := []string{"start.weights=[[[1, 1, 0, 900], [0, 1, 0, 900], [0, 0, 1, 900]], [[1, 1, 1, 0]]]", "start.bias=true", "fit.prior=0"}
	if once, again := slices.Max(objectives(with(stuck, "fit.restarts=0")...)), slices.Max(objectives(stuck...)); again < once+100 {
		t.Errorf("restarts reached %v, and one fit %v", again, once)
	}
}

func TestFaultsAreFoundBeforeAnythingRuns(t *testing.T) {
	p := newProject(t)
	for want, overrides := range map[string][]string{
		"hidden":                                 {"start.hidden=1000"},
		"over 40 features is too large":          {"data.features=40", "data.exact=true"},
		"GiB":                                    {"data.rows=1000000000000"},
		"only 12 connections are free":           {"data.extra=13"},
		"unit 2 has 1 weights, but unit 1 has 2": {"start.weights=[[[1, 2], [3]], [[1, 1]]]"},
		"hidden is 3, but weights has 1":         {"start.weights=[[[1, 2]], [[1]]]", "start.hidden=3"},
		"names unit 9":                           {"start.required=[{unit = 9, feature = 1}]"},
		"either input":                           {"start.forbidden=[{unit = 1}]"},
		`scores only the move "connect"`:         {"grow.criterion=ikeda", `grow.moves=["add_unit"]`},
		"stop would never be called":             {"fit.iterations=0", "fit.js=export const stop = () => true"},
		"temperature would never be called":      {"fit.method=scoring", "fit.js=export const temperature = () => 2"},
	} {
		if got := p.Faults(round, overrides...); !strings.Contains(got, want) {
			t.Errorf("%v: got %q, want %q in it", overrides, got, want)
		}
	}
}

func TestUnsuitableInputsFailTheFirstStageThatSeesThem(t *testing.T) {
	p := newProject(t)
	p.Write("three.csv", "x,y\n1,a\n2,b\n3,c\n")
	p.Write("one.csv", "x,y\n1,5\n2,5\n")
	var ids strings.Builder
	for row := range 3000 {
		fmt.Fprintf(&ids, "n%d,%d\n", row%2500, row%2)
	}
	p.Write("ids.csv", "name,y\n"+ids.String())
	table := func(name string, more ...string) []string {
		return with([]string{"data.kind=csv", "data.path=" + p.Dir + "/" + name, "data.target=y", "data.validation=0"}, more...)
	}
	for want, overrides := range map[string][]string{
		`start: stochastic units predict one target of two classes, and "y" is not that`: table("three.csv", "start.unit_type=stochastic"),
		"fit: the EM algorithm needs stochastic units":                                   table("three.csv", "fit.method=em"),
		`grow: the criterion "ikeda" needs stochastic units`:                             table("three.csv", "grow.criterion=ikeda"),
		"weights has 1 output, but ordinary units need":                                  table("three.csv", "start.weights=[[[1]], [[1]]]"),
		"it has 2500 classes or targets, and the limit is 100":                           table("ids.csv", "data.target=name", "data.categorical=all"),
		`"y" is "5" in every training row`:                                               table("one.csv"),
		`the column "name" alone has 2500 categories`:                                    table("ids.csv", "data.categorical=all"),
		"give the dataset `copies`":                                                      {"data.bit_error_rate=0.1"},
		"weights is for 1 features, but the dataset has 4":                               {"start.weights=[[[1]], [[1]]]"},
		`there is no input "x11"`:                                                        {`start.required=[{input = "x11"}]`},
		`"x1" to unit 2 is required too`:                                                 {`start.required=[{unit = 2, feature = 1}]`, `start.forbidden=[{input = "x1"}]`},
		"fit: the model is too large for the EM algorithm":                               {"start.hidden=17", "fit.method=em"},
		`grow: the model is too large for the criterion "ik`:                             {"start.hidden=17", "fit.iterations=0", "grow.criterion=ikeda_em"},
		"grow: the model is too large to search":                                         {"data.features=100", "start.hidden=100", "fit.iterations=0"},
	} {
		if got := p.Try(t.Context(), round, overrides...).Failures(); !strings.Contains(got, want) {
			t.Errorf("%v: got %q, want %q in it", overrides, got, want)
		}
	}
}
