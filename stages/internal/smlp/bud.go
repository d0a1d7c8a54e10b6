package smlp

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// A bud is a unit that might be added, with a few connections and a link to one output.
// The score test of that link tells what it would gain, so hundreds can be tried for the cost of one fit.
type bud struct {
	features []int
	weights  []float64
	bias     float64
	output   int
}

// fire sets dst to the bud's value for each column of x.
func (b bud) fire(dst []float64, x matrix) {
	kernel.Scale(dst, b.bias, x.Row(x.Rows-1))
	for i, feature := range b.features {
		kernel.AddScaled(dst, b.weights[i], x.Row(feature))
	}
	kernel.Logistic(dst, dst)
	kernel.AddScaled(dst, leastFiring, x.Row(x.Rows-1))
}

// sum is the bud's activation for one input.
func (b bud) sum(input []float64) float64 {
	return b.bias + kernel.Dot(b.weights, gather(input, b.features))
}

const (
	// A search for units has some generations of poolSize buds. Each keeps the best few of the last, and varies them.
	generations, poolSize, keptBuds = 3, 96, 8
	// usedShare of a bud's features are drawn from the model's connections, and copiedShare of fresh buds from its units.
	usedShare, copiedShare = 0.6, 0.25
	// budSpread is the deviation of a fresh weight, which makes a unit go from off to on within the bulk of a feature.
	budSpread = 3
	// steepnessSpread is the deviation of the logarithm of a factor on all of them, so that some buds are steps and some slopes.
	steepnessSpread = 0.7
	// A bud is charged budDiscount of its connections' price, since they will gain more once they are fitted.
	// All but the first must then still gain the price of their bias and output weight.
	budDiscount = 0.3
)

// A nursery draws buds for one model.
type nursery struct {
	*rand.Rand
	model *Perceptron
	data  *Data
	// A bud may use features and outputs. The model has connections from those in used, once for each.
	features, used, outputs []int
}

func (n *Neighbourhood) nursery(d *Data, rng *rand.Rand) *nursery {
	s := &nursery{Rand: rng, model: n.model, data: d}
	grown := n.grow(n.model)
	uses := n.model.Uses()
	for i, at := range grown.choices(n.model.Units) {
		if slices.ContainsFunc(n.added, func(links []Link) bool { return links[i] != Present }) {
			continue
		}
		if place := grown.Locate(at); place.Output != None {
			s.outputs = append(s.outputs, place.Output)
		} else {
			s.features = append(s.features, place.Feature)
			s.used = append(s.used, slices.Repeat([]int{place.Feature}, uses[place.Feature])...)
		}
	}
	if grown.freedom() == 1 {
		s.outputs = []int{grown.Outputs - 1}
	}
	return s
}

func (s *nursery) pick(from []int) int { return from[s.IntN(len(from))] }

func (s *nursery) input() []float64 { return s.data.byInput.Row(s.IntN(s.data.Distinct())) }

// connect gives a bud one more feature, more often than not one that the model uses.
func (s *nursery) connect(b *bud) {
	feature := s.pick(s.features)
	if len(s.used) > 0 && s.Float64() < usedShare {
		feature = s.pick(s.used)
	}
	if !slices.Contains(b.features, feature) {
		weight := budSpread * s.NormFloat64() / math.Sqrt(max(1, s.data.power[feature]))
		b.features, b.weights = append(b.features, feature), append(b.weights, weight)
	}
}

// centre moves a bud's threshold to between two inputs. Where one value fills most rows, it takes some draws to find two that differ.
func (s *nursery) centre(b *bud) {
	const draws = 30
	one := b.sum(s.input())
	other := one
	for i := 0; i < draws && other == one; i++ {
		other = b.sum(s.input())
	}
	b.bias -= one + s.Float64()*(other-one)
}

