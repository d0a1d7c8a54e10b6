package methods

import (
	"cmp"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
)

// A side wider than maxBlock is cut into blocks, since turning a weight costs in proportion to its block's width.
const (
	maxBlock = 144
	cutBlock = 64
)

// blocksOf gives the bounds of a side's blocks.
func blocksOf(side int) []int {
	bounds := []int{0}
	for at := cutBlock; side > maxBlock && at+cutBlock/2 <= side; at += cutBlock {
		bounds = append(bounds, at)
	}
	return append(bounds, side)
}

// A side is the basis for a layer's inputs or for its deltas. That of a wide one is block-diagonal.
type side[T kernel.Float] []*basis[T]

func newSide[T kernel.Float](n, shards int) (s side[T]) {
	for bounds := blocksOf(n); len(bounds) > 1; bounds = bounds[1:] {
		s = append(s, newBasis[T](bounds[0], bounds[1], shards))
	}
	return s
}

// level is the mean of the moments' diagonal.
func (s side[T]) level() (sum float64) {
	for _, b := range s {
		sum += float64(b.level * float64(b.to-b.from))
	}
	return sum / float64(s[len(s)-1].to)
}

// A turning names one of a basis's matrices.
type turning int

const (
	forth   turning = iota // the eigenvectors, as columns
	back                   // the same, as rows
	cosines                // between the old vectors, by row, and the new ones
	squares                // of the cosines
)

// turn sets dst to m times the side's matrix.
func (s side[T]) turn(dst, m kernel.Matrix[T], by turning) {
	for _, b := range s {
		kernel.Mul(dst.Block(0, m.Rows, b.from, b.to), m.Block(0, m.Rows, b.from, b.to), b.by[by])
	}
}

// turnRows sets dst to the rows from top on of the transpose of the side's matrix, times m.
// The side may be some of another's blocks, and then m has only their rows.
func (s side[T]) turnRows(dst kernel.Matrix[T], top int, m kernel.Matrix[T], by turning) {
	for _, b := range s {
		if from, to := max(top, b.from), min(top+dst.Rows, b.to); from < to {
			kernel.MulT(dst.RowRange(from-top, to-top), b.by[by].Block(0, b.to-b.from, from-b.from, to-b.from), m.RowRange(b.from-s[0].from, b.to-s[0].from))
		}
	}
}

// emphasise lengthens the steps, in rows from top on, along eigenvectors of more than the mean variance.
// Among many inputs most directions are noise, and equal steps along all of them would learn that first.
func (s side[T]) emphasise(steps kernel.Matrix[T], top int) {
	for _, b := range s {
		for i := max(top, b.from); i < min(top+steps.Rows, b.to) && b.values[i-b.from] > 1; i++ {
			kernel.Scale(steps.Row(i-top), T(math.Sqrt(float64(b.values[i-b.from]))), steps.Row(i-top))
		}
	}
}

// A basis follows the eigenvectors of a running mean of second moments, by a step of orthogonal iteration at each renewal.
type basis[T kernel.Float] struct {
	from, to int // within its side
	sums     learn.Sums[T]
	moments  kernel.Matrix[T]
	level    float64 // the mean of their diagonal
	values   []T     // the eigenvalues over level, the largest first
	by       [squares + 1]kernel.Matrix[T]

	images, columns, gram kernel.Matrix[float64]
	order                 []int
}

func newBasis[T kernel.Float](from, to, shards int) *basis[T] {
	n := to - from
	b := &basis[T]{
		from: from, to: to, sums: learn.NewSums[T](shards, n*n), moments: kernel.New[T](n, n), values: make([]T, n), order: make([]int, n),
		images: kernel.New[float64](n, n), gram: kernel.New[float64](n, n), columns: kernel.New[float64](n, n),
	}
	for i := range b.by {
		b.by[i] = kernel.New[T](n, n)
		b.by[i].AddDiagonal(1)
	}
	return b
}

func (b *basis[T]) checkpoint(s *learn.State) {
	learn.Vectors(s, b.moments.Data, b.values, b.by[forth].Data, b.by[back].Data)
	s.Floats(&b.level)
}

// fresh gives zeros for a shard to add its moments to.
func (b *basis[T]) fresh(shard int) kernel.Matrix[T] {
	clear(b.sums[shard])
	return kernel.View(len(b.order), len(b.order), b.sums[shard])
}

func (b *basis[T]) renew(first bool) {
	n := len(b.order)
	gain := T(0.3)
	if first {
		gain = 1
	}
	kernel.Combine(1-gain, b.moments.Data, gain, b.sums.Total(0, n*n))
	kernel.Mirror(b.moments)
	b.level = trace(b.moments) / float64(n)
	if first {
		b.iterate()
	}
	b.iterate()
	kernel.Transpose(b.by[squares], b.by[forth])
	kernel.Transpose(b.by[forth], b.by[back])
	kernel.Mul(b.by[cosines], b.by[squares], b.by[forth])
	kernel.MulElem(b.by[squares].Data, b.by[cosines].Data, b.by[cosines].Data)
}

// iterate multiplies the vectors, as rows, by the moments, and makes them orthonormal again, the largest first.
// The shift bounds the condition number, whose square float64 must hold, and leaves the vectors of a null space as they were.
func (b *basis[T]) iterate() {
	n, images := len(b.order), b.by[cosines]
	if !(b.level > 1e-30) {
		return
	}
	kernel.Mul(images, b.by[back], b.moments)
	kernel.Combine(T(1/b.level), images.Data, T(1e-5*float64(n)), b.by[back].Data)
	for i := range n {
		b.order[i], b.values[i] = i, kernel.Dot(images.Row(i), b.by[back].Row(i))
	}
	slices.SortStableFunc(b.order, func(i, j int) int { return cmp.Compare(b.values[j], b.values[i]) })
	for rank, i := range b.order {
		kernel.Convert(b.images.Row(rank), images.Row(i))
	}
	slices.Sort(b.values)
	slices.Reverse(b.values)
	clear(b.gram.Data)
	kernel.Transpose(b.columns, b.images)
	kernel.GramAdd(b.gram, b.columns, 0, n)
	if kernel.Cholesky(b.gram) {
		kernel.SolveLower(b.gram, b.images)
		kernel.Convert(b.by[back].Data, b.images.Data)
	}
}
