package dataset

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/prepare"
)

// mostPast bounds the known values of each series that a timeline has. An hourly series may look back a year.
const mostPast = 200

// A timelineRow is a known value of a series or a forecast of one. Steps count from the last known target.
type timelineRow struct {
	Series   string  `json:"series"`
	Target   string  `json:"target"`
	Step     float64 `json:"step"`
	Time     string  `json:"time"`
	Actual   float64 `json:"actual"`
	Forecast float64 `json:"forecast"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
}

// timeline lists the latest values of each target that is a number, and then its forecasts.
func timeline(m *model.Model, latest, places []data.Column, p model.Prediction) ([]timelineRow, error) {
	program, err := prepare.Compile(m.Encoding.Source.Preparation)
	if err != nil {
		return nil, err
	}
	rows := prepare.NewRows(latest)
	if err := program.Order(rows); err != nil {
		return nil, err
	}
	targets, err := program.Make(rows, m.Encoding.Targets.Names()...)
	if err != nil {
		return nil, err
	}
	var all []timelineRow
	for i, target := range targets {
		if target.Categorical || p.Targets[i].Categorical {
			continue
		}
		all = append(all, knownRows(rows, target, targets[0])...)
		all = append(all, forecastRows(program.Preparation, prepare.NewRows(places), p, i)...)
	}
	return all, nil
}

// rowAt is a row without values, at the place of one of some raw rows.
func rowAt(series data.Series, rows *prepare.Rows, row int, target string) timelineRow {
	text := func(name string) string {
		if name == "" {
			return ""
		}
		return rows.Columns[name].Text(row)
	}
	none := math.NaN()
	return timelineRow{Series: text(series.Group), Target: target, Time: text(series.Time), Actual: none, Forecast: none, Low: none, High: none}
}

// knownRows ends each series where its forecasts begin, which is at the last value of the first target.
func knownRows(rows *prepare.Rows, target, first data.Column) (known []timelineRow) {
	for series := range rows.Timeline.All() {
		series = slices.DeleteFunc(slices.Clone(series), func(row int32) bool { return first.IsMissing(int(row)) })
		for _, row := range series[max(0, len(series)-mostPast):] {
			r := rowAt(rows.Timeline.Series, rows, int(row), target.Name)
			r.Step, r.Actual = rows.Timeline.StepsBetween(series[len(series)-1], row), target.Numbers[row]
			known = append(known, r)
		}
	}
	return known
}

// forecastRows gives bounds only up to the horizon: the model's errors were measured there, and grow past it.
func forecastRows(preparation data.Preparation, places *prepare.Rows, p model.Prediction, target int) (ahead []timelineRow) {
	horizon := math.Inf(1)
	for _, step := range preparation.Steps {
		if prepare.IsLag(step) {
			horizon = min(horizon, float64(step.Back))
		}
	}
	steps := map[string]float64{}
	for row, value := range p.Targets[target].Numbers {
		r := rowAt(*preparation.Series, places, row, p.Targets[target].Name)
		steps[r.Series]++
		r.Step, r.Forecast = steps[r.Series], value
		if p.Bounds != nil && r.Step <= horizon {
			r.Low, r.High = p.Bounds[2*target].Numbers[row], p.Bounds[2*target+1].Numbers[row]
		}
		ahead = append(ahead, r)
	}
	return ahead
}
