package stages_test

import (
	"fmt"
	"html"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages"
)

const unseenClaim = "played no part"

func newProject(t *testing.T) *pipelinetest.Project { return pipelinetest.New(t, stages.Kinds()...) }

func page(t *testing.T, run *pipelinetest.Run) string {
	t.Helper()
	var text strings.Builder
	if err := run.Result("report").CopyFile(&text, "report.html"); err != nil {
		t.Fatal(err, run.Failures())
	}
	return html.UnescapeString(text.String())
}

// coinFlips is a table whose labels are noise. Its inputs are fine numbers, or bits.
func coinFlips(random *rand.Rand, rows int, bits bool) string {
	const inputs = 10
	var table strings.Builder
	for i := range inputs {
		fmt.Fprintf(&table, "x%d,", i)
	}
	table.WriteString("y\n")
	for range rows {
		for range inputs {
			if bits {
				fmt.Fprintf(&table, "%d,", random.IntN(2))
			} else {
				fmt.Fprintf(&table, "%.3f,", random.NormFloat64())
			}
		}
		table.WriteString([]string{"a\n", "b\n"}[random.IntN(2)])
	}
	return table.String()
}

// memorise has the keys of a network that learns its rows by heart, within a few milliseconds.
const memorise = `kind = "train", hidden = [32], optimizer = "adam", learning_rate = 0.03, epochs = 40`

// randomRecipe ends in a stage test, and reports whether nothing in it can leak.
func randomRecipe(random *rand.Rand) (recipe string, sound bool) {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	lines, sound := []string{"[stages]"}, true
	add := func(name, format string, args ...any) string {
		lines = append(lines, name+" = { "+fmt.Sprintf(format, args...)+" }")
		return name
	}
	axis := pick("validation = 0", "validation = 0", "validation = 0.1", "folds = 2", "replicates = 2, validation = 0")
	data := add("data", `kind = "csv", path = "t.csv", target = "y", test = 0.4, %s`, axis)
	if rows := pick("", "", "d.train", "[...d.train, ...d.train, ...d.test]"); rows != "" {
		data = add("again", `kind = "js", inputs.data = "data", js = "export const run = ({inputs: {data: {dataset: d}}}) => ({dataset: {train: %s, target: 'y', test: 0.4}})"`, rows)
	}
	model := add("fit", `%s, inputs.data = %q%s`, memorise, data, pick("", ", sweep.prior = [0, 0.01]",
		`, sweep.way = [{ name = "sound" }, { name = "broken", js = "export const stop = () => { throw 1 }" }]`))
	switch pick("itself", "relay", "best", "cheat") {
	case "relay":
		model = add("relay", `kind = "js", inputs.fit = "fit", js = "export const run = ({inputs}) => %s"`, pick("inputs.fit", "({model: inputs.fit.model})"))
	case "best":
		model = add("best", `kind = "best", inputs.runs = "fit"`)
		sound = !strings.Contains(axis, "replicates") && (data == "data" || !strings.Contains(axis, "folds"))
	case "cheat":
		add("peek", `kind = "evaluate", inputs = { model = "fit", data = %q }`, data)
		add("cost", `kind = "js", inputs = { peek = "peek", fit = "fit" }, js = "export const run = ({inputs}) => ({model: inputs.fit.model, metrics: {loss: inputs.peek.metrics.error}})"`)
		model, sound = add("best", `kind = "best", inputs.runs = "cost"`), false
	}
	on := data
	if other := pick("", "", "", "data", `test = 0.4, stream = "other"`, "test = 0.7", `test = "t.csv"`); other == "data" {
		on, sound = other, sound && data == other
	} else if other != "" {
		on, sound = add("other", `kind = "csv", path = "t.csv", target = "y", validation = 0, %s`, other), false
	}
	add("test", `kind = "evaluate", inputs = { model = %q, data = %q }%s`, model, on, pick("", "", ", allow_seen = true", `, rows = "all"`))
	add("report", `kind = "report", inputs.test = "test"`)
	recipe = strings.Join(lines, "\n")
	return recipe, sound && !strings.Contains(recipe, `"all"`)
}

