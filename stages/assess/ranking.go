package assess

import (
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
)

// ranking has a row for each candidate, with a column for each axis on which they lie and each key that was tuned.
func ranking(name string, candidates []candidate, picked int, withInput bool) pipeline.Table {
	numbers := func(name string, value func(i int, c candidate) float64) pipeline.Column {
		column := pipeline.Numbers(name, make([]float64, len(candidates)))
		for i, c := range candidates {
			column.Numbers[i] = value(i, c)
		}
		return column
	}
	figures := pipeline.Table{
		numbers("rank", func(i int, _ candidate) float64 { return float64(i + 1) }),
		numbers(name, func(_ int, c candidate) float64 { return c.Value }),
		numbers("sd", func(_ int, c candidate) float64 { return c.SD }),
		numbers("runs", func(_ int, c candidate) float64 { return float64(c.Runs) }),
		pipeline.Numbers("chosen", make([]float64, len(candidates))),
	}
	figures[len(figures)-1].Numbers[picked] = 1
	if slices.ContainsFunc(candidates, func(c candidate) bool { return c.failed > 0 }) {
		figures = append(figures, numbers("failed", func(_ int, c candidate) float64 { return float64(c.failed) }))
	}
	var places pipeline.Table
	if withInput {
		places = append(places, pipeline.Texts("input", nil))
		for _, c := range candidates {
			places[0].Texts = append(places[0].Texts, c.Input)
		}
	}
	places = append(places, labelColumns(candidates, func(c candidate) pipeline.Point { return c.point })...)
	places = append(places, labelColumns(candidates, func(c candidate) pipeline.Point { return c.tuned })...)
	table := slices.Concat(figures[:1], places, figures[1:])
	taken := map[string]bool{}
	for i := range table {
		for taken[table[i].Name] {
			table[i].Name += "_"
		}
		taken[table[i].Name] = true
	}
	return table
}

// labelColumns has the labels of a point of each candidate, as numbers on an axis that has only numbers.
func labelColumns(candidates []candidate, pointOf func(candidate) pipeline.Point) (columns pipeline.Table) {
	axes := map[string]bool{}
	for _, c := range candidates {
		for _, coordinate := range pointOf(c) {
			axes[coordinate.Axis] = true
		}
	}
	for _, axis := range slices.Sorted(maps.Keys(axes)) {
		var texts []string
		var numbers []float64
		for _, c := range candidates {
			label, _ := pointOf(c).Label(axis)
			texts = append(texts, label.String())
			if x, isNumber := label.Number(); isNumber {
				numbers = append(numbers, x)
			}
		}
		column := pipeline.Texts(axis, texts)
		if len(numbers) == len(texts) {
			column = pipeline.Numbers(axis, numbers)
		}
		columns = append(columns, column)
	}
	return columns
}
