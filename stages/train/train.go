// Package train is the kind that trains multilayer perceptrons.
package train

import (
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// Kinds lists the kind train.
func Kinds() []pipeline.Kind {
	return []pipeline.Kind{{
		Name:    "train",
		Doc:     "Trains a multilayer perceptron. Gives the model, the table `curve`, and the metrics `sse`, `min_sse`, `epochs`, `best_epoch`, `reached`, `validation_error`, `validation_log_loss` for classes, `parameters` and `optimizer_bytes`.",
		Version: 4,
		New: func() pipeline.Stage {
			return &stage{Hidden: []int{32}, Activation: mlp.Tanh, Output: automatic, OutputBias: true, AdaptPrior: true, Optimizer: automatic, Form: automatic, methods: methods.All()}
		},
		Inputs: []pipeline.InputSpec{parts.DataInput, {
			Name: "settings", Doc: "A `best` stage, whose winner's keys apply wherever this stage sets none.",
			Needs: pipeline.Choice, Inherit: true, Optional: true,
		}},
		Gives: []pipeline.Group{pipeline.Model},
		Hooks: hookSpecs,
	}}
}

const automatic = "auto"

type stage struct {
	Hidden     []int          `toml:"hidden" min:"1" max:"65536" doc:"The number of units in each hidden layer; [] for none."`
	Activation mlp.Activation `toml:"activation" enum:"tanh,logistic,relu,linear" doc:"The hidden units' function."`
	Output     mlp.Activation `toml:"output" enum:"auto,linear,tanh,logistic,relu,softmax" doc:"The output units' function: by default softmax for classes and linear for numbers. Softmax trains on the log loss, the others on the squared error."`
	OutputBias bool           `toml:"output_bias" doc:"Whether the output units have a bias. They have none either if weights gives none."`
	Weights    [][][]float64  `toml:"weights" doc:"The weights to start from: a list of layers, each a list of units, each its input weights and then its bias. They set hidden too."`
	InitRange  *float64       `toml:"init_range" above:"0" doc:"Draw the starting weights uniformly within ± this, instead of in a range that suits each layer."`

	Optimizer    string   `toml:"optimizer" enum:"auto,ekfac,lm,ogl,sngl,angl,adam,lbfgs" doc:"The method. auto picks lm for an exact fit to few rows, and else ekfac."`
	LearningRate *float64 `toml:"learning_rate" min:"0" doc:"The learning rate η₀. By default it suits the method and the table, and ekfac and sngl lower it as they go. lm and lbfgs have none."`
	Anneal       float64  `toml:"anneal" min:"0" doc:"τ: the rate of epoch t is min(η₀, τ/t). 0 leaves the rate as learning_rate has it."`
	Prior        *float64 `toml:"prior" min:"0" doc:"α: training lowers the loss summed over the rows plus α/2 times the squared weights. By default 0.001 for sngl, and else 0."`
	AdaptPrior   bool     `toml:"adapt_prior" doc:"Whether ekfac adds a prior of its own, which it fits to the noise and tightens when the model overfits. Without it, auto does not hand over to lm."`
	Damping      *float64 `toml:"damping" min:"0" doc:"What is added to the Fisher matrix's diagonal: by sngl (by default the prior), by lm in its first epoch, and by ekfac as a share of the mean."`
	Batch        *int     `toml:"batch" min:"1" doc:"About how many rows a step of ekfac or adam takes. By default it suits the table."`
	Form         string   `toml:"angl_form" enum:"auto,jacobian,score,printed" doc:"How angl estimates the Fisher matrix: from each row's Jacobian, from the summed score, or by eq. 15 of Bastian, Gunther and Moon as printed. auto is score if bits are flipped, and else jacobian."`

	Epochs        *int     `toml:"epochs" min:"0" max:"10000000" doc:"How many passes over the training rows to make; 0 only measures. Without it, training ends when it stops making progress."`
	Patience      *int     `toml:"patience" min:"1" doc:"End after this many epochs without progress, even if epochs is set."`
	StopAt        *float64 `toml:"stop_at" min:"0" doc:"End once validation_error, or without validation rows sse, is at or below this."`
	EffectiveRate bool     `toml:"effective_rate" doc:"Add to the curve of ogl, sngl or angl the learning rate times the smallest eigenvalue of the inverse Fisher matrix."`

	methods []learn.Method
}

const maxLayers = 100

func (s *stage) Check(c *pipeline.Check) {
	if len(s.Hidden) > maxLayers {
		c.Fail("hidden", "hidden lists %d layers, and the limit is %d", len(s.Hidden), maxLayers)
	}
	if s.Weights != nil || c.IsSet("weights") {
		if s.InitRange != nil {
			c.Fail("init_range", "init_range is for random weights, but weights gives the start")
		}
		if err := s.checkLayers(c.IsSet("hidden")); err != nil {
			c.Fail("weights", "%v", err)
		}
	}
	if method := s.method(); method != nil {
		if !method.Uses(learn.Rate) {
			c.RejectHook(learningRateHook, method.Name+" has no learning rate")
		}
		if !method.Uses(learn.Damping) {
			c.RejectHook(dampingHook, method.Name+" has no damping; sngl, lm and ekfac do")
		}
	}
}
