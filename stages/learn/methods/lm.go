package methods

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// LM is natural gradient with the full Fisher matrix, damped until a step succeeds (Marquardt, "An Algorithm for Least-Squares
// Estimation of Nonlinear Parameters", 1963, with the rule of Nielsen, "Damping Parameter in Marquardt's Method", 1999).
var LM = learn.Method{
	Name: "lm", Version: 1,
	Keys:     []learn.Key{learn.Damping},
	Defaults: func(shape learn.Shape) learn.Settings { return learn.Settings{Damping: 0.03 * shape.Total} },
	Memory:   fullFisherBytes, MemoryLimit: fullFisherLimit,
	Work: func(net mlp.Network, rows int, _ learn.Settings) float64 { return learn.FisherWork(net, rows) },
	New: func(p *problem, weights []float64) optimizer {
		n := len(weights)
		return &lm{
			problem: p, weights: weights, damping: p.Damping, score: learn.NewScore(p, nil), fisher: learn.NewFisher(p),
			curvature: newFullFisher(p.Net), prior: make([]float64, n), move: make([]float64, n), trial: make([]float64, n),
		}
	},
}

type lm struct {
	*problem
	weights []float64
	damping float64 // for the next epoch

	score       *learn.Score[float64]
	fisher      *learn.Fisher
	curvature   *dampedMatrix
	prior       adaptivePrior[float64]
	move, trial []float64
}

func (l *lm) Weights() []float64 { return l.weights }

func (l *lm) Checkpoint(s *learn.State) {
	learn.Vectors(s, l.weights)
	s.Floats(&l.damping)
}

func (l *lm) Adapt(at learn.Controls, _ learn.Reading) learn.Controls {
	at.Damping = l.damping
	return at
}

// stretch goes between the weights and the coordinates in which the damping is the same for all.
func (l *lm) stretch(v []float64) {
	if l.Reach != nil {
		kernel.MulElem(v, v, l.Reach)
	}
}

// cost includes the adaptive prior, which LM has only where it goes on from EKFAC.
func (l *lm) cost(weights []float64, shrink float64) float64 {
	cost := l.Cost(l.Measure(weights, l.Rows), weights)
	for i, precision := range l.prior {
		cost += float64(shrink * precision / 2 * weights[i] * weights[i])
	}
	return cost
}

// approximate sets the curvature and gives the score: the cost's quadratic model, in the coordinates of stretch.
func (l *lm) approximate(shrink float64) (score []float64) {
	score = l.score.Of(l.weights, l.Rows)
	clear(l.curvature.Data)
	l.fisher.Add(l.curvature.Matrix, l.weights)
	l.curvature.AddDiagonal(l.Prior)
	for i, precision := range l.prior {
		l.curvature.Row(i)[i] += float64(shrink * precision)
		score[i] -= float64(shrink * precision * l.weights[i])
	}
	l.stretch(score)
	for i, reach := range l.Reach {
		l.stretch(l.curvature.Row(i))
		kernel.Scale(l.curvature.Row(i), reach, l.curvature.Row(i))
	}
	return score
}

func (l *lm) Epoch(at learn.Controls) (converged bool, err error) {
	l.damping = at.Damping
	l.prior.fit(l.Net, l.weights)
	current, score := l.cost(l.weights, at.Shrink), l.approximate(at.Shrink)
	for damping, growth := at.Damping, 2.0; ; growth *= 2 {
		l.curvature.factorise(damping)
		damping = l.curvature.damping
		copy(l.move, score)
		kernel.Solve(l.curvature.factor, l.move)
		promised := (kernel.Dot(l.move, score) + float64(damping*kernel.Dot(l.move, l.move))) / 2
		if !(promised > 0x1p-53*current) || l.Pause() {
			return true, nil
		}
		l.stretch(l.move)
		copy(l.trial, l.weights)
		kernel.AddScaled(l.trial, 1, l.move)
		if gain := (current - l.cost(l.trial, at.Shrink)) / promised; gain > 0 {
			copy(l.weights, l.trial)
			// Nielsen's rule: the better the quadratic model held, the less damping.
			surplus := float64(2*gain) - 1
			l.damping = damping * max(1.0/3, 1-float64(surplus*surplus*surplus))
			return false, nil
		}
		damping = math.Max(damping*growth, 1e-14*l.curvature.meanDiagonal())
	}
}
