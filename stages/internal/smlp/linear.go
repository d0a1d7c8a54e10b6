package smlp

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

// A matrix is a row-major view of numbers.
type matrix struct {
	rows, cols, stride int
	data               []float64
}

// reshape makes m a dense rows × cols matrix of stale numbers, reusing its memory.
func (m *matrix) reshape(rows, cols int) {
	*m = matrix{rows, cols, cols, resize(m.data, rows*cols)}
}

func resize(s []float64, n int) []float64 {
	if cap(s) < n {
		return make([]float64, n)
	}
	return s[:n]
}

func (m *matrix) row(i int) []float64 { return m.data[i*m.stride:][:m.cols] }

// columns is a view of the columns from <= c < to.
func (m *matrix) columns(from, to int) matrix {
	return matrix{m.rows, to - from, m.stride, m.data[from:]}
}

// band is a view of the rows from <= r < to.
func (m *matrix) band(from, to int) matrix {
	return matrix{to - from, m.cols, m.stride, m.data[from*m.stride:]}
}

// multiply sets c = a·b.
func multiply(c, a, b matrix) {
	gonum.Implementation{}.Dgemm(blas.NoTrans, blas.NoTrans, c.rows, c.cols, a.cols, 1, a.data, a.stride, b.data, b.stride, 0, c.data, c.stride)
}

// addOuter adds a·bᵀ to c.
func addOuter(c, a, b matrix) {
	gonum.Implementation{}.Dgemm(blas.NoTrans, blas.Trans, c.rows, c.cols, a.cols, 1, a.data, a.stride, b.data, b.stride, 1, c.data, c.stride)
}

func logistics(s []float64) {
	for i, a := range s {
		s[i] = 1 / (1 + math.Exp(-a))
	}
}

func product(dst, a, b []float64) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] * b[i]
	}
}

func dot(a, b []float64) float64 {
	sum := 0.0
	b = b[:len(a)]
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

func exp(a float64) float64 { return math.Exp(a) }
