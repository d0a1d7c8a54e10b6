// Package structure holds the kinds that fit sparse perceptrons and search for their structure.
package structure

import (
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// Kinds lists the package's kinds.
func Kinds() []pipeline.Kind {
	gives := []pipeline.Group{pipeline.Model}
	modelInput := func(name, doc string) pipeline.InputSpec {
		return pipeline.InputSpec{Name: name, Doc: doc, Needs: pipeline.Model}
	}
	return []pipeline.Kind{
		{
			Name: "teacher", Version: 4, Gives: []pipeline.Group{parts.Dataset.Group, pipeline.Model},
			Doc: "Data from a stochastic perceptron on uniform binary inputs x1, x2, …, with the classes 0 and 1 in y. Gives that perceptron too, as a model and as the tables `network` and `formulas`.",
			New: func() pipeline.Stage {
				return &teacher{Features: 4, shape: shape{Hidden: 4, Connections: diagonal}, WeightRange: 3, Rows: 1000, Noise: data.NoNoise}
			},
		},
		{
			Name: "structure", Version: 3, Gives: gives, Inputs: []pipeline.InputSpec{parts.DataInput},
			Doc: "A perceptron of one hidden layer to start a search from, for classes, a number or several numbers.",
			New: func() pipeline.Stage { return &start{shape: shape{Hidden: 4, Connections: diagonal, Bias: true}} },
		},
		{
			Name: "em", Version: 3, Gives: gives, Hooks: emHooks,
			Doc:    "Fits a perceptron's weights. Gives the model, the tables `iterations`, `network` and `formulas`, and the metrics `log_likelihood`, `parameters`, `units`, `inputs`, `connections`, `aic`, `bic`, `ebic`, `iterations` and `converged`. Validation rows add `validation_error`, and for classes `validation_log_loss`.",
			Inputs: []pipeline.InputSpec{parts.DataInput, modelInput("model", "The perceptron to fit.")},
			New:    func() pipeline.Stage { return &em{Method: auto} },
		},
		{
			Name: "score", Version: 4, Gives: gives, Hooks: scoreHooks,
			Doc:    "Scores changes to a perceptron's structure, and makes the best. Gives the model, the table `candidates`, and on a teacher's data the metric `correct`.",
			Inputs: []pipeline.InputSpec{parts.DataInput, modelInput("model", "The fitted perceptron to change.")},
			New: func() pipeline.Stage {
				return &score{Criterion: refit, Moves: allMoves(), Penalty: smlp.Lean, Sample: 30000, MaxUnits: smlp.MaxUnits}
			},
		},
		{
			Name: "aic", Version: 4, Gives: gives, Hooks: aicHooks,
			Doc: "Gives the proposed model if its structure is new and better, and otherwise the current one. Its metrics are `accepted`, the criterion's values `current` and `proposed`, and for the model kept its `criterion` and those of `em`.",
			Inputs: []pipeline.InputSpec{
				parts.DataInput, modelInput("current", "The perceptron so far."), modelInput("proposed", "The changed perceptron, after fitting."),
			},
			New: func() pipeline.Stage { return &aic{Criterion: smlp.AIC} },
		},
		{
			Name: "stability", Version: 2, GatherRepeats: true,
			Doc: "Counts how often repeated searches chose each column and each connection. Gives the metric `searches`, and for more than one the tables `inputs` and `connections` and the metric `input_sets`, the number of different sets of columns.",
			Inputs: []pipeline.InputSpec{{
				Name: "models", Needs: pipeline.Model, Many: true,
				Doc: "The results of the searches. Their replicates and folds are gathered, unless `gather` lists other axes.",
			}},
			New: func() pipeline.Stage { return &stability{} },
		},
	}
}

const auto = "auto"
