package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/pipeline/tuning"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// trials shows the searches of `tune`.
type trials struct{ *draft }

func (trials) needs() []string { return nil }

func (s trials) add() error {
	if t := s.tournament(); t != nil {
		s.tuned, s.section.Answers = true, t.answers()
		s.section.Add(t.blocks()...)
	}
	return nil
}

// mostKeysDrawn bounds the ranges that get a figure.
const mostKeysDrawn = 12

// A tuned is a search that has a winner.
type tuned struct {
	*pipeline.Search
	label      string
	color      scene.Color
	importance []float64
}

func (t tuned) winner() pipeline.Trial { return t.Trials[t.Best] }

// A tournament is the searches of one study, the best first.
type tournament struct {
	searches []tuned
	measure  rank.Measure
}

// tournament is nil unless the study's stage was tuned, or judged trials. It has the searches that share the first one's metric.
func (s *study) tournament() *tournament {
	var searches []tuned
	seen := map[*pipeline.Search]bool{nil: true}
	for _, r := range s.runs {
		search := r.Search
		if seen[search] || search.Best < 0 || r.Stage != search.Stage && r.Stage != search.Judge {
			continue
		}
		seen[search] = true
		if len(searches) == 0 || search.Metric.Name == searches[0].Metric.Name {
			label := s.describe(r.point.Setting().Without(pipeline.TrialAxis))
			searches = append(searches, tuned{Search: search, label: label, color: scene.Series(len(searches))})
		}
	}
	if searches == nil {
		return nil
	}
	slices.SortStableFunc(searches, func(a, b tuned) int { return cmp.Compare(a.winner().Loss, b.winner().Loss) })
	for i := range searches[:min(len(searches), scene.SeriesColors)] {
		searches[i].importance = searches[i].Importance()
	}
	return &tournament{searches, rank.MeasureOf(searches[0].Metric)}
}

// drawn are the searches that there are colours for.
func (t *tournament) drawn() []tuned { return t.searches[:min(len(t.searches), scene.SeriesColors)] }

func (t *tournament) answers() []page.Answer {
	best := t.searches[0]
	winner := page.Answer{Question: "Which trial won?", Value: fmt.Sprint("Trial ", best.Best+1)}
	if len(t.searches) > 1 {
		winner.Value = fmt.Sprint(best.label, ", trial ", best.Best+1)
	}
	winner.Detail = fmt.Sprintf("With %s, it is the best of %s. %s", strings.Join(best.winner().TOML(), ", "), best.Tally(), strings.Join(best.EdgeNotes(best.importance), " "))
	answers := []page.Answer{winner, {
		Question: "How good is it?", Value: t.measure.Text(best.winner().Value),
		Detail: t.measure.Label + ". This is optimistic, since the trial was picked for it; fresh replicates or test rows give a fair figure.",
	}}
	if len(best.importance) > 1 {
		most := slices.Index(best.importance, slices.Max(best.importance))
		answers = append(answers, page.Answer{
			Question: "Which key mattered most?", Value: best.Space[most].Key,
			Detail: fmt.Sprintf("It accounts for about %.0f%% of how the metric varies over the ranges.", 100*best.importance[most]),
		})
	}
	return answers
}

func (t *tournament) blocks() []page.Block {
	blocks := append([]page.Block{t.winners(), t.progress()}, t.importance()...)
	var keys []string
	for _, search := range t.drawn() {
		for _, r := range search.Space {
			if !slices.Contains(keys, r.Key) && len(keys) < mostKeysDrawn {
				keys, blocks = append(keys, r.Key), append(blocks, t.against(r))
			}
		}
	}
	return append(blocks, t.table())
}

func (t *tournament) winners() page.Block {
	var paragraphs []string
	for _, search := range t.searches {
		lines := []string{fmt.Sprintf("# %s: trial %d, %s %s", search.label, search.Best+1, t.measure.Name, t.measure.Text(search.winner().Value))}
		for _, note := range search.EdgeNotes(search.importance) {
			lines = append(lines, "# "+note)
		}
		paragraphs = append(paragraphs, strings.Join(append(lines, search.winner().TOML()...), "\n"))
	}
	return page.Block{Name: "winner", Title: "The winning values", Caption: "They are ready to paste into the recipe in place of tune.", Listing: strings.Join(paragraphs, "\n\n")}
}

// dots has a point for each trial with a value.
func (t tuned) dots(x func(index int) float64) figure.Series {
	series := figure.Series{Name: t.label, Color: t.color, Shape: figure.Scatter}
	for i, trial := range t.Trials {
		if metric.IsFinite(trial.Value) {
			series.X, series.Y = append(series.X, x(i)), append(series.Y, trial.Value)
			series.Notes = append(series.Notes, fmt.Sprintf("trial %d: %s", i+1, strings.Join(trial.TOML(), ", ")))
		}
	}
	return series
}

