package methods

import (
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// Adam is algorithm 1 of Kingma and Ba, "Adam: A Method for Stochastic Optimization" (2015), with their betas.
var Adam = learn.Method{
	Name: "adam", Version: 1,
	Keys: []learn.Key{learn.Rate, learn.Batch, learn.Momentum, learn.Beta2, learn.Average},
	Defaults: func(learn.Shape) learn.Settings {
		return learn.Settings{Rate: 0.003, Batch: 128, Momentum: 0.9, Beta2: 0.999, Average: true}
	},
	Memory: func(net mlp.Network) float64 { return 4 * 3 * float64(net.Size()) },
	New:    newAdam[float64], NewSingle: newAdam[float32],
}

const adamSpan = 8

type adam[T kernel.Float] struct {
	*moments[T]
	updateJob learn.Job
}

func newAdam[T kernel.Float](p *learn.Problem[T], weights []T) learn.Optimizer[T] {
	a := &adam[T]{moments: newMoments(p, weights, adamSpan)}
	a.updateJob = a.updateGroup
	return a
}

func (a *adam[T]) Epoch(at learn.Controls) (converged bool, err error) {
	a.begin(at)
	for batch := range a.Batches(at.Epoch) {
		a.take(batch, a.Momentum)
		a.Do(len(a.groups), a.updateJob)
	}
	return false, nil
}

func (a *adam[T]) updateGroup(_, group int) {
	for layer := range a.Net {
		b := &a.groups[group][layer]
		step := a.score(b)
		a.normalise(step, b, leastSecond)
		a.move(b, step, a.now.Rate)
	}
}
