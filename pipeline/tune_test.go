package pipeline_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages"
)

func newTuningProject(t *testing.T) *pipelinetest.Project {
	return pipelinetest.New(t, append(testKinds(func() {}), stages.Kinds()...)...)
}

// bowl is least at x = 0.3 and kind = "b", and fails beyond x = 0.8 and at the centre, where a search begins.
const bowl = `
[stages.f]
kind = "js"
js = """
export function run({ args: { x, kind } }) {
  if (x > 0.8 || x == 0.5) throw new Error("diverged at " + x);
  return { metrics: { loss: (x - 0.3) ** 2 + (kind == "b" ? 0 : 1) } };
}"""
[stages.f.tune]
trials = 20
metric = "loss"
goal = "min"
ranges.args.x = { min = 0.0, max = 1.0 }
ranges."args.kind" = ["a", "b"]
`

func onlySearch(t *testing.T, run *pipelinetest.Run) (*pipeline.Search, pipeline.Trial) {
	t.Helper()
	searches := run.Searches()
	if len(searches) != 1 || searches[0].Best < 0 {
		t.Fatalf("the run has the searches %v, and the failures %s", searches, run.Failures())
	}
	return searches[0], searches[0].Trials[searches[0].Best]
}

// worked lists the nodes that were run, with or without success.
func worked(run *pipelinetest.Run) (names []string) {
	for _, step := range run.Steps {
		if step.Status == pipeline.Ran || step.Status == pipeline.Failed && !step.Recalled() {
			names = append(names, step.String())
		}
	}
	return names
}

func TestTrialsAreRunOnceAndTheirFailuresRemembered(t *testing.T) {
	p := newTuningProject(t)
	recipe := bowl + `
[stages.best]
kind = "best"
inputs.trials = "f"
[stages.count]
kind = "js"
inputs.all = "f"
gather = ["trial"]
js = "export const run = ({ inputs }) => ({ metrics: { n: inputs.all.length } })"
[stages.each]
kind = "js"
inputs.one = "f"
js = "export const run = ({ inputs }) => ({ metrics: { twice: 2 * inputs.one.metrics.loss } })"
[stages.report]
kind = "report"
inputs.f = "f"
`
	run := p.Run(recipe)
	search, winner := onlySearch(t, run)
	cause, failed := search.CommonestFailure()
	if winner.Value > 1e-4 || failed == 0 || !strings.Contains(cause, "diverged") || run.Count(pipeline.Blocked) > 0 {
		t.Errorf("the winner is %v, %d trials failed with %q, and %d nodes are blocked", winner, failed, cause, run.Count(pipeline.Blocked))
	}
	notes, _ := run.Result("best").Notes()
	expect(t, []string{notes["winner"], notes["tuned"]}, fmt.Sprint("trial=", search.Best+1), strings.Join(winner.TOML(), ", "))
	if n := run.Metrics("count")["n"]; n != float64(20-failed) {
		t.Errorf("a stage that gathers the trials was given %v, and %d of 20 failed", n, failed)
	}

	if inspected := p.Inspect(recipe); inspected.Count(pipeline.Stale)+inspected.Count(pipeline.Waiting) > 0 {
		t.Errorf("after a run, %v are stale and %v wait", inspected.With(pipeline.Stale), inspected.With(pipeline.Waiting))
	}
	expect(t, worked(p.Run(recipe)))
	expect(t, worked(p.Run(bowl, "f.tune.trials=22")), "f trial=21", "f trial=22")
	expect(t, worked(p.Run(strings.Replace(bowl, `["a", "b"]`, `["b", "a"]`, 1))))
	pasted, _, _ := strings.Cut(bowl, "[stages.f.tune]")
	expect(t, worked(p.Run(pasted+strings.Join(winner.TOML(), "\n"))))
	if p.Force = true; len(worked(p.Run(bowl))) != 20 {
		t.Error("--force did not run every trial again")
	}
}

func TestAWinnerWithItemsOfAListCanBePasted(t *testing.T) {
	const stage = `
[stages.f]
kind = "js"
js = "export const run = ({ args: { w } }) => ({ metrics: { loss: w[0] + w[1] + w[2].x } })"
`
	p := newTuningProject(t)
	_, winner := onlySearch(t, p.Run(stage+`args.w = [0, 7, { x = 0.0 }]
tune.trials = 3
tune.ranges."args.w.1" = { min = 1, max = 9 }
tune.ranges."args.w.3.x" = { min = 1.0, max = 2.0 }
`))
	expect(t, worked(p.Run(stage+strings.Join(winner.TOML(), "\n"))))
}

