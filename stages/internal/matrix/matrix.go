// Package matrix is the matrices that scripts compute with: values that never change, on the kernels.
//
// Two things spare them copies. A transpose is only a mark on the same numbers. And a matrix with a row for each row of
// a large batch is deferred: it is computed a block of rows at a time, within a core's cache, when a result needs it.
package matrix

import (
	"fmt"
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// Dense is a matrix as the kernels take it. Those of this package have no gaps between rows.
type Dense = kernel.Matrix[float64]

// A Matrix is a value. It serves one goroutine.
type Matrix struct {
	*numbers
	transposed bool
}

// numbers are what a matrix shares with its transpose. While they are deferred, Dense has only their shape.
type numbers struct {
	Dense
	deferred *deferred
}

// An Error is what a function panics with on operands that do not fit. Scripts chain many
// operations, so there is one place that recovers it and not a check after each.
type Error string

func (e Error) Error() string { return string(e) }

func fail(format string, args ...any) { panic(Error(fmt.Sprintf(format, args...))) }

// MaxNumbers is the most that one matrix may hold.
const MaxNumbers = 100_000_000

// CheckSize fails if a matrix would be too large.
func CheckSize(rows, cols int) {
	if rows > MaxNumbers/cols {
		fail("a matrix of %d × %d passes the limit of %d numbers", rows, cols, MaxNumbers)
	}
}

func allocate(rows, cols int) Dense {
	CheckSize(rows, cols)
	return kernel.New[float64](rows, cols)
}

// Of takes numbers that nobody will change any more.
func Of(d Dense) Matrix { return Matrix{numbers: &numbers{Dense: d}} }

// Filled has one value everywhere.
func Filled(rows, cols int, value float64) Matrix {
	d := allocate(rows, cols)
	if value != 0 {
		fill(d.Data, value)
	}
	return Of(d)
}

func fill(values []float64, value float64) {
	for i := range values {
		values[i] = value
	}
}

// Identity has n rows.
func Identity(n int) Matrix {
	d := allocate(n, n)
	d.AddDiagonal(1)
	return Of(d)
}

// Shape gives the numbers of rows and columns.
func (m Matrix) Shape() (rows, cols int) {
	if m.transposed {
		return m.Cols, m.Rows
	}
	return m.Rows, m.Cols
}

func (m Matrix) String() string {
	rows, cols := m.Shape()
	return fmt.Sprintf("%d × %d", rows, cols)
}

// T is the transpose.
func (m Matrix) T() Matrix { return Matrix{m.numbers, !m.transposed} }

// Stored gives the numbers as they are kept, which must not be changed, and whether those are the transpose.
// Sums add in that order, so a checkpoint must keep both.
func (m Matrix) Stored() (d Dense, transposed bool) {
	if m.deferred != nil {
		m.compute()
	}
	return m.Dense, m.transposed
}

// ByRows gives the numbers row after row. They must not be changed.
func (m Matrix) ByRows() Dense {
	d, transposed := m.Stored()
	switch {
	case !transposed:
		return d
	case d.Rows == 1 || d.Cols == 1:
		return kernel.View(d.Cols, d.Rows, d.Data)
	}
	return m.copyByRows()
}

func (m Matrix) copyByRows() Dense {
	d, transposed := m.Stored()
	own := allocate(m.Shape())
	if transposed {
		kernel.Transpose(own, d)
	} else {
		copy(own.Data, d.Data)
	}
	return own
}

// upright is the same matrix, not marked as a transpose.
func (m Matrix) upright() Matrix {
	if m.transposed {
		return Of(m.ByRows())
	}
	return m
}

// At is one element, counted from 0.
func (m Matrix) At(row, col int) float64 {
	if rows, cols := m.Shape(); row < 0 || row >= rows || col < 0 || col >= cols {
		fail("a matrix of %v has no element (%d, %d); they are counted from 0", m, row, col)
	}
	d, transposed := m.Stored()
	if transposed {
		row, col = col, row
	}
	return d.Row(row)[col]
}

// Sum adds up all elements.
func (m Matrix) Sum() (sum float64) {
	d, _ := Matrix{numbers: m.numbers}.RowSums().Stored()
	for _, x := range d.Data {
		sum += x
	}
	return sum
}

// Norm is the root of the sum of all squares.
func (m Matrix) Norm() float64 {
	if m.deferred != nil {
		return math.Sqrt(m.Mul(m).Sum())
	}
	return math.Sqrt(kernel.Dot(m.Data, m.Data))
}

// Diagonal gives a square matrix's diagonal as a column, and a column or row as a diagonal matrix.
func (m Matrix) Diagonal() Matrix {
	d, _ := m.Stored()
	if d.Rows == 1 || d.Cols == 1 {
		square := allocate(len(d.Data), len(d.Data))
		for i, x := range d.Data {
			square.Row(i)[i] = x
		}
		return Of(square)
	}
	column := allocate(m.side(), 1)
	for i := range column.Data {
		column.Data[i] = d.Row(i)[i]
	}
	return Of(column)
}

// side is the size of a matrix that must be square.
func (m Matrix) side() int {
	if m.Rows != m.Cols {
		fail("it needs a square matrix, and this one is %v", m)
	}
	return m.Rows
}

// Unfinite gives an element that is NaN or infinite, if there is one.
func (m Matrix) Unfinite() (x float64, found bool) {
	d, _ := m.Stored()
	if kernel.Dot(d.Data, d.Data) <= math.MaxFloat64 {
		return 0, false
	}
	for _, x := range d.Data {
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return x, true
		}
	}
	return 0, false
}

// HasNaN reports whether an element is NaN. Of a deferred matrix that is not yet known.
func (m Matrix) HasNaN() bool { return m.deferred == nil && math.IsNaN(kernel.Dot(m.Data, m.Data)) }
