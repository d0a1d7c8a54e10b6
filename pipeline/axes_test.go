package pipeline_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
)

const sweptRecipe = `
[stages.one]
kind = "add"
sweep = { text = ["b", "a"] }
replicates = 2

[stages.two]
kind = "add"
inputs = { a = "one" }
sweep.way = [{ name = "twice", repeat = 2 }, { name = "dot", text = "." }]
replicates = 2
`

func TestStagesInheritAndJoinAxes(t *testing.T) {
	run := newProject(t).Run(sweptRecipe + `
[stages.join]
kind = "add"
inputs = { a = "one", b = { stage = "two", where = { way = "dot", replicate = [2] } } }
[stages.all]
kind = "add"
inputs = { a = "two" }
gather = ["text", "replicate"]
[stages.seen]
kind = "list"
inputs = { runs = { stage = "one", where = { replicate = 1 } } }
`)
	expect(t, models(t, run, "two", "replicate=1"), "bb", "b.", "aa", "a.")
	expect(t, models(t, run, "join"), "bb.", "aa.")
	expect(t, models(t, run, "all"), "aaaabbbb", "a.a.b.b.")
	expect(t, models(t, run, "seen"), "one text=b replicate=1; one text=a replicate=1")
}

func TestAKindAddsAnAxis(t *testing.T) {
	run := newProject(t).Run(oneStage + "folds = 3\n")
	if got := run.Metrics("one", "fold=2")["fold"]; got != 2 || len(run.Steps) != 3 {
		t.Errorf("fold 2 of %d nodes ran as %v", len(run.Steps), got)
	}
}

func TestStreamsDependOnSeedNameAndReplicateAlone(t *testing.T) {
	p := newProject(t)
	draw := func(stage string, where []string, overrides ...string) float64 {
		return p.Run(sweptRecipe, overrides...).Metrics(stage, where...)["draw"]
	}
	a1, a2, b1 := []string{"text=a", "replicate=1"}, []string{"text=a", "replicate=2"}, []string{"text=b", "replicate=1"}
	dot := append([]string{"way=dot"}, a1...)
	first := draw("one", a1)
	if draw("one", b1) != first || draw("two", dot, "two.stream=one") != first {
		t.Error("nodes of one stream and replicate drew different numbers")
	}
	if draw("one", a2) == first || draw("two", dot) == first || draw("one", a1, "seed=2") == first {
		t.Error("another replicate, stage or seed drew the same number")
	}
}

func TestGrowingOrReorderingASweepKeepsItsNodes(t *testing.T) {
	const gathered = "[stages.all]\nkind = 'add'\ninputs.a = 'one'\ngather = ['text']\n"
	p := newProject(t)
	p.Run(oneStage + "sweep.text = ['a', 'b']\n" + gathered)
	expect(t, p.Run(oneStage+"sweep.text = ['b', 'a']\n"+gathered).With(pipeline.Ran))
	expect(t, p.Run(oneStage+"sweep.text = ['c', 'b', 'a']\nreplicates = 2\n").With(pipeline.Cached), "one text=b replicate=1", "one text=a replicate=1")
}

func TestANewAxisKeepsTheNodesAfterIt(t *testing.T) {
	const after = "[stages.two]\nkind = 'add'\ninputs.b = 'one'\n"
	p := newProject(t)
	p.Run(oneStage + "text = 'a'\n" + after)
	expect(t, p.Run(oneStage+"sweep.text = ['a', 'b']\nreplicates = 1\n"+after).With(pipeline.Ran), "one text=b replicate=1", "two text=b replicate=1")
}

func TestAScriptFromSetHoldsOverASweepsScripts(t *testing.T) {
	p := newProject(t)
	p.Write("nine.js", "export const score = () => 9")
	run := p.Run(oneStage+"sweep.way = [{ name = 'x', js = 'export const score = () => 1' }]", "one.script="+filepath.Join(p.Dir, "nine.js"))
	if got := run.Metrics("one")["score"]; got != 9 {
		t.Errorf("the score is %v", got)
	}
}

func TestOverrides(t *testing.T) {
	p := newProject(t)
	for override, want := range map[string]string{
		"one.text=a":              "aa a.",
		"one.text=c,a":            "cc c. aa a.",
		"one.text='c,a'":          "c,ac,a c,a.",
		"one.text=007":            "007007 007.",
		"one.sweep.text=['x']":    "xx x.",
		"two.way=dot":             "b. a.",
		"two.repeat=3":            "bbb b.b.b. aaa a.a.a.",
		"two.text=1 # no comment": "b1 # no commentb1 # no comment b1 # no comment a1 # no commenta1 # no comment a1 # no comment",
		"stages.one.text=a":       "aa a.",
		"two.most=1e0":            "b b a a",
	} {
		if got := strings.Join(models(t, p.Run(sweptRecipe, override), "two", "replicate=1"), " "); got != want {
			t.Errorf("%s gave %s, want %s", override, got, want)
		}
	}
	for override, want := range map[string]string{
		"one":           "write it as STAGE.KEY=VALUE",
		"on.text=1":     `unknown stage "on"; did you mean "one"?`,
		"one.rate=big":  `rate must be a number, not the text "big"`,
		"one.sizes=2,x": `sizes.2 must be a number, not the text "x"`,
		"two.way=none":  `sweep: unknown key "way"`,
	} {
		if got := p.Faults(sweptRecipe, override); !strings.HasPrefix(got, "--set "+override) || !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", override, got, want)
		}
	}
}