func TestSettingAListFixesItsTunedItems(t *testing.T) {
	search, _ := onlySearch(t, newTuningProject(t).Run(`
[stages.data]
kind = "code"
[stages.f]
kind = "train"
inputs.data = "data"
hidden = [4, 4]
epochs = 1
tune.trials = 2
tune.ranges."hidden.1" = { min = 2, max = 8 }
tune.ranges.prior = { min = 0.0, max = 1.0 }
`, "f.hidden=3,3"))
	if len(search.Space) != 1 || search.Space[0].Key != "prior" {
		t.Errorf("the ranges are %v", search.Space)
	}
}

func TestARangeOnAnItemNeedsItsList(t *testing.T) {
	const recipe = `
[stages.data]
kind = "code"
[stages.f]
kind = "train"
inputs.data = "data"
tune.trials = 2
tune.ranges."hidden.2" = { min = 2, max = 8 }
`
	for _, list := range []string{"", "hidden = [4]"} {
		if faults := newTuningProject(t).Faults(recipe + list); !strings.Contains(faults, "hidden.2 is an item of the list hidden") {
			t.Errorf("with %q the faults are: %s", list, faults)
		}
	}
}

func TestASearchIsTheSameOnAnyJobsAndAfterAnInterrupt(t *testing.T) {
	for _, keys := range [][]string{{}, {"f.tune.parallel=3", "f.replicates=2"}, {"f.tune.sampler=quasi"}, {"f.tune.sampler=random"}} {
		one, many := newTuningProject(t), newTuningProject(t)
		one.Jobs, many.Jobs = 1, 8
		want := contents(one.Run(bowl, keys...))
		plan, _ := many.Plan(bowl, keys...)
		ctx, stop := context.WithCancel(t.Context())
		store := openCache(t, many)
		plan.Run(ctx, pipeline.Options{Cache: store, Jobs: 8, Events: func(e pipeline.Event) {
			if e.Type == pipeline.Ended && strings.Contains(e.Step.String(), "trial=9") {
				stop()
			}
		}})
		stop()
		store.Close()
		if got := contents(many.Run(bowl, keys...)); !maps.Equal(got, want) {
			t.Errorf("with %v, one job gave\n%v\nand an interrupted run on eight\n%v", keys, want, got)
		}
	}
}

func TestEachPointOfASweepHasItsOwnSearchJudgedByALaterStage(t *testing.T) {
	run := newTuningProject(t).Run(`
[stages.f]
kind = "js"
js = "export const run = ({ args }) => ({ metrics: { gap: args.n - args.centre } })"
sweep.args.centre = [7, 40]
tune = { trials = 16, metric = "judge.gain", goal = "max", ranges."args.n" = { min = 1, max = 100, log = true } }
[stages.judge]
kind = "js"
inputs.f = "f"
replicates = 3
js = "export const run = ({ inputs }) => ({ metrics: { gain: Math.random() / 100 - inputs.f.metrics.gap ** 2 } })"
`)
	var found []string
	for _, search := range run.Searches() {
		winner := search.Trials[search.Best]
		found = append(found, search.Point.String()+" "+winner.TOML()[0])
		var gains []float64
		for _, r := range run.Results("judge", search.Point.String(), fmt.Sprint("trial=", search.Best+1)) {
			metrics, _ := r.Metrics()
			gains = append(gains, metrics["gain"])
		}
		if slices.Sort(gains); winner.Value != gains[1] {
			t.Errorf("the winner's value is %v, and its replicates gave %v", winner.Value, gains)
		}
	}
	expect(t, found, "args.centre=7 args.n = 7", "args.centre=40 args.n = 40")
}

const halving = `
[stages.start]
kind = "js"
js = "export const run = () => ({ metrics: { x: 8, gap: 7 } })"
[loops.go]
start = "start"
next = "step"
max_rounds = 3
[loops.go.stages.step]
kind = "js"
inputs.state = "go"
js = """
export function run({ inputs, args }) {
  if (args.factor > 0.9) throw new Error("too slow");
  const x = inputs.state.metrics.x * args.factor;
  return { metrics: { x, gap: Math.abs(x - 1) } };
}"""
`

