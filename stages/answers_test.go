package stages_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
)

const fitAndTest = `
fit = { kind = "train", inputs.data = "data", hidden = [8], epochs = 30 }
test = { kind = "evaluate", inputs = { model = "fit", data = "data" } }
report = { kind = "report", inputs.test = "test" }`

func wantAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is lacking in %.600q", want, text[max(0, strings.Index(text, "<dl")):])
		}
	}
}

// wandering is an hourly series whose level wanders. Its first column is a date, or else a count of the hours.
func wandering(rows int, dated bool) (table string, values []float64) {
	random, level := rand.New(rand.NewPCG(1, 2)), 0.0
	lines := []string{"when,x,y"}
	for row := range rows {
		level += math.Round(100*random.NormFloat64()) / 100
		when := fmt.Sprint(row * 3600)
		if dated {
			when = time.Unix(int64(row)*3600, 0).UTC().Format(time.DateTime)
		}
		lines, values = append(lines, fmt.Sprintf("%s,%.3f,%v", when, random.Float64(), level)), append(values, level)
	}
	return strings.Join(lines, "\n"), values
}

func TestASeriesIsNoticedAndJudgedAgainstItsLastValue(t *testing.T) {
	const recipe = "[stages]\ndata = { kind = 'csv', path = 't.csv', target = 'y', test = 0.2 }" + fitAndTest
	for _, rows := range []int{500, 12_000} { // the longer has more dates than a column of categories keeps
		p := newProject(t)
		table, values := wandering(rows, true)
		p.Write("t.csv", table)
		squares := 0.0
		for row := rows * 4 / 5; row < rows; row++ {
			squares += math.Pow(values[row]-values[row-1], 2)
		}
		run := p.Run(recipe)
		if got, want := run.Metrics("test")["last_value_error"], math.Sqrt(squares/float64(rows/5)); math.Abs(got-want) > 1e-9 {
			t.Errorf("repeating the last value has an error of %v on the latest rows, not %v", want, got)
		}
		wantAll(t, said(run.Result("data")), `follows the time in "when", so the latest rows are held out`)
		wantAll(t, page(t, run), "× higher", "for repeating the last value", "for a linear model")
		if _, inOrder := p.Run(recipe, "data.shuffle=true").Metrics("test")["last_value_error"]; inOrder {
			t.Error("shuffle = true did not split at random")
		}
	}
	p := newProject(t)
	table, _ := wandering(500, false)
	p.Write("t.csv", table)
	wantAll(t, said(p.Run(recipe).Result("data")), "as in a series")
	p.Write("t.csv", coinFlips(rand.New(rand.NewPCG(1, 2)), 500, false))
	if got := said(p.Run(recipe).Result("data")); strings.Contains(got, "series") {
		t.Error(got)
	}
}

func TestARareClassIsHeadedByItsAUC(t *testing.T) {
	random, p, table := rand.New(rand.NewPCG(1, 2)), newProject(t), "x,y\n"
	for range 2000 {
		x := random.NormFloat64()
		table += fmt.Sprintf("%.4f,%s\n", x, map[bool]string{true: "fraud", false: "sound"}[x+random.NormFloat64() > 2.3])
	}
	p.Write("t.csv", table)
	run := p.Run("[stages]\ndata = { kind = 'csv', path = 't.csv', target = 'y', test = 0.4 }" + fitAndTest)
	m := run.Metrics("test")
	if m["auc"] < 0.85 || m["average_precision"] > 0.7 || m["linear_log_loss"] > 0.8*m["baseline_log_loss"] || m["brier"] > 0.05 {
		t.Error(m)
	}
	wantAll(t, page(t, run), ">AUC 0.", ">Log loss ", "for the classes' shares", "All of it beats the baseline")
}

const trials = `[stages]
data = { kind = "code", generator = "xor" }
fit = { kind = "train", inputs.data = "data", hidden = [4], optimizer = "ogl", stop_at = 0.01, epochs = 3000, patience = 20, replicates = 3, sweep.learning_rate = [0, 0.1, 1e9] }
best = { kind = "best", inputs.runs = "fit" }
refit = { kind = "train", inputs = { data = "data", settings = "best" } }
`

