package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

const (
	seenRows = "seen_rows"
	// rareClasses is the share of the rows outside the commonest class below which the share of wrong classes says
	// little: always answering that class is then hard to beat, however well a model orders the rows.
	rareClasses = 0.2
)

func (s evaluation) onTestRows() bool { return s.shared["rows"] == "test" }

// mostSeen is the run whose rows shaped its model most, as evaluate has found. One that only relays an evaluation
// may have picked it by its result, so its word does not count.
func (s evaluation) mostSeen() (r *run, seen string) {
	verdict := func(r *run) string {
		if r.Kind != "evaluate" && r.notes["seen"] == "none" {
			return "unknown"
		}
		return cmp.Or(r.notes["seen"], "unknown")
	}
	order := []string{"none", "unknown", "some", "all"}
	r = slices.MaxFunc(s.done(), func(a, b *run) int { return slices.Index(order, verdict(a)) - slices.Index(order, verdict(b)) })
	return r, verdict(r)
}

func (s evaluation) seenRemark() string {
	if _, seen := s.mostSeen(); seen == "all" || seen == "some" {
		return " This was measured on seen rows, which trained, stopped or chose the model: expect more error on new ones."
	}
	return ""
}

func (s evaluation) describeRows() string {
	r, seen := s.mostSeen()
	noun := "row"
	if s.onTestRows() {
		noun = "test row"
	}
	rows := number.Count(int(r.value("rows")), noun)
	switch {
	case seen == "all":
		return number.Count(int(r.value("rows")), "seen row") + ", which trained, stopped or chose the model: expect more error on new rows."
	case seen == "some":
		return rows + ", among them " + number.Count(int(r.value(seenRows)), "seen row") + " that trained, stopped or chose the model. On the others, the error is " +
			s.measure("unseen_error").Text(r.value("unseen_error")) + "."
	case seen == "none":
		return rows + ", which played no part in training, stopping or choosing."
	case r.value("alike_rows") > 0:
		return rows + ". The rows that shaped the model have the same inputs as " + number.Short(r.value("alike_rows")) + " of them, as they would for new rows with so few different inputs."
	}
	return rows + ", of which it is not known whether they shaped the model."
}

func (s evaluation) figure(name string) float64 { return s.estimate(s.runs, s.measure(name)).Value }

func (s evaluation) figureText(name string) string { return s.measure(name).Text(s.figure(name)) }

func (s evaluation) hasRareClasses() bool {
	return s.has("auc") && s.figure(baselineError) < rareClasses
}

// evaluationAnswers is for a study of one setting. The interval is that of its typical run r, from the count of its rows:
// runs that share their test rows may agree closely, and still all be lucky in them.
func (s evaluation) evaluationAnswers(r *run, interval stats.Interval) []page.Answer {
	m, chance := s.measure("error"), s.figure(s.trivial().metric)
	result := page.Answer{Question: rank.Result, Value: "RMSE " + s.figureText("error")}
	switch {
	case !stats.Finite(s.figure("error")):
		return nil
	case s.hasRareClasses():
		m, chance = s.measure("auc"), 0.5
		result.Value = "AUC " + m.Text(s.figure("auc"))
		rare := r.value(baselineError) * r.value("rows")
		if interval = stats.Unknown(); len(s.targets[0].Categories) == 2 {
			interval = stats.AUCInterval(r.value("auc"), rare, r.value("rows")-rare)
		}
	case s.classes:
		result.Value = s.figureText("error") + " wrong"
	}
	task := number.Count(len(s.targets), "target")
	if len(s.targets) == 1 {
		task = s.targets[0].Name
	}
	result.Detail = "Predicting " + task + " on " + s.describeRows()
	sure := s.certainty(m, interval, chance)
	if len(s.runs) > 1 {
		result.Detail += fmt.Sprintf(" This is the %s of %s.", m.Summary, s.repeatsText())
		sure.Detail += " It is for a typical run; the runs themselves give " + m.Span(s.estimate(s.runs, m).Runs.Range()) + "."
	}
	result.Detail += choiceRemark(s.runs)
	return []page.Answer{result, s.againstBaseline(), sure}
}

func (s evaluation) certainty(m rank.Measure, interval stats.Interval, baseline float64) page.Answer {
	_, seen := s.mostSeen()
	switch {
	case seen == "all" || seen == "some":
		return page.Answer{Question: rank.HowSure, Value: "Unknown", Detail: "Only test rows can tell the error on new ones, and only if none of them shaped the model."}
	case !interval.Known():
		return page.Answer{Question: rank.HowSure, Value: "Unknown", Detail: "The rows are too few to give an interval."}
	}
	detail := "The 95% interval on more rows like these"
	if seen != "none" {
		detail += ", if these count as new"
	}
	switch m.Compare(interval.Low, baseline) + m.Compare(interval.High, baseline) {
	case -2:
		detail += ". All of it beats the baseline."
	case 2:
		detail += ". All of it is worse than the baseline."
	default:
		detail += ". It does not rule out that the baseline is as good."
	}
	return page.Answer{Question: rank.HowSure, Value: m.Span(interval), Detail: detail}
}

// A baseline is the metric that has the error of a way to predict.
type baseline struct{ metric, way string }

// trivial is the best way to predict that takes no model.
func (s evaluation) trivial() baseline {
	switch {
	case s.figure("last_value_error") < s.figure(baselineError):
		return baseline{"last_value_error", "repeating the last value"}
	case s.classes:
		return baseline{baselineError, "always predicting the most common class"}
	}
	return baseline{baselineError, "always predicting the mean"}
}

// against sets one of the model's metrics beside a baseline's and the linear model's.
func (s evaluation) against(name string, b baseline) string {
	m := s.measure(name).Apart(s.figure(name), s.figure(b.metric), s.figure("linear_"+name))
	text := fmt.Sprintf("%s against %s for %s", m.Text(s.figure(name)), m.Text(s.figure(b.metric)), b.way)
	if s.has("linear_" + name) {
		text += ", and " + m.Text(s.figure("linear_"+name)) + " for a linear model"
	}
	return text + "."
}

func (s evaluation) againstBaseline() page.Answer {
	trivial, shares := s.trivial(), baseline{"baseline_log_loss", "the classes' shares"}
	answer := page.Answer{Question: rank.ByHowMuch, Value: s.measure("error").Gap(s.figure("error"), s.figure(trivial.metric)), Detail: s.against("error", trivial)}
	switch {
	case s.hasRareClasses():
		answer.Value = "Log loss " + s.measure("log_loss").Gap(s.figure("log_loss"), s.figure(shares.metric))
		answer.Detail = s.against("log_loss", shares) + " The share of wrong classes is " + answer.Detail
	case s.has("auc"):
		answer.Detail += " The log loss is " + s.against("log_loss", shares) + " The AUC is " + number.Short(s.figure("auc")) + "."
	}
	return answer
}
