package optim

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A Task is a network and the rows that it should learn.
type Task[T kernel.Float] struct {
	Net               mlp.Network
	Train, Validation Rows[T]
	Units             []float64 // the size of each output's unit in its target's own; nil for classes
	// Reach, if set, is how far each weight must move to change an output by about 1. LM damps each to suit.
	Reach []float64
	// Corrupt, if set, adds an epoch's noise to a copy of the training rows.
	Corrupt func(rows Rows[T], at Controls)
}

// Settings say how to train. Those that the method lacks are ignored.
type Settings struct {
	Method    Method
	Form      Form
	Rate      float64 // η₀
	Anneal    float64 // τ of the rate min(η₀, τ/epoch); 0 for none
	Cools     bool    // whether the rate falls as progress does, unless it is annealed
	Prior     float64
	Shrinks   bool    // whether EKFAC, and LM after it, add a prior that they adapt
	Damping   float64 // for LM, the first
	Batch     int
	Epochs    int     // exactly this many, unless Unset
	Patience  int     // epochs without progress that end training, or 0 to choose
	StopAt    float64 // or Unset
	HandsOver bool    // whether LM may go on from where EKFAC has come to
	Seed      uint64  // of the batches
	// Plan, if set, gives each epoch's controls, and training stalls at its end.
	Plan []Controls
}

// Unset marks a setting that is left open.
const Unset = -1

// Controls are what a caller may change from epoch to epoch.
type Controls struct {
	Epoch                       int
	Method                      Method
	Rate, Damping, BitErrorRate float64
	Shrink                      float64 // the strength of the adaptive prior
}

// A Point is the record of one epoch.
type Point struct {
	Controls
	SSE, ValidationError, EffectiveRate float64
}

// A Divergence is the error for weights or errors that have grown beyond use.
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
	start     []float64
	best      []T
	progress  progress
}

// progress is the Trainer's own state, in a form that a checkpoint can copy.
type progress struct {
	schedule
	damping             float64
	handedOver          int // the epoch after which LM took over, if it has
	bestEpoch           int
	bestError, bestLoss float64
	trainVariance       float64 // of an output's errors
	reached, converged  bool
}

// probeRows is how many of a table's rows an error is estimated from, where measuring all would slow training down.
func probeRows(rows int) int {
	if rows <= 2048 {
		return rows
	}
	return min(max(rows/8, 1024), 4096)
}

// NewFullBatch makes a Trainer for a method that is not Batched. It starts from a copy of the weights.
func NewFullBatch(task Task[float64], s Settings, weights []float64, c *crew.Crew) *Trainer[float64] {
	t := newTrainer(task, s, weights, c, 1)
	switch f := newFullBatch(&t.problem, slices.Clone(weights)); s.Method {
	case SNGL:
		t.optimizer = newSNGL(f)
	case ANGL:
		t.optimizer = newANGL(f, s.Form)
	case LM:
		t.optimizer = newLM(f, task.Reach)
	case LBFGS:
		t.optimizer = newLBFGS(f)
	default:
		t.optimizer = &ogl{f}
	}
	return t
}

// NewBatched makes a Trainer for a Batched method. It starts from a copy of the weights.
func NewBatched[T kernel.Float](task Task[T], s Settings, weights []float64, c *crew.Crew) *Trainer[T] {
	t := newTrainer(task, s, weights, c, batchesOf(task.Train.Len(), s.Batch))
	t.optimizer = newMinibatch(&t.problem, slices.Clone(t.best), s)
	if t.validates() {
		t.probe = task.Train.sample(probeRows(task.Train.Len()))
	}
	return t
}

func newTrainer[T kernel.Float](task Task[T], s Settings, weights []float64, c *crew.Crew, stepsPerEpoch int) *Trainer[T] {
	t := &Trainer[T]{task: task, settings: s, start: weights, probe: task.Train, best: make([]T, len(weights))}
	kernel.Convert(t.best, weights)
	t.problem = problem[T]{&meter[T]{team: newTeam[T](task.Net, c), units: task.Units}, task.Train, task.Corrupt != nil, s.Prior, t.pause}
	if rows := &t.problem.rows; t.problem.noisy {
		rows.Inputs.Data, rows.Targets.Data = slices.Clone(rows.Inputs.Data), slices.Clone(rows.Targets.Data)
	}
	trivial := t.problem.trivialSSE(task.Train.sample(512))
	t.progress = progress{schedule: newSchedule(s, stepsPerEpoch, trivial), damping: s.Damping, bestError: math.Inf(1)}
	return t
}

// lastEpoch is where training ends at the latest. Where that is left open, it bounds the work.
func (t *Trainer[T]) lastEpoch() int {
	if t.settings.Epochs != Unset {
		return t.settings.Epochs
	}
	work := t.batchWork()
	if t.settings.Method == LM || t.settings.Method == ANGL && t.settings.Form == Jacobian {
		work += lmWork(t.task.Net, t.task.Train.Len())
	}
	return t.progress.handedOver + len(t.settings.Plan) + int(min(max(4e12/work, 200), 100_000))
}

func (t *Trainer[T]) validates() bool { return t.task.Validation.Len() > 0 }

