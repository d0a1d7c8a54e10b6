package report

import (
	"maps"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
)

// rowOf is a table of one row, with its columns in order of name.
func rowOf(values map[string]float64) (row pipeline.Table) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		row = append(row, pipeline.Numbers(name, []float64{values[name]}))
	}
	return row
}

// lookUp is NaN for a name that is absent.
func lookUp(values map[string]float64, name string) float64 {
	if v, found := values[name]; found {
		return v
	}
	return math.NaN()
}

// numbers is nil unless the table has such a column of numbers.
func numbers(table pipeline.Table, name string) []float64 {
	column, _ := table.Column(name)
	return column.Numbers
}

func cellText(column pipeline.Column, row int) string {
	if column.IsText() {
		return column.Texts[row]
	}
	return data.Numbers("", column.Numbers).Text(row)
}

func cellTexts(column pipeline.Column) []string {
	if column.IsText() {
		return column.Texts
	}
	texts := make([]string, column.Len())
	for row := range texts {
		texts[row] = cellText(column, row)
	}
	return texts
}

func areWhole(values []float64) bool {
	return !slices.ContainsFunc(values, func(x float64) bool { return x != math.Trunc(x) })
}

func isBlank(column pipeline.Column) bool {
	return !slices.ContainsFunc(column.Texts, func(text string) bool { return text != "" }) &&
		!slices.ContainsFunc(column.Numbers, func(v float64) bool { return !math.IsNaN(v) })
}
