package train

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// This file gives a job its encoding, its network and its first weights: new ones, or those of a model.

const modelInput = "model"

func (s *stage) startAnew(j *job, out *pipeline.Output) (err error) {
	if s.Encoding != data.Plain {
		var wild int
		if j.data, wild = j.data.WithoutWildTargets(); wild > 0 {
			out.Say("left out %s whose target lies far outside the rest", data.Count(wild, "row"))
		}
	}
	j.encoding = data.LearnAs(j.data, s.Encoding, &j.crew)
	if j.net, err = s.network(j.encoding, s.activation(j), s.output(j)); err != nil {
		return err
	}
	fitTargets(j.encoding, j.data, j.net.Output())
	j.train.Rows = j.data.Train
	j.train.fields, j.train.Inputs = j.encoding.TrainingInputs(j.data.Train)
	var sizes []float64
	if !j.data.Scale {
		var target float64
		sizes, target = weightSizes(j.net, j.encoding, j.data.Train)
		j.reach = make([]float64, len(sizes))
		kernel.Scale(j.reach, 1/target, sizes)
	}
	j.start, err = s.start(j.net, sizes, j.node.Rand(pipeline.Weights))
	if j.decodes && s.Weights == nil && s.InitRange == nil {
		j.startAsDetectors()
	}
	return err
}

func (s *stage) startFrom(j *job, input *pipeline.Result) error {
	m, err := parts.Model.Get(input)
	if err != nil {
		return err
	}
	if m.Network() == nil {
		return errors.New("the input model is not a single network, so train cannot go on from it")
	}
	j.net, j.start = m.Network().Flatten()
	if err := s.checkAgainst(j.net); err != nil {
		return err
	}
	j.encoding = m.Encoding
	j.encoding.Source = j.data.Source
	if j.data, err = bindDataset(j.data, j.encoding); err != nil {
		return fmt.Errorf("the dataset does not suit the input model: %w", err)
	}
	j.train = rowSet{j.data.Train, j.encoding.Inputs}
	return nil
}

// checkAgainst refuses keys that ask for another network than the model's. One that has its default asks for nothing.
func (s *stage) checkAgainst(net mlp.Network) error {
	unset, hidden, output := newStage(Extensions{}), []int{}, net.Output()
	for _, l := range net[:len(net)-1] {
		hidden = append(hidden, l.Units)
	}
	differs := func(key string, recipe, model any) error {
		return fmt.Errorf("%s is %v, but the input model has %v: leave the key out", key, recipe, model)
	}
	switch {
	case !slices.Equal(s.Hidden, unset.Hidden) && !slices.Equal(s.Hidden, hidden):
		return differs("hidden", s.Hidden, hidden)
	case s.Activation != unset.Activation && len(hidden) > 0 && s.Activation != net[0].Activation:
		return differs("activation", s.Activation, net[0].Activation)
	case s.Output != unset.Output && s.Output != output.Activation:
		return differs("output", s.Output, output.Activation)
	case !s.OutputBias && output.Bias:
		return differs("output_bias", s.OutputBias, output.Bias)
	}
	return nil
}

// bindDataset gives a dataset whose columns are those of an encoding that was learned elsewhere.
func bindDataset(d *data.Dataset, e data.Encoding) (_ *data.Dataset, err error) {
	if ours, theirs := data.Names(d.Train.Targets), e.Targets.Names(); !slices.Equal(slices.Sorted(slices.Values(ours)), slices.Sorted(slices.Values(theirs))) {
		return nil, fmt.Errorf("its target is %q, and the model's is %q", ours, theirs)
	}
	bound := *d
	bound.Scale = slices.ContainsFunc(e.Targets, func(f data.Field) bool { return f.Spread != 1 || f.Center != 0 })
	for _, rows := range []*data.Rows{&bound.Train, &bound.Validation} {
		if rows.Len() == 0 {
			continue
		}
		if rows.Inputs, err = e.Inputs.Bind(rows.Inputs); err != nil {
			return nil, err
		}
		if rows.Targets, err = e.Targets.Bind(rows.Targets); err != nil {
			return nil, err
		}
	}
	for i, f := range e.Targets {
		column := bound.Train.Targets[i]
		if gap := f.Gap(column); gap.Unseen > 0 {
			return nil, fmt.Errorf("it has the class %q, for which the model has no output", gap.Example)
		}
		if low, high := extremes(column.Numbers); f.IsNumber() && f.Spread == 0 && (low != high || low != f.Decode(0)) {
			return nil, fmt.Errorf("%q was a constant when the model was trained, so it can give no other value", f.Name)
		}
	}
	return &bound, nil
}
