package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

const (
	// mostCharted and mostMeasures bound the rows of the ranking's chart and the columns of the comparison.
	mostCharted  = 16
	mostMeasures = 6
	// namedSettings is how many settings keep a colour when there are too few for all.
	namedSettings = scene.SeriesColors - 2
)

// winner says what won, by how much and how sure that is.
type winner struct{ *draft }

func (winner) needs() []string { return nil }

func (s winner) add() error {
	if s.ranking == nil || len(s.runs) == 1 && !s.has(s.Metric) {
		return nil
	}
	answers := s.ranking.Answers()
	first := s.ranked(s.ranking)[0]
	answers[0].Detail += teacherRemark(first)
	if s.ranking.Tied() == 1 && stats.Finite(s.ranking.Winner().Value) {
		answers[0].Detail += choiceRemark(first.runs)
	}
	if len(s.settings) > 1 && s.repeats > 1 {
		answers[len(answers)-1].Detail += s.unpairedRemark()
	}
	if len(s.settings) > 1 {
		remark, err := s.reusedRowsRemark()
		if err != nil {
			return err
		}
		answers[len(answers)-1].Detail += remark
	}
	s.section.Answers = answers
	return nil
}

// comparison draws the ranking, and sets the settings' figures side by side.
type comparison struct{ *draft }

func (comparison) needs() []string { return nil }

func (s comparison) add() error {
	if s.chartsRanking() {
		s.section.Add(s.rankingBlock(s.ranking))
	}
	if len(s.runs) > 1 && (s.ranking != nil || len(s.metrics) > 0) {
		s.section.Add(s.comparisonBlock(s.ranking))
	}
	return nil
}

// chartsRanking reports whether the ranking has more to draw than a single dot.
func (d *draft) chartsRanking() bool {
	return d.ranking != nil && (len(d.settings) > 1 || d.repeats > 1)
}

// pairs sets each rival against the winner.
type pairs struct{ *draft }

func (pairs) needs() []string { return nil }

func (s pairs) add() error {
	if s.ranking != nil && len(s.settings) > 1 && s.repeats > 1 && !s.tuned {
		s.section.Add(s.pairedBlock(s.ranking))
	}
	return nil
}

// ranked lists the settings with the best first, or without a contest in the recipe's order.
func (s *study) ranked(c *rank.Ranking) []*group {
	ordered := slices.Clone(s.settings)
	if c != nil {
		for i, standing := range c.Standings {
			ordered[i] = s.settings[standing.Index]
		}
	}
	return ordered
}

// recolor gives the colours to the best settings when there are too few for all.
func (s *study) recolor(c *rank.Ranking) {
	if len(s.settings) <= scene.SeriesColors {
		return
	}
	for i, g := range s.ranked(c) {
		if g.color = scene.Muted; i < namedSettings {
			g.color = scene.Series(i)
		}
		if c != nil {
			c.Standings[i].Color = g.color
		}
	}
}

func (s *study) rankingBlock(c *rank.Ranking) page.Block {
	block := page.Block{Name: "ranking", Title: c.Label, Figure: c.Chart(mostCharted, s.rulesFor(c.Measure))}
	way := "Lower"
	if c.Goal == metric.Max {
		way = "Higher"
	}
	block.Caption = way + " is better." + s.averaging()
	if len(s.settings) > mostCharted {
		block.Caption += fmt.Sprintf(" These are the best %d of %s.", mostCharted, number.Count(len(s.settings), "setting"))
	}
	if c.ToGoal {
		block.Caption += " In a median, a run that missed the goal counts as longer than any that reached it."
	}
	return block
}

// averaging says over which conditions each figure was averaged.
func (s *study) averaging() string {
	conditions := slices.DeleteFunc(slices.Clone(s.Across), func(axis string) bool { return !s.hasAxis(axis) })
	if len(conditions) == 0 {
		return ""
	}
	each := "figure"
	if s.repeats > 1 {
		each = s.repeatName()
	}
	return " Each " + each + " is averaged over " + number.List(conditions) + "."
}

