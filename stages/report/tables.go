package report

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
)

// The page shows the start of a large table, and the CSV file has all of it.
const (
	mostColumns = 30
	mostLetters = 600
	// mostStacked is the number of rows after which a table takes in no further run.
	mostStacked = 1_000_000
)

// listing gives the study's metrics and tables as they are.
type listing struct{ *draft }

func (listing) needs() []string { return nil }

func (s listing) add() error {
	blocks, err := s.tableBlocks(len(s.section.Blocks) > 0)
	s.section.Add(blocks...)
	return err
}

// tableBlocks folds the tables if figures already tell of them.
func (s listing) tableBlocks(drawn bool) (blocks []page.Block, err error) {
	if len(s.metrics) > 0 && len(s.runs) == 1 {
		blocks = append(blocks, s.metricsBlock(s.runs[0], drawn))
	} else if len(s.metrics) > 0 {
		runs := plainBlock("runs", "Every run", s.runsTable())
		runs.Folded = true
		blocks = append(blocks, runs)
	}
	for _, name := range s.tables {
		if name == curveTable && s.isTraining() || name == predictionsTable && s.has(baselineError) {
			// Their figures have files of their own, and those of a sweep would be many megabytes.
			continue
		}
		block, err := s.stackedBlock(name)
		if err != nil {
			return nil, err
		}
		wanted := len(s.runs) == 1 && (name == forecastTable || name == targetsTable && !s.has("wrong_bits"))
		block.Folded = drawn && !wanted || len(s.runs) > 1 && len(s.metrics) == 0
		blocks = append(blocks, block)
	}
	return blocks, nil
}

// metricsBlock lists the metrics of a study's only run, beside any baseline.
func (s listing) metricsBlock(r *run, drawn bool) page.Block {
	table := &page.Table{Typeset: true, Columns: []page.Column{{Name: "Metric"}, {Name: "Value", Numeric: true}, {Name: "Baseline", Numeric: true}}}
	if !slices.ContainsFunc(s.metrics, func(name string) bool { return s.has(baselinePrefix + name) }) {
		table.Columns = table.Columns[:2]
	}
	for _, name := range s.metrics {
		if own, isBaseline := strings.CutPrefix(name, baselinePrefix); !isBaseline || !s.has(own) {
			format := exact(s.measure(name))
			row := []page.Cell{{Text: name}, {Text: format(r.value(name)), Note: s.boundOfZero(s.measure(name), s.runs)}, {Text: format(r.value(baselinePrefix + name))}}
			table.Rows = append(table.Rows, row[:len(table.Columns)])
		}
	}
	block := tableBlock("metrics", "Metrics", table, s.runsTable(), "")
	block.Folded = drawn && len(table.Columns) == 2
	return block
}

// runsTable has a row for each run, with its axes, notes and metrics.
func (s listing) runsTable() pipeline.Table {
	var all pipeline.TableStack
	for _, r := range s.runs {
		var row pipeline.Table
		for _, name := range slices.Sorted(maps.Keys(r.notes)) {
			column := pipeline.Texts(name, []string{r.notes[name]})
			if s.has(name) || s.hasAxis(name) {
				column.Name += " (note)"
			}
			row = append(row, column)
		}
		if r.Failure != "" {
			row = append(row, pipeline.Texts("failure", []string{r.Failure}))
		}
		all.Add(r.point, append(row, rowOf(r.figures.Values)...))
	}
	return all.Table()
}

// stackedBlock puts the runs' tables of one name under one another.
func (s listing) stackedBlock(name string) (page.Block, error) {
	var all pipeline.TableStack
	runs := slices.DeleteFunc(s.done(), func(r *run) bool { return !slices.Contains(r.TableNames(), name) })
	taken := 0
	for rows := 0; taken < len(runs) && rows < mostStacked; taken++ {
		table, err := runs[taken].Table(name)
		if err != nil {
			return page.Block{}, err
		}
		all.Add(runs[taken].point, table)
		rows += table.Len()
	}
	block := plainBlock(name, "Table: "+name, all.Table())
	if taken < len(runs) {
		block.Caption += " The file has the first " + number.Count(taken, "run") + "; ngpipe show prints any run's table."
	}
	return block, nil
}

func plainBlock(name, title string, full pipeline.Table) page.Block {
	table := &page.Table{}
	filled := slices.DeleteFunc(slices.Clone(full), func(c pipeline.Column) bool { return c.Len() > 0 && isBlank(c) })
	shown := filled[:min(len(filled), mostColumns)]
	for _, column := range shown {
		table.Columns = append(table.Columns, page.Column{Name: column.Name, Numeric: !column.IsText()})
	}
	for row := range min(full.Len(), page.MostRows) {
		cells := make([]page.Cell, len(shown))
		for i, column := range shown {
			if column.IsText() {
				cells[i].Text = clip(column.Texts[row], mostLetters)
			} else {
				cells[i].Text = number.Plain(column.Numbers[row])
			}
		}
		table.Rows = append(table.Rows, cells)
	}
	return tableBlock(name, title, table, full, leftOut(len(table.Rows), full.Len(), "row")+" "+leftOut(len(shown), len(filled), "column"))
}

// tableBlock pairs a table to read with the numbers behind it.
func tableBlock(name, title string, table *page.Table, full pipeline.Table, caption string) page.Block {
	caption += " " + leftOut(page.MostRows, len(table.Rows), "row")
	return page.Block{Name: name, Title: title, Table: table, CSV: csvOf(full), Caption: strings.TrimSpace(caption)}
}

func leftOut(shown, all int, noun string) string {
	if shown >= all {
		return ""
	}
	return "The first " + number.Short(float64(shown)) + " of " + number.Count(all, noun) + "."
}

func clip(text string, letters int) string {
	for at := range text {
		if letters--; letters < 0 {
			return text[:at] + "…"
		}
	}
	return text
}

func csvOf(table pipeline.Table) []byte {
	var file bytes.Buffer
	_ = parts.WriteCSV(&file, table) // a buffer's Write cannot fail
	return file.Bytes()
}

// seriesCSV lists the points that a chart draws.
func seriesCSV(chart figure.XY) []byte { return namedSeriesCSV(chart, "x", "y") }

func namedSeriesCSV(chart figure.XY, x, y string) []byte {
	var all pipeline.TableStack
	for _, series := range chart.Series {
		table := pipeline.Table{
			pipeline.Texts("series", slices.Repeat([]string{series.Name}, len(series.X))), pipeline.Numbers(x, series.X), pipeline.Numbers(y, series.Y),
		}
		if len(series.Low) > 0 {
			table = append(table, pipeline.Numbers("low", series.Low), pipeline.Numbers("high", series.High))
		}
		for i := range table {
			for slices.ContainsFunc(table[:i], func(c pipeline.Column) bool { return c.Name == table[i].Name }) {
				table[i].Name += "_"
			}
		}
		all.Add(nil, table)
	}
	return csvOf(all.Table())
}
