package dataset

import (
	"context"
	"io"
	slashpath "path"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

const filesInput = "files"

var defaultValidation = holdout{share: 0.2}

type csv struct {
	Path        string  `toml:"path" required:"true" doc:"The table's file. One whose name ends in .gz is unpacked."`
	Target      columns `toml:"target" required:"true" type:"column or list" doc:"The column to predict, by name or by number from 1, or several columns of numbers."`
	Features    columns `toml:"features" type:"column or list" doc:"The only columns to predict from. If not set, all others but identifiers and dates."`
	Ignore      columns `toml:"ignore" type:"column or list" doc:"Columns to leave out."`
	Categorical columns `toml:"categorical" type:"column, list or \"all\"" doc:"Columns, the target too, whose values are categories even if they look like numbers or identifiers."`
	TwoClasses  bool    `toml:"two_classes" doc:"Take a single target that has just two whole numbers, such as 0 and 1, as classes."`
	Validation  holdout `toml:"validation" type:"share or path" doc:"The rows for stopping and choosing: a share of the table, 0 for none, or another file."`
	Test        holdout `toml:"test" type:"share or path" doc:"The rows that only evaluate sees: a share of the table, 0 for none, or another file."`
	Folds       int     `toml:"folds" min:"2" max:"1000" doc:"Cross-validation in place of validation: the axis fold, on which each of this many parts is in turn the validation rows."`
	Group       *column `toml:"group" type:"column" doc:"A column, such as a patient's id, whose rows of one value stay on one side of every split."`
	Time        *column `toml:"time" type:"column" doc:"A column of numbers or dates. The latest rows are then held out, and each fold trains only on earlier ones."`
	Dates       string  `toml:"dates" enum:"day_first,month_first" doc:"How to read a time such as 01/02/2024, where no date in the column shows it."`
	Shuffle     *bool   `toml:"shuffle" doc:"With false, the order of the file is the order in time. If it is not set, rows are split at random unless their target follows a column of dates."`
	Scale       bool    `toml:"scale" doc:"Whether a model standardises numbers by the mean and deviation of the training rows."`
	sheet.Format
	data.Noise
}

func newCSV() pipeline.Stage {
	return &csv{Validation: defaultValidation, Scale: true, Noise: data.NoNoise}
}

func (k *csv) Check(c *pipeline.Check) {
	if key, err := k.Format.Check(); err != nil {
		c.Fail(key, "%v", err)
	}
	if k.Path == "" && c.IsSet("path") {
		c.Fail("path", "path is empty")
	}
	if len(k.Target) == 0 && c.IsSet("target") {
		c.Fail("target", "target needs at least one column")
	}
	for _, file := range [][2]string{{"path", k.Path}, {"validation", k.Validation.path}, {"test", k.Test.path}} {
		if file[1] != "" && !c.HasInput(filesInput) {
			c.File(file[0], file[1])
		}
	}
	if k.Folds > 0 {
		c.Axis(parts.FoldAxis, k.Folds)
		if k.Validation != defaultValidation && k.Validation != (holdout{}) {
			c.Fail("validation", "folds makes the validation rows: set folds or validation, not both (validation = 0 turns it off)")
		}
	} else {
		checkShares(c, k.Validation.share, k.Test.share)
	}
	if k.Group != nil && (k.Time != nil || k.inFileOrder()) {
		c.Fail("group", "rows are split by group or in time order, not both")
	}
}

func (k *csv) inFileOrder() bool { return k.Shuffle != nil && !*k.Shuffle }

func (k *csv) holdsOutShares() bool { return k.Folds > 0 || k.Test.share+k.Validation.share > 0 }

func (k *csv) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	var t *table
	err := k.read(node, "path", k.Path, func(in io.Reader, options sheet.Options) (err error) {
		t, err = k.load(ctx, in, options, node.Cores())
		return err
	})
	if err != nil {
		return err
	}
	d, split, err := t.dataset()
	if err != nil {
		return err
	}
	if split.Test, split.Folds, split.Fold = k.Test.share, k.Folds, node.Position(); k.Folds == 0 {
		split.Validation = k.Validation.share
	}
	if err := split.Apply(d, node.Rand("split")); err != nil {
		return t.reader.Fault(0, sheet.NoColumn, err.Error())
	}
	for _, other := range []struct {
		key, path string
		rows      *data.Rows
	}{{"validation", k.Validation.path, &d.Validation}, {"test", k.Test.path, &d.Test}} {
		if other.path == "" {
			continue
		}
		err := k.read(node, other.key, other.path, func(in io.Reader, options sheet.Options) (err error) {
			*other.rows, err = t.loadLike(ctx, in, options, d, node.Cores())
			return err
		})
		if err != nil {
			return err
		}
	}
	if d.Test.Len() > 0 {
		copies := 0
		if k.Test.path != "" || k.Validation.path != "" || d.Test.Origin.IDs != nil { // else the split has kept all copies together
			copies = data.CountCopies(d.Test, d.Train, d.Validation)
		}
		out.Metric("repeated_test_rows", float64(copies))
	}
	t.tell(d, out, node.Position() <= 1)
	return Finish(node, out, d, k.Noise)
}

