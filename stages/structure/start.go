package structure

import (
	"context"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/parts"
)

const (
	stochastic = "stochastic"
	ordinary   = "ordinary"
)

// start is the kind `structure`.
type start struct {
	shape
	UnitType  string `toml:"unit_type" enum:"auto,stochastic,ordinary" doc:"Stochastic units fire at random, as in Ikeda's paper, and predict two classes. Ordinary ones suit any target and are faster. auto is stochastic only for two classes from categories or inputs of two values. If not set, it is stochastic for any two classes."`
	Required  []rule `toml:"required" doc:"Connections that the model has and no search removes, as in [{ unit = 1, input = \"age\" }]. A unit named here or in forbidden is never dropped, nor is any before it."`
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
	form := smlp.Linear // which takes any number of outputs, until the dataset tells
	if s.UnitType == stochastic {
		form = smlp.Stochastic
	}
	if s.checkWeights(c, form) == nil && s.Weights != nil {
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

func (s *start) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	d, err := parts.GetDataset(node.Gathered("data")...)
	if err != nil {
		return err
	}
	encoding, shape, err := s.plan(d, out)
	if err != nil {
		return err
	}
	t, err := taskFor(ctx, node, d, encoding, shape)
	if err != nil {
		return err
	}
	p, err := s.perceptron(shape, encoding.Inputs.Features())
	if err != nil {
		return err
	}
	p.Prior = defaultPrior(p.Form, t.rows.Exact, t.rows.Rows)
	if s.Weights == nil {
		t.rows.Scatter(p, node.Rand(pipeline.Weights), smlp.NarrowSpread)
	}
	parts.Model.Put(out, t.model(p))
	describeNetwork(out, t.model(p))
	return nil
}

// plan settles the encoding and the shape that suit a dataset.
func (s *start) plan(d *data.Dataset, out *pipeline.Output) (encoding data.Encoding, shape smlp.Shape, err error) {
	d, err = withClasses(d)
	if err != nil {
		return encoding, shape, err
	}
	shape = smlp.Shape{Units: s.units(), Outputs: 1, Bias: s.Bias}
	if shape.Form, err = s.form(d.Train); err != nil {
		return encoding, shape, err
	}
	if shape.Form == smlp.Stochastic {
		encoding = plainEncoding(d)
	} else {
		tame, wild := d.WithoutWildTargets()
		if wild > 0 {
			out.Say("the search leaves out %s whose target lies far from all others", data.Count(wild, "row"))
		}
		encoding = robustEncoding(tame)
		shape.Outputs = encoding.Targets.Width()
	}
	shape.Features = encoding.Inputs.Width()
	return encoding, shape, nil
}

func (s *start) form(rows data.Rows) (smlp.Form, error) {
	target := rows.Targets[0]
	twoClasses := target.Categorical && len(target.Labels) == 2
	binaryInputs := !slices.ContainsFunc(rows.Inputs, func(c data.Column) bool { return !hasTwoValues(c) })
	switch {
	case s.UnitType == stochastic && !twoClasses:
		return "", fmt.Errorf(`stochastic units predict one target of two classes, and %s is not that: set unit_type = "ordinary"`, quoted(columnNames(rows.Targets)))
	case twoClasses && s.UnitType != ordinary && (s.UnitType != auto || binaryInputs):
		return smlp.Stochastic, nil
	case target.Categorical:
		return smlp.Softmax, nil
	}
	return smlp.Linear, nil
}

func columnNames(columns []data.Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

func (s *start) perceptron(shape smlp.Shape, features []data.Feature) (*smlp.Perceptron, error) {
	p, err := s.build(shape)
	if err != nil {
		return nil, fmt.Errorf("weights: %w", err)
	}
	if p.Features != len(features) {
		return nil, fmt.Errorf("weights is for %d features, but the dataset has %d (%s)", p.Features, len(features), quoted(names(features)))
	}
	if p.Outputs != shape.Outputs {
		return nil, fmt.Errorf("weights has %s, but ordinary units need one for each class or target, which makes %d", data.Count(p.Outputs, "output"), shape.Outputs)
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
