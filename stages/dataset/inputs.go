package dataset

import (
	"cmp"
	"errors"
	"fmt"

	"slices"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/prepare"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// This file plans the inputs that stand in for others: a date's parts, earlier values and logarithms.

// addField adds a column that a step makes.
func (t *table) addField(step data.Step, sources ...*field) *field {
	f := &field{index: sheet.NoColumn, use: asInput, step: step, sources: sources}
	f.Name, t.fields = step.Name, append(t.fields, f)
	return f
}

// addInput adds an input that a planned step makes of another column.
func (t *table) addInput(step data.Step, source *field) *field {
	f := t.addField(step, source)
	f.needed, f.planned, f.Categorical = true, true, source.Categorical && step.Lag != ""
	return f
}

// replace makes an input only the source of others.
func (f *field) replace() {
	if f.use == asInput {
		f.use = asSource
	}
}

// planCalendars turns dates into inputs, where the recipe asks for that or lists them.
func (t *table) planCalendars() error {
	for _, f := range t.fields {
		isImplied := f.use == asInput && f.listed || f == t.time && t.keys.isSeries()
		if !f.calendar && !(isImplied && !f.categorical && prepare.AreDates(f.Labels)) {
			continue
		}
		if !f.Categorical {
			return t.fault(0, f, "it is named in calendar, but holds numbers and no dates")
		}
		dates, err := t.dates(f)
		if err != nil {
			return err
		}
		steps, inputs := prepare.Calendar(f.Name, dates)
		for _, step := range steps {
			part := t.addInput(step, f)
			part.known = f == t.time || f.known
			if !slices.Contains(inputs, step.Name) {
				part.use = asSource
			}
		}
		f.replace()
	}
	return nil
}

// dates gives the time of each of a field's labels, and settles the order of their days and months.
func (t *table) dates(f *field) ([]time.Time, error) {
	dates, order, err := prepare.ParseDates(f.Column.Column, cmp.Or(f.dateOrder, t.keys.Dates))
	f.dateOrder = order
	wrong, isWrong := errors.AsType[*prepare.DateError](err)
	switch {
	case !isWrong:
		return dates, err
	case wrong.Ambiguous:
		return nil, t.fault(f.Lines[wrong.Label], f, err.Error(),
			sheet.Fix{If: "the day comes first", Key: "dates", Value: prepare.DayFirst}, sheet.Fix{If: "the month does", Key: "dates", Value: prepare.MonthFirst})
	}
	return nil, t.fault(f.Lines[wrong.Label], f, err.Error())
}

// times gives each row a number that rises with its time.
func (t *table) times(f *field) ([]float64, error) {
	if !f.Categorical {
		return slices.Clone(f.Numbers), nil
	}
	dates, err := t.dates(f)
	if err != nil {
		return nil, err
	}
	return prepare.ByRow(f.Column.Column, dates, prepare.Seconds), nil
}

// order puts the rows of a series on their timeline.
func (t *table) order() (err error) {
	var axes []data.Column
	order := ""
	if t.group != nil {
		t.series.Group, axes = t.group.Name, append(axes, t.group.Column.Column)
	}
	if t.time != nil {
		if _, err := t.times(t.time); err != nil {
			return err
		}
		t.series.Time, axes, order = t.time.Name, append(axes, t.time.Column.Column), t.time.dateOrder
	}
	t.timeline, err = prepare.NewTimeline(t.series, prepare.NewRows(axes).Columns, t.rows, order)
	if twice, ok := errors.AsType[*prepare.TwiceError](err); ok && twice.Group == "" {
		return t.fault(0, t.time, err.Error()+"; if the table holds several series, name the column that tells them apart in group")
	} else if err != nil {
		return t.reader.Fault(0, sheet.NoColumn, err.Error())
	}
	t.series = t.timeline.Series
	return nil
}

// planLags adds the earlier values that the recipe names. With a horizon it adds the targets' own, and moves each
// input that is not known in advance back to its latest known value.
func (t *table) planLags() error {
	horizon := t.keys.Horizon
	for _, f := range t.fields {
		var backs []int
		for _, lag := range f.lags {
			backs = append(backs, max(horizon, 1)-1+lag)
		}
		isUnknown := horizon > 0 && f.use == asInput && !f.known && f != t.group && f != t.time
		switch {
		case f.lags != nil:
		case horizon > 0 && f.use == asTarget:
			backs = t.timeline.UsualBacks(f.Column.Column, horizon)
		case isUnknown:
			backs = []int{horizon}
		}
		if f.Categorical && backs != nil && f.use != asInput && f.use != asTarget {
			if err := t.reviewCategories(f); err != nil {
				return err
			}
		}
		for _, back := range backs {
			t.addInput(prepare.Lag(f.Name, back), f).log = f.log
		}
		if isUnknown {
			f.replace()
		}
	}
	return nil
}

// planLogs replaces inputs by their logarithms. A model takes that of a target itself.
func (t *table) planLogs() error {
	for _, f := range t.fields {
		switch {
		case f.log && f.Categorical:
			return t.fault(0, f, "it is named in log, but holds categories")
		case f.log && f.use == asInput:
			t.addInput(prepare.Log(f.Name), f)
			f.replace()
		}
	}
	return nil
}

// program has the steps of all needed fields.
func (t *table) program() (*prepare.Program, error) {
	var p data.Preparation
	for _, f := range t.fields {
		if f.needed && f.step.Name != "" {
			p.Steps = append(p.Steps, f.step)
		} else if f.needed {
			p.Reads = append(p.Reads, data.RawColumn{Name: f.Name, Text: f.Categorical, Dates: f.dateOrder})
		}
	}
	if t.timeline != nil {
		p.Series = &t.series
	}
	program, err := prepare.Compile(p)
	if err != nil {
		return nil, t.reader.Fault(0, sheet.NoColumn, err.Error())
	}
	return program, nil
}

// makePlanned computes the planned inputs.
func (t *table) makePlanned(program *prepare.Program) error {
	given := slices.DeleteFunc(slices.Clone(t.fields), func(f *field) bool { return !f.needed || f.planned || f.Abandoned })
	rows := prepare.NewRows(plain(given))
	rows.Timeline = t.timeline
	for _, f := range t.fields {
		if !f.planned {
			continue
		}
		made, err := program.Make(rows, f.Name)
		if err != nil {
			return t.reader.Fault(0, sheet.NoColumn, err.Error())
		}
		f.Column = sheet.Column{Column: made[0], Lines: make([]int, len(made[0].Labels))}
	}
	return nil
}

// preparation is what a model needs of the program.
func (t *table) preparation(program *prepare.Program, rows data.Rows) data.Preparation {
	p := program.For(data.Names(rows.Inputs))
	if p.Series != nil { // whose targets a forecast reads
		p = program.For(data.Names(rows.Columns()))
	}
	for i := range p.Reads {
		raw := &p.Reads[i]
		f := t.fields[slices.IndexFunc(t.fields, func(f *field) bool { return f.Name == raw.Name })]
		isWord := func(label string) bool {
			_, isNumber := prepare.LabelNumber(label)
			return !isNumber
		}
		if len(f.Labels) <= sheet.MaxCategories && !slices.ContainsFunc(f.Labels, isWord) {
			raw.Labels = slices.Clone(f.Labels)
		}
		raw.Precise = data.Learn(&data.Dataset{Train: data.Rows{Targets: plain([]*field{f})}, Scale: true}).Targets[0].IsPrecise()
	}
	return p
}

// dropIncomplete leaves out the rows that cannot be examples, and counts those that a step gave no number.
func (t *table) dropIncomplete() error {
	if err := t.dropUnlabelled(); err != nil {
		return err
	}
	for _, f := range t.targets {
		if f.log {
			t.dropAloud(fmt.Sprintf("whose target %q is not above 0 and so has no logarithm", f.Name), func(row int) bool { return f.Numbers[row] <= 0 })
		}
	}
	if w := t.weight; w != nil {
		if w.Categorical || slices.ContainsFunc(w.Numbers, func(x float64) bool { return x < 0 }) {
			return t.fault(0, w, "a weight must be a number, and none may be negative")
		}
		t.dropAloud("whose weight is 0 or missing", func(row int) bool { return !(w.Numbers[row] > 0) })
	}
	if t.timeline != nil {
		t.dropAloud("at the start of a series or after a gap, whose earlier values are not all there", func(row int) bool { return t.lacksHistory.Numbers[row] == 1 })
	}
	if t.rows == 0 {
		return t.reader.Fault(0, sheet.NoColumn, "no row remains: "+strings.Join(t.notes, "; "))
	}
	for _, f := range t.fields {
		if f.step.Formula != "" && f.needed && f.use != asTarget {
			if count := f.failures(); count > 0 {
				t.note("%q gives no number in %s, where it is missing", f.Name, data.Count(count, "row"))
			}
		}
	}
	return nil
}

// lookBack notes, while the timeline still has all rows, which of them lack a lagged row or its target, each one's
// latest known target, and the rows that a forecast of the next steps needs.
func (t *table) lookBack(program *prepare.Program) {
	lacks, farthest := make([]float64, t.rows), 0
	for _, f := range t.fields {
		if f.step.Lag == "" {
			continue
		}
		farthest = max(farthest, f.step.Back)
		for row, earlier := range t.timeline.Earlier(f.step.Back) {
			if earlier < 0 || f.sources[0].use == asTarget && f.IsMissing(row) {
				lacks[row] = 1
			}
		}
	}
	t.lacksHistory.Numbers = lacks
	if target := t.targets[0]; len(t.targets) == 1 && !target.Categorical {
		t.last.Column.Column = prepare.Shifted(target.Column.Column, t.timeline.Earlier(max(t.keys.Horizon, 1)))
	}
	latest := t.timeline.Latest(2*farthest+1, t.targets[0].Column.Column) // enough to fill in a target that is missing among them
	raw := program.Inputs(data.Names(plain(slices.Concat(t.with(asInput), t.targets))))
	for _, f := range t.fields {
		if slices.Contains(raw, f.Name) {
			t.history = append(t.history, f.Select(latest))
		}
	}
}
