package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// A holdout is how the rows of an evaluation stand to its model, which decides what its error can be trusted for.
type holdout struct {
	test bool
	// foreign is for rows of a dataset that the model did not come from. Their split says nothing of what the model saw.
	foreign bool
	// copies counts the test rows that also stand among the others.
	copies int
	// winner names the setting that was chosen for the model, if one was.
	winner string
}

func (s *study) onTestRows() bool { return s.shared["rows"] == "test" }

func (s *study) holdoutOf(r *run) (holdout, error) {
	h := holdout{test: s.onTestRows(), foreign: true}
	var origins, datasets []*pipeline.Result
	for _, input := range r.Inputs {
		switch input.Name {
		case "model":
			origins = lineage(input.Results...)
		case parts.DataInput.Name:
			datasets = input.Results
		}
	}
	for _, node := range origins {
		metrics, err := node.Metrics()
		notes, notesErr := node.Notes()
		if err := cmp.Or(err, notesErr); err != nil {
			return h, err
		}
		if h.winner = cmp.Or(notes["winner"], h.winner); slices.Contains(datasets, node) {
			h.foreign, h.copies = false, max(h.copies, int(metrics["repeated_test_rows"]))
		}
	}
	return h, nil
}

func (h holdout) describe(rows int) string {
	switch {
	case h.foreign:
		return number.Count(rows, "row") + " of another dataset than the model's own. Any that it trained on make the error too low."
	case !h.test:
		return number.Count(rows, "row") + ", which may have shaped the model: expect more error on new rows."
	case h.copies > 0:
		return number.Count(rows, "test row") + ". The rows that shaped the model hold a copy of " + number.Short(float64(h.copies)) + " of them, so the error may be too low."
	}
	return number.Count(rows, "test row") + ", which played no part in training, stopping or choosing."
}

// evaluationAnswers is for a study of one setting. The interval is that of its typical run r, from the count of its rows:
// runs that share their test rows may agree closely, and still all be lucky in them.
func (s *study) evaluationAnswers(r *run, interval stats.Interval) ([]page.Answer, error) {
	h, err := s.holdoutOf(r)
	m := s.measure("error")
	errors := s.estimate(s.runs, m)
	result := page.Answer{Question: rank.Result, Value: "RMSE " + m.Text(errors.Value)}
	if s.classes {
		result.Value = m.Text(errors.Value) + " wrong"
	}
	if !stats.Finite(errors.Value) {
		return nil, err
	}
	task := number.Count(len(s.targets), "target")
	if len(s.targets) == 1 {
		task = s.targets[0].Name
	}
	result.Detail = "Predicting " + task + " on " + h.describe(int(r.value("rows")))
	if h.winner != "" {
		result.Detail += " The chosen setting is " + h.winner + "."
	}
	sure := h.certainty(m, interval, r.value(baselineError))
	if len(s.runs) > 1 {
		result.Detail += fmt.Sprintf(" This is the %s of %s.", m.Summary, s.repeatsText())
		sure.Detail += " It is for a typical run; the runs' own errors are " + m.Span(errors.Runs.Range()) + "."
	}
	return []page.Answer{result, s.againstBaseline(), sure}, err
}

func (h holdout) certainty(m measure, interval stats.Interval, baseline float64) page.Answer {
	switch {
	case !h.test && !h.foreign:
		return page.Answer{Question: rank.HowSure, Value: "Unknown", Detail: "Only test rows can tell the error on new ones."}
	case !interval.Known():
		return page.Answer{Question: rank.HowSure, Value: "Unknown", Detail: "The rows are too few to give an interval."}
	}
	detail := "The 95% interval of the error on more rows like these"
	if h.foreign || h.copies > 0 {
		detail += ", if these count as new"
	}
	switch {
	case interval.High < baseline:
		detail += ". All of it beats the baseline."
	case interval.Low > baseline:
		detail += ". All of it is worse than the baseline."
	default:
		detail += ". It does not rule out that the baseline is as good."
	}
	return page.Answer{Question: rank.HowSure, Value: m.Span(interval), Detail: detail}
}

func (s *study) againstBaseline() page.Answer {
	m, trivial := s.measure("error"), "the mean"
	if s.classes {
		trivial = "the most common class"
	}
	value, baseline := s.estimate(s.runs, m).Value, s.estimate(s.done(), s.measure(baselineError)).Value
	return page.Answer{Question: rank.ByHowMuch, Value: m.Gap(value, baseline), Detail: fmt.Sprintf("%s against %s for always predicting %s.", m.Text(value), m.Text(baseline), trivial)}
}
