package report

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

const (
	// mostSwept is how many metrics are drawn when none ranks the settings.
	mostSwept = 4
	// mostCells bounds a heat map, and mostAxes the axes that get figures.
	mostCells = 2500
	mostAxes  = 4
)

// sweep shows how the ranked metric varies along the axes.
type sweep struct{ *draft }

func (sweep) needs() []string { return nil }

func (s sweep) add() error {
	if !s.tuned {
		s.section.Add(s.sweeps(s.ranking)...)
	}
	return nil
}

// sweeps draws the ranked metric against each numeric axis as a line, and against the two longest axes as a heat map.
// Any further axis is held at the best setting's label.
func (s sweep) sweeps(c *rank.Ranking) (blocks []page.Block) {
	axes := slices.DeleteFunc(slices.Clone(s.axes), func(a pipeline.Axis) bool { return pipeline.IsRepeat(a.Name) || len(a.Labels) < 2 })
	if len(s.inputs) > 1 {
		return s.comparedSweeps(c, axes)
	}
	if len(axes) == 0 {
		return nil
	}
	slices.SortStableFunc(axes, func(a, b pipeline.Axis) int { return len(b.Labels) - len(a.Labels) })
	axes = axes[:min(len(axes), mostAxes)]
	best := s.ranked(c)[0].point
	for _, m := range s.swept(c) {
		if len(axes) > 1 && len(axes[0].Labels)*len(axes[1].Labels) <= mostCells {
			blocks = append(blocks, s.heatMap(m, axes[0], axes[1], best))
		}
		for i, axis := range axes {
			others := slices.Delete(slices.Clone(axes), i, i+1)
			by := slices.IndexFunc(others, func(a pipeline.Axis) bool { return len(a.Labels) <= scene.SeriesColors })
			if positions := positionsOf(axis); positions != nil && by >= 0 {
				blocks = append(blocks, s.line(m, axis.Name, positions, others[by].Name, best))
			} else if positions != nil {
				blocks = append(blocks, s.line(m, axis.Name, positions, "", best))
			}
		}
	}
	return blocks
}

// comparedSweeps draws each numeric axis with a line for each setting of the others, since the inputs need not share those.
func (s sweep) comparedSweeps(c *rank.Ranking, axes []pipeline.Axis) (blocks []page.Block) {
	for _, axis := range axes {
		runs := slices.DeleteFunc(slices.Clone(s.runs), func(r *run) bool {
			_, has := r.point.Label(axis.Name)
			return !has
		})
		lines := s.groupBy(runs, func(other string) bool { return other != axis.Name && s.isChoice(other) })
		if positions := positionsOf(axis); positions != nil && len(lines) > 1 && len(lines) <= scene.SeriesColors {
			for _, m := range s.swept(c) {
				blocks = append(blocks, s.lineBlock(m, axis.Name, positions, lines, ""))
			}
		}
	}
	return blocks
}

func (s sweep) swept(c *rank.Ranking) []rank.Measure {
	if c != nil {
		return []rank.Measure{c.Measure}
	}
	measures := slices.DeleteFunc(s.columns(nil), func(m rank.Measure) bool { return !slices.Contains(s.metrics, m.Name) })
	return measures[:min(len(measures), mostSwept)]
}

// positionsOf is nil unless each label is a number, or a list of one such as hidden = [10].
func positionsOf(axis pipeline.Axis) map[pipeline.Label]float64 {
	positions := map[pipeline.Label]float64{}
	for _, label := range axis.Labels {
		inner := label
		if label[0] == '[' {
			inner = label[1 : len(label)-1]
		}
		position, isNumber := inner.Number()
		if !isNumber {
			return nil
		}
		positions[label] = position
	}
	return positions
}

