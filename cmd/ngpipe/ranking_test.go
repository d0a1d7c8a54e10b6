package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Each node of trial gives a random value, none or a failure. All of the first setting's give one.
const rankedRecipe = `seed = %d
headline = ["trial.%[2]s"]
[stages.data]
kind = "csv"
path = "t.csv"
target = "y"
%[3]s
[stages.trial]
kind = "js"
inputs.data = "data"
sweep.args.k = [1, 2, 3, 4, 5]
metrics.own = { goal = "max" }
js = """export function run({ args, inputs }) {
  const x = (Math.random() + Math.sqrt(args.k + 0.5) * (1 + inputs.data.dataset.validation[0].x)) * 97 %% 1;
  if (args.k > 1 && x < 0.06) throw new Error("broken");
  return { metrics: args.k > 1 && x < 0.12 ? { other: 1 } : { %[2]s: Math.exp(4 * x) } };
}"""
[stages.best]
kind = "best"
inputs.runs = "trial"
metric = %[2]q
[stages.report]
kind = "report"
inputs.runs = "trial"
metric = %[2]q
`

func (f folder) columns(text string, names ...string) (columns [][]float64) {
	f.t.Helper()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	f.check(err)
	for _, name := range names {
		var values []float64
		for _, row := range rows[1:] {
			value, err := strconv.ParseFloat(strings.TrimPrefix(row[slices.Index(rows[0], name)], "'"), 64)
			if err != nil {
				value = math.NaN()
			}
			values = append(values, value)
		}
		columns = append(columns, values)
	}
	return columns
}

func TestBestTheTerminalAndTheReportGiveOneRanking(t *testing.T) {
	t.Parallel()
	setbacks := 0
	for seed := range 12 {
		f, random, table := newFolder(t), rand.New(rand.NewPCG(uint64(seed), 4)), "x,y\n"
		for range 30 {
			table += fmt.Sprintf("%v,%v\n", random.Float64(), random.Float64())
		}
		name := []string{"val_loss", "auc", "own"}[seed%3]
		repeats := []string{"", "replicates = 4", "folds = 3", "folds = 2\nreplicates = 2"}[seed%4]
		f.write("t.csv", table)
		f.write("r.toml", fmt.Sprintf(rankedRecipe, seed, name, repeats))
		terminal, _ := f.command("ngpipe", "run", "r.toml").Output() // failed trials make the status 1
		ranking, _ := f.run("ngpipe", "show", "r.toml", "best", "--table", "ranking")
		best, report := f.columns(ranking, "args.k", name), f.columns(f.read("out/r/report/trial-comparison.csv"), "args.k", name)
		// Settings without a figure have no order among themselves.
		ranked := len(slices.DeleteFunc(slices.Clone(best[1]), func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }))
		setbacks += len(best[1]) - ranked
		if fmt.Sprint(best[0][:ranked], best[1]) != fmt.Sprint(report[0][:ranked], report[1]) {
			t.Errorf("seed %d: best has %v, and the report %v", seed, best, report)
		}
		rising := slices.Clone(best[1][:ranked])
		if name != "val_loss" {
			slices.Reverse(rising)
		}
		if !slices.IsSorted(rising) {
			t.Errorf("seed %d: %s is ranked as %v", seed, name, best[1])
		}
		for i, figure := range best[1] {
			want := strconv.FormatFloat(figure, 'g', 4, 64)
			if i >= ranked {
				want = map[bool]string{false: "failed"}[math.IsNaN(figure)]
			}
			if !regexp.MustCompile(fmt.Sprintf(`(?m)^ +%v( +\d)? *%s$`, best[0][i], want)).Match(terminal) {
				t.Errorf("seed %d: the terminal lacks %q for %v:\n%s", seed, want, best[0][i], terminal)
			}
		}
	}
	if setbacks < 3 {
		t.Errorf("only %d settings failed, so the test proves little", setbacks)
	}
}

func TestTheTerminalAndTheJSONCallSeenRowsSeen(t *testing.T) {
	f := newFolder(t)
	f.write("r.toml", `headline = ["fit", "test"]
[stages]
data = { kind = "code", generator = "xor" }
fit = { kind = "train", inputs.data = "data", epochs = 2 }
test = { kind = "evaluate", inputs = { model = "fit", data = "data" } }`)
	terminal, _ := f.run("ngpipe", "run", "r.toml")
	if !strings.Contains(terminal, "measured on seen rows") || strings.Count(terminal, "\n  rows ") != 1 || strings.Contains(terminal, "reached") {
		t.Error(terminal)
	}
	text, _ := f.run("ngpipe", "run", "r.toml", "--json")
	var run struct {
		Nodes []struct{ Notes map[string]string }
	}
	f.check(json.Unmarshal([]byte(text), &run))
	if got := run.Nodes[2].Notes["seen"]; got != "all" {
		t.Error(got)
	}
}
