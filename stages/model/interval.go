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

// WithInterval is a predictor whose predictions have [Prediction.Bounds] that hold a given share of true values.
func (p *Predictor) WithInterval(coverage float64) (*Predictor, error) {
	v := p.model.Interval
	switch {
	case !(coverage > 0 && coverage < 1):
		return nil, fmt.Errorf("an interval holds a share of the true values between 0 and 1, such as 0.9, and not %g", coverage)
	case p.model.Encoding.Classes() != nil:
		return nil, fmt.Errorf("an interval is for numbers, but %q holds classes, whose probabilities say how sure the model is", p.model.Encoding.Targets[0].Name)
	case v == nil:
		return nil, errors.New("this model has no record of its errors on held-out rows: that takes an `ensemble` stage, as in the recipe fit, and at least 10 such rows")
	}
	if n := len(v.Errors[0]); tailRank(n, coverage) < 0.5 {
		return nil, fmt.Errorf("the model's %d held-out errors can vouch for an interval of at most %.4g", n, math.Floor(1e4-1e4/float64(n+1))/1e4)
	}
	bounded := *p
	bounded.coverage, bounded.scale = coverage, v.Scale.Predictor()
	return &bounded, nil
}

// tailRank is the rank, from 1, below which a new error falls as often as each side of the interval may miss.
func tailRank(errors int, coverage float64) float64 { return float64(errors+1) * (1 - coverage) / 2 }

// bounds gives the columns TARGET_low and TARGET_high for each target.
func (p *Predictor) bounds(inputs, predicted []data.Column, cores int) (bounds []data.Column, err error) {
	scales, err := p.scale.Predict(slices.Concat(inputs, predicted), cores)
	if err != nil {
		return nil, err
	}
	for i, f := range p.model.Encoding.Targets {
		errors := p.model.Interval.Errors[i]
		rank := tailRank(len(errors), p.coverage) - 1
		below, above := min(interpolate(errors, rank), 0), max(interpolate(errors, float64(len(errors)-1)-rank), 0)
		unit := ErrorUnit(p.model.Encoding, f.Name)
		estimates := unit.Modelled(predicted[i].Numbers)
		low, high := slices.Clone(estimates), slices.Clone(estimates)
		sizes := scales.Targets[i].Numbers
		kernel.Exp(sizes, sizes)
		for row, scale := range sizes {
			low[row] += float64(below * scale)
			high[row] += float64(above * scale)
			if unit.Log {
				low[row], high[row] = math.Exp(low[row]), math.Exp(high[row])
			} else if f.Least != nil {
				low[row] = max(low[row], min(*f.Least, 0))
			}
		}
		bounds = append(bounds, data.Numbers(f.Name+"_low", low), data.Numbers(f.Name+"_high", high))
	}
	return bounds, nil
}

// interpolate reads a list at an index that need not be whole, and that is kept within it.
func interpolate(values []float64, index float64) float64 {
	index = min(max(index, 0), float64(len(values)-1))
	at := int(index)
	next := values[min(at+1, len(values)-1)]
	return values[at] + float64((index-float64(at))*(next-values[at]))
}
