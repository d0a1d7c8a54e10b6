package custom_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages"
)

func newProject(t *testing.T) *pipelinetest.Project { return pipelinetest.New(t, stages.Kinds()...) }

func jsStage(name, inputs, returned string) string {
	return "[stages." + name + "]\nkind = 'js'\ninputs = {" + inputs + "}\njs = '''export const run = ({ inputs, args }) => (" + returned + ")'''\n"
}

func expectMetrics(t *testing.T, got, want map[string]float64) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestScriptGivesAndReadsMetricsTablesAndFiles(t *testing.T) {
	run := newProject(t).Run(
		jsStage("one", "", `{
			metrics: { k: args.k, odd: args.k % 2 == 1 }, notes: { by: "me" }, files: { "a/b.txt": "é" },
			tables: { rows: [{ x: 1, constructor: null }, { y: "=1" }], columns: { x: new Float64Array([2, 3]) } } }`) +
			"sweep.args.k = [3, 2]\n" +
			jsStage("all", "ones = 'one'", `{ metrics: {
			first: inputs.ones[0].axes["args.k"], odd: inputs.ones.filter((one) => one.metrics.odd).length,
			cell: inputs.ones[1].tables.columns[1].x, k: inputs.ones[1].settings.args.k, code: inputs.ones[0].files["a/b.txt"].charCodeAt(0) } }`) +
			"gather = ['args.k']\n")
	expectMetrics(t, run.Metrics("all"), map[string]float64{"first": 2, "odd": 1, "cell": 3, "k": 3, "code": 233})
	if rows, _ := json.Marshal(run.Table("one", "rows", "args.k=2")); string(rows) != `[{"x":1,"constructor":null,"y":""},{"x":null,"constructor":null,"y":"=1"}]` {
		t.Errorf("the table is %s", rows)
	}
}

const lineData = `{ dataset: { train: Array.from({ length: 40 }, (_, x) => ({ x, y: 2 * x + 1 })), target: "y", validation: 0, test: 0.25 } }`

const lineFit = "[stages.fit]\nkind = 'train'\ninputs.data = 'data'\nhidden = []\noptimizer = 'lm'\n"

func TestAScriptDrawsNoTestRowsFromGroups(t *testing.T) {
	p := newProject(t)
	p.Write("t.csv", "patient,x,y\na,1,1\na,2,2\nb,3,3\nb,4,4\nc,5,5\nc,6,6\n")
	recipe := jsStage("data", "raw = 'raw'", `{ dataset: { train: inputs.raw.dataset.train, target: "y", test: 0.3 } }`) +
		"[stages.raw]\nkind = 'csv'\npath = 't.csv'\ntarget = 'y'\nvalidation = 0\n"
	p.Run(recipe)
	if got := p.Try(t.Context(), recipe, "raw.group=patient").Failures(); !strings.Contains(got, "on both sides") {
		t.Errorf("got %q", got)
	}
}

func TestScriptMakesADatasetAndReadsAModel(t *testing.T) {
	run := newProject(t).Run(jsStage("raw", "", lineData) +
		jsStage("data", "raw = 'raw'", `{ dataset: { ...inputs.raw.dataset, train: inputs.raw.dataset.train.slice(10) } }`) + lineFit +
		jsStage("kept", "fit = 'fit'", "inputs.fit") +
		jsStage("again", "fit = 'kept'", "{ ...inputs.fit, metrics: { at100: Math.round(inputs.fit.model.predict([{ x: 100 }])[0].y), layers: inputs.fit.model.weights.length } }") +
		"[stages.test]\nkind = 'evaluate'\ninputs = { data = 'data', model = 'again' }\n")
	expectMetrics(t, run.Metrics("data"), map[string]float64{"rows": 30, "train_rows": 20, "validation_rows": 0, "test_rows": 10})
	expectMetrics(t, run.Metrics("kept"), run.Metrics("fit"))
	expectMetrics(t, run.Metrics("again"), map[string]float64{"at100": 201, "layers": 1})
	if test := run.Metrics("test"); test["rows"] != 10 || test["error"] > 1e-3 {
		t.Errorf("the test rows gave %v", test)
	}
}

func TestWhatAScriptReturnsIsChecked(t *testing.T) {
	p := newProject(t)
	for returned, want := range map[string]string{
		"undefined":                                       "returned undefined",
		"{ error: 1 }":                                    "return { metrics: { error } }",
		"{ metric: {} }":                                  `did you mean "metrics"?`,
		"{ metrics: { x: 0 / 0 } }":                       "metrics.x is NaN, and must be a finite number",
		"{ tables: { t: [[1]] } }":                        "tables.t[0] is an array",
		"{ tables: { t: { a: [1], b: [] } } }":            "tables.t.b has 0 values, and a has 1",
		"{ tables: { t: [{ a: 1 }, { a: 'x' }] } }":       `column "a" has 1 in row 1 and the text "x" in row 2`,
		"{ tables: { t: { a: new Array(4e9) } } }":        "the limit is",
		"{ model: {} }":                                   "not a whole model",
		"{ dataset: { train: [{ x: 1 }], target: 'y' } }": `the target "y" is not among the columns`,
		"{ dataset: { train: [{ x: 1, y: 1 }], target: 'y', test: [{ y: 1 }] } }": `dataset.test: there is no column "x"`,
		"(() => { for (;;); })()": "raise time_limit",
	} {
		got := p.Try(t.Context(), jsStage("one", "", returned)+"time_limit = 0.1").Failures()
		if !strings.Contains(got, want) || !strings.HasPrefix(got, "one: recipe.toml:4:") {
			t.Errorf("%s\n got: %s\nwant: %s", returned, got, want)
		}
	}
	if got := p.Try(t.Context(), jsStage("one", "", "{ files: { '../x': '' } }")).Failures(); !strings.Contains(got, "stays inside") {
		t.Error(got)
	}
}

func TestScriptsCanLoop(t *testing.T) {
	run := newProject(t).Run(jsStage("start", "", "{ metrics: { n: 40 } }") + "[loops.halve]\nstart = 'start'\nnext = 'step'\n" +
		strings.Replace(jsStage("step", "state = 'halve'", "{ metrics: { n: Math.ceil(inputs.state.metrics.n / 2) } }"), "stages", "loops.halve.stages", 1))
	if got := run.With(pipeline.Ran); run.Metrics("halve")["n"] != 1 || !slices.Contains(got, "step round=7") || len(got) != 8 {
		t.Error(got)
	}
}
