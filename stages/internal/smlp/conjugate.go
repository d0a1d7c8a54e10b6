package smlp

import (
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/kernel"
)

const (
	// A step need not be exact: the search for it ends once the residual's
	// squared length has shrunk by conjugateTolerance.
	conjugateTolerance = 0.01
	maxConjugateSteps  = 40
	// conjugateLanes partial sums are kept whatever the number of cores, so
	// that their total has the same bits.
	conjugateLanes = 8
)

// conjugateGradients solves for a scoring step without forming the Fisher
// matrix. Its diagonal blocks, one a unit, precondition the search.
type conjugateGradients struct {
	blocks []fisherBlock
	lanes  [conjugateLanes]lane
}

// A fisherBlock covers the fitted weights from <= i < to.
type fisherBlock struct {
	from, to       int
	fisher, factor matrix
}

type lane struct {
	sum, change []float64
	work        matrix
}

func (c *conjugateGradients) linearize(f *fitter) {
	p, from := f.model, 0
	c.blocks = resize(c.blocks, p.Units+1)
	for unit := range c.blocks {
		b := &c.blocks[unit]
		b.from, b.to = from, from+len(weightsOf(p, f.free, unit))
		from = b.to
		f.information(&b.fisher, f.gradient[b.from:b.to], f.free[b.from:b.to])
		addDiagonal(b.fisher, f.precision[b.from:b.to])
	}
}

func (c *conjugateGradients) solve(f *fitter, damping float64) bool {
	for i := range c.blocks {
		if b := &c.blocks[i]; !factorRidged(&b.factor, b.fisher, damping) {
			return false
		}
	}
	size := len(f.free)
	residual, eased, direction, image := slices.Clone(f.gradient), make([]float64, size), make([]float64, size), make([]float64, size)
	clear(f.step)
	c.precondition(direction, residual)
	length := kernel.Dot(residual, direction)
	enough := conjugateTolerance * length
	for steps := 0; steps < maxConjugateSteps && length > enough; steps++ {
		c.apply(image, direction, f, damping)
		distance := length / kernel.Dot(direction, image)
		kernel.AddScaled(f.step, distance, direction)
		kernel.AddScaled(residual, -distance, image)
		c.precondition(eased, residual)
		previous := length
		length = kernel.Dot(residual, eased)
		kernel.AddScaled(eased, length/previous, direction)
		direction, eased = eased, direction
	}
	return true
}

func (c *conjugateGradients) precondition(dst, v []float64) {
	copy(dst, v)
	for _, b := range c.blocks {
		kernel.Solve(b.factor, dst[b.from:b.to])
	}
}

// apply sets dst to v times the Fisher matrix with its prior and damping.
func (c *conjugateGradients) apply(dst, v []float64, f *fitter, damping float64) {
	spread := make([]float64, len(f.model.Weights))
	for i, at := range f.free {
		spread[at] = v[i]
		dst[i] = (f.precision[i] + damping) * v[i]
	}
	rows := f.data.Distinct()
	inParallel(f.cores, conjugateLanes, func(_, index int) {
		l := &c.lanes[index]
		l.sum = resize(l.sum, len(spread))
		clear(l.sum)
		for from := index * maxBlockRows; from < rows; from += conjugateLanes * maxBlockRows {
			l.add(f, spread, from, min(from+maxBlockRows, rows))
		}
	})
	for _, l := range c.lanes {
		for i, at := range f.free {
			dst[i] += l.sum[at]
		}
	}
}

// add adds the share of the inputs from <= r < to in the Fisher matrix times v.
func (l *lane) add(f *fitter, v []float64, from, to int) {
	p, slopes := f.model, columns(f.now.output, from, to)
	l.work.Resize(p.Units, to-from)
	kernel.Mul(l.work, kernel.View(p.Units, p.Features+1, v), columns(f.data.x, from, to))
	l.change = resize(l.change, to-from)
	clear(l.change)
	for unit := range p.Units {
		activation, slope := l.work.Row(unit), slopes.Row(1+unit)
		for r := range l.change {
			l.change[r] += activation[r] * slope[r]
		}
	}
	for i, weight := range v[p.outputAt(0):] {
		kernel.AddScaled(l.change, weight, slopes.Row(1+p.Units+i))
	}
	for r, root := range f.root[from:to] {
		l.change[r] *= root * root
	}
	f.addBack(l.sum, l.change, from, to, &l.work)
}
