package metric

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats/scalar"
)

// A Run is one node's metrics.
type Run struct {
	// Repeat names its replicate and fold, and Fold says whether it has a fold.
	Repeat string
	Fold   bool
	Failed bool
	// Values are infinite where the run missed a goal.
	Values   map[string]float64
	Declared map[string]Metric
	// Criterion is the metric that the run itself lowered in place of aic, if any.
	Criterion string
}

// A Study is runs that are compared with each other. Those of one setting differ only in their Repeat.
type Study struct {
	runs     []*Run
	repeats  map[string]int
	declared map[string]Metric
	folds    bool
	// measured says, for each metric, in which repeats some run has a value.
	measured map[string][]bool
}

// NewStudy indexes runs, which must not change afterwards.
func NewStudy(runs []*Run) *Study {
	s := &Study{runs: runs, repeats: map[string]int{}, declared: map[string]Metric{}, measured: map[string][]bool{}}
	for _, r := range runs {
		if _, found := s.repeats[r.Repeat]; !found {
			s.repeats[r.Repeat] = len(s.repeats)
		}
		s.folds = s.folds || r.Fold
		maps.Copy(s.declared, r.Declared)
	}
	for _, r := range runs {
		for name := range r.Values {
			if s.measured[name] == nil {
				s.measured[name] = make([]bool, len(s.repeats))
			}
			s.measured[name][s.repeats[r.Repeat]] = true
		}
	}
	return s
}

// Repeats counts the points of the replicate and fold axes.
func (s *Study) Repeats() int { return len(s.repeats) }

// Has reports whether any run has a metric.
func (s *Study) Has(name string) bool { return s.measured[name] != nil }

// Names lists the metrics that any run has, in the order in which people look for them.
func (s *Study) Names() []string {
	names := slices.Collect(maps.Keys(s.measured))
	Sort(names)
	return names
}

// Metric gives a metric as the runs declare it, with its summary settled.
func (s *Study) Metric(name string) Metric {
	m := s.declared[name].over(Known(name))
	m.ToGoal = m.ToGoal || name == Epochs && slices.ContainsFunc(s.runs, func(r *Run) bool { return r.Values[Reached] == 1 })
	_, builtIn := places[name]
	switch {
	case m.Summary != "":
	case !builtIn && !slices.Contains(counts, name) && s.isYesOrNo(name):
		m.Summary = Share
	case s.folds && !m.ToGoal: // as cross-validation is reported
		m.Summary = Mean
	default:
		m.Summary = Median
	}
	return m
}

// RankingBy is Metric for one that is to choose a winner, with the goal that a recipe's key `goal` names. Any other
// text leaves the metric its own goal, and is an error if it has none.
func (s *Study) RankingBy(name, goal string) (Metric, error) {
	m := s.Metric(name)
	m.ToGoal = m.ToGoal || name == Epochs && s.Has(Reached) // even if none did, the first to give up has not won
	if goal := Goal(goal); goal == Min || goal == Max {
		m.Goal = goal
	}
	if m.Goal == "" {
		return m, fmt.Errorf(`nothing says whether less or more of %q is better: set goal = "min" or goal = "max"`, name)
	}
	return m, nil
}

func (s *Study) isYesOrNo(name string) bool {
	return len(s.repeats) > 1 && s.Has(name) && !slices.ContainsFunc(s.runs, func(r *Run) bool {
		value := r.Values[name]
		return value != 0 && value != 1
	})
}

