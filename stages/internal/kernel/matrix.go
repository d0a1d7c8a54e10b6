package kernel

// Matrix is a row-major view of Data: element (i, j) is Data[i*Stride+j].
type Matrix[T Float] struct {
	Rows, Cols, Stride int
	Data               []T
}

// New allocates a matrix of zeros.
func New[T Float](rows, cols int) Matrix[T] { return View(rows, cols, make([]T, rows*cols)) }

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
	i := 0
	for ; i+4 <= src.Rows; i += 4 {
		r0, r1, r2, r3 := src.Row(i), src.Row(i+1), src.Row(i+2), src.Row(i+3)
		for j := range r0 {
			d := (*[4]T)(dst.Data[j*dst.Stride+i:])
			d[0], d[1], d[2], d[3] = r0[j], r1[j], r2[j], r3[j]
		}
	}
	for ; i < src.Rows; i++ {
		for j, v := range src.Row(i) {
			dst.Data[j*dst.Stride+i] = v
		}
	}
}

// Mirror copies a square matrix's upper triangle to its lower one.
func Mirror[T Float](m Matrix[T]) {
	for i := range m.Rows {
		row := m.Row(i)
		for j := range i {
			row[j] = m.Data[j*m.Stride+i]
		}
	}
}
