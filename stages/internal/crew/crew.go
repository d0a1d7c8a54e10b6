// Package crew shares out jobs that last only microseconds, too short for waking a goroutine each time.
package crew

import (
	"runtime"
	"sync/atomic"
)

// A helper that finds no task in this many looks, about a third of a millisecond, goes to sleep.
const patience = 1 << 20

// A Crew is the calling goroutine and its helpers. The zero value has no helpers.
// Its methods are for one goroutine, and tasks must not call them.
type Crew struct {
	helpers []*helper
	job     func(task int)
	_       [64]byte
	open    atomic.Uint64 // the unclaimed tasks: the first in the high half, their end in the low half
	_       [64]byte
	pending atomic.Int64
}

type helper struct {
	wake      chan struct{}
	dismissed atomic.Bool
}

// Resize sets how many cores the crew uses. Resize(1) ends every helper.
func (c *Crew) Resize(cores int) {
	helpers := max(0, min(cores, runtime.GOMAXPROCS(0))-1)
	for len(c.helpers) < helpers {
		h := &helper{wake: make(chan struct{}, 1)}
		c.helpers = append(c.helpers, h)
		go c.help(h)
	}
	for _, h := range c.helpers[helpers:] {
		h.dismissed.Store(true)
		close(h.wake)
	}
	c.helpers = c.helpers[:helpers]
}

// Do runs job for each task from 0 to tasks-1, and returns when all are done. The caller takes tasks from the
// front and helpers from the back, so a task tends to stay on one core, and a late helper delays nothing.
func (c *Crew) Do(tasks int, job func(task int)) {
	if tasks == 1 || len(c.helpers) == 0 {
		for task := range tasks {
			job(task)
		}
		return
	}
	c.job = job
	c.pending.Store(int64(tasks))
	c.open.Store(uint64(tasks))
	for _, h := range c.helpers[:max(0, min(len(c.helpers), tasks-1))] {
		select {
		case h.wake <- struct{}{}:
		default:
		}
	}
	for c.work(true) {
	}
	for looks := 1; c.pending.Load() > 0; looks++ {
		if looks%patience == 0 {
			runtime.Gosched()
		}
	}
}

func (c *Crew) help(h *helper) {
	for range h.wake {
		for idle := 0; idle < patience && !h.dismissed.Load(); idle++ {
			if open := c.open.Load(); uint32(open>>32) != uint32(open) && c.work(false) {
				idle = 0
			}
		}
	}
}

// work runs one task, if any is unclaimed.
func (c *Crew) work(front bool) bool {
	for {
		open := c.open.Load()
		first, end := int(open>>32), int(uint32(open))
		if first == end {
			return false
		}
		task, rest := end-1, open-1
		if front {
			task, rest = first, open+1<<32
		}
		if c.open.CompareAndSwap(open, rest) {
			c.job(task)
			c.pending.Add(-1)
			return true
		}
	}
}
