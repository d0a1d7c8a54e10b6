package report_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAWhereThatMatchesNothingIsAFaultWithItsLine(t *testing.T) {
	p := newProject(t)
	for _, key := range []string{
		"charts = [{ table = 'curve', x = 'epoch', y = 'sse', where.method = 'quik' }]",
		"references = [{ label = 'x', values.min_sse = 1, where.method = 'quik' }]",
	} {
		text := recipe(race, key)
		line := fmt.Sprintf("recipe.toml:%d:", strings.Count(text, "\n")+1)
		if got := p.Try(t.Context(), text).Failures(); !strings.Contains(got, line) || !strings.Contains(got, `no method "quik"; did you mean "quick"?`) {
			t.Errorf("%s: %q", key, got)
		}
		p.Run(strings.Replace(text, "quik", "slow", 1), `fit.sweep.method=[{ name = "quick", scale = 1 }]`)
	}
}

func TestAnOwnChartKeepsEveryRow(t *testing.T) {
	w := draw(t, recipe(`numbers = { rate = [1e-9, 2e-9, 3e-9, 4e-9, 1], twice = [1, 1, 1, 1, 2], count = [5, 6, 7, 8, 9] }
texts = { actual = ["a", "a", "b", "b", "b"], predicted = ["a", "b", "a", "b", "c"] }`, `charts = [
{ title = "bars", table = "own", x = "actual", y = "count" },
{ title = "close", table = "own", x = "rate", y = "count" },
{ title = "shared", table = "own", x = "twice", y = "count" }]`))
	for _, name := range []string{"bars", "close", "shared"} {
		w.wantColumn("fit-"+name+".csv", "count", "5", "6", "7", "8", "9")
	}
	w.wantText("fit-bars.csv", "b, predicted = c")
	w.wantText("report.html", "Several rows have one twice")
}

func TestASettingHasOneColourInEveryFigure(t *testing.T) {
	w := draw(t, recipe("epochs = 5\nsweep.scale = [9, 8, 7, 6, 5, 4, 3, 2, 1]", "charts = [{ title = 'own', table = 'curve', x = 'epoch', y = 'sse' }]"))
	key := regexp.MustCompile(`stroke="(#\w+)" stroke-width="3"/><text[^>]*>(scale = \d)<`)
	colours := func(file string) (keys []string) {
		for _, match := range key.FindAllStringSubmatch(w.file(file), -1) {
			keys = append(keys, match[2]+match[1])
		}
		return slices.Sorted(slices.Values(keys))
	}
	if own, curves := colours("fit-own.svg"), colours("fit-sse-by-epoch.svg"); !slices.Equal(own, curves) || !strings.HasPrefix(own[0], "scale = 1") {
		t.Errorf("the own chart has %v, and the curves %v", own, curves)
	}
}

func TestComparedInputsKeepTheirCurvesAndZeroStandsApart(t *testing.T) {
	w := draw(t, `[stages]
channel = { kind = "scripted", sweep.scale = [0, 0.001, 0.01, 1] }
ours = { kind = "js", inputs.c = "channel", js = "export const run = ({inputs}) => ({metrics: {error: inputs.c.axes.scale}})", replicates = 2 }
best = { kind = "js", inputs.c = "channel", js = "export const run = ({inputs}) => ({metrics: {error: inputs.c.axes.scale / 2}})" }
report = { kind = "report", inputs = { ours = "ours", best = "best" }, compare = ["ours", "best"], across = ["scale"] }`)
	w.wantColumn("ours-and-best-error-by-scale.csv", "y", "0", "0.001", "0.01", "1", "0", "0.0005", "0.005", "0.5")
	for _, line := range regexp.MustCompile(`<path d="M([^"]*)" stroke="#\w+" stroke-width="2"`).FindAllStringSubmatch(w.file("ours-and-best-error-by-scale.svg"), -1) {
		if points := len(strings.Fields(line[1])); points != 1 && points != 3 {
			t.Errorf("a line has %d points", points)
		}
	}
}

func TestAReferenceIsALineAlsoForOneRun(t *testing.T) {
	w := draw(t, recipe("epochs = 10\nscale = 5\nmetrics.mae = 2", "references = [{ label = 'theirs', values = { min_sse = 1, mae = 3 } }]"))
	w.wantText("fit-sse-by-epoch.svg", ">theirs: 1<")
	w.wantText("fit-mae-beside-references.svg", ">theirs: 3<")
}

