package learn

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// Word is for logistic or tanh outputs that are the bits of one word. It is 2·(1 − √P), where P is the chance that all
// of them are right, plus a little of [Log]. That is the loss of Zhang and Sabuncu, "Generalized Cross Entropy Loss for
// Training Deep Neural Networks with Noisy Labels" (2018), with q = ½.
//
// Between two words that are equally likely, Log is lowest where each bit in which they differ is left undecided, which
// as a rule gives neither word. Word is lower for taking one of them.
var Word = Loss{Name: "word", Version: 1, Single: wordLoss[float32]{}, Double: wordLoss[float64]{}}

// logShare keeps a slope where P is next to 0, as it is at first for a long word.
const logShare = 0.05

// wordLoss has the Fisher matrix of the log loss, whose probabilities it shares.
type wordLoss[T kernel.Float] struct{ logLoss[T] }

// root is a row's √P.
func (wordLoss[T]) root(b *Block[T], row int) float64 {
	chance, targets, perUnit := 1.0, b.Rows.Targets.Row(row), 1.0
	if b.Output() == mlp.Tanh {
		perUnit = 0.5
	}
	for i, y := range b.Outputs().Row(row) {
		chance *= max(0, 1-float64(math.Abs(float64(targets[i]-y))*perUnit))
	}
	return math.Sqrt(chance)
}

func (l wordLoss[T]) Sum(b *Block[T]) float64 {
	sum := float64(logShare * l.logLoss.Sum(b))
	for row := range b.Rows.Len() {
		sum += float64(b.Rows.Count(row) * 2 * (1 - l.root(b, row)))
	}
	return sum
}

func (l wordLoss[T]) Deltas(dst kernel.Matrix[T], b *Block[T]) {
	l.logLoss.Deltas(dst, b)
	for row := range dst.Rows {
		deltas, weight := dst.Row(row), T(logShare+l.root(b, row))
		for i := range deltas {
			deltas[i] *= weight
		}
	}
}