// columns lists what the comparison shows, the ranking's own measure first.
func (s *study) columns(c *rank.Ranking) (measures []rank.Measure) {
	var names []string
	if c != nil {
		names = append(names, c.Name)
	}
	switch {
	case s.has(epochsToGoal):
		names = append(names, reachedGoal, epochsToGoal, secondsToGoal, validationColumn, "min_sse", "optimizer_bytes")
	case s.isTraining():
		names = append(names, validationColumn, metric.ValidationLogLoss, "min_sse", "epochs", seconds, "optimizer_bytes")
	case s.isEvaluation() && s.has("wrong_bits"):
		names = append(names, "wrong_words", "wrong_bits", "ml_wrong_words", "ml_wrong_bits")
	case s.isEvaluation():
		names = append(names, "error", baselineError, "auc", "log_loss", "mae", "r2")
	case s.has("aic"):
		names = append(names, validationColumn, "aic", "bic", inputsMetric, "units", "connections", "distance", seconds)
	default:
		names = append(names, slices.DeleteFunc(slices.Clone(s.metrics), func(name string) bool {
			return len(s.settings) > 1 && s.isConstant(name)
		})...)
		names = append(names[:min(len(names), mostMeasures-1)], seconds)
	}
	for i, name := range names {
		if s.has(name) && slices.Index(names, name) == i {
			measures = append(measures, s.measure(name))
		}
	}
	return measures
}

func (s *study) isConstant(metric string) bool {
	done := s.done()
	return !slices.ContainsFunc(done, func(r *run) bool { return r.value(metric) != done[0].value(metric) })
}

func (s comparison) comparisonBlock(c *rank.Ranking) page.Block {
	measures, ranked := s.columns(c), s.ranked(c)
	for i, m := range measures {
		var best []float64
		for _, g := range ranked[:min(len(ranked), rank.MostApart)] {
			best = append(best, s.estimate(g.runs, m).Value)
		}
		measures[i] = m.Apart(best...)
	}
	table := &page.Table{Typeset: true, Columns: []page.Column{{Name: "Setting"}}}
	for _, m := range measures {
		table.Columns = append(table.Columns, page.Column{Name: m.Label, Numeric: true})
	}
	winners := 0
	if c != nil {
		winners = c.Tied() % len(s.settings) // none if all are level
	}
	var full pipeline.TableStack
	for i, g := range ranked {
		cells, figures := []page.Cell{{Text: g.label, Note: ownNotes(g, s.shared), Color: g.color, Strong: i < winners}}, map[string]float64{}
		for _, m := range measures {
			e := s.estimate(g.runs, m)
			cell := spreadCell(m, e)
			cell.Note = cmp.Or(cell.Note, s.boundOfZero(m, g.runs))
			cells = append(cells, cell)
			for suffix, v := range map[string]float64{
				"": e.Value, "_min": e.Runs.Range().Low, "_max": e.Runs.Range().High,
				"_interval_low": e.Interval.Low, "_interval_high": e.Interval.High, "_runs": float64(len(e.Runs)),
			} {
				figures[m.Name+suffix] = v
			}
		}
		table.Rows = append(table.Rows, cells)
		row := rowOf(figures)
		if chosen := sharedNotes(succeeded(g.runs))[chosenNote]; chosen != "" {
			row = append(row, pipeline.Texts(chosenNote, []string{chosen}))
		}
		full.Add(g.point, row)
	}
	caption := ""
	if s.repeats > 1 {
		usual := s.measure(seconds).Summary
		if len(measures) > 0 && measures[0].Summary != metric.Share {
			usual = measures[0].Summary
		}
		caption = fmt.Sprintf("The %s of %s, with their range beneath.", usual, s.repeatsText())
		for _, m := range measures {
			if m.Summary != usual && m.Summary != metric.Share {
				caption += fmt.Sprintf(" “%s” is the %s.", m.Label, m.Summary)
			}
		}
		if slices.ContainsFunc(measures, func(m rank.Measure) bool { return m.Summary == metric.Share }) {
			caption += " A share has its 95% interval beneath."
		}
	}
	title := "Comparison"
	if len(s.settings) == 1 {
		title = "Summary"
	}
	block := tableBlock("comparison", title, table, full.Table(), caption+s.averaging())
	block.Folded = s.tuned && len(s.settings) > mostCharted
	return block
}

// boundOfZero is for a share of wrong rows in which none was seen: how large it may be all the same. Else it is "".
func (s *study) boundOfZero(m rank.Measure, runs []*run) string {
	rows := s.estimate(runs, s.measure("rows")).Value
	if m.Unit != metric.Fraction || m.Goal != metric.Min || !(rows > 0) || s.estimate(runs, m).Value != 0 {
		return ""
	}
	return "under " + m.Text(stats.Wilson(0, rows).High)
}

