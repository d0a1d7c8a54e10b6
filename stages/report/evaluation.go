package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

const (
	confusionTable   = "confusion"
	predictionsTable = "predictions"
	targetsTable     = "targets"
	baselinePrefix   = "baseline_"
	baselineError    = baselinePrefix + "error"
	// mostClasses is the size of the largest confusion matrix that is drawn.
	mostClasses = 50
	// mostTargets get a figure each.
	mostTargets = 8
)

// evaluation says how good a model is, and what its error can be trusted for.
type evaluation struct{ *draft }

func (evaluation) needs() []string { return []string{confusionTable, predictionsTable} }

func (s *study) isEvaluation() bool { return slices.ContainsFunc(evaluation{}.needs(), s.hasTable) }

func (s evaluation) add() error {
	oneError := len(s.settings) == 1 && s.ranking != nil && s.ranking.Name == "error"
	if answers := s.section.Answers; answers != nil && !s.tuned {
		answers[0].Detail += s.seenRemark()
		if s.onTestRows() && s.ranking.Tied() < len(s.settings) && stats.Finite(s.ranking.Winner().Value) {
			answers[0].Detail += " The winner of a comparison on test rows tends to do slightly worse on new ones."
		}
		if oneError && s.has(baselineError) {
			s.section.Answers = slices.Insert(answers, 1, s.againstBaseline())
		}
	}
	closeUp, err := s.closeUp(s.example)
	s.addCloseUp(closeUp, oneError && s.onTestRows() && len(s.runs) == s.repeats)
	return err
}

// closeUp shows a model's predictions against the truth.
func (s evaluation) closeUp(r *run) (section page.Section, err error) {
	confusion, err := tableOf(r.Result, confusionTable, "actual", "predicted", "count")
	if err != nil {
		return section, err
	}
	predictions, err := tableOf(r.Result, predictionsTable, "target", "actual", "predicted")
	if err != nil {
		return section, err
	}
	interval := stats.Interval{Low: r.value("rmse_low"), High: r.value("rmse_high")}
	if confusion != nil && !confusion[2].IsText() {
		curves, err := probabilityBlocks(r.Result)
		if err != nil {
			return section, err
		}
		section.Add(slices.Concat(confusionBlocks(confusion), curves)...)
		interval = stats.Wilson(r.value("error"), r.value("rows"))
	} else if predictions != nil && !predictions[1].IsText() && !predictions[2].IsText() {
		section.Add(predictionBlocks(predictions, s.has("wrong_bits"), r.value("rows"))...)
		if !s.has("wrong_bits") {
			section.Add(residualBlocks(predictions)...)
		}
	}
	if s.targets != nil && !math.IsNaN(r.value(baselineError)+r.value("rows")) {
		section.Answers = s.evaluationAnswers(r, interval)
	}
	return section, nil
}

// tableOf gives the named columns of a table, in that order, or nil if the result lacks any of them.
func tableOf(r *pipeline.Result, name string, columns ...string) (pipeline.Table, error) {
	if !slices.Contains(r.TableNames(), name) {
		return nil, nil
	}
	table, err := r.Table(name)
	picked := make(pipeline.Table, len(columns))
	for i, name := range columns {
		column, found := table.Column(name)
		if !found || column.Len() == 0 {
			return nil, err
		}
		picked[i] = column
	}
	return picked, nil
}

func confusionBlocks(confusion pipeline.Table) []page.Block {
	actual, predicted := cellTexts(confusion[0]), cellTexts(confusion[1])
	classes := distinct(slices.Concat(actual, predicted))
	if len(classes) > mostClasses {
		return []page.Block{commonestConfusions(actual, predicted, confusion[2].Numbers, len(classes))}
	}
	heat := figure.Heat{XLabel: "Predicted", YLabel: "True", Columns: classes, Rows: classes, Value: figure.Axis{Label: "Rows", Scaling: figure.Linear, Include: []float64{0}}}
	for range classes {
		heat.Values = append(heat.Values, make([]float64, len(classes)))
	}
	for row, count := range confusion[2].Numbers {
		heat.Values[slices.Index(classes, actual[row])][slices.Index(classes, predicted[row])] += count
	}
	return []page.Block{{Name: "confusion-matrix", Title: "Confusion matrix", Caption: "The right predictions lie on the diagonal.", Figure: heat}}
}

func commonestConfusions(actual, predicted []string, counts []float64, classes int) page.Block {
	chart := figure.Rows{Axis: figure.Axis{Label: "Rows", Whole: true}}
	for row, count := range counts {
		if actual[row] != predicted[row] && count > 0 {
			chart.Rows = append(chart.Rows, figure.Row{Label: actual[row] + " taken for " + predicted[row], Color: scene.Series(0), Value: count, Interval: stats.Unknown()})
		}
	}
	slices.SortStableFunc(chart.Rows, func(a, b figure.Row) int { return cmp.Compare(b.Value, a.Value) })
	block := page.Block{Name: "confusions", Title: "The commonest confusions"}
	block.Caption = fmt.Sprintf("%d classes are too many for a matrix, which the table confusion holds. ", classes) + leftOut(mostCharted, len(chart.Rows), "confusion")
	if chart.Rows == nil {
		block.Caption += "No class was taken for another."
		return block
	}
	chart.Rows = chart.Rows[:min(len(chart.Rows), mostCharted)]
	block.Figure = chart
	return block
}

// distinct keeps the first of each text.
func distinct(texts []string) (kept []string) {
	seen := map[string]bool{}
	for _, text := range texts {
		if !seen[text] {
			seen[text], kept = true, append(kept, text)
		}
	}
	return kept
}

// predictionBlocks gives each target a figure, since their units may differ. Bits, and many targets, share one.
func predictionBlocks(predictions pipeline.Table, bits bool, rows float64) (blocks []page.Block) {
	const name, title = "predicted-against-true", "Predicted against true values"
	targets := cellTexts(predictions[0])
	names, sampled := distinct(targets), ""
	if shown := predictions.Len() / len(names); float64(shown) < rows {
		sampled = " The figure and its file have " + number.Short(float64(shown)) + " of the " + number.Count(int(rows), "row") + "; ngpipe predict gives all."
	}
	if len(names) > 1 && (bits || len(names) > mostTargets) {
		names, targets = []string{number.Count(len(names), "target")}, nil
	}
	for _, target := range names {
		series := figure.Series{Name: target, Color: scene.Series(0), Shape: figure.Scatter}
		for row, actual := range predictions[1].Numbers {
			if targets == nil || targets[row] == target {
				series.Add(actual, predictions[2].Numbers[row])
			}
		}
		chart := figure.XY{X: figure.Axis{Label: "True", Scaling: figure.Linear}, Y: figure.Axis{Label: "Predicted", Scaling: figure.Linear}, Diagonal: true, Series: []figure.Series{series}}
		caption := "A perfect model would lie on the dashed line." + sampled + thinCloud(&chart)
		block := page.Block{Name: name, Title: title, Caption: caption, Figure: chart, Folded: bits} // bits give only two strips
		if len(names) > 1 {
			block.Name, block.Title = name+"-"+target, title+": "+target
		}
		blocks = append(blocks, block)
	}
	blocks[0].CSV = csvOf(predictions)
	return blocks
}
