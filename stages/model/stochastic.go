package model

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/kernel"
)

// Stochastic is a perceptron for two classes whose hidden units fire at random.
type Stochastic struct{ *smlp.Perceptron }

func (m *Model) isStochastic() bool {
	_, is := m.Body.(Stochastic)
	return is
}

// MarshalBinary gives the JSON form, as a perceptron is small.
func (s Stochastic) MarshalBinary() ([]byte, error) { return json.Marshal(s.Perceptron) }

// UnmarshalBinary reads the JSON form.
func (s *Stochastic) UnmarshalBinary(text []byte) error { return s.UnmarshalJSON(text) }

// UnmarshalJSON reads the perceptron's own form.
func (s *Stochastic) UnmarshalJSON(text []byte) error {
	s.Perceptron = new(smlp.Perceptron)
	return json.Unmarshal(text, s.Perceptron)
}

func (Stochastic) key() string { return "stochastic_perceptron" }

func (s Stochastic) check(e data.Encoding) error {
	if s.Form != smlp.Stochastic {
		return fmt.Errorf("a stochastic perceptron cannot have the form %q", s.Form)
	}
	if width, classes := e.Inputs.Width(), len(e.Classes()); s.Features != width || classes != 2 {
		return fmt.Errorf("the stochastic perceptron needs %d features and 2 classes, but has %d and %d", s.Features, width, classes)
	}
	return nil
}

func (s Stochastic) prepare(e data.Encoding) binder {
	return onFeatures(e.Inputs, func() featureFunc {
		var outputs kernel.Matrix[float64]
		return func(features kernel.Matrix[float64], _ *swap) kernel.Matrix[float64] {
			outputs.Resize(features.Rows, 2)
			second := outputs.Data[features.Rows:]
			s.Probabilities(features.Data, second)
			for row, probability := range second {
				outputs.Data[2*row], outputs.Data[2*row+1] = 1-probability, probability
			}
			return outputs
		}
	})
}

// network has the perceptron's weights as two logistic layers.
func (s Stochastic) network() (n Network) {
	inputs := s.Features
	for _, units := range s.Layers() {
		l := Layer{Inputs: inputs, Units: len(units), Activation: Logistic}
		for _, unit := range units {
			l.Weights, l.Bias = append(l.Weights, unit[:inputs]...), append(l.Bias, unit[inputs:]...)
		}
		n, inputs = append(n, l), l.Units
	}
	return n
}

func (s Stochastic) arrays(e data.Encoding, put PutArray) { s.network().arrays(e, put) }

// graph gives the two probabilities from the units' chances of firing, h. It integrates
// p = ½ + ∫ Im φ(t)/sinh(πt) dt, where φ(t) = exp(ibt)·Π(1 + h·(exp(ivt) − 1)), by the midpoint rule.
func (s Stochastic) graph(g *Graph, e data.Encoding) string {
	n := s.network()
	firing, output := n[:1].graph(g, e), n[1]
	const horizon, margin = 6, 20 // each leaves an error below float32's
	b := output.biases()[0]
	reach := math.Abs(b)
	for _, v := range output.Weights {
		reach += math.Abs(v)
	}
	step := 2 * math.Pi / (reach + margin)
	points := int(horizon/step) + 1
	sample := func(f func(t float64) float64) []float64 {
		values := make([]float64, points)
		for k := range values {
			values[k] = f((float64(k) + 0.5) * step)
		}
		return values
	}
	wave := func(rate, less float64) (re, im string) {
		return g.Constant(sample(func(t float64) float64 { return math.Cos(rate*t) - less })),
			g.Constant(sample(func(t float64) float64 { return math.Sin(rate * t) }))
	}
	one := g.Scalar(1)
	re, im := wave(b, 0)
	for unit, v := range output.Weights {
		h := g.Columns(firing, unit)
		turnRe, turnIm := wave(v, 1)
		factorRe, factorIm := g.Op("Add", one, g.Op("Mul", h, turnRe)), g.Op("Mul", h, turnIm)
		re, im = g.Op("Sub", g.Op("Mul", re, factorRe), g.Op("Mul", im, factorIm)), g.Op("Add", g.Op("Mul", re, factorIm), g.Op("Mul", im, factorRe))
	}
	rule := g.Constant(sample(func(t float64) float64 { return step / math.Sinh(math.Pi*t) }), points, 1)
	p := g.Op("Min", one, g.Op("Relu", g.Op("Add", g.Op("MatMul", im, rule), g.Scalar(0.5))))
	return g.Across("Concat", g.Op("Sub", one, p), p)
}