// spreadCell is an estimate over its range, or a share over its interval.
func spreadCell(m rank.Measure, e rank.Estimate) page.Cell {
	if m.Summary == metric.Share && len(e.Runs) > 1 {
		return spanCell(m, e.Value, e.Interval)
	}
	return spanCell(m, e.Value, e.Runs.Range())
}

func spanCell(m rank.Measure, value float64, span stats.Interval) page.Cell {
	cell := page.Cell{Text: m.Text(value)}
	if span.Known() && m.Span(span) != cell.Text {
		cell.Note = m.Span(span)
	}
	return cell
}

// sharedNotes are those on which all of the runs agree.
func sharedNotes(runs []*run) map[string]string {
	if len(runs) == 0 {
		return nil
	}
	shared := maps.Clone(runs[0].notes)
	for _, r := range runs {
		maps.DeleteFunc(shared, func(name, text string) bool { return r.notes[name] != text })
	}
	return shared
}

// ownNotes gives what a setting's label leaves unsaid, such as the optimizer that auto picked.
func ownNotes(g *group, shared map[string]string) string {
	const most = 3
	texts := map[string]bool{}
	for _, r := range g.runs {
		for name, text := range r.notes {
			if _, common := shared[name]; !common && !strings.Contains(g.label, text) {
				texts[name+": "+text] = true
			}
		}
	}
	if failed := len(g.runs) - len(succeeded(g.runs)); failed > 0 {
		texts[number.Count(failed, "run")+" failed"] = true
	}
	sorted := slices.Sorted(maps.Keys(texts))
	if len(sorted) > most {
		sorted = append(sorted[:most], "…")
	}
	return strings.Join(sorted, "; ")
}

type duelRow struct {
	Rival      string  `json:"rival"`
	Difference float64 `json:"difference"`
	Low        float64 `json:"interval_low"`
	High       float64 `json:"interval_high"`
	Wins       int     `json:"winner_better"`
	Losses     int     `json:"winner_worse"`
	Ties       int     `json:"tied"`
	P          float64 `json:"p"`
}

// unpairedRemark says if replicates of one number did not start alike. Their pairs are then as good as any others,
// so the sign test holds, but it needs more of them.
func (s *study) unpairedRemark() string {
	streams := map[string]bool{}
	for _, g := range s.settings {
		r := g.runs[0].Result
		if _, replicated := r.Point.Label(pipeline.ReplicateAxis); replicated && r.Failure == "" {
			streams[cmp.Or(modelBehind(r), r).Stream] = true
		}
	}
	if len(streams) < 2 {
		return ""
	}
	return ` The stages have different starting weights, so their replicates are unpaired. To pair them, set stream = "fit" in each stage that trains.`
}

// pairedBlock sets each rival against the winner, replicate by replicate.
func (s pairs) pairedBlock(c *rank.Ranking) page.Block {
	table := &page.Table{Typeset: true, Columns: []page.Column{{Name: "Setting"}}}
	for _, name := range []string{"Difference", "Better", "Worse", "Tied", strings.ToUpper(c.Test()[:1]) + c.Test()[1:]} {
		table.Columns = append(table.Columns, page.Column{Name: name, Numeric: true})
	}
	var rows []duelRow
	count := func(n int) page.Cell { return page.Cell{Text: number.Short(float64(n))} }
	for _, rival := range c.Standings[1:] {
		duel := c.Duel(rival)
		difference, signed := c.Difference(duel)
		rows = append(rows, duelRow{rival.Label, difference.Value, difference.Interval.Low, difference.Interval.High, duel.Wins, duel.Losses, duel.Ties, duel.P})
		table.Rows = append(table.Rows, []page.Cell{
			{Text: rival.Label, Color: rival.Color}, spanCell(signed, difference.Value, difference.Interval),
			count(duel.Losses), count(duel.Wins), count(duel.Ties), {Text: number.P(duel.P)},
		})
	}
	caption := fmt.Sprintf("%s: each setting minus %s in the same %s. The counts are of the %[3]ss in which the setting did better, worse or the same.", c.Label, c.Winner().Name(), c.Repeat)
	if slices.ContainsFunc(table.Rows, func(row []page.Cell) bool { return row[1].Note != "" }) {
		caption += " A difference has its 95% interval beneath."
	}
	caption += s.unpairedRemark()
	if s.hasAxis(parts.FoldAxis) {
		caption += " Folds share training rows, so these intervals overstate the evidence somewhat."
	}
	return tableBlock("paired", "Against "+c.Winner().Name()+", "+c.Repeat+" by "+c.Repeat, table, pipeline.TableOf(rows), caption)
}
