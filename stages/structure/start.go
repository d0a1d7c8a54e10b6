package structure

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// start is the kind `structure`.
type start struct {
	shape
	Required  []rule `toml:"required" doc:"Connections that the model has and no search removes, as in [{ unit = 1, input = \"age\" }]."`
	Forbidden []rule `toml:"forbidden" doc:"Connections that the model lacks and no search adds. Without a unit, a rule also binds the units that a search adds."`
}

// A rule names some connections.
type rule struct {
	Unit    int    `toml:"unit" min:"1" doc:"The hidden unit; every unit if not set."`
	Input   string `toml:"input" doc:"A column, or one of its features such as \"colour=red\"."`
	Feature int    `toml:"feature" min:"1" doc:"A feature's number, in place of input."`
}

type ruleSet struct {
	key   string
	link  smlp.Link
	rules []rule
}

func (s *start) ruleSets() []ruleSet {
	return []ruleSet{{"required", smlp.Required, s.Required}, {"forbidden", smlp.Forbidden, s.Forbidden}}
}

func (s *start) Check(c *pipeline.Check) {
	if s.checkWeights(c) == nil && s.Weights != nil {
		return
	}
	for _, set := range s.ruleSets() {
		for i, r := range set.rules {
			key := fmt.Sprintf("%s.%d", set.key, i+1)
			if (r.Input == "") == (r.Feature == 0) {
				c.Fail(key, "each rule of %s needs either input (a name) or feature (a number)", set.key)
			}
			if r.Unit > s.units() {
				c.Fail(key+".unit", "%s names unit %d, but the last unit is %d", set.key, r.Unit, s.units())
			}
		}
	}
}

func (s *start) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	d, err := parts.GetDataset(node.Gathered("data")...)
	if err != nil {
		return err
	}
	encoding, err := twoClassEncoding(d)
	if err != nil {
		return err
	}
	t, err := newTask(d, encoding, s.units())
	if err != nil {
		return err
	}
	p, err := s.perceptron(encoding.Inputs.Features())
	if err != nil {
		return err
	}
	if p.Prior = defaultPrior(t.rows.Exact); s.Weights == nil {
		t.rows.Scatter(p, node.Rand(pipeline.Weights), smlp.NarrowSpread)
	}
	parts.Model.Put(out, t.model(p))
	describeNetwork(out, t.model(p))
	return nil
}

// twoClassEncoding takes a target of two different numbers as two classes.
func twoClassEncoding(d *data.Dataset) (data.Encoding, error) {
	if targets := len(d.Train.Targets); targets > 1 {
		return data.Encoding{}, fmt.Errorf("a stochastic perceptron predicts one target with two classes, but the dataset has %d targets", targets)
	}
	target := d.Train.Targets[0].AsCategories()
	if len(target.Labels) == 1 {
		return data.Encoding{}, fmt.Errorf("a stochastic perceptron predicts two classes, but the target %q is %s in every training row", target.Name, quoted(target.Labels))
	}
	if len(target.Labels) > 2 {
		return data.Encoding{}, fmt.Errorf("a stochastic perceptron predicts two classes, but the target %q has %d different values (%s): merge them into two, or use the kind `train`",
			target.Name, len(target.Labels), quoted(target.Labels))
	}
	classed := *d
	classed.Train.Targets = []data.Column{target}
	encoding := data.Learn(&classed)
	for i, c := range d.Train.Inputs {
		if low, high, ok := c.TwoValues(); ok && d.Scale && encoding.Inputs[i].Spread != 0 && !math.IsInf(high-low, 0) {
			encoding.Inputs[i].Center, encoding.Inputs[i].Spread = low, high-low
		}
	}
	return encoding, nil
}

func (s *start) perceptron(features []data.Feature) (*smlp.Perceptron, error) {
	p, err := s.build(len(features))
	if err != nil {
		return nil, err
	}
	if p.Features != len(features) {
		return nil, fmt.Errorf("weights is for %d features, but the dataset has %d (%s)", p.Features, len(features), quoted(names(features)))
	}
	for _, set := range s.ruleSets() {
		for _, r := range set.rules {
			if err := r.impose(p, set.link, features); err != nil {
				return nil, fmt.Errorf("%s: %w", set.key, err)
			}
		}
	}
	return p, nil
}

func names(features []data.Feature) []string {
	list := make([]string, len(features))
	for i, feature := range features {
		list[i] = feature.Name
	}
	return list
}

func (r rule) impose(p *smlp.Perceptron, link smlp.Link, features []data.Feature) error {
	matched, err := r.match(features)
	for _, feature := range matched {
		p.Barred[feature] = p.Barred[feature] || link == smlp.Forbidden && r.Unit == 0
		for unit := range p.Units {
			if r.Unit != 0 && r.Unit != unit+1 {
				continue
			}
			at := p.At(unit, feature)
			if link == smlp.Forbidden {
				if p.Links[at] == smlp.Required {
					return fmt.Errorf("the connection from %q to unit %d is required too", features[feature].Name, unit+1)
				}
				p.Weights[at] = 0
			}
			p.Links[at] = link
		}
	}
	return err
}

func (r rule) match(features []data.Feature) (matched []int, err error) {
	if r.Feature > len(features) {
		return nil, fmt.Errorf("there is no feature %d: the last is %d", r.Feature, len(features))
	}
	var known []string
	for i, feature := range features {
		if r.Feature == i+1 || r.Input != "" && (r.Input == feature.Name || r.Input == feature.Column) {
			matched = append(matched, i)
		}
		known = append(known, feature.Column, feature.Name)
	}
	if matched == nil {
		slices.Sort(known)
		return nil, fmt.Errorf("there is no input %q%s", r.Input, pipeline.Suggest(r.Input, slices.Compact(known)))
	}
	return matched, nil
}
