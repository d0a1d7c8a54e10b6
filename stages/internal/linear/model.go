package linear

import (
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/model"
)

// These keep a fit to a fraction of a second.
const (
	MostWidth  = 1000 // features and outputs
	mostValues = 20_000_000
)

// Fit fits a model with an encoding that was learned from the rows.
func Fit(e data.Encoding, rows data.Rows) (*model.Model, error) {
	features, outputs := e.Inputs.Width(), e.Targets.Width()
	if features+outputs > MostWidth {
		return nil, fmt.Errorf("a linear model of %d features and %d outputs passes the limit of %d in all", features, outputs, MostWidth)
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
