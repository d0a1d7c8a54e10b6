package train

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/auto"
)

// A session trains from the first epoch to the last. A job has one, or two if it rehearses.
type session[T kernel.Float] struct {
	*job
	trainer *auto.Trainer[T]
	plan    auto.Plan // from the rehearsal, once that is over
	hooks   *hooks    // nil without any
	seconds []float64 // since the job began, at the end of each epoch
	stopped bool      // for want of progress, or because a hook said so
	// controls are those of the last epoch that was begun.
	controls learn.Controls
}

// newSession makes a session, which goes on from a checkpoint unless that is empty.
func newSession[T kernel.Float](j *job, train, validation data.Rows, saved checkpoint) (*session[T], error) {
	task, err := newTask[T](j, train, validation)
	if err != nil {
		return nil, err
	}
	s := &session[T]{job: j, trainer: auto.NewTrainer(task, j.choice, j.start, &j.crew), plan: saved.plan}
	if s.plan.Controls != nil {
		s.trainer.Follow(s.plan)
	}
	s.hooks = newHooks(j.node, j.data.Validation.Len() > 0)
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
	s.stopped = s.trainer.Stalled()
	if s.hooks != nil {
		if s.stopped, err = s.hooks.after(s.last(), s.stopped); err != nil {
			return err
		}
	}
	spent := time.Since(s.began)
	s.seconds = append(s.seconds, spent.Seconds())
	if s.effectiveRate {
		s.trainer.MeasureEffectiveRate()
		s.began = time.Now().Add(-spent) // it is no part of the method, and so off the clock
	}
	return nil
}

func (s *session[T]) last() learn.Point { return s.trainer.Curve[len(s.trainer.Curve)-1] }

func (s *session[T]) describe() string {
	p := s.last()
	if math.IsNaN(p.ValidationError) {
		return fmt.Sprintf("epoch %d, sse %.4g", p.Epoch, p.SSE)
	}
	return fmt.Sprintf("epoch %d, validation error %.4g", p.Epoch, p.ValidationError)
}
