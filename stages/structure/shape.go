package structure

import (
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
)

const (
	diagonal = "diagonal"
	full     = "full"
)

// shape is the keys that describe a perceptron, which `teacher` and `structure` share.
type shape struct {
	Hidden      int           `toml:"hidden" min:"1" max:"256" doc:"The number of hidden units."`
	Connections string        `toml:"connections" enum:"diagonal,none,full" doc:"Which features each unit is connected to: unit i to feature i, none, or all."`
	Bias        bool          `toml:"bias" doc:"Whether the hidden units and the output have biases."`
	Weights     [][][]float64 `toml:"weights" doc:"The whole perceptron, in place of the other keys that describe it: the hidden layer and the output layer, each a list of units, each its input weights and then its bias, if any. An input weight of 0 is no connection."`
}

// checkWeights returns the perceptron that the key `weights` spells, if it is given and sound.
func (s *shape) checkWeights(c *pipeline.Check, form smlp.Form) *smlp.Perceptron {
	if s.Weights == nil {
		return nil
	}
	p, err := form.FromLayers(s.Weights)
	if err == nil {
		err = smlp.CheckSize(p.Shape, 0)
	}
	if err != nil {
		c.Fail("weights", "weights: %v", err)
		return nil
	}
	if c.IsSet("hidden") && s.Hidden != p.Units {
		c.Fail("hidden", "hidden is %d, but weights has %d hidden units", s.Hidden, p.Units)
	}
	if c.IsSet("bias") && s.Bias != p.Bias {
		c.Fail("bias", "bias is %t, but in weights the output unit has %d weights for %d hidden units", s.Bias, len(s.Weights[1][0]), p.Units)
	}
	return p
}

// build returns the perceptron. Unless the key `weights` gives them, its weights are 0.
func (s *shape) build(shape smlp.Shape) (*smlp.Perceptron, error) {
	if s.Weights != nil {
		return shape.Form.FromLayers(s.Weights)
	}
	p := shape.New()
	for unit := range p.Units {
		for feature := range p.Features {
			if s.Connections == full || s.Connections == diagonal && unit == feature {
				p.Links[p.At(unit, feature)] = smlp.Present
			}
		}
	}
	return p, nil
}

func (s *shape) units() int {
	if s.Weights != nil {
		return len(s.Weights[0])
	}
	return s.Hidden
}

const (
	weakPrior = 0.01
	// Ordinary units have no noise of their own to temper them, so on a small table they get a prior of smallTable/rows,
	// up to 1. On tables of 200 rows that cut the log loss by a quarter, while those of thousands need steep units.
	smallTable = 100
)

// defaultPrior keeps weights finite on a sample that they could separate. A true distribution needs
// none, and even a weak one would hide the faint differences between structures there.
func defaultPrior(form smlp.Form, exact bool, rows float64) float64 {
	switch {
	case exact:
		return 0
	case form == smlp.Stochastic:
		return weakPrior
	}
	return min(1, max(weakPrior, smallTable/rows))
}
