package assess

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/linear"
	"github.com/ngpipe/ngpipe/stages/model"
)

// mostLinearRows keep the linear model to a fraction of a second.
const mostLinearRows = 50_000

// measureLinear fits a linear model to some sets of rows, and measures it on those of a trial. It takes the
// logarithms of the targets that their source asks for.
func measureLinear(sets []data.Rows, source data.Source, t model.Trial, cores int, out *pipeline.Output) {
	rows := sampleOf(sets, mostLinearRows)
	rows.Targets = rows.Named(data.Names(t.Actual))
	rows.Inputs = slices.DeleteFunc(slices.Clone(rows.Inputs), func(c data.Column) bool { return slices.Contains(data.Names(t.Actual), c.Name) })
	if len(rows.Inputs) == 0 {
		return
	}
	if t.Classes != nil {
		rows.Targets[0] = rows.Targets[0].AsCategories()
	}
	m, err := linear.Fit(data.Learn(&data.Dataset{Train: rows, Scale: true, Source: data.Source{LogTargets: source.LogTargets}}), rows)
	if err != nil { // it has too many features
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
		samples[i] = set.Sample(set.Len() * most / total)
	}
	return data.Join(samples...)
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