func TestALoopAndAStageInALoopCanBeTuned(t *testing.T) {
	p := newTuningProject(t)
	run := p.Run(halving + `
[loops.go.tune]
trials = 20
metric = "gap"
goal = "min"
ranges."step.args.factor" = { min = 0.1, max = 1.0 }
js = "export const propose = ({ trial }) => trial == 2 ? { 'step.args.factor': 1 } : {}"
`)
	search, winner := onlySearch(t, run)
	if math.Abs(winner.Values[0]-0.5) > 0.01 || !strings.Contains(search.Trials[1].Failure, "too slow") || run.Count(pipeline.Blocked) > 0 {
		t.Errorf("three rounds take 8 to 1 by halves, but the trials were %v", search.Trials)
	}

	run = p.Run(halving+`tune = { trials = 10, metric = "gap", goal = "min", ranges."args.factor" = { min = 0.5, max = 1.0 } }`, "go.metric=gap", "go.goal=min")
	if x := run.Metrics("go")["x"]; len(run.Searches()) != 3 || math.Abs(x-1) > 0.1 {
		t.Errorf("%d searches took 8 to %v", len(run.Searches()), x)
	}
}

func TestTheHookProposeReplacesTheSampler(t *testing.T) {
	p := newTuningProject(t)
	recipe := func(body string) string {
		return `
[stages.f]
kind = "add"
js = "export const propose = ({ trials, value }) => ` + body + `"
tune = { trials = 4, metric = "score", goal = "max", ranges = { rate = { min = 0.01, max = 1.0 }, sizes = [[1], [2, 3]] } }`
	}
	search, _ := onlySearch(t, p.Run(recipe("({ ...value, sizes: [2, 3], rate: 2 * (trials.at(-1)?.value ?? 0.05) })")))
	var settings []string
	for _, trial := range search.Trials {
		settings = append(settings, trial.Settings.String())
	}
	expect(t, settings, "rate=0.1 sizes=[2,3]", "rate=0.2 sizes=[2,3]", "rate=0.4 sizes=[2,3]", "rate=0.8 sizes=[2,3]")
	expect(t, worked(p.Run(recipe("({ sizes: [2, 3], rate: [0.1, 0.2, 0.4, 0.5][trials.length] })"))), "f trial=4")

	for body, want := range map[string]string{
		"({ rate: 2 })":    "returned 2 for rate, which must be a number from 0.01 to 1.0",
		"({ sizes: [2] })": "returned an array for sizes, which must be one of [1], [2,3]",
		"({ rat: 0.5 })":   `did you mean "rate"?`,
		"{}":               "is a `return` missing?",
	} {
		if got := p.Try(t.Context(), recipe(body)).Failures(); !strings.Contains(got, want) || !strings.Contains(got, "recipe.toml:4:") {
			t.Errorf("%s failed with %q, want %q", body, got, want)
		}
	}
}

func TestASearchWithoutAWinnerFailsAndIsTriedAgain(t *testing.T) {
	p := newTuningProject(t)
	for range 2 {
		run := p.Try(t.Context(), bowl, "f.tune.ranges.args.x={min=0.9,max=1.0}")
		if got := run.Failures(); !strings.Contains(got, "all 20 trials failed, 20 of them so: ") || !strings.Contains(got, "diverged") || len(worked(run)) != 20 {
			t.Errorf("%d trials were run, and the run failed with %q", len(worked(run)), got)
		}
	}
	run := p.Try(t.Context(), bowl, "f.tune.metric=los")
	if got := run.Failures(); !strings.Contains(got, `f has no metric "los"; did you mean "loss"?`) || len(worked(run)) > 6 {
		t.Errorf("%d trials were run, and the run failed with %q", len(worked(run)), got)
	}
}

func TestOnlyATrialsOwnFailureIsRemembered(t *testing.T) {
	p := newTuningProject(t)
	const probe = "stages.probe = { kind = 'command', run = ['grep', 'TracerPid:.[1-9]', '/proc/self/status'] }"
	if runtime.GOOS != "linux" || p.Try(t.Context(), probe).Failures() != "" {
		t.Skip("this system cannot follow what a command reads")
	}
	recipe := `
[stages.f]
kind = "command"
run = ["sh", "-c", '''grep -q bad args.json && . ../../../habit; echo '{"loss": 1}' > out/metrics.json''']
tune = { trials = 2, metric = "loss", goal = "min", sampler = "quasi", ranges."args.x" = ["bad", "good"] }`
	p.Write("habit", "kill -9 $$")
	for range 2 {
		if got := p.Try(t.Context(), recipe).Failures(); !strings.Contains(got, "signal: killed") {
			t.Errorf("a trial that was killed gave the failures %q", got)
		}
	}
	p.Write("habit", "exit 1")
	if first, second := worked(p.Run(recipe)), worked(p.Run(recipe)); len(first) != 1 || len(second) != 0 {
		t.Errorf("a run worked on %v, and the next on %v", first, second)
	}
	p.Write("habit", "true")
	if search, _ := onlySearch(t, p.Run(recipe)); search.Tally() != "2 trials" {
		t.Errorf("once the file that it read was mended, there were %s", search.Tally())
	}
}

