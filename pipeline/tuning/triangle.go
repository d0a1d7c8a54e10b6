package tuning

import (
	"math"
	"slices"
)

// A triangle is the rows of a lower triangular matrix. Its arithmetic is written out here since gonum's
// sums depend on where a slice lies in memory, and a proposal must not.
type triangle [][]float64

func newTriangle(size int) triangle {
	rows, cells := make(triangle, size), make([]float64, size*(size+1)/2)
	for i := range rows {
		rows[i], cells = cells[:i+1:i+1], cells[i+1:]
	}
	return rows
}

// factorRow turns a row of a symmetric matrix into that of its Cholesky factor, as the rows above it have been.
func (t triangle) factorRow(i int) {
	row := t[i][:i]
	t.forward(row)
	t[i][i] = math.Sqrt(max(t[i][i]-dot(row, row), 1e-14))
}

// forward replaces b by L⁻¹b.
func (t triangle) forward(b []float64) {
	for i := range b {
		b[i] = (b[i] - dot(t[i][:i], b)) / t[i][i]
	}
}

// backward replaces b by L⁻ᵀb.
func (t triangle) backward(b []float64) {
	for i, row := range slices.Backward(t) {
		b[i] /= row[i]
		for j, cell := range row[:i] {
			b[j] -= cell * b[i]
		}
	}
}

// invertInto stores the lower half of (LLᵀ)⁻¹. Columns is a triangle of the same size to work in.
func (t triangle) invertInto(inverse, columns triangle) {
	n := len(t)
	for j := range n {
		column := columns[n-1-j] // of L⁻¹, from its diagonal down
		column[0] = 1 / t[j][j]
		for i := j + 1; i < n; i++ {
			column[i-j] = -dot(t[i][j:i], column) / t[i][i]
		}
	}
	for i, row := range inverse {
		for j := range row {
			row[j] = dot(columns[n-1-i], columns[n-1-j][i-j:])
		}
	}
}

// dot ignores what b has beyond the length of a.
func dot(a, b []float64) float64 {
	var s0, s1, s2, s3 float64
	for len(a) >= 4 && len(b) >= 4 {
		s0 += a[0] * b[0]
		s1 += a[1] * b[1]
		s2 += a[2] * b[2]
		s3 += a[3] * b[3]
		a, b = a[4:], b[4:]
	}
	for i, x := range a {
		s0 += x * b[i]
	}
	return (s0 + s1) + (s2 + s3)
}
