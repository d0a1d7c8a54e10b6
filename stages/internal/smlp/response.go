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
	states, factors, prefixes, given, sums matrix
	integral                               []float64
}

// A response is what a perceptron makes of some inputs, a column each.
type response struct {
	hidden matrix // p(z_j=1|x), eq. 1
	// output has p(y=1|x) in row 0. With slopes, the next rows hold its
	// derivatives by each unit's activation, then by the output's weights and bias.
	output matrix
}

// An evaluator computes responses, and keeps its memory between calls.
type evaluator struct {
	enumeration enumeration
	quadrature  quadrature
	scratch     []scratch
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
func (e *evaluator) respond(r *response, p *Perceptron, x matrix, slopes bool, cores int) {
	e.respondBy(e.cheaper(p), r, p, x, slopes, cores)
}

func (e *evaluator) respondBy(m marginalizer, r *response, p *Perceptron, x matrix, slopes bool, cores int) {
	outputs := 1
	if slopes {
		outputs = 2*p.Units + 2
	}
	r.hidden.Resize(p.Units, x.Cols)
	r.output.Resize(outputs, x.Cols)
	m.prepare(p.Output())
	rows := m.blockRows()
	blocks := (x.Cols + rows - 1) / rows
	// Waking another core costs more than a few blocks do.
	cores = max(1, min(cores, blocks/8))
	for len(e.scratch) < cores {
		e.scratch = append(e.scratch, scratch{})
	}
	if blocks == 1 {
		r.fillBlock(m, p, x, 0, x.Cols, &e.scratch[0])
		return
	}
	inParallel(cores, blocks, func(worker, block int) {
		r.fillBlock(m, p, x, block*rows, min((block+1)*rows, x.Cols), &e.scratch[worker])
	})
}

func (r *response) fillBlock(m marginalizer, p *Perceptron, x matrix, from, to int, s *scratch) {
	hidden, out := columns(r.hidden, from, to), columns(r.output, from, to)
	kernel.Mul(hidden, p.inputWeights(), columns(x, from, to))
	for unit := range p.Units {
		kernel.Logistic(hidden.Row(unit), hidden.Row(unit))
		kernel.AddScaled(hidden.Row(unit), leastFiring, x.Row(p.Features)[from:])
	}
	m.average(out, hidden, s)
	probability := out.Row(0)
	for i, raw := range probability {
		probability[i] = Floor + (1-2*Floor)*raw
	}
}

// inputWeights views the hidden layer as a matrix with a row a unit.
func (p *Perceptron) inputWeights() matrix {
	return kernel.View(p.Units, p.Features+1, p.Weights)
}

// Probabilities sets out[r] to p(y=1|x) for row r of the row-major inputs.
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
		e.respond(&r, p, x, false, 1)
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
