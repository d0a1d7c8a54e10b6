package dataset

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/prepare"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// A table is the files of a csv stage on their way to a dataset.
type table struct {
	keys    *csv
	reader  *sheet.Reader // of the first file
	files   []string
	unnamed int // the columns of a first file that has no header
	rows    int
	cores   int
	notes   []string

	fields              []*field
	targets             []*field
	group, time, weight *field
	filter              string // with its columns' exact names
	filterSources       []*field
	steps               *prepare.Program // once the inputs have been made
	unknownIgnored      []column         // that no file has had so far
	groupsMet           []string         // in the files read so far, once there is a second

	// These are set for a series.
	series             data.Series
	timeline           *prepare.Timeline
	last, lacksHistory field
	history            []data.Column
}

func (k *csv) load(ctx context.Context, files []file, cores int) (*table, error) {
	t := &table{keys: k, files: []string{files[0].name}, cores: cores}
	expect := slices.DeleteFunc(k.Target.names(), func(name string) bool { return k.Derive[name] != "" })
	err := files[0].read(sheet.Options{Format: k.Format, Expect: expect}, func(r *sheet.Reader) error {
		t.reader = r
		if !r.HasHeader {
			t.unnamed = len(r.Names)
		}
		if err := t.assignUses(len(files) > 1); err != nil {
			return err
		}
		types := make([]sheet.Type, len(r.Names))
		for i := range types {
			types[i] = t.fields[i].reading
		}
		loaded, err := r.Load(ctx, types, cores)
		for i, c := range loaded {
			t.fields[i].Column = c
			// Another file may lack a column of row numbers, or have none that is empty.
			t.fields[i].optional = t.fields[i].nameless && t.fields[i].use == asInput && types[i] == sheet.Auto
		}
		t.notes = r.Notes()
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := t.append(ctx, files[1:], len(k.Features) == 0); err != nil {
		return nil, err
	}
	if _, err := t.find("ignore", t.unknownIgnored...); err != nil && len(k.Features) == 0 {
		return nil, err
	}
	for _, f := range t.targets {
		if f.Abandoned {
			return nil, t.reviewCategories(f)
		}
	}
	return t, nil
}

// fault names a field's column, which need not be one of the file.
func (t *table) fault(line int, f *field, cause string, fixes ...sheet.Fix) error {
	if column, found := t.reader.Find(f.Name); found && f.step.Name == "" {
		return t.reader.Fault(line, column, cause, fixes...)
	}
	return t.reader.Fault(0, sheet.NoColumn, fmt.Sprintf("column %q: %s", f.Name, cause), fixes...)
}

// collectGarbage lets the next phase use the memory of the last. Left alone, the collector waits until there is as
// much garbage as there are values. A large table has few pointers, so this costs little beside reading it.
func (t *table) collectGarbage() {
	const largeTable = 1 << 20 // values
	if t.rows*len(t.fields) > largeTable {
		runtime.GC()
	}
}

func (t *table) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

// dataset has all rows as training rows, and says how they hang together for splitting.
func (t *table) dataset() (d *data.Dataset, split data.Split, err error) {
	if err := t.selectRows(); err != nil {
		return nil, split, err
	}
	if err := t.chooseInputs(); err != nil {
		return nil, split, err
	}
	rows, program, err := t.examples()
	if err != nil {
		return nil, split, err
	}
	t.steps = program
	if split, err = t.split(rows); err != nil {
		return nil, split, err
	}
	if t.timeline == nil {
		rows.Last = lastValues(rows, split.Times)
	}
	k := t.keys
	source := data.Source{Unnamed: t.unnamed, Missing: k.Missing, Encoding: k.Encoding, DetectionLimits: k.DetectionLimits, Preparation: t.preparation(program, rows)}
	if source.Preparation.Steps != nil {
		source.Literal = k.Literal
	}
	for _, f := range t.targets {
		if f.log {
			source.LogTargets = append(source.LogTargets, f.Name)
		}
	}
	return &data.Dataset{Train: rows, Scale: k.Scale, Source: source}, split, nil
}

// selectRows derives the new columns, applies the filter, and orders a series.
func (t *table) selectRows() error {
	for _, f := range t.fields {
		t.rows = max(t.rows, f.Len())
	}
	if t.rows == 0 {
		return t.reader.Fault(0, sheet.NoColumn, "the table has a header and no rows")
	}
	if err := t.derive(); err != nil {
		return err
	}
	// Without times, only its place in the file shows that a row which the filter took has left a gap.
	if t.keys.isSeries() && t.time == nil {
		if err := t.order(); err != nil {
			return err
		}
	}
	if err := t.applyFilter(); err != nil {
		return err
	}
	switch {
	case !t.keys.isSeries(): // in a series, a row without a target still has values for later ones
		return t.dropUnlabelled()
	case t.time != nil:
		return t.order()
	}
	return nil
}

func (t *table) chooseInputs() error {
	for _, step := range []func() error{t.planCalendars, t.review, t.planLags, t.planLogs} {
		if err := step(); err != nil {
			return err
		}
	}
	if len(t.with(asInput)) == 0 {
		cause := fmt.Sprintf("the table (%s) has no column to predict from", t.reader.Layout())
		for _, f := range t.with(leftOut) {
			cause += fmt.Sprintf("; %q %s", f.Name, f.remark)
		}
		return t.reader.Fault(0, sheet.NoColumn, cause)
	}
	t.narrowNeeds()
	return nil
}

// examples computes the planned inputs, and returns the rows that are complete.
func (t *table) examples() (rows data.Rows, program *prepare.Program, err error) {
	if program, err = t.program(); err != nil {
		return rows, nil, err
	}
	if err := t.makePlanned(program); err != nil {
		return rows, nil, err
	}
	if t.timeline != nil {
		t.lookBack(program)
	}
	before := t.rows
	if err := t.dropIncomplete(); err != nil {
		return rows, nil, err
	}
	for _, f := range t.fields {
		if f.planned || t.rows < before {
			f.missing = countMissing(f.Column.Column)
		}
	}
	rows = data.Rows{Inputs: plain(t.with(asInput)), Targets: plain(t.targets), Last: t.last.Numbers}
	if t.weight != nil {
		rows.Weights = slices.Clone(t.weight.Numbers) // it may be an input too, and the split moves both
	}
	return rows, program, nil
}

// like is a table without rows whose files are read and prepared as this one's were.
func (t *table) like() *table {
	other := &table{keys: t.keys, unnamed: t.unnamed, cores: t.cores, filter: t.filter, series: t.series}
	twins := map[*field]*field{}
	twinsOf := func(fields []*field) (list []*field) {
		for _, f := range fields {
			list = append(list, twins[f])
		}
		return list
	}
	for _, f := range t.fields {
		twin := *f
		twin.Column = sheet.Column{Column: data.Column{Name: f.Name, Categorical: f.Categorical}}
		twin.sources, twin.optional, twin.reading = twinsOf(f.sources), false, sheet.Skip
		if f.step.Name == "" && (f.needed || f == t.group) {
			twin.reading = sheet.TypeOf(f.Categorical)
		}
		twin.categorical, twins[f] = f.Categorical, &twin
	}
	other.fields, other.targets, other.filterSources = twinsOf(t.fields), twinsOf(t.targets), twinsOf(t.filterSources)
	other.group, other.time, other.weight = twins[t.group], twins[t.time], twins[t.weight]
	return other
}

// loadLike reads the validation or test rows from files of their own.
func (t *table) loadLike(ctx context.Context, files []file) (rows data.Rows, err error) {
	other := t.like()
	if err := other.append(ctx, files, false); err != nil {
		return rows, err
	}
	read := len(other.notes)
	if err := other.selectRows(); err != nil {
		return rows, err
	}
	isGrouped := t.splitsByGroup() && !other.group.Abandoned && other.group.Len() > 0
	if isGrouped {
		if !other.group.Categorical { // since it is an input too
			other.group = &field{Column: sheet.Column{Column: other.group.AsCategories()}, use: asGroup}
			other.group.Lines, other.fields = make([]int, len(other.group.Labels)), append(other.fields, other.group)
		}
		if err := t.checkGroups(other); err != nil {
			return rows, err
		}
	}
	if rows, _, err = other.examples(); err != nil {
		return rows, err
	}
	if isGrouped {
		rows.Origin = data.GroupOrigin(other.group.Column.Column)
	}
	for i, f := range t.with(asInput) {
		rows.Inputs[i] = respell(rows.Inputs[i], f.Labels)
	}
	for i, f := range t.targets {
		rows.Targets[i] = respell(rows.Targets[i], f.Labels)
	}
	for i, note := range other.notes {
		if i >= read {
			note = files[0].name + ": " + note
		}
		t.notes = append(t.notes, note)
	}
	t.history = other.history
	return rows, nil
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

// drop removes the rows for which something holds, and counts them.
func (t *table) drop(holds func(row int) bool) (count int) {
	marked := make([]bool, t.rows)
	for row := range marked {
		if holds(row) {
			marked[row] = true
			count++
		}
	}
	if count == 0 {
		return 0
	}
	for _, f := range append(slices.Clone(t.fields), &t.last, &t.lacksHistory) {
		f.Drop(marked)
	}
	if t.timeline != nil {
		t.timeline = t.timeline.Without(marked)
	}
	t.rows -= count
	return count
}

func (t *table) dropAloud(which string, holds func(row int) bool) {
	if count := t.drop(holds); count > 0 {
		t.note("left out %s %s", data.Count(count, "row"), which)
	}
}

func (t *table) dropUnlabelled() error {
	if !slices.ContainsFunc(plain(t.targets), func(c data.Column) bool { return countMissing(c) > 0 }) {
		return nil
	}
	which := "whose target is missing"
	if t.targets[0].Categorical {
		which += `; if NA or the like is a class, set literal = ["NA"]`
	}
	t.dropAloud(which, func(row int) bool { return lacksAny(t.targets, row) })
	if t.rows == 0 {
		return t.reader.Fault(0, sheet.NoColumn, "no row has a value in the target "+sheet.ListColumns(data.Names(plain(t.targets))))
	}
	return nil
}
