package learn

import (
	"math/rand/v2"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// Rows are encoded examples, without gaps between rows.
type Rows[T kernel.Float] struct {
	Inputs, Targets kernel.Matrix[T]
	Counts          []T // how many times each row counts; nil for once each
	// picks, if set, says which rows of the matrices are meant. They are copied out a block at a time, as passes need them.
	picks []int32
}

// Len is the number of rows.
func (r Rows[T]) Len() int {
	if r.picks != nil {
		return len(r.picks)
	}
	return r.Targets.Rows
}

// Count is how many times a row counts.
func (r *Rows[T]) Count(row int) float64 {
	switch {
	case r.Counts == nil:
		return 1
	case r.picks != nil:
		return float64(r.Counts[r.picks[row]])
	}
	return float64(r.Counts[row])
}

// Total is the sum of the counts.
func (r Rows[T]) Total() float64 {
	if r.Counts == nil {
		return float64(r.Len())
	}
	sum := 0.0
	for row := range r.Len() {
		sum += r.Count(row)
	}
	return sum
}

// Slice gives the rows from from to to-1, sharing their memory.
func (r Rows[T]) Slice(from, to int) Rows[T] {
	if r.picks != nil {
		r.picks = r.picks[from:to]
		return r
	}
	r.Inputs, r.Targets = r.Inputs.RowRange(from, to), r.Targets.RowRange(from, to)
	if r.Counts != nil {
		r.Counts = r.Counts[from:to]
	}
	return r
}

// Pick gives some of the rows without copying them. Its matrices are still those of all, so read it through [Passes].
// The rows must not come from Pick themselves.
func (r Rows[T]) Pick(picks []int32) Rows[T] {
	r.picks = picks
	return r
}

// Sample picks at most n rows, evenly spread.
func (r Rows[T]) Sample(n int) Rows[T] {
	if r.Len() <= n {
		return r
	}
	picks := make([]int32, n)
	for i := range picks {
		picks[i] = int32(Share(r.Len(), i, n))
	}
	return r.Pick(picks)
}

// dense gives rows whose matrices hold just them. Picked ones are copied into spare's memory.
func (r Rows[T]) dense(spare *Rows[T]) Rows[T] {
	if r.picks == nil {
		return r
	}
	gather(&spare.Inputs, r.Inputs, r.picks)
	gather(&spare.Targets, r.Targets, r.picks)
	dense := Rows[T]{Inputs: spare.Inputs, Targets: spare.Targets}
	if r.Counts != nil {
		counts := kernel.Matrix[T]{Data: spare.Counts}
		gather(&counts, kernel.View(len(r.Counts), 1, r.Counts), r.picks)
		spare.Counts, dense.Counts = counts.Data, counts.Data
	}
	return dense
}

func gather[T kernel.Float](dst *kernel.Matrix[T], source kernel.Matrix[T], picks []int32) {
	dst.Resize(len(picks), source.Cols)
	to, from, width := dst.Data, source.Data, source.Cols
	if width == 1 {
		for i, row := range picks {
			to[i] = from[row]
		}
		return
	}
	for i, row := range picks {
		copy(to[i*width:][:width], from[int(row)*width:])
	}
}

// Share is where part i of n equal parts of a length begins.
func Share(length, i, n int) int { return int(int64(length) * int64(i) / int64(n)) }

// Shuffle fills order with a random permutation.
func Shuffle[I int | int32](order []I, random *rand.Rand) {
	for i := range order {
		j := random.IntN(i + 1)
		order[i], order[j] = order[j], I(i)
	}
}
