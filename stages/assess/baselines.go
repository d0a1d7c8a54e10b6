package assess

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/linear"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/model"
)

// These keep the linear model to a fraction of a second.
const (
	mostLinearRows   = 50_000
	mostLinearWidth  = 1000 // features and outputs
	mostLinearValues = 20_000_000
)

// measureLinear fits a linear model to some sets of rows, and measures it on those of a trial.
func measureLinear(sets []data.Rows, t model.Trial, cores int, out *pipeline.Output) {
	rows := sampleOf(sets, mostLinearRows)
	rows.Targets = rows.Named(data.Names(t.Actual))
	rows.Inputs = slices.DeleteFunc(slices.Clone(rows.Inputs), func(c data.Column) bool { return slices.Contains(data.Names(t.Actual), c.Name) })
	if len(rows.Inputs) == 0 {
		return
	}
	if t.Classes != nil {
		rows.Targets[0] = rows.Targets[0].AsCategories()
	}
	m := fitLinear(rows)
	if m == nil {
		return
	}
	rival, err := m.Try(t.Rows, cores)
	if err != nil { // it overflows on these rows, and is no rival
		return
	}
	out.Metric("linear_error", rival.Error())
	if rival.Classes != nil {
		out.Metric("linear_log_loss", rival.LogLoss())
	}
}

// sampleOf joins evenly spaced rows of some sets.
func sampleOf(sets []data.Rows, most int) data.Rows {
	total := 0
	for _, set := range sets {
		total += set.Len()
	}
	if total <= most {
		return data.Join(sets...)
	}
	samples := make([]data.Rows, len(sets))
	for i, set := range sets {
		picked := make([]int, set.Len()*most/total)
		for k := range picked {
			picked[k] = k * set.Len() / len(picked)
		}
		samples[i] = set.Select(picked)
	}
	return data.Join(samples...)
}

// fitLinear gives nil for rows with too many features.
func fitLinear(rows data.Rows) *model.Model {
	e := data.Learn(&data.Dataset{Train: rows, Scale: true})
	features, outputs := e.Inputs.Width(), e.Targets.Width()
	if features+outputs > mostLinearWidth {
		return nil
	}
	rows = sampleOf([]data.Rows{rows}, mostLinearValues/(features+outputs))
	encoded := linear.Rows{
		Features: kernel.View(rows.Len(), features+1, slices.Repeat([]float64{1}, rows.Len()*(features+1))),
		Targets:  kernel.View(rows.Len(), outputs, data.Encode[float64](e.Targets, rows.Targets)),
	}
	data.EncodeInto(encoded.Features.Data, features+1, e.Inputs, rows.Inputs)
	for row := range rows.Len() {
		encoded.Weights = append(encoded.Weights, rows.Weight(row))
	}
	fit, activation := linear.LeastSquares, model.Linear
	if e.Classes() != nil {
		fit, activation = linear.Logistic, model.Softmax
	}
	weights, byUnit := fit(encoded), kernel.New[float64](outputs, features)
	kernel.Transpose(byUnit, weights.RowRange(0, features))
	return &model.Model{Encoding: e, Body: model.Network{{Inputs: features, Units: outputs, Activation: activation, Weights: byUnit.Data, Bias: weights.Row(features)}}}
}

// measureLastValue gives the error of repeating a series' latest known value, on the rows that have one.
func measureLastValue(t model.Trial, out *pipeline.Output) {
	var known []int
	for row, last := range t.Rows.Last {
		if !math.IsNaN(last) {
			known = append(known, row)
		}
	}
	if known == nil || len(t.Actual) > 1 || t.Actual[0].Name != t.Rows.Targets[0].Name {
		return
	}
	rows := t.Rows
	rows.Inputs = nil
	rows = rows.Select(known)
	repeated := model.Trial{Rows: rows, Actual: rows.Targets, Prediction: model.Prediction{Targets: []data.Column{data.Numbers("", rows.Last)}}}
	out.Metric("last_value_error", repeated.Error())
}
