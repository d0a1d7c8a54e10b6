package report_test

import (
	"fmt"
	"strings"
	"testing"
)

// evaluated reports on a model of train.csv, in which x tells the kind, measured on the rows of the stage named by on.
func evaluated(t *testing.T, test, on string, overrides ...string) written {
	t.Helper()
	p := newProject(t)
	p.Write("train.csv", "x,kind\n"+strings.Repeat("0.5,low\n0.25,low\n9.5,high\n", 10))
	p.Write("test.csv", "x,kind\n"+test)
	return written{t, p.Run(`[stages]
data = { kind = "csv", path = "train.csv", test = "test.csv", target = "kind", validation = 0 }
other = { kind = "csv", path = "train.csv", test = 0.5, target = "kind" }
fit = { kind = "train", inputs.data = "data", epochs = 100 }
test = { kind = "evaluate", inputs = { data = "`+on+`", model = "fit" } }
report = { kind = "report", inputs = { test = "test" } }`, overrides...).Result("report")}
}

// Of these ten new rows, the model gets one wrong.
var newRows = strings.Repeat("0.4,low\n9.4,high\n", 4) + "0.4,high\n9.4,high\n"

func TestRowsAreCalledUnseenOnlyWhenTheyAre(t *testing.T) {
	const unseen = "played no part"
	for want, w := range map[string]written{
		unseen:                         evaluated(t, newRows, "data"),
		"the same inputs as 2 of them": evaluated(t, newRows+"0.5,low\n9.5,high\n", "data"),
		"15 seen rows":                 evaluated(t, newRows, "other", "test.allow_seen=true"),
		"Only test rows can tell":      evaluated(t, newRows, "data", "test.rows=train"),
		"The winner of a comparison on test rows": evaluated(t, newRows, "data", "fit.optimizer=ogl", "fit.sweep.learning_rate=[0.1, 1e-9]", "fit.replicates=5"),
	} {
		if w.wantText("report.html", want); want != unseen && strings.Contains(w.file("report.html"), unseen) {
			t.Errorf("the page that says %q also says %q", want, unseen)
		}
	}
}

func TestReplicatesOnTheSameTestRowsAreNoSurerThanOneRun(t *testing.T) {
	evaluated(t, newRows, "data", "fit.replicates=6").wantAnswers("10% wrong", "6× lower", "1.79% to 40.4%")
}

func TestAModelWorseThanItsBaselineIsCalledSo(t *testing.T) {
	evaluated(t, strings.Repeat("9.4,low\n", 10), "data").wantText("report.html", "All of it is worse than the baseline")
}

func TestEachTargetHasItsOwnFigureAndTheChoiceIsNamed(t *testing.T) {
	p, table := newProject(t), "x,small,large{recipe}\n"
	for x := range 40 {
		table += fmt.Sprintf("%d.5,0.%02d,%d\n", x, x, 1000*x)
	}
	p.Write("t.csv", table)
	w := written{t, p.Run(`[stages]
data = { kind = "csv", path = "t.csv", test = 0.25, target = [2, 3] }
fit = { kind = "train", inputs.data = "data", epochs = 5, sweep.hidden = [[2]] }
best = { kind = "best", inputs.runs = "fit" }
test = { kind = "evaluate", inputs = { data = "data", model = "best" } }
report = { kind = "report", inputs = { data = "data", test = "test" } }`).Result("report")}
	w.wantText("report.html", "The chosen setting is hidden=[2].", "true values: large{recipe}", `predicting columns "small", "large{recipe}"`)
	if svg := w.file("test-predicted-against-true-small.svg"); strings.Contains(svg, ",000<") {
		t.Errorf("the small target is drawn on the scale of the large one: %s", svg)
	}
}
