package optim

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// sngl is simplified natural gradient learning, with a Fisher block of units × units for each layer.
type sngl struct {
	fullBatch
	blocks []fisherBlock
}

type fisherBlock struct {
	*fisher
	sums partials[float64]
}

func newSNGL(f fullBatch) *sngl {
	s := &sngl{fullBatch: f}
	for _, l := range f.net {
		sums := newPartials[float64](len(f.scores), l.Units*l.Units)
		s.blocks = append(s.blocks, fisherBlock{newFisher(kernel.View(l.Units, l.Units, sums[0])), sums})
	}
	return s
}

func (s *sngl) epoch(at Controls) outcome {
	for _, block := range s.blocks {
		block.sums.clear()
	}
	score := s.score(s.weights, s)
	for layer, block := range s.blocks {
		sum := block.sums.sum(0, len(block.Data))
		kernel.Scale(sum, 1/max(s.rows.total()-1, 1), sum)
		block.factorise(at.Damping) // eq. 44
		for input, g := 0, mlp.Part(s.net, score, layer); input < g.Rows; input++ {
			kernel.Solve(block.factor, g.Row(input)) // eq. 38
		}
	}
	kernel.AddScaled(s.weights, at.Rate, score)
	return outcome{damping: at.Damping}
}

// visit adds the terms of eq. 37.
func (s *sngl) visit(shard int, b *bench[float64], rows Rows[float64]) {
	s.fullBatch.visit(shard, b, rows)
	for layer, l := range s.net {
		inputs, deltas := b.Inputs(layer), b.Deltas(layer)
		for r := range rows.Len() {
			// A delta holds its row's count, and so its square holds it once too often.
			if count := rows.count(r); count > 0 {
				size := kernel.Dot(inputs.Row(r), inputs.Row(r)) + float64(l.Fan()-l.Inputs)
				kernel.Scale(deltas.Row(r), math.Sqrt(size/count), deltas.Row(r))
			}
		}
		kernel.GramAdd(kernel.View(l.Units, l.Units, s.blocks[layer].sums[shard]), deltas, 0, l.Units)
	}
}

func (s *sngl) leastGain() float64 {
	largest := 0.0
	for _, block := range s.blocks {
		largest = max(largest, block.largestEigenvalue())
	}
	return 1 / largest
}
