package train

import (
	"fmt"
	"time"

	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/auto"
)

// A checkpoint is a job's state between two epochs. It is stored under the node's key, which holds the versions of the kind and the method.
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
	learn.List(state, &s.seconds, func(seconds *float64, state *learn.State) { state.Floats(seconds) })
	if s.hooks != nil {
		s.hooks.checkpoint(state)
	}
}

func (s *session[T]) save() (err error) {
	c := checkpoint{plan: s.plan}
	if len(s.trainer.Curve) > 0 {
		if c.session, err = learn.Save(s.checkpoint); err != nil {
			return err
		}
	}
	encoded, err := learn.Save(c.checkpoint)
	if err != nil {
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
