package mlp

import (
	"math"
	"unsafe"

	"github.com/ngpipe/ngpipe/stages/internal/kernel"
)

// An Activation is the function that a layer applies to its weighted sums.
type Activation string

// The activations. Only an output layer can be Softmax.
const (
	Tanh     Activation = "tanh"
	Logistic Activation = "logistic"
	ReLU     Activation = "relu"
	Linear   Activation = "linear"
	Softmax  Activation = "softmax"
)

func activate[T kernel.Float](a Activation, sums kernel.Matrix[T]) {
	switch a {
	case Tanh:
		kernel.Tanh(sums.Data, sums.Data)
	case Logistic:
		kernel.Logistic(sums.Data, sums.Data)
	case ReLU:
		kernel.ReLU(sums.Data, sums.Data)
	case Softmax:
		softmax(sums)
	}
}

// applySlope multiplies delta by the activation's derivative. Softmax's cancels against that of the log loss.
func applySlope[T kernel.Float](a Activation, delta, outputs []T) {
	switch a {
	case Tanh:
		kernel.TanhSlope(delta, outputs)
	case Logistic:
		kernel.LogisticSlope(delta, outputs)
	case ReLU:
		kernel.ReLUSlope(delta, outputs)
	}
}

func softmax[T kernel.Float](m kernel.Matrix[T]) {
	// Probabilities stay far above the subnormal numbers, on which many processors crawl.
	lowest := T(-300)
	if unsafe.Sizeof(lowest) == 4 {
		lowest = -30
	}
	for i := range m.Rows {
		row, top := m.Row(i), T(math.Inf(-1))
		for _, v := range row {
			top = max(top, v)
		}
		for j, v := range row {
			if row[j] = v - top; row[j] < lowest {
				row[j] = lowest
			}
		}
	}
	kernel.Exp(m.Data, m.Data)
	for i := range m.Rows {
		row, sum := m.Row(i), T(0)
		for _, v := range row {
			sum += v
		}
		kernel.Scale(row, 1/sum, row)
	}
}
