package model

import (
	"encoding/json"
	"fmt"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
)

// Sparse is a network of one logistic hidden layer that knows which of its connections exist, so that a search can go on from it.
type Sparse struct{ *smlp.Perceptron }

// OfPerceptron makes a model of a perceptron of any form.
func OfPerceptron(e data.Encoding, p *smlp.Perceptron) *Model {
	if p.Form == smlp.Stochastic {
		return &Model{Encoding: e, Body: Stochastic{p}}
	}
	return &Model{Encoding: e, Body: Sparse{p}}
}

// Perceptron gives the model's perceptron, stochastic or sparse, or nil if it is of another sort.
func (m *Model) Perceptron() *smlp.Perceptron {
	switch body := m.Body.(type) {
	case Stochastic:
		return body.Perceptron
	case Sparse:
		return body.Perceptron
	}
	return nil
}

// MarshalBinary gives the JSON form, as a perceptron is small.
func (s Sparse) MarshalBinary() ([]byte, error) { return json.Marshal(s.Perceptron) }

// UnmarshalBinary reads the JSON form.
func (s *Sparse) UnmarshalBinary(text []byte) error { return s.UnmarshalJSON(text) }

// UnmarshalJSON reads the perceptron's own form.
func (s *Sparse) UnmarshalJSON(text []byte) error { return (*Stochastic)(s).UnmarshalJSON(text) }

func (Sparse) key() string { return "sparse_network" }

func (s Sparse) check(e data.Encoding) error {
	want := smlp.Linear
	if e.Classes() != nil {
		want = smlp.Softmax
	}
	if s.Form != want {
		return fmt.Errorf("the sparse network's form is %q, but its targets need %q", s.Form, want)
	}
	return s.network().check(e)
}

func (s Sparse) network() Network {
	n := Stochastic(s).network()
	n[1].Activation = Activation(s.Form)
	return n
}

func (s Sparse) prepare(e data.Encoding) binder         { return s.network().prepare(e) }
func (s Sparse) graph(g *Graph, e data.Encoding) string { return s.network().graph(g, e) }
func (s Sparse) arrays(e data.Encoding, put PutArray)   { s.network().arrays(e, put) }
