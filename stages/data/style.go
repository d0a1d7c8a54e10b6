package data

import (
	"cmp"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
)

// A Style is a way of choosing each input's field.
type Style string

// The styles. All but Plain take wild numbers as missing, look many categories up, and keep predictions
// of a target that is never negative from being so.
const (
	Plain     Style = "standard"  // numbers by their mean and deviation, and categories one-hot
	Robust    Style = "robust"    // numbers by their median and quartiles, squashed, with a flag where they are missing
	Piecewise Style = "piecewise" // and with ramps between quantiles (Gorishniy, Rubachev and Babenko 2022)
	Linear    Style = "linear"    // for linear models: numbers by their median and deviation, with a flag
	Ordered   Style = "ordered"   // for trees, which need only an order: one feature for a number, and all categories looked up
)

const (
	mostOneHot = 32
	mostRamps  = 24
	// The ramps of all columns are kept to rampWidth, and in all rows to rampCells, which bound time and memory.
	rampWidth = 400
	rampCells = 24 << 20
	// A small table gets leastRamps, and one more for each rampRows.
	leastRamps = 4
	rampRows   = 64
)

// LearnAs is [LearnWith] in a given style. A dataset that is not to be scaled always has the Plain one.
func LearnAs(d *Dataset, style Style, workers *crew.Crew) Encoding {
	e := LearnWith(d, workers)
	if style == Plain || !d.Scale {
		return e
	}
	numbers := 0
	for _, f := range e.Inputs {
		if f.IsNumber() {
			numbers++
		}
	}
	ramps := 0
	if style == Piecewise && numbers > 0 {
		ramps = min(mostRamps, leastRamps+d.Train.Len()/rampRows, rampWidth/numbers, rampCells/numbers/d.Train.Len())
	}
	signals := targetSignals(e.Targets, d.Train)
	workers.Do(len(e.Inputs), func(_, i int) {
		switch f, c := &e.Inputs[i], d.Train.Inputs[i]; {
		case f.IsNumber():
			f.makeRobust(c.Numbers, style, ramps)
		case len(f.Categories) > mostOneHot || style == Ordered && len(f.Categories) > 2:
			f.makeLookUp(c, d.Train, signals())
		}
	})
	for i, c := range d.Train.Targets {
		e.Targets[i].Least = leastPrediction(c)
	}
	return e
}

// leastPrediction of numbers that are never negative is 0, or for positive ones a small share of the least.
func leastPrediction(c Column) *float64 {
	if c.Categorical || slices.Min(c.Numbers) < 0 {
		return nil
	}
	return new(slices.Min(c.Numbers) / 4)
}

// Outline describes the training and validation rows together, for a model that leaves the encoding to its members.
// It joins one column at a time, to spare memory.
func Outline(d *Dataset) Encoding {
	learn := func(train, validation []Column, i int) (Field, Column) {
		rows := Rows{Targets: train[i : i+1], Weights: d.Train.Weights}
		if validation != nil {
			rows = Join(rows, Rows{Targets: validation[i : i+1], Weights: d.Validation.Weights})
		}
		return Learn(&Dataset{Train: rows, Scale: true}).Targets[0], rows.Targets[0]
	}
	e := Encoding{Source: d.Source}
	for i := range d.Train.Inputs {
		f, c := learn(d.Train.Inputs, d.Validation.Inputs, i)
		if f.IsNumber() {
			f.makeRobust(c.Numbers, Linear, 0)
		}
		e.Inputs = append(e.Inputs, f)
	}
	for i := range d.Train.Targets {
		f, c := learn(d.Train.Targets, d.Validation.Targets, i)
		f.Least = leastPrediction(c)
		e.Targets = append(e.Targets, f)
	}
	return e
}

// Sample copies at most n rows, evenly spaced.
func (r Rows) Sample(n int) Rows {
	picked := make([]int, min(n, r.Len()))
	for i := range picked {
		picked[i] = i * r.Len() / len(picked)
	}
	return r.Select(picked)
}

// makeRobust centres and scales by figures that a few wild values do not move.
func (f *Field) makeRobust(values []float64, style Style, ramps int) {
	bounds, sorted := trustedSample(values)
	hasGaps := slices.ContainsFunc(values, func(x float64) bool { return math.IsNaN(x) || bounds.IsWild(x) })
	f.Flagged = hasGaps && style != Ordered
	if style == Robust || style == Piecewise {
		f.Type = RobustNumber
	}
	if len(sorted) == 0 {
		return
	}
	if !math.IsInf(bounds.Low, 0) || !math.IsInf(bounds.High, 0) {
		f.Trusted = []float64{max(bounds.Low, -math.MaxFloat64), min(bounds.High, math.MaxFloat64)}
	}
	f.Center = sorted[len(sorted)/2]
	f.Fill = f.Center
	if spread := robustSpread(sorted, style); f.Spread > 0 && spread > 0 && !math.IsInf(spread+1/spread, 0) {
		f.Spread = spread
	}
	if hasGaps && style == Ordered {
		f.Spread = cmp.Or(f.Spread, math.Abs(f.Center), 1) // a constant still differs from a missing value
		f.Fill = sorted[0] - f.Spread
	}
	if ramps > 1 {
		f.squash(sorted, sorted)
		f.Knots = knots(sorted, ramps)
	}
}

// robustSpread is the distance between the quartiles, but at least a quarter of the deviation, for columns in which
// one value fills most rows. Two values are 1 apart, as two categories are.
func robustSpread(sorted []float64, style Style) float64 {
	_, deviation := carefulMoments(sorted, Rows{})
	low, high := sorted[0], sorted[len(sorted)-1]
	switch {
	case style == Linear:
		return deviation
	case !slices.ContainsFunc(sorted, func(x float64) bool { return x != low && x != high }):
		return high - low
	}
	return max(sorted[len(sorted)*3/4]-sorted[len(sorted)/4], deviation/4)
}

// knots are quantiles. Where repeated values leave too few, quantiles of the distinct values make up the number.
func knots(sorted []float64, ramps int) []float64 {
	const narrowest = 1e-3 // ramp that float32 still follows
	pick := func(from []float64, parts int, picked []float64) []float64 {
		for i := range parts + 1 {
			picked = append(picked, from[(len(from)-1)*i/parts])
		}
		slices.Sort(picked)
		kept := picked[:1]
		for _, x := range picked {
			if x-kept[len(kept)-1] >= narrowest {
				kept = append(kept, x)
			}
		}
		return kept
	}
	picked := pick(sorted, ramps, nil)
	if spare := ramps + 1 - len(picked); spare > 0 {
		picked = pick(slices.Compact(sorted), spare+1, picked)
	}
	if len(picked) < 3 {
		return nil
	}
	return picked
}
