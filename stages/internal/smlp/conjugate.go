package smlp

import (
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

const (
	// A step need not be exact: the search for it ends once the residual's
	// squared length has shrunk by conjugateTolerance.
	conjugateTolerance = 0.01
	maxConjugateSteps  = 40
)

// conjugateGradients solves for a scoring step without forming the Fisher
// matrix. Its diagonal blocks, one a unit, precondition the search.
type conjugateGradients struct {
	blocks  []fisherBlock
	product matrix
}

// A fisherBlock covers the fitted weights from <= i < to.
type fisherBlock struct {
	from, to       int
	fisher, factor matrix
}

func (c *conjugateGradients) linearize(f *fitter) {
	p, from := f.model, 0
	c.blocks = resize(c.blocks, p.Units+1)
	for unit := range c.blocks {
		b := &c.blocks[unit]
		b.from, b.to = from, from+len(weightsOf(p, f.free, unit))
		from = b.to
		f.information(&b.fisher, basis{weights: f.free[b.from:b.to]})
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
	scatter(spread, f.free, v)
	f.sum(&c.product, 1, len(spread), maxBlockRows, func(l *lane, from, to int) {
		f.eachRoot(l, from, to, func() {
			f.forward(l, spread, from, to)
			f.addBack(l, from, to)
		})
	})
	for i, at := range f.free {
		dst[i] = (f.precision[i]+damping)*v[i] + c.product.Data[at]
	}
}

// forward multiplies the lane's delta and slopes by the change in delta · outputs
// that moving the weights by v brings, for the inputs from <= r < to.
func (f *fitter) forward(l *lane, v []float64, from, to int) {
	p := f.model
	l.slab.Resize(p.Units+p.Outputs, to-from)
	byUnit, byOutput := l.slab.RowRange(0, p.Units), l.slab.RowRange(p.Units, l.slab.Rows)
	kernel.Mul(byUnit, kernel.View(p.Units, p.Features+1, v), columns(f.data.x, from, to))
	kernel.Mul(byOutput, kernel.View(p.Outputs, p.Units+1, v[p.OutputAt(0, 0):]), f.outputInputs(from, to))
	kernel.MulElem(byUnit.Data, byUnit.Data, l.slopes.Data)
	kernel.MulElem(byOutput.Data, byOutput.Data, l.delta.Data)
	l.work = resize(l.work, to-from)
	sumRows(l.work, l.slab)
	scaleColumns(l.slopes, l.work)
	scaleColumns(l.delta, l.work)
}