// classified reports on a script's evaluation of a number of classes, whose names differ only in the middle.
func classified(t *testing.T, classes int) written {
	return draw(t, fmt.Sprintf(`[stages]
test = { kind = "js", js = """const name = (i) => "Order of the long-named beetles, family " + i + ", as found in the northern forests";
export const run = () => ({tables: {confusion: Array.from({length: %d}, (_, i) => ({actual: name(i), predicted: name(i & ~1), count: i + 1}))}})""" }
report = { kind = "report", inputs.test = "test" }`, classes))
}

func TestEveryClassHasALabelOfItsOwn(t *testing.T) {
	labels := map[string]int{}
	for _, match := range regexp.MustCompile(`>([^<]+)</text>`).FindAllStringSubmatch(classified(t, 20).file("test-confusion-matrix.svg"), -1) {
		labels[match[1]]++
	}
	rows := 0
	for label, count := range labels {
		if strings.Contains(label, "…") && count == 1 {
			rows++
		}
	}
	if rows != 20 || labels["19"] != 2 || labels["18"] != 2 { // a column's number, and a cell's count
		t.Error(labels)
	}
	classified(t, 60).wantText("report.html", "60 classes are too many for a matrix", "The first 16 of 30 confusions")
}

func TestFailuresAreGroupedByCause(t *testing.T) {
	w := draw(t, recipe(`copies = 40
sweep.fail = ["diverged in epoch 3", "diverged in epoch 17", "out of paper"]`, ""))
	w.wantColumn("failures-causes.csv", "nodes", "80", "40")
}

func TestNoErrorSeenIsGivenABoundAndASampleIsCalledOne(t *testing.T) {
	w := draw(t, `[stages]
data = { kind = "code", generator = "xor" }
words = { kind = "code", generator = "xor", copies = 8000 }
fit = { kind = "train", inputs.data = "data", hidden = [8], stop_at = 0.01 }
test = { kind = "evaluate", inputs = { model = "fit", data = "words" } }
report = { kind = "report", inputs.test = "test" }`)
	w.wantText("report.html", "0%<small>under 0.012%", "2,000 of the 32,000 rows")
}

func TestFiveFoldsCanBeClear(t *testing.T) {
	p := newProject(t)
	p.Write("t.csv", "x,y\n1,1\n2,2\n3,3\n4,4\n5,5\n")
	for gap, want := range map[int]string{20: "Clear", 1: "Not settled"} {
		written{t, p.Run(fmt.Sprintf(`[stages]
data = { kind = "csv", path = "t.csv", target = "y", folds = 5 }
fit = { kind = "js", inputs.data = "data", sweep.args.k = [0, 1], js = "export const run = ({args, inputs}) => ({metrics: {error: 9 + args.k * (%d + inputs.data.axes.fold - 3)}})" }
report = { kind = "report", inputs.runs = "fit" }`, gap)).Result("report")}.wantText("report.html", ">"+want+"<", "corrected t-test")
	}
}

func TestLaTeXTablesCompileAndFit(t *testing.T) {
	if _, err := exec.LookPath("pdflatex"); err != nil || testing.Short() {
		t.Skip("compiling the tables needs pdflatex, and a second")
	}
	w := draw(t, recipe(`epochs = 30
copies = 7
sweep.method = [
  { name = "η=0.1 ≥ τ, größe 学习率 ð", scale = 123456.5 },
  { name = "a_very_long_name_without_any_space_in_it_at_all_0123456789", scale = 2, metrics.optimizer_bytes = 1e6 },
  { name = "[x] 50% & $#", fail = "no" },
]`, `reach = 1
references = [{ label = "Bastian, Gunther and Moon, Table 1", where.method = "[x] 50% & $#", values = { min_sse = 0.5, epochs = 5 } }]`))
	folder, document := t.TempDir(), `\documentclass{article}\usepackage{booktabs}\begin{document}`
	for _, name := range w.FileNames() {
		if filepath.Ext(name) == ".tex" {
			must(t, w.ExtractFile(folder, name))
			document += `\noindent\input{` + name + "}\\par\n"
		}
	}
	must(t, os.WriteFile(filepath.Join(folder, "paper.tex"), []byte(document+`\end{document}`), 0o666))
	command := exec.Command("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex")
	command.Dir = folder
	if log, err := command.CombinedOutput(); err != nil || strings.Contains(string(log), "Overfull") || strings.Count(document, "input") < 3 {
		t.Errorf("%v\n%s", err, log)
	}
}
