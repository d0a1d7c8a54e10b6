// Package ensemble is the kind that makes one model of several, and learns from their held-out rows how sure it may be.
package ensemble

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// Kinds lists the kind ensemble.
func Kinds() []pipeline.Kind {
	return []pipeline.Kind{{
		Name: "ensemble", Version: 3, GatherAll: true,
		Doc: "Makes one model of the gathered ones, weighted by their held-out rows, with calibrated probabilities or intervals. Gives the model, the table `members`, and the metrics `validation_error`, `members` and `parameters`.",
		New: func() pipeline.Stage { return &stage{Weights: fitted, Calibrate: true} },
		Inputs: []pipeline.InputSpec{{
			Name: dataInput, Doc: "The dataset that the models were fitted to, whose folds or validation rows weigh them.",
			Needs: parts.Dataset.Group, Gathers: []string{parts.FoldAxis},
		}},
		AnyInput: &pipeline.InputSpec{Doc: "Models. Those that differ only in fold and replicate share one weight.", Needs: parts.Model.Group, Many: true, MayFail: true},
		Gives:    []pipeline.Group{pipeline.Model},
	}}
}

const (
	dataInput = "data"
	fitted    = "fitted"
)

type stage struct {
	Weights   string  `toml:"weights" enum:"fitted,equal" doc:"Whether the weights are fitted to the held-out rows. Without such rows they are equal."`
	Calibrate bool    `toml:"calibrate" doc:"Whether the held-out rows calibrate the probabilities, or for numbers give the model intervals."`
	Threshold float64 `toml:"threshold" above:"0" below:"1" doc:"For two classes, the probability of the second from which it is the answer. By default the likelier class is."`
}

// A candidate is a setting with its models, which differ only in fold and replicate.
type candidate struct {
	name    string
	members []member
}

type member struct {
	*model.Model
	fold pipeline.Label // "" without folds
}

func (s *stage) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	candidates, err := gatherCandidates(node.Inputs(), out)
	if err != nil {
		return err
	}
	held, err := holdOut(ctx, node, candidates)
	if err != nil {
		return err
	}
	weights := slices.Repeat([]float64{1 / float64(len(candidates))}, len(candidates))
	if s.Weights == fitted && held.rows.Len() > 0 {
		weights = held.weigh()
	}
	for i := range candidates {
		candidates[i].members = slices.DeleteFunc(candidates[i].members, func(m member) bool { return slices.Contains(held.partial, m.fold) })
	}
	body := combine(candidates, weights)
	m := &model.Model{Encoding: held.encoding}
	if held.rows.Len() > 0 {
		mean := held.mean(weights)
		if s.Calibrate && held.classes != nil {
			body.Sharpness = held.sharpen(mean)
		} else if s.Calibrate {
			if m.Interval, err = held.interval(ctx, mean, node); err != nil {
				return err
			}
		}
		held.record(mean, s.Threshold, out)
	}
	m.Body = body
	if m, err = m.WithThreshold(s.Threshold); err != nil {
		return err
	}
	parts.Model.Put(out, m)
	out.Metric("members", float64(len(body.Members)))
	out.Metric("parameters", float64(body.Parameters()))
	out.Table("members", held.membersTable(candidates, weights))
	return nil
}

func gatherCandidates(inputs []pipeline.Input, out *pipeline.Output) (candidates []candidate, err error) {
	for _, input := range inputs {
		if input.Name == dataInput {
			continue
		}
		for _, result := range input.Results {
			name := strings.TrimSpace(input.Name + " " + result.Point.Without(parts.FoldAxis, pipeline.ReplicateAxis).String())
			if result.Failure != "" {
				out.Say("%s failed, and is left out", strings.TrimSpace(input.Name+" "+result.Point.String()))
				continue
			}
			m, err := parts.Model.Get(result)
			if err != nil {
				return nil, err
			}
			at := slices.IndexFunc(candidates, func(c candidate) bool { return c.name == name })
			if at < 0 {
				at, candidates = len(candidates), append(candidates, candidate{name: name})
			}
			fold, _ := result.Point.Label(parts.FoldAxis)
			candidates[at].members = append(candidates[at].members, member{m, fold})
		}
	}
	if candidates == nil {
		return nil, errors.New("it needs models: give it an input besides data")
	}
	return candidates, nil
}

// combine leaves out the candidates without weight.
func combine(candidates []candidate, weights []float64) (body model.Ensemble) {
	for i, c := range candidates {
		for _, m := range c.members {
			if weights[i] == 0 {
				break
			}
			// The ensemble reads the file, and its members are given the columns.
			own := model.Model{Encoding: data.Encoding{Inputs: m.Encoding.Inputs, Targets: m.Encoding.Targets}, Body: m.Body}
			body.Members, body.Weights = append(body.Members, &own), append(body.Weights, weights[i]/float64(len(c.members)))
		}
	}
	return body
}

func (h *heldOut) membersTable(candidates []candidate, weights []float64) pipeline.Table {
	var names []string
	var counts, losses []float64
	for i, c := range candidates {
		names, counts = append(names, c.name), append(counts, float64(len(c.members)))
		if h.rows.Len() > 0 {
			losses = append(losses, h.figure(h.predictions[i]))
		}
	}
	table := pipeline.Table{pipeline.Texts("member", names), pipeline.Numbers("models", counts), pipeline.Numbers("weight", weights)}
	if losses == nil {
		return table
	}
	if h.classes != nil {
		return append(table, pipeline.Numbers(metric.ValidationLogLoss, losses))
	}
	return append(table, pipeline.Numbers("validation_error", losses))
}

func (h *heldOut) record(mean matrix, threshold float64, out *pipeline.Output) {
	out.Declare("validation_error", metric.Error("Validation", h.classes != nil))
	if h.classes == nil {
		out.Metric("validation_error", h.figure(mean))
		return
	}
	out.Metric(metric.ValidationLogLoss, h.figure(mean))
	out.Metric("validation_error", h.average(func(row int) float64 {
		if model.Answer(mean.Row(row), threshold) != h.classes[row] {
			return 1
		}
		return 0
	}))
}

func misfit(c candidate, err error) error {
	return fmt.Errorf("the model of %s does not fit the dataset: %w", c.name, err)
}
