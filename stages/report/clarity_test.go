package report_test

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestOneDotIsNoChart(t *testing.T) {
	for keys, want := range map[string]bool{"": false, "copies = 2": true} {
		w := draw(t, recipe("epochs = 3\nsweep.scale = [1, 2]\n"+keys, "across = ['scale']"))
		if slices.Contains(w.FileNames(), "fit-ranking.svg") != want {
			t.Errorf("with %q, the files are %v", keys, w.FileNames())
		}
	}
}

func TestTicksThatNeedMoreDigitsKeepTheirUnit(t *testing.T) {
	w := draw(t, recipe("sweep.k = [{ name = 'a', metrics.wrong_words = 0.05695 }, { name = 'b', metrics.wrong_words = 0.0573 }]", "metric = 'wrong_words'"))
	w.wantText("fit-ranking.svg", ">5.705%<")
}

func TestATieCountsOnlyTheNamesThatItSaves(t *testing.T) {
	for names, want := range map[string]string{"'a', 'b', 'c', 'd'": "for a, b, c and d.", "'a', 'b', 'c', 'd', 'e'": "for a, b, c and 2 more."} {
		draw(t, `[stages]
fit = { kind = "js", sweep.args.k = [`+names+`], replicates = 2, js = "export const run = () => ({metrics: {error: 1}})" }
report = { kind = "report", inputs.runs = "fit" }`).wantText("report.html", want, "a is level with b in all 2 replicates")
	}
}

func TestReplicatesOfAFoldMakeItsMeanNoSurer(t *testing.T) {
	p := newProject(t)
	p.Write("t.csv", "x,y\n1,1\n2,2\n3,3\n4,4\n5,5\n")
	w := written{t, p.Run(`[stages]
data = { kind = "csv", path = "t.csv", target = "y", folds = 5 }
fit = { kind = "js", inputs.data = "data", replicates = 8, js = "export const run = ({inputs}) => ({metrics: {error: 7 + inputs.data.axes.fold}})" }
report = { kind = "report", inputs.runs = "fit" }`).Result("report")}
	high, err := strconv.ParseFloat(w.column("fit-comparison.csv", "error_interval_high")[0], 64)
	if want := 10 + 2.776*math.Sqrt(80.0/39/5); err != nil || math.Abs(high-want) > 1e-3 { // Student's t for five folds
		t.Errorf("the interval ends at %v, want %v (%v)", high, want, err)
	}
}

func TestATimeAxisIsLogarithmicWhereOneSettingIsFarSlower(t *testing.T) {
	w := draw(t, `[stages]
fit = { kind = "js", sweep.args.pace = [1, 100], js = "export const run = ({args}) => ({tables: {curve: [1, 2, 3].map(epoch => ({epoch, sse: 1 / epoch, seconds: epoch * args.pace}))}})" }
report = { kind = "report", inputs.runs = "fit" }`)
	w.wantText("fit-sse-by-time.svg", ">10\u00a0s<", ">100\u00a0s<")
}

func TestIkedaDrawsItsTeacherAndExplainsEachCriterion(t *testing.T) {
	w := builtIn(t, "ikeda", "data.replicates=2")
	w.wantText("report.html", "<h3>The teacher</h3>")
	note := regexp.MustCompile(`<p class="note">.*`).FindString(w.file("report.html"))
	for _, criterion := range w.column("pick-comparison.csv", "criterion") {
		if !strings.Contains(note, criterion+" ") {
			t.Errorf("the notes do not explain %s", criterion)
		}
	}
}

func TestLDPCRatesAnswersItsQuestionFirst(t *testing.T) {
	w := builtIn(t, "ldpc-rates", "natural.replicates=2", "flat.replicates=2", "natural.epochs=1", "borrowed.epochs=1", "flat.epochs=1")
	w.wantAnswers("Runs that the rates alone explain: 100%", "100%") // one epoch leaves all alike
}

func TestASearchOfBitsIsExplainedInItsOwnTerms(t *testing.T) {
	w := builtIn(t, "search", "data.rows=1000")
	w.wantText("report.html", "<summary>The teacher</summary>", "A move may bring others with it", "ROC curve for the class 1")
	w.wantText("explain-effect-x1.svg", "Mean probability of the class 1", "%<")
	ticks := regexp.MustCompile(`middle"[^>]*>([\d.]+%)<`)
	if used, idle := ticks.FindAllString(w.file("explain-effect-x1.svg"), -1), ticks.FindAllString(w.file("explain-effect-x8.svg"), -1); used == nil || len(used) != len(idle) || used[0] != idle[0] {
		t.Errorf("one effect is drawn on the scale %q, and another on %q", used, idle)
	}
	if svg := w.file("explain-effect-x1.svg"); strings.Contains(svg, ">0.5<") {
		t.Errorf("the effect of a bit has values between 0 and 1: %s", svg)
	}
}