// LineUp gives a setting's value in each repeat: NaN if it has none, and the mean if it has several.
//
// A setting gains nothing by failing. A failed run has the worst value, and so has one that lacks the metric where
// the setting has it in another repeat and some setting has it in this one. A metric without a goal has no worst
// value, and is that of the runs that there are.
func (s *Study) LineUp(m Metric, setting []*Run) []float64 {
	expected := slices.ContainsFunc(setting, func(r *Run) bool { return !math.IsNaN(r.value(m)) })
	sums, counts := make([]float64, len(s.repeats)), make([]float64, len(s.repeats))
	for _, r := range setting {
		repeat, value := s.repeats[r.Repeat], r.value(m)
		lacking := math.IsNaN(value) && expected && s.measured[m.Name][repeat]
		if m.Goal != "" && (r.Failed || lacking || math.IsInf(value, 0)) {
			value = m.Worst()
		}
		if !math.IsNaN(value) {
			sums[repeat] += value
			counts[repeat]++
		}
	}
	for i := range sums {
		sums[i] /= counts[i]
	}
	return sums
}

// value is NaN for a metric that the run lacks. Its epochs are a miss if it ended short of its goal.
func (r *Run) value(m Metric) float64 {
	value, found := r.Values[m.Name]
	if !found {
		return math.NaN()
	}
	if reached, hasGoal := r.Values[Reached]; m.Name == Epochs && m.ToGoal && hasGoal && reached == 0 {
		return math.Inf(1)
	}
	return value
}

// Figure is the one figure of a setting.
func (s *Study) Figure(m Metric, setting []*Run) float64 { return m.Figure(s.LineUp(m, setting)) }

// A Standing is a setting's result in a ranking.
type Standing struct {
	// Index is the setting's place among those that were ranked.
	Index  int
	Figure float64
	// Values are as LineUp gives them, and Finished are those that are neither a miss nor a failure.
	Values, Finished []float64

	finishedMean, parameters float64
}

// Rank puts the best setting first, and one without a value last. Of two with the same figure, the one that
// missed or failed less often goes first, then the better mean, then the model with fewer parameters.
func (s *Study) Rank(m Metric, settings [][]*Run) []Standing {
	standings, size := make([]Standing, len(settings)), s.Metric(Parameters)
	for i, setting := range settings {
		values := s.LineUp(m, setting)
		finished := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return !IsFinite(v) })
		if !slices.ContainsFunc(setting, func(r *Run) bool { return !r.Failed }) {
			finished = nil // the worst share is a number like any other
		}
		standings[i] = Standing{i, m.Figure(values), values, finished, Metric{Summary: Mean}.Figure(finished), s.Figure(size, setting)}
	}
	slices.SortStableFunc(standings, func(a, b Standing) int {
		return cmp.Or(
			m.Compare(a.Figure, b.Figure),
			len(b.Finished)-len(a.Finished),
			m.Compare(a.finishedMean, b.finishedMean),
			size.Compare(a.parameters, b.parameters),
		)
	})
	return standings
}

// Leading names the metric that ranks settings when a recipe names none: the first usual one in which some
// setting has a figure. It is "" if the runs have none of them.
func (s *Study) Leading(settings [][]*Run) (name string) {
	for _, usual := range leading {
		// A goal is an error, and the log loss of runs that stop at it only tells when they stopped.
		if !s.Has(usual) || usual == ValidationLogLoss && s.Has(Reached) {
			continue
		}
		name = usual
		if i := slices.IndexFunc(s.runs, func(r *Run) bool { return !r.Failed }); name == "aic" && s.Has(s.runs[i].Criterion) {
			name = s.runs[i].Criterion
		}
		m := s.Metric(name)
		if slices.ContainsFunc(settings, func(setting []*Run) bool { return IsFinite(s.Figure(m, setting)) }) {
			break
		}
	}
	return name
}

// Compare puts the better value first, and NaN last.
func (m Metric) Compare(a, b float64) int {
	switch {
	case Same(a, b):
		return 0
	case m.Goal == Max:
		return cmp.Compare(b, a)
	}
	return cmp.Compare(-b, -a)
}

// Same lets no rounding error decide a contest: equal errors that were summed in another order are a tie.
func Same(a, b float64) bool { return scalar.EqualWithinULP(a, b, 64) }

// IsFinite reports whether a value is neither absent, a miss nor a failure.
func IsFinite(value float64) bool { return math.Abs(value) <= math.MaxFloat64 }
