package optim

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// lm is Levenberg and Marquardt's method: natural gradient with the full Fisher matrix, damped until a step succeeds.
type lm struct {
	fullBatch
	fisher      *fisher
	terms       *gaussNewton
	move, trial []float64
	reach       []float64 // as in Task
	stiffness   stiffness[float64]
}

func newLM(f fullBatch, reach []float64) *lm {
	l := &lm{fullBatch: f, reach: reach, stiffness: make([]float64, len(f.weights)), fisher: newFisher(square(f.net)), move: make([]float64, len(f.weights)), trial: make([]float64, len(f.weights))}
	l.terms = newGaussNewton(&l.fullBatch, l.fisher.Matrix)
	return l
}

// stretch goes between the weights and the coordinates in which the damping is the same for all.
func (l *lm) stretch(v []float64) {
	if l.reach != nil {
		kernel.MulElem(v, v, l.reach)
	}
}

// cost is the objective with the adaptive prior, which LM has only where it goes on from EKFAC.
func (l *lm) cost(weights []float64, shrink float64) float64 {
	cost := l.objective(l.measure(l.rows, weights), weights)
	for i, stiffness := range l.stiffness {
		cost += float64(shrink * stiffness / 2 * weights[i] * weights[i])
	}
	return cost
}

func (l *lm) epoch(s Controls) outcome {
	l.stiffness.weigh(l.net, l.weights)
	current, score := l.cost(l.weights, s.Shrink), l.score(l.weights, l)
	clear(l.fisher.Data)
	l.terms.add()
	l.fisher.AddDiagonal(l.prior)
	for i, stiffness := range l.stiffness {
		l.fisher.Row(i)[i] += float64(s.Shrink * stiffness)
		score[i] -= float64(s.Shrink * stiffness * l.weights[i])
	}
	l.stretch(score)
	for i, reach := range l.reach {
		l.stretch(l.fisher.Row(i))
		kernel.Scale(l.fisher.Row(i), reach, l.fisher.Row(i))
	}
	for damping, growth := s.Damping, 2.0; ; growth *= 2 {
		l.fisher.factorise(damping)
		damping = l.fisher.damping
		copy(l.move, score)
		kernel.Solve(l.fisher.factor, l.move)
		promised := (kernel.Dot(l.move, score) + float64(damping*kernel.Dot(l.move, l.move))) / 2
		if !(promised > 0x1p-53*current) || l.pause() {
			return outcome{converged: true, damping: s.Damping}
		}
		l.stretch(l.move)
		copy(l.trial, l.weights)
		kernel.AddScaled(l.trial, 1, l.move)
		if gain := (current - l.cost(l.trial, s.Shrink)) / promised; gain > 0 {
			copy(l.weights, l.trial)
			// Nielsen's rule: the better the quadratic model held, the less damping.
			surplus := float64(2*gain) - 1
			return outcome{damping: damping * max(1.0/3, 1-float64(surplus*surplus*surplus))}
		}
		damping = math.Max(damping*growth, 1e-14*l.fisher.meanDiagonal())
	}
}
