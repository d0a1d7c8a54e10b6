package report

import (
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
)

const (
	seconds       = metric.Time
	epochsToGoal  = metric.EpochsToGoal
	secondsToGoal = metric.SecondsToGoal
	reachedGoal   = metric.ReachedGoal
	// inputsMetric counts the columns that a searched network uses.
	inputsMetric = "inputs"
)

// exact writes one run's own value, which for a share is 0 or 1.
func exact(m rank.Measure) number.Format {
	if m.Summary == metric.Share || m.Format(0) == "0" {
		return number.Long
	}
	return m.Format
}

func (s *study) measure(name string) rank.Measure {
	m := s.figures.Metric(name)
	if name == s.Metric {
		m, _ = s.figures.RankingBy(name, s.Goal) // the lack of a goal has been reported
	}
	if name == epochsToGoal || name == secondsToGoal {
		m.Label = strings.Replace(m.Label, "the goal", s.goalText(), 1)
	}
	if name == inputsMetric && s.has("aic") {
		m.Label = "Columns"
	}
	return s.measureOf(m)
}

func (s *study) measureOf(of metric.Metric) rank.Measure {
	m := rank.MeasureOf(of)
	folds := slices.IndexFunc(s.axes, func(a pipeline.Axis) bool { return a.Name == pipeline.FoldAxis })
	if folds >= 0 && m.Summary == metric.Mean && len(s.axes[folds].Labels) > 1 {
		m.Folds = len(s.axes[folds].Labels)
	}
	return m
}

func figuresOf(runs []*run) []*metric.Run {
	figures := make([]*metric.Run, len(runs))
	for i, r := range runs {
		figures[i] = r.figures
	}
	return figures
}

func (s *study) estimate(runs []*run, m rank.Measure) rank.Estimate {
	return m.Estimate(s.figures.LineUp(m.Metric, figuresOf(runs)))
}

// estimateOf is estimate for a value that the report reads off each run's curve.
func estimateOf(runs []*run, m rank.Measure, of func(*trace) float64) rank.Estimate {
	figures := make([]*metric.Run, len(runs))
	for i, r := range runs {
		figures[i] = &metric.Run{Repeat: r.figures.Repeat, Failed: r.figures.Failed}
		if r.trace != nil {
			figures[i].Values = map[string]float64{m.Name: of(r.trace)}
		}
	}
	return m.Estimate(metric.NewStudy(figures).LineUp(m.Metric, figures))
}

// contest ranks the settings by the recipe's metric, or else by the usual one. It is nil if the study has neither.
func (s *study) contest() *rank.Ranking {
	name := s.Metric
	if search := s.runs[0].Search; !s.has(name) && search != nil && search.Judge == s.runs[0].Stage && s.has(search.Metric.Name) {
		return s.rankBy(s.measureOf(search.Metric))
	}
	if !s.has(name) {
		name = s.figures.Leading(s.figuresBySetting())
	}
	if name == "" {
		return nil
	}
	return s.rankBy(s.measure(name))
}

func (s *study) figuresBySetting() [][]*metric.Run {
	settings := make([][]*metric.Run, len(s.settings))
	for i, g := range s.settings {
		settings[i] = figuresOf(g.runs)
	}
	return settings
}

func (s *study) rankBy(m rank.Measure) *rank.Ranking {
	entrants := make([]rank.Entrant, len(s.settings))
	for i, g := range s.settings {
		entrants[i] = rank.Entrant{Label: g.label, Color: g.color, References: s.marksFor(g, m.Name)}
	}
	ranking := rank.New(m, s.repeatName(), entrants, s.figures.Rank(m.Metric, s.figuresBySetting()))
	ranking.Advice = s.repeatAdvice()
	return &ranking
}
