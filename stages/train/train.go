// Package train is the kind that trains multilayer perceptrons.
package train

import (
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/train/internal/scripted"
)

// Kinds lists the kind train.
func Kinds() []pipeline.Kind { return []pipeline.Kind{Kind(Extensions{})} }

// Kind is the kind train with a program's own methods and losses. Given to cli.Main, it takes the built-in one's place.
// It panics if one of them is incomplete, or has a name that is taken.
func Kind(own Extensions) pipeline.Kind {
	if err := newStage(own).checkExtensions(); err != nil {
		panic("train: " + err.Error())
	}
	return pipeline.Kind{
		Name: "train",
		Doc: "Trains a multilayer perceptron. Gives the model, the table `curve`, a table for each probe, and the metrics `sse`, `min_sse`, `epochs`, " +
			"`best_epoch`, `reached`, `parameters`, `optimizer_bytes` (not for a script), `validation_error`, and `validation_log_loss` for classes or `validation_loss` for a loss other than the squared error.",
		Version: 9,
		New:     func() pipeline.Stage { return newStage(own) },
		Inputs: []pipeline.InputSpec{parts.DataInput, {
			Name: "settings", Doc: "A `best` stage, whose winner's keys apply wherever this stage sets none.",
			Needs: pipeline.Choice, Inherit: true, Optional: true,
		}, {
			Name: modelInput, Doc: "A network to start from. Its layers, its weights and its encoding take the place of new ones.",
			Needs: pipeline.Model, Optional: true,
		}},
		Gives:   []pipeline.Group{pipeline.Model},
		Length:  "epochs",
		Hooks:   slices.Concat(hookSpecs, scripted.Hooks),
		Library: scripted.Library,
	}
}

func newStage(own Extensions) *stage {
	return &stage{
		Hidden: []int{32}, Activation: automatic, Output: automatic, OutputBias: true, Encoding: data.Plain,
		Loss: automatic, HuberDelta: 1, Quantile: 0.5, Optimizer: automatic, AdaptPrior: true, Form: automatic, own: own,
	}
}

const automatic = "auto"

