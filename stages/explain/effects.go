package explain

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/prepare"
)

// An effect is the mean of one output over some rows, when all of them are given one value of a column
// (the partial dependence of Friedman, "Greedy function approximation", 2001).
type effect struct {
	Column   string  `json:"column"`
	Value    float64 `json:"value"` // NaN for a category
	Category string  `json:"category"`
	Output   string  `json:"output"` // a target, or p_CLASS
	Effect   float64 `json:"effect"`
}

const (
	mostValues  = 16
	mostOutputs = 12
)

// effects gives each column's usual values, one after another, to the same rows.
func (s study) effects(ctx context.Context, ranking []importance, sample int, progress func(float64)) (effects []effect, err error) {
	var usual []grid
	longest := 0
	for _, ranked := range ranking {
		if g := ranked.column.grid(); g.shown.Len() > 0 {
			usual, longest = append(usual, g), max(longest, g.shown.Len())
		}
	}
	if usual == nil {
		return nil, nil
	}
	background := s.rows.Sample(sample / mostValues)
	rows, done := repeated(background, longest), 0
	for some := range slices.Chunk(usual, s.atOnce(rows)) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		others, picks := make([][]data.Column, len(some)), make([]int, rows.Len())
		for i, g := range some {
			for row := range picks {
				picks[row] = row / background.Len() % g.shown.Len()
			}
			others[i] = selected(g.inputs, picks)
		}
		_, varied, err := s.vary(rows.Inputs, others)
		if err != nil {
			return nil, err
		}
		for i, g := range some {
			effects = appendEffects(effects, g.shown, varied[i], background)
		}
		done += len(some)
		progress(float64(done) / float64(len(usual)))
	}
	return effects, nil
}

// appendEffects takes a prediction of the background's rows for each of a column's values in turn.
func appendEffects(effects []effect, values data.Column, p model.Prediction, background data.Rows) []effect {
	for _, output := range shownOutputs(p) {
		for value := range values.Len() {
			own := output.Numbers[value*background.Len():]
			e := effect{Column: values.Name, Value: math.NaN(), Output: output.Name}
			e.Effect = model.Trial{Rows: background}.Mean(func(row int) float64 { return own[row] })
			if values.Categorical {
				e.Category = values.Text(value)
			} else {
				e.Value = values.Numbers[value]
			}
			effects = append(effects, e)
		}
	}
	return effects
}

// shownOutputs leaves out the first of two classes, which mirrors the second.
func shownOutputs(p model.Prediction) []data.Column {
	outputs := p.Targets
	if p.Probabilities != nil {
		outputs = p.Probabilities
		for i := range outputs {
			outputs[i].Name = "p_" + outputs[i].Name
		}
	}
	if len(p.Probabilities) == 2 {
		return outputs[1:]
	}
	return outputs[:min(len(outputs), mostOutputs)]
}

// A grid has the values at which a column's effect is measured, as they are shown and as the model's inputs.
type grid struct {
	shown  data.Column
	inputs []data.Column
}

// grid takes a date's parts from rows that have the usual values of its first part, which counts the days.
func (c column) grid() grid {
	values := usualValues(c.field, c.inputs[0])
	if !c.isDate {
		return grid{values, []data.Column{values}}
	}
	var rows []int
	var dates []string
	for _, days := range values.Numbers {
		rows, dates = append(rows, slices.Index(c.inputs[0].Numbers, days)), append(dates, prepare.Date(days))
	}
	return grid{data.Categories(c.name, dates), selected(c.inputs, rows)}
}

// usualValues gives the commonest categories in training, or a column's different numbers, or else quantiles of them.
func usualValues(f data.Field, c data.Column) data.Column {
	if !f.IsNumber() {
		var places []int
		for place, category := range f.Categories {
			if category != "" {
				places = append(places, place)
			}
		}
		slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(f.Shares[b], f.Shares[a]) })
		places = places[:min(len(places), mostValues)]
		slices.Sort(places)
		labels := make([]string, len(places))
		for i, place := range places {
			labels[i] = f.Categories[place]
		}
		return data.Categories(f.Name, labels)
	}
	sorted := slices.DeleteFunc(slices.Clone(c.Numbers), func(x float64) bool { return math.IsNaN(x) || f.Bounds().IsWild(x) })
	slices.Sort(sorted)
	distinct := slices.Compact(slices.Clone(sorted))
	if len(distinct) <= mostValues {
		return data.Numbers(f.Name, distinct)
	}
	values := quantiles(sorted)
	if len(values) < mostValues/2 { // one value fills most rows
		values = quantiles(distinct)
	}
	return data.Numbers(f.Name, values)
}

func quantiles(sorted []float64) []float64 {
	values := make([]float64, mostValues)
	for i := range values {
		values[i] = sorted[(2*i+1)*len(sorted)/(2*mostValues)]
	}
	return slices.Compact(values)
}
