package dataset

import (
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// A use is what a column is for.
type use string

const (
	asInput  use = "input"
	asTarget use = "target"
	asGroup  use = "group"
	asTime   use = "time"
	asWeight use = "weight"
	asSource use = "source" // of inputs that stand in for it
	ignored  use = "ignored"
	leftOut  use = "left out"
)

// A field is a column of the file or one that a step makes, with what the recipe says of it.
type field struct {
	sheet.Column
	index    int // in the file, or sheet.NoColumn
	use      use
	nameless bool // in a file whose other columns have names

	// These say which keys name it.
	categorical, listed, log, calendar, known bool
	lags                                      []int

	step    data.Step // that makes it
	sources []*field
	planned bool // by the stage, and not derived by the recipe

	needed    bool // whether the dataset depends on its values
	optional  bool // whether a further file may lack it
	reading   sheet.Type
	dateOrder string
	missing   int
	remark    string // why it is left out, or what a reader should know
}

func (t *table) find(key string, list ...column) (fields []*field, err error) {
	for _, c := range list {
		at := slices.IndexFunc(t.fields, func(f *field) bool { return c.name != "" && f.step.Name == c.name })
		if at < 0 {
			at, err = c.find(key, t.reader)
		}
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
func (t *table) findOne(c *column, u use) (*field, error) {
	if c == nil {
		return nil, nil
	}
	fields, err := t.find(string(u), *c)
	if err != nil {
		return nil, err
	}
	f := fields[0]
	if f.use == asTarget {
		return nil, t.fault(0, f, "the target cannot also be the "+string(u))
	}
	if !f.listed {
		f.use = u
	}
	return f, nil
}

// assignUses makes the fields. With more files to come, ignore may name columns that only those have.
func (t *table) assignUses(moreFiles bool) (err error) {
	k := t.keys
	for i, name := range t.reader.Names {
		f := &field{index: i, use: asInput, categorical: k.Categorical.isAll(), nameless: t.reader.HasHeader && name == sheet.Unnamed(i)}
		f.Name, t.fields = name, append(t.fields, f)
	}
	if err := t.addDerived(); err != nil {
		return err
	}
	if len(k.Features) > 0 {
		for _, f := range t.fields {
			f.use = ignored
		}
	}
	if t.targets, err = t.find("target", k.Target...); err != nil {
		return err
	}
	for _, f := range t.targets {
		f.use = asTarget
	}
	if err := t.applyKeys(moreFiles); err != nil {
		return err
	}
	if t.group, err = t.findOne(k.Group, asGroup); err != nil {
		return err
	}
	if t.time, err = t.findOne(k.Time, asTime); err != nil {
		return err
	}
	if t.weight, err = t.findOne(k.Weight, asWeight); err != nil {
		return err
	}
	if err := t.guardTargets(); err != nil {
		return err
	}
	t.markNeeded()
	return nil
}

func (t *table) applyKeys(moreFiles bool) error {
	type key struct {
		name       string
		list       columns
		forTargets bool
		apply      func(*field)
	}
	k, categorical := t.keys, t.keys.Categorical
	if categorical.isAll() {
		categorical = nil
	}
	ignore := slices.DeleteFunc(slices.Clone(k.Ignore), func(c column) bool {
		_, err := t.find("ignore", c)
		if err != nil && moreFiles {
			t.unknownIgnored = append(t.unknownIgnored, c)
		}
		return err != nil && moreFiles
	})
	keys := []key{
		{"features", k.Features, false, func(f *field) { f.use, f.listed = asInput, true }},
		{"ignore", ignore, false, func(f *field) { f.use, f.listed = ignored, false }},
		{"calendar", k.Calendar, false, func(f *field) { f.calendar = true }},
		{"known", k.Known, false, func(f *field) { f.known = true }},
		{"categorical", categorical, true, func(f *field) { f.categorical = true }},
		{"log", k.Log, true, func(f *field) { f.log = true }},
	}
	for _, name := range slices.Sorted(maps.Keys(k.Lags)) {
		keys = append(keys, key{"lags", columns{{name: name}}, true, func(f *field) { f.lags = append([]int{}, k.Lags[name]...) }})
	}
	for _, key := range keys {
		fields, err := t.find(key.name, key.list...)
		if err != nil {
			return err
		}
		for _, f := range fields {
			if f.use == asTarget && !key.forTargets {
				return t.fault(0, f, "the target cannot also be in "+key.name)
			}
			key.apply(f)
		}
	}
	return nil
}

// markNeeded also says how each of the file's columns is read.
func (t *table) markNeeded() {
	// A formula or a calendar can use more different texts than an input may have.
	whole := slices.Clone(t.filterSources)
	for _, f := range t.fields {
		if f.use != ignored && f.use != leftOut || f.lags != nil || f.calendar {
			f.needed, whole = true, append(whole, f.sources...)
		}
		if f.listed || f.lags != nil || f.calendar || f == t.weight {
			whole = append(whole, f)
		}
	}
	for _, f := range whole {
		for _, root := range f.roots() {
			root.needed, root.reading = true, sheet.Whole
		}
	}
	for i, f := range t.fields[:len(t.reader.Names)] {
		switch {
		case !f.needed && i < data.KeyColumns:
			f.reading = sheet.Lenient
		case !f.needed:
		case f.categorical || f.use == asGroup || f == t.time && !t.reader.BeginsWithNumbers(i):
			f.reading = sheet.Text
		case f.reading != sheet.Whole:
			f.reading = sheet.Auto
		}
	}
}

// narrowNeeds leaves only those fields needed on which the final inputs depend.
func (t *table) narrowNeeds() {
	wanted := slices.Concat(t.with(asInput), t.targets, t.filterSources, []*field{t.weight})
	if t.keys.isSeries() {
		wanted = append(wanted, t.group, t.time)
	}
	for _, f := range t.fields {
		f.needed = f.planned
	}
	for _, f := range slices.DeleteFunc(wanted, func(f *field) bool { return f == nil }) {
		for _, root := range f.roots() {
			root.needed = true
		}
	}
}
