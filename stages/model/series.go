package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/prepare"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// ErrNoSeries reports a forecast that is asked of a model without lags.
var ErrNoSeries = errors.New("this model is not of a series, so it has no next steps: give its csv stage a time and a horizon")

// isSeries reports whether a row's inputs come from other rows too.
func (m *Model) isSeries() bool { return m.Encoding.Source.Preparation.Series != nil }

// lags lists the steps by which the model's inputs read other rows.
func (p *Predictor) lags() []data.Step {
	needed := p.program.Sources(p.model.Encoding.Inputs.Names(), nil)
	return slices.DeleteFunc(slices.Clone(p.program.Steps), func(s data.Step) bool { return !prepare.IsLag(s) || !slices.Contains(needed, s.Name) })
}

// looksBack reports whether an input comes from another row.
func (p *Predictor) looksBack(input string) bool {
	return len(p.program.Sources([]string{input}, prepare.IsLag)) < len(p.program.Sources([]string{input}, nil))
}

func (p *Predictor) order(columns []data.Column) (*prepare.Rows, error) {
	if p.fault != nil {
		return nil, p.fault
	}
	rows := prepare.NewRows(columns)
	return rows, p.program.Order(rows)
}

// seriesInputs makes the model's inputs of all raw rows of some series. Where a row needs a target that is
// missing, that row's prediction stands in.
func (p *Predictor) seriesInputs(columns []data.Column) ([]data.Column, error) {
	rows, err := p.order(columns)
	if err != nil {
		return nil, err
	}
	names := p.model.Encoding.Inputs.Names()
	lags, earlier := p.lags(), map[int][]int32{1: rows.Timeline.Earlier(1)}
	var targets, others []string // that are lagged
	for _, lag := range lags {
		if earlier[lag.Back] == nil {
			earlier[lag.Back] = rows.Timeline.Earlier(lag.Back)
		}
		if slices.Contains(targets, lag.Lag) || slices.Contains(others, lag.Lag) {
			continue
		}
		source, err := p.program.Make(rows, lag.Lag)
		if err != nil {
			return nil, err
		}
		if at := slices.Index(p.model.Encoding.Targets.Names(), lag.Lag); at < 0 {
			others = append(others, lag.Lag)
		} else if source, err = p.model.Encoding.Targets[at : at+1].Bind(source); err != nil {
			return nil, err
		} else {
			targets = append(targets, lag.Lag)
		}
		rows.Columns[lag.Lag] = data.Concat(source[0]) // a copy, to fill in
	}
	own, err := p.program.Make(rows, slices.DeleteFunc(slices.Clone(names), p.looksBack)...)
	if err != nil {
		return nil, err
	}
	for _, wave := range waves(rows, targets, earlier) {
		var inputs []data.Column
		for _, c := range own {
			inputs = append(inputs, prepare.Shifted(c, wave))
		}
		for _, lag := range lags {
			c := prepare.Shifted(rows.Columns[lag.Lag], prepare.Pick(earlier[lag.Back], wave, -1))
			c.Name = lag.Name
			inputs = append(inputs, c)
		}
		predicted, err := p.Predict(inputs, 1)
		if overflow, ok := errors.AsType[OverflowError](err); ok {
			return nil, OverflowError{int(wave[overflow.Row])}
		} else if err != nil {
			return nil, err
		}
		for _, c := range predicted.Targets {
			if slices.Contains(targets, c.Name) {
				rows.Columns[c.Name] = filled(rows.Columns[c.Name], wave, c)
			}
		}
		// Nothing forecasts the other columns, so they keep their latest values.
		for _, name := range others {
			c := rows.Columns[name]
			rows.Columns[name] = filled(c, wave, prepare.Shifted(c, prepare.Pick(earlier[1], wave, -1)))
		}
	}
	inputs, err := p.program.Make(rows, names...)
	if err != nil {
		return nil, err
	}
	return p.model.Encoding.Inputs.Bind(inputs)
}

// waves lists the rows that lack one of some targets, in sets of which each needs only those before it.
func waves(rows *prepare.Rows, targets []string, earlier map[int][]int32) (sets [][]int32) {
	depths := make([]int, rows.Len)
	for series := range rows.Timeline.All() {
		for _, row := range series {
			if !slices.ContainsFunc(targets, func(name string) bool { return rows.Columns[name].IsMissing(int(row)) }) {
				continue
			}
			depth := 0
			for _, before := range earlier {
				if before[row] >= 0 {
					depth = max(depth, depths[before[row]])
				}
			}
			if depth == len(sets) {
				sets = append(sets, nil)
			}
			depths[row], sets[depth] = depth+1, append(sets[depth], row)
		}
	}
	return sets
}