func writeCurve(p *pipelinetest.Project) string {
	rows := "x,y\n"
	for i := range 120 {
		x := float64(i*37%120) / 20
		rows += fmt.Sprintln(fmt.Sprint(x, ",", math.Sin(x)))
	}
	p.Write("curve.csv", rows)
	return `
[stages.data]
kind = "csv"
path = "curve.csv"
target = "y"
test = 0.2
[stages.fit]
kind = "train"
inputs.data = "data"
optimizer = "adam"
hidden = [8]
epochs = 45
`
}

const rateRange = "tune = { trials = 14, ranges.learning_rate = { min = 1e-5, max = 1.0, log = true } }\n"

func TestPrunedTrialsEndEarlyAndTheWinnerIsAnOrdinaryRun(t *testing.T) {
	p := newTuningProject(t)
	base := writeCurve(p)
	recipe := base + rateRange + "[stages.report]\nkind = 'report'\ninputs.fit = 'fit'\n"
	run := p.Run(recipe, "fit.tune.prune=true")
	search, winner := onlySearch(t, run)
	pruned := 0
	for i, trial := range search.Trials {
		epochs := run.Metrics("fit", fmt.Sprint("trial=", i+1))["epochs"]
		if trial.Pruned != (epochs == 5 || epochs == 15) || !trial.Pruned && epochs != 45 {
			t.Errorf("trial %d took %v epochs: %+v", i+1, epochs, trial)
		}
		if trial.Pruned {
			pruned++
		}
	}
	if pruned < 3 || winner.Pruned {
		t.Errorf("%d trials were pruned, and the winner is %+v", pruned, winner)
	}
	expect(t, worked(p.Run(recipe, "fit.tune.prune=true")))

	fresh := newTuningProject(t)
	plain := fresh.Run(writeCurve(fresh) + winner.TOML()[0])
	if got := plain.Metrics("fit")["validation_error"]; got != winner.Value {
		t.Errorf("the winner has %v, and its settings alone give %v", winner.Value, got)
	}
	fresh.Jobs = 1
	if got, want := contents(fresh.Run(base+rateRange, "fit.tune.prune=true")), contents(p.Run(base+rateRange, "fit.tune.prune=true")); !maps.Equal(got, want) {
		t.Errorf("one job gave\n%v\nand several\n%v", got, want)
	}
}

func TestTestRowsCannotJudgeTrials(t *testing.T) {
	p := newTuningProject(t)
	recipe := writeCurve(p) + rateRange + "[stages.test]\nkind = 'evaluate'\ninputs = { model = 'fit', data = 'data' }\n"
	if got := p.Try(t.Context(), recipe, "fit.tune.metric=test.error").Failures(); !strings.Contains(got, "must play no part in tuning: they were measured on test rows") {
		t.Errorf("the run failed with %q", got)
	}
	onlySearch(t, p.Run(recipe, "fit.tune.metric=test.error", "test.rows=validation"))
}

func TestATrialIsShapedByTheRowsBehindTheValuesThatLedToIt(t *testing.T) {
	p := newTuningProject(t)
	run := p.Run(writeCurve(p) + `
[stages.text]
kind = "add"
tune = { trials = 8, metric = "judge.loss", goal = "min", ranges.rate = { min = 0.1, max = 1.0 } }
[stages.judge]
kind = "js"
inputs = { text = "text", fit = "fit" }
js = "export const run = ({ inputs }) => ({ metrics: { loss: inputs.text.metrics.score * inputs.fit.metrics.validation_error } })"
`)
	first, _ := run.Result("text", "trial=1").Influences(pipeline.Model)
	last, _ := run.Result("text", "trial=8").Influences(pipeline.Model)
	judged, _ := run.Result("judge", "trial=1").Influences(pipeline.Metrics)
	if len(first) != 0 || len(last) == 0 || len(last) != len(judged) {
		t.Errorf("the first trial has %d records of rows, the last %d, and the metric %d", len(first), len(last), len(judged))
	}
}

