// Package model holds fitted models as plain data, and predicts with them.
package model

import (
	"errors"
	"fmt"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/wire"
)

// A Model is an encoding with a body behind it.
type Model struct {
	Encoding data.Encoding
	Body     Body
	Options
}

// Options are what a model may have besides its encoding and its body.
type Options struct {
	// Threshold, for two classes, is the probability of the second from which it is the answer. With 0, the likelier is.
	Threshold float64   `json:"threshold,omitempty"`
	Interval  *Interval `json:"interval,omitempty"`
}

// A Body is a sort of model: what lies between a row's inputs and its outputs, which are the encoded targets or the classes'
// probabilities. A sort is one file of this package, a line of sorts and a field of jsonModel. It is stored by its fields' json tags.
type Body interface {
	// key names the sort in stored models.
	key() string
	// check reports what is wrong with a body that came from outside.
	check(e data.Encoding) error
	// prepare lays the body out for computing.
	prepare(e data.Encoding) binder
	// graph adds the body to an ONNX graph, and returns the tensor of its outputs.
	graph(g *Graph, e data.Encoding) string
	// arrays lists the body's numbers for NumPy.
	arrays(e data.Encoding, put PutArray)
	// Parameters is the number of values that were fitted.
	Parameters() int
}

// sorts reads the binary form of each sort of body, by its key.
var sorts = map[string]func(*wire.Reader) Body{
	Network{}.key():    takeBody[Network],
	Stochastic{}.key(): takeBody[Stochastic],
	Sparse{}.key():     takeBody[Sparse],
	Trees{}.key():      takeBody[Trees],
	Ensemble{}.key():   takeBody[Ensemble],
}

// Check reports a model whose parts do not fit together.
func (m *Model) Check() error {
	if err := m.Encoding.Check(); err != nil {
		return err
	}
	if m.Body == nil {
		return errors.New("it has no body")
	}
	if err := m.checkThreshold(m.Threshold); err != nil {
		return err
	}
	if m.Interval != nil {
		if err := m.Interval.check(m.Encoding); err != nil {
			return fmt.Errorf("its interval: %w", err)
		}
	}
	return m.Body.check(m.Encoding)
}

func (m *Model) checkThreshold(threshold float64) error {
	switch classes := len(m.Encoding.Classes()); {
	case threshold == 0:
		return nil
	case !(threshold > 0 && threshold < 1):
		return fmt.Errorf("a threshold lies between 0 and 1, and %g does not", threshold)
	case classes == 0:
		return fmt.Errorf("a threshold is for two classes, but %q holds numbers", m.Encoding.Targets[0].Name)
	case classes != 2:
		return fmt.Errorf("a threshold is for two classes, but %q has %d", m.Encoding.Targets[0].Name, classes)
	}
	return nil
}

// WithThreshold is a copy of a model of two classes with another [Options.Threshold].
func (m *Model) WithThreshold(threshold float64) (*Model, error) {
	changed := *m
	changed.Threshold = threshold
	return &changed, m.checkThreshold(threshold)
}

// Weights lists the layers, each a list of units, each its input weights and then its bias, if any.
// It is nil for a sort of model that has no layers.
func (m *Model) Weights() [][][]float64 {
	if body, ok := m.Body.(interface{ Layers() [][][]float64 }); ok {
		return body.Layers()
	}
	return nil
}
