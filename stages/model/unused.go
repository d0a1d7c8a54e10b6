package model

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
)

// unusedInputs names the columns to which a searched network has no connection. New rows need not have them.
// It names none if the rows are a series, or if no column would be left to count the rows by.
func (m *Model) unusedInputs() (unused []string) {
	if m.Perceptron() == nil || m.Interval != nil || m.isSeries() {
		return nil
	}
	units, first := m.Weights()[0], 0
	for _, f := range m.Encoding.Inputs {
		end := first + f.Width()
		isConnected := func(unit []float64) bool {
			return slices.ContainsFunc(unit[first:end], func(weight float64) bool { return weight != 0 })
		}
		if !slices.ContainsFunc(units, isConnected) {
			unused = append(unused, f.Name)
		}
		first = end
	}
	if len(unused) == len(m.Encoding.Inputs) {
		return nil
	}
	return unused
}

func (p *Predictor) isUnused(name string) bool { return slices.Contains(p.unused, name) }

// withUnused adds a column of missing values for each unused input that the rows lack.
func (p *Predictor) withUnused(columns []data.Column) []data.Column {
	if p.unused == nil || len(columns) == 0 {
		return columns
	}
	given := data.Names(columns)
	var missing []float64
	columns = slices.Clip(columns)
	for _, name := range p.unused {
		if slices.Contains(given, name) {
			continue
		}
		if missing == nil {
			missing = slices.Repeat([]float64{math.NaN()}, columns[0].Len())
		}
		columns = append(columns, data.Numbers(name, missing))
	}
	return columns
}
