// Package rank orders settings by one measure, and says what won, by how much and how sure that is.
package rank

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats/scalar"

	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// Summary is how a setting's runs become one figure.
type Summary string

// The summaries. Share is for runs that give 0 or 1.
const (
	Median Summary = "median"
	Mean   Summary = "mean"
	Share  Summary = "share"
)

// Measure is a quantity that every run has.
type Measure struct {
	Label   string
	Format  number.Format
	Summary Summary
	Higher  bool // is better
	// Additive is for a quantity such as AIC, whose ratios mean nothing.
	Additive bool
	// ToGoal is for the epochs or seconds to a goal, where an infinite value is a miss. Elsewhere it is a failed run.
	ToGoal bool
	// Whole is for a count.
	Whole bool
	// Less and More stand in for "lower" and "higher".
	Less, More string

	// signed is for differences, which are infinite where only one side missed.
	signed bool
}

// Worst is the value of a run that missed its goal or failed.
func (m Measure) Worst() float64 {
	switch {
	case m.Summary == Share && m.Higher:
		return 0
	case m.Summary == Share:
		return 1
	case m.Higher:
		return math.Inf(-1)
	}
	return math.Inf(1)
}

// Text writes a value in the measure's unit.
func (m Measure) Text(v float64) string {
	switch {
	case !math.IsInf(v, 0) || m.signed && v != m.Worst():
		return m.Format(v)
	case m.ToGoal:
		return "missed"
	}
	return "failed"
}

// Axis is a chart's axis for the measure.
func (m Measure) Axis() figure.Axis {
	axis := figure.Axis{Label: m.Label, Format: m.Text, Whole: m.Whole}
	if m.Summary == Share {
		axis.Scaling, axis.Include = figure.Linear, []float64{0, 1}
	}
	if m.ToGoal {
		axis.Scaling = figure.Log
	}
	return axis
}

// Estimate is a setting's figure, with the runs behind it.
type Estimate struct {
	Value    float64
	Interval stats.Interval
	Runs     stats.Sample
}

// Estimate summarises values, of which NaN is absent.
func (m Measure) Estimate(values []float64) Estimate {
	runs := stats.NewSample(values)
	switch m.Summary {
	case Share:
		return Estimate{runs.Mean(), stats.Wilson(runs.Mean(), float64(len(runs))), runs}
	case Mean:
		interval := runs.MeanInterval()
		if !m.signed && !m.Additive && runs.Range().Low >= 0 { // an error cannot be negative
			interval.Low = max(interval.Low, 0)
		}
		return Estimate{runs.Mean(), interval, runs}
	}
	return Estimate{runs.Median(), runs.MedianInterval(), runs}
}

// Entrant is a setting. Its values line up with those of the others, replicate by replicate.
type Entrant struct {
	Label      string
	Color      scene.Color
	Values     []float64
	References []figure.Reference
}

// Name is the label as it stands in a sentence, where one of several words would run into the others.
func (e Entrant) Name() string {
	if strings.Contains(e.Label, " ") {
		return "“" + e.Label + "”"
	}
	return e.Label
}

// Standing is an entrant's result. Index is its place among the entrants as they were given.
type Standing struct {
	Entrant
	Estimate
	Index int
}

// Ranking has the best standing first.
type Ranking struct {
	Measure
	// Repeat names what the values line up by: "replicate" or "fold".
	Repeat    string
	Standings []Standing
}

// New ranks entrants. Of two with the same figure, the one that missed less often goes first, then the better mean.
func New(m Measure, repeat string, entrants []Entrant) Ranking {
	r := Ranking{Measure: m, Repeat: repeat}
	for i, e := range entrants {
		r.Standings = append(r.Standings, Standing{e, m.Estimate(e.Values), i})
	}
	slices.SortStableFunc(r.Standings, func(a, b Standing) int {
		if order := cmp.Or(m.compare(a.Value, b.Value), len(b.Runs.Finite())-len(a.Runs.Finite())); order != 0 {
			return order
		}
		return m.compare(a.Runs.Finite().Mean(), b.Runs.Finite().Mean())
	})
	return r
}

// compare puts the better value first, and an absent one last.
func (m Measure) compare(a, b float64) int {
	switch {
	case same(a, b):
		return 0
	case m.Higher:
		return cmp.Compare(b, a)
	}
	return cmp.Compare(-b, -a)
}

// same lets no rounding error decide a contest: equal errors summed in another order are a tie.
func same(a, b float64) bool { return scalar.EqualWithinULP(a, b, 64) }

// Winner is the first standing.
func (r Ranking) Winner() Standing { return r.Standings[0] }

// Duel is how the winner did against a rival, replicate by replicate.
type Duel struct {
	stats.Paired
	Rival        Standing
	Wins, Losses int
}

// Duel pairs the winner with a rival. The differences are the rival's values minus the winner's.
func (r Ranking) Duel(rival Standing) Duel {
	p := stats.Pair(r.Winner().Values, rival.Values)
	if r.Higher {
		return Duel{p, rival, p.Lower, p.Higher}
	}
	return Duel{p, rival, p.Higher, p.Lower}
}

// Chart shows the first standings, each with its interval and runs.
func (r Ranking) Chart(most int, rules []figure.Rule) figure.Rows {
	chart := figure.Rows{Axis: r.Axis(), Estimate: string(r.Summary), Rules: rules}
	for _, s := range r.Standings[:min(most, len(r.Standings))] {
		row := figure.Row{Label: s.Label, Color: s.Color, Value: s.Value, Interval: s.Interval, References: s.References}
		if r.Summary != Share {
			row.Runs = s.Runs
		}
		chart.Rows = append(chart.Rows, row)
	}
	return chart
}
