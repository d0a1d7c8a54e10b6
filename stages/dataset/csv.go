package dataset

import (
	"context"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

const filesInput = "files"

var defaultValidation = holdout{share: 0.2}

type csv struct {
	Path        paths             `toml:"path" required:"true" type:"path or list" doc:"The table's file: text, which may be gzipped, an xlsx workbook or Parquet. A list or a pattern with * joins several."`
	Target      columns           `toml:"target" required:"true" type:"column or list" doc:"The column to predict, by name or by number from 1, or several columns of numbers."`
	Features    columns           `toml:"features" type:"column or list" doc:"The only columns to predict from. By default, all others except row numbers, dates, empty columns, and text with a different value in most rows."`
	Ignore      columns           `toml:"ignore" type:"column or list" doc:"Columns to leave out."`
	Categorical columns           `toml:"categorical" type:"column, list or \"all\"" doc:"Columns, the target too, whose values are categories even if they look like numbers or identifiers."`
	TwoClasses  bool              `toml:"two_classes" doc:"Take a single target that has just two whole numbers, such as 0 and 1, as classes."`
	Derive      map[string]string `toml:"derive" doc:"New columns by their names, each with its formula, such as \"water / cement\". A model computes them from raw rows."`
	Filter      string            `toml:"filter" doc:"A formula that is true for the rows to use, such as \"age < 90\"."`
	Log         columns           `toml:"log" type:"column or list" doc:"Columns, the target too, whose logarithms a model works with. It still answers in the target's own unit."`
	Weight      *column           `toml:"weight" type:"column" doc:"A column that says how many times each row counts, in training and in errors. It is not an input. A structure search uses only the weights' proportions."`
	Calendar    columns           `toml:"calendar" type:"column or list" doc:"Columns of dates that become inputs: a trend, the time of day, the day of the week and the season."`
	Lags        map[string]lags   `toml:"lags" type:"table of whole numbers or lists" doc:"By column, the earlier values that are inputs: a list in which 1 is the latest known, or N for 1 to N."`
	Horizon     int               `toml:"horizon" min:"0" max:"100000" doc:"How many steps ahead to forecast. No input is then more recent, and the target's lags are chosen unless lags names it."`
	Known       columns           `toml:"known" type:"column or list" doc:"With a horizon, the inputs that are known in advance, such as a holiday or a planned price."`
	Validation  holdout           `toml:"validation" type:"share or path" doc:"The rows for stopping and choosing: a share of the table, 0 for none, or another file."`
	Test        holdout           `toml:"test" type:"share or path" doc:"The rows that only evaluate sees: a share of the table, 0 for none, or another file."`
	Folds       int               `toml:"folds" min:"2" max:"1000" doc:"Cross-validation in place of validation: the axis fold, on which each of this many parts is in turn the validation rows."`
	Group       *column           `toml:"group" type:"column" doc:"A column, such as a patient's id, whose rows of one value stay on one side of every split."`
	Time        *column           `toml:"time" type:"column" doc:"A column of numbers or dates. The latest rows are then held out, and each fold trains only on earlier ones."`
	Dates       string            `toml:"dates" enum:"day_first,month_first" doc:"How to read a time such as 01/02/2024, where no date in the column shows it."`
	Shuffle     *bool             `toml:"shuffle" doc:"With false, the order of the file is the order in time. If it is not set, rows are split at random unless their target follows a column of dates."`
	Scale       bool              `toml:"scale" doc:"Whether a model standardises numbers by the mean and deviation of the training rows."`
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
	if len(k.Path) == 0 && c.IsSet("path") {
		c.Fail("path", "path needs at least one file")
	}
	if len(k.Target) == 0 && c.IsSet("target") {
		c.Fail("target", "target needs at least one column")
	}
	k.Path.declare(c, "path")
	if k.Validation.path != "" {
		paths{k.Validation.path}.declare(c, "validation")
	}
	if k.Test.path != "" {
		paths{k.Test.path}.declare(c, "test")
	}
	k.checkFormulas(c)
	if k.Folds > 0 {
		c.Axis(parts.FoldAxis, k.Folds)
		if k.Validation != defaultValidation && k.Validation != (holdout{}) {
			c.Fail("validation", "folds makes the validation rows: set folds or validation, not both (validation = 0 turns it off)")
		}
	} else {
		checkShares(c, k.Validation.share, k.Test.share)
	}
	switch {
	case k.isSeries() && k.Shuffle != nil && *k.Shuffle:
		c.Fail("shuffle", "a series cannot be split at random, since the training rows' lags would hold the other rows' targets")
	case !k.isSeries() && k.Group != nil && (k.Time != nil || k.inFileOrder()):
		c.Fail("group", "rows are split by group or in time order, not both, unless lags or horizon make each group a series")
	case k.Horizon == 0 && len(k.Known) > 0:
		c.Fail("known", "known needs a horizon; without one, all of a row's own values are inputs")
	}
}

func (k *csv) inFileOrder() bool { return k.Shuffle != nil && !*k.Shuffle }

func (k *csv) holdsOutShares() bool { return k.Folds > 0 || k.Test.share+k.Validation.share > 0 }

// isSeries reports whether rows take values from earlier ones.
func (k *csv) isSeries() bool { return k.Horizon > 0 || len(k.Lags) > 0 }

func (k *csv) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	files, err := k.Path.files(node, "path")
	if err != nil {
		return err
	}
	t, err := k.load(ctx, files, node.Cores())
	if err != nil {
		return err
	}
	d, split, err := t.dataset()
	if err != nil {
		return err
	}
	aloud := node.Position() <= 1 // every fold would say the same
	if aloud {
		t.noteWildCells()
	}
	split.Test, split.Folds, split.Fold = k.Test.share, k.Folds, node.Position()
	if k.Folds == 0 {
		split.Validation = k.Validation.share
	}
	t.collectGarbage()
	if err := split.Apply(d, node.Rand("split")); err != nil {
		return t.reader.Fault(0, sheet.NoColumn, err.Error())
	}
	t.collectGarbage()
	for _, other := range []struct {
		key, path string
		rows      *data.Rows
	}{{"validation", k.Validation.path, &d.Validation}, {"test", k.Test.path, &d.Test}} {
		if other.path == "" {
			continue
		}
		files, err := paths{other.path}.files(node, other.key)
		if err != nil {
			return err
		}
		for _, f := range files {
			if slices.Contains(t.files, f.name) && len(t.files) > 1 {
				return fmt.Errorf("%s holds %s rows, but path matches it too", f.name, other.key)
			}
		}
		if *other.rows, err = t.loadLike(ctx, files); err != nil {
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
	if t.history != nil {
		history.Put(out, &data.Dataset{Train: data.Rows{Inputs: t.history}})
	}
	t.tell(d, out, aloud)
	return Finish(node, out, d, k.Noise)
}
