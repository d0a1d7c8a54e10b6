package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

const (
	confusionTable   = "confusion"
	predictionsTable = "predictions"
	baselinePrefix   = "baseline_"
	baselineError    = baselinePrefix + "error"
	// mostClasses is the size of the largest confusion matrix that is drawn.
	mostClasses = 50
)

func (s *study) isEvaluation() bool {
	return slices.Contains(s.tables, confusionTable) || slices.Contains(s.tables, predictionsTable)
}

// evaluation shows a model's predictions against the truth.
func (s *study) evaluation(r *run) (section page.Section, err error) {
	confusion, err := tableOf(r.Result, confusionTable, "actual", "predicted", "count")
	if err != nil {
		return section, err
	}
	predictions, err := tableOf(r.Result, predictionsTable, "target", "actual", "predicted")
	if err != nil {
		return section, err
	}
	interval := stats.Unknown()
	if confusion != nil && !confusion[2].IsText() {
		section.Add(confusionBlocks(confusion)...)
		interval = stats.Wilson(r.value("error"), r.value("rows"))
	} else if predictions != nil && !predictions[1].IsText() && !predictions[2].IsText() {
		section.Add(predictionBlock(predictions))
		section.Blocks[0].Folded = s.has("wrong_bits") // bits give only two strips
		interval = stats.RMSEInterval(r.value("error"), r.value("rows"), rowErrors(predictions))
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

func (s *study) evaluationAnswers(r *run, interval stats.Interval) []page.Answer {
	m, value, baseline := s.measure("error"), r.value("error"), r.value(baselineError)
	result := "RMSE " + m.Text(value)
	if s.classes {
		result = m.Text(value) + " wrong"
	}
	count, task := int(r.value("rows")), "Predicting "+number.Count(len(s.targets), "target")+" on "
	if len(s.targets) == 1 {
		task = "Predicting " + s.targets[0].Name + " on "
	}
	rows := task + number.Count(count, strings.TrimPrefix(r.notes["rows"]+" row", "all ")) + ", which may have shaped the model: expect more error on new rows."
	if r.notes["rows"] == "test" {
		rows = task + number.Count(count, "test row") + ", which played no part in training, stopping or choosing."
	}
	answers := []page.Answer{{Question: rank.Result, Value: result, Detail: rows}, s.againstBaseline([]*run{r})}
	if !interval.Known() {
		return answers
	}
	verdict := " It does not rule out that the baseline is as good."
	if interval.High < baseline {
		verdict = " The baseline lies outside it."
	}
	return append(answers, page.Answer{Question: rank.HowSure, Value: m.Span(interval), Detail: "The 95% interval of this model's error on more rows like these." + verdict})
}

func (s *study) againstBaseline(runs []*run) page.Answer {
	m, trivial := s.measure("error"), "the mean"
	if s.classes {
		trivial = "the most common class"
	}
	value, baseline := s.estimate(runs, m).Value, s.estimate(succeeded(runs), s.measure(baselineError)).Value
	return page.Answer{Question: rank.ByHowMuch, Value: m.Gap(value, baseline), Detail: fmt.Sprintf("%s against %s for always predicting %s.", m.Text(value), m.Text(baseline), trivial)}
}

func confusionBlocks(confusion pipeline.Table) []page.Block {
	actual, predicted := cellTexts(confusion[0]), cellTexts(confusion[1])
	classes := distinct(slices.Concat(actual, predicted))
	if len(classes) > mostClasses {
		return nil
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

func predictionBlock(predictions pipeline.Table) page.Block {
	targets := cellTexts(predictions[0])
	names := distinct(targets)
	if len(names) > scene.SeriesColors {
		names, targets = []string{number.Count(len(names), "target")}, nil
	}
	chart := figure.XY{X: figure.Axis{Label: "True", Scaling: figure.Linear}, Y: figure.Axis{Label: "Predicted", Scaling: figure.Linear}, Diagonal: true}
	for i, name := range names {
		series := figure.Series{Name: name, Color: scene.Series(i), Shape: figure.Scatter}
		for row, actual := range predictions[1].Numbers {
			if targets == nil || targets[row] == name {
				series.Add(actual, predictions[2].Numbers[row])
			}
		}
		chart.Series = append(chart.Series, series)
	}
	caption := "A perfect model would lie on the dashed line." + thinCloud(&chart)
	return page.Block{Name: "predicted-against-true", Title: "Predicted against true values", Caption: caption, Figure: chart, CSV: csvOf(predictions)}
}

// rowErrors gives each row's RMS error over its targets, which are not independent of one another.
// Each target's predictions are of the same rows, in the same order.
func rowErrors(predictions pipeline.Table) []float64 {
	var errors []float64
	seen := map[string]int{}
	for i, target := range cellTexts(predictions[0]) {
		row := seen[target]
		if seen[target]++; row == len(errors) {
			errors = append(errors, 0)
		}
		errors[row] = math.Hypot(errors[row], predictions[2].Numbers[i]-predictions[1].Numbers[i])
	}
	return errors
}
