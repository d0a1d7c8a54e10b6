// Package linear fits least squares and logistic regression, with a weak prior that keeps them finite.
package linear

import (
	"math"

	"gonum.org/v1/gonum/optimize"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// Matrix has a row for each row of a table.
type Matrix = kernel.Matrix[float64]

// Rows are what a model is fitted to. The features are about standardised, and the last is 1.
type Rows struct {
	Features, Targets Matrix
	Weights           []float64
}

// weighted multiplies each row of m by a function of its weight, in new memory.
func (r Rows) weighted(m Matrix, factor func(weight float64) float64) Matrix {
	scaled := kernel.New[float64](m.Rows, m.Cols)
	for row, weight := range r.Weights {
		kernel.Scale(scaled.Row(row), factor(weight), m.Row(row))
	}
	return scaled
}

// factor gives the Cholesky factor of share·gram with the prior added for each weight but the bias.
func factor(gram Matrix, share, prior float64) Matrix {
	u := kernel.New[float64](gram.Rows, gram.Cols)
	kernel.Scale(u.Data, share, gram.Data)
	u.RowRange(0, u.Rows-1).AddDiagonal(prior)
	kernel.Cholesky(u) // the prior makes it positive definite
	return u
}

// inverseTransposed gives U⁻ᵀ for a Cholesky factor.
func inverseTransposed(u Matrix) Matrix {
	inverse := kernel.New[float64](u.Rows, u.Rows)
	inverse.AddDiagonal(1)
	kernel.SolveLower(u, inverse)
	return inverse
}

// LeastSquares gives a column of weights for each target, which must be standardised. Its prior is the one with the
// least error by generalised cross-validation (Golub, Heath and Wahba), from next to none to one that halves the weights.
func LeastSquares(r Rows) Matrix {
	x, y := r.weighted(r.Features, math.Sqrt), r.weighted(r.Targets, math.Sqrt)
	width, rows := x.Cols, float64(x.Rows)
	gram, moments := kernel.New[float64](width, width), kernel.New[float64](width, y.Cols)
	kernel.Gram(gram, x)
	kernel.MulT(moments, x, y)
	total, squares := gram.Data[len(gram.Data)-1], kernel.Dot(y.Data, y.Data)
	var best Matrix
	least := math.Inf(1)
	for _, share := range []float64{1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8, 1e-10} {
		prior := share * total
		inverseT := inverseTransposed(factor(gram, 1, prior))
		whitened, weights := kernel.New[float64](width, y.Cols), kernel.New[float64](width, y.Cols)
		kernel.Mul(whitened, inverseT, moments)
		kernel.MulT(weights, inverseT, whitened)
		freedom := float64(width)
		for row := range width {
			slopes := inverseT.Row(row)[:width-1]
			freedom -= float64(prior * kernel.Dot(slopes, slopes))
		}
		slopes := weights.RowRange(0, width-1).Data
		residual := squares - kernel.Dot(whitened.Data, whitened.Data) - float64(prior*kernel.Dot(slopes, slopes))
		// With hardly a row to spare, the estimate is mostly rounding error.
		if spare := rows - freedom; best.Data == nil || spare > 1 && residual/(spare*spare) < least {
			best, least = weights, residual/(spare*spare)
		}
	}
	return best
}

// Logistic gives a column of weights for each class, whose softmax is its probability. The targets are one-hot, and
// the prior on each weight is a standard normal.
func Logistic(r Rows) Matrix {
	const (
		prior          = 1
		mostIterations = 100
		leastGain      = 1e-5 // nats a row
	)
	width, classes := r.Features.Cols, r.Targets.Cols
	gram := kernel.New[float64](width, width)
	kernel.Gram(gram, r.weighted(r.Features, math.Sqrt))
	total := gram.Data[len(gram.Data)-1]
	// L-BFGS runs on v, where the weights are U⁻¹v and UᵀU is about the Hessian at the start.
	inverseT := inverseTransposed(factor(gram, 1/float64(classes), prior))

	weights, slope := kernel.New[float64](width, classes), kernel.New[float64](width, classes)
	outputs, scratch, likelihoods := kernel.New[float64](r.Features.Rows, classes), Matrix{}, make([]float64, r.Features.Rows)
	loss := func(v []float64) float64 {
		kernel.MulT(weights, inverseT, kernel.View(width, classes, v))
		kernel.Mul(outputs, r.Features, weights)
		kernel.Softmax(outputs, &scratch)
		for row := range likelihoods {
			likelihoods[row] = max(kernel.Dot(outputs.Row(row), r.Targets.Row(row)), math.SmallestNonzeroFloat32)
		}
		kernel.Log(likelihoods, likelihoods)
		held := weights.RowRange(0, width-1).Data
		return float64(prior*kernel.Dot(held, held)/2) - kernel.Dot(likelihoods, r.Weights)
	}
	// Moré and Thuente's search asks for a gradient only where it has just asked for the loss.
	gradient := func(into, _ []float64) {
		kernel.AddScaled(outputs.Data, -1, r.Targets.Data)
		for row, weight := range r.Weights {
			if weight != 1 {
				kernel.Scale(outputs.Row(row), weight, outputs.Row(row))
			}
		}
		kernel.MulT(slope, r.Features, outputs)
		kernel.AddScaled(slope.RowRange(0, width-1).Data, prior, weights.Data)
		kernel.Mul(kernel.View(width, classes, into), inverseT, slope)
	}
	settings := &optimize.Settings{MajorIterations: mostIterations, Converger: &optimize.FunctionConverge{Absolute: leastGain * total, Iterations: 5}}
	// A line search fails only at the limit of rounding, and the result then still has the best point.
	result, _ := optimize.Minimize(optimize.Problem{Func: loss, Grad: gradient}, make([]float64, width*classes), settings, &optimize.LBFGS{Linesearcher: &optimize.MoreThuente{}})
	kernel.MulT(weights, inverseT, kernel.View(width, classes, result.X))
	return weights
}
