package report

import (
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// The metrics that the report derives from a run's curve and its record.
const (
	seconds       = "seconds"
	epochsToGoal  = "epochs_to_goal"
	secondsToGoal = "seconds_to_goal"
	reachedGoal   = "reached_goal"
)

// A measure is a metric, with how to read, write and rank it.
type measure struct {
	rank.Measure
	name string
	of   func(*run) float64
}

var knownMeasures = map[string]rank.Measure{
	epochsToGoal:       {Label: "Epochs to the goal", ToGoal: true, Whole: true, Less: "fewer epochs", More: "more epochs"},
	secondsToGoal:      {Label: "Time to the goal", ToGoal: true, Less: "sooner", More: "later", Format: number.Seconds},
	reachedGoal:        {Label: "Reached the goal", Higher: true, Summary: rank.Share},
	seconds:            {Label: "Time", Format: number.Seconds},
	"reached":          {Label: "Reached stop_at", Higher: true, Summary: rank.Share},
	"sse":              {Label: "Final SSE"},
	"min_sse":          {Label: "Lowest SSE"},
	"epochs":           {Label: "Epochs"},
	"best_epoch":       {Label: "Best epoch"},
	"parameters":       {Label: "Parameters"},
	"optimizer_bytes":  {Label: "Optimizer's memory", Format: number.Bytes},
	"validation_error": {Label: "Validation error"},
	"error":            {Label: "Error"},
	baselineError:      {Label: "Baseline's error"},
	"wrong_bits":       {Label: "Wrong bits", Format: number.Percent},
	"wrong_words":      {Label: "Wrong words", Format: number.Percent},
	"rmse":             {Label: "RMSE"},
	"mae":              {Label: "MAE"},
	"r2":               {Label: "R²", Higher: true, Additive: true},
	"accuracy":         {Label: "Accuracy", Higher: true, Format: number.Percent},
	"log_loss":         {Label: "Log loss"},
	"correct":          {Label: "Hit rate", Higher: true, Summary: rank.Share},
	"log_likelihood":   {Label: "Log-likelihood", Higher: true, Additive: true, Format: fiveDigits},
	"aic":              {Label: "AIC", Additive: true, Format: fiveDigits},
	"bic":              {Label: "BIC", Additive: true, Format: fiveDigits},
	"connections":      {Label: "Connections"},
	"units":            {Label: "Hidden units"},
	"distance":         {Label: "Connections unlike the teacher's"},
}

// rankedBy lists the metrics that can rank settings unasked, in order of preference.
var rankedBy = []string{epochsToGoal, "error", "validation_error", "correct", "min_sse", "sse", "aic", "accuracy", "rmse", "log_loss", "loss"}

func fiveDigits(v float64) string { return number.Digits(v, 5) }

// exact writes one run's own value, which for a share is 0 or 1.
func (m measure) exact() number.Format {
	if m.Summary == rank.Share || m.Format(0) == "0" {
		return fiveDigits
	}
	return m.Format
}

func (s *study) derived() []string {
	if s.goal != nil && s.isTraining() {
		return []string{epochsToGoal, secondsToGoal, reachedGoal, seconds}
	}
	return []string{seconds}
}

func (s *study) derive(r *run) {
	if _, own := r.values[seconds]; !own {
		r.values[seconds] = elapsed(r.Result)
	}
	if s.goal == nil || r.trace == nil {
		return
	}
	arrival := r.trace.arrivals[level{r.trace.judged, *s.goal}]
	r.values[epochsToGoal], r.values[secondsToGoal], r.values[reachedGoal] = arrival.epoch, arrival.seconds, 0
	if stats.Finite(arrival.epoch) {
		r.values[reachedGoal] = 1
	}
}

func (s *study) measure(name string) measure {
	m, known := knownMeasures[name]
	if !known {
		m.Label = name
		if s.isBinary(name) && name == s.Metric {
			m.Summary = rank.Share
		}
	}
	if name == s.Metric && s.Goal != "" {
		m.Higher = s.Goal == "max"
	}
	isError := name == "error" || name == baselineError || name == validationColumn
	if name == "error" && s.onTestRows() {
		m.Label = "Test error"
	}
	if isError && !s.classes && s.targets != nil {
		m.Label = strings.NewReplacer("error", "RMSE", "Error", "RMSE").Replace(m.Label)
	}
	switch {
	case m.Summary == rank.Share, isError && s.classes:
		m.Format = number.Percent
	case m.Format == nil:
		m.Format = number.Short
	}
	if m.ToGoal {
		m.Label = strings.Replace(m.Label, "the goal", s.goalText(), 1)
	}
	switch {
	case m.Summary != "":
	case s.hasAxis(parts.FoldAxis) && !m.ToGoal: // as cross-validation is reported, and as `best` chooses
		m.Summary = rank.Mean
	default:
		m.Summary = rank.Median
	}
	return measure{m, name, func(r *run) float64 { return r.value(name) }}
}

// isBinary reports whether a metric of repeated runs is always 0 or 1.
func (s *study) isBinary(name string) bool {
	return s.repeats > 1 && !slices.ContainsFunc(s.runs, func(r *run) bool {
		v := r.value(name)
		return v != 0 && v != 1 && !math.IsNaN(v)
	})
}

func (s *study) estimate(runs []*run, m measure) rank.Estimate { return m.Estimate(s.lineUp(runs, m)) }

// A contest is a study's settings, ranked.
type contest struct {
	rank.Ranking
	measure measure
}

// contest ranks the settings by the recipe's metric, or else by the first usual one in which some setting has a figure.
// It is nil if the study has neither.
func (s *study) contest() *contest {
	if s.has(s.Metric) {
		return s.rankBy(s.measure(s.Metric))
	}
	var c *contest
	for _, name := range rankedBy {
		if name == "aic" && s.shared["criterion"] == "bic" {
			name = "bic"
		}
		if s.has(name) {
			if c = s.rankBy(s.measure(name)); stats.Finite(c.Winner().Value) {
				break
			}
		}
	}
	return c
}

func (s *study) rankBy(m measure) *contest {
	entrants := make([]rank.Entrant, len(s.settings))
	for i, g := range s.settings {
		entrants[i] = rank.Entrant{Label: g.label, Color: g.color, Values: s.lineUp(g.runs, m), References: s.marksFor(g, m.name)}
	}
	return &contest{rank.New(m.Measure, s.repeatName(), entrants), m}
}
