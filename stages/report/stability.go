package report

import (
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/internal/readable"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// mostChoices is how many columns or connections are drawn. The CSV has them all.
const mostChoices = 30

// stability shows how far the repeated searches of a setting agree.
type stability struct{ *draft }

func (stability) needs() []string { return nil }

func (s stability) add() error {
	if s.ranking == nil || !s.isLoop() {
		return nil
	}
	for i, g := range s.shown() {
		found, err := s.agreement(succeeded(g.runs))
		if err != nil {
			return err
		}
		if i == 0 && found.Answers != nil {
			if len(s.settings) > 1 {
				found.Answers[0].Detail += " These are the searches of " + rank.Entrant{Label: g.label}.Name() + "."
			}
			s.section.Answers = append(s.section.Answers, found.Answers...)
		}
		if i > 0 && found.Blocks != nil {
			found.Blocks[1].Folded = true
		}
		s.addOf(g, found.Blocks...)
	}
	return nil
}

// agreement has no blocks, or one for the columns and one for the connections.
func (s stability) agreement(runs []*run) (section page.Section, err error) {
	if len(runs) < 2 {
		return section, nil
	}
	models := make([]*model.Model, len(runs))
	for i, r := range runs {
		if models[i], err = searchedModel(r); models[i] == nil {
			return section, err
		}
	}
	a := readable.Compare(models)
	var inputs, connections []figure.Row
	for _, count := range a.Inputs {
		inputs = append(inputs, choiceRow(count.Column, count.Searches, len(runs)))
	}
	for _, count := range a.Connections {
		connections = append(connections, choiceRow(count.From+" → "+count.To, count.Searches, len(runs)))
	}
	section.Answers = []page.Answer{agreementAnswer(a, len(runs))}
	if len(inputs) == 0 {
		return section, nil
	}
	section.Add(
		choiceBlock("column", inputs, len(runs), pipeline.TableOf(a.Inputs),
			"A column that only some searches chose is weak, or stands in for another that tells the same."),
		choiceBlock("connection", connections, len(runs), pipeline.TableOf(a.Connections),
			"Each search's units are paired with the most similar ones of the run "+s.describe(runs[a.Typical].point)+"."),
	)
	return section, nil
}

func choiceRow(label string, chosen, searches int) figure.Row {
	row := figure.Row{Label: label, Color: scene.Muted, Value: float64(chosen), Interval: stats.Unknown()}
	if chosen == searches {
		row.Color = scene.Series(0)
	}
	return row
}

func choiceBlock(noun string, rows []figure.Row, searches int, full pipeline.Table, caption string) page.Block {
	chart := figure.Rows{Axis: figure.Axis{Label: fmt.Sprintf("Searches, of %d", searches), Whole: true}, Rows: rows[:min(len(rows), mostChoices)]}
	return page.Block{
		Name: noun + "s-chosen", Title: "How often each " + noun + " was chosen", Figure: chart, CSV: csvOf(full),
		Caption: "Blue was chosen every time. " + caption + " " + leftOut(len(chart.Rows), len(rows), noun),
	}
}

func agreementAnswer(a readable.Agreement, searches int) page.Answer {
	answer := page.Answer{Question: "Do the searches agree?", Value: "The same columns every time",
		Detail: fmt.Sprintf("All %d searches chose the same %s.", searches, number.Count(len(a.Inputs), "column"))}
	if a.InputSets == 1 {
		return answer
	}
	always := slices.IndexFunc(a.Inputs, func(count readable.InputCount) bool { return count.Searches < searches })
	answer.Value = fmt.Sprintf("%d different sets of columns", a.InputSets)
	answer.Detail = fmt.Sprintf("Of the %s that some search chose, all %d agree on %d.", number.Count(len(a.Inputs), "column"), searches, always)
	return answer
}
