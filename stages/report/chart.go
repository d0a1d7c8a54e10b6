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

	// What the tables turned out to need.
	sharesX, thinned bool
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

// A series is the strands of a setting's runs that have one name.
type series struct {
	name   string
	curves []thin.Curve
	// setting is that of the study, if the series is all of one.
	setting *group
}

// charts draws those that the recipe asks of this study.
type charts struct{ *draft }

func (charts) needs() []string { return nil }

func (s charts) add() error {
	for i, c := range s.Charts {
		runs := slices.DeleteFunc(c.Where.pick(s.done(), c.Input), func(r *run) bool { return !slices.Contains(r.TableNames(), c.Table) })
		if len(runs) == 0 {
			continue
		}
		all, err := c.series(s.study, runs)
		if err != nil {
			return faultAt(fmt.Sprint("charts.", i+1), fmt.Errorf("chart %d: %w", i+1, err))
		}
		draw := c.lines
		if c.Type == "bar" {
			draw = c.bars
		}
		block := draw(all)
		block.Title = cmp.Or(c.Title, c.Y+" by "+c.X)
		block.Name = block.Title
		s.section.Add(block)
	}
	return nil
}

func (c *chart) series(s *study, runs []*run) (all []*series, err error) {
	var unfit error // a column may be missing from some runs, as one optimizer's is from another's
	byName, settingOf := map[string]*series{}, map[string]*group{}
	for _, g := range s.settings {
		settingOf[g.point.String()] = g
	}
	settings := s.groupBy(runs, func(axis string) bool { return !pipeline.IsRepeat(axis) })
	for _, g := range settings {
		for _, r := range g.runs {
			table, err := r.Table(c.Table)
			if err != nil {
				return nil, err
			}
			strands, err := c.strands(table)
			unfit = cmp.Or(unfit, err)
			for _, one := range strands {
				name := one.name
				if len(settings) > 1 {
					name = joined(g.label, name)
				}
				name = cmp.Or(name, c.Y)
				if byName[name] == nil {
					byName[name] = &series{name: name}
					all = append(all, byName[name])
				}
				if c.By == "" {
					byName[name].setting = settingOf[g.point.String()]
				}
				byName[name].curves = append(byName[name].curves, one.Curve)
			}
		}
	}
	if all == nil {
		return nil, unfit
	}
	return all, nil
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
	names := make([]string, table.Len())
	for row := range names {
		if c.By != "" {
			names[row] = c.By + " = " + cellText(by, row)
		}
		if c.Type == "bar" {
			names[row] = joined(names[row], cellText(x, row))
		}
	}
	if c.Type == "bar" {
		c.tellBarsApart(table, names)
	}
	places := map[string]int{}
	for row, name := range names {
		if _, found := places[name]; !found {
			places[name], strands = len(strands), append(strands, strand{name: name})
		}
		position := 0.0
		if c.Type != "bar" {
			position = x.Numbers[row]
		}
		strands[places[name]].Add(position, y.Numbers[row])
	}
	for i := 0; i < len(strands) && c.Type != "bar" && c.Type != "scatter"; i++ {
		strands[i].Curve = strands[i].Sorted()
		if len(slices.Compact(slices.Clone(strands[i].X))) < len(strands[i].X) {
			c.Type, c.sharesX = "scatter", true
		} else if len(strands[i].X) > mostPoints {
			strands[i].Curve, c.thinned = thin.Keep(strands[i].Curve, c.grid(strands[i].Curve)), true
		}
	}
	return strands, nil
}

// tellBarsApart adds to the names, if rows share one, their other texts, and then their numbers.
func (c chart) tellBarsApart(table pipeline.Table, names []string) {
	for _, column := range table {
		if len(distinct(names)) < len(names) && column.IsText() && column.Name != c.X && column.Name != c.By {
			for row := range names {
				names[row] = joined(names[row], column.Name+" = "+column.Texts[row])
			}
		}
	}
	if len(distinct(names)) < len(names) {
		for row := range names {
			names[row] += fmt.Sprintf(" (row %d)", row+1)
		}
	}
}

