package assess

import (
	"context"
	"fmt"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// The values of the key `rows` that the code tells apart. A note of that name says which were measured.
const (
	rowsNote = "rows"
	autoRows = "auto"
	testRows = "test"
	allRows  = "all"
)

// testRowsNote marks a measurement on all rows of a dataset that has test rows.
const testRowsNote = "test_rows"

type evaluate struct {
	Rows string `toml:"rows" enum:"auto,test,validation,train,all" doc:"Which rows to measure on. With auto, the test rows, or all rows of a dataset without any."`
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
	trial, err := m.Try(rows, node.Cores())
	if err != nil {
		return err
	}
	out.Note(rowsNote, which)
	if which == allRows && d.Test.Len() > 0 {
		out.Note(testRowsNote, "included")
	}
	if which == testRows || which == allRows && d.Test.Len() > 0 {
		out.Withhold("they were measured on test rows")
	}
	out.Metric("rows", float64(rows.Len()))
	measure := measureNumbers
	if trial.Classes != nil {
		measure = measureClasses
	}
	measure(trial, m.Encoding.Targets, out)
	countUnseen(m.Encoding.Inputs, rows, out)
	if which != e.Rows && which == allRows && d.Validation.Len() > 0 {
		out.Say(`the dataset has no test rows, so this error includes the training rows; give it test = 0.2, or set rows = "validation" here`)
	}
	return nil
}

func (e *evaluate) pick(d *data.Dataset) (which string, rows data.Rows) {
	switch {
	case e.Rows == "train":
		return e.Rows, d.Train
	case e.Rows == "validation":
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
		if f.Type == data.Number {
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
