package report_test

import (
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/stages/report"
)

// Replicate r of a setting reaches SSE 1 at epoch scale × r, if it trains that long.
const race = `
epochs = 100
copies = 7
sweep.method = [{ name = "slow", scale = 20 }, { name = "quick", scale = 2 }, { name = "stuck", scale = 40 }]
`

func TestTrainingIsRankedByEpochsToTheGoal(t *testing.T) {
	w := draw(t, recipe(race, "reach = 1"))
	w.wantAnswers("quick", "10× fewer epochs", "Clear")
	w.wantColumn("fit-comparison.csv", "method", "quick", "slow", "stuck")
	w.wantColumn("fit-comparison.csv", "epochs_to_goal", "8", "80", "+Inf") // the median of slow's five hits alone would be 60
	w.wantColumn("fit-comparison.csv", "seconds_to_goal", "0.0078125", "0.078125", "+Inf")
	w.wantColumn("fit-paired.csv", "difference", "72", "+Inf")
	w.wantText("fit-comparison.md", "| slow | 80 (20 to missed) | 71.4% (35.9% to 91.8%) |")
	w.wantText("fit-comparison.tex", `\textbf{quick} & \raggedleft 8 (2 to 14) & \raggedleft 100\%`)
	w.wantText("fit-sse-by-epoch.svg", "quick", "goal")
}

func TestTheLowestErrorRanksWhenNothingReachesTheGoal(t *testing.T) {
	w := draw(t, recipe(race, "reach = 0"))
	w.wantAnswers("quick", "10× lower", "Clear")
	w.wantText("report.html", "No setting reached SSE 0")
}

func TestAReferenceIsMetAtItsOwnError(t *testing.T) {
	w := draw(t, recipe(race, `references = [{ label = "paper", where.method = "quick", values = { min_sse = 0.5, epochs = 5 } }]`))
	w.wantColumn("fit-references.csv", "metric", "Epochs to SSE 0.5", "Lowest SSE")
	w.wantColumn("fit-references.csv", "here", "16", "0.08")
}

func TestTheRecipeChoosesTheMetricAndItsDirection(t *testing.T) {
	fit := `sweep.size = [{ name = 1, metrics.gain = 3 }, { name = 2, metrics.gain = 12 }]`
	draw(t, recipe(fit, "")).wantAnswers()
	draw(t, recipe(fit, "metric = 'gain'\ngoal = 'min'")).wantAnswers("size = 1", "4× lower", "Unknown")
	if got := newProject(t).Try(t.Context(), recipe(fit, "metric = 'gain'")).Failures(); !strings.Contains(got, `set goal = "min" or goal = "max"`) {
		t.Errorf("a metric of no known direction gave %q", got)
	}
	w := draw(t, recipe(fit, "metric = 'gain'\ngoal = 'max'"))
	w.wantAnswers("size = 2", "4× higher", "Unknown")
	w.wantColumn("fit-gain-by-size.csv", "y", "3", "12")
}

func TestTwoAxesMakeAHeatMapAndConditionsAreAveraged(t *testing.T) {
	w := draw(t, recipe("sweep.epochs = [1, 4]\nsweep.scale = [8, 16]", "across = ['epochs']"))
	w.wantColumn("fit-min_sse-map.csv", "min_sse", "8", "16", "2", "4")
	w.wantColumn("fit-comparison.csv", "min_sse", "5", "10")
}

func TestComparedInputsShareOneRanking(t *testing.T) {
	w := draw(t, recipe(race, "reach = 1\ninputs.peer = 'other'\ncompare = ['runs', 'peer']\n[stages.other]\nkind = 'scripted'\nepochs = 9\nscale = 1\ncopies = 7"))
	w.wantAnswers("peer", "2× fewer epochs", "Clear")
}

func TestFailedNodesAreListedAndCountAgainstTheirSetting(t *testing.T) {
	w := draw(t, recipe(`sweep.method = [{ name = "wild", fail = "diverged at epoch 3" }, { name = "tame", epochs = 5, scale = 1 }]`, ""))
	w.wantAnswers("tame", "The others failed", "Unknown")
	w.wantText("report.html", "1 node gave no result")
	w.wantColumn("failures-nodes.csv", "node", "method=wild")
	w.wantText("failures-nodes.csv", "diverged at epoch 3")
	draw(t, recipe("fail = 'no data'", "metric = 'gain'")).wantText("report.html", "no data")
}