// fresh draws a bud on one to three features, or with the direction of one of the model's units.
func (s *nursery) fresh() bud {
	b := bud{output: s.pick(s.outputs)}
	if s.Float64() < copiedShare {
		unit, scale := s.IntN(s.model.Units), exp(s.NormFloat64())
		for _, feature := range s.features {
			if weight := s.model.Weights[s.model.At(unit, feature)]; weight != 0 {
				b.features, b.weights = append(b.features, feature), append(b.weights, scale*weight)
			}
		}
	}
	if len(b.features) == 0 {
		for range 1 + s.IntN(3) {
			s.connect(&b)
		}
		kernel.Scale(b.weights, exp(s.NormFloat64()*steepnessSpread), b.weights)
	}
	s.centre(&b)
	return b
}

// vary draws a bud that is like another.
func (s *nursery) vary(parent bud) bud {
	b := bud{slices.Clone(parent.features), slices.Clone(parent.weights), parent.bias, parent.output}
	switch s.IntN(4) {
	case 0:
		s.connect(&b)
	case 1:
		scale := exp(s.NormFloat64())
		kernel.Scale(b.weights, scale, b.weights)
		b.bias *= scale
	case 2:
		b.bias += s.NormFloat64()
		for i := range b.weights {
			b.weights[i] *= exp(s.NormFloat64() / 3)
		}
	case 3:
		b.bias += 2 * s.NormFloat64()
		if s.IntN(2) == 0 {
			b.output = s.pick(s.outputs)
		}
	}
	return b
}

// pool fills a generation up with fresh buds, and with variations of those kept, more often of the better ones.
func (s *nursery) pool(kept []bud) []bud {
	pool := slices.Clone(kept)
	for len(pool) < poolSize {
		if len(kept) == 0 || s.IntN(3) == 0 {
			pool = append(pool, s.fresh())
		} else {
			pool = append(pool, s.vary(kept[s.IntN(1+s.IntN(len(kept)))]))
		}
	}
	return pool
}

// price includes what the prior takes for a bud's weights.
func (b bud) price(t tariff) float64 {
	sum := t.model.Prior * kernel.Dot(b.weights, b.weights) / 2
	for _, feature := range b.features {
		sum += budDiscount * t.ofNew(feature)
	}
	return sum
}

// breed returns the buds that promise most together, the best first.
func (s *nursery) breed(f *fitter, count int, c prices) []bud {
	f.load(s.model)
	prices := c.tariff(s.model)
	var kept []bud
	var worthy int
	for range generations {
		pool := s.pool(kept)
		q, profits := f.parabola(nil, pool), make([]float64, len(pool))
		kept, worthy = nil, 1
		for len(kept) < keptBuds {
			for i, b := range pool {
				profits[i] = q.gain(i) - b.price(prices)
			}
			i := best(profits, 1)[0]
			if len(kept) == worthy && profits[i] > 2*c.weight {
				worthy++
			}
			kept = append(kept, pool[i])
			if q.gain(i) > 0 {
				q.admit(i)
			}
		}
	}
	return kept[:min(count, worthy)]
}

// plant returns a copy of p with a bud as one more unit.
func (n *Neighbourhood) plant(p *Perceptron, b bud) *Perceptron {
	unit := p.Units
	p = n.grow(p)
	for _, at := range p.choices(unit) {
		place := p.Locate(at)
		if i := slices.Index(b.features, place.Feature); i >= 0 {
			p.Weights[at] = b.weights[i]
		} else if p.Links[at] == Present && place.Output != b.output {
			p.Links[at] = Absent
		}
	}
	p.Weights[p.At(unit, p.Features)] = b.bias
	p.heed(unit)
	return p
}

// sprout adds the units that promise most on some of the inputs, and fits the results to all.
func (b *bench) sprout(some *Data, candidate int) []outcome {
	outcomes := make([]outcome, 1+b.Starts/2)
	b.each(len(outcomes), func(f *fitter, rng *rand.Rand, i int) {
		s := b.nursery(some, rng)
		if len(s.features) == 0 || len(s.outputs) == 0 || !b.model.Bias {
			return
		}
		f.data = some
		p := b.model
		for _, bud := range s.breed(f, len(b.added), b.prices) {
			p = b.plant(p, bud)
		}
		f.data = b.data
		f.load(p)
		outcomes[i] = outcome{candidate, f.settle(b.iterations(), math.Inf(1))}
	})
	return slices.DeleteFunc(outcomes, func(o outcome) bool { return o.Perceptron == nil })
}
