package smlp

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
)

// RefitOptions say how hard Refit looks.
type RefitOptions struct {
	Penalty Penalty
	// Shortlist is the most connections to try adding, and the most to try removing.
	Shortlist int
	// Starts is how many fits from random weights a candidate gets, besides one from the present weights.
	Starts int
	// Sample is the most distinct inputs on which new units are looked for, before the best results are fitted to all.
	Sample int
	// Thorough asks for every move to be tried, even where fits are costly and one has made a sure gain.
	Thorough bool
	Seed     uint64
	Cores    int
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
	// denseInputs are the most that such a unit is tried on.
	denseInputs = 5000
	// maxEffort is the most times that a round tries adding a unit.
	maxEffort = 3
	// On a large table it tries only once, unless the model has at most smallModel weights and may have missed the main effect.
	smallModel = 20
	// sureGain is how many weights' prices new connections must gain for a hasty round to try no unit.
	sureGain = 2
	// extensions is how often refine adds connections.
	extensions = 2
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
	prices  prices
}

func (r *round) on(d *Data) *bench {
	return &bench{round: r, data: d, current: Measure(r.model, d, r.Cores), prices: r.Penalty.prices(d, r.model.Shape)}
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
	outcomes := all.explore()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return all.rank(slices.DeleteFunc(outcomes, func(o outcome) bool { return o.SameStructure(n.model) })), nil
}

// explore tries the moves, the cheaper ones first.
func (b *bench) explore() []outcome {
	outcomes := b.refined(b.connect())
	if b.suffice(outcomes, sureGain) {
		return outcomes
	}
	if len(b.added) == 0 {
		return b.shrink(outcomes)
	}
	candidate, rng := b.list(AddUnit, wholeUnit(b.model.Units)), rand.New(rand.NewPCG(b.Seed, 0))
	sample := b.data.sample(b.Sample, rng)
	outcomes = b.withGrown(outcomes, b.refined(b.sprout(sample, candidate)))
	if b.suffice(outcomes, 0) {
		return outcomes
	}
	outcomes = b.shrink(outcomes)
	some, efforts := b, max(1, maxEffort-b.Starts)
	if few := sample.sample(denseInputs, rng); few != b.data {
		some = b.on(few)
	}
	if some != b && b.model.Parameters() > smallModel {
		efforts = 1
	}
	// A round that finds nothing may end the search, so one with few starts tries again, and harder.
	for effort := 1; effort <= efforts && !b.suffice(outcomes, 0); effort++ {
		outcomes = b.withGrown(outcomes, b.finish(some, some.addUnit(candidate, effort)))
		if slices.ContainsFunc(outcomes, b.improves) {
			break
		}
		outcomes = b.withGrown(outcomes, b.refined(b.sprout(sample, candidate)))
	}
	return outcomes
}

// hasty reports whether fits are so costly that only promising moves are tried.
func (b *bench) hasty() bool { return !b.Thorough && b.Starts == 0 }

// suffice reports whether a round is hasty and some outcome gains more than so many weights' prices.
func (b *bench) suffice(outcomes []outcome, prices float64) bool {
	sure := func(o outcome) bool {
		return b.cost(o.Fit)+prices*b.prices.weight < b.cost(b.current) && !o.SameStructure(b.model)
	}
	return b.hasty() && slices.ContainsFunc(outcomes, sure)
}

func (b *bench) shrink(outcomes []outcome) []outcome {
	return slices.Concat(outcomes, b.refined(b.disconnect()), b.refined(b.dropUnit()))
}

// withGrown adds the outcomes of new units. An attempt may lose a unit again, and then counts only for a gain that no other move has made.
func (b *bench) withGrown(outcomes, grown []outcome) []outcome {
	return append(outcomes, slices.DeleteFunc(grown, func(o outcome) bool {
		known := func(other outcome) bool { return o.SameStructure(other.Perceptron) && b.improves(other) }
		return o.Units <= b.model.Units && (!b.improves(o) || slices.ContainsFunc(outcomes, known))
	})...)
}

// finish refines what was tried on some rows, once the best of it is fitted to all.
func (b *bench) finish(some *bench, tried []outcome) []outcome {
	if some == b {
		return b.refined(tried)
	}
	best := some.fewBest(tried)
	b.each(len(best), func(f *fitter, _ *rand.Rand, i int) {
		f.load(best[i].Clone())
		best[i].Fit = f.settle(b.iterations(), b.goal(f.model))
	})
	return b.refined(best)
}

// goal is the misfit that a changed model must be heading for, to deserve
// more work. Where fits are cheap enough for random starts, each deserves it.
func (b *bench) goal(p *Perceptron) float64 {
	if b.Starts > 0 {
		return math.Inf(1)
	}
	return b.current.misfit + b.prices.weight + max(0, b.prices.of(b.model)-b.prices.of(p))
}

// iterations is the most that one fit may take. Like the starts, they are many where they are cheap.
func (r *round) iterations() int { return 30 + 5*r.Starts }

// list adds a candidate to the round and returns its place.
func (r *round) list(move Move, place Place) int {
	if r.Begin != nil && !slices.ContainsFunc(r.candidates, func(c Candidate) bool { return c.Move == move }) {
		r.Begin(move)
	}
	r.candidates = append(r.candidates, Candidate{Move: move, Place: place})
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

func (b *bench) cost(fit Fit) float64 { return fit.misfit + b.prices.of(fit.Perceptron) }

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

// refined adds to outcomes every model on the way from the best of them to what rewiring makes of them.
func (b *bench) refined(outcomes []outcome) []outcome {
	best := slices.DeleteFunc(b.fewBest(outcomes), func(o outcome) bool { return o.misfit > b.goal(o.Perceptron) })
	paths := make([][]outcome, len(best))
	b.each(len(paths), func(f *fitter, _ *rand.Rand, i int) {
		for _, fit := range b.refine(f, best[i].Fit) {
			paths[i] = append(paths[i], outcome{best[i].candidate, fit})
		}
	})
	return append(outcomes, slices.Concat(paths...)...)
}

// refine adds and removes connections in turn, and lists the models on its way.
func (b *bench) refine(f *fitter, fit Fit) (path []Fit) {
	reach := func(next Fit, changed bool) bool {
		if changed {
			fit, path = next, append(path, next)
		}
		return changed
	}
	// Short fits of doubtful connections doubled the time on large tables, and gained nothing there.
	tries, lean := min(pruneTries, 2*b.Starts), false
	for i := 0; i < extensions && b.rewires(); i++ {
		if !reach(f.extend(fit, b.prices, b.iterations())) {
			break
		}
		lean = !reach(f.prune(fit, b.prices, 0)) && tries == 0
	}
	for !lean {
		lean = !reach(f.prune(fit, b.prices, tries))
	}
	return path
}

// rank gives each candidate the best of its outcomes.
func (b *bench) rank(outcomes []outcome) []Candidate {
	fall := func(penalty Penalty) func(outcome) float64 {
		c := penalty.prices(b.data, b.model.Shape)
		return func(o outcome) float64 { return 2 * (b.current.misfit + c.of(b.model) - o.misfit - c.of(o.Perceptron)) }
	}
	aic, bic := fall(AIC), fall(BIC)
	score := aic
	switch {
	case b.Penalty != Lean:
		score = fall(b.Penalty)
	case !slices.ContainsFunc(outcomes, func(o outcome) bool { return aic(o) > 0 }):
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
