// Package dataset holds the kinds that make datasets: a user's table, codes over GF(2) and a chaotic series.
package dataset

import (
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// Kinds lists the package's kinds.
func Kinds() []pipeline.Kind {
	gives := []pipeline.Group{parts.Dataset.Group}
	return []pipeline.Kind{
		{
			Name: "csv", Version: 9, Gives: gives, New: newCSV,
			Stream: "data", // or one stage's test rows would be another's training rows
			Doc:    "A table from files, with the columns to predict and its training, validation and test rows.",
			Inputs: []pipeline.InputSpec{{
				Name: filesInput, Needs: pipeline.Files, Optional: true,
				Doc: "A stage that writes files, among which the paths then lie.",
			}},
		},
		{
			Name: "forecast", Version: 2, New: func() pipeline.Stage { return &forecast{Steps: 10, Interval: 0.9} },
			Doc:   "The next steps of a series, as the table forecast and the file forecast.csv. The table timeline, which a report draws, adds the latest known values and the intervals.",
			Gives: []pipeline.Group{pipeline.Files},
			Inputs: []pipeline.InputSpec{
				{Name: "model", Doc: "A model of the series.", Needs: parts.Model.Group},
				{Name: "data", Doc: "A csv stage with lags or a horizon, after whose last row the steps begin.", Needs: parts.Dataset.Group, Reads: []pipeline.Group{history.Group}},
			},
		},
		{
			Name: "code", Version: 4, Gives: gives, New: newCode,
			Doc: "The messages of a linear code over GF(2) with their code words. A bit 0 is -1, and a bit 1 is +1.",
			Inputs: []pipeline.InputSpec{{
				Name: codeInput, Needs: parts.Dataset.Group, Optional: true,
				Doc: "Another code stage, whose code this one takes unless it sets generator or parity_check.",
			}},
		},
		{
			Name: "mackey_glass", Version: 3, Gives: gives, New: newMackeyGlass,
			Doc: "The chaotic series of Mackey and Glass, as the task of predicting a later value from earlier ones.",
		},
	}
}

// Finish ends the work of a kind that makes a dataset: it applies the noise keys, and records the dataset and its sizes.
func Finish(node *pipeline.Node, out *pipeline.Output, d *data.Dataset, noise data.Noise) error {
	if err := parts.MarkDerived(node, d); err != nil {
		return err
	}
	return record(node, out, d, noise)
}

// record is Finish for a dataset whose rows come from no other stage.
func record(node *pipeline.Node, out *pipeline.Output, d *data.Dataset, noise data.Noise) error {
	if err := noise.Apply(d, node.Rand(pipeline.Noise)); err != nil {
		return err
	}
	parts.PutDataset(out, d)
	out.Metric("rows", float64(d.Train.Len()+d.Validation.Len()+d.Test.Len()))
	out.Metric("train_rows", float64(d.Train.Len()))
	out.Metric("validation_rows", float64(d.Validation.Len()))
	out.Metric("test_rows", float64(d.Test.Len()))
	return nil
}
