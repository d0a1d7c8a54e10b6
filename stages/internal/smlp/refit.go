package smlp

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/kernel"
)

// A Penalty says which criterion ranks refitted candidates.
type Penalty string

// The penalties. Lean suits a check by either criterion: it takes a move that
// both call an improvement while there is one, and after that goes by AIC.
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

// AffordableStarts is a number of random starts that keeps a round short. Small
// problems need many, and get them; large ones have smoother likelihoods.
func AffordableStarts(p *Perceptron, d *Data) int {
	return int(K["budget"]) / ((d.Distinct() + 40) * (p.Parameters() + 10))
}

// A round is one call of Refit.
type round struct {
	*Neighbourhood
	RefitOptions
	data    *Data
	current Fit
	// price is the log-likelihood that a parameter must be worth to survive pruning.
	price float64
}

// An attempt is one line of work on a candidate. Attempts share nothing, so
// that the order in which they run does not matter.
type attempt struct {
	candidate int
	run       func(f *fitter, rng *rand.Rand, visit func(Fit))
}

// Refit makes each promising move, fits the result, drops the connections that
// it no longer needs, and scores it by the fall in the information criterion.
// The candidates come best first.
func (n *Neighbourhood) Refit(ctx context.Context, d *Data, o RefitOptions) ([]Candidate, error) {
	r := &round{Neighbourhood: n, RefitOptions: o, data: d, current: Measure(n.model, d, o.Cores), price: 1}
	if o.Penalty != AIC {
		r.price = max(1, math.Log(d.Rows)/2)
	}
	var plan plan
	if err := r.planConnections(ctx, &plan); err != nil {
		return nil, err
	}
	r.planDisconnections(&plan)
	r.planUnits(&plan)
	found := make([][]Fit, len(plan.attempts))
	r.each(ctx, len(found), 0, func(f *fitter, rng *rand.Rand, task int) {
		plan.attempts[task].run(f, rng, func(fit Fit) {
			if !fit.SameStructure(n.model) {
				found[task] = append(found[task], fit)
			}
		})
	})
	return r.rank(plan, found), ctx.Err()
}

type plan struct {
	candidates []Candidate
	attempts   []attempt
}

// add lists a candidate with a number of attempts, which run counts from 0.
func (p *plan) add(c Candidate, attempts int, run func(f *fitter, rng *rand.Rand, number int, visit func(Fit))) {
	for number := range attempts {
		p.attempts = append(p.attempts, attempt{len(p.candidates), func(f *fitter, rng *rand.Rand, visit func(Fit)) {
			run(f, rng, number, visit)
		}})
	}
	p.candidates = append(p.candidates, c)
}

// each runs tasks side by side, each with a random stream of its own.
func (r *round) each(ctx context.Context, tasks, wave int, do func(f *fitter, rng *rand.Rand, task int)) {
	inParallel(r.Cores, tasks, func(_, task int) {
		if ctx.Err() == nil {
			f := newFitter(r.data, 1)
			defer f.release()
			do(f, rand.New(rand.NewPCG(r.Seed, uint64(wave)<<32|uint64(task))), task)
		}
	})
}

