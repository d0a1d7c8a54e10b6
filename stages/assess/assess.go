// Package assess holds the kinds that judge models: evaluate measures one, and best picks among several.
package assess

import (
	"reflect"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/parts"
)

const evaluateKind = "evaluate"

// Kinds lists the package's kinds.
func Kinds() []pipeline.Kind {
	return []pipeline.Kind{
		{
			Name: evaluateKind, Version: 7,
			Doc: "A model's error on a dataset's test rows, beside those of a constant answer and of a linear model. It knows which of the rows the model has seen. A class that training never saw counts as wrong. The tables `thresholds` and `calibration` are given for up to 8 classes.",
			New: func() pipeline.Stage { return &evaluate{Rows: autoRows} },
			Inputs: []pipeline.InputSpec{
				{Name: "model", Doc: "A model of any sort.", Needs: parts.Model.Group},
				{
					Name: "data", Doc: "A dataset with the model's columns.", Needs: parts.Dataset.Group,
					Gathers: []string{parts.FoldAxis},
				},
			},
		},
		{
			Name: "best", Version: 3, GatherAll: true, PassesOn: true, Gives: []pipeline.Group{pipeline.Choice},
			Doc: "The setting whose metric is best over its folds and replicates. It passes on that setting, its figures and its best model. A failed run ranks last.",
			New: func() pipeline.Stage { return &best{Metric: autoMetric, Goal: autoGoal} },
			AnyInput: &pipeline.InputSpec{
				Doc: "The runs to choose from.", Many: true, MayFail: true,
				Reads: []pipeline.Group{pipeline.Metrics, pipeline.Tables, pipeline.Settings, parts.Model.Group},
			},
			Hooks: []pipeline.HookSpec{{
				Name: "select", Doc: "Picks the winner in place of the metric.",
				Arg: reflect.TypeFor[selectArg](), Returns: "Candidate",
			}},
		},
	}
}

// Check asks for the test rows only where they may be measured, since all that is chosen by a result bears the trace of what it read.
func (e *evaluate) Check(c *pipeline.Check) {
	if e.Rows != trainRows && e.Rows != validationRows {
		c.ReadAlso(parts.Test.Group)
	}
}
