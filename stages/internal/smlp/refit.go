package smlp

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/kernel"
)

// A Penalty says which criterion ranks refitted candidates.
type Penalty string

// The penalties. Lean suits a check by either criterion. It goes by BIC among the
// moves that lower both. Failing those, it goes by AIC if any move lowers that.
const (
	Lean Penalty = "auto"
	AIC  Penalty = "aic"
	BIC  Penalty = "bic"
)

// RefitOptions say how hard Refit looks.
type RefitOptions struct {
	Penalty Penalty
	// Shortlist is the most connections to try adding, and the most to try removing.
	Shortlist int
	// Starts is how many fits from random weights a candidate gets, besides one from the present weights.
	Starts int
	Seed   uint64
	Cores  int
}

const (
	// startsBudget is shared out among fits that each cost about their inputs times their parameters.
	startsBudget = 64000
	// perfectMisfit is the most misfit a row that rounding alone leaves.
	perfectMisfit = 1e-14
	// denseIterations are enough for a unit with every connection to show which ones it needs.
	denseIterations = 20
)

// AffordableStarts is a number of random starts that keeps a round short. Small
// problems need many, and get them; large ones have smoother likelihoods.
func AffordableStarts(p *Perceptron, d *Data) int {
	return startsBudget / ((d.Distinct() + 40) * (p.Parameters() + 10))
}

// A round is one call of Refit.
type round struct {
	*Neighbourhood
	RefitOptions
	ctx  context.Context
	data *Data
	// price is the log-likelihood that a parameter must be worth to survive pruning.
	price      float64
	candidates []Candidate
	waves      uint64 // of tasks so far
}

// An outcome is a model that some work on a candidate led to.
type outcome struct {
	candidate int
	Fit
}

