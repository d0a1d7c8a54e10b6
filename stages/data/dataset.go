// Package data holds raw datasets, and the encodings that turn their rows into a model's numbers.
package data

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/smlp"
)

// A Dataset is a prediction task. Its three sets of rows have the same columns, unless they are empty.
// Stages share a dataset's memory, so none may write to it.
type Dataset struct {
	Train      Rows
	Validation Rows // for stopping and choosing
	Test       Rows // for the final estimate alone
	Scale      bool // whether an Encoding standardises numbers
	Noise      Noise
	Source     Source
	Truth      *smlp.Perceptron // the teacher that made the rows, if one did
	Coding     *Coding          // the code that made them, if one did
}

// Rows are examples, stored by column. Targets are one column of classes or any number of numbers,
// and are never missing.
type Rows struct {
	Inputs  []Column
	Targets []Column
	Weights []float64 // how many times each row counts; nil for once each
	Last    []float64 // of a series with one target of numbers, its latest value that each row could know; else nil
	Origin  Origin
}

// New makes a dataset whose rows are all training rows, with the named columns as its targets.
func New(columns []Column, targets ...string) (*Dataset, error) {
	rows, err := NewRows(columns, targets...)
	if err != nil {
		return nil, err
	}
	return &Dataset{Train: rows, Scale: true}, nil
}

// NewRows checks columns and sorts them into inputs and the named targets.
func NewRows(columns []Column, targets ...string) (Rows, error) {
	var r Rows
	for _, name := range targets {
		at := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
		if at < 0 {
			return Rows{}, fmt.Errorf("the target %q is not among the columns", name)
		}
		r.Targets = append(r.Targets, columns[at])
	}
	for _, c := range columns {
		if !slices.Contains(targets, c.Name) {
			r.Inputs = append(r.Inputs, c)
		}
	}
	return r, r.check()
}

func (r Rows) check() error {
	switch {
	case len(r.Targets) == 0:
		return errors.New("a dataset needs a target column")
	case len(r.Inputs) == 0:
		return errors.New("a dataset needs a column besides its target")
	case r.Len() == 0:
		return errors.New("a dataset needs at least one row")
	}
	named := map[string]bool{}
	for _, c := range r.Columns() {
		if named[c.Name] {
			return fmt.Errorf("two columns are named %q", c.Name)
		}
		named[c.Name] = true
		if c.Len() != r.Len() {
			return fmt.Errorf("column %q has %d rows, but %q has %d", c.Name, c.Len(), r.Targets[0].Name, r.Len())
		}
		if err := c.CheckFinite(); err != nil {
			return err
		}
	}
	for _, c := range r.Targets {
		if c.Categorical && len(r.Targets) > 1 {
			return fmt.Errorf("several targets must all be numbers, but %q holds categories: predict it in a stage of its own", c.Name)
		}
		for row := range c.Len() {
			if c.IsMissing(row) {
				return fmt.Errorf("the target %q is missing in row %d", c.Name, row+1)
			}
		}
	}
	return nil
}

// Len is the number of rows.
func (r Rows) Len() int {
	if len(r.Targets) == 0 {
		return 0
	}
	return r.Targets[0].Len()
}

// Weight is how many times a row counts.
func (r Rows) Weight(row int) float64 {
	if r.Weights == nil {
		return 1
	}
	return r.Weights[row]
}

// Columns lists the inputs, then the targets.
func (r Rows) Columns() []Column { return slices.Concat(r.Inputs, r.Targets) }

// withColumns is r with each column replaced.
func (r Rows) withColumns(replace func(index int, c Column) Column) Rows {
	columns := r.Columns()
	for i, c := range columns {
		columns[i] = replace(i, c)
	}
	inputs := len(r.Inputs)
	r.Inputs, r.Targets = columns[:inputs:inputs], columns[inputs:]
	return r
}

// Select copies the given rows.
func (r Rows) Select(rows []int) Rows {
	if len(rows) == 0 {
		return Rows{}
	}
	picked := r.withColumns(func(_ int, c Column) Column { return c.Select(rows) })
	picked.Weights, picked.Last, picked.Origin.IDs = gather(r.Weights, rows), gather(r.Last, rows), gather(r.Origin.IDs, rows)
	return picked
}

// Join puts sets of rows with the same columns one after the other.
func Join(sets ...Rows) Rows {
	sets = slices.DeleteFunc(slices.Clone(sets), func(r Rows) bool { return r.Len() == 0 })
	switch len(sets) {
	case 0:
		return Rows{}
	case 1:
		return sets[0]
	}
	columns := make([][]Column, len(sets))
	for i, set := range sets {
		columns[i] = set.Columns()
	}
	joined := sets[0].withColumns(func(index int, _ Column) Column {
		pieces := make([]Column, len(sets))
		for i := range sets {
			pieces[i] = columns[i][index]
		}
		return Concat(pieces...)
	})
	joined.Weights, joined.Last, joined.Origin.IDs = nil, nil, nil
	for _, set := range sets {
		joined.Last = append(joined.Last, set.Last...)
		if set.Origin.Table == joined.Origin.Table {
			joined.Origin.IDs = append(joined.Origin.IDs, set.Origin.IDs...)
		}
	}
	if len(joined.Last) < joined.Len() {
		joined.Last = nil
	}
	if len(joined.Origin.IDs) < joined.Len() {
		joined.Origin = Origin{}
	}
	if slices.ContainsFunc(sets, func(r Rows) bool { return r.Weights != nil }) {
		for _, set := range sets {
			for row := range set.Len() {
				joined.Weights = append(joined.Weights, set.Weight(row))
			}
		}
	}
	return joined
}

// WithoutValidation is the dataset with its validation rows among the training rows.
func (d *Dataset) WithoutValidation() *Dataset {
	merged := *d
	merged.Train, merged.Validation = Join(d.Train, d.Validation), Rows{}
	return &merged
}