// Propose gives the controls that the settings call for in the next epoch, but for the BitErrorRate.
func (t *Trainer[T]) Propose() Controls {
	epoch := len(t.Curve) + 1
	if plan := t.settings.Plan; plan != nil {
		at := plan[min(epoch, len(plan))-1]
		at.Epoch = epoch
		return at
	}
	at := Controls{Epoch: epoch, Method: t.settings.Method, Rate: t.settings.Rate, Damping: t.progress.damping}
	if t.progress.handedOver > 0 {
		at.Method = LM
	}
	if t.settings.Anneal > 0 {
		at.Rate = min(t.settings.Rate, t.settings.Anneal/float64(epoch)) // eq. 45
	} else if t.settings.Cools {
		at.Rate *= t.progress.rate(epoch)
		if at.Method == SNGL && t.task.Units != nil && epoch > 1 {
			// Its Fisher matrix shrinks with the squared errors, so its steps would grow until they diverged.
			at.Rate *= min(1, 5*(t.progress.trainVariance+at.Damping))
		}
	}
	if t.settings.Shrinks {
		at.Shrink = t.progress.shrink()
	}
	return at
}

// Epoch takes the next epoch.
func (t *Trainer[T]) Epoch(at Controls) error {
	if at.Method != t.settings.Method {
		t.handOver()
	}
	if rows := t.problem.rows; t.problem.noisy {
		copy(rows.Inputs.Data, t.task.Train.Inputs.Data)
		copy(rows.Targets.Data, t.task.Train.Targets.Data)
		t.task.Corrupt(rows, at)
	}
	outcome := outcome{converged: true, damping: at.Damping}
	if !t.progress.converged {
		outcome = t.optimizer.epoch(at)
	}
	if t.settings.Method == LM {
		t.progress.damping = outcome.damping
	}
	t.progress.converged = outcome.converged && !t.problem.noisy && at.Shrink == 0 // noise and the adaptive prior move the optimum

	point, train, watched := t.measure(at)
	if t.diverged(train) {
		return Divergence{at.Epoch}
	}
	if !(point.SSE+watched.loss+watched.sse <= math.MaxFloat64) {
		return errors.New("the squared errors overflow: a target, or a value in a validation row, is too large, so give its column in a larger unit")
	}
	t.Curve = append(t.Curve, point)
	t.judge(point, train, watched)
	return nil
}

// MeasureEffectiveRate adds that to the last Point, for a method that has one. Call it after every epoch, or never.
func (t *Trainer[T]) MeasureEffectiveRate() {
	if rater, ok := t.optimizer.(effectiveRater); ok {
		last := &t.Curve[len(t.Curve)-1]
		last.EffectiveRate = last.Rate * rater.leastGain()
	}
}

// diverged reports numbers that are not finite, or a loss that has grown a millionfold.
func (t *Trainer[T]) diverged(train errorSums) bool {
	const far = 1e6
	if weights := t.optimizer.model(); !(train.loss+float64(kernel.Dot(weights, weights)) <= math.MaxFloat64) {
		return true
	}
	return train.loss > far*train.rows && train.loss > far*t.measureStart(t.probe).loss
}

func (t *Trainer[T]) measureStart(rows Rows[T]) errorSums {
	start := make([]T, len(t.start))
	kernel.Convert(start, t.start)
	return t.problem.measure(rows, start)
}

// Ruined gives a Divergence if the kept model's SSE is twice that of both the starting weights and the
// targets' mean. Steps that shrink as the errors grow, and bounded outputs, keep such a run finite.
func (t *Trainer[T]) Ruined(r Result) error {
	bound := 2 * t.progress.trivialSSE * t.task.Train.total()
	if len(t.Curve) < 10 || r.SSE <= bound {
		return nil
	}
	if bound = max(bound, 2*t.measureStart(t.task.Train).sse); r.SSE <= bound {
		return nil
	}
	return Divergence{1 + max(0, slices.IndexFunc(t.Curve, func(p Point) bool { return p.SSE > bound }))}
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
		half := float64(len(t.task.Units)) / 2
		p.noiseLevel, p.trainVariance = watched.loss/watched.rows/half, train.loss/train.rows/half
	}
	p.observe(point.Epoch, reading{err, watched.loss / watched.rows, train.loss / train.rows, train.sse / train.rows})
	if p.handedOver == 0 && t.dueForLM(watched) {
		p.handedOver, p.damping = point.Epoch, 1e-4*train.rows
		p.suitLM()
	}
}

// Share is how much of the work is done, at a guess if training ends by itself.
func (t *Trainer[T]) Share() float64 { return float64(len(t.Curve)) / float64(t.lastEpoch()) }

// Finished reports whether training must end.
func (t *Trainer[T]) Finished() bool {
	return t.progress.reached || len(t.Curve) >= t.lastEpoch()
}

// Stalled reports whether training has stopped making progress, and is not bound to a number of epochs.
func (t *Trainer[T]) Stalled() bool {
	if t.settings.Plan != nil {
		return len(t.Curve) >= len(t.settings.Plan)
	}
	return t.progress.stalled || t.progress.converged && t.settings.Epochs == Unset
}

// A Result is the model that training keeps: the best on the validation rows, or without any the last.
type Result struct {
	Weights   []float64
	BestEpoch int
	SSE       float64
	Reached   bool // whether StopAt was met
}

// Result measures the kept model on all training rows, and corrects a curve of estimates by that figure.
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
		if estimate := t.Curve[epoch-1].SSE; estimate > 0 {
			for i := range t.Curve {
				t.Curve[i].SSE *= r.SSE / estimate
			}
		}
		t.Curve[epoch-1].SSE = r.SSE
	}
	return r
}

// pause ends a long epoch early once the goal is met, or the caller has given up.
func (t *Trainer[T]) pause() bool {
	return t.abandoned() || t.settings.Method.Batched() && t.settings.StopAt != Unset && t.validates() && t.scout.sights(t)
}

func (t *Trainer[T]) abandoned() bool { return t.Abandon != nil && t.Abandon() }
