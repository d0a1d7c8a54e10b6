package smlp

import (
	"context"
	"sync"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// fisherBlockRows keeps a block of the Jacobian in the first cache level.
const fisherBlockRows = 80

// Sums over the inputs are kept in lanes of at least laneRows inputs. Their number
// does not depend on the cores, so that their total has the same bits.
const maxLanes, laneRows = 8, 1024

// maxLaneCells is the largest sum that is worth the memory of several lanes.
const maxLaneCells = 1 << 20

// A lane is the working memory for a share of the inputs.
type lane struct {
	// delta has a row for each output, and slopes has the slopes of delta · outputs by each unit's activation.
	delta, slopes                matrix
	slab, jacobian, squares, sum matrix
	work                         []float64
}

// A fitter holds a model's likelihood and its derivatives on some data, and
// keeps its memory from one fit to the next.
type fitter struct {
	evaluator
	ctx   context.Context
	data  *Data
	cores int

	model      *Perceptron
	likelihood likelihood
	free       []int     // the weights being fitted
	precision  []float64 // of the prior on each of them
	now, trial response
	misfit     float64 // of model

	gradient, step          []float64
	before, moved           []float64 // the fitted weights before this step, and their last change
	lanes                   [maxLanes]lane
	fisher, factor, partial matrix
	last                    lastCurvature
	conjugate               conjugateGradients
}

var fitters = sync.Pool{New: func() any { return new(fitter) }}

func newFitter(d *Data, cores int) *fitter {
	f := fitters.Get().(*fitter)
	f.ctx, f.data, f.cores = context.Background(), d, cores
	return f
}

func (f *fitter) release() {
	f.data, f.model, f.likelihood, f.last.weights = nil, nil, nil, nil
	fitters.Put(f)
}

// load makes p the model that later calls read and change.
func (f *fitter) load(p *Perceptron) { f.loadWith(p, true) }

// resume loads a fit's model, unless that is the one that the fitter has just fitted.
func (f *fitter) resume(fit Fit) {
	if f.model != fit.Perceptron {
		f.load(fit.Perceptron)
	}
}

// loadWith can leave out the slopes, if the model is only to be measured.
func (f *fitter) loadWith(p *Perceptron, slopes bool) {
	f.model, f.free, f.likelihood = p, p.existing(), likelihoodOf(p.Form, f.data)
	size := len(f.free)
	f.precision, f.gradient = resize(f.precision, size), resize(f.gradient, size)
	f.step, f.before, f.moved = resize(f.step, size), resize(f.before, size), resize(f.moved, size)
	fill(f.precision, p.Prior)
	f.misfit = f.measure(&f.now, slopes)
}

// measure returns the misfit of the model's weights as they are now.
func (f *fitter) measure(r *response, slopes bool) float64 {
	f.respond(r, f.model, f.data.x, slopes, f.cores, func(errors []float64, from, to int, s *scratch) {
		f.likelihood.compare(errors, r, from, to, &s.work)
	})
	return f.likelihood.misfit(r)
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

// scale is what a gain is small beside: the loss, but for numbers, whose loss has no natural zero, the rows.
func (f *fitter) scale() float64 { return min(f.loss(), f.data.Rows) }

// eachBlock calls do for consecutive ranges of the distinct inputs.
func (d *Data) eachBlock(size int, do func(from, to int)) {
	for from := 0; from < d.Distinct(); from += size {
		do(from, min(from+size, d.Distinct()))
	}
}

// sum sets total to the rows × cols matrix to which add adds, in some lane's sum, each block of inputs.
func (f *fitter) sum(total *matrix, rows, cols, block int, add func(l *lane, from, to int)) {
	inputs := f.data.Distinct()
	lanes := f.lanes[:min(maxLanes, max(1, inputs/laneRows))]
	if rows*cols > maxLaneCells {
		lanes = lanes[:1]
	}
	inParallel(f.cores, len(lanes), func(_, index int) {
		l := &lanes[index]
		l.sum.Resize(rows, cols)
		clear(l.sum.Data)
		for from, end := index*inputs/len(lanes), (index+1)*inputs/len(lanes); from < end; from += block {
			add(l, from, min(from+block, end))
		}
	})
	*total, lanes[0].sum = lanes[0].sum, *total
	for _, l := range lanes[1:] {
		kernel.AddScaled(total.Data, 1, l.sum.Data)
	}
}
