package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/thin"
)

type chart struct {
	Title  string    `toml:"title" doc:"The chart's heading."`
	Input  string    `toml:"input" doc:"The input that has the table; by default each that has it."`
	Table  string    `toml:"table" required:"true" doc:"The table to draw."`
	X      string    `toml:"x" required:"true" doc:"The column that runs across, or that names the bars."`
	Y      string    `toml:"y" required:"true" doc:"The column of numbers that is drawn."`
	By     string    `toml:"by" doc:"A column whose values each get a series."`
	Type   string    `toml:"type" enum:"line,scatter,bar" doc:"How it is drawn; by default as lines, or as bars if x holds texts."`
	Where  selection `toml:"where" doc:"The labels of the nodes to draw; by default all are."`
	XScale string    `toml:"x_scale" enum:"linear,log" doc:"The spacing of x; linear by default."`
	YScale string    `toml:"y_scale" enum:"linear,log" doc:"The spacing of y; by default logarithmic where the values span a wide range."`
}

const (
	mostPoints = 2000
	mostBars   = 40
	// fewPoints are few enough for a line to mark each.
	fewPoints = 30
	// lineCells is how finely a line is kept across a linear axis.
	lineCells = 250
)

var scalings = map[string]figure.Scaling{"linear": figure.Linear, "log": figure.Log}

// A strand is one run's points in one series or bar.
type strand struct {
	name string
	thin.Curve
}

// ownCharts draws the charts that the recipe asks of this study.
func (s *study) ownCharts() (blocks []page.Block, err error) {
	for i, c := range s.Charts {
		runs := slices.DeleteFunc(c.Where.pick(s.done(), c.Input), func(r *run) bool { return !slices.Contains(r.TableNames(), c.Table) })
		if len(runs) == 0 {
			continue
		}
		block, err := c.draw(s, runs)
		if err != nil {
			return nil, fmt.Errorf("chart %d: %w", i+1, err)
		}
		block.Title = cmp.Or(c.Title, c.Y+" by "+c.X)
		block.Name = block.Title
		blocks = append(blocks, block)
	}
	return blocks, nil
}

func (c chart) draw(s *study, runs []*run) (page.Block, error) {
	var names []string
	var unfit error // a column may be missing from some runs, as one optimizer's is from another's
	curves := map[string][]thin.Curve{}
	settings := s.groupBy(runs, func(axis string) bool { return !pipeline.IsRepeat(axis) })
	for _, g := range settings {
		for _, r := range g.runs {
			table, err := r.Table(c.Table)
			if err != nil {
				return page.Block{}, err
			}
			strands, err := c.strands(table)
			unfit = cmp.Or(unfit, err)
			for _, one := range strands {
				name := one.name
				if len(settings) > 1 {
					name = joined(g.label, name)
				}
				if name = cmp.Or(name, c.Y); curves[name] == nil {
					names = append(names, name)
				}
				curves[name] = append(curves[name], one.Curve)
			}
		}
	}
	if names == nil && unfit != nil {
		return page.Block{}, unfit
	}
	if c.Type == "bar" {
		return c.bars(names, curves), nil
	}
	return c.lines(names, curves), nil
}

func joined(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + ", " + second
}

// strands splits a table into its series or bars, and settles the chart's type if the recipe has not.
func (c *chart) strands(table pipeline.Table) (strands []strand, err error) {
	var known []string
	for _, column := range table {
		known = append(known, column.Name)
	}
	for _, key := range [][2]string{{"x", c.X}, {"y", c.Y}, {"by", cmp.Or(c.By, c.Y)}} {
		if err := among(key[0], "column", key[1], known); err != nil {
			return nil, err
		}
	}
	x, _ := table.Column(c.X)
	y, _ := table.Column(c.Y)
	by, _ := table.Column(c.By)
	if c.Type == "" && x.IsText() {
		c.Type = "bar"
	}
	if y.IsText() || x.IsText() && c.Type != "bar" {
		return nil, errors.New(`y must be a column of numbers, and x too unless type = "bar"`)
	}
	places := map[string]int{}
	for row, value := range y.Numbers {
		name, position := "", 0.0
		if c.By != "" {
			name = c.By + " = " + cellText(by, row)
		}
		if c.Type == "bar" {
			name = joined(name, cellText(x, row))
		} else {
			position = x.Numbers[row]
		}
		if _, found := places[name]; !found {
			places[name], strands = len(strands), append(strands, strand{name: name})
		}
		strands[places[name]].Add(position, value)
	}
	for i := range strands {
		if c.Type != "bar" && c.Type != "scatter" {
			sorted := strands[i].Sorted()
			strands[i].Curve = thin.Keep(sorted, c.grid(sorted))
		}
	}
	return strands, nil
}

