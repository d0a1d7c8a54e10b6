package smlp

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// Data is a distribution to fit: distinct inputs, how often each occurs, and
// how often its output is 1.
type Data struct {
	// Rows is the number of rows before equal ones were merged: the N of AIC and BIC.
	Rows float64
	// Exact tells a distribution, whose counts are not whole numbers, from a sample.
	Exact bool

	x       matrix        // a row a feature and a last row of ones; a column an input
	byInput func() matrix // x transposed
	count   []float64
	rate    []float64
	entropy []float64 // of each rate
	power   []float64 // the mean square of each row of x
	// saturated is the log-likelihood of a model that matches every rate.
	saturated float64
}

// NewData merges rows with equal inputs. The inputs are row-major, each output
// is 0 or 1, and nil weights count every row once.
func NewData(features int, inputs, outputs, weights []float64) *Data {
	d := &Data{}
	var firsts []int
	places := make(map[string]int, len(outputs))
	key := make([]byte, 8*features)
	for r, output := range outputs {
		weight := 1.0
		if weights != nil {
			weight = weights[r]
		}
		if weight == 0 {
			continue
		}
		for feature, value := range inputs[r*features:][:features] {
			binary.LittleEndian.PutUint64(key[8*feature:], math.Float64bits(value))
		}
		column, seen := places[string(key)]
		if !seen {
			column = len(firsts)
			places[string(key)] = column
			firsts, d.count, d.rate = append(firsts, r), append(d.count, 0), append(d.rate, 0)
		}
		d.Exact = d.Exact || weight != math.Round(weight)
		d.count[column] += weight
		d.rate[column] += weight * output
	}
	d.x.Resize(features+1, len(firsts))
	for column, r := range firsts {
		setColumn(d.x, column, inputs[r*features:][:features])
		d.rate[column] /= d.count[column]
	}
	d.summarize()
	return d
}

// sample returns some of the distinct inputs. Those of a distribution, which has no noise, stand for all of it.
func (d *Data) sample(size int, rng *rand.Rand) *Data {
	picked := rng.Perm(d.Distinct())[:size]
	slices.Sort(picked)
	s := &Data{Exact: d.Exact, x: transposed(pickRows(d.byInput(), picked)), count: gather(d.count, picked), rate: gather(d.rate, picked)}
	if d.Exact {
		kernel.Scale(s.count, float64(d.Distinct())/float64(size), s.count)
	}
	s.summarize()
	return s
}

// summarize derives all else from x, count and rate.
func (d *Data) summarize() {
	d.entropy = make([]float64, d.Distinct())
	for column, rate := range d.rate {
		d.entropy[column] = entropy(rate)
		d.saturated -= d.count[column] * d.entropy[column]
		d.Rows += d.count[column]
	}
	for feature := range d.x.Rows {
		d.power = append(d.power, kernel.Dot(d.x.Row(feature), d.x.Row(feature))/float64(d.x.Cols))
	}
	// A distribution's weights add up to its number of rows, but for rounding.
	if whole := math.Round(d.Rows); math.Abs(d.Rows-whole) < 1e-9*whole {
		d.Rows = whole
	}
	d.byInput = sync.OnceValue(func() matrix { return transposed(d.x) })
}

func entropy(rate float64) float64 {
	if rate <= 0 || rate >= 1 {
		return 0
	}
	return -rate*math.Log(rate) - (1-rate)*math.Log(1-rate)
}

// Distinct counts the different inputs.
func (d *Data) Distinct() int { return d.x.Cols }

// The spreads of random weights. From a narrow one a fit goes down the
// broadest valley, and from wide ones different fits reach different optima.
const NarrowSpread, WideSpread = 1, 3

// Scatter gives p random weights to start a fit from. They lie within ±spread,
// and closer where many or large inputs would leave a unit always on or off.
func (d *Data) Scatter(p *Perceptron, rng *rand.Rand, spread float64) {
	for unit := range p.Units {
		d.scatterUnit(p, unit, rng, spread)
	}
	for at := p.outputAt(0); at < len(p.Weights); at++ {
		p.draw(at, rng, crowded(spread, float64(p.Units)))
	}
}

func (d *Data) scatterUnit(p *Perceptron, unit int, rng *rand.Rand, spread float64) {
	active := 0.0
	for feature, link := range p.inputLinks(unit) {
		if link.Exists() {
			active += min(1, d.power[feature])
		}
	}
	for feature, power := range d.power {
		p.draw(p.At(unit, feature), rng, crowded(spread, active)/math.Sqrt(max(1, power)))
	}
}

// crowded narrows the spread of weights whose inputs are summed.
func crowded(spread, inputs float64) float64 { return spread / math.Sqrt(max(1, inputs/8)) }

// misfit is how far the log-likelihood of some probabilities falls short of
// the saturated one. Summed row by row, it stays accurate near 0, where rival
// fits of an exact distribution differ. work has room for two numbers a row.
func (d *Data) misfit(probability, work []float64) float64 {
	rows := len(probability)
	logOne, logZero := work[:rows], work[rows:][:rows]
	for r, p := range probability {
		logOne[r], logZero[r] = p, 1-p
	}
	kernel.Log(work[:2*rows], work[:2*rows])
	sum := 0.0
	for r, rate := range d.rate[:rows] {
		sum -= d.count[r] * (d.entropy[r] + rate*logOne[r] + (1-rate)*logZero[r])
	}
	return sum
}
