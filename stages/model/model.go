// Package model holds fitted models as plain data, and predicts with them.
package model

import (
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
)

// A Model is an encoding with either a network or a stochastic perceptron behind it.
type Model struct {
	Encoding   data.Encoding
	Network    []Layer // from the first hidden layer to the output layer
	Perceptron *smlp.Perceptron
}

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

// A Layer is a network's fully connected layer.
type Layer struct {
	Inputs, Units int
	Activation    Activation
	Weights       []float64 // row-major, a row of Inputs weights for each unit
	Bias          []float64 // one for each unit, or nil
}

// Weights lists the layers, each a list of units, each its input weights and then its bias, if any.
func (m *Model) Weights() [][][]float64 {
	if m.Perceptron != nil {
		return m.Perceptron.Layers()
	}
	layers := make([][][]float64, len(m.Network))
	for i, layer := range m.Network {
		layers[i] = layer.units()
	}
	return layers
}

func (l Layer) units() [][]float64 {
	units := make([][]float64, l.Units)
	for u := range units {
		units[u] = slices.Clone(l.Weights[u*l.Inputs:][:l.Inputs])
		if l.Bias != nil {
			units[u] = append(units[u], l.Bias[u])
		}
	}
	return units
}
