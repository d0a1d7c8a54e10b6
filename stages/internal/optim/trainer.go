package optim

import (
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/internal/kernel"
	"github.com/ngpipe/ngpipe/stages/internal/mlp"
)

// A Task is a network and the rows that it should learn.
type Task[T kernel.Float] struct {
	Net               mlp.Network
	Train, Validation Rows[T]
	Units             []float64 // the size of each output's unit in its target's own; nil for classes
	// Corrupt, if set, adds an epoch's noise to a copy of the training rows.
	Corrupt func(rows Rows[T], at Controls)
}

// Settings say how to train. Those that the method lacks are ignored.
type Settings struct {
	Method        Method
	Form          Form
	Rate          float64 // η₀
	Anneal        float64 // τ of the rate min(η₀, τ/epoch); 0 for none
	Cools         bool    // whether the rate falls as progress does, unless it is annealed
	Prior         float64
	Shrinks       bool    // whether EKFAC adds a prior of its own, which it adapts
	Damping       float64 // for LM, the first
	Batch         int
	Epochs        int     // exactly this many, unless Unset
	Patience      int     // epochs without progress that end training, or 0 to choose
	StopAt        float64 // or Unset
	EffectiveRate bool
	Seed          uint64 // of the batches
	// Plan, if set, gives each epoch's controls and so the number of epochs.
	Plan []Controls
}

// Unset marks a setting that is left open.
const Unset = -1

// Controls are what a caller may change from epoch to epoch.
type Controls struct {
	Epoch                       int
	Rate, Damping, BitErrorRate float64
	Shrink                      float64 // the strength of EKFAC's own prior
}

// A Point is the record of one epoch.
type Point struct {
	Controls
	SSE, ValidationError, EffectiveRate float64
}

// A Divergence is the error for weights or errors that are no longer finite.
type Divergence struct{ Epoch int }

func (d Divergence) Error() string { return fmt.Sprintf("training diverged in epoch %d", d.Epoch) }

// A Trainer runs a method an epoch at a time. It serves one goroutine.
type Trainer[T kernel.Float] struct {
	// Curve has a Point for each epoch so far.
	Curve []Point
	// Abandon, if set, is asked now and then within a long epoch. Once it says true the Trainer is of no more use.
	Abandon func() bool

	task      Task[T]
	settings  Settings
	problem   problem[T]
	optimizer optimizer[T]
	probe     Rows[T] // the training rows on which the curve's SSE is measured
	scout     scout[T]
	best      []T
	progress  progress
}

// progress is the Trainer's own state, in a form that a checkpoint can copy.
type progress struct {
	schedule
	damping             float64
	bestEpoch           int
	bestError, bestLoss float64
	reached, converged  bool
}

// probeRows is how many rows an error is estimated from, where measuring all would slow training down.
const probeRows = 4096

// NewTrainer starts from a copy of the weights. A method that is not Batched needs float64.
func NewTrainer[T kernel.Float](task Task[T], s Settings, weights []float64, c *crew.Crew) *Trainer[T] {
	t := &Trainer[T]{task: task, settings: s, probe: task.Train, best: make([]T, len(weights))}
	kernel.Convert(t.best, weights)
	t.problem = problem[T]{&meter[T]{team: newTeam[T](task.Net, c), units: task.Units}, task.Train, task.Corrupt != nil, s.Prior, t.pause}
	if t.problem.noisy {
		t.problem.rows.Inputs.Data, t.problem.rows.Targets.Data = slices.Clone(task.Train.Inputs.Data), slices.Clone(task.Train.Targets.Data)
	}
	steps := 1
	if s.Method.Batched() {
		t.optimizer = newMinibatch(&t.problem, slices.Clone(t.best), s)
		steps = batchesOf(task.Train.Len(), s.Batch)
		if t.validates() {
			t.probe = task.Train.sample(probeRows)
		}
	} else {
		t.optimizer = fullBatchOptimizer(any(&t.problem).(*problem[float64]), s, slices.Clone(weights)).(optimizer[T])
	}
	t.progress = progress{schedule: newSchedule(s, steps, t.problem.trivialSSE(task.Train.sample(probeRows/8))), damping: s.Damping, bestError: math.Inf(1)}
	return t
}

// lastEpoch is where training ends at the latest.
func (t *Trainer[T]) lastEpoch() int {
	switch {
	case t.settings.Plan != nil:
		return len(t.settings.Plan)
	case t.settings.Epochs != Unset:
		return t.settings.Epochs
	}
	return min(max(2e12/(t.task.Train.Len()*len(t.best)), 200), 100_000)
}

func fullBatchOptimizer(p *problem[float64], s Settings, weights []float64) any {
	switch f := newFullBatch(p, weights); s.Method {
	case SNGL:
		return newSNGL(f)
	case ANGL:
		return newANGL(f, s.Form)
	case LM:
		return newLM(f)
	case LBFGS:
		return newLBFGS(f)
	default:
		return &ogl{f}
	}
}

func (t *Trainer[T]) validates() bool { return t.task.Validation.Len() > 0 }

