package scripting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// CallTimeLimit is how long one call of a hook may take.
const CallTimeLimit = 10 * time.Second

// ErrTimeLimit is the cause of the error of a call that took too long.
var ErrTimeLimit = errors.New("passed the time limit")

const (
	tick = 20 * time.Millisecond
	// patience is how long an interrupted call has to stop and name its line.
	patience = 500 * time.Millisecond
	// measuredCalls are the module's top level and the first call of a hook, before and after which the memory is
	// read. So what the stage set up is not charged to the script, and a js stage's one call cannot slip between two ticks.
	measuredCalls = 2
)

// A watchdog interrupts a script that runs or allocates without end. It looks in on a timer, so a call costs it a few atomic writes.
type watchdog struct {
	runtime *Runtime
	ctx     context.Context
	abandon func(error)
	memory  memoryMeter

	calls   atomic.Uint64 // odd during a call
	hook    atomic.Pointer[string]
	limit   atomic.Int64
	stopped atomic.Bool
	timer   *time.Timer

	// The rest belongs to the timer. A call is charged with the processor's time, up to the
	// wall's, so that neither busy neighbours nor a suspended process time it out.
	seen           uint64
	wall           time.Time
	processor      time.Duration
	spent, overdue time.Duration
	fault          error // for which the present call was interrupted
}

func watch(ctx context.Context, r *Runtime, options Options) *watchdog {
	w := &watchdog{runtime: r, ctx: ctx, abandon: options.Abandon}
	w.memory.limit = cmp.Or(options.Memory, MemoryLimit)
	w.limit.Store(int64(CallTimeLimit))
	w.timer = time.AfterFunc(time.Hour, w.look)
	w.timer.Reset(tick) // only now, since look uses the field
	return w
}

func (w *watchdog) stop() {
	w.stopped.Store(true)
	w.timer.Stop()
}

func (w *watchdog) enter(hook *string) {
	w.hook.Store(hook)
	if w.calls.Add(1) < 2*measuredCalls {
		w.memory.start()
	}
}

func (w *watchdog) leave() error {
	if w.calls.Add(1) <= 2*measuredCalls {
		return w.memory.check(true)
	}
	return nil
}

func (w *watchdog) look() {
	if w.stopped.Load() {
		return
	}
	defer w.timer.Reset(tick)
	calls := w.calls.Load()
	inCall := calls%2 == 1
	wall, processor := time.Now(), processorTime()
	w.spent += min(wall.Sub(w.wall), processor-w.processor)
	w.wall, w.processor = wall, processor
	sameCall := inCall && calls == w.seen
	if !sameCall {
		w.spent, w.overdue, w.fault = 0, 0, nil
	}
	w.seen = calls
	if w.fault != nil {
		w.awaitStop()
		return
	}
	excess := w.memory.check(inCall)
	switch limit := time.Duration(w.limit.Load()); {
	case excess != nil:
		w.fault = excess
	case w.spent > limit:
		w.fault = fmt.Errorf("%w of %v; is a loop endless?", ErrTimeLimit, limit)
	case sameCall: // a quick call may finish, so that its stage can save a checkpoint
		w.fault = w.ctx.Err()
	}
	if w.fault != nil {
		w.runtime.vm.Interrupt(w.fault)
	}
}

// awaitStop gives up a call that does not heed its interrupt.
func (w *watchdog) awaitStop() {
	w.overdue += tick
	if w.overdue >= patience && w.abandon != nil {
		w.abandon(w.runtime.faultOf(*w.hook.Load(), w.fault.Error(), w.fault, nil))
	}
}
