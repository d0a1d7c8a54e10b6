package ensemble

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

type matrix = kernel.Matrix[float64]

// mostHeldOut rows settle a few weights and a tail's quantile well enough.
const mostHeldOut = 20_000

// heldOut is the validation rows of all folds, with what each candidate predicts for them from its models of that fold.
type heldOut struct {
	encoding data.Encoding // the ensemble's
	// partial lists the folds that lack some rows, as all but the last of those in time order do.
	partial []pipeline.Label
	rows    data.Rows
	classes []int32 // nil for numbers
	// targets and predictions have a row for each row: of probabilities, or of the numbers as the encoding has them.
	targets     matrix
	predictions []matrix
}

func holdOut(ctx context.Context, node *pipeline.Node, candidates []candidate) (*heldOut, error) {
	h, folds := &heldOut{}, node.Gathered(dataInput)
	var sets []data.Rows
	var sizes []int
	for i, fold := range folds {
		d, err := parts.Dataset.Get(fold)
		if err != nil {
			return nil, err
		}
		tame, _ := d.WithoutWildTargets()
		sets = append(sets, tame.Validation.Sample(mostHeldOut/len(folds)))
		sizes = append(sizes, d.Train.Len()+d.Validation.Len())
		if i == len(folds)-1 { // of folds in time order, the only one with every row
			h.encoding = data.Outline(tame)
		}
	}
	for i, size := range sizes {
		if fold, _ := folds[i].Point.Label(parts.FoldAxis); size < sizes[len(sizes)-1] {
			h.partial = append(h.partial, fold)
		}
	}
	h.rows, h.predictions = data.Join(sets...), make([]matrix, len(candidates))
	width := h.encoding.Targets.Width()
	for i, c := range candidates {
		for _, m := range c.members {
			if err := m.FitsWithin(h.encoding); err != nil {
				return nil, misfit(c, err)
			}
		}
		h.predictions[i] = kernel.New[float64](h.rows.Len(), width)
		first := 0
		for k, rows := range sets {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			fold, _ := folds[k].Point.Label(parts.FoldAxis)
			if err := h.predict(h.predictions[i].RowRange(first, first+rows.Len()), c, fold, rows, node.Cores()); err != nil {
				return nil, err
			}
			first += rows.Len()
		}
	}
	h.targets = kernel.View(h.rows.Len(), width, data.Encode[float64](h.encoding.Targets, h.rows.Targets))
	if h.encoding.Classes() != nil && h.rows.Len() > 0 {
		h.classes = h.encoding.Targets[0].Indexes(h.rows.Targets[0])
	}
	return h, nil
}

// predict sets into to the mean of what a candidate's models of one fold make of its validation rows.
func (h *heldOut) predict(into matrix, c candidate, fold pipeline.Label, rows data.Rows, cores int) error {
	if rows.Len() == 0 {
		return nil
	}
	members := slices.DeleteFunc(slices.Clone(c.members), func(m member) bool { return m.fold != fold })
	if len(members) == 0 {
		return fmt.Errorf("%s has no model for fold %s of the dataset: the models and the ensemble need the same data", c.name, fold)
	}
	own := model.Model{Encoding: h.encoding, Body: combine([]candidate{{members: members}}, []float64{1})}
	p, err := own.Predictor().Predict(rows.Inputs, cores)
	if err != nil {
		return misfit(c, err)
	}
	if p.Probabilities == nil {
		data.EncodeInto(into.Data, into.Stride, h.encoding.Targets, p.Targets)
	}
	for class, column := range p.Probabilities {
		for row, probability := range column.Numbers {
			into.Row(row)[class] = probability
		}
	}
	return nil
}

func (h *heldOut) mean(weights []float64) matrix {
	mean := kernel.New[float64](h.targets.Rows, h.targets.Cols)
	for i, weight := range weights {
		kernel.AddScaled(mean.Data, weight, h.predictions[i].Data)
	}
	return mean
}

func (h *heldOut) average(value func(row int) float64) float64 {
	return model.Trial{Rows: h.rows}.Mean(value)
}

// figure is the log loss of predictions, or their root mean squared error in the targets' units.
func (h *heldOut) figure(predictions matrix) float64 {
	if h.classes != nil {
		return h.logLoss(h.likelihoods(predictions))
	}
	total := 0.0
	for i, f := range h.encoding.Targets {
		squares := h.average(func(row int) float64 {
			miss := predictions.Row(row)[i] - h.targets.Row(row)[i]
			return miss * miss
		})
		total = math.Hypot(total, f.Spread*math.Sqrt(squares))
	}
	return total / math.Sqrt(float64(predictions.Cols))
}

// likelihoods gives the probability of each row's true class.
func (h *heldOut) likelihoods(predictions matrix) []float64 {
	likelihoods := make([]float64, predictions.Rows)
	for row, class := range h.classes {
		likelihoods[row] = max(predictions.Row(row)[class], model.LeastProbability)
	}
	return likelihoods
}

// logLoss overwrites the likelihoods.
func (h *heldOut) logLoss(likelihoods []float64) float64 {
	kernel.Log(likelihoods, likelihoods)
	return h.average(func(row int) float64 { return -likelihoods[row] })
}
