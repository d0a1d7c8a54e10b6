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
	timelineTable = "timeline"
	forecastTable = "forecast"
	// mostSteps are drawn of a forecast, and up to dottedSteps have a dot each.
	mostSteps   = 1000
	dottedSteps = 100
	// The figures of the first openSeries are shown, and those up to mostSeries folded.
	openSeries = 4
	mostSeries = 12
)

// forecast draws each series with its next steps.
type forecast struct{ *draft }

func (forecast) needs() []string { return []string{timelineTable} }

func (s forecast) add() error {
	table, err := tableOf(s.example.Result, timelineTable, "series", "target", "time", "step", "actual", "forecast", "low", "high")
	if table == nil || slices.ContainsFunc(table[3:], pipeline.Column.IsText) {
		return err
	}
	names, rows := make([]string, table.Len()), map[string][]int{}
	for row := range names {
		names[row] = strings.TrimSuffix(cellText(table[1], row)+", "+cellText(table[0], row), ", ")
		rows[names[row]] = append(rows[names[row]], row)
	}
	names = distinct(names)
	var closeUp page.Section
	for i, name := range names[:min(len(names), mostSeries)] {
		block := forecastBlock(name, table, rows[name], cmp.Or(s.example.notes["interval"], "the")+" interval")
		block.Folded = i >= openSeries
		if i == 0 && len(names) > mostSeries {
			block.Caption += " The first " + number.Short(mostSeries) + " of " + number.Short(float64(len(names))) + " series are drawn."
		}
		closeUp.Add(block)
	}
	s.addCloseUp(closeUp, false)
	return nil
}

// forecastBlock draws some rows of a timeline, which are those of one target in one series.
func forecastBlock(name string, timeline pipeline.Table, rows []int, interval string) page.Block {
	times, steps, actual, predicted, low, high := timeline[2], timeline[3].Numbers, timeline[4].Numbers, timeline[5].Numbers, timeline[6].Numbers, timeline[7].Numbers
	known := figure.Series{Name: "known", Color: scene.Ink}
	bounded := figure.Series{Name: "forecast with " + interval, Color: scene.Series(0)}
	plain := figure.Series{Name: "forecast", Color: scene.Series(0)}
	add := func(series *figure.Series, row int, value float64) {
		series.Add(steps[row], value)
		series.Notes = append(series.Notes, cellText(times, row))
	}
	var caption string
	for _, row := range rows {
		switch {
		case !stats.Finite(steps[row]):
		case steps[row] > mostSteps:
			caption = "The first " + number.Count(mostSteps, "step") + " are drawn. "
		case stats.Finite(actual[row]):
			add(&known, row, actual[row])
		case stats.Finite(predicted[row] + low[row] + high[row]):
			add(&bounded, row, predicted[row])
			bounded.Low, bounded.High = append(bounded.Low, low[row]), append(bounded.High, high[row])
		case stats.Finite(predicted[row]):
			add(&plain, row, predicted[row])
		}
	}
	if bounded.X != nil && plain.X != nil {
		plain.Name, plain.Color = "past the horizon", scene.Series(1)
		caption += "Past the horizon, forecasts rest on earlier forecasts. Their errors were not measured, so they have no interval. "
	}
	chart := figure.XY{
		X: figure.Axis{Label: "Steps after the last known value", Scaling: figure.Linear, Whole: true},
		Y: figure.Axis{Label: cellText(timeline[1], rows[0]), Scaling: figure.Linear},
	}
	if last := len(known.X) - 1; last >= 0 && known.X[last] == 0 && known.Notes[last] != "" {
		chart.X.Label = "Steps after " + known.Notes[last]
	}
	for _, series := range []figure.Series{known, bounded, plain} {
		if len(series.X) <= dottedSteps {
			series.Shape = figure.LineWithDots
		}
		if series.X != nil {
			chart.Series = append(chart.Series, series)
		}
	}
	return page.Block{Name: "forecast-" + name, Title: "Forecast of " + name, Caption: caption, Figure: chart, CSV: namedSeriesCSV(chart, "step", "value")}
}
