package smlp

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// linkSymbols spells each Link: absent, present, forbidden, required.
const linkSymbols = ".ox!"

// Layers returns the hidden layer and the output layer, each a list of units,
// each its input weights and then its bias, if any.
func (p *Perceptron) Layers() [][][]float64 {
	var layers [][][]float64
	for _, weights := range []matrix{p.inputWeights(), p.outputWeights()} {
		if !p.Bias {
			weights.Cols--
		}
		units := make([][]float64, weights.Rows)
		for unit := range units {
			units[unit] = slices.Clone(weights.Row(unit))
		}
		layers = append(layers, units)
	}
	return layers
}

// FromLayers undoes Layers for a stochastic perceptron.
func FromLayers(layers [][][]float64) (*Perceptron, error) { return Stochastic.FromLayers(layers) }

// FromLayers undoes Layers. A weight of 0 is an absent connection, and
// the length of an output unit tells whether there are biases.
func (form Form) FromLayers(layers [][][]float64) (*Perceptron, error) {
	shape, err := form.shapeOf(layers)
	if err != nil {
		return nil, err
	}
	p := shape.New()
	for unit, weights := range layers[0] {
		copy(p.Weights[p.At(unit, 0):], weights)
	}
	for output, weights := range layers[1] {
		copy(p.Weights[p.OutputAt(output, 0):], weights)
	}
	for at, link := range p.Links {
		switch weight := p.Weights[at]; {
		case link == Forbidden && weight != 0:
			return nil, errors.New("the others are measured against the first class, so its bias must be 0, and of two classes its weights too")
		case link == Absent && weight != 0:
			p.Links[at] = Present
		case link == Present && weight == 0:
			p.Links[at] = Absent
		}
	}
	return p, p.CheckWeights()
}

func (form Form) shapeOf(layers [][][]float64) (Shape, error) {
	if !slices.Contains([]Form{Stochastic, Softmax, Linear}, form) {
		return Shape{}, fmt.Errorf("a perceptron cannot have outputs of the form %q", form)
	}
	if len(layers) != 2 || len(layers[0]) == 0 || len(layers[1]) == 0 {
		return Shape{}, errors.New("a perceptron has two layers: the hidden units, then the output units")
	}
	hidden, outputs := layers[0], layers[1]
	if form == Stochastic && len(outputs) != 1 {
		return Shape{}, errors.New("a stochastic perceptron has two layers: the hidden units, then one output unit")
	}
	biases := len(outputs[0]) - len(hidden)
	if biases != 0 && biases != 1 {
		return Shape{}, fmt.Errorf("the output unit has %d weights, but %d hidden units call for %d, or %d with a bias",
			len(outputs[0]), len(hidden), len(hidden), len(hidden)+1)
	}
	features := len(hidden[0]) - biases
	if features < 1 {
		return Shape{}, errors.New("hidden unit 1 has no input weights")
	}
	for layer, name := range []string{"hidden", "output"} {
		for unit, weights := range layers[layer] {
			if first := layers[layer][0]; len(weights) != len(first) {
				return Shape{}, fmt.Errorf("%s unit %d has %d weights, but unit 1 has %d", name, unit+1, len(weights), len(first))
			}
		}
	}
	return Shape{form, len(hidden), features, len(outputs), biases == 1}, nil
}

// stored is a Perceptron in JSON.
type stored struct {
	Form    Form          `json:"form,omitempty"`
	Weights [][][]float64 `json:"weights"`
	Links   []string      `json:"links"` // a unit each, in linkSymbols: from the features, then to the outputs if there is a choice
	Barred  []bool        `json:"barred"`
	Prior   float64       `json:"prior"`
}

// MarshalJSON implements [json.Marshaler].
func (p *Perceptron) MarshalJSON() ([]byte, error) {
	return json.Marshal(stored{p.Form, p.Layers(), p.patterns(linkSymbols), p.Barred, p.Prior})
}

// UnmarshalJSON implements [json.Unmarshaler], and refuses parts that do not fit together.
func (p *Perceptron) UnmarshalJSON(text []byte) error {
	var s stored
	if err := json.Unmarshal(text, &s); err != nil {
		return err
	}
	q, err := s.Form.FromLayers(s.Weights)
	if err != nil {
		return err
	}
	misfit := errors.New("the perceptron's links do not match its weights")
	if len(s.Links) != q.Units || len(s.Barred) != q.Features {
		return misfit
	}
	for unit, pattern := range s.Links {
		choices := q.choices(unit)
		if len(pattern) != len(choices) {
			return misfit
		}
		for i, symbol := range pattern {
			link, at := strings.IndexRune(linkSymbols, symbol), choices[i]
			if link < 0 || q.Links[at].Exists() && !Link(link).Exists() {
				return misfit
			}
			q.Links[at] = Link(link)
		}
	}
	q.Barred, q.Prior = s.Barred, s.Prior
	*p = *q
	return nil
}
