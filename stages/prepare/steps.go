// Package prepare makes a model's inputs from the columns of a file: by formulas, from dates, and from the earlier
// rows of a series. The same steps serve a dataset and, later, the rows that its model is given.
package prepare

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
)

// A Program is a preparation that is ready to run. It is safe for concurrent use.
type Program struct {
	data.Preparation
	steps map[string]step
	reads map[string]data.RawColumn
}

type step struct {
	data.Step
	formula *Formula
	needs   []string
}

// Compile checks a preparation, which may come from outside.
func Compile(preparation data.Preparation) (*Program, error) {
	p := &Program{Preparation: preparation, steps: map[string]step{}, reads: map[string]data.RawColumn{}}
	for _, raw := range p.Reads {
		p.reads[raw.Name] = raw
	}
	for _, stored := range p.Steps {
		s, err := compileStep(stored)
		switch {
		case err != nil:
			return nil, fmt.Errorf("the step %q: %w", s.Name, err)
		case p.has(s.Name):
			return nil, fmt.Errorf("two columns are named %q", s.Name)
		case slices.ContainsFunc(s.needs, func(name string) bool { return !p.has(name) }) || s.Lag != "" && p.Series == nil:
			return nil, fmt.Errorf("the step %q needs what does not come before it", s.Name)
		}
		p.steps[s.Name] = s
	}
	if s := p.Series; s != nil {
		_, known := units[s.Unit]
		if !known || !(s.Step > 0) || s.Unit == "weekday" && s.Step > 1000 || s.Time != "" && !p.has(s.Time) || s.Group != "" && !p.has(s.Group) {
			return nil, errors.New("the series needs a known unit, a step above 0 and columns that are read")
		}
	}
	return p, nil
}

func compileStep(stored data.Step) (s step, err error) {
	s.Step = stored
	switch {
	case s.Days != "":
		s.needs = []string{s.Days}
	case s.Lag != "" && s.Back < 1:
		return s, errors.New("a lag goes at least one step back")
	case s.Lag != "":
		s.needs = []string{s.Lag}
	default:
		if s.formula, err = Parse(s.Formula); err == nil {
			s.needs = s.formula.Names()
		}
	}
	return s, err
}

func (p *Program) has(name string) bool {
	_, isRead := p.reads[name]
	_, isMade := p.steps[name]
	return isRead || isMade
}

// Makes reports whether a column comes from a step.
func (p *Program) Makes(name string) bool {
	_, made := p.steps[name]
	return made
}

// Sources lists the columns that some others are made from, at any remove, with those themselves. Each comes once,
// after all that it needs. It does not look behind the steps for which stop is true; stop may be nil.
func (p *Program) Sources(names []string, stop func(data.Step) bool) (sources []string) {
	met := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if met[name] {
			return
		}
		met[name] = true
		if s, made := p.steps[name]; made && (stop == nil || !stop(s.Step)) {
			for _, need := range s.needs {
				visit(need)
			}
		}
		sources = append(sources, name)
	}
	for _, name := range names {
		visit(name)
	}
	return sources
}

// Origin gives the column of dates that an input is a part of, or else the input itself.
func (p *Program) Origin(input string) (column string, isDate bool) {
	for _, name := range p.Sources([]string{input}, nil) {
		if dates := p.steps[name].Days; dates != "" {
			return dates, true
		}
	}
	return input, false
}

// IsLag reports a step that reads another row.
func IsLag(s data.Step) bool { return s.Lag != "" }

// Inputs lists the columns of a file that it takes to make some others and to order the series.
func (p *Program) Inputs(names []string) []string {
	return slices.DeleteFunc(p.Sources(slices.Concat(names, p.axes()), nil), p.Makes)
}

// axes lists the columns that order the series.
func (p *Program) axes() []string {
	if p.Series == nil {
		return nil
	}
	return slices.DeleteFunc([]string{p.Series.Time, p.Series.Group}, func(name string) bool { return name == "" })
}