func TestNoRecipeOverNoiseBeatsChanceOnRowsCalledUnseen(t *testing.T) {
	recipes := 60
	if testing.Short() {
		recipes = 10
	}
	verdicts := map[string]int{}
	for seed := range uint64(recipes) {
		random, p := rand.New(rand.NewPCG(seed, 12)), newProject(t)
		bits := seed%4 == 3
		p.Write("t.csv", coinFlips(random, 300, bits))
		recipe, sound := randomRecipe(random)
		run, allUnseen := p.Try(t.Context(), recipe), true
		for _, result := range run.Results("test") {
			metrics, _ := result.Metrics()
			notes, _ := result.Notes()
			verdict := notes["seen"]
			switch {
			case strings.Contains(result.Failure, "trained, stopped or chose"):
				verdict = "refused"
			case result.Failure != "":
				continue
			}
			// Repeated rows count once, and chance gets 4 standard errors this low once in 30,000 times.
			beatsChance := metrics["error"] < 0.5-4*0.5/math.Sqrt(metrics["rows"]/2)
			if verdict == "none" && beatsChance || sound && !bits && verdict != "none" {
				t.Errorf("seed %d, %v: seen is %q at an error of %v in\n%s", seed, result.Point, verdict, metrics["error"], recipe)
			}
			if verdict != "refused" {
				allUnseen = allUnseen && verdict == "none"
			}
			if verdict != "refused" && beatsChance {
				verdicts["too good"]++
			}
			verdicts[verdict]++
		}
		if !allUnseen && strings.Contains(page(t, run), unseenClaim) {
			t.Errorf("seed %d: the page calls seen rows unseen in\n%s", seed, recipe)
		}
	}
	if !testing.Short() && min(verdicts["none"], verdicts["refused"], verdicts["some"], verdicts["too good"]) < 3 {
		t.Errorf("the recipes are too alike to prove much: %v", verdicts)
	}
}

const noiseRecipe = `[stages]
data = { kind = "csv", path = "t.csv", target = "y", test = 0.2 }
fit = { kind = "train", inputs.data = "data", epochs = 3, sweep.hidden = [[2], [3]] }
report = { kind = "report", inputs.test = "test" }
test = { kind = "evaluate", inputs = { model = "chosen", data = "data" } }
`

func TestChoosingByTestRowsIsKnownByAnyRoute(t *testing.T) {
	const (
		peek   = `peek = { kind = "evaluate", inputs = { model = "fit", data = "data" } }` + "\n"
		best   = `chosen = { kind = "best", inputs.runs = "cost" }` + "\n"
		scored = `cost = { kind = "js", inputs = { fit = "fit", data = "data" }, js = """export const run = ({inputs: {fit, data}}) =>
			({model: fit.model, metrics: {loss: fit.model.predict(data.dataset.ROWS)[0].probabilities.a}})""" }` + "\n"
	)
	for name, c := range map[string]struct {
		stages string
		leaks  bool
	}{
		"a script that scores on validation rows": {best + strings.Replace(scored, "ROWS", "validation", 1), false},
		"a script that scores on test rows":       {best + strings.Replace(scored, "ROWS", "test", 1), true},
		"a script that picks by test errors": {peek + `chosen = { kind = "js", inputs = { fit = "fit", peek = "peek" }, gather = ["hidden"], js = """export const run = ({inputs: {fit, peek}}) =>
			({model: fit[peek[0].metrics.error < peek[1].metrics.error ? 0 : 1].model})""" }`, true},
		"a script that only relays a model beside its test error": {peek + `chosen = { kind = "js", inputs = { fit = "fit", peek = "peek" }, js = """export const run = ({inputs: {fit, peek}}) =>
			({model: fit.model, metrics: {error: peek.metrics.error}})""" }`, false},
		"settings that won on other splits": {`splits = { kind = "csv", path = "t.csv", target = "y", test = 0.2, replicates = 3 }
			trials = { kind = "train", inputs.data = "splits", epochs = 3, sweep.hidden = [[2], [3]] }
			best = { kind = "best", inputs.runs = "trials" }
			chosen = { kind = "train", inputs = { data = "data", settings = "best" } }`, true},
		"a hook that reads a relayed test error": {peek + `cost = { kind = "js", inputs.peek = "peek", js = "export const run = ({inputs}) => ({metrics: {loss: inputs.peek.metrics.error}})" }
			chosen = { kind = "train", inputs = { data = "data", cost = "cost" }, epochs = 3, js = "export const learningRate = ({inputs}) => inputs.cost.metrics.loss / 100" }`, true},
	} {
		p := newProject(t)
		p.Write("t.csv", coinFlips(rand.New(rand.NewPCG(1, 2)), 200, false))
		run := p.Try(t.Context(), noiseRecipe+c.stages)
		refused := strings.Contains(run.Failures(), "of the 40 test rows trained, stopped or chose")
		if notes, _ := run.Results("test")[0].Notes(); refused != c.leaks || notes["seen"] == "none" == c.leaks {
			t.Errorf("%s: %q", name, run.Failures())
		}
	}
}

