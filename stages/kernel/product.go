package kernel

import "unsafe"

// A tile computes up to rows × cols elements of c = start ± a·b, from pointers to the first elements and
// the distances between rows (and between a's columns). Only a partial one takes fewer columns.
// Each element is one chain of fused multiply-adds in order of depth, however the product is cut up.
type tile[T Float] struct {
	rows, cols int
	partial    bool
	run        func(c, start, a, b *T, cRow, startRow, aRow, aCol, bRow, rows, cols, depth int, negate bool)
}

// Blocks of this size keep a panel of b in the first cache level, and one of a in the second.
const (
	depthBlock = 160
	rowBlock   = 192
)

// zeros is a row as wide as the widest tile.
var zeros [32]float64

// Mul sets c to a·b. As in all products, c must not overlap a or b.
func Mul[T Float](c, a, b Matrix[T]) { multiply(&c, &Matrix[T]{}, plain(&a), &b, false) }

// MulAdd adds a·b to c.
func MulAdd[T Float](c, a, b Matrix[T]) { multiply(&c, &c, plain(&a), &b, false) }

// MulT sets c to aᵀ·b.
func MulT[T Float](c, a, b Matrix[T]) { multiplyT(&c, &Matrix[T]{}, &a, &b) }

// MulTAdd adds aᵀ·b to c.
func MulTAdd[T Float](c, a, b Matrix[T]) { multiplyT(&c, &c, &a, &b) }

// multiplyT works on a single column as the row bᵀ·a, which fills whole vectors.
func multiplyT[T Float](c, start, a, b *Matrix[T]) {
	if c.Cols == 1 && c.Stride == 1 {
		*c, a, b = View(1, c.Rows, c.Data), b, a
	}
	multiply(c, start, transposed(a), b, false)
}

// Affine sets each row of c to bias plus that row of a·b.
func Affine[T Float](c, a, b Matrix[T], bias []T) {
	multiply(&c, &Matrix[T]{Data: bias[:c.Cols]}, plain(&a), &b, false)
}

// Outer sets dst to x·yᵀ, row after row.
func Outer[T Float](dst, x, y []T) {
	if len(y) == 1 {
		x, y = y, x
	}
	c, b := View(len(x), len(y), dst), View(1, len(y), y)
	multiply(&c, &Matrix[T]{}, strided[T]{unsafe.SliceData(x), len(x), 1, 1, 1}, &b, false)
}

// RowSums sets each element of sums to the sum of that row of a.
func RowSums[T Float](sums []T, a Matrix[T]) {
	Mul(View(a.Rows, 1, sums), a, Ones[T](a.Cols))
}

// Ones is a column of ones, which must not be written to.
func Ones[T Float](rows int) Matrix[T] { return Matrix[T]{Rows: rows, Cols: 1, Data: code[T]().one[:]} }

// Gram sets c to aᵀ·a.
func Gram[T Float](c, a Matrix[T]) {
	for i := range c.Rows {
		clear(c.Row(i))
	}
	GramAdd(c, a, 0, c.Rows)
	Mirror(c)
}

// GramAdd adds aᵀ·a to rows from to to-1 of c's upper triangle. It leaves the lower triangle undefined.
func GramAdd[T Float](c, a Matrix[T], from, to int) {
	const band = 24
	for k := 0; k < a.Rows; k += depthBlock {
		end := min(k+depthBlock, a.Rows)
		for top := from; top < to; top += band {
			bottom, left := min(top+band, to), top&^15
			MulTAdd(c.Block(top, bottom, left, c.Cols), a.Block(k, end, top, bottom), a.Block(k, end, left, a.Cols))
		}
	}
}

// strided is a left factor: element (i, k) is data[i*row+k*col].
type strided[T Float] struct {
	data                  *T
	rows, depth, row, col int
}

func plain[T Float](a *Matrix[T]) strided[T] {
	return strided[T]{a.first(), a.Rows, a.Cols, a.Stride, 1}
}

func transposed[T Float](a *Matrix[T]) strided[T] {
	return strided[T]{a.first(), a.Cols, a.Rows, 1, a.Stride}
}

// first gives the address of element (0, 0), having checked that Data holds the last one too.
func (m *Matrix[T]) first() *T {
	if m.Rows > 0 && m.Cols > 0 {
		_ = m.Data[(m.Rows-1)*m.Stride+m.Cols-1]
	}
	return unsafe.SliceData(m.Data)
}

// multiply sets c to start ± a·b. A start without data is zero, and one of stride 0 repeats its row.
func multiply[T Float](c, start *Matrix[T], a strided[T], b *Matrix[T], negate bool) {
	if a.rows != c.Rows || a.depth != b.Rows || b.Cols != c.Cols {
		panic("kernel: the shapes of a product do not match")
	}
	if a.depth == 0 {
		copyStart(c, start)
		return
	}
	tiles, cData, bData := code[T]().tiles, c.first(), b.first()
	for k := 0; k < a.depth; k += depthBlock {
		depth := min(depthBlock, a.depth-k)
		for top := 0; top < c.Rows; top += rowBlock {
			bottom := min(top+rowBlock, c.Rows)
			for j := 0; j < c.Cols; {
				choices := fitting(tiles, c.Cols-j)
				cols := min(choices[0].cols, c.Cols-j)
				for i := top; i < bottom; {
					for len(choices) > 1 && choices[1].cols == choices[0].cols && choices[1].rows >= bottom-i {
						choices = choices[1:]
					}
					rows, from := min(choices[0].rows, bottom-i), (*T)(unsafe.Pointer(&zeros))
					if start.Data != nil {
						from = &start.Data[i*start.Stride+j]
					}
					choices[0].run(element(cData, i*c.Stride+j), from, element(a.data, i*a.row+k*a.col), element(bData, k*b.Stride+j),
						c.Stride, start.Stride, a.row, a.col, b.Stride, rows, cols, depth, negate)
					i += rows
				}
				j += cols
			}
		}
		start = c
	}
}

// fitting skips the tiles that are too wide for the columns left.
func fitting[T Float](tiles []tile[T], cols int) []tile[T] {
	best := 0
	for i := 1; i < len(tiles); i++ {
		if tiles[i].cols < tiles[best].cols && (tiles[i].cols >= cols || !tiles[best].partial && tiles[best].cols > cols) {
			best = i
		}
	}
	return tiles[best:]
}

func copyStart[T Float](c, start *Matrix[T]) {
	for i := range c.Rows {
		if start.Data == nil {
			clear(c.Row(i))
		} else {
			copy(c.Row(i), start.Data[i*start.Stride:])
		}
	}
}
