package smlp

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// scoreRidge is the share of a slope's square that counts as its own however well others explain it.
const scoreRidge = 1e-9

// ScoreTest scores by Rao's statistic with the Fisher matrix F:
// g² / (F_ii - F_iθ F_θθ⁻¹ F_θi), where θ is the weights that exist. Off the
// optimum, g leaves out the slope that θ could take up.
func ScoreTest(p *Perceptron, d *Data, connections []int) []float64 {
	f := examine(p, d)
	defer f.release()
	slopes, own := f.fullGradient(), f.fullDiagonal()
	factor, shared := f.shared(0)
	existing := kernel.View(len(f.free), 1, gather(slopes, f.free))
	kernel.SolveLower(factor, existing)
	for i, slope := range existing.Data {
		kernel.AddScaled(slopes, -slope, shared.Row(i))
	}
	scores := make([]float64, len(connections))
	taken := columnSquares(shared)
	for i, at := range connections {
		scores[i] = ratio(slopes[at]*slopes[at], own[at]*(1+scoreRidge)-taken[at])
	}
	return scores
}

// shared factors F_θθ, with a prior, as UᵀU, and gives U⁻ᵀF_θi for every weight i, a column each.
func (f *fitter) shared(prior float64) (factor, shared matrix) {
	p, size := f.model, len(f.free)
	f.sum(&shared, size, len(p.Weights), fisherBlockRows, func(l *lane, from, to int) {
		hidden := transposed(f.outputInputs(from, to))
		f.eachRoot(l, from, to, func() {
			f.fillSlab(l, basis{weights: f.free}, from, to)
			add := func(first int, slopes []float64, inputs matrix) {
				l.squares.Resize(size, to-from)
				for i := range size {
					kernel.MulElem(l.squares.Row(i), l.slab.Row(i), slopes)
				}
				kernel.MulAdd(columns(l.sum, first, first+inputs.Cols), l.squares, inputs)
			}
			for unit := range p.Units {
				add(p.At(unit, 0), l.slopes.Row(unit), f.data.byInput.RowRange(from, to))
			}
			for output := range p.Outputs {
				add(p.OutputAt(output, 0), l.delta.Row(output), hidden)
			}
		})
	})
	fisher := pickColumns(shared, f.free)
	fisher.AddDiagonal(prior)
	factor = factorSingular(fisher, scoreRidge)
	kernel.SolveLower(factor, shared)
	return factor, shared
}

// screen estimates how much objective each of the loaded model's absent connections would gain. It is
// half of Rao's statistic with the prior, but takes F_iθ, which is most of the work, from a few inputs.
func (f *fitter) screen(connections []int) []float64 {
	p, own := f.model, f.fullDiagonal()
	few, ownOfFew := f, own
	if d := f.data.few(); d != f.data {
		few = newFitter(d, f.cores)
		defer few.release()
		few.load(p)
		ownOfFew = few.fullDiagonal()
	}
	_, shared := few.shared(p.Prior * few.data.Rows / f.data.Rows)
	slopes, taken := f.fullGradient(), columnSquares(shared)
	gains := make([]float64, len(connections))
	for i, at := range connections {
		left := own[at] * max(scoreRidge, 1-ratio(taken[at], ownOfFew[at]))
		gains[i] = ratio(slopes[at]*slopes[at], 2*(left+p.Prior))
	}
	return gains
}

// A parabola is the objective near a model, as a function of some weights that are
// still 0, when the weights that exist follow them to their best values.
type parabola struct {
	slope     []float64
	curvature matrix
}

// parabola is for some absent connections of the loaded model, and then some buds.
func (f *fitter) parabola(connections []int, buds []bud) parabola {
	by, existing := basis{slices.Concat(f.free, connections), buds}, len(f.free)
	size, gradient := by.size(), make([]float64, by.size())
	f.slopesOf(gradient, by)
	kernel.AddScaled(gradient[:existing], -f.model.Prior, gather(f.model.Weights, f.free))
	f.information(&f.fisher, by)
	curvature := f.fisher
	curvature.AddDiagonal(f.model.Prior)
	if buds == nil {
		f.remember(by.weights)
	}
	factor := factorSingular(curvature.Block(0, existing, 0, existing), scoreRidge)
	shared, taken := curvature.Block(0, existing, existing, size), kernel.View(existing, 1, gradient)
	kernel.SolveLower(factor, shared)
	kernel.SolveLower(factor, taken)
	q := parabola{gradient[existing:], kernel.New[float64](size-existing, size-existing)}
	for i, slope := range taken.Data {
		kernel.AddScaled(q.slope, -slope, shared.Row(i))
	}
	own := curvature.Block(existing, size, existing, size)
	kernel.Mirror(own)
	kernel.Gram(q.curvature, shared)
	for i := range own.Rows {
		kernel.Combine(-1, q.curvature.Row(i), 1, own.Row(i))
		q.curvature.Row(i)[i] += scoreRidge * own.Row(i)[i]
	}
	return q
}

// gain is what the objective would gain if one more weight were fitted.
func (q parabola) gain(i int) float64 {
	return ratio(q.slope[i]*q.slope[i], 2*q.curvature.Row(i)[i])
}

// admit counts a weight among those that exist.
func (q parabola) admit(i int) {
	kernel.AddScaled(q.slope, -q.slope[i]/q.curvature.Row(i)[i], q.curvature.Row(i))
	eliminate(q.curvature, i)
	q.slope[i] = 0
}

// admitBest admits the weight whose gain exceeds its price by most, if any does.
func (q parabola) admitBest(price func(i int) float64) (best int, found bool) {
	most := 0.0
	for i := range q.slope {
		if profit := q.gain(i) - price(i); q.gain(i) > 0 && profit > most && !math.IsInf(profit, 0) {
			best, most, found = i, profit, true
		}
	}
	if found {
		q.admit(best)
	}
	return best, found
}
