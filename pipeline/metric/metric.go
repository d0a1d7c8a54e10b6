// Package metric is the one place that knows what a metric means: which way is better, how the runs of a
// setting become one figure, and what a miss, a failure or a missing value counts as.
package metric

import (
	"cmp"
	"math"
	"slices"
)

// A Metric describes a number that runs give. A stage declares its own with pipeline.Output.Declare, and
// what a declaration leaves out is taken from the built-in metric of that name, if there is one.
type Metric struct {
	Goal    Goal    `toml:"goal" json:",omitempty" enum:"min,max" doc:"Whether less or more is better."`
	Label   string  `toml:"label" json:",omitempty" doc:"What the report calls it."`
	Unit    Unit    `toml:"unit" json:",omitempty" doc:"What the report writes after a value. With share, seconds or bytes it also scales the value."`
	Summary Summary `toml:"summary" json:",omitempty" enum:"median,mean,share" doc:"How a setting's runs become one figure; by default the mean over folds, and else the median. share is for values of 0 and 1."`

	// Name is filled in by [Study.Metric].
	Name string `json:"-"`
	// Additive is for a quantity such as AIC, whose ratios mean nothing.
	Additive bool `json:",omitempty"`
	// ToGoal is for the epochs or seconds to a goal, where the worst value is a miss. Elsewhere it is a failure.
	ToGoal bool `json:",omitempty"`
	// Void is for a value that says nothing in this run, such as `reached` without a goal. No summary has it.
	Void bool `json:",omitempty"`
}

// A Goal says which way a metric is better. It is "" for one that only describes a run, or that nobody has declared.
type Goal string

// The goals.
const (
	Min Goal = "min"
	Max Goal = "max"
)

// A Unit is one of the constants, or any text to write after a value.
type Unit string

// The units that are written in a way of their own.
const (
	Fraction Unit = "share"
	Seconds  Unit = "seconds"
	Bytes    Unit = "bytes"
)

// A Summary is how a setting's runs become one figure.
type Summary string

// The summaries. Share is the mean of runs that give 0 or 1.
const (
	Median Summary = "median"
	Mean   Summary = "mean"
	Share  Summary = "share"
)

// Error declares an error as train and evaluate measure it: the share of wrong classes, or else an RMSE.
// The rows are a word such as "Test".
func Error(rows string, classes bool) Metric {
	if classes {
		return Metric{Label: rows + " error", Unit: Fraction}
	}
	return Metric{Label: rows + " RMSE"}
}

// over fills in what m leaves out.
func (m Metric) over(base Metric) Metric {
	return Metric{
		Name: base.Name, Goal: cmp.Or(m.Goal, base.Goal), Label: cmp.Or(m.Label, base.Label), Unit: cmp.Or(m.Unit, base.Unit),
		Summary: cmp.Or(m.Summary, base.Summary), Additive: m.Additive || base.Additive, ToGoal: m.ToGoal || base.ToGoal,
	}
}

// Worst is the value of a run that missed its goal or failed.
func (m Metric) Worst() float64 {
	switch {
	case m.Summary == Share && m.Goal == Max:
		return 0
	case m.Summary == Share:
		return 1
	case m.Goal == Max:
		return math.Inf(-1)
	}
	return math.Inf(1)
}

// Setback words an infinite figure.
func (m Metric) Setback() string {
	if m.ToGoal {
		return "missed"
	}
	return "failed"
}

// Figure summarises a setting's values, of which NaN is absent. Their order has no effect, not even on rounding.
// It is NaN if there are none.
func (m Metric) Figure(values []float64) float64 {
	sorted := slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	slices.Sort(sorted)
	if len(sorted) > 0 && m.Summary != Mean && m.Summary != Share {
		return sorted[(len(sorted)-1)/2]/2 + sorted[len(sorted)/2]/2
	}
	sum := 0.0
	for _, value := range sorted {
		sum += value
	}
	return sum / float64(len(sorted))
}