// For is the part of the preparation that some columns need.
func (p *Program) For(names []string) (kept data.Preparation) {
	kept.Series = p.Series
	for _, name := range p.Sources(slices.Concat(names, p.axes()), nil) {
		if s, made := p.steps[name]; made {
			kept.Steps = append(kept.Steps, s.Step)
		}
	}
	needed := p.axes()
	for _, s := range kept.Steps {
		needed = append(needed, p.steps[s.Name].needs...)
	}
	for _, raw := range p.Reads {
		if slices.Contains(needed, raw.Name) {
			kept.Reads = append(kept.Reads, raw)
		}
	}
	return kept
}

// Read describes a column of a file that the steps read, if it is one.
func (p *Program) Read(name string) (raw data.RawColumn, ok bool) {
	raw, ok = p.reads[name]
	return raw, ok
}

// Rows are columns of equal length by their names, to which a program adds those that it makes.
type Rows struct {
	Columns map[string]data.Column
	Len     int
	// Timeline orders the rows. Without one, lags must be among the columns.
	Timeline *Timeline
}

// NewRows takes columns of equal length.
func NewRows(columns []data.Column) *Rows {
	r := &Rows{Columns: make(map[string]data.Column, len(columns))}
	for _, c := range columns {
		r.Columns[c.Name], r.Len = c, c.Len()
	}
	return r
}

// Make returns some columns. It takes those that the rows have as they are, and adds the others to them.
func (p *Program) Make(r *Rows, names ...string) ([]data.Column, error) {
	isGiven := func(s data.Step) bool { return r.has(s.Name) || IsLag(s) && r.Timeline == nil }
	for _, name := range p.Sources(names, isGiven) {
		s, made := p.steps[name]
		switch {
		case r.has(name) && r.Columns[name].Len() != r.Len:
			return nil, fmt.Errorf("column %q has %d rows, but another has %d", name, r.Columns[name].Len(), r.Len)
		case r.has(name):
			continue
		case !made || isGiven(s.Step):
			return nil, fmt.Errorf("the model needs a column %q, which these rows lack", name)
		}
		c, err := p.run(s, r)
		if err != nil {
			return nil, err
		}
		c.Name = name
		r.Columns[name] = c
	}
	columns := make([]data.Column, len(names))
	for i, name := range names {
		columns[i] = r.Columns[name]
	}
	return columns, nil
}

func (r *Rows) has(name string) bool {
	_, has := r.Columns[name]
	return has
}

func (p *Program) run(s step, r *Rows) (data.Column, error) {
	switch {
	case s.formula != nil:
		return s.formula.Evaluate(r.Columns, r.Len)
	case s.Lag != "":
		return Shifted(r.Columns[s.Lag], r.Timeline.Earlier(s.Back)), nil
	}
	dates := r.Columns[s.Days].AsCategories()
	times, _, err := ParseDates(dates, p.reads[s.Days].Dates)
	if err != nil {
		return data.Column{}, err
	}
	return data.Numbers("", ByRow(dates, times, Days)), nil
}

// Order gives the rows their timeline, if the preparation has a series.
func (p *Program) Order(r *Rows) (err error) {
	if p.Series == nil {
		return nil
	}
	if _, err := p.Make(r, p.axes()...); err != nil {
		return err
	}
	r.Timeline, err = NewTimeline(*p.Series, r.Columns, r.Len, p.reads[p.Series.Time].Dates)
	return err
}

// Log is the step that takes a column's natural logarithm.
func Log(column string) data.Step {
	return data.Step{Name: "log(" + column + ")", Formula: "Math.log(" + Reference(column) + ")"}
}

// Lag is the step that takes a column's value from an earlier row.
func Lag(column string, back int) data.Step {
	return data.Step{Name: fmt.Sprintf("%s(t-%d)", column, back), Lag: column, Back: back}
}
