package structure

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/scripting"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
)

// A fitting is the fits of one `em` node. An interrupted one goes on from its checkpoint to the same bits.
type fitting struct {
	node     *pipeline.Node
	options  smlp.Options
	restarts int
	checkpoint
}

// A checkpoint is what a fitting has done so far.
type checkpoint struct {
	Restart int
	// Progress and Trace are those of the fit under way, and Best is the best of those that have ended.
	Progress         *smlp.Progress
	Best             smlp.Fit
	Trace, BestTrace []iteration
	// Calls are made again on resuming, since a script's variables cannot be stored.
	Calls []call
}

// A call is what a hook was asked.
type call struct {
	Hook      string
	Moment    moment
	Converged bool
}

func (f *fitting) run(ctx context.Context, rows *smlp.Data, p *smlp.Perceptron) error {
	if err := f.resume(); err != nil {
		return err
	}
	random := f.node.Rand(pipeline.Weights)
	for restart := range f.restarts + 1 {
		if restart > 0 {
			rows.Scatter(p, random, smlp.WideSpread)
		}
		if restart < f.Restart {
			continue
		}
		o := f.options
		o.Temperature, o.Stop, o.Resume = f.temperature, f.stop, f.Progress
		o.Between = func(progress func() *smlp.Progress) error { return f.save(ctx, progress) }
		fit, err := smlp.Maximize(p, rows, o)
		if err != nil {
			return err
		}
		if restart == 0 || fit.Objective > f.Best.Objective {
			f.Best, f.BestTrace = fit, f.Trace
		}
		f.Restart, f.Progress, f.Trace = restart+1, nil, nil
		if err := f.save(ctx, func() *smlp.Progress { return nil }); err != nil {
			return err
		}
	}
	return nil
}

func (f *fitting) temperature(last smlp.Fit) (float64, error) {
	temperature, _, err := f.ask(call{Hook: temperatureHook, Moment: moment{last.Iterations + 1, f.Restart, last.LogLikelihood, last.Objective}})
	return temperature, err
}

func (f *fitting) stop(fit smlp.Fit) (bool, error) {
	f.Trace = append(f.Trace, iteration{fit.Iterations, fit.LogLikelihood, fit.Objective})
	if fit.Iterations == 0 {
		return false, nil
	}
	f.node.Progress((float64(f.Restart)+float64(fit.Iterations)/float64(f.options.Iterations))/float64(f.restarts+1), func() string {
		return fmt.Sprintf("iteration %d, log-likelihood %.6g", fit.Iterations, fit.LogLikelihood)
	})
	_, stop, err := f.ask(call{stopHook, moment{fit.Iterations, f.Restart, fit.LogLikelihood, fit.Objective}, fit.Converged})
	return stop, err
}

// ask gives the answer of the one hook that it calls.
func (f *fitting) ask(c call) (temperature float64, stop bool, err error) {
	hook := f.node.Hook(c.Hook)
	if hook != nil {
		f.Calls = append(f.Calls, c)
	}
	if c.Hook == temperatureHook {
		temperature, err = hook.Number(c.Moment, 1, scripting.Positive)
	} else {
		stop, err = hook.Bool(c.Moment, c.Converged)
	}
	return temperature, stop, err
}

// save stores the checkpoint if that is due or the run is ending, and then reports the end.
func (f *fitting) save(ctx context.Context, progress func() *smlp.Progress) error {
	if ctx.Err() == nil && !f.node.Checkpoint().Due() {
		return nil
	}
	f.Progress = progress()
	var state bytes.Buffer
	if err := gob.NewEncoder(&state).Encode(f.checkpoint); err != nil {
		return err
	}
	if err := f.node.Checkpoint().Save(state.Bytes()); err != nil {
		return err
	}
	return ctx.Err()
}

func (f *fitting) resume() error {
	state := f.node.Checkpoint().Load()
	if state == nil {
		return nil
	}
	if err := gob.NewDecoder(bytes.NewReader(state)).Decode(&f.checkpoint); err != nil {
		return err
	}
	calls := f.Calls
	f.Calls = nil
	for _, c := range calls {
		if _, _, err := f.ask(c); err != nil {
			return err
		}
	}
	fmt.Fprintf(f.node.Log(), "resumed fit %d at iteration %d\n", f.Restart+1, max(0, len(f.Trace)-1))
	return nil
}
