package smlp

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// connect shortlists by the score test and fits each connection from several
// starts. Once one matches the data perfectly no start can beat it.
func (b *bench) connect() []outcome {
	ranked := b.Rank(b.data, func(p *Perceptron, d *Data, connections []int) []float64 {
		f := examine(p, d)
		defer f.release()
		f.cores = b.Cores
		return f.screen(connections)
	})
	if b.hasty() && b.rewires() && b.model.Connections() > 0 {
		ranked = slices.DeleteFunc(ranked, func(c Candidate) bool { return c.Score < leastPromise*b.prices.weight })
	}
	best := make([]outcome, min(len(ranked), b.Shortlist))
	for i := range best {
		best[i].candidate = b.list(Connect, ranked[i].Place)
	}
	perfect := func(o outcome) bool { return o.misfit < perfectMisfit*b.data.Rows }
	for start := 0; start == 0 || start <= b.Starts && b.ctx.Err() == nil && !slices.ContainsFunc(best, perfect); start++ {
		b.each(len(best), func(f *fitter, rng *rand.Rand, i int) {
			at := b.model.index(ranked[i].Place)
			p, goal := withConnections(b.model, at), math.Inf(1)
			p.Links[at] |= held
			if start > 0 {
				b.data.Scatter(p, rng, WideSpread)
				goal = best[i].misfit
			}
			f.load(p)
			if fit := f.settle(b.iterations(), goal); start == 0 || fit.loss() < best[i].loss() {
				best[i].Fit = fit
			}
		})
	}
	return best
}

// disconnect shortlists by Wald's statistic.
func (b *bench) disconnect() []outcome {
	f := b.fitter()
	defer f.release()
	f.load(b.model)
	g := f.posterior()
	weak := g.weakest(b.model, b.prices)
	outcomes := make([]outcome, min(len(weak), b.Shortlist))
	for i := range outcomes {
		outcomes[i].candidate = b.list(Disconnect, b.model.Locate(f.free[weak[i].free]))
	}
	b.each(len(outcomes), func(f *fitter, _ *rand.Rand, i int) {
		f.loadWithout(b.model, weak[i].free, g)
		outcomes[i].Fit = f.settle(b.iterations(), b.goal(f.model))
	})
	return outcomes
}

// A depth is how much of a model is thrown open after its units have changed.
type depth int

const (
	keepConnections depth = iota
	connectAll
	startAfresh
	depths
)

// denseBudget is shared out among fits with every connection, which each cost about their inputs times their squared weights.
const denseBudget = 1.5e8

// addUnit starts a unit with every connection, which finds what no bud with a few of them shows.
func (b *bench) addUnit(candidate, effort int) []outcome {
	links := float64(len(b.model.Weights) + b.model.Features)
	affordable := int(denseBudget / ((float64(b.data.Distinct()) + links) * links * links))
	ways, attempts := depths, min(int(depths)+2*b.Starts, affordable)
	if attempts < int(depths) {
		ways, attempts = 1, 1+b.Starts/4
	}
	unit, outcomes := b.model.Units, make([]outcome, attempts)
	b.each(len(outcomes), func(f *fitter, rng *rand.Rand, i int) {
		p := b.grow(b.model)
		b.data.scatterUnit(p, unit, rng, NarrowSpread)
		for output := range p.Outputs {
			p.draw(p.OutputAt(output, unit), rng, NarrowSpread)
		}
		outcomes[i] = outcome{candidate, b.rewire(f, rng, p, depth(i)%ways, effort)}
	})
	return outcomes
}

// dropUnit shortlists the units that are missed least before any refit.
func (b *bench) dropUnit() []outcome {
	f := b.fitter()
	defer f.release()
	f.load(b.model)
	var shrunk []outcome
	for unit := range b.model.Units {
		if b.model.mayDrop(unit) {
			p := withoutUnit(b.model, unit, kernel.Dot(f.now.hidden.Row(unit), b.data.count)/b.data.Rows)
			shrunk = append(shrunk, outcome{b.list(DropUnit, wholeUnit(unit)), Measure(p, b.data, b.Cores)})
		}
	}
	shrunk = b.fewBest(shrunk)
	outcomes := slices.Repeat(shrunk, 1+2*b.Starts/b.model.Units)
	b.each(len(outcomes), func(f *fitter, rng *rand.Rand, i int) {
		if b.Starts == 0 {
			f.load(outcomes[i].Clone())
			outcomes[i].Fit = f.settle(b.iterations(), b.goal(f.model))
			return
		}
		outcomes[i].Fit = b.rewire(f, rng, outcomes[i].Clone(), min(depth(i/len(shrunk)), startAfresh), 1)
	})
	return outcomes
}

// rewire fits p and thins it out again, with a strength that varies from one attempt to the next.
func (b *bench) rewire(f *fitter, rng *rand.Rand, p *Perceptron, how depth, effort int) Fit {
	if how >= connectAll {
		p = withConnections(p, p.WithLink(Absent)...)
	}
	if how == startAfresh {
		b.data.Scatter(p, rng, NarrowSpread)
	}
	f.load(p)
	f.settle(effort*denseIterations, math.Inf(1))
	f.sparsify(p, b.prices.weight*(0.2+0.4*rng.Float64()))
	f.load(withoutIdleUnits(p))
	return f.settle(b.iterations(), math.Inf(1))
}