func (t *tournament) progress() page.Block {
	chart := figure.XY{X: figure.Axis{Label: "Trial", Scaling: figure.Linear, Whole: true}, Y: t.measure.Axis()}
	for _, search := range t.drawn() {
		line := figure.Series{Name: search.label, Color: search.color, Shape: figure.Line}
		records := search.Records()
		for n, i := range records {
			until := len(search.Trials)
			if n+1 < len(records) {
				until = records[n+1] + 1
			}
			line.X, line.Y = append(line.X, float64(i+1), float64(until)), append(line.Y, search.Trials[i].Value, search.Trials[i].Value)
		}
		if len(t.searches) == 1 {
			dots := search.dots(func(i int) float64 { return float64(i + 1) })
			dots.Name, dots.Color, line.Name = "each trial", scene.Muted, "the best so far"
			chart.Series = append(chart.Series, dots)
		}
		chart.Series = append(chart.Series, line)
	}
	return page.Block{
		Name: "best-by-trial", Title: "The best value by trial", Figure: chart, CSV: seriesCSV(chart),
		Caption: "A line that still improves near its end suggests more trials; raising their number runs only the new ones.",
	}
}

type importanceRow struct {
	Search string  `json:"search"`
	Key    string  `json:"key"`
	Share  float64 `json:"share"`
}

func (t *tournament) importance() []page.Block {
	chart := figure.Rows{Axis: rank.MeasureOf(metric.Metric{Label: "Share of the variation", Unit: metric.Fraction}).Axis()}
	chart.Axis.Scaling = figure.Linear
	var rows []importanceRow
	for _, search := range t.drawn() {
		first := len(rows)
		for i, share := range search.importance {
			rows = append(rows, importanceRow{search.label, search.Space[i].Key, share})
		}
		slices.SortStableFunc(rows[first:], func(a, b importanceRow) int { return cmp.Compare(b.Share, a.Share) })
		for _, row := range rows[first:] {
			chart.Rows = append(chart.Rows, figure.Row{Label: t.within(search, row.Key), Color: search.color, Value: math.Round(100*row.Share) / 100, Interval: stats.Unknown()})
		}
	}
	if rows == nil {
		return nil
	}
	return []page.Block{{
		Name: "importance", Title: "Which keys mattered", Figure: chart, CSV: csvOf(pipeline.TableOf(rows)),
		Caption: "Each key's share in how the metric varies over the ranges, by a model of the trials. A wider range gives its key a larger share.",
	}}
}

// within puts the search's name before a label, if there are several.
func (t *tournament) within(search tuned, label string) string {
	if len(t.searches) == 1 {
		return label
	}
	return search.label + ": " + label
}

// against draws the metric along a range, for each search that has one like it.
func (t *tournament) against(r tuning.Range) page.Block {
	block := page.Block{Name: t.measure.Name + "-by-" + r.Key, Title: t.measure.Label + " by " + r.Key}
	numbers := figure.XY{X: figure.Axis{Label: r.Key, Scaling: figure.Linear, Include: []float64{r.Min, r.Max}, Whole: r.Whole}, Y: t.measure.Axis()}
	if r.Log {
		numbers.X.Scaling = figure.Log
	}
	choices := figure.Rows{Axis: t.measure.Axis(), Estimate: "best"}
	for _, search := range t.drawn() {
		key := slices.IndexFunc(search.Space, func(own tuning.Range) bool { return own.Key == r.Key && own.IsChoice() == r.IsChoice() })
		if key >= 0 {
			numbers.Series = append(numbers.Series, search.dots(func(i int) float64 { return search.Trials[i].Values[key] }))
			choices.Rows = append(choices.Rows, t.choiceRows(search, key)...)
		}
	}
	if r.IsChoice() {
		block.Figure, block.Caption = choices, "Each small dot is a trial."
	} else {
		block.Figure, block.CSV, block.Caption = numbers, seriesCSV(numbers), "Each dot is a trial that did not fail. The other keys vary too."
	}
	return block
}

func (t *tournament) choiceRows(search tuned, key int) (rows []figure.Row) {
	for choice, text := range search.Space[key].Choices {
		row := figure.Row{Label: t.within(search, pipeline.Label(text).String()), Color: search.color, Interval: stats.Unknown()}
		for _, trial := range search.Trials {
			if trial.Values[key] == float64(choice) && !math.IsNaN(trial.Value) {
				row.Runs = append(row.Runs, trial.Value)
			}
		}
		if len(row.Runs) > 0 {
			row.Value = slices.MinFunc(row.Runs, search.Metric.Compare)
			rows = append(rows, row)
		}
	}
	return rows[:min(len(rows), mostCharted)]
}

// table lists every trial, with the best of each search first.
func (t *tournament) table() page.Block {
	var stack pipeline.TableStack
	for _, search := range t.searches {
		order := make([]int, len(search.Trials))
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(search.Trials[a].Loss, search.Trials[b].Loss) })
		for _, i := range order {
			trial := search.Trials[i]
			point := slices.Concat(search.Point, pipeline.Point{{Axis: pipeline.TrialAxis, Label: pipeline.NumberLabel(i + 1)}}, trial.Settings)
			row := append(rowOf(map[string]float64{t.measure.Name: trial.Value}), pipeline.Texts("outcome", []string{outcomeOf(trial)}))
			if trial.Log != "" {
				row = append(row, pipeline.Texts("propose printed", []string{clip(strings.TrimSpace(trial.Log), mostLetters)}))
			}
			stack.Add(point, row)
		}
	}
	block := plainBlock("trials", "All "+number.Count(stack.Table().Len(), "trial"), stack.Table())
	block.Folded = true
	return block
}

func outcomeOf(trial pipeline.Trial) string {
	switch cause, _, _ := strings.Cut(trial.Failure, "\n"); {
	case cause != "":
		return "failed: " + clip(cause, mostLetters)
	case trial.Pruned:
		return "pruned"
	}
	return "ended"
}
