package metric

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
)

// In these tables, a run is its value, or one of:
var (
	fails = math.Inf(-1)
	lacks = math.NaN()
)

func runsOf(name string, folds bool, settings ...[]float64) (all [][]*Run) {
	for _, values := range settings {
		var runs []*Run
		for repeat, value := range values {
			run := &Run{Repeat: strconv.Itoa(repeat), Fold: folds, Failed: value == fails, Values: map[string]float64{}}
			if IsFinite(value) {
				run.Values[name] = value
			}
			runs = append(runs, run)
		}
		all = append(all, runs)
	}
	return all
}

func ranking(t *testing.T, name, goal string, settings [][]*Run) (text string) {
	t.Helper()
	study := NewStudy(slices.Concat(settings...))
	m, err := study.RankingBy(name, goal)
	if err != nil {
		t.Fatal(err)
	}
	for _, standing := range study.Rank(m, settings) {
		text += fmt.Sprintf("%c=%v ", 'a'+standing.Index, standing.Figure)
	}
	return text
}

func TestRankings(t *testing.T) {
	for _, c := range []struct {
		why, name, goal string
		folds           bool
		values          [][]float64
		want            string
	}{
		{"replicates give a median", "error", "", false, [][]float64{{3, 3, 3}, {1, 2, 9}}, "b=2 a=3 "},
		{"folds give a mean", "error", "", true, [][]float64{{3, 3, 3}, {1, 2, 9}}, "a=3 b=4 "},
		{"more can be better", "auc", "", false, [][]float64{{0.6}, {0.9}}, "b=0.9 a=0.6 "},
		{"the recipe has the last word", "auc", "min", false, [][]float64{{0.6}, {0.9}}, "a=0.6 b=0.9 "},
		{"a failure is the worst", "auc", "", false, [][]float64{{0.9, fails, fails}, {0.6, 0.6, 0.6}}, "b=0.6 a=-Inf "},
		{"so is a lacking value", "error", "", true, [][]float64{{1, lacks}, {5, 5}}, "b=5 a=+Inf "},
		{"unless all lack it there", "auc", "", true, [][]float64{{0.7, lacks}, {0.8, lacks}}, "b=0.8 a=0.7 "},
		{"no value at all is last", "error", "", false, [][]float64{{lacks}, {fails}, {7}}, "c=7 b=+Inf a=NaN "},
		{"fewer failures break a tie", "error", "", false, [][]float64{{1, 2, fails}, {1, 2, 8}}, "b=2 a=2 "},
		{"yes or no gives a share", "solved", "max", false, [][]float64{{0, 0, 0, 0}, {1, 0, 0, fails}}, "b=0.25 a=0 "},
	} {
		if got := ranking(t, c.name, c.goal, runsOf(c.name, c.folds, c.values...)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.why, got, c.want)
		}
	}
}

func TestEpochsShortOfTheGoalAreAMiss(t *testing.T) {
	for reached, want := range map[float64]string{1: "b=500 a=+Inf ", 0: "a=+Inf b=+Inf "} {
		settings := runsOf(Epochs, false, []float64{20}, []float64{500})
		settings[0][0].Values[Reached], settings[1][0].Values[Reached] = 0, reached
		if got := ranking(t, Epochs, "", settings); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnlyKnownOrDeclaredNamesHaveAGoal(t *testing.T) {
	for name, want := range map[string]Goal{
		"f1": Max, "AUC": Max, "val_accuracy": Max, "test.r2": Max, "val/loss": Min, "train_rmse": Min, "validation_log_loss": Min,
		"neg_log_loss": "", "score": "", "accuracy_drop": "", "rows": "",
	} {
		if got := Known(name).Goal; got != want {
			t.Errorf("%s has the goal %q", name, got)
		}
	}
	settings := runsOf("score", false, []float64{2, 2, 2}, []float64{1, 1, 7})
	if _, err := NewStudy(settings[0]).RankingBy("score", "auto"); err == nil {
		t.Error("an unknown metric was given a direction")
	}
	settings[0][0].Declared = map[string]Metric{"score": {Goal: Max, Summary: Mean}}
	if got := ranking(t, "score", "auto", settings); got != "b=3 a=2 " {
		t.Error(got)
	}
}

func TestClassesLeadByTheirLogLossUnlessThereIsAGoal(t *testing.T) {
	run := &Run{Values: map[string]float64{"validation_error": 0.1, ValidationLogLoss: 0.3, "sse": 5}}
	leading := func() string { return NewStudy([]*Run{run}).Leading([][]*Run{{run}}) }
	got := []string{leading()}
	run.Values[Reached], run.Values[EpochsToGoal] = 0, math.Inf(1)
	got = append(got, leading())
	run.Values[Reached], run.Values[EpochsToGoal] = 1, 7
	got = append(got, leading())
	if want := []string{ValidationLogLoss, "validation_error", EpochsToGoal}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestACountOfZeroOrOneIsNoShare(t *testing.T) {
	for name, want := range map[string]Summary{"repeated_test_rows": Median, "solved": Share} {
		if got := NewStudy(runsOf(name, false, []float64{0, 1, 0})[0]).Metric(name).Summary; got != want {
			t.Errorf("%s is summarised as a %s, want a %s", name, got, want)
		}
	}
}
