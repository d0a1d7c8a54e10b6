package pipeline

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline/metric"
)

// This file reads results as the runs that package metric summarises.

// FoldAxis is the axis of cross-validation.
const FoldAxis = "fold"

// IsRepeat reports whether the nodes along an axis are runs of one setting.
func IsRepeat(axis string) bool { return axis == ReplicateAxis || axis == FoldAxis }

// Setting is the point without its replicate and fold.
func (p Point) Setting() Point { return p.Without(ReplicateAxis, FoldAxis) }

// NewRun makes a run of the metrics of a node.
func NewRun(point Point, values map[string]float64) *metric.Run {
	repeat := slices.DeleteFunc(slices.Clone(point), func(c Coordinate) bool { return !IsRepeat(c.Axis) })
	_, fold := point.Label(FoldAxis)
	return &metric.Run{Repeat: repeat.String(), Fold: fold, Values: values}
}

// Run reads the result's metrics with their declarations. It has its seconds too if the reader is told them.
func (r *Result) Run() (*metric.Run, error) {
	values, err := r.Metrics()
	notes, notesErr := r.Notes()
	run := NewRun(r.Point, values)
	run.Failed, run.Criterion = r.Failure != "", notes["criterion"]
	if _, own := values[metric.Time]; !own && !run.Failed && r.Elapsed() > 0 {
		values[metric.Time] = r.Elapsed()
	}
	err = cmp.Or(err, notesErr, r.decodeJSON(declaredPart, &run.Declared))
	maps.DeleteFunc(values, func(name string, _ float64) bool { return run.Declared[name].Void })
	return run, err
}

// Elapsed is the time that a node took, or all the rounds of a loop.
func (r *Result) Elapsed() float64 {
	if len(r.Rounds) == 0 {
		return r.Seconds
	}
	total := 0.0
	for _, node := range r.Rounds {
		total += node.Seconds
	}
	return total
}

// SharedGoal is the stop_at of the results that have one, if they agree.
func SharedGoal(results []*Result) (shared *float64) {
	for _, r := range results {
		var keys struct {
			StopAt *float64 `json:"stop_at"`
		}
		// Another kind's stop_at may be no number, and is then no goal.
		if r.setup == nil || json.Unmarshal(r.setup.Settings, &keys) != nil || keys.StopAt == nil {
			continue
		}
		if shared != nil && *shared != *keys.StopAt {
			return nil
		}
		shared = keys.StopAt
	}
	return shared
}

// A Curve is the table `curve` of a training run, which has a column `epoch` and at least one of the errors.
type Curve struct {
	Table
	// Judged is the error that a goal applies to: validation_error, or else sse.
	Judged          string
	Epochs, Seconds []float64
}

// Curve gives nil for a result that is no training run.
func (r *Result) Curve() (*Curve, error) {
	const name = "curve"
	if !slices.Contains(r.TableNames(), name) {
		return nil, nil
	}
	table, err := r.Table(name)
	if err != nil {
		return nil, err
	}
	c := &Curve{Table: table, Judged: "validation_error"}
	if c.numbers(c.Judged) == nil {
		c.Judged = "sse"
	}
	c.Epochs, c.Seconds = c.numbers("epoch"), c.numbers(metric.Time)
	if len(c.Epochs) == 0 || c.numbers(c.Judged) == nil || !slices.IsSorted(c.Epochs) {
		return nil, nil
	}
	if c.Seconds == nil || !slices.IsSorted(c.Seconds) {
		c.Seconds, err = r.Timing(name)
	}
	if len(c.Seconds) != len(c.Epochs) { // without a record of them, epochs are taken to be equally long
		perEpoch := r.Seconds / max(c.Epochs[len(c.Epochs)-1], 1)
		c.Seconds = make([]float64, len(c.Epochs))
		for i, epoch := range c.Epochs {
			c.Seconds[i] = epoch * perEpoch
		}
	}
	return c, err
}

func (c *Curve) numbers(name string) []float64 {
	column, _ := c.Column(name)
	return column.Numbers
}

// An Arrival is when an error was first at or below a level. Settled is the epoch from which it stayed there.
// Each is infinite if that never happened.
type Arrival struct{ Epoch, Seconds, Settled float64 }

// Arrival finds when one of the curve's columns came down to a level.
func (c *Curve) Arrival(column string, level float64) Arrival {
	errors, arrival := c.numbers(column), Arrival{math.Inf(1), math.Inf(1), math.Inf(1)}
	if row := slices.IndexFunc(errors, func(e float64) bool { return e <= level }); row >= 0 {
		arrival.Epoch, arrival.Seconds = c.Epochs[row], c.Seconds[row]
	}
	for row := len(errors) - 1; row >= 0 && errors[row] <= level; row-- {
		arrival.Settled = c.Epochs[row]
	}
	return arrival
}

// Race adds to a run the metrics of its way to a goal.
func (c *Curve) Race(run *metric.Run, goal float64) {
	arrival := c.Arrival(c.Judged, goal)
	run.Values[metric.EpochsToGoal], run.Values[metric.SecondsToGoal] = arrival.Epoch, arrival.Seconds
	run.Values[metric.ReachedGoal] = 0
	if metric.IsFinite(arrival.Epoch) {
		run.Values[metric.ReachedGoal] = 1
	}
}

// ReadRuns reads results as runs. With a goal, which may be nil, those with a curve also get the metrics of a race to it.
func ReadRuns(results []*Result, goal *float64) (runs []*metric.Run, err error) {
	runs = make([]*metric.Run, len(results))
	for i, result := range results {
		if runs[i], err = result.Run(); err != nil {
			return nil, err
		}
		if goal == nil {
			continue
		}
		curve, err := result.Curve()
		if err != nil {
			return nil, err
		}
		if curve != nil {
			curve.Race(runs[i], *goal)
		}
	}
	return runs, nil
}
