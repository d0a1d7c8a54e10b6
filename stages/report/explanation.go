package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

const (
	importanceTable = "importance"
	mostImportances = 25
	// The effects of the first openEffects columns are shown, and those up to mostEffects folded.
	openEffects = 4
	mostEffects = 12
)

// explanation draws how much each input matters and in what way.
type explanation struct{ *draft }

func (explanation) needs() []string { return []string{importanceTable} }

func (s explanation) add() error {
	closeUp, err := s.explain(s.example)
	s.addCloseUp(closeUp, false)
	return err
}

// explain reads tables that list the weightiest input first.
func (s explanation) explain(r *run) (section page.Section, err error) {
	importance, err := tableOf(r.Result, importanceTable, "column", "importance")
	if err != nil || importance == nil || importance[1].IsText() {
		return section, err
	}
	columns := cellTexts(importance[0])
	bars := figure.Rows{Axis: figure.Axis{Label: cmp.Or(r.notes["importance"], "importance"), Scaling: figure.Linear}}
	var leading []string
	for row, value := range importance[1].Numbers[:min(len(columns), mostImportances)] {
		if !stats.Finite(value) {
			continue
		}
		bars.Rows = append(bars.Rows, figure.Row{Label: columns[row], Color: scene.Series(0), Value: value, Interval: stats.Unknown()})
		if len(leading) < 3 && value > importance[1].Numbers[0]/10 {
			leading = append(leading, columns[row])
		}
	}
	const caption = "How much worse the model does when a column is shuffled. Columns that say the same share their importance. "
	if bars.Rows != nil {
		section.Add(page.Block{
			Name: "importance-bars", Title: "Importance", Figure: bars, CSV: csvOf(importance),
			Caption: caption + leftOut(len(bars.Rows), len(columns), "column"),
		})
	}
	if leading != nil {
		which := "one of these columns"
		if len(leading) == 1 {
			which = "this column"
		}
		section.Answers = []page.Answer{{
			Question: "What does the model go by?", Value: number.List(leading),
			Detail: "The model does worst when " + which + " is shuffled. That tells what it uses, and not what causes the target.",
		}}
	}
	effects, err := tableOf(r.Result, "effects", "column", "value", "category", "output", "effect")
	if effects != nil && !effects[1].IsText() && !effects[4].IsText() {
		section.Add(s.effectBlocks(effects)...)
	}
	return section, err
}

func (s explanation) effectBlocks(effects pipeline.Table) (blocks []page.Block) {
	columns, numerals, categories, outputs := cellTexts(effects[0]), cellTexts(effects[1]), cellTexts(effects[2]), cellTexts(effects[3])
	names, axis := distinct(columns), figure.Axis{Label: "Mean prediction", Scaling: figure.Linear}
	axis.Include = effects[4].Numbers // one scale for all columns, so that a small effect looks small
	one := len(distinct(outputs)) == 1
	if s.classes {
		outputs = slices.Clone(outputs)
		for row := range outputs {
			outputs[row] = strings.TrimPrefix(outputs[row], "p_")
		}
		axis.Label, axis.Format = "Mean probability", number.Percent
	}
	if one && s.classes {
		axis.Label += " of the class " + outputs[0]
	} else if one {
		axis.Label = "Mean predicted " + outputs[0]
	}
	for i, name := range names[:min(len(names), mostEffects)] {
		from := slices.Index(columns, name)
		to := from + 1
		for to < len(columns) && columns[to] == name {
			to++
		}
		values, means := effects[1].Numbers[from:to], effects[4].Numbers[from:to]
		if slices.ContainsFunc(means, func(x float64) bool { return !stats.Finite(x) }) {
			continue
		}
		block := page.Block{Name: "effect-" + name, Title: "Effect of " + name, Folded: i >= openEffects}
		block.Caption = "The mean prediction if every row had this value, and its other columns stayed as they are."
		switch {
		case !stats.Finite(values[0]):
			block.Figure = categoryEffects(axis, categories[from:to], outputs[from:to], means)
		case len(distinct(numerals[from:to])) <= 2: // a line would suggest values between those of a bit
			block.Figure = categoryEffects(axis, numerals[from:to], outputs[from:to], means)
		default:
			block.Figure = figure.XY{X: columnAxis(name, values), Y: axis, Series: seriesBy(outputs[from:to], values, means, figure.LineWithDots)}
		}
		blocks = append(blocks, block)
	}
	return blocks
}

// columnAxis is for the values of a column of the user's table.
func columnAxis(name string, values []float64) figure.Axis {
	return figure.Axis{Label: name, Scaling: figure.Linear, Whole: areWhole(values), Format: number.Plain}
}

// categoryEffects has a row for each category: with a dot for one output, and with a cell for each of several.
func categoryEffects(axis figure.Axis, categories, outputs []string, means []float64) figure.Figure {
	heat := figure.Heat{Rows: distinct(categories), Columns: distinct(outputs), Value: axis}
	if len(heat.Columns) == 1 {
		dots := figure.Rows{Axis: axis, Estimate: "mean prediction"}
		for row, category := range categories {
			dots.Rows = append(dots.Rows, figure.Row{Label: category, Color: scene.Series(0), Value: means[row], Interval: stats.Unknown()})
		}
		return dots
	}
	for range heat.Rows {
		heat.Values = append(heat.Values, make([]float64, len(heat.Columns)))
	}
	for row, mean := range means {
		heat.Values[slices.Index(heat.Rows, categories[row])][slices.Index(heat.Columns, outputs[row])] = mean
	}
	return heat
}
