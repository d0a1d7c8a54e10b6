package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A Network is a multilayer perceptron's layers, from the first hidden one to the output.
type Network []Layer

// Network gives the model's body if that is a network, and else nil.
func (m *Model) Network() Network {
	network, _ := m.Body.(Network)
	return network
}

// An Activation is the function that a layer applies to its weighted sums.
type Activation = mlp.Activation

// The activations. Only an output layer can be Softmax.
const (
	Tanh     = mlp.Tanh
	Logistic = mlp.Logistic
	ReLU     = mlp.ReLU
	Linear   = mlp.Linear
	Softmax  = mlp.Softmax
)

// operators has each activation's name in ONNX.
var operators = map[Activation]string{Tanh: "Tanh", Logistic: "Sigmoid", ReLU: "Relu", Linear: "Identity", Softmax: "Softmax"}

// A Layer is a network's fully connected layer.
type Layer struct {
	Inputs     int        `json:"inputs"`
	Units      int        `json:"units"`
	Activation Activation `json:"activation"`
	Weights    []float64  `json:"weights"` // row-major, a row of Inputs weights for each unit
	Bias       []float64  `json:"bias"`    // one for each unit, or nil
}

type jsonLayer struct {
	Activation Activation  `json:"activation"`
	Weights    [][]float64 `json:"weights"` // a list for each unit
	Bias       []float64   `json:"bias,omitempty"`
}

// MarshalJSON writes the weights as a list for each unit.
func (l Layer) MarshalJSON() ([]byte, error) {
	return json.Marshal(jsonLayer{l.Activation, slices.Collect(slices.Chunk(l.Weights, l.Inputs)), l.Bias})
}

// UnmarshalJSON leaves Inputs 0 unless all units have as many weights.
func (l *Layer) UnmarshalJSON(text []byte) error {
	var stored jsonLayer
	err := json.Unmarshal(text, &stored)
	*l = Layer{Units: len(stored.Weights), Activation: stored.Activation, Weights: slices.Concat(stored.Weights...), Bias: stored.Bias}
	if l.Units > 0 && !slices.ContainsFunc(stored.Weights, func(unit []float64) bool { return len(unit) != len(stored.Weights[0]) }) {
		l.Inputs = len(stored.Weights[0])
	}
	return err
}

func (Network) key() string { return "layers" }

func (n Network) check(e data.Encoding) error {
	if len(n) == 0 {
		return errors.New("it has no layers")
	}
	width := e.Inputs.Width()
	for i, l := range n {
		switch {
		case operators[l.Activation] == "":
			return fmt.Errorf("layer %d has the unknown activation %q", i+1, l.Activation)
		case l.Inputs != width || len(l.Weights) != width*l.Units:
			return fmt.Errorf("layer %d needs units of %d weights each", i+1, width)
		case l.Bias != nil && len(l.Bias) != l.Units:
			return fmt.Errorf("layer %d has %d units and %d biases", i+1, l.Units, len(l.Bias))
		}
		width = l.Units
	}
	if outputs := e.Targets.Width(); width != outputs {
		return fmt.Errorf("the last layer has %d units, but the targets need %d", width, outputs)
	}
	return nil
}

// Parameters counts the weights and biases.
func (n Network) Parameters() (count int) {
	for _, l := range n {
		count += len(l.Weights) + len(l.Bias)
	}
	return count
}

// Layers is as [Model.Weights].
func (n Network) Layers() [][][]float64 {
	layers := make([][][]float64, len(n))
	for i, l := range n {
		for u := range l.Units {
			unit := slices.Clone(l.Weights[u*l.Inputs:][:l.Inputs])
			if l.Bias != nil {
				unit = append(unit, l.Bias[u])
			}
			layers[i] = append(layers[i], unit)
		}
	}
	return layers
}

// Flatten gives the network's shape, and its weights in the order that the package mlp keeps them.
func (n Network) Flatten() (shape mlp.Network, weights []float64) {
	weights = make([]float64, 0, n.Parameters())
	for _, l := range n {
		shape = append(shape, mlp.Layer{Inputs: l.Inputs, Units: l.Units, Activation: l.Activation, Bias: l.Bias != nil})
		weights = mlp.AppendLayer(weights, kernel.View(l.Units, l.Inputs, l.Weights), l.Bias)
	}
	return shape, weights
}

func (n Network) prepare(e data.Encoding) binder {
	first := n[0].asFirst(e.Inputs)
	shape, weights := n[1:].Flatten()
	return onFeatures(first.fields, func() featureFunc {
		begin, pass := first.start(), mlp.NewPass[float64](shape)
		return func(features kernel.Matrix[float64], s *swap) kernel.Matrix[float64] {
			return pass.Forward(weights, begin(features, s))
		}
	})
}

// givesScores reports whether the outputs for classes are scores, which become probabilities as shares of their sum.
func (m *Model) givesScores() bool {
	n := m.Network()
	return n != nil && m.Encoding.Classes() != nil && n[len(n)-1].Activation != Softmax
}

func (n Network) graph(g *Graph, e data.Encoding) string {
	x := g.features(e.Inputs)
	for _, l := range n {
		byInput := kernel.New[float64](l.Inputs, l.Units)
		kernel.Transpose(byInput, kernel.View(l.Units, l.Inputs, l.Weights))
		x = g.Op("MatMul", x, g.Constant(byInput.Data, l.Inputs, l.Units))
		x = g.Op(operators[l.Activation], g.Op("Add", x, g.Constant(l.biases())))
	}
	return x
}

// biases has zeros for a layer without any.
func (l Layer) biases() []float64 {
	if l.Bias == nil {
		return make([]float64, l.Units)
	}
	return l.Bias
}

func (n Network) arrays(_ data.Encoding, put PutArray) {
	var activations []string
	for i, l := range n {
		put(fmt.Sprint("weights_", i+1), kernel.View(l.Units, l.Inputs, l.Weights))
		put(fmt.Sprint("bias_", i+1), l.biases())
		activations = append(activations, string(l.Activation))
	}
	put("activations", activations)
}