func TestZeroErrorsAndSingleRuns(t *testing.T) {
	draw(t, recipe("epochs = 10\nscale = 5", "")).wantAnswers("Lowest SSE: 0.5", "10× lower", "Unknown")
	for _, fit := range []string{"epochs = 1", "epochs = 900\ncopies = 3", "sweep.epochs = [1, 900]"} {
		w := draw(t, recipe(fit, ""))
		w.wantText("fit-sse-by-epoch.svg", ">0</text>")
		if strings.Contains(w.file("report.html"), "NaN") {
			t.Errorf("%s: the page has a NaN", fit)
		}
	}
}

func TestOwnCharts(t *testing.T) {
	const fit = `numbers = { x = [3, 1, 2, 1], y = [30, 10, 20, 5] }` + "\n" + `texts.kind = ["a", "a", "a", "b"]`
	w := draw(t, recipe(fit, `formats = ["pdf", "png"]
charts = [{ title = "lines", table = "own", x = "x", y = "y", by = "kind" }, { title = "bars", table = "own", x = "kind", y = "y" }]`))
	w.wantColumn("fit-lines.csv", "y", "10", "20", "30", "5")
	w.wantColumn("fit-bars.csv", "y", "30", "10", "20", "5")
	w.wantColumn("fit-own.csv", "x", "3", "1", "2", "1")
	w.wantText("fit-lines.pdf", "%PDF")
	w.wantText("fit-bars.png", "IHDR")
}

