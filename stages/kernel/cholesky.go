package kernel

import "math"

// panel is how many rows of a triangular system are eliminated between matrix products.
const panel = 12

// Cholesky overwrites the upper triangle of the symmetric matrix a, which is all it reads, with the U of a = UᵀU.
// It leaves the lower triangle undefined, and reports whether a was positive definite.
func Cholesky[T Float](a Matrix[T]) bool {
	n := a.Rows
	for top := 0; top < n; top += panel {
		bottom := min(top+panel, n)
		subtractT(a.Block(top, bottom, top, n), a.Block(0, top, top, bottom), a.Block(0, top, top, n))
		for i := top; i < bottom; i++ {
			row := a.Row(i)[i:]
			subtractT(a.Block(i, i+1, i, n), a.Block(top, i, i, i+1), a.Block(top, i, i, n))
			pivot := float64(row[0])
			if !(pivot > 0) || math.IsInf(pivot, 0) {
				return false
			}
			Scale(row, T(1/math.Sqrt(pivot)), row)
		}
	}
	return true
}

// subtractT subtracts aᵀ·b from c.
func subtractT[T Float](c, a, b Matrix[T]) {
	if a.Rows > 0 {
		multiply(&c, &c, transposed(&a), &b, true)
	}
}

// SolveLower overwrites b with the x of Uᵀx = b, for a factor from Cholesky.
func SolveLower[T Float](u, b Matrix[T]) {
	for top := 0; top < u.Rows; top += panel {
		bottom := min(top+panel, u.Rows)
		subtractT(b.RowRange(top, bottom), u.Block(0, top, top, bottom), b.RowRange(0, top))
		for i := top; i < bottom; i++ {
			subtractT(b.RowRange(i, i+1), u.Block(top, i, i, i+1), b.RowRange(top, i))
			Scale(b.Row(i), 1/u.Row(i)[i], b.Row(i))
		}
	}
}

// SolveUpper overwrites b with the x of Ux = b, for a factor from Cholesky.
func SolveUpper[T Float](u, b Matrix[T]) {
	// subtract takes from some rows of b their terms in the rows from to to-1, which are solved.
	subtract := func(top, bottom, from, to int) {
		if from < to {
			rows, terms, solved := b.RowRange(top, bottom), u.Block(top, bottom, from, to), b.RowRange(from, to)
			multiply(&rows, &rows, plain(&terms), &solved, true)
		}
	}
	for bottom := u.Rows; bottom > 0; bottom -= panel {
		top := max(bottom-panel, 0)
		subtract(top, bottom, bottom, u.Rows)
		for i := bottom - 1; i >= top; i-- {
			subtract(i, i+1, i+1, bottom)
			Scale(b.Row(i), 1/u.Row(i)[i], b.Row(i))
		}
	}
}

// Solve overwrites b with the x of UᵀU·x = b, for a factor from Cholesky.
func Solve[T Float](u Matrix[T], b []T) {
	b = b[:u.Rows]
	for i := range b {
		row := u.Row(i)
		b[i] /= row[i]
		AddScaled(b[i+1:], -b[i], row[i+1:])
	}
	for i := len(b) - 1; i >= 0; i-- {
		row := u.Row(i)
		b[i] = (b[i] - Dot(row[i+1:], b[i+1:])) / row[i]
	}
}
