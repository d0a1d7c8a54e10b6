package methods

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// SNGL is simplified natural gradient learning, with a Fisher block of units × units for each layer (eqs. 37, 38 and 44).
var SNGL = learn.Method{
	Name: "sngl", Version: 1,
	Keys:     []learn.Key{learn.Rate, learn.Damping, learn.Batch, learn.Momentum, learn.EffectiveRate},
	Defaults: snglDefaults,
	Memory: func(net mlp.Network) (bytes float64) {
		for _, l := range net {
			bytes += 8 * float64(l.Units) * float64(l.Units)
		}
		return bytes
	},
	MemoryLimit: 2e8, // each shard has the blocks once more
	New:         newSNGL,
}

func snglDefaults(shape learn.Shape) learn.Settings {
	s := learn.Settings{Rate: 0.2 / shape.StepRows(), Cools: true, Prior: 0.001}
	if shape.Prior != nil {
		s.Prior = *shape.Prior
	}
	s.Damping = s.Prior // eq. 44
	if output := shape.Net.Output().Activation; shape.Exact && shape.Batch == nil && (output == mlp.Tanh || output == mlp.Logistic) {
		s.Rate = min(0.2, 6.4/shape.StepRows()) // the paper's, for its 32 rows; bounded outputs can stand it
		s.Anneal = 2.5 * s.Rate
	}
	return s
}

type sngl struct {
	descent
	score  *learn.Score[float64]
	layers []snglLayer
}

type snglLayer struct {
	*dampedMatrix
	sums learn.Sums[float64] // whose first is the matrix's memory
}

func newSNGL(p *problem, weights []float64) optimizer {
	s := &sngl{descent: newDescent(p, weights)}
	s.score = learn.NewScore(p, s.addTerms)
	for _, l := range p.Net {
		sums := learn.NewSums[float64](p.BatchShards(), l.Units*l.Units)
		s.layers = append(s.layers, snglLayer{newDampedMatrix(kernel.View(l.Units, l.Units, sums[0])), sums})
	}
	return s
}

func (s *sngl) Epoch(at learn.Controls) (converged bool, err error) {
	for batch := range s.Batches(at.Epoch) {
		s.step(at, batch)
	}
	return false, nil
}

func (s *sngl) step(at learn.Controls, batch learn.Rows[float64]) {
	for _, layer := range s.layers {
		layer.sums.Clear()
	}
	score := s.score.Of(s.weights, batch)
	for i, layer := range s.layers {
		sum := layer.sums.Total(0, len(layer.Data))
		kernel.Scale(sum, 1/max(batch.Total()-1, 1), sum)
		layer.factorise(at.Damping) // eq. 44
		part := mlp.Part(s.Net, score, i)
		for input := range part.Rows {
			kernel.Solve(layer.factor, part.Row(input)) // eq. 38
		}
	}
	s.move(at.Rate, score)
}

// addTerms adds a block's terms of eq. 37.
func (s *sngl) addTerms(b *block) {
	for i, l := range s.Net {
		inputs, deltas := b.Inputs(i), b.Deltas(i)
		for r := range deltas.Rows {
			// A delta holds its row's count, and so its square holds it once too often.
			if count := b.Rows.Count(r); count > 0 {
				size := kernel.Dot(inputs.Row(r), inputs.Row(r)) + float64(l.Fan()-l.Inputs)
				kernel.Scale(deltas.Row(r), math.Sqrt(size/count), deltas.Row(r))
			}
		}
		kernel.GramAdd(kernel.View(l.Units, l.Units, s.layers[i].sums[b.Shard]), deltas, 0, l.Units)
	}
}

// Adapt lowers the default rate with the errors of numbers. The Fisher matrix shrinks with their
// squares, so the steps would otherwise grow until they diverged.
func (s *sngl) Adapt(at learn.Controls, last learn.Reading) learn.Controls {
	if s.Cools && s.Anneal == 0 && s.Units != nil && at.Epoch > 1 {
		at.Rate *= min(1, 5*(last.TrainVariance+at.Damping))
	}
	return at
}

func (s *sngl) LeastGain() float64 {
	largest := 0.0
	for _, layer := range s.layers {
		largest = max(largest, layer.largestEigenvalue())
	}
	return 1 / largest
}
