package smlp

import (
	"math"
	"slices"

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

// pickColumns copies the listed columns.
func pickColumns(m matrix, columns []int) matrix {
	picked := kernel.New[float64](m.Rows, len(columns))
	for row := range m.Rows {
		copy(picked.Row(row), gather(m.Row(row), columns))
	}
	return picked
}

// sumRows sets sum to the sum of m's rows.
func sumRows(sum []float64, m matrix) {
	kernel.MulT(kernel.View(1, m.Cols, sum), kernel.Ones[float64](m.Rows), m)
}

// scaleColumns multiplies each column of m by its factor.
func scaleColumns(m matrix, factors []float64) {
	for i := range m.Rows {
		kernel.MulElem(m.Row(i), m.Row(i), factors)
	}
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

// invert gives the inverse of the matrix that was factored.
func invert(factor matrix) matrix {
	inverse := kernel.New[float64](factor.Rows, factor.Rows)
	kernel.Gram(inverse, inverseRoot(factor))
	return inverse
}

// eliminate replaces a symmetric matrix by the Schur complement of one diagonal element, whose row and column become 0.
func eliminate(a matrix, i int) {
	pivot := slices.Clone(a.Row(i))
	for j, shared := range pivot {
		kernel.AddScaled(a.Row(j), -ratio(shared, pivot[i]), pivot)
	}
}

// pseudoInverse inverts a Fisher matrix. If that is singular it gives B·a·B, where B
// inverts a with a ridge, which leaves out the directions that a knows nothing of.
func pseudoInverse(a matrix) matrix {
	inverse, half := invert(factorSingular(a, 1e-12)), kernel.New[float64](a.Rows, a.Rows)
	for i := range a.Rows {
		if inverse.Row(i)[i]*a.Row(i)[i] > 1e8 {
			ridged := invert(factorSingular(a, 1e-5))
			kernel.Mul(half, ridged, a)
			kernel.Mul(inverse, half, ridged)
			break
		}
	}
	return inverse
}

// columnSquares sums the squares in each column of m.
func columnSquares(m matrix) []float64 {
	sums, squares := make([]float64, m.Cols), make([]float64, m.Cols)
	for i := range m.Rows {
		kernel.MulElem(squares, m.Row(i), m.Row(i))
		kernel.AddScaled(sums, 1, squares)
	}
	return sums
}

// exp has the same bits on every processor, unlike math.Exp.
func exp(a float64) float64 {
	value := []float64{a}
	kernel.Exp(value, value)
	return value[0]
}

// log is to math.Log as exp is to math.Exp.
func log(a float64) float64 {
	value := []float64{a}
	kernel.Log(value, value)
	return value[0]
}

// ratio is a/b, or 0 where the data say nothing and b is not positive.
func ratio(a, b float64) float64 {
	if b > 0 && !math.IsNaN(a) {
		return a / b
	}
	return 0
}
