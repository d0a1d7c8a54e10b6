package mlp

import "github.com/ngpipe/ngpipe/stages/kernel"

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

func activate[T kernel.Float](a Activation, sums kernel.Matrix[T], scratch *kernel.Matrix[T]) {
	switch a {
	case Tanh:
		kernel.Tanh(sums.Data, sums.Data)
	case Logistic:
		kernel.Logistic(sums.Data, sums.Data)
	case ReLU:
		kernel.ReLU(sums.Data, sums.Data)
	case Softmax:
		kernel.Softmax(sums, scratch)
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
