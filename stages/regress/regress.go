// Package regress is the kind linear, which solves for a linear or logistic model.
package regress

import (
	"cmp"
	"context"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/internal/linear"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// Kinds lists the kind linear.
func Kinds() []pipeline.Kind {
	return []pipeline.Kind{{
		Name: "linear", Version: 1,
		Doc:    "Solves for a linear or logistic model, with a prior that suits the noise. Gives the model, and the metrics `parameters` and `validation_error`.",
		New:    func() pipeline.Stage { return &stage{Rows: 20_000} },
		Inputs: []pipeline.InputSpec{parts.DataInput},
		Gives:  []pipeline.Group{pipeline.Model},
	}}
}

type stage struct {
	Rows int `toml:"rows" min:"1" doc:"The most training rows to use. Those of a longer table are evenly spaced."`
}

func (s *stage) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	d, err := parts.GetDataset(node.Gathered(parts.DataInput.Name)...)
	if err != nil {
		return err
	}
	d, _ = d.WithoutWildTargets()
	d.Train, d.Scale = d.Train.Sample(s.Rows), true
	e := data.LearnAs(d, data.Linear, new(crew.Crew))
	if dropped := narrow(&e, &d.Train); dropped > 0 {
		out.Say("left out the %s with the least bearing on the target, to keep within %d features", data.Count(dropped, "column"), linear.MostWidth)
	}
	m, err := linear.Fit(e, d.Train)
	if err != nil {
		return err
	}
	return parts.PutFitted(out, m, d.Validation, node.Cores())
}

// narrow drops the columns that are least correlated with the targets until the rest can be solved for, and counts them
// (the screening of Fan and Lv, 2008).
func narrow(e *data.Encoding, rows *data.Rows) (dropped int) {
	outputs := e.Targets.Width()
	excess := e.Inputs.Width() + outputs - linear.MostWidth
	if excess <= 0 {
		return 0
	}
	targets := kernel.View(rows.Len(), outputs, data.Encode[float64](e.Targets, rows.Targets))
	for k, share := range e.Targets[0].Shares {
		for row := range targets.Rows {
			targets.Row(row)[k] -= share
		}
	}
	bearings, order := make([]float64, len(e.Inputs)), make([]int, len(e.Inputs))
	for i, f := range e.Inputs {
		moments := kernel.New[float64](f.Width(), outputs)
		kernel.MulT(moments, kernel.View(rows.Len(), f.Width(), data.Encode[float64](e.Inputs[i:i+1], rows.Inputs[i:i+1])), targets)
		bearings[i], order[i] = kernel.Dot(moments.Data, moments.Data), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(bearings[a], bearings[b]) })
	for ; excess > 0 && dropped < len(order)-1; dropped++ {
		excess -= e.Inputs[order[dropped]].Width()
	}
	fields, columns := e.Inputs, rows.Inputs
	e.Inputs, rows.Inputs = nil, nil
	for _, i := range slices.Sorted(slices.Values(order[dropped:])) {
		e.Inputs, rows.Inputs = append(e.Inputs, fields[i]), append(rows.Inputs, columns[i])
	}
	return dropped
}