func TestArgsFromSetKeepTheirTypes(t *testing.T) {
	const recipe = oneStage + "js = 'export const score = () => 1'\nargs = { list = [1], flag = true, rate = 0.1, text = 'a' }\nsweep.sizes = [[2], [3, 3]]"
	p := newProject(t)
	run := p.Run(recipe, "one.args.list=3,4", "one.args.rate=.5", "one.args.text=7", "one.args.new=[a,b]", "one.sizes=4")
	expect(t, []string{string(run.Result("one", "sizes=[4]").Setup().Args)}, `{"flag":true,"list":[3,4],"new":["a","b"],"rate":0.5,"text":"7"}`)
	expect(t, p.Run(recipe, "one.sizes=[[3,3],[5]]").With(pipeline.Ran), "one sizes=[3,3]", "one sizes=[5]")
	if got := p.Faults(recipe, "one.args.flag=False"); !strings.Contains(got, "the recipe has true there") {
		t.Error(got)
	}
}

func TestANameThatIsAValueOfItsAxisSetsIt(t *testing.T) {
	run := newProject(t).Try(t.Context(), oneStage+"sweep.mode = [{ name = 'fail', text = 'x' }, { name = 'mine', text = 'y' }]")
	expect(t, run.With(pipeline.Failed), "one mode=fail")
}

func TestAStageInheritsAWinnersSetup(t *testing.T) {
	const recipe = oneStage + `text = "x"
sweep = { repeat = [2, 3], args.k = [1, 5] }
js = "export const score = ({ args }) => args.k"
[stages.winner]
kind = "pick"
inputs = { runs = { stage = "one", where = { repeat = 3 } } }
[stages.again]
kind = "add"
inputs.settings = "winner"
`
	p := newProject(t)
	run := p.Run(recipe)
	expect(t, models(t, run, "again"), "xxx")
	if score := run.Metrics("again")["score"]; score != 5 {
		t.Errorf("the inherited hook gave %v", score)
	}
	expect(t, models(t, p.Run(recipe+"repeat = 1"), "again"), "x")
	p.Run(recipe + "inputs.extra = 'winner'")
}

const searchRecipe = oneStage + `text = "a"
replicates = 2
[loops.go]
start = "one"
next = "best"
sweep = { step.most = [2, 3] }
[loops.go.stages.step]
kind = "add"
inputs = { a = "go" }
sweep.way = [{ name = "poor", text = "x", rate = 0.1 }, { name = "good", text = "b", rate = 0.9 }]
[loops.go.stages.best]
kind = "pick"
inputs = { runs = "step" }
[stages.after]
kind = "add"
inputs = { a = "go" }
text = "!"
`

func TestALoopRunsUntilItsModelSettles(t *testing.T) {
	p := newProject(t)
	run := p.Run(searchRecipe)
	expect(t, models(t, run, "after"), "ab!", "ab!", "abb!", "abb!")
	if short, long := run.Result("go", "step.most=2", "replicate=1").Round, run.Result("go", "step.most=3", "replicate=1").Round; short != 2 || long != 3 {
		t.Errorf("the loops took %d and %d rounds", short, long)
	}
	expect(t, p.Run(searchRecipe).With(pipeline.Ran))
	expect(t, models(t, p.Run(searchRecipe, "loops.go.max_rounds=1", "loops.go.stages.step.most=3"), "after"), "ab!", "ab!")
	expect(t, p.Run(searchRecipe, "go.patience=2", "go.step.most=2", "one.replicates=1").With(pipeline.Ran),
		"step step.most=2 way=poor replicate=1 round=3", "step step.most=2 way=good replicate=1 round=3", "best step.most=2 replicate=1 round=3")
}

func TestALoopTakesTheAxesOfItsOuterInputs(t *testing.T) {
	run := newProject(t).Run(oneStage + "[stages.feed]\nkind = 'add'\nsweep.text = ['p', 'q']\n" + loop + "inputs.b = 'feed'\nmost = 2\n" +
		"[stages.seen]\nkind = 'list'\ninputs.runs = { stage = 'go', where = { text = 'q' } }")
	expect(t, models(t, run, "go"), "pp", "qq")
	expect(t, models(t, run, "seen"), "step text=q; step text=q; step text=q; go text=q")
}
