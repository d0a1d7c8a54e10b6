package smlp

import (
	"context"
	"math"
	"sync"

	"github.com/ngpipe/ngpipe/stages/internal/kernel"
)

// fisherBlockRows keeps a block of the Jacobian in the first cache level.
const fisherBlockRows = 80

// A fitter holds a model's likelihood and its derivatives on some data, and
// keeps its memory from one fit to the next.
type fitter struct {
	evaluator
	ctx   context.Context
	data  *Data
	cores int

	model      *Perceptron
	free       []int     // the weights being fitted
	precision  []float64 // of the prior on each of them
	now, trial response
	misfit     float64 // of model

	// For each input, root turns ∂p/∂θ into a square root of the Fisher matrix,
	// and standard, the standardized residual, turns that into the gradient.
	root, standard []float64
	work           []float64
	gradient, step []float64
	before, moved  []float64 // the fitted weights before this step, and their last change
	slab, slopes   matrix
	fisher, factor matrix
	conjugate      conjugateGradients
}

var fitters = sync.Pool{New: func() any { return new(fitter) }}

func newFitter(d *Data, cores int) *fitter {
	f := fitters.Get().(*fitter)
	f.ctx, f.data, f.cores = context.Background(), d, cores
	rows := d.Distinct()
	f.standard, f.root, f.work = resize(f.standard, rows), resize(f.root, rows), resize(f.work, 2*rows)
	return f
}

func (f *fitter) release() {
	f.data, f.model = nil, nil
	fitters.Put(f)
}

// load makes p the model that later calls read and change.
func (f *fitter) load(p *Perceptron) {
	f.model, f.free = p, p.existing()
	size := len(f.free)
	f.precision, f.gradient = resize(f.precision, size), resize(f.gradient, size)
	f.step, f.before, f.moved = resize(f.step, size), resize(f.before, size), resize(f.moved, size)
	fill(f.precision, p.Prior)
	f.misfit = f.measure(&f.now, true)
}

// measure returns the misfit of the model's weights as they are now.
func (f *fitter) measure(r *response, slopes bool) float64 {
	f.respond(r, f.model, f.data.x, slopes, f.cores)
	return f.data.misfit(r.output.Row(0), f.work)
}

// penalty is minus the log of the prior, but for a constant.
func (f *fitter) penalty() float64 {
	sum := 0.0
	for i, at := range f.free {
		sum += f.precision[i] * f.model.Weights[at] * f.model.Weights[at]
	}
	return sum / 2
}

func (f *fitter) loss() float64 { return f.misfit + f.penalty() }

// weighRows sets root and standard for the current response.
func (f *fitter) weighRows() {
	for r, p := range f.now.output.Row(0) {
		root := math.Sqrt(f.data.count[r] / (p * (1 - p)))
		f.root[r], f.standard[r] = root, root*(f.data.rate[r]-p)
	}
}

// jacobian fills dst with a row for each input from <= r < to: root times
// ∂p/∂θ for the listed weights, in rising order, and then standard.
func (f *fitter) jacobian(dst *matrix, weights []int, from, to int) {
	p, rows := f.model, to-from
	f.slab.Resize(len(weights)+1, rows)
	slopes, x, root := columns(f.now.output, from, to), columns(f.data.x, from, to), f.root[from:to]
	scaled, scaledUnit, firstOutput := f.work[:rows], -1, p.outputAt(0)
	for i, at := range weights {
		if at >= firstOutput {
			kernel.MulElem(f.slab.Row(i), slopes.Row(1+p.Units+at-firstOutput), root)
			continue
		}
		if at >= p.At(scaledUnit+1, 0) {
			scaledUnit, _ = p.Locate(at)
			kernel.MulElem(scaled, slopes.Row(1+scaledUnit), root)
		}
		kernel.MulElem(f.slab.Row(i), scaled, x.Row(at-p.At(scaledUnit, 0)))
	}
	copy(f.slab.Row(len(weights)), f.standard[from:to])
	dst.Resize(rows, len(weights)+1)
	kernel.Transpose(*dst, f.slab)
}

// eachBlock calls do for consecutive ranges of the distinct inputs.
func (d *Data) eachBlock(size int, do func(from, to int)) {
	for from := 0; from < d.Distinct(); from += size {
		do(from, min(from+size, d.Distinct()))
	}
}

// information sets the upper triangle of fisher to the Fisher matrix of the marginal likelihood
// (eq. 4) over the listed weights, in rising order, and gradient to the
// log-likelihood's gradient. It needs weighRows.
func (f *fitter) information(fisher *matrix, gradient []float64, weights []int) {
	size := len(weights)
	fisher.Resize(size+1, size+1)
	clear(fisher.Data)
	f.data.eachBlock(fisherBlockRows, func(from, to int) {
		f.jacobian(&f.slopes, weights, from, to)
		kernel.GramAdd(*fisher, f.slopes, 0, size)
	})
	for i := range size {
		gradient[i] = fisher.Row(i)[size]
	}
	*fisher = fisher.Block(0, size, 0, size)
}

// addBack adds to sum, which is laid out as Weights, the slopes ∂p/∂θ of the
// inputs from <= r < to, each times its factor.
func (f *fitter) addBack(sum, factors []float64, from, to int, work *matrix) {
	p, slopes := f.model, columns(f.now.output, from, to)
	work.Resize(p.Units, to-from)
	for unit := range p.Units {
		kernel.MulElem(work.Row(unit), slopes.Row(1+unit), factors)
	}
	kernel.MulAdd(kernel.View(p.Units, p.Features+1, sum), *work, f.data.byInput().RowRange(from, to))
	for i := range p.Units + 1 {
		sum[p.outputAt(i)] += kernel.Dot(slopes.Row(1+p.Units+i), factors)
	}
}

// fullGradient is the log-likelihood's gradient by every weight, the absent
// ones too. It needs weighRows.
func (f *fitter) fullGradient() []float64 {
	gradient := make([]float64, len(f.model.Weights))
	f.data.eachBlock(maxBlockRows, func(from, to int) {
		residual := f.work[:to-from]
		kernel.MulElem(residual, f.root[from:], f.standard[from:])
		f.addBack(gradient, residual, from, to, &f.slab)
	})
	return gradient
}