func TestNeitherAMissNorAFailureWinsOrBlocks(t *testing.T) {
	p := newProject(t)
	for _, name := range []string{"auto", "epochs", "epochs_to_goal", "seconds_to_goal", "reached_goal", "sse"} {
		run := p.Try(t.Context(), trials, "best.metric="+name)
		if notes, _ := run.Result("best").Notes(); notes["winner"] != "learning_rate=0.1" || run.Result("refit").Failure != "" {
			t.Errorf("by %s: %v, %s", name, notes, run.Failures())
		}
		if rates := run.Table("best", "ranking")[1].Numbers; rates[2] != 1e9 {
			t.Errorf("by %s the ranking is %v", name, rates)
		}
		wantAll(t, said(run.Result("best")), "rank last: learning_rate=1000000000 (3 of 3)")
	}
	if cached := strings.Join(p.Inspect(trials).With(pipeline.Cached), ","); !strings.HasSuffix(cached, "best,refit") {
		t.Errorf("without running, only these are found: %s", cached)
	}
	if got := p.Try(t.Context(), trials, "best.metric=epochs", "fit.learning_rate=0").Failures(); !strings.Contains(got, "every run missed") {
		t.Errorf("with no arrival: %q", got)
	}
	if got := p.Try(t.Context(), trials, "fit.learning_rate=1e9").Result("best").Failure; !strings.Contains(got, "which failed") {
		t.Errorf("with no survivor: %q", got)
	}
}

func TestAStageDeclaresItsOwnMetric(t *testing.T) {
	const recipe = `[stages]
trial = { kind = "js", sweep.args.n = [1, 2], js = "export const run = ({args}) => ({metrics: {score: 7 * args.n}})" }
best = { kind = "best", inputs.runs = "trial", metric = "score" }
report = { kind = "report", inputs.runs = "trial", metric = "score" }`
	p := newProject(t)
	wantAll(t, p.Try(t.Context(), recipe).Failures(), `best: nothing says whether less or more of "score"`)
	run := p.Run(recipe, `trial.metrics.score={ goal = "max", label = "Yield", unit = "kg" }`)
	if got := run.Metrics("best")["score"]; got != 14 {
		t.Error(got)
	}
	wantAll(t, page(t, run), "Yield: 14\u00a0kg")
}

func TestAWinnersScriptNeedsItsInputs(t *testing.T) {
	const recipe = `[stages]
data = { kind = "code", generator = "xor" }
draw = { kind = "js", js = "export const run = () => ({metrics: {rate: 0.1}})" }
fit = { kind = "train", inputs = { data = "data", draw = "draw" }, epochs = 2, js = "export const learningRate = ({inputs}) => inputs.draw.metrics.rate" }
best = { kind = "best", inputs.runs = "fit" }
refit = { kind = "train", inputs = { data = "data", settings = "best" } }`
	p := newProject(t)
	wantAll(t, p.Faults(recipe), "recipe.toml:6:", `add inputs.draw = "draw" here too`)
	p.Run(recipe, "refit.inputs.draw=draw")
}

func TestARaceSaysWhoStaysAtTheGoal(t *testing.T) {
	run := newProject(t).Run(`[stages]
fit = { kind = "js", sweep.args.sse = [[9, 0, 9, 9, 0], [9, 9, 0, 0, 0]], js = "export const run = ({args}) => ({tables: {curve: {epoch: [1, 2, 3, 4, 5], sse: [...args.sse]}}})" }
report = { kind = "report", inputs.runs = "fit", reach = 1 }`)
	wantAll(t, page(t, run), "stays there only from epoch 5", "The first to stay is args.sse = [9,9,0,0,0], from epoch 3")
}

func TestStagesThatStartApartAreNotCalledPaired(t *testing.T) {
	const recipe = `[stages]
data = { kind = "code", generator = "xor" }
a = { kind = "train", inputs.data = "data", epochs = 2, replicates = 3 }
b = { kind = "train", inputs.data = "data", epochs = 4, replicates = 3 }
report = { kind = "report", inputs = { a = "a", b = "b" }, compare = ["a", "b"] }`
	p := newProject(t)
	wantAll(t, page(t, p.Run(recipe)), "different starting weights")
	if strings.Contains(page(t, p.Run(recipe, "b.stream=a")), "different starting weights") {
		t.Error("stages with one stream are called unpaired")
	}
}

func TestASearchClaimsNoOptimumThatItDidNotCheck(t *testing.T) {
	text := page(t, newProject(t).Run(`[stages]
data = { kind = "teacher", rows = 400, extra = 1 }
start = { kind = "structure", inputs.data = "data" }
fit = { kind = "em", inputs = { data = "data", model = "start" } }
report = { kind = "report", inputs.search = "search" }
[loops.search]
start = "fit"
next = "check"
stages.grow = { kind = "score", inputs = { data = "data", model = "search" }, criterion = "random" }
stages.refit = { kind = "em", inputs = { data = "data", model = "grow" } }
stages.check = { kind = "aic", inputs = { data = "data", current = "search", proposed = "refit" }, criterion = "bic" }`))
	wantAll(t, text, "No other move was put to that check")
	if strings.Contains(text, "optimum") || strings.Contains(text, "best move") {
		t.Error("the page claims more than the search checked")
	}
}
