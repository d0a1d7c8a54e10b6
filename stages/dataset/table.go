package dataset

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// A use is what a column of the file is for.
type use string

const (
	asInput  use = "input"
	asTarget use = "target"
	asGroup  use = "group"
	asTime   use = "time"
	ignored  use = "ignored"
	leftOut  use = "left out"
)

// A field is a column of the file, with what the recipe says of it.
type field struct {
	sheet.Column
	index       int
	use         use
	categorical bool // by the recipe's word
	listed      bool // in features
	nameless    bool // in a file whose other columns have names
	missing     int
	remark      string // why it is left out, or what a reader should know
}

// A table is the file of a csv stage on its way to a dataset.
type table struct {
	keys        *csv
	reader      *sheet.Reader
	fields      []*field
	targets     []*field
	group, time *field
	groupsMet   []string // in the files read so far, once there is a second
	notes       []string
	cores       int
}

func (k *csv) load(ctx context.Context, in io.Reader, options sheet.Options, cores int) (*table, error) {
	options.Expect = k.Target.names()
	r, err := sheet.Open(in, options)
	if err != nil {
		return nil, err
	}
	t := &table{keys: k, reader: r, cores: cores}
	if err := t.assignUses(); err != nil {
		return nil, err
	}
	types := make([]sheet.Type, len(t.fields))
	for i, f := range t.fields {
		switch {
		case f.use == ignored && i < data.KeyColumns:
			types[i] = sheet.Lenient
		case f.use == ignored:
		case f.categorical || f.use == asGroup || f.use == asTime && !r.BeginsWithNumbers(i):
			types[i] = sheet.Text
		default:
			types[i] = sheet.Auto
		}
	}
	loaded, err := r.Load(ctx, types, cores)
	if err != nil {
		return nil, err
	}
	for i, f := range t.fields {
		if f.Column = loaded[i]; f.Abandoned && f.use != ignored && (f.use != asInput || f.listed) {
			return nil, t.reviewCategories(f)
		}
	}
	t.notes = r.Notes()
	return t, nil
}

func (t *table) find(key string, list ...column) (fields []*field, err error) {
	for _, c := range list {
		at, err := c.find(key, t.reader)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(fields, t.fields[at]) {
			fields = append(fields, t.fields[at])
		}
	}
	return fields, nil
}

// findOne finds the column of a key that may be unset, and gives it a use unless it has a better one.
func (t *table) findOne(key string, c *column, u use) (*field, error) {
	if c == nil {
		return nil, nil
	}
	fields, err := t.find(key, *c)
	if err != nil {
		return nil, err
	}
	f := fields[0]
	if f.use == asTarget {
		return nil, t.reader.Fault(0, f.index, "the target cannot also be the "+key)
	}
	if !f.listed {
		f.use = u
	}
	return f, nil
}

func (t *table) assignUses() (err error) {
	k := t.keys
	for i, name := range t.reader.Names {
		f := &field{index: i, use: asInput, categorical: k.Categorical.isAll(), nameless: t.reader.HasHeader && name == sheet.Unnamed(i)}
		if len(k.Features) > 0 {
			f.use = ignored
		}
		t.fields = append(t.fields, f)
	}
	if t.targets, err = t.find("target", k.Target...); err != nil {
		return err
	}
	for _, f := range t.targets {
		f.use = asTarget
	}
	categorical := k.Categorical
	if categorical.isAll() {
		categorical = nil
	}
	for _, key := range []struct {
		name  string
		list  columns
		apply func(*field)
	}{
		{"features", k.Features, func(f *field) { f.use, f.listed = asInput, true }},
		{"ignore", k.Ignore, func(f *field) { f.use, f.listed = ignored, false }},
		{"categorical", categorical, func(f *field) { f.categorical = true }},
	} {
		fields, err := t.find(key.name, key.list...)
		if err != nil {
			return err
		}
		for _, f := range fields {
			wasTarget := f.use == asTarget
			if key.apply(f); wasTarget && f.use != asTarget {
				return t.reader.Fault(0, f.index, "the target cannot also be in "+key.name)
			}
		}
	}
	if t.group, err = t.findOne("group", k.Group, asGroup); err != nil {
		return err
	}
	t.time, err = t.findOne("time", k.Time, asTime)
	return err
}

// dataset has all rows as training rows, and says how they hang together for splitting.
func (t *table) dataset() (d *data.Dataset, split data.Split, err error) {
	dropped, err := dropUnlabelled(t.reader, plain(t.targets), func(drop []bool) {
		for _, f := range t.fields {
			f.Drop(drop)
		}
	})
	if err != nil {
		return nil, split, err
	}
	t.notes = append(t.notes, dropped...)
	if err := t.review(); err != nil {
		return nil, split, err
	}
	rows := data.Rows{Inputs: plain(t.with(asInput)), Targets: plain(t.targets)}
	if len(rows.Inputs) == 0 {
		cause := fmt.Sprintf("the table (%s) has no column to predict from", t.reader.Layout())
		for _, f := range t.with(leftOut) {
			cause += fmt.Sprintf("; %q %s", f.Name, f.remark)
		}
		return nil, split, t.reader.Fault(0, sheet.NoColumn, cause)
	}
	if split, err = t.split(rows); err != nil {
		return nil, split, err
	}
	rows.Last = lastValues(rows, split.Times)
	d = &data.Dataset{Train: rows, Scale: t.keys.Scale, Source: data.Source{Missing: t.keys.Missing, Encoding: t.keys.Encoding, DetectionLimits: t.keys.DetectionLimits}}
	if !t.reader.HasHeader {
		d.Source.Unnamed = len(t.fields)
	}
	return d, split, nil
}

func (t *table) with(u use) []*field {
	return slices.DeleteFunc(slices.Clone(t.fields), func(f *field) bool { return f.use != u })
}

func plain(fields []*field) []data.Column {
	columns := make([]data.Column, len(fields))
	for i, f := range fields {
		columns[i] = f.Column.Column
	}
	return columns
}

func countMissing(c data.Column) int {
	missing := 0
	for _, x := range c.Numbers {
		if math.IsNaN(x) {
			missing++
		}
	}
	for _, code := range c.Codes {
		if code == data.Missing {
			missing++
		}
	}
	return missing
}

// dropUnlabelled calls remove with the rows that lack a target, if there are any, and returns a note on them.
func dropUnlabelled(r *sheet.Reader, targets []data.Column, remove func(drop []bool)) (notes []string, err error) {
	rows := targets[0].Len()
	if rows == 0 {
		return nil, r.Fault(0, sheet.NoColumn, "the table has a header and no rows")
	}
	drop, count := make([]bool, rows), 0
	for _, c := range targets {
		if countMissing(c) == 0 {
			continue
		}
		for row := range drop {
			if !drop[row] && c.IsMissing(row) {
				drop[row], count = true, count+1
			}
		}
	}
	switch count {
	case 0:
		return nil, nil
	case rows:
		return nil, r.Fault(0, sheet.NoColumn, "no row has a value in the target "+sheet.ListColumns(data.Names(targets)))
	}
	remove(drop)
	note := fmt.Sprintf("left out %s whose target is missing", data.Count(count, "row"))
	if targets[0].Categorical {
		note += `; if NA or the like is a class, set literal = ["NA"]`
	}
	return []string{note}, nil
}
