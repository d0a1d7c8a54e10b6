package model

import (
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A firstLayer is a network's first layer, laid out for computing. What a column's ramps add to a unit's sum is a polyline in the
// column's squashed feature, and looking that up takes two steps where computing and weighing the ramps takes one for each.
type firstLayer struct {
	fields     data.Fields            // without the ramps that became polylines
	weights    kernel.Matrix[float64] // a row for each of their features
	bias       []float64
	activation Activation
	polylines  []*kernel.Polylines
	squashed   []int // the feature that each of those reads
}

func (l Layer) asFirst(fields data.Fields) firstLayer {
	first := firstLayer{fields: slices.Clone(fields), bias: l.biases(), activation: l.Activation}
	left := kernel.View(l.Inputs, l.Units, mlp.AppendLayer(nil, kernel.View(l.Units, l.Inputs, l.Weights), nil))
	var kept []float64
	for i, f := range fields {
		own := left.RowRange(0, f.Width())
		left = left.RowRange(own.Rows, left.Rows)
		if ramps := len(f.Knots) - 1; f.Type == data.RobustNumber && ramps > 0 && len(f.Knots) <= kernel.MostKnots {
			first.polylines = append(first.polylines, polylinesOf(f, own.RowRange(own.Rows-ramps, own.Rows)))
			first.squashed = append(first.squashed, len(kept)/l.Units)
			first.fields[i].Knots, own = nil, own.RowRange(0, own.Rows-ramps)
		}
		kept = append(kept, own.Data...)
	}
	first.weights = kernel.View(len(kept)/l.Units, l.Units, kept)
	return first
}

// polylinesOf takes a row of weights for each ramp. At a knot, the ramps before it have risen and the others have not.
func polylinesOf(f data.Field, weights kernel.Matrix[float64]) *kernel.Polylines {
	features, values := f.Features(), kernel.New[float64](len(f.Knots), weights.Cols)
	ramps := features[len(features)-weights.Rows:]
	for i, ramp := range ramps {
		kernel.AddScaled(values.Row(0), -ramp.Offset*ramp.Gain, weights.Row(i))
	}
	for i, ramp := range ramps {
		copy(values.Row(i+1), values.Row(i))
		kernel.AddScaled(values.Row(i+1), ramp.Gain, weights.Row(i))
	}
	return kernel.NewPolylines(f.Knots, values)
}

// start gives the layer's function for one goroutine.
func (l firstLayer) start() featureFunc {
	var sums, scratch kernel.Matrix[float64]
	pieces := make([]uint8, encodedRows)
	return func(features kernel.Matrix[float64]) kernel.Matrix[float64] {
		sums.Resize(features.Rows, l.weights.Cols)
		kernel.Affine(sums, features, l.weights, l.bias)
		for i, p := range l.polylines {
			p.AddTo(sums, features, l.squashed[i], pieces)
		}
		mlp.Activate(l.activation, sums, &scratch)
		return sums
	}
}
