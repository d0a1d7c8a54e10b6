// Package rank says of ranked settings what won, by how much and how sure that is.
package rank

import (
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// Measure is a metric with the way to write it.
type Measure struct {
	metric.Metric
	Format number.Format
	// Whole is for a count.
	Whole bool
	// Less and More stand in for "lower" and "higher".
	Less, More string
	// Folds is the number of folds, if the figures are means over those. A sign test could never settle five.
	Folds int

	// signed is for differences, which are infinite where only one side missed.
	signed bool
}

// MeasureOf writes a metric in its unit.
func MeasureOf(of metric.Metric) Measure {
	m := Measure{Metric: of, Format: number.Short}
	switch {
	case of.Summary == metric.Share || of.Unit == metric.Fraction:
		m.Format = number.Percent
	case of.Unit == metric.Seconds:
		m.Format = number.Seconds
	case of.Unit == metric.Bytes:
		m.Format = number.Bytes
	case of.Unit != "":
		m.Format = number.In(string(of.Unit))
	case of.Additive:
		m.Format = closely
	}
	switch {
	case of.ToGoal && of.Unit == metric.Seconds:
		m.Less, m.More = "sooner", "later"
	case of.ToGoal:
		m.Less, m.More, m.Whole = "fewer epochs", "more epochs", true
	}
	return m
}

// closely is for a quantity of which only differences count. In a large one, those lie in the last digits.
func closely(v float64) string {
	if math.Abs(v) < 10 {
		return number.Short(v)
	}
	return number.Long(v)
}

// Text writes a value in the measure's unit.
func (m Measure) Text(v float64) string {
	if math.IsInf(v, 0) && (!m.signed || v == m.Worst()) {
		return m.Setback()
	}
	return m.Format(v)
}

// MostApart is how many of the best settings get the digits that tell them apart. Among hundreds, some two are always close.
const MostApart = 4

// Apart is the measure with the digits that it takes to tell some values apart.
func (m Measure) Apart(values ...float64) Measure {
	m.Format = m.Format.Apart(values...)
	return m
}

// Axis is a chart's axis for the measure.
func (m Measure) Axis() figure.Axis {
	axis := figure.Axis{Label: m.Label, Format: m.Text, Whole: m.Whole}
	if m.Summary == metric.Share {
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
	e := Estimate{Value: m.Figure(values), Runs: stats.NewSample(values)}
	switch m.Summary {
	case metric.Share:
		e.Interval = stats.Wilson(e.Value, float64(len(e.Runs)))
	case metric.Mean:
		e.Interval = e.Runs.MeanInterval()
		if m.Folds > 0 { // the replicates of a fold share its rows
			e.Interval = e.Runs.MeanIntervalOf(min(m.Folds, len(e.Runs)))
		}
		if !m.signed && !m.Additive && e.Runs.Range().Low >= 0 { // an error cannot be negative
			e.Interval.Low = max(e.Interval.Low, 0)
		}
	default:
		e.Interval = e.Runs.MedianInterval()
	}
	return e
}

// Entrant is a setting.
type Entrant struct {
	Label      string
	Color      scene.Color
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
	// Values line up with those of the others, replicate by replicate.
	Values []float64
}

// Ranking has the best standing first.
type Ranking struct {
	Measure
	// Repeat names what the values line up by: "replicate" or "fold".
	Repeat    string
	Standings []Standing
	// Advice tells how to get repeats, where the answers have none to go by.
	Advice string
}

// New gives the entrants the values and the order in which they were ranked.
func New(m Measure, repeat string, entrants []Entrant, standings []metric.Standing) Ranking {
	r := Ranking{Measure: m, Repeat: repeat}
	for _, s := range standings {
		r.Standings = append(r.Standings, Standing{entrants[s.Index], m.Estimate(s.Values), s.Index, s.Values})
	}
	var named []float64
	level := r.Level()
	for i, s := range r.Standings {
		if i < MostApart || i == level || i == len(r.Standings)-1 {
			named = append(named, s.Value)
		}
	}
	r.Measure = m.Apart(named...)
	return r
}

// Winner is the first standing.
func (r Ranking) Winner() Standing { return r.Standings[0] }

// Duel is how the winner did against a rival, replicate by replicate.
type Duel struct {
	stats.Paired
	Rival        Standing
	Wins, Losses int
	P            float64
}

const (
	// fitNoise is the share by which the errors of two fits that converged to one model may differ.
	fitNoise = 1e-5
	// additiveFitNoise bounds that for a figure such as AIC, which can be large however much a difference of 1 means.
	additiveFitNoise = 0.01
)

// sameFit reports whether two runs' values differ so little that neither has won.
func (m Measure) sameFit(a, b float64) bool {
	noise := fitNoise * min(math.Abs(a), math.Abs(b))
	if m.Additive {
		noise = min(noise, additiveFitNoise)
	}
	return number.Alike(a, b) || math.Abs(a-b) < noise
}

// Duel pairs the winner with a rival. The differences are the rival's values minus the winner's.
func (r Ranking) Duel(rival Standing) Duel {
	own, others := r.Winner().Values, slices.Clone(rival.Values)
	for i := range others {
		if r.sameFit(own[i], others[i]) {
			others[i] = own[i]
		}
	}
	p := stats.Pair(own, others)
	d := Duel{p, rival, p.Higher, p.Lower, p.SignTest()}
	if r.Goal == metric.Max {
		d.Wins, d.Losses = d.Losses, d.Wins
	}
	if r.Folds > 0 && len(p.Differences.Finite()) == p.Count() {
		d.P = p.FoldTest(r.Folds)
	}
	return d
}

// Test names the test behind the duels.
func (r Ranking) Test() string {
	if r.Folds > 0 {
		return "corrected t-test"
	}
	return "sign test"
}

// Chart shows the first standings, each with its interval and runs.
func (r Ranking) Chart(most int, rules []figure.Rule) figure.Rows {
	chart := figure.Rows{Axis: r.Axis(), Estimate: string(r.Summary), Rules: rules}
	for _, s := range r.Standings[:min(most, len(r.Standings))] {
		row := figure.Row{Label: s.Label, Color: s.Color, Value: s.Value, Interval: s.Interval, References: s.References}
		if r.Summary != metric.Share {
			row.Runs = s.Runs
		}
		chart.Rows = append(chart.Rows, row)
	}
	return chart
}
