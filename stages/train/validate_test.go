package train

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"
)

func TestTheBestWeightsAreKeptAndNotTheLast(t *testing.T) {
	p := newProject(t)
	for metric, row := range map[string]func(a, b, noise float64) string{"error": smoothRow, "log_loss": noisyClassRow} {
		writeTable(p, "table.csv", "a,b,y", 40, row)
		writeTable(p, "other.csv", "a,b,y", 50, row)
		run := p.Run(recipe(table+"validation = 'other.csv'\ntest = 'other.csv'", `hidden = [8]
sweep.optimizer = ["auto", "lm", "sngl", "adam", "lbfgs"]
sweep.end = [{ name = "epochs", epochs = 60 }, { name = "patience", patience = 4 }, { name = "itself" }]`) + evaluate + "allow_seen = true")
		endedWorse := 0
		for _, method := range []string{"auto", "lm", "sngl", "adam", "lbfgs"} {
			for _, end := range []string{"epochs", "patience", "itself"} {
				where := []string{"optimizer=" + method, "end=" + end}
				m, curve, test := run.Metrics("fit", where...), column(run, "validation_"+metric, where...), run.Metrics("test", where...)
				best := int(m["best_epoch"]) - 1
				if test[metric] != slices.Min(curve) {
					t.Errorf("%v: the saved weights are not the best: they score %v, the best epoch's %v and the last one's %v", where, test[metric], slices.Min(curve), curve[len(curve)-1])
				}
				if m["validation_"+metric] != curve[best] || test["error"] != m["validation_error"] || test["error"] != column(run, "validation_error", where...)[best] {
					t.Errorf("%v: evaluate gives %v, but train %v", where, test, m)
				}
				if curve[len(curve)-1] > 1.01*curve[best] {
					endedWorse++
				}
			}
		}
		if endedWorse < 5 {
			t.Errorf("only %d runs end above their best %s, so the test proves little", endedWorse, metric)
		}
	}
}

// noisyClassRow has a rare class, which the inputs tell little of.
func noisyClassRow(a, b, noise float64) string {
	return fmt.Sprintf("%g,%g,%t", a, b, a+noise > 1)
}

func TestWithAGoalClassesAreKeptByTheirError(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 300, classRow)
	run := p.Run(recipe(table, "hidden = [8]\nstop_at = 0\nepochs = 100"))
	m, errors := run.Metrics("fit"), column(run, "validation_error")
	if m["validation_error"] != slices.Min(errors) || m["validation_log_loss"] != column(run, "validation_log_loss")[int(m["best_epoch"])-1] {
		t.Errorf("the metrics are %v, and the least error %v", m, slices.Min(errors))
	}
}

func TestATargetThatWasConstantInTrainingStillCounts(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,y,z", 60, func(a, _, _ float64) string { return fmt.Sprintf("%g,%g,0", a, a) })
	writeTable(p, "other.csv", "a,y,z", 20, func(a, _, _ float64) string { return fmt.Sprintf("%g,%g,3", a, a) })
	run := p.Run(recipe("kind = 'csv'\npath = 'table.csv'\ntarget = ['y', 'z']\nvalidation = 'other.csv'", "stop_at = 0.5\nepochs = 40"))
	least := 3 / math.Sqrt2
	if m := run.Metrics("fit"); m["reached"] != 0 || m["epochs"] != 40 || m["validation_error"] > 1.01*least || slices.Min(column(run, "validation_error")) < least {
		t.Errorf("the metrics are %v, though no error can be below %v", m, least)
	}
}

// A longer run begins with a shorter one's curve, even where its SSE is estimated from a sample.
func TestACurveIsNeverRewritten(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 3000, smoothRow)
	run := p.Run(recipe(table, "hidden = [4]\nsweep.epochs = [2, 5]"))
	for _, name := range []string{"sse", "validation_error"} {
		if short, long := column(run, name, "epochs=2"), column(run, name, "epochs=5"); !slices.Equal(short, long[:2]) {
			t.Errorf("%s is %v after 2 epochs, and %v after 5", name, short, long)
		}
	}
}

func TestHooksEqualTheirKeysInARehearsal(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 100, smoothRow)
	fit := func(keys string) [][][]float64 {
		return weightsOf(t, p.Run(recipe(table+"validation = 0", "hidden = [4]\npatience = 30\n"+keys)).Result("fit"))
	}
	for hook, keys := range map[string]string{
		"js = 'export const learningRate = () => 0.002'":                                               "learning_rate = 0.002",
		"js = 'let t = 0; export const learningRate = () => Math.min(0.01, 0.25 / ++t)'":               "learning_rate = 0.01\nanneal = 0.25",
		"learning_rate = 0.004\njs = 'export const learningRate = ({ value }) => value / 2'":           "learning_rate = 0.002",
		"js = 'export const damping = ({ validationError }) => validationError === undefined ? 1 : 0'": "damping = 1",
	} {
		if !reflect.DeepEqual(fit(hook), fit(keys)) {
			t.Errorf("%s\ngives other weights than\n%s", hook, keys)
		}
	}
}
