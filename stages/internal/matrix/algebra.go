package matrix

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"gonum.org/v1/gonum/mat"
)

// Dot is the matrix product.
func (m Matrix) Dot(other Matrix) Matrix {
	_, depth := m.Shape()
	if rows, _ := other.Shape(); rows != depth {
		fail("the shapes %v and %v do not fit: the first needs as many columns as the second has rows", m, other)
	}
	switch {
	case m.transposed && other.transposed:
		return other.T().Dot(m.T()).T()
	case m.transposed:
		return sumOverRows(m.numbers, other.numbers)
	case m.numbers == other.numbers && other.transposed:
		columns := other.upright().numbers
		return sumOverRows(columns, columns)
	}
	right := other.ByRows()
	return byRow(right.Cols, m.numbers, m.numbers, func(dst, left, _ Dense) { kernel.Mul(dst, left, right) })
}

// RowSums is the column of each row's sum.
func (m Matrix) RowSums() Matrix {
	if m.transposed {
		return m.Dot(Filled(m.Rows, 1, 1))
	}
	return byRow(1, m.numbers, m.numbers, func(dst, x, _ Dense) { kernel.RowSums(dst.Data, x) })
}

// RowNorms is the column of each row's norm.
func (m Matrix) RowNorms() Matrix {
	m = m.upright()
	return byRow(1, m.numbers, m.numbers, func(dst, x, _ Dense) {
		for r := range dst.Data {
			row := x.Row(r)
			dst.Data[r] = math.Sqrt(kernel.Dot(row, row))
		}
	})
}

// asymmetry is how far a square matrix is from its transpose, beside its diagonal.
func asymmetry(d Dense) (worst float64) {
	for i := range d.Rows {
		for j, x := range d.Row(i)[:i] {
			if mirrored := d.Row(j)[i]; x != mirrored {
				size := math.Abs(x) + math.Sqrt(math.Abs(d.Row(i)[i]*d.Row(j)[j]))
				worst = max(worst, math.Abs(x-mirrored)/size)
			}
		}
	}
	return worst
}

// Solve gives the x of m·x = b: by Cholesky's method if m is symmetric but for rounding and positive definite, and else by LU.
func (m Matrix) Solve(b Matrix) Matrix {
	n := m.side()
	if rows, _ := b.Shape(); rows != n {
		fail("the shapes %v and %v do not fit: they need equally many rows", m, b)
	}
	a, x := m.ByRows(), b.copyByRows()
	if factor := kernel.View(n, n, slices.Clone(a.Data)); asymmetry(a) < 1e-14 && kernel.Cholesky(factor) {
		kernel.SolveLower(factor, x)
		kernel.SolveUpper(factor, x)
		return Of(x)
	}
	var lu mat.LU
	lu.Factorize(mat.NewDense(n, n, a.Data))
	solution := mat.NewDense(x.Rows, x.Cols, x.Data)
	if lu.SolveTo(solution, false, solution) != nil {
		fail("the matrix is singular; add a multiple of eye(%d) to it", n)
	}
	return Of(x)
}

// Eigh gives a symmetric matrix's eigenvalues as a column, the smallest first, and its eigenvectors as columns in that order.
func (m Matrix) Eigh() (values, vectors Matrix) {
	n, a := m.side(), m.ByRows()
	if _, found := m.Unfinite(); found || asymmetry(a) > 1e-8 {
		fail("it needs a symmetric matrix of finite numbers")
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(n, a.Data), true) {
		fail("the eigenvalues could not be found")
	}
	columns := allocate(n, n)
	eigen.VectorsTo(mat.NewDense(n, n, columns.Data))
	return Of(kernel.View(n, 1, eigen.Values(nil))), Of(columns)
}