func (c chart) grid(curves ...thin.Curve) thin.Grid {
	first, last := thin.Span(curves)
	if c.XScale == "log" && first >= 0 {
		return thin.Logarithmic(first, last, finestOctave)
	}
	return thin.Even(last-first, lineCells)
}

// colored gives a setting the colour that it has in the other figures. The series left without one become a single grey one.
func colored(all []*series) (kept []*series, colors []scene.Color) {
	rest, others := &series{}, 0
	for i, one := range all {
		color := scene.Series(i)
		if one.setting != nil {
			color = one.setting.color
		} else if len(all) > scene.SeriesColors && i >= namedSettings {
			color = scene.Muted
		}
		if color == scene.Muted && len(all) > 1 {
			rest.curves = append(rest.curves, one.curves...)
			others++
		} else {
			kept, colors = append(kept, one), append(colors, color)
		}
	}
	if others == 0 {
		return kept, colors
	}
	rest.name = "the other " + number.Short(float64(others))
	return append(kept, rest), append(colors, scene.Muted)
}

func (c chart) lines(all []*series) page.Block {
	xy := figure.XY{X: figure.Axis{Label: c.X, Scaling: cmp.Or(scalings[c.XScale], figure.Linear)}, Y: figure.Axis{Label: c.Y, Scaling: scalings[c.YScale]}}
	all, colors := colored(all)
	caption := ""
	for i, one := range all {
		drawn := figure.Series{Name: one.name, Color: colors[i], Shape: figure.Scatter}
		if c.Type == "scatter" {
			for _, curve := range one.curves {
				drawn.X, drawn.Y = append(drawn.X, curve.X...), append(drawn.Y, curve.Y...)
			}
			xy.Series = append(xy.Series, drawn)
			continue
		}
		drawn.Band, drawn.Shape = thin.Merge(one.curves, thin.Exact), figure.Line
		if len(drawn.X) > mostPoints {
			drawn.Band, c.thinned = thin.Merge(one.curves, c.grid(one.curves...)), true
		}
		if len(drawn.X) <= fewPoints {
			drawn.Shape = figure.LineWithDots
		}
		if len(drawn.Low) > 0 {
			caption = "Each line is a median, and its band spans all of its runs."
		}
		xy.Series = append(xy.Series, drawn)
	}
	if c.thinned {
		caption += " A long line keeps the lowest, the highest and the last value of each few pixels."
	}
	if c.sharesX {
		caption += " Several rows have one " + c.X + ", so they are drawn as points; for lines, name the column that tells them apart in by."
	}
	file := namedSeriesCSV(xy, c.X, c.Y)
	caption += thinCloud(&xy)
	return page.Block{Figure: xy, Caption: caption, CSV: file}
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

func (c chart) bars(all []*series) page.Block {
	rows := figure.Rows{Axis: figure.Axis{Label: c.Y, Scaling: scalings[c.YScale]}}
	table := pipeline.Table{pipeline.Texts(c.X, nil), {Name: c.Y}}
	for i, one := range all {
		var values []float64
		for _, curve := range one.curves {
			values = append(values, curve.Y...)
		}
		color := scene.Series(0)
		if one.setting != nil {
			color = one.setting.color
		}
		e := rank.Measure{}.Estimate(values)
		table[0].Texts, table[1].Numbers = append(table[0].Texts, one.name), append(table[1].Numbers, e.Value)
		if i < mostBars {
			rows.Rows = append(rows.Rows, figure.Row{Label: one.name, Color: color, Value: e.Value, Interval: e.Interval, Runs: e.Runs})
		}
		if len(values) > 1 || c.YScale == "log" {
			rows.Estimate = string(metric.Median)
		}
	}
	return page.Block{Figure: rows, Caption: leftOut(mostBars, len(all), "bar"), CSV: csvOf(table)}
}
