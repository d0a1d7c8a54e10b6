// Package methods holds the built-in methods of training, each in a file of its own.
//
// Equations are numbered as in Bastian, Gunther and Moon, "A Simplified Natural Gradient Learning Algorithm" (2011).
package methods

import (
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
)

// All lists the methods.
func All() []learn.Method { return []learn.Method{EKFAC, LM, OGL, SNGL, ANGL, Adam, LBFGS} }

// The types of the methods that work in float64.
type (
	problem   = learn.Problem[float64]
	optimizer = learn.Optimizer[float64]
	block     = learn.Block[float64]
	matrix    = kernel.Matrix[float64]
)

// A descent moves weights along directions, with Polyak's momentum if that is set.
type descent struct {
	*problem
	weights, velocity []float64
}

func newDescent(p *problem, weights []float64) descent {
	d := descent{problem: p, weights: weights}
	if p.Momentum > 0 {
		d.velocity = make([]float64, len(weights))
	}
	return d
}

func (d *descent) move(rate float64, direction []float64) {
	if d.velocity != nil {
		kernel.Combine(d.Momentum, d.velocity, 1, direction)
		direction = d.velocity
	}
	kernel.AddScaled(d.weights, rate, direction)
}

func (d *descent) Weights() []float64 { return d.weights }

func (d *descent) Checkpoint(s *learn.State) { learn.Vectors(s, d.weights, d.velocity) }
