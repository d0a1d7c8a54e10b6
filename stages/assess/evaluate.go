package assess

import (
	"context"
	"fmt"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// The values of the key `rows` that the code tells apart. A note of that name says which were measured.
const (
	rowsNote = "rows"
	autoRows = "auto"
	testRows = "test"
	allRows  = "all"

	trainRows      = "train"
	validationRows = "validation"
)

// testRowsNote marks a measurement on all rows of a dataset that has test rows.
const testRowsNote = "test_rows"

type evaluate struct {
	Rows      string `toml:"rows" enum:"auto,test,validation,train,all" doc:"Which rows to measure on. With auto, the test rows, or all rows of a dataset without any."`
	AllowSeen bool   `toml:"allow_seen" doc:"Measure on test rows even if most of them shaped the model, which otherwise fails the node."`
}

func (e *evaluate) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	m, err := parts.Model.Get(node.Input("model"))
	if err != nil {
		return err
	}
	d, err := parts.GetDataset(node.Gathered("data")...)
	if err != nil {
		return err
	}
	which, rows := e.pick(d)
	if rows.Len() == 0 {
		return fmt.Errorf("the dataset has no %s rows: give its stage the key %[1]s", which)
	}
	seen, err := exposureOf(node.Input("model"), rows, d.Coding.IsFresh(), node.Cores())
	if err != nil {
		return err
	}
	if which == testRows && !e.AllowSeen {
		if err := seen.check(); err != nil {
			return err
		}
	}
	trial, err := m.Try(rows, node.Cores())
	if err != nil {
		return err
	}
	if m.Encoding.Source.Prepared && !d.Source.Prepared {
		out.Say("a js or command stage changed the rows that the model was trained on, and not these: the error holds only if they were prepared alike")
	}
	out.Note(rowsNote, which)
	if which == allRows && d.Test.Len() > 0 {
		out.Note(testRowsNote, "included")
	}
	if which == testRows || which == allRows && d.Test.Len() > 0 {
		out.Withhold("they were measured on test rows")
	}
	out.Metric("rows", float64(rows.Len()))
	seen.record(which, trial, out)
	if which != e.Rows && which == allRows && d.Validation.Len() > 0 && seen.count(data.Same) > 0 {
		out.Say(`the dataset has no test rows; give it test = 0.2, or set rows = "validation" here`)
	}
	if trial.Classes != nil {
		measureClasses(trial, m.Encoding.Targets[0], out)
	} else {
		measureNumbers(trial, m.Encoding.Targets, out)
		measureBits(trial, d.Coding, node.Cores(), out)
	}
	// On its own training rows, a linear model is a fair rival only to a model that has seen them too.
	if which == testRows {
		measureLinear([]data.Rows{d.Train, d.Validation}, d.Source, trial, node.Cores(), out)
	} else if which == validationRows || seen.count(data.Same) > 0 {
		measureLinear([]data.Rows{d.Train}, d.Source, trial, node.Cores(), out)
	}
	declareErrors(which, seen, trial.Classes != nil, out)
	countUnseen(m.Encoding.Inputs, rows, out)
	return nil
}

func declareErrors(which string, seen *exposure, classes bool, out *pipeline.Output) {
	whose := map[string]string{testRows: "Test", validationRows: "Validation", trainRows: "Training", allRows: "Overall"}[which]
	if which == testRows && seen.count(data.Same) > 0 {
		whose = "Overall"
	}
	for name, whose := range map[string]string{
		"error": whose, "unseen_error": "Unseen rows'", "baseline_error": "Baseline's", "linear_error": "Linear model's", "last_value_error": "Last value's",
	} {
		out.Declare(name, metric.Error(whose, classes))
	}
}

func (e *evaluate) pick(d *data.Dataset) (which string, rows data.Rows) {
	switch {
	case e.Rows == trainRows:
		return e.Rows, d.Train
	case e.Rows == validationRows:
		return e.Rows, d.Validation
	case e.Rows == testRows || e.Rows == autoRows && d.Test.Len() > 0:
		return testRows, d.Test
	}
	return allRows, data.Join(d.Train, d.Validation, d.Test)
}

func countUnseen(fields data.Fields, rows data.Rows, out *pipeline.Output) {
	columns, _ := fields.Bind(rows.Columns()) // the trial has bound them already
	unseen := 0
	for i, f := range fields {
		if f.IsNumber() {
			continue
		}
		if gap := f.Gap(columns[i]); gap.Unseen > 0 {
			unseen += gap.Unseen
			out.Say("%s", gap.UnseenNote(f.Name))
		}
	}
	if unseen > 0 {
		out.Metric("unseen_categories", float64(unseen))
	}
}
