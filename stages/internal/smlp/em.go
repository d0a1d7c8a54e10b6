package smlp

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// An expectation is the outcome of an E-step (eq. 7): the counts that the
// M-step's logistic regressions fit.
type expectation struct {
	fired matrix // for each unit and input, the share of its rows in which the unit fired
	// zeros and ones count, for each hidden state, the rows with each output.
	zeros, ones []float64
}

// expect takes the E-step, with the posterior p(z|x,y) raised to 1/temperature.
func expect(p *Perceptron, d *Data, temperature float64) expectation {
	units, states := p.Units, 1<<p.Units
	likelihood, genuine := outputLikelihoods(p, temperature)
	var fired, hidden, prior, means, shares, visits matrix
	fired.Resize(units, d.Distinct())
	visits.Resize(states, 2)
	d.eachBlock(stateBlockRows(states), func(from, to int) {
		hidden.Resize(units, to-from)
		kernel.Mul(hidden, p.inputWeights(), columns(d.x, from, to))
		for i := range hidden.Data {
			hidden.Data[i] /= temperature
		}
		kernel.Logistic(hidden.Data, hidden.Data)
		prior.Resize(states, to-from)
		stateProbabilities(prior, hidden)
		means.Resize(likelihood.Rows, to-from)
		kernel.Mul(means, likelihood, prior)
		shares.Resize(to-from, 2)
		for r := range to - from {
			rate, count := d.rate()[from+r], d.count[from+r]
			zero, one := (1-rate)/means.Row(0)[r], rate/means.Row(1)[r]
			shares.Row(r)[0], shares.Row(r)[1] = count*zero, count*one
			for unit := range units {
				fired.Row(unit)[from+r] = zero*means.Row(2 + 2*unit)[r] + one*means.Row(3 + 2*unit)[r]
			}
		}
		kernel.MulAdd(visits, prior, shares)
	})
	visits = transposed(visits)
	kernel.MulElem(visits.Data, visits.Data, genuine.Data)
	return expectation{fired, visits.Row(0), visits.Row(1)}
}

// outputLikelihoods tabulates over the hidden states. Row y of likelihood is
// the tempered p(y|z), and row 2+2j+y is that times z_j. The floor is a coin
// that now and then answers for the output unit, so only the part of row y
// that is in genuine may be credited to the output's weights.
func outputLikelihoods(p *Perceptron, temperature float64) (likelihood, genuine matrix) {
	states := 1 << p.Units
	likelihood.Resize(2+2*p.Units, states)
	genuine.Resize(2, states)
	fire := make([]float64, states)
	stateOutputs(fire, p.Output())
	for state, s := range fire {
		for y, own := range [2]float64{(1 - 2*Floor) * (1 - s), (1 - 2*Floor) * s} {
			tempered := Floor + own
			if temperature != 1 {
				tempered = max(exp(math.Log(tempered)/temperature), 1e-250) // never 0, to be divided by
			}
			likelihood.Row(y)[state], genuine.Row(y)[state] = tempered, tempered*own/(Floor+own)
			for unit := range p.Units {
				likelihood.Row(2 + 2*unit + y)[state] = tempered * float64(state>>unit&1)
			}
		}
	}
	return likelihood, genuine
}

// maximize takes the exact M-step (eq. 8).
func (e expectation) maximize(p *Perceptron, d *Data) {
	for unit := range p.Units {
		e.maximizeUnit(p, d, unit)
	}
	e.maximizeOutput(p)
}

func (e expectation) maximizeUnit(p *Perceptron, d *Data, unit int) {
	from, to := p.At(unit, 0), p.At(unit+1, 0)
	regression{d.x, d.count, e.fired.Row(unit), p.Prior}.fit(p.Weights[from:to], p.Links[from:to])
}

func (e expectation) maximizeOutput(p *Perceptron) {
	count, rate := slices.Clone(e.zeros), make([]float64, len(e.ones))
	for state, ones := range e.ones {
		if count[state] += ones; ones > 0 {
			rate[state] = ones / count[state]
		}
	}
	regression{stateDesign(p.Units), count, rate, p.Prior}.fit(p.Output(), p.Links[p.OutputAt(0, 0):])
}

// revive gives small random weights to each unit that the output has all but ceased to heed. Heat
// draws every weight towards 0, a saddle point that EM could not leave once it had cooled.
func (d *Data) revive(p *Perceptron, rng *rand.Rand) {
	const dead, spread = 0.01, 0.2
	for unit, weight := range p.Output()[:p.Units] {
		if math.Abs(weight) < dead {
			d.scatterUnit(p, unit, rng, spread)
			p.draw(p.OutputAt(0, unit), rng, spread)
		}
	}
}