func TestCopiesInATestFileAreCountedAndMeasuredApart(t *testing.T) {
	random, p := rand.New(rand.NewPCG(1, 2)), newProject(t)
	train := coinFlips(random, 200, false)
	p.Write("t.csv", train)
	p.Write("u.csv", coinFlips(random, 300, false)+strings.SplitN(train, "\n", 2)[1])
	run := p.Run(`[stages]
data = { kind = "csv", path = "t.csv", test = "u.csv", target = "y", validation = 0 }
fit = { ` + memorise + `, inputs.data = "data" }
test = { kind = "evaluate", inputs = { model = "fit", data = "data" } }
report = { kind = "report", inputs.test = "test" }`)
	m := run.Metrics("test")
	if m["seen_rows"] != 200 || m["error"] > 0.38 || math.Abs(m["unseen_error"]-0.5) > 0.1 {
		t.Error(m)
	}
	if text := page(t, run); strings.Contains(text, unseenClaim) || !strings.Contains(text, "among them 200 seen rows") {
		t.Error("the page does not say that rows were seen")
	}
}

func TestRowsThatAScriptMayHaveCopiedAreNotCalledUnseen(t *testing.T) {
	p := newProject(t)
	p.Write("t.csv", coinFlips(rand.New(rand.NewPCG(1, 2)), 200, true))
	run := p.Run(`[stages]
data = { kind = "csv", path = "t.csv", target = "y", test = 0.2 }
twice = { kind = "js", inputs.data = "data", js = "export const run = ({inputs: {data: {dataset: d}}}) => ({dataset: {train: [...d.train, ...d.train], target: 'y', test: 0.2}})" }
fit = { kind = "train", inputs.data = "data", epochs = 1 }
test = { kind = "evaluate", inputs = { model = "fit", data = "data" } }
fit2 = { kind = "train", inputs.data = "twice", epochs = 1 }
test2 = { kind = "evaluate", inputs = { model = "fit2", data = "twice" } }`)
	for stage, want := range map[string]string{"test": "none", "test2": "unknown"} {
		if notes, _ := run.Result(stage).Notes(); notes["seen"] != want {
			t.Errorf("%s: %v", stage, notes)
		}
	}
}

func TestAGroupOnBothSidesIsRefused(t *testing.T) {
	p := newProject(t)
	p.Write("a.csv", "x,patient,y\n1,P1,a\n2,P1,a\n3,P2,b\n4,P3,b\n")
	p.Write("b.csv", "x,patient,y\n5,P9,a\n6,p2,b\n7,p2,b\n")
	p.Write("c.csv", "x,patient,y\n5,P7,a\n6,P8,b\n")
	const recipe = `[stages]
data = { kind = "csv", path = "a.csv", target = "y", group = "patient", validation = 0, test = "c.csv" }
other = { kind = "csv", path = "c.csv", target = "y", group = "patient", validation = 0, test = "b.csv" }
fit = { kind = "train", inputs.data = "data", epochs = 1 }
test = { kind = "evaluate", inputs = { model = "fit", data = "data" } }`
	p.Run(recipe)
	for override, want := range map[string]string{
		"data.test=" + p.Dir + "/b.csv":       `line 3, column 2 ("patient"): the group "p2" also has rows`,
		"data.validation=" + p.Dir + "/c.csv": `the group "P7" also has rows`,
		"test.inputs.data=other":              "2 of the 3 test rows trained",
	} {
		if got := p.Try(t.Context(), recipe, override).Failures(); !strings.Contains(got, want) {
			t.Errorf("%s gave %q", override, got)
		}
	}
}

func TestTheTestRowsDoNotDependOnTheColumnsUsed(t *testing.T) {
	p := newProject(t)
	p.Write("t.csv", coinFlips(rand.New(rand.NewPCG(1, 2)), 200, false))
	run := p.Run(`[stages]
data = { kind = "csv", path = "t.csv", target = "y", test = 0.2 }
fewer = { kind = "csv", path = "t.csv", target = "y", test = 0.2, validation = 0.5, features = ["x3", "x9"] }
fit = { kind = "train", inputs.data = "fewer", epochs = 1 }
test = { kind = "evaluate", inputs = { model = "fit", data = "data" } }`)
	if seen, has := run.Metrics("test")["seen_rows"]; !has || seen != 0 {
		t.Error(run.Metrics("test"))
	}
}

func said(result *pipeline.Result) string {
	messages, _ := result.Messages()
	return strings.Join(messages, "\n")
}
