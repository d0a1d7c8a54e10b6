// Package crew shares out jobs that last only microseconds, too short for waking a goroutine each time.
package crew

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A helper that finds no task in this many looks, about a third of a millisecond, goes to sleep.
const patience = 1 << 20

// A Job does one task. No two run at once with the same worker, which is below Size and 0 for the caller.
type Job func(worker, task int)

// A Crew is the calling goroutine and its helpers. The zero value has no helpers.
// Its methods are for one goroutine, and tasks must not call them.
type Crew struct {
	helpers    []*helper
	job        Job
	aloneUntil time.Time
	_          [64]byte
	open       atomic.Uint64 // the unclaimed tasks: the first in the high half, their end in the low half
	_          [64]byte
	pending    atomic.Int64
}

type helper struct {
	wake      chan struct{}
	dismissed atomic.Bool
	gone      sync.WaitGroup
}

// Resize sets how many cores the crew uses. Resize(1) ends every helper.
func (c *Crew) Resize(cores int) {
	helpers := max(0, min(cores, runtime.GOMAXPROCS(0))-1)
	for len(c.helpers) < helpers {
		h := &helper{wake: make(chan struct{}, 1)}
		c.helpers = append(c.helpers, h)
		worker := len(c.helpers)
		h.gone.Go(func() { c.help(h, worker) })
	}
	for _, h := range c.helpers[helpers:] {
		h.dismissed.Store(true)
		close(h.wake)
		h.gone.Wait() // or it might take a later job's task, as a worker that no longer exists
	}
	c.helpers = c.helpers[:helpers]
}

// Size is the number of cores that the crew uses.
func (c *Crew) Size() int { return 1 + len(c.helpers) }

// Do runs job for each task from 0 to tasks-1, and returns when all are done. The caller takes tasks from the
// front and helpers from the back, so a task tends to stay on one core, and a late helper delays nothing.
func (c *Crew) Do(tasks int, job Job) {
	if tasks == 1 || len(c.helpers) == 0 || time.Until(c.aloneUntil) > 0 {
		for task := range tasks {
			job(0, task)
		}
		return
	}
	start := time.Now()
	c.job = job
	c.pending.Store(int64(tasks))
	c.open.Store(uint64(tasks))
	for _, h := range c.helpers[:max(0, min(len(c.helpers), tasks-1))] {
		select {
		case h.wake <- struct{}{}:
		default:
		}
	}
	for c.work(0) {
	}
	c.wait(start)
}

// wait waits for the helpers' last tasks. A wait out of all proportion means that the system has given
// a helper's core to another program, and then the caller is faster alone for a while.
func (c *Crew) wait(start time.Time) {
	const short = patience / 16
	for range short {
		if c.pending.Load() == 0 {
			return
		}
	}
	worked := time.Since(start)
	for c.pending.Load() > 0 {
		runtime.Gosched()
	}
	if total := time.Since(start); total > 3*worked+time.Millisecond/2 {
		c.aloneUntil = time.Now().Add(min(8*total, time.Second))
	}
}

func (c *Crew) help(h *helper, worker int) {
	for range h.wake {
		for idle := 0; idle < patience && !h.dismissed.Load(); idle++ {
			if open := c.open.Load(); uint32(open>>32) != uint32(open) && c.work(worker) {
				idle = 0
			}
		}
	}
}

// work runs one task, if any is unclaimed.
func (c *Crew) work(worker int) bool {
	for {
		open := c.open.Load()
		first, end := int(open>>32), int(uint32(open))
		if first == end {
			return false
		}
		task, rest := end-1, open-1
		if worker == 0 {
			task, rest = first, open+1<<32
		}
		if c.open.CompareAndSwap(open, rest) {
			c.job(worker, task)
			c.pending.Add(-1)
			return true
		}
	}
}
