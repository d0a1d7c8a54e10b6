package smlp

import "github.com/ngpipe/ngpipe/stages/kernel"

// This file differentiates the loaded model, a block of inputs from <= r < to at a time.

// rootRows is about the most rows that the square root of a Fisher matrix gets for the sake of many outputs.
const rootRows = 4096

// eachRoot calls do with the lane set to each part of the square root of the outputs' Fisher matrix.
func (f *fitter) eachRoot(l *lane, from, to int, do func()) {
	parts := min(f.model.freedom(), max(1, rootRows/f.data.Distinct()))
	for part := range parts {
		l.delta.Resize(f.model.Outputs, to-from)
		f.likelihood.root(l.delta, &f.now, from, to, columnSet{part, parts})
		f.backpropagate(l, from, to)
		do()
	}
}

// residual sets the lane to the log-likelihood's slopes.
func (f *fitter) residual(l *lane, from, to int) {
	l.delta.Resize(f.model.Outputs, to-from)
	f.likelihood.residual(l.delta, &f.now, from, to)
	f.backpropagate(l, from, to)
}

// backpropagate sets the lane's slopes from its delta.
func (f *fitter) backpropagate(l *lane, from, to int) {
	p := f.model
	l.slopes.Resize(p.Units, to-from)
	if p.Form == Stochastic {
		for unit := range p.Units {
			kernel.MulElem(l.slopes.Row(unit), l.delta.Data, f.now.output.Row(1 + unit)[from:])
		}
		return
	}
	kernel.MulT(l.slopes, columns(p.outputWeights(), 0, p.Units), l.delta)
	for unit := range p.Units {
		kernel.LogisticSlope(l.slopes.Row(unit), f.now.hidden.Row(unit)[from:])
	}
}

// outputInputs has the slopes of an output by its own weights and bias.
func (f *fitter) outputInputs(from, to int) matrix {
	if p := f.model; p.Form == Stochastic {
		return f.now.output.Block(1+p.Units, 2+2*p.Units, from, to)
	}
	return columns(f.now.hidden, from, to)
}

// fillSlab sets the lane's slab to the slopes of delta · outputs, a row for each weight.
func (f *fitter) fillSlab(l *lane, by basis, from, to int) {
	l.slab.Resize(by.size(), to-from)
	x, hidden := columns(f.data.x, from, to), f.outputInputs(from, to)
	for i, at := range by.weights {
		if place := f.model.Locate(at); place.Output == None {
			kernel.MulElem(l.slab.Row(i), l.slopes.Row(place.Unit), x.Row(place.Feature))
		} else {
			kernel.MulElem(l.slab.Row(i), l.delta.Row(place.Output), hidden.Row(place.Unit))
		}
	}
	// While its output weight is 0, a new unit acts as the output's bias does, in proportion to its firing.
	for i, b := range by.buds {
		row := l.slab.Row(len(by.weights) + i)
		b.fire(row, x)
		kernel.MulElem(row, row, l.delta.Row(b.output))
		kernel.MulElem(row, row, hidden.Row(f.model.Units))
	}
}

// transposeSlab gives the slab with a row for each input.
func (l *lane) transposeSlab() matrix {
	l.jacobian.Resize(l.slab.Cols, l.slab.Rows)
	kernel.Transpose(l.jacobian, l.slab)
	return l.jacobian
}

// A basis is some weights to differentiate by: the listed ones of the model, then the output weight of each bud.
type basis struct {
	weights []int
	buds    []bud
}

func (b basis) size() int { return len(b.weights) + len(b.buds) }

// slopesOf sets gradient to the log-likelihood's slopes.
func (f *fitter) slopesOf(gradient []float64, by basis) {
	// A product gives the slopes by all weights, and is the faster way unless few of them are wanted.
	if by.buds == nil && 2*sparseGain*by.size() > len(f.model.Weights) {
		copy(gradient, gather(f.fullGradient(), by.weights))
		return
	}
	// Each column of partial sums up one place within the blocks, so that the additions are of whole vectors.
	width := min(maxBlockRows/2, f.data.Distinct())
	f.sum(&f.partial, by.size(), width, width, func(l *lane, from, to int) {
		f.residual(l, from, to)
		f.fillSlab(l, by, from, to)
		if to-from == width {
			kernel.AddScaled(l.sum.Data, 1, l.slab.Data)
			return
		}
		for i := range by.size() {
			kernel.AddScaled(l.sum.Row(i)[:to-from], 1, l.slab.Row(i))
		}
	})
	kernel.RowSums(gradient, f.partial)
}

// information sets the upper triangle of fisher to the Fisher matrix over some
// weights. A stochastic perceptron's is that of the marginal likelihood (eq. 4).
func (f *fitter) information(fisher *matrix, by basis) {
	size := by.size()
	f.sum(fisher, size, size, fisherBlockRows, func(l *lane, from, to int) {
		f.eachRoot(l, from, to, func() {
			f.fillSlab(l, by, from, to)
			kernel.GramAdd(l.sum, l.transposeSlab(), 0, size)
		})
	})
}

// addBack adds the slopes of delta · outputs by every weight to the lane's sum, which is laid out as Weights.
func (f *fitter) addBack(l *lane, from, to int) {
	f.addProducts(l, f.data.byInput.RowRange(from, to), f.outputInputs(from, to))
}

func (f *fitter) addProducts(l *lane, byInput, hidden matrix) {
	p := f.model
	kernel.MulAdd(kernel.View(p.Units, p.Features+1, l.sum.Data), l.slopes, byInput)
	l.jacobian.Resize(hidden.Cols, hidden.Rows)
	kernel.Transpose(l.jacobian, hidden)
	kernel.MulAdd(kernel.View(p.Outputs, p.Units+1, l.sum.Data[p.OutputAt(0, 0):]), l.delta, l.jacobian)
}

// fullGradient is the log-likelihood's gradient by every weight, the absent ones too.
func (f *fitter) fullGradient() []float64 {
	var gradient matrix
	f.sum(&gradient, 1, len(f.model.Weights), maxBlockRows, func(l *lane, from, to int) {
		f.residual(l, from, to)
		f.addBack(l, from, to)
	})
	return gradient.Data
}

// fullDiagonal is the Fisher matrix's diagonal for every weight, the absent ones too.
func (f *fitter) fullDiagonal() []float64 {
	var diagonal matrix
	f.sum(&diagonal, 1, len(f.model.Weights), fisherBlockRows, func(l *lane, from, to int) {
		squareInto(&l.squares, f.data.byInput.RowRange(from, to))
		squareInto(&l.slab, f.outputInputs(from, to))
		f.eachRoot(l, from, to, func() {
			kernel.MulElem(l.slopes.Data, l.slopes.Data, l.slopes.Data)
			kernel.MulElem(l.delta.Data, l.delta.Data, l.delta.Data)
			f.addProducts(l, l.squares, l.slab)
		})
	})
	return diagonal.Data
}

func squareInto(dst *matrix, m matrix) {
	dst.Resize(m.Rows, m.Cols)
	if m.Stride == m.Cols {
		kernel.MulElem(dst.Data, m.Data, m.Data)
		return
	}
	for i := range m.Rows {
		kernel.MulElem(dst.Row(i), m.Row(i), m.Row(i))
	}
}
