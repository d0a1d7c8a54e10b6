package train

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"github.com/ngpipe/ngpipe/stages/model"
)

const maxWeights = 20_000_000

// network gives the layers that lie between an encoding's inputs and its targets.
func (s *stage) network(e data.Encoding, hidden, output mlp.Activation) (net mlp.Network, err error) {
	if output == mlp.Softmax && e.Classes() == nil {
		return nil, fmt.Errorf("output = \"softmax\" needs classes, but the target %q holds numbers: list it under the dataset's categorical, or leave output out", e.Targets[0].Name)
	}
	inputs := e.Inputs.Width()
	for _, units := range s.hidden() {
		net, inputs = append(net, mlp.Layer{Inputs: inputs, Units: units, Activation: hidden, Bias: true}), units
	}
	bias := s.OutputBias && (s.Weights == nil || len(s.Weights[len(net)][0]) != inputs)
	net = append(net, mlp.Layer{Inputs: inputs, Units: e.Targets.Width(), Activation: output, Bias: bias})
	if net.Size() > maxWeights {
		return nil, fmt.Errorf("the network has %d weights, and the limit is %d: make hidden smaller", net.Size(), maxWeights)
	}
	return net, nil
}

// activation settles the hidden units' function.
func (s *stage) activation(j *job) mlp.Activation {
	switch {
	case s.Activation != automatic:
		return s.Activation
	case j.decodes && s.Weights == nil:
		return mlp.ReLU
	}
	return mlp.Tanh
}

// hidden gives the hidden layers' sizes, which are those of the starting weights if there are any.
func (s *stage) hidden() (units []int) {
	if len(s.Weights) == 0 {
		return s.Hidden
	}
	for _, layer := range s.Weights[:len(s.Weights)-1] {
		units = append(units, len(layer))
	}
	return units
}

// checkLayers finds what is wrong with the key weights whatever the data.
func (s *stage) checkLayers(hiddenIsSet bool) error {
	if len(s.Weights) == 0 || slices.ContainsFunc(s.Weights, func(layer [][]float64) bool { return len(layer) == 0 }) {
		return errors.New("weights must list the layers, each with at least one unit")
	}
	if hiddenIsSet && !slices.Equal(s.hidden(), s.Hidden) {
		return fmt.Errorf("weights has hidden layers of %v units, but hidden is %v", s.hidden(), s.Hidden)
	}
	return nil
}

// start gives the first weights, which are the same for every method.
func (s *stage) start(net mlp.Network, sizes []float64, random *rand.Rand) ([]float64, error) {
	switch {
	case s.Weights != nil:
		return flatten(net, s.Weights)
	case s.InitRange != nil:
		return net.Uniform(random, *s.InitRange), nil
	}
	weights := net.Scaled(random)
	if sizes != nil {
		kernel.MulElem(weights, weights, sizes)
	}
	return weights, nil
}

// weightSizes says how large each weight should be where the numbers are not scaled: small for a large
// input, which would else saturate its units, and large for a large target, whose size it also gives.
func weightSizes(net mlp.Network, e data.Encoding, rows data.Rows) (sizes []float64, target float64) {
	magnitude := func(c data.Column) float64 {
		low, high := extremes(c.Numbers)
		return max(-low, high, 1)
	}
	sizes, target = slices.Repeat([]float64{1}, net.Size()), 1
	for _, c := range rows.Targets {
		if a := net.Output().Activation; a == mlp.Linear || a == mlp.ReLU {
			target = max(target, magnitude(c))
		}
	}
	first, last, feature := mlp.Part(net, sizes, 0), mlp.Part(net, sizes, len(net)-1).Data, 0
	kernel.Scale(last, target, last)
	for i, f := range e.Inputs {
		kernel.Scale(first.Row(feature), 1/magnitude(rows.Inputs[i]), first.Row(feature))
		feature += f.Width()
	}
	return sizes, target
}

// extremes gives the least and the greatest of the values that are not missing.
func extremes(values []float64) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, x := range values {
		if !math.IsNaN(x) {
			low, high = min(low, x), max(high, x)
		}
	}
	return low, high
}

func flatten(net mlp.Network, layers [][][]float64) (weights []float64, err error) {
	for i, l := range net {
		if len(layers[i]) != l.Units {
			return nil, fmt.Errorf("weights gives %d output units, but the targets need %d", len(layers[i]), l.Units)
		}
		for u, unit := range layers[i] {
			if len(unit) != l.Fan() {
				return nil, fmt.Errorf("weights gives %d numbers for unit %d of layer %d, which has %d inputs and %s",
					len(unit), u+1, i+1, l.Inputs, map[bool]string{true: "a bias", false: "no bias"}[l.Bias])
			}
		}
		weights = mlp.AppendLayer(weights, kernel.View(l.Units, l.Fan(), slices.Concat(layers[i]...)), nil)
	}
	return weights, nil
}

// fitTargets moves scaled targets to where the output layer can reach them.
func fitTargets(e data.Encoding, d *data.Dataset, output mlp.Layer) {
	if !d.Scale || e.Classes() != nil {
		return
	}
	for i := range e.Targets {
		f := &e.Targets[i]
		if f.Spread == 0 || output.Activation == mlp.Linear && output.Bias {
			continue
		}
		switch low, high := extremes(f.Modelled(d.Train.Targets[i].Numbers)); output.Activation {
		case mlp.Tanh:
			f.Center, f.Spread = low/2+high/2, high/2-low/2
		case mlp.Logistic:
			f.Center, f.Spread = low, high-low
		case mlp.ReLU:
			f.Center = low
		default: // centring would be a bias after all
			f.Center, f.Spread = 0, max(-low, high)
		}
	}
}

// outOfReach names a target, if any, that is not scaled and lies outside the outputs' range.
func outOfReach(d *data.Dataset, output mlp.Activation) string {
	reach, bounded := map[mlp.Activation][2]float64{mlp.Tanh: {-1, 1}, mlp.Logistic: {0, 1}, mlp.ReLU: {0, math.Inf(1)}}[output]
	if d.Scale || !bounded {
		return ""
	}
	for _, c := range d.Train.Targets {
		if low, high := extremes(c.Numbers); low < reach[0] || high > reach[1] {
			return fmt.Sprintf("%s outputs run from %g to %g, so they cannot fit %q, which runs from %g to %g: choose another output", output, reach[0], reach[1], c.Name, low, high)
		}
	}
	return ""
}

func newModel(e data.Encoding, net mlp.Network, weights []float64) *model.Model {
	var layers model.Network
	for i, l := range net {
		part, byUnit := mlp.Part(net, weights, i), kernel.New[float64](l.Units, l.Inputs)
		kernel.Transpose(byUnit, part.RowRange(0, l.Inputs))
		layer := model.Layer{Inputs: l.Inputs, Units: l.Units, Activation: l.Activation, Weights: byUnit.Data}
		if l.Bias {
			layer.Bias = part.Row(l.Inputs)
		}
		layers = append(layers, layer)
	}
	return &model.Model{Encoding: e, Body: layers}
}
