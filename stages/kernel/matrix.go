package kernel

import "unsafe"

// Matrix is a row-major view of Data: element (i, j) is Data[i*Stride+j].
type Matrix[T Float] struct {
	Rows, Cols, Stride int
	Data               []T
}

// New allocates a matrix of zeros.
func New[T Float](rows, cols int) Matrix[T] { return View(rows, cols, make([]T, rows*cols)) }

// NewAligned is New with gaps that start each row at a cache line, as a vector that lies across two takes twice as long to load.
func NewAligned[T Float](rows, cols int) Matrix[T] {
	line := 64 / int(unsafe.Sizeof(T(0)))
	m := New[T](rows, (cols+line-1)/line*line)
	m.Cols = cols
	return m
}

// View reads the start of data as a matrix whose rows follow each other without gaps.
func View[T Float](rows, cols int, data []T) Matrix[T] {
	return Matrix[T]{rows, cols, cols, data[:rows*cols]}
}

// Resize gives m another shape and undefined elements, reusing its memory if that is enough.
func (m *Matrix[T]) Resize(rows, cols int) {
	if cap(m.Data) < rows*cols {
		m.Data = make([]T, rows*cols)
	}
	*m = View(rows, cols, m.Data)
}

// Row gives row i, sharing its memory.
func (m Matrix[T]) Row(i int) []T { return m.Data[i*m.Stride:][:m.Cols] }

// RowRange gives rows from to to-1, sharing their memory.
func (m Matrix[T]) RowRange(from, to int) Matrix[T] { return m.Block(from, to, 0, m.Cols) }

// Block gives rows top to bottom-1 of columns left to right-1, sharing their memory.
func (m Matrix[T]) Block(top, bottom, left, right int) Matrix[T] {
	block := Matrix[T]{Rows: bottom - top, Cols: right - left, Stride: m.Stride}
	if block.Rows > 0 {
		block.Data = m.Data[top*m.Stride+left : (bottom-1)*m.Stride+right]
	}
	return block
}

// AddDiagonal adds v to each element of the diagonal.
func (m Matrix[T]) AddDiagonal(v T) {
	for i := range m.Rows {
		m.Data[i*m.Stride+i] += v
	}
}

// Transpose sets dst to the transpose of src.
func Transpose[T Float](dst, src Matrix[T]) {
	block, side := code[T]().transpose, 32/int(unsafe.Sizeof(T(0)))
	if src.Rows == 0 {
		return
	}
	if block == nil || src.Rows < side || src.Cols < side {
		for j := range src.Cols {
			from := src.Data[j:]
			for i, to := 0, dst.Row(j)[:src.Rows]; i < len(to); i++ {
				to[i] = from[i*src.Stride]
			}
		}
		return
	}
	dst.Rows, dst.Cols = src.Cols, src.Rows
	to, from := dst.first(), src.first()
	for top := 0; top < src.Rows; top += side {
		for left := 0; left < src.Cols; left += side {
			i, j := min(top, src.Rows-side), min(left, src.Cols-side) // the last blocks overlap the ones before
			block(element(to, j*dst.Stride+i), element(from, i*src.Stride+j), dst.Stride, src.Stride)
		}
	}
}

// Mirror copies a square matrix's upper triangle to its lower one.
func Mirror[T Float](m Matrix[T]) {
	const band = 8
	for top := 0; top < m.Rows; top += band {
		bottom := min(top+band, m.Rows)
		Transpose(m.Block(top, bottom, 0, top), m.Block(0, top, top, bottom))
		for i := top; i < bottom; i++ {
			for j := top; j < i; j++ {
				m.Data[i*m.Stride+j] = m.Data[j*m.Stride+i]
			}
		}
	}
}