// through cuts the sweep along the named axes through the best point. Its caption says what is held.
func (s sweep) through(m rank.Measure, best pipeline.Point, axes ...string) (runs []*run, caption string) {
	held, where := best.Without(axes...), selection{}
	for _, c := range held {
		where[c.Axis] = c.Label
	}
	if s.repeats > 1 {
		caption = "Each value is the " + string(m.Summary) + " of " + s.repeatsText() + ". "
	}
	if len(held) > 0 {
		caption += "At " + s.describe(held) + ". "
	}
	return where.pick(s.runs, ""), caption
}

func (s sweep) heatMap(m rank.Measure, across, down pipeline.Axis, best pipeline.Point) page.Block {
	runs, caption := s.through(m, best, across.Name, down.Name)
	heat := figure.Heat{XLabel: across.Name, YLabel: down.Name, Columns: texts(across.Labels), Rows: texts(down.Labels), Value: m.Axis()}
	for range down.Labels {
		heat.Values = append(heat.Values, slices.Repeat([]float64{math.NaN()}, len(across.Labels)))
	}
	var cells pipeline.TableStack
	for _, cell := range s.groupBy(runs, func(axis string) bool { return axis == across.Name || axis == down.Name }) {
		column, _ := cell.point.Label(across.Name)
		row, _ := cell.point.Label(down.Name)
		value := s.estimate(cell.runs, m).Value
		heat.Values[slices.Index(down.Labels, row)][slices.Index(across.Labels, column)] = value
		cells.Add(cell.point, rowOf(map[string]float64{m.Name: value}))
	}
	return page.Block{
		Name: m.Name + "-map", Title: m.Label + " by " + down.Name + " and " + across.Name, Caption: caption, Figure: heat,
		CSV: csvOf(cells.Table()),
	}
}

func texts(labels []pipeline.Label) []string {
	texts := make([]string, len(labels))
	for i, label := range labels {
		texts[i] = label.String()
	}
	return texts
}

// line draws a metric along one axis, with a series for each label of another.
func (s sweep) line(m rank.Measure, along string, positions map[pipeline.Label]float64, by string, best pipeline.Point) page.Block {
	runs, caption := s.through(m, best, along, by)
	return s.lineBlock(m, along, positions, s.groupBy(runs, func(axis string) bool { return axis == by }), caption)
}

func (s sweep) lineBlock(m rank.Measure, along string, positions map[pipeline.Label]float64, lines []*group, caption string) page.Block {
	chart := figure.XY{X: figure.Axis{Label: along, Include: slices.Collect(maps.Values(positions))}, Y: m.Axis(), Rules: s.rulesFor(m)}
	position := func(g *group) float64 { return positions[g.point[0].Label] }
	chart.X.Whole = areWhole(chart.X.Include)
	gaps := false
	for _, g := range lines {
		series := figure.Series{Name: g.label, Color: g.color, Shape: figure.LineWithDots}
		points := s.groupBy(g.runs, func(axis string) bool { return axis == along })
		slices.SortFunc(points, func(a, b *group) int { return cmp.Compare(position(a), position(b)) })
		for _, p := range points {
			e := s.estimate(p.runs, m)
			if !stats.Finite(e.Value) {
				gaps = true
				continue
			}
			series.X, series.Y = append(series.X, position(p)), append(series.Y, e.Value)
			if spread := bandOf(m, e); s.repeats > 1 {
				series.Low, series.High = append(series.Low, spread.Low), append(series.High, spread.High)
			}
		}
		if len(points) > fewPoints {
			series.Shape = figure.Line
		}
		chart.Series = append(chart.Series, series)
	}
	if s.repeats > 1 && m.Summary == metric.Share {
		caption += "Bands are 95% intervals. "
	} else if s.repeats > 1 {
		caption += "Bands span the runs that have a value. "
	}
	if gaps {
		caption += "A point is left out where too many runs " + m.Text(m.Worst()) + "."
	}
	return page.Block{Name: m.Name + "-by-" + along, Title: m.Label + " by " + along, Caption: caption, Figure: chart, CSV: seriesCSV(chart)}
}

func bandOf(m rank.Measure, e rank.Estimate) stats.Interval {
	if m.Summary == metric.Share {
		return e.Interval
	}
	return e.Runs.Finite().Range()
}
