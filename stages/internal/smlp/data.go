package smlp

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// Data is a distribution to fit: distinct inputs, how often each occurs, and
// the mean of its targets.
type Data struct {
	// Rows is the number of rows before equal ones were merged: the N of AIC and BIC.
	Rows float64
	// Exact tells a true distribution, which has no noise, from a sample.
	Exact bool
	// Column numbers, for each feature, the column of the table that it comes from. At first each has its own.
	Column []int

	x       matrix // a row a feature and a last row of ones; a column an input
	byInput matrix // x transposed
	count   []float64
	mean    matrix // a row for each class, with its share, or for each numeric target
	// scatter is what no model can explain of an input's rows: the entropy
	// of their classes, or a row for each target with its variance.
	scatter matrix
	spreads []float64 // of numeric targets, or nil
	power   []float64 // the mean square of each row of x
	// saturated is the log-likelihood of a model that has no misfit.
	saturated float64
	// few is at most fewInputs of the inputs.
	few func() *Data
}

// fewInputs are enough to tell how far one weight's slopes follow from the others'.
const fewInputs = 2048

// Targets are what the rows of a table should predict.
type Targets struct {
	// Values has each row's class, or its numbers, which are standardized.
	Values []float64
	// Classes is how many there are, or 0 for numbers.
	Classes int
	// Spreads has what each numeric target was divided by.
	Spreads []float64
}

// NewData merges rows with equal inputs. The inputs are row-major, and nil weights count every row once.
func NewData(features int, inputs []float64, targets Targets, weights []float64) *Data {
	d := &Data{Column: rising(features), spreads: targets.Spreads}
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(inputs)/features)
	}
	rows := kernel.View(len(weights), features, inputs)
	columns, firsts := distinctRows(rows, weights)
	byInput := kernel.New[float64](len(firsts), features+1)
	for column, r := range firsts {
		copy(byInput.Row(column), rows.Row(r))
		byInput.Row(column)[features] = 1
	}
	d.count = make([]float64, len(firsts))
	for r, column := range columns {
		d.count[column] += weights[r]
	}
	if targets.Classes > 0 {
		d.tallyClasses(targets, columns, weights)
	} else {
		d.tallyNumbers(targets, columns, weights)
	}
	d.summarize(byInput)
	return d
}

// distinctRows numbers the different rows that have any weight, and lists the first of each.
func distinctRows(rows matrix, weights []float64) (numbers, firsts []int) {
	numbers = make([]int, rows.Rows)
	seed, seen := maphash.MakeSeed(), make(map[uint64]int, rows.Rows)
	bits := make([]byte, 8*rows.Cols)
	for r, weight := range weights {
		if weight == 0 {
			continue
		}
		for i, value := range rows.Row(r) {
			binary.LittleEndian.PutUint64(bits[8*i:], math.Float64bits(value+0))
		}
		key := maphash.Bytes(seed, bits)
		number, found := seen[key]
		for found && !slices.Equal(rows.Row(r), rows.Row(firsts[number])) {
			key++
			number, found = seen[key]
		}
		if !found {
			number = len(firsts)
			seen[key], firsts = number, append(firsts, r)
		}
		numbers[r] = number
	}
	return numbers, firsts
}

func (d *Data) tallyClasses(targets Targets, columns []int, weights []float64) {
	d.mean, d.scatter = kernel.New[float64](targets.Classes, len(d.count)), kernel.New[float64](1, len(d.count))
	for r, class := range targets.Values {
		d.mean.Row(int(class))[columns[r]] += weights[r]
	}
	for class := range targets.Classes {
		shares := d.mean.Row(class)
		for column, count := range d.count {
			shares[column] /= count
			if share := shares[column]; share > 0 && share < 1 {
				d.scatter.Data[column] -= share * math.Log(share)
			}
		}
	}
}

func (d *Data) tallyNumbers(targets Targets, columns []int, weights []float64) {
	values := kernel.View(len(columns), len(targets.Spreads), targets.Values)
	d.mean, d.scatter = kernel.New[float64](values.Cols, len(d.count)), kernel.New[float64](values.Cols, len(d.count))
	for target := range values.Cols {
		mean, variance := d.mean.Row(target), d.scatter.Row(target)
		for r, column := range columns {
			mean[column] += weights[r] / d.count[column] * values.Row(r)[target]
		}
		for r, column := range columns {
			deviation := values.Row(r)[target] - mean[column]
			variance[column] += weights[r] / d.count[column] * deviation * deviation
		}
	}
}

// sample returns some of the distinct inputs, or d itself if it has no more than that.
// Those of a distribution, which has no noise, stand for all of it.
func (d *Data) sample(size int, rng *rand.Rand) *Data {
	if d.Distinct() <= size {
		return d
	}
	picked := rng.Perm(d.Distinct())[:size]
	slices.Sort(picked)
	s := &Data{Exact: d.Exact, Column: d.Column, spreads: d.spreads, count: gather(d.count, picked)}
	s.mean, s.scatter = pickColumns(d.mean, picked), pickColumns(d.scatter, picked)
	if d.Exact {
		kernel.Scale(s.count, float64(d.Distinct())/float64(size), s.count)
	}
	s.summarize(pickRows(d.byInput, picked))
	return s
}

// summarize takes the inputs, and derives all else from them, count and scatter.
func (d *Data) summarize(byInput matrix) {
	d.byInput, d.x = byInput, transposed(byInput)
	for _, count := range d.count {
		d.Rows += count
	}
	// A distribution's weights add up to its number of rows, but for rounding.
	if whole := math.Round(d.Rows); math.Abs(d.Rows-whole) < 1e-9*whole {
		d.Rows = whole
	}
	if d.spreads == nil {
		d.saturated = -kernel.Dot(d.count, d.scatter.Data)
	}
	for _, spread := range d.spreads {
		d.saturated -= d.Rows * ((math.Log(2*math.Pi*leastVariance)+1)/2 + math.Log(spread))
	}
	for feature := range d.x.Rows {
		d.power = append(d.power, kernel.Dot(d.x.Row(feature), d.x.Row(feature))/float64(d.x.Cols))
	}
	d.few = sync.OnceValue(func() *Data { return d.sample(fewInputs, rand.New(rand.NewPCG(0, 0))) })
}

// rate is how often each input has the second of two classes.
func (d *Data) rate() []float64 { return d.mean.Row(1) }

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
	for at := p.OutputAt(0, 0); at < len(p.Weights); at++ {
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
