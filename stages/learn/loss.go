package learn

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A Loss is what training lowers, which a recipe names under `loss`. [Elementwise] makes one from a formula.
type Loss struct {
	Name string
	// Version is as a Method's.
	Version int
	Single  Objective[float32]
	Double  Objective[float64]
}

// An Objective is a loss in one precision. Its methods read a block after its forward pass, on several cores at once.
type Objective[T kernel.Float] interface {
	// Sum is the loss of the block's rows, each times its count.
	Sum(b *Block[T]) float64
	// Deltas sets dst to the negative derivatives of that by the output layer's weighted sums.
	Deltas(dst kernel.Matrix[T], b *Block[T])
	// FisherRoot sets each row of dst to a vector for one output, such that the vectors' outer products, summed over
	// the outputs, are that row's Fisher matrix by the output layer's weighted sums. It leaves the counts out.
	FisherRoot(dst kernel.Matrix[T], b *Block[T], output int)
}

func objectiveOf[T kernel.Float](l Loss) Objective[T] {
	if single, ok := l.Single.(Objective[T]); ok {
		return single
	}
	return l.Double.(Objective[T])
}

// Squared is half the squared error.
var Squared = Loss{Name: "squared", Version: 1, Single: squared[float32]{}, Double: squared[float64]{}}

type squared[T kernel.Float] struct{}

func (squared[T]) Sum(b *Block[T]) float64 { return b.Squares / 2 }

func (squared[T]) Deltas(dst kernel.Matrix[T], b *Block[T]) {
	residuals(dst, b)
	b.ApplyOutputSlope(dst)
}

func (squared[T]) FisherRoot(dst kernel.Matrix[T], b *Block[T], output int) {
	clear(dst.Data)
	for row := range dst.Rows {
		dst.Row(row)[output] = 1
	}
	b.ApplyOutputSlope(dst)
}

// residuals sets dst to the targets less the outputs, times the rows' counts.
func residuals[T kernel.Float](dst kernel.Matrix[T], b *Block[T]) {
	copy(dst.Data, b.Rows.Targets.Data)
	kernel.AddScaled(dst.Data, -1, b.Outputs().Data)
	for row, count := range b.Rows.Counts {
		kernel.Scale(dst.Row(row), count, dst.Row(row))
	}
}

// Log is the negative logarithm of the target's probability. Softmax outputs are the probabilities of classes. A logistic
// or tanh output is a bit of its own, whose target lies from 0 to 1, or from −1 to 1. It suits no other output.
var Log = Loss{Name: "log", Version: 1, Single: logLoss[float32]{}, Double: logLoss[float64]{}}

type logLoss[T kernel.Float] struct{}

// Deltas needs no slope, since that of each of the three outputs cancels against the logarithm's.
func (logLoss[T]) Deltas(dst kernel.Matrix[T], b *Block[T]) { residuals(dst, b) }

func (l logLoss[T]) Sum(b *Block[T]) (sum float64) {
	if b.Output() != mlp.Softmax {
		return l.sumBits(b)
	}
	terms, chances := b.termsByRow()
	kernel.MulElem(terms.Data, b.Outputs().Data, b.Rows.Targets.Data)
	kernel.RowSums(chances, terms)
	kernel.Log(chances, chances)
	for row, logChance := range chances {
		if !math.IsInf(float64(logChance), -1) { // a class that the training rows lack has no target
			sum -= float64(b.Rows.Count(row) * float64(logChance))
		}
	}
	return sum
}

// leastChance keeps the loss finite where an output has been rounded to its bound.
const leastChance = 1e-30

func (logLoss[T]) sumBits(b *Block[T]) (sum float64) {
	low, outputs := T(0), b.Outputs()
	if b.Output() == mlp.Tanh {
		low = -1
	}
	b.Scratch.Resize(2, len(outputs.Data))
	ones, zeros := b.Scratch.Row(0), b.Scratch.Row(1)
	for i, y := range outputs.Data {
		ones[i], zeros[i] = max((y-low)/(1-low), leastChance), max((1-y)/(1-low), leastChance)
	}
	kernel.Log(b.Scratch.Data, b.Scratch.Data)
	for i, target := range b.Rows.Targets.Data {
		share := float64((target - low) / (1 - low))
		sum -= float64(b.Rows.Count(i/outputs.Cols) * (float64(share*float64(ones[i])) + float64((1-share)*float64(zeros[i]))))
	}
	return sum
}

func (logLoss[T]) FisherRoot(dst kernel.Matrix[T], b *Block[T], output int) {
	outputs := b.Outputs()
	if b.Output() != mlp.Softmax {
		squared[T]{}.FisherRoot(dst, b, output) // the output's slope, which is its Fisher information too
		for row := range dst.Rows {
			dst.Row(row)[output] = T(math.Sqrt(float64(dst.Row(row)[output])))
		}
		return
	}
	// The derivatives of √p·ln p, with the root held fixed.
	for row := range dst.Rows {
		root := T(math.Sqrt(float64(outputs.Row(row)[output])))
		kernel.Scale(dst.Row(row), -root, outputs.Row(row))
		dst.Row(row)[output] += root
	}
}
