package custom_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
)

// walk is a loop that starts at x = 0, with the given keys.
func walk(keys string, stages ...string) string {
	return jsStage("start", "", "{ metrics: { x: 0 } }") + "[loops.walk]\nstart = 'start'\nnext = 'step'\n" + keys + "\n" + strings.Join(stages, "")
}

// inWalk is a stage of that loop, whose function can read the state's x.
func inWalk(name, keys, body string) string {
	return fmt.Sprintf("[loops.walk.stages.%s]\nkind = 'js'\ninputs.state = 'walk'\n%s\njs = '''export function run({ inputs, args, round, memory }) {\n"+
		"const x = inputs.state.metrics.x; %s }'''\n", name, keys, body)
}

func expectResult(t *testing.T, run *pipelinetest.Run, want map[string]float64) {
	t.Helper()
	if got := run.Metrics("walk"); !reflect.DeepEqual(got, want) {
		t.Errorf("the loop gave %v, want %v", got, want)
	}
}

func TestMemoryKeepsWhatJSONWouldLose(t *testing.T) {
	run := newProject(t).Run(walk("max_rounds = 4", inWalk("step", "", `
		memory.least ??= Infinity; (memory.seen ??= new Set()).add(round % 3); (memory.byRound ??= new Map()).set(round, [{ __proto__: null, ["__proto__"]: -0 }]);
		memory.sums ??= new Float64Array(1); memory.sums[0] += round; memory.first ??= inputs.state.metrics;
		if (round === 1) memory.brief = "\u2028'"; else if (round === 2 && memory.brief === "\u2028'") delete memory.brief;
		return { metrics: { x: round, endless: memory.least === Infinity, seen: memory.seen.size, sum: memory.sums[0], first: memory.first.x,
			zero: 1 / memory.byRound.get(1)[0].__proto__ < 0, brief: "brief" in memory } }`)))
	expectResult(t, run, map[string]float64{"x": 4, "endless": 1, "seen": 3, "sum": 10, "first": 0, "zero": 1, "brief": 0})
}

func TestMemoryFollowsTheInputsAndIsPartOfTheKey(t *testing.T) {
	p := newProject(t)
	recipe := walk("max_rounds = 3",
		inWalk("aside", "args.by = 1", "memory.aside = (memory.aside ?? 0) + args.by; return {}"),
		inWalk("before", "", "memory.before = round; return {}"),
		inWalk("step", "inputs.before = 'before'", "return { metrics: { x: round, aside: memory.aside ?? 0, before: memory.before } }"))
	expectResult(t, p.Run(recipe), map[string]float64{"x": 3, "aside": 2, "before": 3})
	expectResult(t, p.Run(recipe, "aside.args.by=5"), map[string]float64{"x": 3, "aside": 10, "before": 3})
	longer := p.Run(recipe, "walk.max_rounds=4")
	expectResult(t, longer, map[string]float64{"x": 4, "aside": 3, "before": 4})
	for _, step := range longer.Steps {
		if (step.Status == "ran") != (step.Round == 4) {
			t.Errorf("%v: %s", step, step.Status)
		}
	}
}

func TestALoopGivesItsBestState(t *testing.T) {
	p := newProject(t)
	recipe := walk("max_rounds = 4", inWalk("step", "", "return { metrics: { x: round, loss: [5, 1, 7, 3][round - 1] } }"),
		inWalk("judge", "inputs.next = 'step'", "return { metrics: { far: Math.abs(inputs.next.metrics.x - 1) } }"))
	for want, keys := range map[float64][]string{
		4: nil, 2: {"walk.metric=loss"}, 3: {"walk.metric=loss", "walk.goal=max"}, 1: {"walk.metric=judge.far", "walk.goal=min"},
	} {
		if got := p.Run(recipe, keys...).Metrics("walk")["x"]; got != want {
			t.Errorf("%v gave round %v, want %v", keys, got, want)
		}
	}
}

// The better first step leads to the worse ends, and one step fails.
func TestABeamFindsWhatAGreedyLoopMisses(t *testing.T) {
	p := newProject(t)
	recipe := walk("max_rounds = 2\nmetric = 'loss'", inWalk("step", "sweep.args.digit = [1, 2, 3]", `
		if (args.digit === 3) throw Error("no way");
		memory.path = (memory.path ?? 0) * 10 + args.digit;
		return { metrics: { x: 10 * x + args.digit, loss: { 1: 5, 2: 6, 11: 4, 12: 3, 21: 1, 22: 9 }[memory.path] } }`))
	expectResult(t, p.Try(t.Context(), recipe), map[string]float64{"x": 12, "loss": 3})
	expectResult(t, p.Try(t.Context(), recipe, "walk.beam=2"), map[string]float64{"x": 21, "loss": 1})
}

func TestABeamOfSingleStatesDrawsOtherNumbers(t *testing.T) {
	run := newProject(t).Run(walk("max_rounds = 2\nmetric = 'x'\ngoal = 'max'\nbeam = 3", inWalk("step", "", "return { metrics: { x: x + Math.random() } }")))
	drawn, best := map[float64]bool{}, 0.0
	for _, step := range run.Steps[1:] {
		metrics, _ := step.Result().Metrics()
		drawn[metrics["x"]], best = true, max(best, metrics["x"])
	}
	if len(drawn) != 6 {
		t.Errorf("two rounds of three drew %v", drawn)
	}
	expectResult(t, run, map[string]float64{"x": best})
}

func TestLoopsNameWhatIsWrong(t *testing.T) {
	p := newProject(t)
	step := inWalk("step", "", "return { metrics: { x: 1 } }")
	for want, recipe := range map[string]string{
		"beam needs a metric":        walk("beam = 2", step),
		"goal needs a metric":        walk("goal = 'min'", step),
		"and start is none":          walk("metric = 'start.x'", step),
		"but their axes differ":      walk("metric = 'judge.x'", step, inWalk("judge", "replicates = 2", "return {}")),
		"cannot be named beam in a ": walk("metric = 'x'\nbeam = 2", step+"sweep.beam = [{ name = 'a', args.a = 1 }]"),
	} {
		if got := p.Faults(recipe); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
	for want, recipe := range map[string]string{
		`in round 1, step has no metric "y"`: walk("metric = 'y'", step),
		`set goal = "min"`:                   walk("metric = 'x'", step),
		"memory.rules[0] is a function":      walk("", inWalk("step", "", "memory.rules = [() => 1]; return {}")),
		"does it hold itself?":               walk("", inWalk("step", "", "memory.all = memory; return {}")),
		"the limit is 16":                    walk("", inWalk("step", "", "memory.text = 'x'.repeat(2e7); return {}")),
	} {
		run := p.Try(t.Context(), recipe)
		if got := run.Failures() + run.Loops[0].Failure; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}
