package report_test

import (
	"strings"
	"testing"
)

// duel tunes two optimizers apart, and measures each winner again.
const duel = `[stages]
data = { kind = "mackey_glass", rows = 100, validation = 0.2 }
tune_a = { kind = "train", inputs.data = "data", optimizer = "adam", epochs = 3, tune = { trials = 2, ranges.learning_rate = [1e-9, 0.05] } }
tune_b = { kind = "train", inputs.data = "data", optimizer = "ogl", epochs = 3, tune = { trials = 2, ranges.learning_rate = [1e-9, 1e-8] } }
best_a = { kind = "best", inputs.trials = "tune_a" }
best_b = { kind = "best", inputs.trials = "tune_b" }
a = { kind = "train", inputs = { data = "data", settings = "best_a" }, replicates = 6, stream = "fit" }
b = { kind = "train", inputs = { data = "data", settings = "best_b" }, replicates = 6, stream = "fit" }
both = { kind = "ensemble", inputs = { data = "data", a = "a", b = "b" } }
test_a = { kind = "evaluate", inputs = { data = "data", model = "a" } }
test_both = { kind = "evaluate", inputs = { data = "data", model = "both" } }
[stages.report]
kind = "report"
`

func TestAComparisonOfTunedWinnersHeadsThePageAndNamesTheirValues(t *testing.T) {
	w := draw(t, duel+"inputs = { trials = 'tune_a', test = 'test_a', a = 'a', b = 'b' }\ncompare = ['a', 'b']")
	header, _, _ := strings.Cut(w.file("report.html"), "<main>")
	if !strings.Contains(header, "the best of 2 settings. The chosen setting is learning_rate = 0.05.") || strings.Contains(header, "unpaired") {
		t.Error(header[strings.Index(header, "<h1>"):])
	}
	w.wantColumn("a-and-b-comparison.csv", "chosen", "learning_rate = 0.05", "learning_rate = 1e-8")
	w.wantText("a-and-b-comparison.md", "chosen: learning", "= 1e-8")
	w.wantText("tune_a-comparison.md", "tried: learning", "= 1e-9")
}

func TestAChoiceDoesNotRepeatItsSettingsLabel(t *testing.T) {
	w := builtIn(t, "schedules", "trials.tune.trials=2", "trials.epochs=2", "trials.replicates=1", "again.replicates=1")
	for _, chosen := range w.column("again-comparison.csv", "chosen") {
		if !strings.HasPrefix(chosen, "args.tau = ") {
			t.Errorf("the chosen values are %q", chosen)
		}
	}
}

func TestAnEnsembleHasTheChosenSettingOfNoMember(t *testing.T) {
	for test, want := range map[string]bool{"test_a": true, "test_both": false} {
		if page := draw(t, duel+"inputs.test = '"+test+"'").file("report.html"); strings.Contains(page, "The chosen setting") != want {
			t.Errorf("%s names a chosen setting: %v", test, !want)
		}
	}
}
