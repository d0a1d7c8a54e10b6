package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
)

const (
	jsonFormat  = "ngpipe model"
	jsonVersion = 1
)

type jsonHeading struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

type jsonModel struct {
	jsonHeading
	data.Encoding
	Layers     []jsonLayer      `json:"layers,omitempty"`
	Perceptron *smlp.Perceptron `json:"stochastic_perceptron,omitempty"`
}

type jsonLayer struct {
	Activation Activation  `json:"activation"`
	Weights    [][]float64 `json:"weights"` // a list for each unit
	Bias       []float64   `json:"bias,omitempty"`
}

// WriteJSON writes the form that [Load] and [ReadJSON] read. It keeps every bit of the weights.
func (m *Model) WriteJSON(out io.Writer) error {
	stored := jsonModel{jsonHeading: jsonHeading{jsonFormat, jsonVersion}, Encoding: m.Encoding, Perceptron: m.Perceptron}
	for _, l := range m.Network {
		stored.Layers = append(stored.Layers, jsonLayer{l.Activation, slices.Collect(slices.Chunk(l.Weights, l.Inputs)), l.Bias})
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", " ")
	return encoder.Encode(stored)
}

// Load reads a model from a file that `ngpipe export --format json` wrote.
func Load(path string) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m, err := ReadJSON(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// ReadJSON reads what WriteJSON wrote, and refuses a model whose parts do not fit together.
func ReadJSON(in io.Reader) (*Model, error) {
	var text json.RawMessage
	var stored jsonModel
	// A shell on Windows saves redirected output with a byte-order mark.
	err := json.NewDecoder(transform.NewReader(in, unicode.BOMOverride(transform.Nop))).Decode(&text)
	if err == nil {
		err = json.Unmarshal(text, &stored.jsonHeading)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("this is not a whole model in JSON: %w", err)
	case stored.Format != jsonFormat:
		return nil, errors.New("this is JSON, but not a model that `ngpipe export --format json` wrote")
	case stored.Version != jsonVersion:
		return nil, fmt.Errorf("the model's format has version %d, and this ngpipe reads version %d", stored.Version, jsonVersion)
	}
	var m *Model
	if err = json.Unmarshal(text, &stored); err == nil {
		m, err = stored.model()
	}
	if err != nil {
		return nil, fmt.Errorf("the model is damaged: %w", err)
	}
	return m, nil
}

func (stored jsonModel) model() (*Model, error) {
	m := &Model{Encoding: stored.Encoding, Perceptron: stored.Perceptron}
	if err := m.Encoding.Check(); err != nil {
		return nil, err
	}
	width, classes := m.Encoding.Inputs.Width(), len(m.Encoding.Classes())
	if (m.Perceptron == nil) == (len(stored.Layers) == 0) {
		return nil, errors.New("it needs either layers or a stochastic_perceptron")
	}
	if m.Perceptron != nil {
		if m.Perceptron.Features != width || classes != 2 {
			return nil, fmt.Errorf("the stochastic perceptron needs %d features and 2 classes, but has %d and %d", m.Perceptron.Features, width, classes)
		}
		return m, nil
	}
	for i, l := range stored.Layers {
		known := slices.Contains([]Activation{Tanh, Logistic, ReLU, Linear, Softmax}, l.Activation)
		switch units := len(l.Weights); {
		case !known:
			return nil, fmt.Errorf("layer %d has the unknown activation %q", i+1, l.Activation)
		case units == 0 || slices.ContainsFunc(l.Weights, func(unit []float64) bool { return len(unit) != width }):
			return nil, fmt.Errorf("layer %d needs units of %d weights each", i+1, width)
		case l.Bias != nil && len(l.Bias) != units:
			return nil, fmt.Errorf("layer %d has %d units and %d biases", i+1, units, len(l.Bias))
		}
		m.Network = append(m.Network, Layer{width, len(l.Weights), l.Activation, slices.Concat(l.Weights...), l.Bias})
		width = len(l.Weights)
	}
	if outputs := m.Encoding.Targets.Width(); width != outputs {
		return nil, fmt.Errorf("the last layer has %d units, but the targets need %d", width, outputs)
	}
	return m, nil
}
