package learn

import (
	"iter"
	"math"
	"math/rand/v2"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A Problem is what an Optimizer lowers: the loss summed over the rows, plus Prior/2 times the squared weights.
type Problem[T kernel.Float] struct {
	*Meter[T]
	Settings
	Rows Rows[T]
	// Noisy says that the rows are rewritten between epochs.
	Noisy bool
	// HasGoal says that training ends at a given error, so that early progress counts.
	HasGoal bool
	Reach   []float64 // as in Task
	// Pause is to be called now and then within a long epoch, which should end if it returns true. Batches calls it.
	Pause func() bool

	order  []int32
	source rand.PCG
	random *rand.Rand
}

// Cost is the value to be lowered, from the weights' errors on all the rows.
func (p *Problem[T]) Cost(e Errors, weights []T) float64 {
	return e.Loss + float64(p.Prior/2*float64(kernel.Dot(weights, weights)))
}

// batchesOf is how many equal batches, of about the given size, some rows make.
func batchesOf(rows, batch int) int {
	if batch == 0 {
		return 1
	}
	return max(1, int(math.Round(float64(rows)/float64(batch))))
}

// Steps is the number of batches in an epoch.
func (p *Problem[T]) Steps() int { return batchesOf(p.Rows.Len(), p.Batch) }

// BatchShards is the most shards that a sweep over a batch has.
func (p *Problem[T]) BatchShards() int { return p.Shards((p.Rows.Len() + p.Steps() - 1) / p.Steps()) }

// pauseSteps is the number of steps between pauses.
const pauseSteps = 6

// Batches gives an epoch's batches, which are shuffled anew for each epoch. Without a Batch there is one, of all rows.
func (p *Problem[T]) Batches(epoch int) iter.Seq[Rows[T]] {
	return func(yield func(Rows[T]) bool) {
		steps := p.Steps()
		for step := 0; step < steps && yield(p.batch(epoch, step, steps)); step++ {
			if left := steps - 1 - step; left >= pauseSteps/2 && (step+1)%pauseSteps == 0 && p.Pause() {
				return
			}
		}
	}
}

func (p *Problem[T]) batch(epoch, step, steps int) Rows[T] {
	if p.Batch == 0 {
		return p.Rows
	}
	if p.order == nil {
		p.order, p.random = make([]int32, p.Rows.Len()), rand.New(&p.source)
	}
	if step == 0 {
		p.source.Seed(p.Seed, uint64(epoch))
		Shuffle(p.order, p.random)
	}
	return p.Rows.Pick(p.order[Share(len(p.order), step, steps):Share(len(p.order), step+1, steps)])
}

// A Score finds the direction of steepest descent: the negative gradient of a problem's cost.
// It is g − αθ in eq. 43 of Bastian, Gunther and Moon.
type Score[T kernel.Float] struct {
	problem *Problem[T]
	flipped []T
	sums    Sums[T]
	visit   Visitor[T]
}

// NewScore makes a Score. If also is not nil, it is shown each block with its deltas, which it may overwrite.
func NewScore[T kernel.Float](p *Problem[T], also Visitor[T]) *Score[T] {
	s := &Score[T]{problem: p, flipped: make([]T, p.Net.Size()), sums: NewSums[T](p.BatchShards(), p.Net.Size())}
	s.visit = func(b *Block[T]) {
		b.Backward(s.flipped, p.Loss)
		b.AddScore(s.sums[b.Shard])
		if also != nil {
			also(b)
		}
	}
	return s
}

// Of gives the score of a batch, summed over its rows, with its share of the prior's term.
// It is laid out as the weights are, and is the caller's until the next call.
func (s *Score[T]) Of(weights []T, batch Rows[T]) []T {
	p := s.problem
	mlp.Flip(p.Net, s.flipped, weights)
	s.sums.Clear()
	p.Sweep(weights, batch, s.visit)
	score := s.sums.Total(0, len(weights))
	share := float64(batch.Len()) / float64(p.Rows.Len())
	kernel.AddScaled(score, T(-p.Prior*share), weights)
	return score
}
