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

// Activate applies an activation to a layer's weighted sums, in place.
func Activate[T kernel.Float](a Activation, sums kernel.Matrix[T], scratch *kernel.Matrix[T]) {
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

// applySlope turns derivatives by a layer's outputs into those by its weighted sums.
func applySlope[T kernel.Float](a Activation, deltas, outputs kernel.Matrix[T]) {
	switch a {
	case Tanh:
		kernel.TanhSlope(deltas.Data, outputs.Data)
	case Logistic:
		kernel.LogisticSlope(deltas.Data, outputs.Data)
	case ReLU:
		kernel.ReLUSlope(deltas.Data, outputs.Data)
	case Softmax:
		for r := range deltas.Rows {
			delta, chances := deltas.Row(r), outputs.Row(r)
			mean := kernel.Dot(delta, chances)
			for i, chance := range chances {
				delta[i] = chance * (delta[i] - mean)
			}
		}
	}
}