func (c chart) grid(curves ...thin.Curve) thin.Grid {
	first, last := thin.Span(curves)
	if c.XScale == "log" && first >= 0 {
		return thin.Logarithmic(first, last, finestOctave)
	}
	return thin.Even(last-first, lineCells)
}

func (c chart) lines(names []string, curves map[string][]thin.Curve) page.Block {
	crowded := len(names) > scene.SeriesColors
	if crowded {
		rest := "the other " + number.Short(float64(len(names)-namedSettings))
		for _, name := range names[namedSettings:] {
			curves[rest] = append(curves[rest], curves[name]...)
		}
		names = append(names[:namedSettings], rest)
	}
	xy := figure.XY{X: figure.Axis{Label: c.X, Scaling: cmp.Or(scalings[c.XScale], figure.Linear)}, Y: figure.Axis{Label: c.Y, Scaling: scalings[c.YScale]}}
	caption := ""
	for i, name := range names {
		series := figure.Series{Name: name, Color: scene.Series(i), Shape: figure.Scatter}
		if crowded && i == namedSettings {
			series.Color = scene.Muted
		}
		if c.Type == "scatter" {
			for _, curve := range curves[name] {
				series.X, series.Y = append(series.X, curve.X...), append(series.Y, curve.Y...)
			}
		} else if series.Band, series.Shape = thin.Merge(curves[name], c.grid(curves[name]...)), figure.Line; len(series.X) <= fewPoints {
			series.Shape = figure.LineWithDots
		}
		if len(series.Low) > 0 {
			caption = "Each line is a median, and its band spans all of its runs."
		}
		xy.Series = append(xy.Series, series)
	}
	caption += thinCloud(&xy)
	return page.Block{Figure: xy, Caption: caption, CSV: seriesCSV(xy)}
}

// thinCloud keeps an even sample of a large scatter's points, with each series' extremes, and says so.
func thinCloud(xy *figure.XY) (caption string) {
	total := 0
	for _, series := range xy.Series {
		if series.Shape == figure.Scatter {
			total += len(series.X)
		}
	}
	if total <= mostPoints {
		return ""
	}
	for i, series := range xy.Series {
		xy.Series[i].Curve = thin.Sample(series.Curve, (total+mostPoints-1)/mostPoints)
	}
	return " An even sample of " + number.Count(total, "point") + ", with the extremes."
}

func (c chart) bars(names []string, curves map[string][]thin.Curve) page.Block {
	rows := figure.Rows{Axis: figure.Axis{Label: c.Y, Scaling: scalings[c.YScale]}}
	table := pipeline.Table{pipeline.Texts(c.X, names), {Name: c.Y}}
	for i, name := range names {
		var values []float64
		for _, curve := range curves[name] {
			values = append(values, curve.Y...)
		}
		e := rank.Measure{}.Estimate(values)
		table[1].Numbers = append(table[1].Numbers, e.Value)
		if i < mostBars {
			rows.Rows = append(rows.Rows, figure.Row{Label: name, Color: scene.Series(0), Value: e.Value, Interval: e.Interval, Runs: e.Runs})
		}
		if len(values) > 1 || c.YScale == "log" {
			rows.Estimate = string(metric.Median)
		}
	}
	return page.Block{Figure: rows, Caption: leftOut(mostBars, len(names), "bar"), CSV: csvOf(table)}
}
