package learn

import (
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// best is the epoch with the lowest criterion so far. Its weights are kept only if there are validation rows.
type best struct {
	epoch           int
	criterion, loss float64
	weights         []float64
}

// BestEpoch is the epoch with the lowest criterion so far.
func (t *Trainer[T]) BestEpoch() int { return t.best.epoch }

// A Result is the model that training keeps: the best on the validation rows, or without any the last.
type Result struct {
	Weights []float64
	// Point is the record of their epoch, but with the SSE of all training rows.
	Point
	Reached bool // whether the goal was met
}

// Result gives the kept model. Its error is a Divergence if that is far worse than no training.
func (t *Trainer[T]) Result() (r Result, err error) {
	if t.validates() && len(t.Curve) > 0 {
		r.Weights, r.Point = slices.Clone(t.best.weights), t.Curve[t.best.epoch-1]
	} else {
		r.Weights = slices.Clone(t.Weights())
		if r.Point, err = t.Latest(); err != nil {
			return r, err
		}
	}
	if t.measured.Len() < t.task.Train.Len() {
		r.SSE = t.problem.Measure(convert[T](r.Weights), t.task.Train).SSE
	}
	r.Reached = r.ValidationError <= t.stop.Goal || !t.validates() && r.SSE <= t.stop.Goal
	return r, t.checkGain(r)
}

// A Divergence is the error for weights or errors that have grown beyond use.
type Divergence struct {
	Epoch int
	// Ended says that the numbers stayed finite, and that training ran to its end.
	Ended bool
}

func (d Divergence) Error() string {
	if d.Ended {
		return fmt.Sprintf("training diverged in epoch %d, and ended far worse than it began", d.Epoch)
	}
	return fmt.Sprintf("training diverged in epoch %d", d.Epoch)
}

// diverged reports numbers that are not finite, or a loss that has grown a millionfold.
func (t *Trainer[T]) diverged(train Errors) bool {
	const far = 1e6
	if weights := t.optimizer.Weights(); !(train.Loss+float64(kernel.Dot(weights, weights)) <= math.MaxFloat64) {
		return true
	}
	return train.Loss > far*train.Count && train.Loss > far*t.problem.Measure(convert[T](t.start), t.measured).Loss
}

// fairTrial is the number of epochs after which a model should be no worse than none.
const fairTrial = 10

// checkGain gives a Divergence if the kept model's SSE is twice that of both the targets' mean and the starting weights,
// and its loss has not fallen either. Steps that shrink as the errors grow, and bounded outputs, keep such a run finite.
func (t *Trainer[T]) checkGain(r Result) error {
	bound := 2 * t.progress.meanSSE * t.task.Train.Total()
	if len(t.Curve) < fairTrial || r.SSE <= bound {
		return nil
	}
	start := t.problem.Measure(convert[T](t.start), t.task.Train)
	bound = max(bound, 2*start.SSE)
	if r.SSE <= bound || t.problem.Measure(convert[T](r.Weights), t.task.Train).Loss < start.Loss {
		return nil
	}
	first := slices.IndexFunc(t.Curve, func(p Point) bool { return p.SSE > bound })
	return Divergence{Epoch: 1 + max(first, 0), Ended: true}
}
