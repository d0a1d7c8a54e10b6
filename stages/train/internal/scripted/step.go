package scripted

import (
	"fmt"

	"github.com/ngpipe/ngpipe/scripting"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// Method takes its steps from the hook step. Its New is that of a session's [Script].
var Method = learn.Method{
	Name: "script", Version: 2,
	Keys: []learn.Key{learn.Rate, learn.Damping, learn.Batch, learn.Momentum},
	Defaults: func(shape learn.Shape) learn.Settings {
		return learn.Settings{Rate: methods.OGL.Defaults(shape).Rate, Damping: methods.SNGL.Defaults(shape).Damping}
	},
}

type stepCall struct {
	Layers   []scripting.Instance `json:"layers" ts:"readonly Layer[]" doc:"The layers, from the first hidden one to the output, on the batch's rows."`
	Epoch    int                  `json:"epoch" doc:"The epoch, from 1."`
	Step     int                  `json:"step" doc:"The step, counted from 1 over all epochs."`
	Rate     float64              `json:"rate" doc:"The epoch's learning rate."`
	Damping  float64              `json:"damping" doc:"The epoch's damping."`
	Momentum float64              `json:"momentum" doc:"The key momentum, or 0."`
	Rows     int                  `json:"rows" doc:"How many rows the batch has."`
}

// NewOptimizer is the New of [Method].
func (s *Script) NewOptimizer(p *learn.Problem[float64], weights []float64) learn.Optimizer[float64] {
	o := &optimizer{script: s, problem: p, weights: weights}
	o.passes.problem = func() *learn.Problem[float64] { return p }
	o.rows = func() learn.Rows[float64] { return o.batch }
	return o
}

type optimizer struct {
	script  *Script
	problem *learn.Problem[float64]
	passes  passes
	weights []float64
	steps   int
	batch   learn.Rows[float64]
	rows    func() learn.Rows[float64]
}

func (o *optimizer) Weights() []float64 { return o.weights }

func (o *optimizer) Checkpoint(s *learn.State) {
	learn.Vectors(s, o.weights)
	s.Ints(&o.steps)
}

func (o *optimizer) Epoch(at learn.Controls) (converged bool, err error) {
	for o.batch = range o.problem.Batches(at.Epoch) {
		o.steps++
		c := &call{script: o.script, passes: &o.passes, weights: o.weights, rows: o.rows}
		err := o.script.step.Call(&stepCall{c.layers(), at.Epoch, o.steps, at.Rate, at.Damping, o.problem.Momentum, o.batch.Len()}, nil, o.move)
		c.end()
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

func (o *optimizer) move(changes scripting.Value) error {
	net := o.script.net
	count, isList := changes.Len()
	if !isList {
		return changes.Unlike("a list with a matrix for each layer, as layers.map(…) gives")
	}
	if count != len(net) {
		return fmt.Errorf("returned a list of %d, but the network has %d layers", count, len(net))
	}
	for i, l := range net {
		returned := changes.Index(i)
		if returned.IsNull() {
			continue
		}
		change, ok := returned.Instance().(value)
		if !ok {
			return fmt.Errorf("for layer %d it %w", i+1, returned.Unlike("a matrix, or null"))
		}
		if rows, cols := change.Shape(); rows != l.Units || cols != l.Fan() {
			return fmt.Errorf("returned a matrix of %v for layer %d, whose weights are %d × %d", change.Matrix, i+1, l.Units, l.Fan())
		}
		if x, found := change.Unfinite(); found {
			return fmt.Errorf("returned a matrix that holds %v for layer %d in step %d; does the rule divide by 0, or is the rate too high?", x, i+1, o.steps)
		}
		kernel.AddScaled(mlp.Part(net, o.weights, i).Data, 1, change.T().ByRows().Data)
	}
	return nil
}
