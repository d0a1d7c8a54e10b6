package smlp

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

type matrix = kernel.Matrix[float64]

// resize returns n stale items, in the memory of s if that is enough.
func resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n)
	}
	return s[:n]
}

func fill(s []float64, value float64) {
	for i := range s {
		s[i] = value
	}
}

// columns is a view of m's columns from <= c < to.
func columns(m matrix, from, to int) matrix { return m.Block(0, m.Rows, from, to) }

func transposed(m matrix) matrix {
	t := kernel.New[float64](m.Cols, m.Rows)
	kernel.Transpose(t, m)
	return t
}

// pickRows copies the listed rows.
func pickRows(m matrix, rows []int) matrix {
	picked := kernel.New[float64](len(rows), m.Cols)
	for i, row := range rows {
		copy(picked.Row(i), m.Row(row))
	}
	return picked
}

func gather(values []float64, indices []int) []float64 {
	picked := make([]float64, len(indices))
	for i, at := range indices {
		picked[i] = values[at]
	}
	return picked
}

func scatter(dst []float64, indices []int, values []float64) {
	for i, at := range indices {
		dst[at] = values[i]
	}
}

func addDiagonal(a matrix, values []float64) {
	for i, value := range values {
		a.Data[i*a.Stride+i] += value
	}
}

// factorRidged sets factor to the Cholesky factor of a + ridge·I, if there is one.
func factorRidged(factor *matrix, a matrix, ridge float64) bool {
	factor.Resize(a.Rows, a.Cols)
	for i := range a.Rows {
		copy(factor.Row(i), a.Row(i))
	}
	factor.AddDiagonal(ridge)
	return kernel.Cholesky(*factor)
}

// factorSingular factors a matrix that may be singular, raising the given ridge
// until it can. The ridge is relative to each diagonal element, so that the
// scale of a parameter does not matter.
func factorSingular(a matrix, ridge float64) matrix {
	factor := kernel.New[float64](a.Rows, a.Cols)
	for ; ridge < 1e3; ridge *= 100 {
		for i := range a.Rows {
			copy(factor.Row(i), a.Row(i))
			factor.Row(i)[i] = a.Row(i)[i]*(1+ridge) + 1e-100
		}
		if kernel.Cholesky(factor) {
			break
		}
	}
	return factor
}

// inverseRoot is the W of WᵀW, the inverse of the matrix that was factored.
func inverseRoot(factor matrix) matrix {
	root := kernel.New[float64](factor.Rows, factor.Rows)
	root.AddDiagonal(1)
	kernel.SolveLower(factor, root)
	return root
}

// inverseDiagonal is the diagonal of the inverse of the matrix that was factored.
func inverseDiagonal(factor matrix) []float64 {
	diagonal := make([]float64, factor.Rows)
	addSquares(diagonal, inverseRoot(factor))
	return diagonal
}

// pseudoInverse inverts a Fisher matrix. If that is singular it gives B·a·B, where B
// inverts a with a ridge, which leaves out the directions that a knows nothing of.
func pseudoInverse(a matrix) matrix {
	inverse, half := kernel.New[float64](a.Rows, a.Rows), kernel.New[float64](a.Rows, a.Rows)
	kernel.Gram(inverse, inverseRoot(factorSingular(a, 1e-12)))
	for i := range a.Rows {
		if inverse.Row(i)[i]*a.Row(i)[i] > 1e8 {
			ridged := kernel.New[float64](a.Rows, a.Rows)
			kernel.Gram(ridged, inverseRoot(factorSingular(a, 1e-5)))
			kernel.Mul(half, ridged, a)
			kernel.Mul(inverse, half, ridged)
			break
		}
	}
	return inverse
}

// addSquares adds to each sum the squares in its column of m.
func addSquares(sums []float64, m matrix) {
	for i := range m.Rows {
		for j, value := range m.Row(i) {
			sums[j] += value * value
		}
	}
}

// exp has the same bits on every processor, unlike math.Exp.
func exp(a float64) float64 {
	value := []float64{a}
	kernel.Exp(value, value)
	return value[0]
}

// ratio is a/b, or 0 where the data say nothing and b is not positive.
func ratio(a, b float64) float64 {
	if b > 0 && !math.IsNaN(a) {
		return a / b
	}
	return 0
}
