package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// twoSizes tests networks of two sizes. It takes more keys for the dataset, the training and the evaluation.
const twoSizes = `[stages]
data = { kind = "teacher", rows = 200, test = 0.3 %s }
fit = { kind = "train", inputs.data = "data", epochs = 3, sweep.hidden = [[1], [3]] %s }
test = { kind = "evaluate", inputs = { data = "data", model = "fit" } %s }
report = { kind = "report", inputs = { test = "test", fit = "fit" }, metric = "log_loss" }`

func TestTheAdviceNamesTheStageWhoseReplicatesBringSomethingNew(t *testing.T) {
	draw(t, fmt.Sprintf(twoSizes, "", "", "")).wantText("report.html", "Add replicates = 10 to the stage data, so that", "Add replicates = 10 to the stage fit.")
	tuned := strings.ReplaceAll(duel, "replicates = 6, ", "") + "inputs = { a = 'test_a', b = 'test_%s' }\ncompare = ['a', 'b']\n" +
		"[stages.test_b]\nkind = 'evaluate'\ninputs = { data = 'data', model = 'b' }"
	draw(t, fmt.Sprintf(tuned, "b")).wantText("report.html", "Add replicates = 10 to the stages a and b.")
	draw(t, fmt.Sprintf(tuned, "both")).wantText("report.html", "with other seeds")
}

func TestOneModelMeasuredAgainIsNoEvidence(t *testing.T) {
	const eight = ", replicates = 8"
	for recipe, counts := range map[string]bool{
		fmt.Sprintf(twoSizes, eight, "", ""): true, fmt.Sprintf(twoSizes, "", eight, ""): true, fmt.Sprintf(twoSizes, "", "", eight): false,
	} {
		page := draw(t, recipe).file("report.html")
		if strings.Contains(page, "of 8 replicates") != counts || strings.Contains(page, "Move them to the stage data") == counts {
			t.Errorf("the replicates count: %v, in %s", !counts, recipe)
		}
	}
}

func TestFiguresSideBySideNeverReadTheSame(t *testing.T) {
	w := draw(t, recipe("sweep.k = [{ name = 'a', metrics.error = 0.658021 }, { name = 'b', metrics.error = 0.658053 }]", ""))
	w.wantAnswers("In effect a tie", "Only 0.0049% lower", "Unknown")
	w.wantText("report.html", "0.65802 against 0.65805")
	w.wantText("fit-comparison.md", "0.65802", "0.65805")
}

func TestRowsThatChoseTheSettingsDoNotSettleTheirComparison(t *testing.T) {
	const caveat = "These validation rows also chose the settings and the best epoch"
	for metric, want := range map[string]bool{"validation_error": true, "min_sse": false} {
		w := draw(t, duel+"inputs = { a = 'a', b = 'b' }\ncompare = ['a', 'b']\nmetric = '"+metric+"'")
		if strings.Contains(w.file("report.html"), caveat) != want {
			t.Errorf("by %s, the caveat is there: %v", metric, !want)
		}
	}
}

func TestEachRuleShowsItsNetworkAndItsPath(t *testing.T) {
	w := builtIn(t, "search", "data.rows=300", "data.replicates=2", "search.max_rounds=2",
		`search.sweep.rule=[{name = "usual"}, {name = "own", grow.js = "export const select = ({candidates}) => candidates[1]"}]`)
	for _, rule := range []string{"usual", "own"} {
		for _, file := range []string{"structure-%s.svg", "rounds-%s.csv", "candidates-1-%s.svg", "columns-chosen-%s.svg"} {
			if name := "search-" + fmt.Sprintf(file, rule); !slices.Contains(w.FileNames(), name) {
				t.Errorf("%s is not among %v", name, w.FileNames())
			}
		}
	}
}

func TestAYearHasNoComma(t *testing.T) {
	draw(t, recipe("numbers.year = [2007, 25000]", "")).wantText("report.html", ">2007<", ">25,000<")
}