func TestSetPinsATunedKey(t *testing.T) {
	search, _ := onlySearch(t, newTuningProject(t).Run(bowl, "f.args.kind=a"))
	if len(search.Space) != 1 || search.Trials[search.Best].Value < 1 {
		t.Errorf("the search has the ranges %v and the winner %v", search.Space, search.Trials[search.Best])
	}
	if search, _ := onlySearch(t, newTuningProject(t).Run(bowl, "f.tune.ranges.args.kind=c,d")); search.Space[0].String() != `one of "c", "d"` {
		t.Errorf("--set gave the range %v", search.Space[0])
	}
	if searches := newTuningProject(t).Run(bowl, "f.sweep.args.kind=a,b").Searches(); len(searches) != 2 {
		t.Errorf("a sweep of the key gave %d searches", len(searches))
	}
}

func TestFaultsOfTune(t *testing.T) {
	p := newTuningProject(t)
	const later = "\n[stages.g]\nkind = 'add'\n"
	for lines, want := range map[string]string{
		"tune.ranges.rate = { min = 0.5, max = 0.1 }":                                                 "4:1: f: the range of rate is empty",
		"tune.ranges.mode = []":                                                                       "4:1: f: the range of mode is empty",
		"tune.ranges.args.x = { min = 0.0, max = 1.0, log = true }":                                   "4:1: f: the range of args.x has log = true, so min must be above 0",
		"tune.ranges.rate = { min = 0.1, max = 2.0 }":                                                 "4:1: f: rate must be above 0 and at most 1, not 2",
		"tune.ranges.repeat = { min = 1.0, max = 9.0 }":                                               "4:1: f: repeat must be a whole number",
		"tune.ranges.mode = ['plain', 'plan']":                                                        `4:1: f: mode cannot be "plan"`,
		"tune.ranges.mode = ['plain', 'plain']":                                                       "has plain twice",
		"tune.ranges.rat = [1]":                                                                       `4:1: f: tune.ranges: unknown key "rat"; did you mean "rate"?`,
		"tune.ranges.rate = { min = 0.1 }":                                                            "needs both min and max",
		"tune.ranges.rate = { min = 0.1, max = 0.2, step = 1 }":                                       `unknown key "step"`,
		"tune.ranges.rate = 0.1":                                                                      "must be { min = …, max = … } or a list of choices",
		"tune.ranges.rate = { min = 0.1, max = inf }":                                                 "must be a finite number",
		"tune.ranges = {}":                                                                            "names no key",
		"tune.ranges.replicates = [1, 2]":                                                             "replicates cannot be tuned",
		"tune.ranges.folds = [2, 3]":                                                                  "cannot change the stage's own axis fold",
		"tune.ranges.args.x = [1, 2]":                                                                 "nothing reads args",
		"tune.ranges.rate = [1]\nsweep.rate = [0.5, 1]":                                               "4:1: f: rate has a range, and the axis rate sweeps it too",
		"tune.ranges.rate = [1]\nsweep.w = [{ name = 'a', rate = 1 }]":                                "4:1: f: rate has a range, and the axis w sweeps it too",
		"tune.ranges.rate = [1]\ntune.prune = true":                                                   "5:1: f: the kind add cannot go on from a shorter run",
		"tune.ranges.rate = [1]\ntune.metric = 'g.score'" + later:                                     "5:1: f: g cannot judge the trials",
		"tune.ranges.rate = [1]" + later + "inputs.a = 'f'\ntune = { trials = 2, ranges.rate = [1] }": "f and g each have an axis trial",
		"tune.ranges.rate = [1]\ntune.metric = 'g.score'" + later + "inputs.a = 'f'\nsweep.text = ['a', 'b']":                                     "g must give one value for each trial",
		"tune.ranges.rate = [1]\ntune.metric = 'g.score'" + later + "inputs = { a = 'f', b = 'h' }\n[stages.h]\nkind = 'pick'\ninputs.runs = 'f'": "it rests on h, which needs other trials first",
		"tune.ranges.rate = [1]" + later + "js = 'export const propose = () => ({})'":                                                             "the stage has no tune",
	} {
		if got := p.Faults("[stages.f]\nkind = 'add'\ntune.trials = 3\n" + lines); !strings.Contains(got, want) {
			t.Errorf("%s\ngave  %s\nwant  %s", lines, got, want)
		}
	}
}

func openCache(t *testing.T, p *pipelinetest.Project) *cache.Cache {
	t.Helper()
	store, err := cache.Open(filepath.Join(p.Dir, pipeline.DefaultCache), cache.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return store
}