type stage struct {
	Hidden     []int          `toml:"hidden" min:"1" max:"65536" doc:"The number of units in each hidden layer; [] for none."`
	Activation mlp.Activation `toml:"activation" enum:"auto,tanh,logistic,relu,linear" doc:"The hidden units' function: by default tanh, or relu for a decoder under noise."`
	Output     mlp.Activation `toml:"output" enum:"auto,linear,tanh,logistic,relu,softmax" doc:"The output units' function: by default softmax for classes and linear for numbers. With the log or the word loss, numbers get logistic, or tanh if some are negative. Scaled targets are mapped into the function's range."`
	OutputBias bool           `toml:"output_bias" doc:"Whether the output units have a bias. If not, the targets are not centred. The key weights can also leave the bias out."`
	Weights    [][][]float64  `toml:"weights" doc:"The weights to start from: a list of layers, each a list of units, each its input weights and then its bias. They set hidden too."`
	InitRange  *float64       `toml:"init_range" above:"0" doc:"Draw the starting weights uniformly within ± this, instead of in a range that suits each layer."`
	Encoding   data.Style     `toml:"encoding" enum:"standard,robust,piecewise" doc:"How columns become features. standard scales by mean and deviation. robust scales by median and quartiles, and ignores wild cells. piecewise adds ramps to that. A dataset with scale = false always gets standard."`

	Loss       string  `toml:"loss" enum:"auto" doc:"What training minimizes. auto is log for softmax outputs, word for a decoder under flips, log for one under Gaussian noise, and otherwise squared. For numbers, this loss also picks the best epoch, unless stop_at is set."`
	HuberDelta float64 `toml:"huber_delta" above:"0" doc:"The residual, in scaled units, beyond which the huber loss is linear."`
	Quantile   float64 `toml:"quantile" above:"0" below:"1" doc:"The share of the targets that the quantile loss puts below the prediction."`

	Optimizer    string             `toml:"optimizer" enum:"auto" doc:"The method. auto picks lm for an exact fit to few rows, and otherwise ekfac. script takes its steps from the hook step."`
	LearningRate *float64           `toml:"learning_rate" min:"0" doc:"The learning rate η₀. By default it suits the method and the table, and ekfac and sngl lower it as they go. lm and lbfgs have none."`
	Anneal       float64            `toml:"anneal" min:"0" doc:"τ: the rate of epoch t is min(η₀, τ/t). 0 leaves the rate as learning_rate has it."`
	Prior        *float64           `toml:"prior" min:"0" doc:"α: training lowers the loss summed over the rows plus α/2 times the squared weights. By default 0.001 for sngl, and otherwise 0."`
	AdaptPrior   bool               `toml:"adapt_prior" doc:"Whether ekfac adds a prior of its own, which it fits to the noise and tightens when the model overfits. Without it, auto does not hand over to lm."`
	Damping      *float64           `toml:"damping" min:"0" doc:"What is added to the Fisher matrix's diagonal: by sngl and script (by default the prior), by lm in its first epoch, and by ekfac as a share of the mean."`
	Batch        *int               `toml:"batch" min:"1" doc:"About how many rows a step takes. By default ekfac and adam suit it to the table, and ogl, sngl and script take all rows."`
	Momentum     *float64           `toml:"momentum" min:"0" below:"1" doc:"The share of a step's direction that ogl and sngl add to the next, by default none. For adam and ekfac it is β₁, by default 0.9 and 0.75."`
	Beta2        *float64           `toml:"beta2" min:"0" below:"1" doc:"β₂ of adam and ekfac, by default 0.999 and 0.97."`
	Average      *bool              `toml:"average" doc:"Whether the model of adam and ekfac is a running average of their weights, as it is by default."`
	Form         string             `toml:"angl_form" enum:"auto,jacobian,score,printed" doc:"How angl estimates the Fisher matrix: from each row's Jacobian, from the summed score, or by eq. 15 of Bastian, Gunther and Moon as printed. auto is score if bits are flipped, and otherwise jacobian."`
	Options      map[string]float64 `toml:"options" doc:"The keys of an optimizer that a program of your own adds."`

	Epochs        *int     `toml:"epochs" min:"0" max:"10000000" doc:"How many passes over the training rows to make; 0 only measures. Without it, training ends when it stops making progress."`
	Patience      *int     `toml:"patience" min:"1" doc:"End after this many epochs without progress, even if epochs is set."`
	Stalls        *int     `toml:"stalls" min:"1" doc:"End after this many stalls in a row, even if epochs is set. By default it is 12, or 18 with stop_at, unless epochs or patience is set. A stall is 300 to 1,500 steps without progress, or 120 to 600 if this key or stop_at is set. For lm and lbfgs it is 5 to 25 epochs."`
	StopAt        *float64 `toml:"stop_at" min:"0" doc:"End once validation_error, or without validation rows sse, is at or below this. Mini-batch methods also check within an epoch."`
	EffectiveRate bool     `toml:"effective_rate" doc:"Add to the curve of ogl, sngl or angl the learning rate times the smallest eigenvalue of the inverse Fisher matrix."`
	Probes        []string `toml:"probes" enum:"gradient_norm,weight_norm,fisher_spectrum,weights" doc:"What to record of the model as it trains, each in a table of that name. With over 2,000 weights, weights lists a sample and fisher_spectrum is refused."`

	own Extensions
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
	for _, key := range []string{"weights", "init_range", "encoding"} {
		if c.HasInput(modelInput) && c.IsSet(key) {
			c.Fail(key, "%s is for a new network, but the input model gives the start", key)
		}
	}
	if s.Patience != nil && s.Stalls != nil {
		c.Fail("stalls", "patience and stalls are two rules for the same thing: set one")
	}
	s.checkMethod(c)
	s.stateVersions(c)
}

func (s *stage) checkMethod(c *pipeline.Check) {
	method := s.method()
	if s.Optimizer != scripted.Method.Name {
		c.RejectHook(scripted.StepHook, `it needs optimizer = "script"`)
	} else if !c.HasHook(scripted.StepHook) {
		c.Fail("optimizer", `optimizer = "script" needs the hook step, as in js = "export const step = ({ layers, rate }) => layers.map((l) => l.gradient.scale(-rate))"`)
	}
	if method != nil && !method.Uses(learn.Rate) {
		c.RejectHook(learningRateHook, method.Name+" has no learning rate")
	}
	if method != nil && !method.Uses(learn.Damping) {
		c.RejectHook(dampingHook, method.Name+" has no damping; sngl, lm and ekfac do")
	}
	var known []string // to any method, since a sweep may share them
	for _, m := range s.own.Methods {
		known = slices.AppendSeq(known, maps.Keys(m.Options))
	}
	slices.Sort(known)
	for _, name := range slices.Sorted(maps.Keys(s.Options)) {
		if !slices.Contains(known, name) {
			c.Fail("options."+name, "no optimizer has the option %q%s", name, pipeline.Suggest(name, known))
		}
	}
}
