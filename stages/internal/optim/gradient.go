package optim

import (
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// fullBatch is what the methods share that see all rows before each step.
type fullBatch struct {
	*problem[float64]
	weights, flipped []float64
	scores           partials[float64]
}

func newFullBatch(p *problem[float64], weights []float64) fullBatch {
	return fullBatch{p, weights, make([]float64, len(weights)), newPartials[float64](p.sweepShards(p.rows), len(weights))}
}

func (f *fullBatch) model() []float64 { return f.weights }
func (f *fullBatch) state() [][]byte  { return [][]byte{memoryOf(f.weights)} }

// score is g − αθ of Bastian, Gunther and Moon's eq. 43, where g is the sum over the rows. The visitor must call f.visit.
func (f *fullBatch) score(weights []float64, v visitor[float64]) []float64 {
	mlp.Flip(f.net, f.flipped, weights)
	f.scores.clear()
	f.sweep(f.rows, weights, v)
	score := f.scores.sum(0, len(weights))
	kernel.AddScaled(score, -f.prior, weights)
	return score
}

func (f *fullBatch) visit(shard int, b *bench[float64], block Rows[float64]) {
	b.Backward(f.flipped, block.Targets, block.Counts)
	b.AddScore(f.scores[shard])
}

// ogl is ordinary gradient learning.
type ogl struct{ fullBatch }

func (o *ogl) epoch(s Controls) outcome {
	kernel.AddScaled(o.weights, s.Rate, o.score(o.weights, o))
	return outcome{}
}

func (o *ogl) leastGain() float64 { return 1 }
