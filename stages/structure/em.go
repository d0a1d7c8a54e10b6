package structure

import (
	"context"
	"fmt"
	"reflect"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/parts"
)

const (
	temperatureHook = "temperature"
	stopHook        = "stop"

	methodEM      = "em"
	methodScoring = "scoring"
)

var emHooks = []pipeline.HookSpec{
	{
		Name: temperatureHook, Arg: reflect.TypeFor[moment](), Returns: "number",
		Doc: "Gives the temperature of an E-step, for deterministic annealing: the posterior is raised to 1/temperature. A fit can converge only at 1.",
	},
	{
		Name: stopHook, Arg: reflect.TypeFor[moment](), Returns: "boolean",
		Doc: "Says whether to end a fit after an iteration. Its value is whether the fit has converged.",
	},
}

// A moment is what the hooks of `em` are told.
type moment struct {
	Iteration     int     `json:"iteration" doc:"The iteration, from 1: for stop the one that has ended, for temperature the one that begins."`
	Restart       int     `json:"restart" doc:"0 for the fit from the model's own weights, and from 1 for the restarts."`
	LogLikelihood float64 `json:"logLikelihood" doc:"That of the current weights, summed over the training rows."`
	Objective     float64 `json:"objective" doc:"The log-likelihood with the prior."`
}

type iteration struct {
	Iteration     int     `json:"iteration"`
	LogLikelihood float64 `json:"log_likelihood"`
	Objective     float64 `json:"objective"`
}

type em struct {
	Method     string   `toml:"method" enum:"auto,em,scoring" doc:"The EM algorithm, for stochastic units, or damped Fisher scoring, the natural gradient method, which maximizes the same objective in far fewer iterations. auto is scoring, unless there is a temperature hook."`
	Iterations *int     `toml:"iterations" min:"0" max:"10000000" doc:"The most iterations of one fit, which ends sooner if it converges; 0 only measures. By default 1000, or 100 for a model of more than 400 weights."`
	Restarts   int      `toml:"restarts" min:"0" max:"100000" doc:"How many more fits to make from random weights. The one with the highest objective is kept."`
	Prior      *float64 `toml:"prior" min:"0" max:"1e12" doc:"The objective is the log-likelihood less prior/2 times the squared weights. The model keeps its prior for later stages, and starts with 0.01: with 100/rows, up to 1, for ordinary units on fewer than 10,000 rows, and with 0 on an exact distribution."`
}

func (e *em) Check(c *pipeline.Check) {
	if e.Method == methodScoring {
		c.RejectHook(temperatureHook, `scoring has no E-step to anneal; use method = "em"`)
	}
	if e.Iterations != nil && *e.Iterations == 0 {
		c.RejectHook(temperatureHook, "iterations is 0")
		c.RejectHook(stopHook, "iterations is 0")
	}
}

func (e *em) iterations(p *smlp.Perceptron) int {
	switch {
	case e.Iterations != nil:
		return *e.Iterations
	case p.Parameters() > 400:
		return 100
	}
	return 1000
}

func (e *em) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	t, p, err := loadTask(ctx, node, "model")
	if err != nil {
		return err
	}
	method := methodScoring
	if e.Method == methodEM || node.Hook(temperatureHook) != nil {
		method = methodEM
		if err := checkStates(p, "the EM algorithm", `method = "scoring", without a temperature hook,`); err != nil {
			return err
		}
	}
	p = p.Clone()
	if e.Prior != nil {
		p.Prior = *e.Prior
	}
	limit, f := e.iterations(p), fitting{node: node}
	f.options = smlp.Options{EM: method == methodEM, Iterations: limit, Cores: node.Cores()}
	if limit > 0 {
		f.restarts = e.Restarts
	}
	if err := f.run(ctx, t.rows, p); err != nil {
		return err
	}
	best := f.Best
	parts.Model.Put(out, t.model(best.Perceptron))
	out.Note("method", method)
	// On an exact distribution the gains can shrink for ever.
	if e.Iterations == nil && best.Iterations == limit && !best.Converged && !t.rows.Exact {
		out.Say("the fit was still improving after %d iterations; set iterations to go on for longer", best.Iterations)
	}
	out.Table("iterations", pipeline.TableOf(f.BestTrace))
	out.Metric("iterations", float64(best.Iterations))
	out.Metric("converged", flag(best.Converged))
	return t.describe(out, best, node.Cores())
}

// checkStates refuses a model whose hidden states cannot all be visited.
func checkStates(p *smlp.Perceptron, asked, instead string) error {
	if p.Form != smlp.Stochastic {
		return fmt.Errorf(`%s needs stochastic units, and the model has ordinary ones, which %s takes; for two classes, set unit_type = "stochastic" in the structure stage`, asked, instead)
	}
	if p.Units > smlp.MaxEnumerated {
		return fmt.Errorf("the model is too large for %s, which visits every hidden state: it has %d hidden units, and the limit is %d; %s takes up to %d",
			asked, p.Units, smlp.MaxEnumerated, instead, smlp.MaxUnits)
	}
	return nil
}
