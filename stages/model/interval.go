package model

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
)

// An Interval says how far true numbers lie from a model's predictions. It is conformal prediction with errors
// normalised by the row (Lei et al., "Distribution-free predictive inference for regression", 2018).
type Interval struct {
	// Scale predicts the logarithm of the size of a row's error. Its inputs are the model's, and the predictions under the targets'
	// names. Its own targets are named by ScaleName.
	Scale *Model `json:"scale"`
	// Errors has, for each target, the held-out rows' errors over their scales in rising order: all, or evenly spaced ones.
	// They are errors of the logarithm where [ErrorUnit] says so.
	Errors [][]float64 `json:"errors"`
}

// ScaleName is the name of the size of a target's error.
func ScaleName(target string) string { return "ln |error of " + target + "|" }

// ErrorUnit is a field that takes logarithms if the target was fitted as one, so that its bounds are ratios.
func ErrorUnit(e data.Encoding, target string) data.Field {
	return data.Field{Log: e.Source.TakesLog(target)}
}

func (v *Interval) check(e data.Encoding) error {
	if e.Classes() != nil || v.Scale == nil || len(v.Errors) != len(e.Targets) {
		return errors.New("it needs targets that are numbers, a scale, and errors for each target")
	}
	if slices.ContainsFunc(v.Errors, func(errors []float64) bool { return len(errors) == 0 || !slices.IsSorted(errors) }) {
		return errors.New("its errors must rise")
	}
	if err := v.Scale.Check(); err != nil {
		return err
	}
	whole := data.Encoding{Inputs: slices.Concat(e.Inputs, e.Targets)}
	for _, f := range e.Targets {
		whole.Targets = append(whole.Targets, data.Field{Name: ScaleName(f.Name)})
	}
	return v.Scale.FitsWithin(whole)
}

// CheckInterval reports why the model has no interval that holds a given share of true values.
func (m *Model) CheckInterval(coverage float64) error {
	switch {
	case !(coverage > 0 && coverage < 1):
		return fmt.Errorf("an interval holds a share of the true values between 0 and 1, such as 0.9, and not %g", coverage)
	case m.Encoding.Classes() != nil:
		return fmt.Errorf("an interval is for numbers, but %q holds classes, whose probabilities say how sure the model is", m.Encoding.Targets[0].Name)
	case m.Interval == nil:
		return errors.New("this model has no record of its errors on held-out rows: that takes an `ensemble` stage, as in the recipe fit, and at least 10 such rows")
	}
	if n := len(m.Interval.Errors[0]); tailRank(n, coverage) < 0.5 {
		return fmt.Errorf("the model's %d held-out errors can vouch for an interval of at most %.4g", n, math.Floor(1e4-1e4/float64(n+1))/1e4)
	}
	return nil
}

// WithInterval is a predictor whose predictions have [Prediction.Bounds] that hold a given share of true values.
func (p *Predictor) WithInterval(coverage float64) (*Predictor, error) {
	if err := p.model.CheckInterval(coverage); err != nil {
		return nil, err
	}
	bounded := *p
	bounded.coverage, bounded.scale = coverage, p.model.Interval.Scale.Predictor()
	return &bounded, nil
}

// tailRank is the rank, from 1, below which a new error falls as often as each side of the interval may miss.
func tailRank(errors int, coverage float64) float64 { return float64(errors+1) * (1 - coverage) / 2 }

// A margin says where one target's bounds lie.
type margin struct {
	below, above float64 // times a row's scale, they are the bounds' distances from the prediction
	ofLog        bool    // whether those are distances between logarithms
	floor        float64 // of the lower bound
}

func (m *Model) margins(coverage float64) []margin {
	margins := make([]margin, len(m.Encoding.Targets))
	for i, f := range m.Encoding.Targets {
		errors := m.Interval.Errors[i]
		rank := tailRank(len(errors), coverage) - 1
		margins[i] = margin{
			below: min(interpolate(errors, rank), 0),
			above: max(interpolate(errors, float64(len(errors)-1)-rank), 0),
			ofLog: ErrorUnit(m.Encoding, f.Name).Log,
			floor: math.Inf(-1),
		}
		if f.Least != nil {
			margins[i].floor = min(*f.Least, 0)
		}
	}
	return margins
}

// bounds gives the columns TARGET_low and TARGET_high for each target.
func (p *Predictor) bounds(inputs, predicted []data.Column, cores int) (bounds []data.Column, err error) {
	scales, err := p.scale.Predict(slices.Concat(inputs, predicted), cores)
	if err != nil {
		return nil, err
	}
	for i, margin := range p.model.margins(p.coverage) {
		estimates := data.Field{Log: margin.ofLog}.Modelled(predicted[i].Numbers)
		low, high := slices.Clone(estimates), slices.Clone(estimates)
		sizes := scales.Targets[i].Numbers
		kernel.Exp(sizes, sizes)
		for row, scale := range sizes {
			low[row] += float64(margin.below * scale)
			high[row] += float64(margin.above * scale)
			if margin.ofLog {
				low[row], high[row] = math.Exp(low[row]), math.Exp(high[row])
			}
			low[row] = max(low[row], margin.floor)
		}
		bounds = append(bounds, data.Numbers(predicted[i].Name+"_low", low), data.Numbers(predicted[i].Name+"_high", high))
	}
	return bounds, nil
}

// GraphWithInterval is [Model.Graph] with the further outputs "low" and "high", which are [Prediction.Bounds].
func (m *Model) GraphWithInterval(coverage float64) *Graph {
	if err := m.CheckInterval(coverage); err != nil {
		return &Graph{Fault: err}
	}
	g := m.Graph()
	if g.Fault != nil {
		return g
	}
	scale, margins := m.Interval.Scale, m.margins(coverage)
	predicted, element := g.predicted.matrix, g.predicted.element
	sizes := g.Op("Exp", g.decoded(scale.Encoding.Targets, scale.Body.graph(g, scale.Encoding), element))
	bound := func(side func(margin) float64) string {
		distance := g.Op("Mul", sizes, g.Vector(element, each(margins, side)))
		ofLogs := g.truths(each(margins, func(m margin) float64 { return indicator(m.ofLog) }))
		return g.Op("Where", ofLogs, g.Op("Mul", predicted, g.Op("Exp", distance)), g.Op("Add", predicted, distance))
	}
	floors := g.Vector(element, each(margins, func(m margin) float64 { return max(m.floor, -math.MaxFloat32) }))
	g.Output("low", g.Op("Max", bound(func(m margin) float64 { return m.below }), floors), element, len(margins))
	g.Output("high", bound(func(m margin) float64 { return m.above }), element, len(margins))
	return g
}

// interpolate reads a list at an index that need not be whole, and that is kept within it.
func interpolate(values []float64, index float64) float64 {
	index = min(max(index, 0), float64(len(values)-1))
	at := int(index)
	next := values[min(at+1, len(values)-1)]
	return values[at] + float64((index-float64(at))*(next-values[at]))
}
