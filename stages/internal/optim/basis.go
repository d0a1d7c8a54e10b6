package optim

import (
	"cmp"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/kernel"
)

// maxBasis is the widest side of a layer that gets an eigenbasis. Past it, turning costs more time than it saves.
const maxBasis = 400

// basisSize is the number of elements in the eigenbasis for a side of a layer.
func basisSize(side int) int {
	if side > maxBasis {
		return 0
	}
	return side * side
}

// A basis follows the eigenvectors of a running mean of second moments, by a step of orthogonal iteration at each renewal.
// All its matrices are empty for a side that is too wide.
type basis[T kernel.Float] struct {
	sums             partials[T]
	moments          kernel.Matrix[T]
	level            float64          // the mean of the moments' diagonal
	vectors, inverse kernel.Matrix[T] // the eigenvectors as columns, and as rows
	cosines, squares kernel.Matrix[T] // between the old vectors, by row, and the new ones

	images, columns, gram kernel.Matrix[float64]
	values                []T
	order                 []int
}

func newBasis[T kernel.Float](n, shards int) *basis[T] {
	if basisSize(n) == 0 {
		return &basis[T]{}
	}
	b := &basis[T]{sums: newPartials[T](shards, n*n), values: make([]T, n), order: make([]int, n)}
	for _, m := range []*kernel.Matrix[T]{&b.moments, &b.vectors, &b.inverse, &b.cosines, &b.squares} {
		m.Resize(n, n)
	}
	b.images.Resize(n, n)
	b.gram.Resize(n, n)
	b.vectors.AddDiagonal(1)
	b.inverse.AddDiagonal(1)
	return b
}

func (b *basis[T]) state() [][]byte {
	return [][]byte{memoryOf(b.moments.Data), memoryAt(&b.level), memoryOf(b.vectors.Data), memoryOf(b.inverse.Data)}
}

// fresh gives zeros for a shard to add its moments to, unless the side has no basis.
func (b *basis[T]) fresh(shard int) (kernel.Matrix[T], bool) {
	if b.sums == nil {
		return kernel.Matrix[T]{}, false
	}
	clear(b.sums[shard])
	return kernel.View(len(b.order), len(b.order), b.sums[shard]), true
}

func (b *basis[T]) renew(first bool) {
	n := len(b.order)
	if n == 0 {
		return
	}
	gain := T(0.3)
	if first {
		gain = 1
	}
	kernel.Combine(1-gain, b.moments.Data, gain, b.sums.sum(0, n*n))
	kernel.Mirror(b.moments)
	b.level = trace(b.moments) / float64(n)
	if first {
		b.iterate()
	}
	b.iterate()
	kernel.Transpose(b.squares, b.vectors)
	kernel.Transpose(b.vectors, b.inverse)
	kernel.Mul(b.cosines, b.squares, b.vectors)
	kernel.MulElem(b.squares.Data, b.cosines.Data, b.cosines.Data)
}

// iterate multiplies the rows of inverse by the moments, and makes them orthonormal again, the largest first.
// The shift bounds the condition number, whose square float64 must hold, and leaves the vectors of a null space as they were.
func (b *basis[T]) iterate() {
	n, images := len(b.order), b.cosines
	if !(b.level > 1e-30) {
		return
	}
	kernel.Mul(images, b.inverse, b.moments)
	kernel.Combine(T(1/b.level), images.Data, T(1e-5*float64(n)), b.inverse.Data)
	for i := range n {
		b.order[i], b.values[i] = i, kernel.Dot(images.Row(i), b.inverse.Row(i))
	}
	slices.SortStableFunc(b.order, func(i, j int) int { return cmp.Compare(b.values[j], b.values[i]) })
	for rank, i := range b.order {
		kernel.Convert(b.images.Row(rank), images.Row(i))
	}
	clear(b.gram.Data)
	b.columns.Resize(n, n)
	kernel.Transpose(b.columns, b.images)
	kernel.GramAdd(b.gram, b.columns, 0, n)
	if kernel.Cholesky(b.gram) {
		kernel.SolveLower(b.gram, b.images)
		kernel.Convert(b.inverse.Data, b.images.Data)
	}
}
