package smlp

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A fit has settled when its gains fall below settledGain, or below a share
	// of its distance from a perfect fit where that is very small or very large.
	settledGain, leastShare, mostShare = 0.01, 1e-4, 1e-3
	// A fit is given up after this many iterations in a row that are too slow for its goal.
	slowIterations = 3

	// sparsify ends calmSteps after the last connection has vanished, or at maxSparsifySteps.
	calmSteps, maxSparsifySteps = 4, 40
	// A connection has vanished when what it adds to its unit, squared and summed over the rows, is below this.
	vanished = 0.1

	// prune gives a few connections a short fit each, unless they are foreseen to cost several times their price.
	pruneTries, pruneIterations, pruneHope = 3, 10, 2
	// thin ends after so many connections have proved stronger than foreseen.
	thinDoubts = 3
)

// settle fits the loaded model well enough to compare it with others. It gives
// up once the iterations left would not, at their pace, bring the misfit down to goal.
func (f *fitter) settle(iterations int, goal float64) Fit {
	s, slow := f.scorer(), 0
	s.recall()
	var pace pace
	for ; iterations > 0 && !pace.stalled() && slow < slowIterations; iterations-- {
		gain := s.advance()
		pace.record(gain, min(max(settledGain, leastShare*f.scale()), mostShare*f.scale()))
		if slow++; f.misfit-gain*float64(iterations) < goal {
			slow = 0
		}
	}
	return f.result()
}

// sparsify drives the weak connections of p to 0 and removes them, all in one
// fit. Each step takes the prior on a weight w as strength/w², which amounts to
// a penalty on log|w|: a connection lasts if Wald's statistic is above about
// four times the strength (the adaptive ridge).
func (f *fitter) sparsify(p *Perceptron, strength float64) {
	f.load(p)
	s := f.scorer()
	for steps, calm := 0, 0; steps < maxSparsifySteps && calm < calmSteps; steps, calm = steps+1, calm+1 {
		if f.dropVanished() {
			f.load(p)
			calm, s.Streak = 0, 0
		}
		for i, at := range f.free {
			if w := p.Weights[at]; p.Links[at] == Present {
				f.precision[i] = p.Prior + strength/(w*w)
			}
		}
		s.Reuses = 0 // the prior has changed
		s.advance()
	}
	f.dropVanished()
}

// dropVanished removes the connections that hardly move their unit, and reports whether there were any.
func (f *fitter) dropVanished() bool {
	p, dropped := f.model, false
	for _, at := range f.free {
		size := p.Weights[at] * p.Weights[at] * f.data.Rows
		if feature := p.Locate(at).Feature; feature != None {
			size *= f.data.power[feature]
		}
		if p.Links[at] == Present && size < vanished {
			p.disconnect(at)
			dropped = true
		}
	}
	return dropped
}

// withoutIdleUnits drops the units that have no connections left.
func withoutIdleUnits(p *Perceptron) *Perceptron {
	for unit := p.Units - 1; unit >= 0; unit-- {
		// Without biases, such a unit stands in for the output's.
		if p.Bias && p.mayDrop(unit) && countExisting(p.inputLinks(unit)) == 0 {
			p = withoutUnit(p, unit, 1/(1+exp(-p.Weights[p.At(unit, p.Features)])))
		}
	}
	return p
}

// A weakness is a connection with the loss of objective that its removal is foreseen to bring.
type weakness struct {
	free        int // its place among the fitted weights
	loss, price float64
}

// A posterior is the Gaussian that approximates the objective about a fit.
type posterior struct {
	free       []int
	covariance matrix
}

func (f *fitter) posterior() posterior {
	f.information(&f.fisher, basis{weights: f.free})
	addDiagonal(f.fisher, f.precision)
	f.remember(f.free)
	return posterior{f.free, invert(factorSingular(f.fisher, scoreRidge))}
}

// weakest lists p's removable connections by Wald's statistic, those that fall shortest of their price first.
func (g posterior) weakest(p *Perceptron, c prices) []weakness {
	var list []weakness
	prices := c.tariff(p)
	for i, at := range g.free {
		if p.Links[at] == Present {
			loss := ratio(p.Weights[at]*p.Weights[at], 2*g.covariance.Row(i)[i])
			list = append(list, weakness{i, loss, prices.of(at)})
		}
	}
	slices.SortStableFunc(list, func(a, b weakness) int { return cmp.Compare(a.loss-a.price, b.loss-b.price) })
	return list
}

// without gives two starts for p less one fitted weight: with the others moved to make up for it, and
// as they were, since on nearly separable data the Fisher matrix can point far astray.
func (g posterior) without(p *Perceptron, free int) []*Perceptron {
	moved, plain, shift := p.Clone(), p.Clone(), g.covariance.Row(free)
	scale := ratio(p.Weights[g.free[free]], shift[free])
	for i, at := range g.free {
		if p.Links[at].Exists() {
			moved.Weights[at] -= scale * shift[i]
		}
	}
	moved.disconnect(g.free[free])
	plain.disconnect(g.free[free])
	if !moved.tractable() {
		return []*Perceptron{plain}
	}
	return []*Perceptron{moved, plain}
}

// fix conditions the posterior on one weight's value.
func (g posterior) fix(free int) { eliminate(g.covariance, free) }

// loadWithout loads p less one fitted weight, from the better start.
func (f *fitter) loadWithout(p *Perceptron, free int, g posterior) {
	var best Fit
	for _, start := range slices.Backward(g.without(p, free)) {
		f.load(withoutIdleUnits(start))
		if best.Perceptron == nil || f.loss() < best.loss() {
			best = f.result()
		}
	}
	if f.model != best.Perceptron {
		f.load(best.Perceptron)
	}
}

// thin removes, one after another, the connections that cost less than their
// price even before a new fit, and reports whether there were any.
func (f *fitter) thin(fit Fit, g posterior, c prices) (_ *Perceptron, thinned bool) {
	p, loss := fit.Perceptron, fit.loss()
	var needed []int
	for len(needed) < thinDoubts && f.ctx.Err() == nil {
		weak := slices.DeleteFunc(g.weakest(p, c), func(w weakness) bool { return slices.Contains(needed, w.free) })
		if len(weak) == 0 || weak[0].loss > weak[0].price {
			break
		}
		cheap := func(start *Perceptron) bool {
			f.loadWith(start, false)
			return f.loss() < loss+weak[0].price
		}
		if !slices.ContainsFunc(g.without(p, weak[0].free), cheap) {
			needed = append(needed, weak[0].free)
			continue
		}
		p, loss = f.model, f.loss()
		g.fix(weak[0].free)
	}
	return p, p != fit.Perceptron
}

// prune removes some of a fit's weakest connections, if that costs less log-likelihood than their price.
// Where none is plainly useless, it gives a few of them a short fit each.
func (f *fitter) prune(fit Fit, c prices, tries int) (_ Fit, pruned bool) {
	f.resume(fit)
	g := f.posterior()
	if p, thinned := f.thin(fit, g, c); thinned {
		f.load(withoutIdleUnits(p))
		return f.settle(pruneIterations, math.Inf(1)), true
	}
	weak := g.weakest(fit.Perceptron, c)
	for _, w := range weak[:min(len(weak), tries)] {
		if w.loss > pruneHope*w.price {
			break
		}
		f.loadWithout(fit.Perceptron, w.free, g)
		goal := fit.misfit + c.of(fit.Perceptron) - c.of(f.model)
		if next := f.settle(pruneIterations, goal); next.misfit < goal {
			return next, true
		}
	}
	return fit, false
}
