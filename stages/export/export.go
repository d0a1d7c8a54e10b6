// Package export writes models in the formats of other programs.
package export

import (
	"github.com/ngpipe/ngpipe/stages/model"
)

// version is that of the names and shapes in the files. It is stored in each.
const version = 1

// layers returns a network's layers, or those that a stochastic perceptron's weights form.
func layers(m *model.Model) []model.Layer {
	if m.Perceptron == nil {
		return m.Network
	}
	var layers []model.Layer
	inputs := m.Encoding.Inputs.Width()
	for _, units := range m.Weights() {
		l := model.Layer{Inputs: inputs, Units: len(units), Activation: model.Logistic}
		for _, unit := range units {
			l.Weights, l.Bias = append(l.Weights, unit[:inputs]...), append(l.Bias, unit[inputs:]...)
		}
		layers, inputs = append(layers, l), l.Units
	}
	return layers
}

// bias has zeros for a layer without biases.
func bias(l model.Layer) []float64 {
	if l.Bias == nil {
		return make([]float64, l.Units)
	}
	return l.Bias
}
