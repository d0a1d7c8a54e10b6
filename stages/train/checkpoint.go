package train

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"time"

	"github.com/ngpipe/ngpipe/stages/internal/optim"
	"github.com/ngpipe/ngpipe/stages/kernel"
)

// A checkpoint is a job's state between two epochs. It is stored under the node's key, which holds the kind's version.
type checkpoint struct {
	Plan    []optim.Controls // from the rehearsal, once that is over
	Trainer []byte
	Curve   []optim.Point
	Calls   []call
	Seconds []float64
}

// load gives an empty checkpoint if there is none to use.
func (j *job) load() (c checkpoint) {
	if stored := j.node.Checkpoint().Load(); stored == nil || gob.NewDecoder(bytes.NewReader(stored)).Decode(&c) != nil {
		return checkpoint{}
	}
	return c
}

func save[T kernel.Float](j *job, t *optim.Trainer[T], h *hooks) error {
	c := checkpoint{Plan: j.settings.Plan, Trainer: t.Save(), Curve: t.Curve, Seconds: j.seconds}
	if h != nil {
		c.Calls = h.calls
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(c); err != nil {
		return err
	}
	return j.node.Checkpoint().Save(encoded.Bytes())
}

// resume leaves a Trainer at its start if the checkpoint is empty.
func resume[T kernel.Float](j *job, t *optim.Trainer[T], c checkpoint, h *hooks) error {
	if len(c.Curve) == 0 {
		return nil
	}
	t.Restore(c.Trainer, c.Curve)
	j.seconds, j.began = c.Seconds, time.Now().Add(-time.Duration(c.Seconds[len(c.Seconds)-1]*float64(time.Second)))
	if h != nil {
		if err := h.replay(c.Calls); err != nil {
			return err
		}
	}
	fmt.Fprintf(j.node.Log(), "resumed after epoch %d\n", len(c.Curve))
	return nil
}