// Refit makes each promising move and fits the result. From the best results
// it drops the connections that they no longer need. It scores each candidate
// by the fall in the information criterion, best first.
func (n *Neighbourhood) Refit(ctx context.Context, d *Data, o RefitOptions) ([]Candidate, error) {
	r := &round{Neighbourhood: n, RefitOptions: o, ctx: ctx, data: d, price: 1}
	if o.Penalty != AIC {
		r.price = max(1, math.Log(d.Rows)/2)
	}
	var outcomes []outcome
	for _, try := range []func() []outcome{r.connect, r.disconnect, r.addUnit, r.dropUnit} {
		tried := try()
		outcomes = slices.Concat(outcomes, tried, r.pruneBest(tried))
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return r.rank(slices.DeleteFunc(outcomes, func(o outcome) bool { return o.SameStructure(n.model) })), nil
}

// iterations is the most that one fit may take. Like the starts, they are many where they are cheap.
func (r *round) iterations() int { return 30 + 5*r.Starts }

// list adds a candidate to the round and returns its place.
func (r *round) list(move Move, unit, feature int) int {
	r.candidates = append(r.candidates, Candidate{Move: move, Unit: unit, Feature: feature})
	return len(r.candidates) - 1
}

func (r *round) fitter(cores int) *fitter {
	f := newFitter(r.data, cores)
	f.ctx = r.ctx
	return f
}

// each runs tasks side by side. Each has a random stream of its own, so that their order does not matter.
func (r *round) each(tasks int, do func(f *fitter, rng *rand.Rand, task int)) {
	r.waves++
	inParallel(r.Cores, tasks, func(_, task int) {
		f := r.fitter(max(1, r.Cores/tasks))
		defer f.release()
		do(f, rand.New(rand.NewPCG(r.Seed, r.waves<<32|uint64(task))), task)
	})
}

// connect shortlists by the score test and fits each connection from several
// starts. Once one matches the data perfectly no start can beat it.
func (r *round) connect() []outcome {
	ranked := r.Rank(r.data, ScoreTest)
	best := make([]outcome, min(len(ranked), r.Shortlist))
	for i := range best {
		best[i].candidate = r.list(Connect, ranked[i].Unit, ranked[i].Feature)
	}
	perfect := func(o outcome) bool { return o.misfit < perfectMisfit*r.data.Rows }
	for start := 0; start == 0 || start <= r.Starts && r.ctx.Err() == nil && !slices.ContainsFunc(best, perfect); start++ {
		r.each(len(best), func(f *fitter, rng *rand.Rand, i int) {
			at := r.model.At(ranked[i].Unit, ranked[i].Feature)
			p, goal := withConnections(r.model, at), math.Inf(1)
			p.Links[at] |= held
			if start > 0 {
				r.data.Scatter(p, rng, WideSpread)
				goal = best[i].misfit
			}
			f.load(p)
			if fit := f.settle(r.iterations(), goal); start == 0 || fit.loss() < best[i].loss() {
				best[i].Fit = fit
			}
		})
	}
	return best
}

// disconnect shortlists by Wald's statistic.
func (r *round) disconnect() []outcome {
	f := r.fitter(r.Cores)
	defer f.release()
	f.load(r.model)
	weak, factor := f.weakest()
	outcomes := make([]outcome, min(len(weak), r.Shortlist))
	for i := range outcomes {
		unit, feature := r.model.Locate(f.free[weak[i].free])
		outcomes[i].candidate = r.list(Disconnect, unit, feature)
	}
	r.each(len(outcomes), func(f *fitter, _ *rand.Rand, i int) {
		f.loadWithout(r.model, weak[i].free, factor)
		outcomes[i].Fit = f.settle(r.iterations(), math.Inf(1))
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

// addUnit starts a unit with every connection, since one with few has no slope to follow.
func (r *round) addUnit() []outcome {
	if r.grown == nil {
		return nil
	}
	unit := r.model.Units
	candidate, outcomes := r.list(AddUnit, unit, NoFeature), make([]outcome, int(depths)+2*r.Starts)
	r.each(len(outcomes), func(f *fitter, rng *rand.Rand, i int) {
		p := r.grown.Clone()
		r.data.scatterUnit(p, unit, rng, NarrowSpread)
		p.draw(p.outputAt(unit), rng, NarrowSpread)
		outcomes[i] = outcome{candidate, r.rewire(f, rng, p, depth(i)%depths)}
	})
	return outcomes
}

// dropUnit shortlists the units that are missed least before any refit.
func (r *round) dropUnit() []outcome {
	f := r.fitter(r.Cores)
	defer f.release()
	f.load(r.model)
	var shrunk []outcome
	for unit := range r.model.Units {
		if r.model.mayDrop(unit) {
			p := withoutUnit(r.model, unit, kernel.Dot(f.now.hidden.Row(unit), r.data.count)/r.data.Rows)
			shrunk = append(shrunk, outcome{r.list(DropUnit, unit, NoFeature), Measure(p, r.data, r.Cores)})
		}
	}
	shrunk = r.fewBest(shrunk)
	outcomes := slices.Repeat(shrunk, 1+2*r.Starts/r.model.Units)
	r.each(len(outcomes), func(f *fitter, rng *rand.Rand, i int) {
		outcomes[i].Fit = r.rewire(f, rng, outcomes[i].Clone(), min(depth(i/len(shrunk)), startAfresh))
	})
	return outcomes
}

// rewire fits p and thins it out again, with a strength that varies from one attempt to the next.
func (r *round) rewire(f *fitter, rng *rand.Rand, p *Perceptron, how depth) Fit {
	if how >= connectAll {
		p = withConnections(p, p.WithLink(Absent)...)
	}
	if how == startAfresh {
		r.data.Scatter(p, rng, NarrowSpread)
	}
	f.load(p)
	f.settle(denseIterations, math.Inf(1))
	f.sparsify(p, r.price*(0.2+0.4*rng.Float64()))
	f.load(withoutIdleUnits(p))
	return f.settle(r.iterations(), math.Inf(1))
}

// fewBest picks the outcomes that deserve more work.
func (r *round) fewBest(outcomes []outcome) []outcome {
	cost := func(o outcome) float64 { return o.misfit + r.price*float64(o.Parameters()) }
	best := slices.SortedStableFunc(slices.Values(outcomes), func(a, b outcome) int { return cmp.Compare(cost(a), cost(b)) })
	return best[:min(len(best), 2+r.Starts/4)]
}

// pruneBest returns every model on the way from the best outcomes to their pruned forms.
func (r *round) pruneBest(outcomes []outcome) []outcome {
	best := r.fewBest(outcomes)
	paths := make([][]outcome, len(best))
	r.each(len(paths), func(f *fitter, _ *rand.Rand, i int) {
		for fit, pruned := f.prune(best[i].Fit, r.price); pruned; fit, pruned = f.prune(fit, r.price) {
			paths[i] = append(paths[i], outcome{best[i].candidate, fit})
		}
	})
	return slices.Concat(paths...)
}

// rank gives each candidate the best of its outcomes.
func (r *round) rank(outcomes []outcome) []Candidate {
	current := Measure(r.model, r.data, r.Cores)
	fall := func(penalty float64) func(outcome) float64 {
		return func(o outcome) float64 {
			return 2*(current.misfit-o.misfit) - penalty*float64(o.Parameters()-current.Parameters())
		}
	}
	aic, bic := fall(2), fall(math.Log(r.data.Rows))
	score := aic
	switch {
	case r.Penalty == AIC:
	case r.Penalty == BIC || !slices.ContainsFunc(outcomes, func(o outcome) bool { return aic(o) > 0 }):
		score = bic
	case slices.ContainsFunc(outcomes, func(o outcome) bool { return aic(o) > 0 && bic(o) > 0 }):
		score = func(o outcome) float64 {
			if aic(o) > 0 {
				return bic(o)
			}
			return min(aic(o), bic(o))
		}
	}
	candidates := slices.Clone(r.candidates)
	for _, o := range outcomes {
		if c := &candidates[o.candidate]; c.Refitted == nil || score(o) > c.Score {
			c.Score, c.Refitted = score(o), &o.Fit
		}
	}
	candidates = slices.DeleteFunc(candidates, func(c Candidate) bool { return c.Refitted == nil })
	sortBestFirst(candidates)
	return candidates
}
