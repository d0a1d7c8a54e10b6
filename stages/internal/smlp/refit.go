package smlp

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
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
	// Sample is the most distinct inputs on which units are added and dropped, before the best results are fitted to all.
	Sample int
	Seed   uint64
	Cores  int
	// Begin, if set, is told of each move as the work on it begins.
	Begin func(Move)
}

const (
	// startsBudget is shared out among fits that each cost about their inputs times their parameters.
	startsBudget = 64000
	// perfectMisfit is the most misfit a row that rounding alone leaves.
	perfectMisfit = 1e-14
	// denseIterations are enough for a unit with every connection to show which ones it needs.
	denseIterations = 20
	// maxEffort is the most times that a round tries adding a unit.
	maxEffort = 3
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
	ctx        context.Context
	candidates []Candidate
	waves      uint64 // of tasks so far
}

// A bench is a round's work on one set of rows.
type bench struct {
	*round
	data    *Data
	current Fit
	// price is the log-likelihood that a parameter must be worth to survive pruning.
	price float64
}

func (r *round) on(d *Data) *bench {
	b := &bench{round: r, data: d, current: Measure(r.model, d, r.Cores), price: 1}
	if r.Penalty != AIC {
		b.price = max(1, math.Log(d.Rows)/2)
	}
	return b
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
	r := &round{Neighbourhood: n, RefitOptions: o, ctx: ctx}
	all := r.on(d)
	outcomes := slices.Concat(all.withPruned(all.connect()), all.withPruned(all.disconnect()))
	some := all
	if d.Distinct() > o.Sample {
		some = r.on(d.sample(o.Sample, rand.New(rand.NewPCG(o.Seed, 0))))
	}
	outcomes = append(outcomes, all.finish(some, some.dropUnit())...)
	if n.grown != nil {
		outcomes = all.grow(some, outcomes)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return all.rank(slices.DeleteFunc(outcomes, func(o outcome) bool { return o.SameStructure(n.model) })), nil
}

// grow adds the outcomes of a new unit, which it tries on some rows, to those of the other moves.
// A round that finds nothing may end the search, so one with few starts tries again, and harder.
func (b *bench) grow(some *bench, outcomes []outcome) []outcome {
	candidate, others := b.list(AddUnit, b.model.Units, NoFeature), outcomes
	// An attempt may lose a unit again. It then counts only for a gain that no other move has made.
	redundant := func(o outcome) bool {
		known := func(other outcome) bool { return o.SameStructure(other.Perceptron) && b.improves(other) }
		return o.Units <= b.model.Units && (!b.improves(o) || slices.ContainsFunc(others, known))
	}
	for effort := 1; effort == 1 || effort <= maxEffort-b.Starts && !slices.ContainsFunc(outcomes, b.improves); effort++ {
		outcomes = append(outcomes, slices.DeleteFunc(b.finish(some, some.addUnit(candidate, effort)), redundant)...)
	}
	return outcomes
}

// finish prunes what was tried on some rows and, if those are not all, fits the best of it to all.
func (b *bench) finish(some *bench, tried []outcome) []outcome {
	if tried = some.withPruned(tried); some == b {
		return tried
	}
	best := some.bestOfEach(tried)
	b.each(len(best), func(f *fitter, _ *rand.Rand, i int) {
		f.load(best[i].Clone())
		best[i].Fit = f.settle(b.iterations(), b.goal(f.model))
	})
	return b.withPruned(best)
}

// goal is the misfit that a changed model must be heading for, to deserve
// more work. Where fits are cheap enough for random starts, each deserves it.
func (b *bench) goal(p *Perceptron) float64 {
	if b.Starts > 0 {
		return math.Inf(1)
	}
	return b.current.misfit + b.price*float64(1+max(0, b.current.Parameters()-p.Parameters()))
}

// iterations is the most that one fit may take. Like the starts, they are many where they are cheap.
func (r *round) iterations() int { return 30 + 5*r.Starts }

// list adds a candidate to the round and returns its place.
func (r *round) list(move Move, unit, feature int) int {
	if r.Begin != nil && !slices.ContainsFunc(r.candidates, func(c Candidate) bool { return c.Move == move }) {
		r.Begin(move)
	}
	r.candidates = append(r.candidates, Candidate{Move: move, Unit: unit, Feature: feature})
	return len(r.candidates) - 1
}

func (b *bench) fitter() *fitter {
	f := newFitter(b.data, b.Cores)
	f.ctx = b.ctx
	return f
}

// each runs tasks side by side. Each has a random stream of its own, so that their order does not matter.
func (b *bench) each(tasks int, do func(f *fitter, rng *rand.Rand, task int)) {
	b.waves++
	inParallel(b.Cores, tasks, func(_, task int) {
		f := b.fitter()
		defer f.release()
		do(f, rand.New(rand.NewPCG(b.Seed, b.waves<<32|uint64(task))), task)
	})
}

func (b *bench) cost(fit Fit) float64 { return fit.misfit + b.price*float64(fit.Parameters()) }

func (b *bench) improves(o outcome) bool {
	return b.cost(o.Fit) < b.cost(b.current) && !o.SameStructure(b.model)
}

func (b *bench) bestFirst(outcomes []outcome) []outcome {
	return slices.SortedStableFunc(slices.Values(outcomes), func(x, y outcome) int { return cmp.Compare(b.cost(x.Fit), b.cost(y.Fit)) })
}

// fewBest picks the outcomes that deserve more work.
func (b *bench) fewBest(outcomes []outcome) []outcome {
	return b.bestFirst(outcomes)[:min(len(outcomes), 1+(b.Starts+3)/4)]
}

// bestOfEach picks each candidate's best outcome that has a new structure.
func (b *bench) bestOfEach(outcomes []outcome) (best []outcome) {
	for _, o := range b.bestFirst(outcomes) {
		if !o.SameStructure(b.model) && !slices.ContainsFunc(best, func(kept outcome) bool { return kept.candidate == o.candidate }) {
			best = append(best, o)
		}
	}
	return best
}

// withPruned adds to outcomes every model on the way from the best of them to their pruned forms.
func (b *bench) withPruned(outcomes []outcome) []outcome {
	best := slices.DeleteFunc(b.fewBest(outcomes), func(o outcome) bool { return o.misfit > b.goal(o.Perceptron) })
	paths := make([][]outcome, len(best))
	b.each(len(paths), func(f *fitter, _ *rand.Rand, i int) {
		for fit, pruned := f.prune(best[i].Fit, b.price); pruned; fit, pruned = f.prune(fit, b.price) {
			paths[i] = append(paths[i], outcome{best[i].candidate, fit})
		}
	})
	return append(outcomes, slices.Concat(paths...)...)
}

// rank gives each candidate the best of its outcomes.
func (b *bench) rank(outcomes []outcome) []Candidate {
	fall := func(penalty float64) func(outcome) float64 {
		return func(o outcome) float64 {
			return 2*(b.current.misfit-o.misfit) - penalty*float64(o.Parameters()-b.current.Parameters())
		}
	}
	aic, bic := fall(2), fall(math.Log(b.data.Rows))
	score := aic
	switch {
	case b.Penalty == AIC:
	case b.Penalty == BIC || !slices.ContainsFunc(outcomes, func(o outcome) bool { return aic(o) > 0 }):
		score = bic
	case slices.ContainsFunc(outcomes, func(o outcome) bool { return aic(o) > 0 && bic(o) > 0 }):
		score = func(o outcome) float64 {
			if aic(o) > 0 {
				return bic(o)
			}
			return min(aic(o), bic(o))
		}
	}
	candidates := slices.Clone(b.candidates)
	for _, o := range outcomes {
		if c := &candidates[o.candidate]; c.Refitted == nil || score(o) > c.Score {
			c.Score, c.Refitted = score(o), &o.Fit
		}
	}
	candidates = slices.DeleteFunc(candidates, func(c Candidate) bool { return c.Refitted == nil })
	sortBestFirst(candidates)
	return candidates
}