// read opens the file that a key names, from the disk or from the input files.
func (k *csv) read(node *pipeline.Node, key, path string, use func(io.Reader, sheet.Options) error) error {
	options := sheet.Options{Format: k.Format, Name: path, Advise: advise}
	if files := node.Input(filesInput); files != nil {
		in, out := io.Pipe()
		defer in.Close()
		go func() { out.CloseWithError(files.CopyFile(out, slashpath.Clean(path))) }()
		return use(in, options)
	}
	file, err := node.Open(key, path)
	if err != nil {
		return err
	}
	options.Size = file.Size()
	return use(file, options)
}

// loadLike reads a second file's rows, with the columns and types of the dataset.
func (t *table) loadLike(ctx context.Context, in io.Reader, options sheet.Options, d *data.Dataset, cores int) (rows data.Rows, err error) {
	wanted := d.Train.Columns()
	r, err := sheet.Open(in, options.Like(d.Source, data.Names(wanted)))
	if err != nil {
		return rows, err
	}
	places, err := r.Bind(nil)
	if err != nil {
		return rows, err
	}
	types := make([]sheet.Type, len(r.Names))
	for i, place := range places {
		types[place] = sheet.TypeOf(wanted[i].Categorical)
	}
	group, grouped := 0, false
	if t.group != nil {
		group, grouped = r.Find(t.group.Name)
	}
	if grouped {
		types[group] = sheet.Text
	}
	loaded, err := r.Load(ctx, types, cores)
	if err == nil && grouped {
		err = t.checkGroups(r, group, loaded[group])
	}
	if err != nil {
		return rows, err
	}
	if grouped {
		groups := loaded[group].Column
		groups.Name = t.group.Name
		rows.Origin = data.GroupOrigin(groups)
	}
	columns := make([]data.Column, len(wanted))
	for i, place := range places {
		columns[i] = loaded[place].Column
		columns[i].Name = wanted[i].Name
		columns[i] = respell(columns[i], wanted[i].Labels)
	}
	inputs := len(d.Train.Inputs)
	dropped, err := dropUnlabelled(r, columns[inputs:], func(drop []bool) {
		for i := range columns {
			kept := sheet.Column{Column: columns[i]}
			kept.Drop(drop)
			columns[i] = kept.Column
		}
		row := -1
		rows.Origin.IDs = slices.DeleteFunc(rows.Origin.IDs, func(uint64) bool {
			row++
			return drop[row]
		})
	})
	for _, note := range slices.Concat(r.Notes(), dropped) {
		t.notes = append(t.notes, options.Name+": "+note)
	}
	rows.Inputs, rows.Targets = columns[:inputs:inputs], columns[inputs:]
	return rows, err
}