// filled gives those of some rows that have no value the ones beside them, in the column's own memory.
func filled(c data.Column, rows []int32, values data.Column) data.Column {
	for i, row := range rows {
		switch {
		case !c.IsMissing(int(row)) || values.IsMissing(i):
		case c.Categorical:
			if !slices.Contains(c.Labels, values.Text(i)) {
				c.Labels = append(c.Labels, values.Text(i))
			}
			c.Codes[row] = int32(slices.Index(c.Labels, values.Text(i)))
		default:
			c.Numbers[row] = values.Numbers[i]
		}
	}
	return c
}

// Forecast predicts some steps past the last known target of each series among raw rows. It returns the steps' groups
// and times too. Rows that follow that target are the first steps, and give the inputs that are known in advance.
func (p *Predictor) Forecast(columns []data.Column, steps int) (places []data.Column, _ Prediction, err error) {
	if !p.model.isSeries() {
		return nil, Prediction{}, ErrNoSeries
	}
	rows, err := p.order(columns)
	if err != nil {
		return nil, Prediction{}, err
	}
	series, names := p.program.Series, p.model.Encoding.Inputs.Names()
	var known []string
	for _, name := range p.program.Sources(names, func(s data.Step) bool { return prepare.IsLag(s) || s.Name == series.Time || s.Name == series.Group }) {
		if !p.program.Makes(name) && name != series.Time && name != series.Group {
			known = append(known, name)
		}
	}
	target, err := p.program.Make(rows, p.model.Encoding.Targets[0].Name)
	if err != nil {
		return nil, Prediction{}, err
	}
	var future, lasts []int32 // the rows to predict, and for each new row the last of its series
	var times []string
	var counts []float64
	for given := range rows.Timeline.All() {
		first := len(given)
		for first > 0 && target[0].IsMissing(int(given[first-1])) {
			first--
		}
		next := slices.Clone(given[first:min(len(given), first+steps)])
		for last := given[len(given)-1]; len(next) < steps && known == nil; {
			times = append(times, rows.Timeline.TimeAfter(int(last), len(next)+1-(len(given)-first)))
			next, lasts = append(next, int32(rows.Len+len(lasts))), append(lasts, last)
		}
		if len(lasts)*len(names) > data.MaxCells/8 {
			return nil, Prediction{}, fmt.Errorf("%d steps of each series are too many to hold", steps)
		}
		for step := range next {
			counts = append(counts, float64(step+1))
		}
		future = append(future, next...)
	}
	if future == nil {
		return nil, Prediction{}, fmt.Errorf("the model needs each step's own value in the %s: add rows that have those and no target", sheet.ListColumns(known))
	}
	extended := extend(rows, *series, lasts, times)
	inputs, err := p.seriesInputs(extended)
	if err != nil {
		return nil, Prediction{}, err
	}
	for i, c := range inputs {
		inputs[i] = prepare.Shifted(c, future)
	}
	for _, name := range []string{series.Group, series.Time} {
		if at := slices.Index(data.Names(extended), name); at >= 0 {
			places = append(places, prepare.Shifted(extended[at], future))
		}
	}
	if series.Time == "" {
		places = append(places, data.Numbers("step", counts))
	}
	prediction, err := p.Predict(inputs, 1)
	return places, prediction, err
}

// extend adds rows that have only some times, and the groups of some others.
func extend(rows *prepare.Rows, series data.Series, groupsOf []int32, times []string) (columns []data.Column) {
	for name, c := range rows.Columns {
		more := prepare.Shifted(c, slices.Repeat([]int32{-1}, len(times)))
		switch {
		case name == series.Group:
			more = prepare.Shifted(c, groupsOf)
		case name == series.Time && c.Categorical:
			more = data.Categories(name, times)
		case name == series.Time:
			for i, text := range times {
				more.Numbers[i], _ = prepare.LabelNumber(text) // which TimeAfter wrote
			}
		}
		columns = append(columns, data.Concat(c, more))
	}
	return columns
}
