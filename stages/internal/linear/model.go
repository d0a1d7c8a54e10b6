package linear

import (
	"context"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// These keep a fit to a fraction of a second. It has at least 5 rows for each feature, if there are so many.
const (
	mostWidth  = 2000 // features and outputs
	mostValues = 20_000_000
)

// Fit fits a model with an encoding that was learned from the rows.
func Fit(e data.Encoding, rows data.Rows) (*model.Model, error) {
	features, outputs := e.Inputs.Width(), e.Targets.Width()
	if features+outputs > mostWidth {
		return nil, fmt.Errorf("a linear model of %d features and %d outputs passes the limit of %d in all", features, outputs, mostWidth)
	}
	var fields data.Fields
	fields, rows.Inputs = e.TrainingInputs(rows)
	if most := mostValues / (features + outputs); rows.Len() > most {
		rows = rows.Sample(most)
	}
	encoded := Rows{
		Features: kernel.View(rows.Len(), features+1, slices.Repeat([]float64{1}, rows.Len()*(features+1))),
		Targets:  kernel.View(rows.Len(), outputs, data.Encode[float64](e.Targets, rows.Targets)),
	}
	data.EncodeInto(encoded.Features.Data, features+1, fields, rows.Inputs)
	for row := range rows.Len() {
		encoded.Weights = append(encoded.Weights, rows.Weight(row))
	}
	solve, activation := LeastSquares, model.Linear
	if e.Classes() != nil {
		solve, activation = Logistic, model.Softmax
	}
	weights, byUnit := solve(encoded), kernel.New[float64](outputs, features)
	kernel.Transpose(byUnit, weights.RowRange(0, features))
	layer := model.Layer{Inputs: features, Units: outputs, Activation: activation, Weights: byUnit.Data, Bias: weights.Row(features)}
	return &model.Model{Encoding: e, Body: model.Network{layer}}, nil
}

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
	m, err := Fit(data.LearnAs(d, data.Linear, new(crew.Crew)), d.Train)
	if err != nil {
		return err
	}
	return parts.PutFitted(out, m, d.Validation, node.Cores())
}
