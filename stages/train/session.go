package train

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/auto"
	"github.com/ngpipe/ngpipe/stages/train/internal/scripted"
)

// A session trains from the first epoch to the last. A job has one, or two if it rehearses.
type session[T kernel.Float] struct {
	*job
	trainer *auto.Trainer[T]
	plan    auto.Plan        // from the rehearsal, once that is over
	hooks   *hooks           // nil without any that change the controls or the end
	script  *scripted.Script // nil without the hooks step and measure
	seconds []float64        // since the job began, at the end of each epoch
	stopped bool             // for want of progress, or because a hook said so
	// controls are those of the last epoch that was begun.
	controls learn.Controls

	observes bool // whether anything is measured beside the errors
	view     view
	records  []probeRecord
	measured []measuredColumn
	// unsaveable says that the script remembers what no checkpoint can hold.
	unsaveable bool
}

// newSession makes a session, which goes on from a checkpoint unless that is empty.
func newSession[T kernel.Float](j *job, train, validation rowSet, saved checkpoint) (*session[T], error) {
	task, err := newTask[T](j, train, validation)
	if err != nil {
		return nil, err
	}
	s := &session[T]{job: j, plan: saved.plan, view: view{net: j.net}}
	s.view.clean = sync.OnceValue(func() *learn.Problem[float64] {
		clean := s.trainer.Problem().Double(j.loss, task.Train)
		clean.Batch, clean.Pause = 0, func() bool { return false }
		return clean
	})
	s.view.score = sync.OnceValue(func() *learn.Score[float64] { return learn.NewScore(s.view.clean(), nil) })
	s.script = scripted.New(j.node, j.net, s.view.clean)
	s.hooks = newHooks(j.node, j.data.Validation.Len() > 0, s.script == nil)
	if isRehearsal := j.choice.Rehearses && s.plan.Controls == nil; !isRehearsal {
		s.records = newProbeRecords(j.probes)
		s.observes = j.effectiveRate || s.records != nil || j.node.Hook(scripted.MeasureHook) != nil
	}

	choice := j.choice
	if choice.Method.Name == scripted.Method.Name {
		choice.Method.New = s.script.NewOptimizer
	}
	s.trainer = auto.NewTrainer(task, choice, j.start, &j.crew)
	if s.plan.Controls != nil {
		s.trainer.Follow(s.plan)
	}
	if len(saved.session) > 0 {
		err = s.resume(saved.session)
	}
	return s, err
}

// run takes the epochs that are left.
func (s *session[T]) run(ctx context.Context) error {
	abandoned := false
	s.trainer.Abandon = func() bool {
		abandoned = ctx.Err() != nil
		return abandoned
	}
	detail := s.describe
	for !s.stopped && !s.trainer.Finished() {
		if ctx.Err() != nil || s.node.Checkpoint().Due() {
			if err := errors.Join(s.save(), ctx.Err()); err != nil {
				return err
			}
		}
		s.claimCores()
		err := s.epoch()
		if abandoned {
			return ctx.Err()
		}
		if err != nil {
			return s.advise(err, s.controls)
		}
		s.node.Progress(s.trainer.Share(), detail)
	}
	return nil
}

func (s *session[T]) epoch() (err error) {
	s.controls = s.trainer.Propose()
	s.controls.BitErrorRate = s.data.Noise.BitErrorRate
	if s.hooks != nil {
		last, err := s.trainer.Latest()
		if err != nil {
			return err
		}
		if s.controls, err = s.hooks.before(last, s.controls); err != nil {
			return err
		}
	}
	if err := s.trainer.Epoch(s.controls); err != nil {
		return err
	}
	spent := time.Since(s.began)
	s.seconds = append(s.seconds, spent.Seconds())
	if s.observes {
		if err := s.observe(); err != nil {
			return err
		}
		s.began = time.Now().Add(-spent) // that is no part of the method, and so off the clock
	}
	s.stopped = s.trainer.Stalled()
	if s.hooks != nil {
		s.stopped, err = s.hooks.after(s.last(), s.stopped)
	}
	return err
}

func (s *session[T]) observe() error {
	epoch := len(s.trainer.Curve)
	if s.effectiveRate {
		s.trainer.MeasureEffectiveRate()
	}
	for i := range s.records {
		if s.records[i].isDue(epoch) {
			s.records[i].add(epoch, &s.view, s.trainer.Weights())
		}
	}
	return s.script.Measure(epoch, s.trainer.Weights, s.addMeasured)
}

// recordProbes gives their tables, which end with the last epoch.
func (s *session[T]) recordProbes(out *pipeline.Output) {
	last := len(s.trainer.Curve)
	for _, r := range s.records {
		if last == 0 || !r.isDue(last) {
			r.add(last, &s.view, s.trainer.Weights())
		}
		out.Table(r.name, r.table())
	}
}

func (s *session[T]) last() learn.Point { return s.trainer.Curve[len(s.trainer.Curve)-1] }

func (s *session[T]) describe() string {
	p := s.last()
	if math.IsNaN(p.ValidationError) {
		return fmt.Sprintf("epoch %d, sse %.4g", p.Epoch, p.SSE)
	}
	return fmt.Sprintf("epoch %d, validation error %.4g", p.Epoch, p.ValidationError)
}
