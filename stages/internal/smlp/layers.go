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
	biases := 0
	if p.Bias {
		biases = 1
	}
	hidden := make([][]float64, p.Units)
	for unit := range hidden {
		hidden[unit] = slices.Clone(p.Weights[p.At(unit, 0):p.At(unit, p.Features+biases)])
	}
	return [][][]float64{hidden, {slices.Clone(p.Output()[:p.Units+biases])}}
}

// FromLayers undoes Layers. An input weight of 0 is an absent connection, and
// the length of the output unit tells whether there are biases.
func FromLayers(layers [][][]float64) (*Perceptron, error) {
	if len(layers) != 2 || len(layers[0]) == 0 || len(layers[1]) != 1 {
		return nil, errors.New("a stochastic perceptron has two layers: the hidden units, then one output unit")
	}
	hidden, output := layers[0], layers[1][0]
	biases := len(output) - len(hidden)
	if biases != 0 && biases != 1 {
		return nil, fmt.Errorf("the output unit has %d weights, but %d hidden units call for %d, or %d with a bias",
			len(output), len(hidden), len(hidden), len(hidden)+1)
	}
	features := len(hidden[0]) - biases
	if features < 1 {
		return nil, errors.New("hidden unit 1 has no input weights")
	}
	p := New(len(hidden), features, biases == 1)
	copy(p.Output(), output)
	for unit, weights := range hidden {
		if len(weights) != len(hidden[0]) {
			return nil, fmt.Errorf("hidden unit %d has %d weights, but unit 1 has %d", unit+1, len(weights), len(hidden[0]))
		}
		copy(p.Weights[p.At(unit, 0):], weights)
		for feature, weight := range weights[:features] {
			if weight != 0 {
				p.Links[p.At(unit, feature)] = Present
			}
		}
	}
	return p, p.CheckWeights()
}

// stored is a Perceptron in JSON.
type stored struct {
	Weights [][][]float64 `json:"weights"`
	Links   []string      `json:"links"` // a unit each, in linkSymbols
	Barred  []bool        `json:"barred"`
	Prior   float64       `json:"prior"`
}

// MarshalJSON implements [json.Marshaler].
func (p *Perceptron) MarshalJSON() ([]byte, error) {
	return json.Marshal(stored{p.Layers(), p.patterns(linkSymbols), p.Barred, p.Prior})
}

// UnmarshalJSON implements [json.Unmarshaler], and refuses parts that do not fit together.
func (p *Perceptron) UnmarshalJSON(text []byte) error {
	var s stored
	if err := json.Unmarshal(text, &s); err != nil {
		return err
	}
	q, err := FromLayers(s.Weights)
	if err != nil {
		return err
	}
	misfit := errors.New("the perceptron's links do not match its weights")
	if len(s.Links) != q.Units || len(s.Barred) != q.Features {
		return misfit
	}
	for unit, pattern := range s.Links {
		if len(pattern) != q.Features {
			return misfit
		}
		for feature, symbol := range pattern {
			link, at := strings.IndexRune(linkSymbols, symbol), q.At(unit, feature)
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
