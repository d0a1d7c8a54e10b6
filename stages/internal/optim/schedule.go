package optim

import "math"

type schedule struct {
	cooling, decay float64
	lastEpoch      int
	stalled        bool

	steps, since, stalls int
	err, loss, trainLoss float64
	adapts, open         bool
}

func newSchedule(s Settings, steps int) schedule {
	c := schedule{cooling: 1, lastEpoch: s.Epochs, steps: steps, err: math.Inf(1), loss: math.Inf(1), adapts: s.Method == EKFAC}
	if s.Epochs == Unset {
		c.lastEpoch, c.open = 100000, true
	}
	if c.adapts {
		c.decay = tune("wd", 0)
	}
	return c
}

func (c *schedule) observe(epoch int, err, loss, trainLoss float64) {
	tol := 1 - tune("tol", 0.002)
	if err < c.err*tol || loss < c.loss*tol {
		c.err, c.loss, c.since, c.stalls = min(c.err, err), min(c.loss, loss), epoch, 0
		c.trainLoss = trainLoss
		return
	}
	if epoch-c.since >= max(1, int(tune("win", 50))/c.steps, int(float64(epoch)*tune("winf", 0.1))) {
		c.since = epoch
		c.stalls++
		if c.adapts {
			c.cooling *= tune("cool", 0.5)
		}
		c.stalled = c.open && c.stalls >= int(tune("stalls", 4))
	}
}
