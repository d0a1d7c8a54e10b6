package optim

import (
	"math"
	"math/rand/v2"

	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A Shape is what the choice of a method and of its defaults may depend on.
type Shape struct {
	Net   mlp.Network
	Rows  int
	Total float64 // the rows' counts, summed
	Noisy bool
	// Exact says that the aim is to fit the training rows themselves, and not to predict others.
	Exact bool
}

// Choose picks LM where an exact fit is wanted and its epochs are cheap, and else EKFAC, which also generalises better.
func Choose(s Shape) Method {
	if s.Exact && !s.Noisy && lmWork(s.Net, s.Rows) < cheapLMWork {
		return LM
	}
	return EKFAC
}

// Defaults gives the settings that a method has unless they are set.
func Defaults(m Method, shape Shape) Settings {
	s := Settings{Method: m, Form: Jacobian, Cools: m == SNGL || m == EKFAC, Epochs: Unset, StopAt: Unset}
	// The first three step by the sum over the rows, so their rates must fall as the rows grow.
	switch m {
	case OGL:
		s.Rate = 0.3 / shape.Total
		for _, l := range shape.Net {
			s.Rate = min(s.Rate, 10/(shape.Total*float64(l.Inputs))) // the curvature grows with a layer's inputs
		}
	case SNGL:
		s.Rate, s.Prior, s.Damping = 0.2/shape.Total, 0.001, 0.001
		if output := shape.Net.Output().Activation; shape.Exact && (output == mlp.Tanh || output == mlp.Logistic) {
			s.Rate = min(0.2, 6.4/shape.Total) // the paper's, for its 32 rows; bounded outputs can stand it
			s.Anneal = 2.5 * s.Rate
		}
	case ANGL:
		s.Rate = 0.1 / shape.Total
		if shape.Noisy {
			s.Form = Score // the Jacobian's matrix vanishes as units saturate, and then one flipped bit wrecks the weights
		}
	case LM:
		s.Damping = 0.03 * shape.Total
	case Adam:
		s.Rate, s.Batch = 0.003, 128
	case EKFAC:
		// With more rows the steps' noise, and not their number, is what holds the error up.
		s.Rate, s.Batch, s.Shrinks = 0.035*min(max(math.Sqrt(15_000/float64(shape.Rows)), 0.4), 1), 64, !shape.Exact
		for _, rows := range []int{1000, 2500, 30_000, 300_000} {
			if shape.Rows > rows {
				s.Batch *= 2
			}
		}
	}
	return s
}

// LeastRehearsalRows is the fewest rows of which some can be spared to tell when to stop.
const LeastRehearsalRows = 50

// Rehearsal is the task with some of its training rows, drawn at random, as validation rows.
func (t Task[T]) Rehearsal(random *rand.Rand) Task[T] {
	all, order := t.Train, make([]int32, t.Train.Len())
	shuffle(order, random)
	spared := min(len(order)/5, int(math.Sqrt(float64(len(order))))*20)
	t.Train, t.Validation = Rows[T]{}, Rows[T]{}
	t.Validation.gather(all, order[:spared])
	t.Train.gather(all, order[spared:])
	return t
}

// Plan is the controls of the epochs up to the best one.
func (t *Trainer[T]) Plan() []Controls {
	plan := make([]Controls, t.progress.bestEpoch)
	for i := range plan {
		plan[i] = t.Curve[i].Controls
	}
	return plan
}

// shuffle fills order with a random permutation.
func shuffle(order []int32, random *rand.Rand) {
	for i := range order {
		j := random.IntN(i + 1)
		order[i], order[j] = order[j], int32(i)
	}
}