// planConnections shortlists by the score test and fits each connection from
// several starts. Once one matches the data perfectly no start can beat it.
func (r *round) planConnections(ctx context.Context, plan *plan) error {
	candidates := r.Rank(r.data, ScoreTest)
	candidates = candidates[:min(len(candidates), r.Shortlist)]
	best := make([]Fit, len(candidates))
	perfect := func(fit Fit) bool { return fit.misfit < K["perfect"]*r.data.Rows }
	for start := 0; start <= r.Starts && (start == 0 || !slices.ContainsFunc(best, perfect)); start++ {
		r.each(ctx, len(candidates), 1+start, func(f *fitter, rng *rand.Rand, i int) {
			p, at := r.model.Clone(), r.model.At(candidates[i].Unit, candidates[i].Feature)
			p.Links[at] = Present | held
			if start > 0 {
				p.Randomize(rng, K["spread"])
			}
			f.load(p)
			if fit := f.settle(int(K["it"])); start == 0 || fit.Objective > best[i].Objective {
				best[i] = fit
			}
		})
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	for i, c := range candidates {
		plan.add(c, 1, func(f *fitter, _ *rand.Rand, _ int, visit func(Fit)) { f.prune(best[i], r.price, visit) })
	}
	return nil
}

func (r *round) planDisconnections(plan *plan) {
	f := newFitter(r.data, r.Cores)
	defer f.release()
	f.load(r.model)
	list, factor := f.weakest()
	for _, w := range list[:min(len(list), r.Shortlist)] {
		unit, feature := r.model.Locate(f.free[w.free])
		plan.add(Candidate{Move: Disconnect, Unit: unit, Feature: feature}, 1, func(f *fitter, _ *rand.Rand, _ int, visit func(Fit)) {
			f.loadWithout(r.model, w.free, factor)
			f.prune(f.settle(int(K["it"])), r.price, visit)
		})
	}
}

func (r *round) planUnits(plan *plan) {
	attempts := 3 + int(K["wide"]*float64(r.Starts))
	if r.newUnit != nil {
		grown := withUnit(r.model, r.newUnit)
		plan.add(Candidate{Move: AddUnit, Unit: r.model.Units, Feature: NoFeature}, attempts, func(f *fitter, rng *rand.Rand, number int, visit func(Fit)) {
			p := grown.Clone()
			last := p.Units - 1
			for feature, link := range p.inputLinks(last) {
				if link == Absent {
					p.Links[p.At(last, feature)] = Present
					p.Weights[p.At(last, feature)] = uniform(rng, K["dspread"])
				}
			}
			p.Output()[last] = uniform(rng, K["dspread"])
			r.rewire(f, rng, p, number%3, visit)
		})
	}
	f := newFitter(r.data, r.Cores)
	defer f.release()
	f.load(r.model)
	for unit := range r.model.Units {
		if !r.model.mayDrop(unit) {
			continue
		}
		shrunk := withoutUnit(r.model, unit, kernel.Dot(f.now.hidden.Row(unit), r.data.count)/r.data.Rows)
		plan.add(Candidate{Move: DropUnit, Unit: unit, Feature: NoFeature}, 1+attempts/r.model.Units, func(f *fitter, rng *rand.Rand, number int, visit func(Fit)) {
			r.rewire(f, rng, shrunk.Clone(), min(number, 2), visit)
		})
	}
}

func (r *round) rewire(f *fitter, rng *rand.Rand, p *Perceptron, depth int, visit func(Fit)) {
	if depth > 0 {
		p = withConnections(p, p.WithLink(Absent)...)
	}
	if depth > 1 {
		p.Randomize(rng, K["dspread"])
	}
	f.load(p)
	f.settle(int(K["dense"]))
	f.sparsify(p, r.price/2*(K["s0"]+0.3+0.7*rng.Float64()))
	f.load(withoutIdleUnits(p))
	f.prune(f.settle(int(K["it"])), r.price, visit)
}

// rank gives each candidate the best model that its attempts found.
func (r *round) rank(plan plan, found [][]Fit) []Candidate {
	by := func(weights ...float64) []Candidate {
		candidates := slices.Clone(plan.candidates)
		for task, fits := range found {
			c := &candidates[plan.attempts[task].candidate]
			for _, fit := range fits {
				gain := math.Inf(1)
				for _, weight := range weights {
					gain = min(gain, 2*(r.current.misfit-fit.misfit)-weight*float64(fit.Parameters()-r.current.Parameters()))
				}
				if c.refitted == nil || gain > c.Score {
					c.Score, c.refitted = gain, fit.Perceptron
				}
			}
		}
		candidates = slices.DeleteFunc(candidates, func(c Candidate) bool { return c.refitted == nil })
		sortBestFirst(candidates)
		return candidates
	}
	switch r.Penalty {
	case BIC:
		return by(math.Log(r.data.Rows))
	case Lean:
		if both := by(2, math.Log(r.data.Rows)); len(both) > 0 && both[0].Score > 0 {
			return both
		}
	}
	return by(2)
}
