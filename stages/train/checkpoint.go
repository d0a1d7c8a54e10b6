package train

import (
	"errors"
	"fmt"
	"time"

	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/auto"
	"github.com/ngpipe/ngpipe/stages/train/internal/scripted"
)

// A checkpoint is a job's state between two epochs. It is stored under a key that holds the versions of the kind and the method.
type checkpoint struct {
	plan    auto.Plan
	session []byte
}

func (c *checkpoint) checkpoint(s *learn.State) {
	c.plan.Checkpoint(s)
	s.Bytes(&c.session)
}

// load gives an empty checkpoint if there is none to use.
func (j *job) load() (c checkpoint) {
	if stored := j.node.Checkpoint().Load(); stored == nil || learn.Load(stored, c.checkpoint) != nil {
		return checkpoint{}
	}
	return c
}

func (s *session[T]) checkpoint(state *learn.State) {
	s.trainer.Checkpoint(state)
	state.Bools(&s.stopped)
	learn.Series(state, &s.seconds)
	learn.List(state, &s.measured, (*measuredColumn).checkpoint)
	for i := range s.records {
		s.records[i].checkpoint(state)
	}
	if s.script != nil {
		s.script.Checkpoint(state)
	} else if s.hooks != nil {
		s.hooks.checkpoint(state)
	}
}

// encode gives nil if no checkpoint could hold the session.
func (s *session[T]) encode() (_ []byte, err error) {
	c := checkpoint{plan: s.plan}
	if len(s.trainer.Curve) > 0 && !s.unsaveable {
		c.session, err = learn.Save(s.checkpoint)
	}
	if errors.Is(err, scripted.ErrUnsaveable) {
		fmt.Fprintln(s.node.Log(), err)
		s.unsaveable, err = true, nil
	}
	if s.unsaveable || err != nil {
		return nil, err
	}
	return learn.Save(c.checkpoint)
}

func (s *session[T]) save() error {
	encoded, err := s.encode()
	if encoded == nil {
		return err
	}
	return s.node.Checkpoint().Save(encoded)
}

func (s *session[T]) resume(saved []byte) error {
	if err := learn.Load(saved, s.checkpoint); err != nil {
		return err
	}
	s.controls = s.last().Controls
	s.began = time.Now().Add(-time.Duration(s.seconds[len(s.seconds)-1] * float64(time.Second)))
	fmt.Fprintf(s.node.Log(), "resumed after epoch %d\n", len(s.trainer.Curve))
	return nil
}
