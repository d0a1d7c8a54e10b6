package smlp

import (
	"cmp"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

const (
	// A fit has settled when its gains fall below settledGain, or below a share
	// of its distance from a perfect fit where that is very small or very large.
	settledGain, leastShare, mostShare = 0.01, 1e-5, 1e-3
	// A fit is given up after this many iterations in a row that are too slow for its goal.
	slowIterations = 3

	// sparsify ends calmSteps after the last connection has vanished, or at maxSparsifySteps.
	calmSteps, maxSparsifySteps = 4, 40
	// A connection has vanished when what it adds to its unit, squared and summed over the rows, is below this.
	vanished = 0.1

	// prune gives a few connections a short fit each, unless they are foreseen to cost several times their price.
	pruneTries, pruneIterations, pruneHope = 3, 10, 2
)

// settle fits the loaded model well enough to compare it with others. It gives
// up once the iterations left would not, at their pace, bring the misfit down to goal.
func (f *fitter) settle(iterations int, goal float64) Fit {
	s, slow := f.scorer(), 0
	var pace pace
	for ; iterations > 0 && !pace.stalled() && slow < slowIterations; iterations-- {
		gain := s.advance()
		pace.record(gain, min(max(settledGain, leastShare*f.loss()), mostShare*f.loss()))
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
			calm, s.streak = 0, 0
		}
		for i, at := range f.free {
			if w := p.Weights[at]; p.Links[at] == Present {
				f.precision[i] = p.Prior + strength/(w*w)
			}
		}
		s.advance()
	}
	f.dropVanished()
}

// dropVanished removes the connections that hardly move their unit, and reports whether there were any.
func (f *fitter) dropVanished() bool {
	p, dropped := f.model, false
	for _, at := range f.free {
		_, feature := p.Locate(at)
		if w := p.Weights[at]; p.Links[at] == Present && w*w*f.data.power[feature]*f.data.Rows < vanished {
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
	free int // its place among the fitted weights
	loss float64
}

// weakest lists the loaded model's removable connections by Wald's statistic,
// weakest first, with the factor of the Fisher matrix behind it.
func (f *fitter) weakest() ([]weakness, matrix) {
	f.weighRows()
	f.information(&f.fisher, f.gradient, f.free)
	addDiagonal(f.fisher, f.precision)
	factor := factorSingular(f.fisher, 1e-9)
	var list []weakness
	for i, variance := range inverseDiagonal(factor) {
		if at := f.free[i]; f.model.Links[at] == Present {
			list = append(list, weakness{i, f.model.Weights[at] * f.model.Weights[at] / (2 * variance)})
		}
	}
	slices.SortStableFunc(list, func(a, b weakness) int { return cmp.Compare(a.loss, b.loss) })
	return list, factor
}

// severed returns a copy of p without one of its fitted weights, the others
// having moved to make up for it as far as the Fisher matrix can tell.
func severed(p *Perceptron, free int, factor matrix) *Perceptron {
	p, weights := p.Clone(), p.existing()
	shift := make([]float64, len(weights))
	shift[free] = 1
	kernel.Solve(factor, shift)
	scale := p.Weights[weights[free]] / shift[free]
	for i, at := range weights {
		p.Weights[at] -= scale * shift[i]
	}
	p.disconnect(weights[free])
	return p
}

// loadWithout loads p less one fitted weight, from the better of two starts:
// on nearly separable data the Fisher matrix can point far astray.
func (f *fitter) loadWithout(p *Perceptron, free int, factor matrix) {
	plain := p.Clone()
	plain.disconnect(p.existing()[free])
	f.load(withoutIdleUnits(plain))
	if moved := withoutIdleUnits(severed(p, free, factor)); moved.tractable() {
		first := f.result()
		if f.load(moved); !(f.loss() < first.loss()) {
			f.load(first.Perceptron)
		}
	}
}

// prune removes one of a fit's weakest connections, if that costs less log-likelihood than price.
func (f *fitter) prune(fit Fit, price float64) (_ Fit, pruned bool) {
	f.load(fit.Perceptron)
	weak, factor := f.weakest()
	for _, w := range weak[:min(len(weak), pruneTries)] {
		if w.loss > pruneHope*price {
			break
		}
		f.loadWithout(fit.Perceptron, w.free, factor)
		goal := fit.misfit + price*float64(fit.Parameters()-f.model.Parameters())
		if next := f.settle(pruneIterations, goal); next.misfit < goal {
			return next, true
		}
	}
	return fit, false
}
