package auto

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
)

// A Trainer is a [learn.Trainer] with a schedule. It answers each stall with a firmer prior if the model
// is overfitting, and else with a lower rate, for the settings that follow its advice.
type Trainer[T kernel.Float] struct {
	*learn.Trainer[T]
	task    learn.Task[T]
	choice  Choice
	steps   int     // in an epoch of the first method
	meanSSE float64 // of the outputs

	cooling, shrink float64
	variance        float64
	// plan is what this Trainer has done if it rehearses, and what it is to do if it follows a rehearsal.
	plan       Plan
	follows    bool
	handedOver int
}

// A Plan is the course of a rehearsal up to its best epoch.
type Plan struct {
	Controls []learn.Controls // as they were proposed, before any hook
	HandOver int              // the epoch after which LM took over, or 0
}

// Checkpoint keeps the plan.
func (p *Plan) Checkpoint(s *learn.State) {
	learn.List(s, &p.Controls, (*learn.Controls).Checkpoint)
	s.Ints(&p.HandOver)
}

// NewTrainer makes a Trainer, which starts from a copy of the weights.
func NewTrainer[T kernel.Float](task learn.Task[T], c Choice, weights []float64, crew *learn.Crew) *Trainer[T] {
	t := &Trainer[T]{
		Trainer: learn.NewTrainer(task, c.Method, c.Settings, c.Stopping, weights, crew), task: task, choice: c,
		cooling: 1, shrink: tuned.firstShrink, variance: tuned.classVariance,
	}
	t.steps = t.Problem().Steps()
	if c.HandsOver {
		t.meanSSE = learn.MeanSSE(task.Train, nil)
	}
	return t
}

// Plan gives the course of a rehearsal that has ended.
func (t *Trainer[T]) Plan() Plan { return Plan{t.plan.Controls[:t.BestEpoch()], t.handedOver} }

// Follow makes a new Trainer repeat a rehearsal's course, and stall at its end.
func (t *Trainer[T]) Follow(plan Plan) { t.plan, t.follows = plan, true }

// HandedOver is the epoch after which LM took over, or 0 if it has taken no epoch.
func (t *Trainer[T]) HandedOver() int {
	if t.handedOver == len(t.Curve) {
		return 0
	}
	return t.handedOver
}

// Propose gives the controls that the settings call for in the next epoch, but for the BitErrorRate.
func (t *Trainer[T]) Propose() learn.Controls {
	epoch, s := len(t.Curve)+1, &t.choice.Settings
	if t.follows {
		at := t.plan.Controls[min(epoch, len(t.plan.Controls))-1]
		at.Epoch = epoch
		return at
	}
	at := learn.Controls{Epoch: epoch, Rate: s.Rate, Damping: s.Damping}
	if s.Anneal > 0 {
		at.Rate = min(s.Rate, s.Anneal/float64(epoch)) // eq. 45 of Bastian, Gunther and Moon
	} else if s.Cools {
		steps := float64(epoch-1) * float64(t.steps)
		at.Rate *= t.cooling / math.Sqrt(1+steps/tuned.coolingSteps)
	}
	if s.Shrinks {
		at.Shrink = t.shrink * t.variance // in proportion to the errors' variance, as in a Bayesian fit
		if t.choice.Ramps {
			at.Shrink *= tuned.rampsShrink
		}
	}
	return t.Adapt(at)
}

// Epoch takes the next epoch, with what Propose gave or with other controls.
func (t *Trainer[T]) Epoch(at learn.Controls) error {
	if t.choice.Rehearses && !t.follows {
		t.plan.Controls = append(t.plan.Controls, t.Propose())
	}
	if err := t.Trainer.Epoch(at); err != nil {
		return err
	}
	t.answer(t.Reading())
	if t.handedOver == 0 && t.dueForLM() {
		t.handedOver, t.shrink = len(t.Curve), tuned.handOverShrink
		t.handOver()
	}
	return nil
}

func (t *Trainer[T]) answer(last learn.Reading) {
	if t.task.Units != nil {
		t.variance = last.Variance
	}
	switch last.Stall {
	case learn.NewRound:
		t.cooling, t.shrink = 1, tuned.firstShrink
	case learn.Overfitting:
		t.cooling = max(tuned.overfitCooling*t.cooling, tuned.leastCooling)
		t.shrink = min(tuned.overfitShrink*t.shrink, tuned.mostShrink)
	case learn.Stuck:
		t.cooling = max(tuned.stuckCooling*t.cooling, tuned.leastCooling)
	}
}

// dueForLM reports whether LM should go on from EKFAC's weights. On a target with little noise, batches creep where LM converges.
func (t *Trainer[T]) dueForLM() bool {
	if t.follows {
		return len(t.Curve) == t.plan.HandOver && t.plan.HandOver < len(t.plan.Controls)
	}
	if !t.choice.HandsOver || !t.choice.Settings.Shrinks || t.task.Validation == nil || t.Finished() {
		return false
	}
	net, rows := t.task.Net, t.task.Train.Len()
	work, spent := learn.FisherWork(net, rows), float64(len(t.Curve))*learn.EpochWork(net, rows)
	quiet := t.variance*float64(net.Output().Units) < tuned.handOverVariance*t.meanSSE
	return quiet && work < tuned.cheapWork && spent > tuned.handOverWait*work
}

func (t *Trainer[T]) handOver() {
	t.Switch(methods.LM, learn.Settings{Prior: t.choice.Settings.Prior, Damping: tuned.handOverDamping * t.Reading().TrainCount})
}

// Finished reports whether training must end. A plan is followed to its end, however much work that is.
func (t *Trainer[T]) Finished() bool {
	return t.Trainer.Finished() && !(t.follows && len(t.Curve) < len(t.plan.Controls))
}

// Stalled reports whether training has stopped making progress, or has come to the end of its plan.
func (t *Trainer[T]) Stalled() bool {
	if t.follows {
		return len(t.Curve) >= len(t.plan.Controls)
	}
	return t.Trainer.Stalled()
}

// Checkpoint keeps the Trainer between two epochs, but not a plan that it follows.
func (t *Trainer[T]) Checkpoint(s *learn.State) {
	s.Floats(&t.cooling, &t.shrink, &t.variance)
	s.Ints(&t.handedOver)
	if s.Loading() && t.handedOver > 0 {
		t.handOver()
	}
	if !t.follows {
		t.plan.Checkpoint(s)
	}
	t.Trainer.Checkpoint(s)
}
