package learn

import (
	"errors"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A Task is a network and the rows that it should learn.
type Task[T kernel.Float] struct {
	Net   mlp.Network
	Loss  Loss
	Train Rows[T]
	// Validation, if set, chooses the best epoch and tells progress.
	Validation Validator
	// Units is the size of each output's unit in its target's own. It is nil for classes.
	Units []float64
	// Reach, if set, is how far each weight must move to change an output by about 1.
	Reach []float64
	// Corrupt, if set, adds an epoch's noise to a copy of the training rows.
	Corrupt func(rows Rows[T], at Controls)
}

// A Point is the record of one epoch.
type Point struct {
	Controls
	// SSE is that of the clean training rows. For a large table in batches, with validation rows, it is estimated from a sample.
	SSE float64
	// These two are NaN without validation rows.
	ValidationError, ValidationCriterion float64
	EffectiveRate                        float64
}

// A Reading is what a schedule or a method may want to know of the last epoch.
type Reading struct {
	// Variance is twice the mean loss of one output on the validation rows, or without any on the training rows.
	// For the squared loss that is the errors' variance. TrainVariance is the same on the training rows.
	Variance, TrainVariance float64
	// TrainCount is the summed counts of the training rows that were measured.
	TrainCount float64
	Stall      Stall
}

// A Trainer runs an Optimizer an epoch at a time. It serves one goroutine.
type Trainer[T kernel.Float] struct {
	// Curve has a Point for each epoch so far.
	Curve []Point
	// Abandon, if set, is asked now and then within a long epoch. Once it says true the Trainer is of no more use.
	Abandon func() bool

	task      Task[T]
	stop      Stopping
	start     []float64
	problem   *Problem[T]
	optimizer Optimizer[T]
	lastEpoch int
	measured  Rows[T]   // the training rows on which the curve's SSE is measured
	current   []float64 // memory for Weights
	watch     goalWatch
	watchErr  error

	progress           progress
	reading            Reading
	best               best
	reached, converged bool
}

// NewTrainer makes a Trainer, which starts from a copy of the weights.
func NewTrainer[T kernel.Float](task Task[T], m Method, s Settings, stop Stopping, weights []float64, c *Crew) *Trainer[T] {
	t := &Trainer[T]{
		task: task, stop: stop, start: weights, measured: task.Train, current: make([]float64, len(weights)),
		watch:    goalWatch{rows: task.Validation, goal: stop.Goal},
		progress: newProgress(stop, MeanSSE(task.Train, task.Units), s.Batch > 0, task.Validation != nil && task.Units == nil),
		best:     best{criterion: math.Inf(1)},
	}
	t.problem = &Problem[T]{
		Meter: NewMeter(NewPasses[T](task.Net, c), task.Loss, task.Units),
		Rows:  task.Train, Noisy: task.Corrupt != nil, HasGoal: stop.Goal != Unset, Reach: task.Reach, Pause: t.pause,
	}
	if rows := &t.problem.Rows; t.problem.Noisy {
		rows.Inputs.Data, rows.Targets.Data = slices.Clone(rows.Inputs.Data), slices.Clone(rows.Targets.Data)
	}
	if t.validates() {
		t.best.weights = slices.Clone(weights)
		if s.Batch > 0 {
			t.measured = task.Train.Sample(sampleRows(task.Train.Len()))
		}
	}
	t.use(m, s, weights)
	return t
}

// Switch goes on from the current weights with another method, for which stalls are counted anew.
func (t *Trainer[T]) Switch(m Method, s Settings) { t.use(m, s, t.Weights()) }

// Where no number of epochs is given, a method takes as many as workLimit multiplications allow, within these bounds.
const (
	workLimit               = 4e12
	leastEpochs, mostEpochs = 200, 100_000
)

func (t *Trainer[T]) use(m Method, s Settings, weights []float64) {
	t.problem.Settings = s
	t.optimizer = newOptimizer(m, t.problem, t.task.Loss, weights)
	t.progress.suit(m, t.problem.Steps(), t.problem.HasGoal)
	t.converged = false
	t.lastEpoch = t.stop.Epochs
	if t.lastEpoch == Unset {
		work := EpochWork(t.task.Net, t.task.Train.Len())
		if m.Work != nil {
			work += m.Work(t.task.Net, t.task.Train.Len(), s)
		}
		t.lastEpoch = len(t.Curve) + int(min(max(workLimit/work, leastEpochs), mostEpochs))
	}
}

func (t *Trainer[T]) validates() bool { return t.task.Validation != nil }

// Problem gives what the Optimizer works on.
func (t *Trainer[T]) Problem() *Problem[T] { return t.problem }

// Weights gives the current model's weights, which last until the next call or epoch.
func (t *Trainer[T]) Weights() []float64 {
	kernel.Convert(t.current, t.optimizer.Weights())
	return t.current
}

// Reading tells of the last epoch.
func (t *Trainer[T]) Reading() Reading { return t.reading }

// Adapt applies the method's own rule, if it has one, to the controls proposed for the next epoch.
func (t *Trainer[T]) Adapt(proposed Controls) Controls {
	if adapter, ok := t.optimizer.(Adapter); ok {
		return adapter.Adapt(proposed, t.reading)
	}
	return proposed
}

// Epoch takes the next epoch.
func (t *Trainer[T]) Epoch(at Controls) error {
	if err := t.step(at); err != nil {
		return err
	}
	train := t.problem.Measure(t.optimizer.Weights(), t.measured)
	if t.diverged(train) {
		return Divergence{Epoch: at.Epoch}
	}
	point, watched, err := t.point(at, train)
	if err != nil {
		return err
	}
	t.Curve = append(t.Curve, point)
	t.judge(train, watched)
	return nil
}

func (t *Trainer[T]) step(at Controls) error {
	if rows := t.problem.Rows; t.problem.Noisy {
		copy(rows.Inputs.Data, t.task.Train.Inputs.Data)
		copy(rows.Targets.Data, t.task.Train.Targets.Data)
		t.task.Corrupt(rows, at)
	}
	if t.converged {
		return nil
	}
	converged, err := t.optimizer.Epoch(at)
	t.converged = converged && !t.problem.Noisy && at.Shrink == 0 // noise and the adaptive prior move the optimum
	return err
}

// pause ends a long epoch early once the goal is met, or the caller has given up.
func (t *Trainer[T]) pause() bool {
	if t.Abandon != nil && t.Abandon() {
		return true
	}
	if t.problem.Batch > 0 && t.problem.HasGoal && t.validates() && t.watch.due() {
		t.watchErr = t.watch.look(t.Weights())
	}
	return t.watch.met || t.watchErr != nil
}

var errOverflow = errors.New("the squared errors overflow: a target, or a value in a validation row, is too large, so give its column in a larger unit")

// point completes the measurement of the current weights. Without validation rows, the training rows are the watched ones.
func (t *Trainer[T]) point(at Controls, train Errors) (point Point, watched Validation, err error) {
	point = Point{Controls: at, SSE: train.SSE, ValidationError: math.NaN(), ValidationCriterion: math.NaN()}
	if t.measured.Len() < t.task.Train.Len() {
		point.SSE *= t.task.Train.Total() / train.Count
	}
	switch {
	case !t.validates():
		watched = Validation{Error: train.SSE, Criterion: train.SSE, Loss: train.Loss / train.Count}
	case t.watch.met || t.watchErr != nil:
		watched, err, t.watch.met = t.watch.found, t.watchErr, false
	default:
		watched, err = t.task.Validation.Validate(t.Weights())
	}
	if t.validates() {
		point.ValidationError, point.ValidationCriterion = watched.Error, watched.Criterion
	}
	if err == nil && !(point.SSE+watched.Loss+watched.Error <= math.MaxFloat64) {
		err = errOverflow
	}
	return point, watched, err
}

// Latest is the last Point of the curve, or that of the starting weights before the first epoch.
func (t *Trainer[T]) Latest() (Point, error) {
	if len(t.Curve) > 0 {
		return t.Curve[len(t.Curve)-1], nil
	}
	point, _, err := t.point(Controls{}, t.problem.Measure(t.optimizer.Weights(), t.measured))
	return point, err
}

func (t *Trainer[T]) judge(train Errors, watched Validation) {
	epoch, criterion := len(t.Curve), watched.Criterion
	if t.problem.HasGoal {
		criterion = watched.Error
	}
	// Shares of wrong classes often tie, and then the loss decides.
	if b := &t.best; criterion < b.criterion || criterion == b.criterion && watched.Loss < b.loss {
		b.epoch, b.criterion, b.loss = epoch, criterion, watched.Loss
		kernel.Convert(b.weights, t.optimizer.Weights())
	}
	t.reached = watched.Error <= t.stop.Goal
	trainLoss, half := train.Loss/train.Count, float64(t.task.Net.Output().Units)/2
	t.reading = Reading{
		Variance: watched.Loss / half, TrainVariance: trainLoss / half, TrainCount: train.Count,
		Stall: t.progress.observe(epoch, standing{criterion, watched.Loss, trainLoss, train.SSE / train.Count}),
	}
}

// MeasureEffectiveRate adds that to the last Point, for a method that has one. Call it after every epoch, or never.
func (t *Trainer[T]) MeasureEffectiveRate() {
	if rater, ok := t.optimizer.(EffectiveRater); ok {
		last := &t.Curve[len(t.Curve)-1]
		last.EffectiveRate = last.Rate * rater.LeastGain()
	}
}

// Share is how much of the work is done, at a guess if training ends by itself.
func (t *Trainer[T]) Share() float64 { return min(float64(len(t.Curve))/float64(t.lastEpoch), 1) }

// Finished reports whether training must end, since the goal is met or the epochs are spent.
func (t *Trainer[T]) Finished() bool { return t.reached || len(t.Curve) >= t.lastEpoch }

// Stalled reports whether training has stopped making progress, and is not bound to a number of epochs.
func (t *Trainer[T]) Stalled() bool {
	return t.progress.stalled || t.converged && t.stop.Epochs == Unset
}

// Checkpoint keeps the Trainer between two epochs. One that loads must have been made alike, and have made the same
// Switch. Only its number of epochs may be another, as long as both have one.
func (t *Trainer[T]) Checkpoint(s *State) {
	checkpointCurve(s, &t.Curve)
	t.optimizer.Checkpoint(s)
	t.progress.checkpoint(s)
	Vectors(s, t.best.weights)
	s.Floats(&t.best.criterion, &t.best.loss, &t.watch.excess, &t.reading.Variance, &t.reading.TrainVariance, &t.reading.TrainCount)
	s.Ints(&t.best.epoch, &t.watch.pauses, &t.watch.next, (*int)(&t.reading.Stall))
	s.Bools(&t.reached, &t.converged, &t.watch.excessKnown)
	if t.stop.Epochs == Unset {
		s.Ints(&t.lastEpoch)
	}
}