// Propose gives the controls that the settings call for in the next epoch, but for the BitErrorRate.
func (t *Trainer[T]) Propose() Controls {
	epoch := len(t.Curve) + 1
	if t.settings.Plan != nil {
		return t.settings.Plan[epoch-1]
	}
	at := Controls{Epoch: epoch, Rate: t.settings.Rate, Damping: t.progress.damping}
	if t.settings.Anneal > 0 {
		at.Rate = min(t.settings.Rate, t.settings.Anneal/float64(epoch)) // eq. 45
	} else if t.settings.Cools {
		at.Rate *= t.progress.rate(epoch)
	}
	if t.settings.Shrinks {
		at.Shrink = t.progress.shrink()
	}
	return at
}

// Epoch takes the next epoch.
func (t *Trainer[T]) Epoch(at Controls) error {
	if rows := t.problem.rows; t.problem.noisy {
		copy(rows.Inputs.Data, t.task.Train.Inputs.Data)
		copy(rows.Targets.Data, t.task.Train.Targets.Data)
		t.task.Corrupt(rows, at)
	}
	outcome := t.optimizer.epoch(at)
	if t.settings.Method == LM {
		t.progress.damping = outcome.damping
	}
	t.progress.converged = outcome.converged && !t.problem.noisy

	point, train, watched := t.measure(at)
	if sum := point.SSE + train.loss + watched.loss + float64(kernel.Dot(t.optimizer.model(), t.optimizer.model())); math.IsNaN(sum) || math.IsInf(sum, 0) {
		return Divergence{at.Epoch}
	}
	if rater, ok := t.optimizer.(effectiveRater); ok && t.settings.EffectiveRate {
		point.EffectiveRate = at.Rate * rater.leastGain()
	}
	t.Curve = append(t.Curve, point)
	t.judge(point, train, watched)
	return nil
}

// measure gives the model's errors on the probe, and on the rows that choose the best epoch.
func (t *Trainer[T]) measure(at Controls) (point Point, train, watched errorSums) {
	train = t.problem.measure(t.probe, t.optimizer.model())
	point = Point{Controls: at, SSE: train.sse, ValidationError: math.NaN()}
	if !t.validates() {
		return point, train, train
	}
	if t.probe.Len() < t.task.Train.Len() {
		point.SSE *= t.task.Train.total() / train.rows
	}
	watched = t.scout.take(t)
	point.ValidationError = t.problem.error(watched)
	return point, train, watched
}

// Latest is the last Point of the curve, or that of the starting weights before the first epoch.
func (t *Trainer[T]) Latest() Point {
	if len(t.Curve) > 0 {
		return t.Curve[len(t.Curve)-1]
	}
	point, _, _ := t.measure(Controls{})
	return point
}

func (t *Trainer[T]) judge(point Point, train, watched errorSums) {
	p, err := &t.progress, point.SSE
	if t.validates() {
		err = point.ValidationError
	}
	// Shares of wrong classes often tie, and then the loss decides.
	if err < p.bestError || err == p.bestError && watched.loss < p.bestLoss {
		p.bestEpoch, p.bestError, p.bestLoss = point.Epoch, err, watched.loss
		if t.validates() {
			copy(t.best, t.optimizer.model())
		}
	}
	p.reached = err <= t.settings.StopAt
	if t.task.Units != nil {
		p.noiseLevel = 2 * watched.loss / watched.rows / float64(len(t.task.Units))
	}
	p.observe(point.Epoch, reading{err, watched.loss / watched.rows, train.loss / train.rows, train.sse / train.rows})
}

// Share is how much of the work is done, at a guess if training ends by itself.
func (t *Trainer[T]) Share() float64 { return float64(len(t.Curve)) / float64(t.lastEpoch()) }

// Finished reports whether training must end.
func (t *Trainer[T]) Finished() bool {
	return t.progress.reached || t.progress.converged || len(t.Curve) >= t.lastEpoch()
}

// Stalled reports whether training has stopped making progress, and is not bound to a number of epochs.
func (t *Trainer[T]) Stalled() bool { return t.progress.stalled }

// A Result is the model that training keeps: the best on the validation rows, or without any the last.
type Result struct {
	Weights   []float64
	BestEpoch int
	SSE       float64
	Reached   bool // whether StopAt was met
}

// Result measures the kept model on all training rows, and puts that figure in the curve.
func (t *Trainer[T]) Result() Result {
	kept, epoch := t.optimizer.model(), len(t.Curve)
	if t.validates() {
		kept, epoch = t.best, t.progress.bestEpoch
	}
	r := Result{Weights: make([]float64, len(kept)), BestEpoch: t.progress.bestEpoch, Reached: t.progress.reached}
	kernel.Convert(r.Weights, kept)
	if epoch > 0 && t.probe.Len() == t.task.Train.Len() {
		r.SSE = t.Curve[epoch-1].SSE
	} else if r.SSE = t.problem.measure(t.task.Train, kept).sse; epoch > 0 {
		t.Curve[epoch-1].SSE = r.SSE
	}
	return r
}

// pause ends a long epoch early once the goal is met, or the caller has given up.
func (t *Trainer[T]) pause() bool {
	if t.Abandon != nil && t.Abandon() {
		return true
	}
	return t.settings.Method.Batched() && t.settings.StopAt != Unset && t.validates() && t.scout.sights(t)
}