func TestAKeyThatNamesNothingIsAnError(t *testing.T) {
	for keys, want := range map[string]string{
		"metric = 'min_see'":                                      `no metric "min_see"; did you mean "min_sse"?`,
		"across = ['mehtod']":                                     `no axis "mehtod"`,
		"references = [{ label = 'x', values.mse = 1 }]":          `reference 1: there is no metric "mse"`,
		"charts = [{ table = 'curves', x = 'epoch', y = 'sse' }]": `chart 1: there is no table "curves"`,
		"charts = [{ table = 'curve', x = 'epoch', y = 'see' }]":  `chart 1: y: there is no column "see"`,
	} {
		if got := newProject(t).Try(t.Context(), recipe(race, keys)).Result("report").Failure; !strings.Contains(got, want) {
			t.Errorf("%s: %q, want %q", keys, got, want)
		}
	}
	if got := newProject(t).Faults(recipe(race, "headline = 'run'")); !strings.Contains(got, `no input "run"`) {
		t.Error(got)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const text = `=1+1</script><b onclick="x">&|\relax`
	w := draw(t, recipe(
		fmt.Sprintf("epochs = 3\ntexts.'%s' = ['%[1]s']\nsweep.method = [{ name = '%[1]s', scale = 1 }, { name = 'b', fail = '%[1]s' }]", text),
		fmt.Sprintf("title = '%s'\nnotes = '%[1]s'\nreferences = [{ label = '%[1]s', values.min_sse = 1 }]", text)))
	w.wantText("report.html", "<h1>"+text)
	w.wantColumn("fit-own.csv", "'"+text, "'"+text)
	for _, name := range w.FileNames() {
		content := w.file(name)
		banned := map[string][]string{".html": {"<b onclick", "1</script>"}, ".svg": {"<b "}, ".md": {"<b ", "&|"}, ".tex": {`\relax`, ">&"}, ".csv": {`,"=`, "\n\"="}}
		for _, mark := range banned[path.Ext(name)] {
			if strings.Contains(content, mark) {
				t.Errorf("%s has %s", name, mark)
			}
		}
		if path.Ext(name) == ".svg" && xml.Unmarshal([]byte(content), new(struct{})) != nil {
			t.Errorf("%s is not well formed", name)
		}
	}
}

func TestProvenance(t *testing.T) {
	p := newProject(t)
	p.Write("rate.js", "export const learningRate = () => 0.125")
	text := `seed = 77
[stages.data]
kind = "code"
generator = "xor"
[stages.fit]
kind = "train"
inputs.data = "data"
optimizer = "ogl"
script = "rate.js"
[stages.report]
kind = "report"
inputs.runs = "fit"`
	written{t, p.Run(text, "fit.epochs=3").Result("report")}.wantText("report.html", text, "seed 77", "fit.epochs=3", "() => 0.125", `"xor"`)
}

// manyRuns has settings × copies runs, of which each first replicate has a spike one epoch wide.
func manyRuns(settings, copies, epochs int) string {
	scales := make([]string, settings)
	for i := range scales {
		scales[i] = strconv.Itoa(i + 1)
	}
	return recipe(fmt.Sprintf("sweep.scale = [%s]\ncopies = %d\nepochs = %d\nspike_at = %d", strings.Join(scales, ","), copies, epochs, epochs*7/9), "reach = 0.5")
}

// The page's size grows with the logarithm of the epochs; BenchmarkThousandRuns measures it at full length.
func TestAThousandRunsStaySmallAndKeepTheirSpikes(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
	for _, shape := range [][3]int{{1000, 1, 600}, {8, 2, 100_000}} {
		w := draw(t, manyRuns(shape[0], shape[1], shape[2]))
		if size := len(w.file("report.html")); size > 2<<20 {
			t.Errorf("%v: the page has %d bytes", shape, size)
		}
		if !slices.Contains(w.column("fit-sse-by-epoch.csv", "high"), strconv.Itoa(spike)) {
			t.Errorf("%v: the spike is lost", shape)
		}
	}
}

// BenchmarkThousandRuns redraws a report over 1,000 runs of 100,000 epochs, which fill 2.4 GB of cache.
func BenchmarkThousandRuns(b *testing.B) {
	for _, settings := range []int{8, 1000} {
		b.Run(fmt.Sprint(settings, " settings"), func(b *testing.B) {
			p, text := newProject(b), manyRuns(settings, 1000/settings, 100_000)
			w := written{b, p.Run(text).Result("report")}
			for i := 0; b.Loop(); i++ {
				p.Run(text, fmt.Sprintf("report.title=%d.", i))
			}
			size := 0
			for _, name := range w.FileNames() {
				size += len(w.file(name))
			}
			b.ReportMetric(float64(len(w.file("report.html")))/1e6, "MB-page")
			b.ReportMetric(float64(size)/1e6, "MB-folder")
		})
	}
}

func TestRoundingErrorDoesNotFlattenTheOtherCurves(t *testing.T) {
	svg := draw(t, recipe("epochs = 5\nsweep.scale = [100, 1e-30]", "")).file("fit-sse-by-epoch.svg")
	if !strings.Contains(svg, ">1e−6<") || strings.Contains(svg, ">1e−1") {
		t.Errorf("want an axis that ends near 1e-7, got %s", svg)
	}
}

func TestARivalWithoutReplicatesLeavesTheVerdictOpen(t *testing.T) {
	w := draw(t, recipe(race, "reach = 1\ninputs.peer = 'other'\ncompare = ['runs', 'peer']\n[stages.other]\nkind = 'scripted'\nepochs = 99\nscale = 16"))
	w.wantAnswers("runs, quick", "2× fewer epochs", "Unknown")
	w.wantText("report.html", "The median of 7 replicates")
}

func TestAWinnerThatStraysAgainIsPointedOut(t *testing.T) {
	draw(t, recipe("epochs = 50\nspike_at = 50\nsweep.scale = [2, 9]", "reach = 1")).wantText("report.html", "does not stay there, and ends at 1,000,000")
}

// The digest covers each file, with the times that the clock gave taken out.
func TestOutputChangesOnlyWithTheVersion(t *testing.T) {
	const golden = "version 13: 932594b771b52d95"
	w := draw(t, recipe(race, `reach = 1
references = [{ label = "paper", where.method = "quick", values = { min_sse = 0.5, epochs = 5 } }]`))
	times := regexp.MustCompile(`(?m)<p class="summary">.*|^<tr>.*`)
	digest := sha256.New()
	for _, name := range w.FileNames() {
		if !strings.HasSuffix(name, "runs.csv") && !strings.HasSuffix(name, "stages.csv") {
			fmt.Fprint(digest, name, times.ReplaceAllString(w.file(name), ""))
		}
	}
	if got := fmt.Sprintf("version %d: %.8x", report.Kinds()[0].Version, digest.Sum(nil)); got != golden && runtime.GOARCH == "amd64" {
		t.Errorf("%q, want %q: if the change is meant, raise the kind's Version and update this test", got, golden)
	}
}

// The model gets every row right but for the one that the test file labels otherwise.
func TestAnEvaluationIsSetAgainstItsBaseline(t *testing.T) {
	p := newProject(t)
	p.Write("train.csv", "x,kind\n"+strings.Repeat("0.5,low\n0.25,low\n9.5,high\n", 10))
	p.Write("test.csv", "x,kind\n"+strings.Repeat("0.5,low\n9.5,high\n", 4)+"0.5,high\n9.5,high\n")
	w := written{t, p.Run(`[stages]
data = { kind = "csv", path = "train.csv", test = "test.csv", target = "kind", validation = 0 }
fit = { kind = "train", inputs.data = "data", epochs = 100 }
test = { kind = "evaluate", inputs = { data = "data", model = "fit" } }
report = { kind = "report", inputs = { fit = "fit", test = "test" } }`).Result("report")}
	w.wantAnswers("10% wrong", "6× lower", "1.79% to 40.4%")
	w.wantText("test-confusion-matrix.svg", ">high<", ">5<", ">1<", ">4<")
	w.wantText("report.html", fmt.Sprintf("%x", sha256.Sum256([]byte("x,kind\n"+strings.Repeat("0.5,low\n0.25,low\n9.5,high\n", 10)))))
}

// The teacher's one unit needs both inputs, and the search starts with neither.
func TestASearchShowsItsNetworkAndRounds(t *testing.T) {
	w := draw(t, `[stages]
data = { kind = "teacher", weights = [[[4, -4, 1]], [[5, -2]]], exact = true }
start = { kind = "structure", inputs.data = "data", hidden = 1, connections = "none" }
fit = { kind = "em", inputs = { data = "data", model = "start" } }
report = { kind = "report", inputs.search = "search" }
[loops.search]
start = "fit"
next = "check"
stages.grow = { kind = "score", inputs = { data = "data", model = "search" }, moves = ["connect"] }
stages.check = { kind = "aic", inputs = { data = "data", current = "search", proposed = "refit" } }
stages.refit = { kind = "em", inputs = { data = "data", model = "grow" } }`)
	w.wantText("report.html", "1 unit, 2 connections", "exactly the teacher's", "The search kept 2 moves in 3 rounds")
	w.wantText("report.html", `<th scope="col">Formula</th></tr></thead><tbody>`+"\n<tr><td>P(h1=1)</td><td", ">sigmoid(")
	w.wantText("search-structure.svg", ">Teacher<", ">x2<", ">−4<")
	w.wantText("search-aic-by-round.svg", "model kept")
	w.wantText("search-candidates-1.svg", "connect x1 to unit 1", "connect x2 to unit 1")
	w.wantColumn("search-rounds.csv", "accepted", "1", "1", "0")
}

func TestAScriptsCurveBringsItsOwnTimes(t *testing.T) {
	w := draw(t, `[stages.peer]
kind = "js"
sweep."args.pace" = [9, 8, 7, 6, 5, 4, 3, 2, 1]
js = """export const run = ({ args }) =>
  ({ tables: { curve: [1, 2, 3].map(epoch => ({ epoch, validation_error: 1 / epoch, seconds: epoch * args.pace })) } })"""
[stages.report]
kind = "report"
inputs.peer = "peer"
reach = 0.5
metric = "seconds_to_goal"`)
	w.wantAnswers("args.pace = 1", "2× sooner", "Unknown")
	w.wantText("peer-validation_error-by-time.svg", "args.pace = 6", "the other 3 settings")
	w.wantColumn("peer-comparison.csv", "seconds_to_goal", "2", "4", "6", "8", "10", "12", "14", "16", "18")
}

func TestAFailedLoopShowsItsEarlierRoundsAndItsCause(t *testing.T) {
	w := draw(t, `[stages]
zero = { kind = "js", js = "export const run = () => ({ metrics: { n: 0 } })" }
report = { kind = "report", inputs.count = "count" }
[loops.count]
start = "zero"
next = "add"
[loops.count.stages.add]
kind = "js"
inputs.last = "count"
js = """export function run({ inputs }) {
  if (inputs.last.metrics.n == 2) throw Error("too many")
  return { metrics: { n: inputs.last.metrics.n + 1 } }
}"""`)
	w.wantColumn("count-failed-rounds.csv", "n", "1", "2")
	w.wantText("report.html", "failed in round 3")
	if header, _, _ := strings.Cut(w.file("report.html"), "<main>"); !strings.Contains(header, "too many") {
		t.Error("the cause does not head the page")
	}
}

func TestTrainingIsDrawnWhenEverySettingLostMostOfItsRuns(t *testing.T) {
	w := draw(t, recipe(`sweep.scale = [1, 2]
sweep.method = [{ name = "wild", fail = "diverged" }, { name = "worse", fail = "diverged" }, { name = "tame", epochs = 5 }]`, "across = ['method']"))
	w.wantAnswers("Nothing")
	w.wantText("fit-sse-by-epoch.svg", "scale = 2")
}

func TestTheRestOfAnOwnChartsSeriesAreGrey(t *testing.T) {
	chart := func(count int) string {
		return draw(t, recipe("epochs = 3\nsweep.scale = "+strings.ReplaceAll(fmt.Sprint([]int{1, 2, 3, 4, 5, 6, 7, 8, 9}[:count]), " ", ","),
			"charts = [{ title = 'own', table = 'curve', x = 'epoch', y = 'sse' }]")).file("fit-own.svg")
	}
	colors := func(svg string) []string {
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`#[0-9a-fA-F]{6}`).FindAllString(svg, -1))))
	}
	if six, nine := colors(chart(6)), colors(chart(9)); len(six) < 6 || !slices.Equal(six, nine) {
		t.Errorf("six series have the colours %v, and nine %v", six, nine)
	}
}
