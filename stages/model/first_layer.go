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
	polylines  []*kernel.Polylines // for each feature, and nil for most
}

func (l Layer) asFirst(fields data.Fields) firstLayer {
	first := firstLayer{fields: slices.Clone(fields), bias: l.biases(), activation: l.Activation}
	left := kernel.View(l.Inputs, l.Units, mlp.AppendLayer(nil, kernel.View(l.Units, l.Inputs, l.Weights), nil))
	var kept []float64
	for i, f := range fields {
		own := left.RowRange(0, f.Width())
		left = left.RowRange(own.Rows, left.Rows)
		var polylines *kernel.Polylines
		if ramps := len(f.Knots) - 1; f.Type == data.RobustNumber && ramps > 0 && len(f.Knots) <= kernel.MostKnots {
			polylines = polylinesOf(f, own.RowRange(own.Rows-ramps, own.Rows))
			first.fields[i].Knots, own = nil, own.RowRange(0, own.Rows-ramps)
		}
		first.polylines = append(append(first.polylines, polylines), make([]*kernel.Polylines, own.Rows-1)...)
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
	var plain, sums, former, scratch kernel.Matrix[float64]
	pieces, zeros := make([]uint8, encodedRows), make([]float64, len(l.bias))
	// weigh sets sums to the bias plus what some features add, from the first on.
	weigh := func(sums *kernel.Matrix[float64], bias []float64, features kernel.Matrix[float64], first int) {
		sums.Resize(features.Rows, len(bias))
		kernel.Affine(*sums, features, l.weights.RowRange(first, first+features.Cols), bias)
		for col, p := range l.polylines[first:][:features.Cols] {
			if p != nil {
				p.AddTo(*sums, features, col, pieces)
			}
		}
	}
	return func(features kernel.Matrix[float64], s *swap) kernel.Matrix[float64] {
		if s == nil {
			weigh(&plain, l.bias, features, 0)
			sums.Resize(plain.Rows, plain.Cols)
			copy(sums.Data, plain.Data)
		} else {
			weigh(&sums, zeros, features.Block(0, features.Rows, s.first, s.first+s.former.Cols), s.first)
			weigh(&former, zeros, s.former, s.first)
			kernel.AddScaled(sums.Data, -1, former.Data)
			kernel.AddScaled(sums.Data, 1, plain.Data)
		}
		mlp.Activate(l.activation, sums, &scratch)
		return sums
	}
}
