package smlp

import (
	"context"
	"math"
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
	slab, slopes, sum matrix
	work              []float64
}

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
	lanes          [maxLanes]lane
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
func (f *fitter) jacobian(l *lane, dst *matrix, weights []int, from, to int) {
	p, rows := f.model, to-from
	l.slab.Resize(len(weights)+1, rows)
	l.work = resize(l.work, rows)
	slopes, x, root := columns(f.now.output, from, to), columns(f.data.x, from, to), f.root[from:to]
	scaled, scaledUnit, firstOutput := l.work, -1, p.outputAt(0)
	for i, at := range weights {
		if at >= firstOutput {
			kernel.MulElem(l.slab.Row(i), slopes.Row(1+p.Units+at-firstOutput), root)
			continue
		}
		if at >= p.At(scaledUnit+1, 0) {
			scaledUnit, _ = p.Locate(at)
			kernel.MulElem(scaled, slopes.Row(1+scaledUnit), root)
		}
		kernel.MulElem(l.slab.Row(i), scaled, x.Row(at-p.At(scaledUnit, 0)))
	}
	copy(l.slab.Row(len(weights)), f.standard[from:to])
	dst.Resize(rows, len(weights)+1)
	kernel.Transpose(*dst, l.slab)
}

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

// information sets the upper triangle of fisher to the Fisher matrix of the marginal likelihood
// (eq. 4) over the listed weights, in rising order, and gradient to the
// log-likelihood's gradient. It needs weighRows.
func (f *fitter) information(fisher *matrix, gradient []float64, weights []int) {
	size := len(weights)
	f.sum(fisher, size+1, size+1, fisherBlockRows, func(l *lane, from, to int) {
		f.jacobian(l, &l.slopes, weights, from, to)
		kernel.GramAdd(l.sum, l.slopes, 0, size)
	})
	for i := range size {
		gradient[i] = fisher.Row(i)[size]
	}
	*fisher = fisher.Block(0, size, 0, size)
}

// addBack adds to the lane's sum, which is laid out as Weights, the slopes ∂p/∂θ
// of the inputs from <= r < to, each times its factor in the lane's work.
func (f *fitter) addBack(l *lane, from, to int) {
	p, slopes := f.model, columns(f.now.output, from, to)
	l.slab.Resize(p.Units, to-from)
	for unit := range p.Units {
		kernel.MulElem(l.slab.Row(unit), slopes.Row(1+unit), l.work)
	}
	kernel.MulAdd(kernel.View(p.Units, p.Features+1, l.sum.Data), l.slab, f.data.byInput().RowRange(from, to))
	for i := range p.Units + 1 {
		l.sum.Data[p.outputAt(i)] += kernel.Dot(slopes.Row(1+p.Units+i), l.work)
	}
}

// fullGradient is the log-likelihood's gradient by every weight, the absent
// ones too. It needs weighRows.
func (f *fitter) fullGradient() []float64 {
	var gradient matrix
	f.sum(&gradient, 1, len(f.model.Weights), maxBlockRows, func(l *lane, from, to int) {
		l.work = resize(l.work, to-from)
		kernel.MulElem(l.work, f.root[from:], f.standard[from:])
		f.addBack(l, from, to)
	})
	return gradient.Data
}
