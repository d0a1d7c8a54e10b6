// Package mlp is the multilayer perceptron: its forward pass, its score and its Jacobian.
package mlp

import (
	"math"
	"math/rand/v2"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// A Layer is the shape of a fully connected layer.
type Layer struct {
	Inputs, Units int
	Activation    Activation
	Bias          bool
}

// Fan is the number of weights that a unit has.
func (l Layer) Fan() int {
	if l.Bias {
		return l.Inputs + 1
	}
	return l.Inputs
}

// A Network is its layers, from the first hidden one to the output. Its weights are kept apart from it, in
// one slice: for each layer a matrix with a column for each unit, a row for each input and then one of biases.
type Network []Layer

// Output is the last layer.
func (n Network) Output() Layer { return n[len(n)-1] }

// Size is the number of weights.
func (n Network) Size() int {
	size := 0
	for _, l := range n {
		size += l.Fan() * l.Units
	}
	return size
}

// Part gives a layer's matrix within the weights, or within anything laid out as they are.
func Part[T kernel.Float](n Network, weights []T, layer int) kernel.Matrix[T] {
	return kernel.View(n[layer].Fan(), n[layer].Units, weights[n[:layer].Size():])
}

// Uniform draws weights and biases from U(−limit, limit).
func (n Network) Uniform(random *rand.Rand, limit float64) []float64 {
	weights := make([]float64, n.Size())
	for i := range weights {
		weights[i] = limit * (float64(2*random.Float64()) - 1)
	}
	return weights
}

// Scaled draws each layer uniformly, with a variance in inverse proportion to its inputs (LeCun's rule).
// The first layer's is smaller, so that its units begin nearly linear, which generalises better.
func (n Network) Scaled(random *rand.Rand) []float64 {
	weights, gain := n.Uniform(random, 1), 0.6
	for i, l := range n {
		w := Part(n, weights, i).Data
		kernel.Scale(w, gain*math.Sqrt(3/float64(l.Inputs)), w)
		gain = 0.9
	}
	return weights
}

// AppendLayer appends a layer given as a row of input weights for each unit, and its biases if it has any.
func AppendLayer(weights []float64, byUnit kernel.Matrix[float64], bias []float64) []float64 {
	at := len(weights)
	weights = append(weights, make([]float64, byUnit.Rows*byUnit.Cols)...)
	kernel.Transpose(kernel.View(byUnit.Cols, byUnit.Rows, weights[at:]), byUnit)
	return append(weights, bias...)
}
