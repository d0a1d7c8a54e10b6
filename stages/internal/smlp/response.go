package smlp

import (
	"sync"
	"sync/atomic"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// Floor keeps probabilities away from 0 and 1, where the absolute error of
// quadrature would ruin a logarithm: the model answers Floor + (1-2·Floor)·p.
const Floor = 1e-9

// leastFiring is added to each unit's probability. It is too small to change a
// result, and keeps their products out of the slow subnormal range.
const leastFiring = 1e-20

// maxBlockRows bounds the rows that are worked on together.
const maxBlockRows = 256

// A marginalizer sums the hidden states out of the model.
type marginalizer interface {
	// prepare takes the output's weights and bias.
	prepare(output []float64)
	// blockRows is how many rows average should get at once.
	blockRows() int
	// average fills out, which is laid out as response.output but lacks the
	// floor, given the units' probabilities of firing.
	average(out, hidden matrix, s *scratch)
}

// scratch is one goroutine's working memory for a block of rows.
type scratch struct {
	states, factors, prefixes, given, sums, work matrix
	integral                                     []float64
}

// A response is what a perceptron makes of some inputs, a column each.
type response struct {
	// hidden has each unit's value, or its probability of firing (eq. 1), and a last row of ones.
	hidden matrix
	// output has a row for each output. For a stochastic perceptron that is p(y=1|x), and with slopes the
	// next rows hold its derivatives by each unit's activation, then by the output's weights and bias.
	output matrix
	// errors has what the likelihood needs to know of each output's errors, summed over the inputs.
	errors []float64
}

// An evaluator computes responses, and keeps its memory between calls.
type evaluator struct {
	enumeration enumeration
	quadrature  quadrature
	scratch     []scratch
	blockErrors matrix
	existing    []int
}

// cheaper picks the way to marginalize by costs that BenchmarkMarginalizers measures.
func (e *evaluator) cheaper(p *Perceptron) marginalizer {
	points := horizon / quadratureStep(p.Output())
	if p.Units <= MaxEnumerated && float64(int(1)<<p.Units) <= 10*points*float64(p.Units) {
		return &e.enumeration
	}
	return &e.quadrature
}

// respond computes p's response to x, which has a row a feature and a last row of ones.
// It calls then, if that is set, on each block of inputs while the block is still in the cache.
func (e *evaluator) respond(r *response, p *Perceptron, x matrix, slopes bool, cores int, then func(errors []float64, from, to int, s *scratch)) {
	var m marginalizer
	if p.Form == Stochastic {
		m = e.cheaper(p)
	}
	e.respondBy(m, r, p, x, slopes, cores, then)
}

// respondBy takes a nil marginalizer for ordinary units.
func (e *evaluator) respondBy(m marginalizer, r *response, p *Perceptron, x matrix, slopes bool, cores int, then func(errors []float64, from, to int, s *scratch)) {
	outputs, rows := p.Outputs, maxBlockRows
	if m != nil {
		m.prepare(p.Output())
		rows = m.blockRows()
		if slopes {
			outputs = 2*p.Units + 2
		}
	}
	r.hidden.Resize(p.Units+1, x.Cols)
	r.output.Resize(outputs, x.Cols)
	blocks := (x.Cols + rows - 1) / rows
	e.blockErrors.Resize(blocks, p.Outputs)
	// Waking another core costs more than a few blocks do.
	cores = max(1, min(cores, blocks/8))
	for len(e.scratch) < cores {
		e.scratch = append(e.scratch, scratch{})
	}
	e.existing = p.appendExisting(e.existing[:0])
	inParallel(cores, blocks, func(worker, block int) {
		from, to, s := block*rows, min((block+1)*rows, x.Cols), &e.scratch[worker]
		hidden, out := columns(r.hidden, from, to), columns(r.output, from, to)
		p.fire(hidden, columns(x, from, to), e.existing)
		if m == nil {
			kernel.Mul(out, p.outputWeights(), hidden)
		} else {
			marginalize(m, out, hidden, s)
		}
		if then != nil {
			then(e.blockErrors.Row(block), from, to, s)
		}
	})
	r.errors = resize(r.errors, p.Outputs)
	kernel.MulT(kernel.View(1, p.Outputs, r.errors), kernel.Ones[float64](blocks), e.blockErrors)
}

// sparseGain is how many times faster a matrix product is, weight for weight, than adding a connection at a time.
const sparseGain = 4

// fire fills hidden for the inputs x, given the indices of the weights that exist. Both ways give the same bits.
func (p *Perceptron) fire(hidden, x matrix, existing []int) {
	if sparseGain*len(existing) > len(p.Weights) {
		kernel.Mul(hidden.RowRange(0, p.Units), p.inputWeights(), x)
		existing = nil
	} else {
		for unit := range p.Units {
			clear(hidden.Row(unit))
		}
	}
	for _, at := range existing {
		if place := p.Locate(at); place.Output == None {
			kernel.AddScaled(hidden.Row(place.Unit), p.Weights[at], x.Row(place.Feature))
		}
	}
	ones := x.Row(p.Features)
	for unit := range p.Units {
		kernel.Logistic(hidden.Row(unit), hidden.Row(unit))
		kernel.AddScaled(hidden.Row(unit), leastFiring, ones)
	}
	copy(hidden.Row(p.Units), ones)
}

func marginalize(m marginalizer, out, hidden matrix, s *scratch) {
	m.average(out, hidden.RowRange(0, hidden.Rows-1), s)
	probability := out.Row(0)
	for i, raw := range probability {
		probability[i] = Floor + (1-2*Floor)*raw
	}
}

// outputWeights views the output layer as a matrix with a row an output.
func (p *Perceptron) outputWeights() matrix { return kernel.View(p.Outputs, p.Units+1, p.Output()) }

// inputWeights views the hidden layer as a matrix with a row a unit.
func (p *Perceptron) inputWeights() matrix {
	return kernel.View(p.Units, p.Features+1, p.Weights)
}

// Probabilities sets out[r] to a stochastic perceptron's p(y=1|x) for row r of the row-major inputs.
func (p *Perceptron) Probabilities(inputs, out []float64) {
	const chunk = 16 * maxBlockRows
	var (
		e evaluator
		r response
		x matrix
	)
	for from := 0; from < len(out); from += chunk {
		rows := min(chunk, len(out)-from)
		x.Resize(p.Features+1, rows)
		for i := range rows {
			setColumn(x, i, inputs[(from+i)*p.Features:][:p.Features])
		}
		e.respond(&r, p, x, false, 1, nil)
		copy(out[from:], r.output.Row(0))
	}
}

// setColumn stores one input, and the 1 that a bias multiplies.
func setColumn(x matrix, column int, input []float64) {
	for feature, value := range input {
		x.Data[feature*x.Stride+column] = value
	}
	x.Data[len(input)*x.Stride+column] = 1
}

// inParallel calls do for each task below count, from up to workers goroutines.
func inParallel(workers, count int, do func(worker, task int)) {
	if workers = min(workers, count); workers <= 1 {
		for task := range count {
			do(0, task)
		}
		return
	}
	var next atomic.Int64
	work := func(worker int) {
		for task := int(next.Add(1)) - 1; task < count; task = int(next.Add(1)) - 1 {
			do(worker, task)
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < workers; worker++ {
		others.Go(func() { work(worker) })
	}
	work(0)
	others.Wait()
}
