package ensemble

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/boost"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/model"
)

const (
	leastIntervalRows = 10
	// mostScaleRows shape the scale, and mostErrors are kept: enough for an interval of 99.9%.
	mostScaleRows = 6000
	mostErrors    = 1999
	// sizeOffset times the median error is added to each before its logarithm is taken, or errors near 0 would rule the fit.
	sizeOffset = 0.25
)

// interval fits the size of the held-out errors. Each half of the rows has trees of its own, which scale the errors of
// the other half, and the model keeps the mean of the two.
func (h *heldOut) interval(ctx context.Context, mean matrix, node *pipeline.Node) (*model.Interval, error) {
	if h.rows.Len() < leastIntervalRows {
		return nil, nil
	}
	rows, misses := h.errorSizes(mean)
	var halves [2][]int
	for i, row := range node.Rand("halves").Perm(rows.Len()) {
		halves[i%2] = append(halves[i%2], row)
	}
	settings := boost.Defaults()
	settings.Trees, settings.Depth, settings.LearningRate, settings.Prior = 100, 3, 0.15, 20
	var scales [2]*model.Model
	var sizes [2]model.Prediction
	var faults [2]error
	crew.Each(2, func(half int) {
		own, other := halves[half], halves[1-half]
		few := min(len(own), len(other), mostScaleRows/2)
		d := &data.Dataset{Train: rows.Select(own[:few]), Validation: rows.Select(other[:few]), Scale: true}
		scales[half], _, faults[half] = settings.Fit(ctx, d, node.Rand(pipeline.Weights), nil)
		if faults[half] == nil {
			sizes[half], faults[half] = scales[half].Predictor().Predict(rows.Select(other).Inputs, 1)
		}
	})
	if err := cmp.Or(faults[:]...); err != nil {
		return nil, err
	}
	v := &model.Interval{Scale: &model.Model{
		Encoding: data.Learn(&data.Dataset{Train: rows, Scale: true}),
		Body:     model.Ensemble{Members: scales[:], Weights: []float64{0.5, 0.5}},
	}}
	for target, miss := range misses {
		var errors []float64
		for half, p := range sizes {
			size := p.Targets[target].Numbers
			kernel.Exp(size, size)
			for i, row := range halves[1-half] {
				errors = append(errors, miss[row]/size[i])
			}
		}
		v.Errors = append(v.Errors, quantiles(errors, mostErrors))
	}
	return v, nil
}

// errorSizes gives rows whose inputs are the ensemble's and its predictions, and whose targets are the logarithms of
// the errors' sizes. It also gives the errors themselves, which are of the logarithm where the members fit one.
func (h *heldOut) errorSizes(mean matrix) (rows data.Rows, misses [][]float64) {
	rows.Inputs = slices.Clone(h.rows.Inputs)
	for i, f := range h.encoding.Targets {
		n := h.rows.Len()
		predicted, miss, size := make([]float64, n), make([]float64, n), make([]float64, n)
		for row := range predicted {
			predicted[row] = f.Decode(mean.Row(row)[i])
		}
		unit := model.ErrorUnit(h.encoding, f.Name)
		truth := unit.Modelled(h.rows.Targets[i].Numbers)
		for row, estimate := range unit.Modelled(predicted) {
			miss[row] = truth[row] - estimate
			size[row] = math.Abs(miss[row])
		}
		spread := f.Spread
		if unit.Log {
			spread = 1
		}
		offset := max(sizeOffset*quantiles(slices.Clone(size), 1)[0], 1e-9*spread, 1e-300)
		for row := range size {
			size[row] += offset
		}
		kernel.Log(size, size)
		rows.Inputs = append(rows.Inputs, data.Numbers(f.Name, predicted))
		rows.Targets = append(rows.Targets, data.Numbers(model.ScaleName(f.Name), size))
		misses = append(misses, miss)
	}
	return rows, misses
}

// quantiles sorts the values, and keeps at most n that part them evenly.
func quantiles(values []float64, n int) []float64 {
	slices.Sort(values)
	if len(values) <= n {
		return values
	}
	kept := make([]float64, n)
	for i := range kept {
		kept[i] = values[(i+1)*(len(values)+1)/(n+1)-1]
	}
	return kept
}
