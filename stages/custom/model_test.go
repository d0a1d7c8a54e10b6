package custom_test

import (
	"math"
	"os/exec"
	"strings"
	"testing"
)

// lineModel is y = 2x + 1.
const lineModel = `{"format": "ngpipe model", "version": 1, "inputs": [{"name": "x", "type": "number", "spread": 1}],
"targets": [{"name": "y", "type": "number", "spread": 1}], "layers": [{"activation": "linear", "weights": [[2]], "bias": [1]}]}`

const testOwn = "[stages.test]\nkind = 'evaluate'\ninputs = { data = 'data', model = 'own' }\n"

func TestAModelFromElsewhereIsEvaluatedLikeAnyOther(t *testing.T) {
	if _, err := exec.LookPath("cp"); err != nil {
		t.Skip("the command needs cp")
	}
	const copying = "[stages.own]\nkind = 'command'\nrun = ['cp', 'm.json', 'out/model.json']\nfiles = ['m.json']\n"
	for name, c := range map[string]struct{ stage, why string }{
		"a file":                  {"[stages.own]\nkind = 'model'\npath = 'm.json'\n", "not known which rows"},
		"a script":                {jsStage("own", "", "{ model: "+lineModel+" }"), "not known which rows"},
		"a program":               {copying, "not known which rows"},
		"a program with the rows": {copying + "inputs.data = 'data'\n", "could read these rows"},
	} {
		p := newProject(t)
		p.Write("m.json", lineModel)
		run := p.Run(jsStage("data", "", lineData) + c.stage + testOwn)
		notes, _ := run.Result("test").Notes()
		said, _ := run.Result("test").Messages()
		if run.Metrics("test")["error"] != 0 || run.Metrics("own")["parameters"] != 2 || notes["seen"] != "unknown" || !strings.Contains(said[0], c.why) {
			t.Errorf("%s: %v, %v, %q", name, run.Metrics("test"), notes, said)
		}
	}
	p := newProject(t)
	p.Write("m.json", `{"learner": "of another program"}`)
	if got := p.Try(t.Context(), jsStage("data", "", lineData)+copying+testOwn).Failures(); got != "test: the input has no model" {
		t.Errorf("another program's model.json gave %q", got)
	}
	p.Write("m.json", strings.Replace(lineModel, "[[2]]", "[[2, 3]]", 1))
	if got := p.Try(t.Context(), copying).Failures(); !strings.Contains(got, "out/model.json: the model is damaged: layer 1 needs units of 1 weights") {
		t.Errorf("a wrong shape gave %q", got)
	}
}

func TestAScriptChangesAModel(t *testing.T) {
	recipe := func(change string) string {
		return jsStage("data", "", lineData) + lineFit + testOwn +
			jsStage("own", "fit = 'fit'", "{ model: ((m) => ("+change+", m))(JSON.parse(inputs.fit.model.json)) }")
	}
	p := newProject(t)
	run := p.Run(recipe("m.targets[0].center += 5"))
	if notes, _ := run.Result("test").Notes(); math.Abs(run.Metrics("test")["error"]-5) > 1e-3 || notes["seen"] != "none" {
		t.Error(run.Metrics("test"), notes)
	}
	for change, want := range map[string]string{
		"m.layers[0].weights[0][0] = NaN":       "unsupported value: NaN",
		"m.layers[0].weights[0][0] = undefined": "without a value at index 0",
		"m.layers[0].next = m":                  "holds itself",
		"m.layers.pop()":                        "model: the model is damaged",
	} {
		if got := p.Try(t.Context(), recipe(change)).Failures(); !strings.Contains(got, want) {
			t.Errorf("%s gave %q", change, got)
		}
	}
}
