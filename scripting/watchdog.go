package scripting

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja"
)

// CallTimeLimit is how long one call of a hook may take.
const CallTimeLimit = 10 * time.Second

// ErrTimeLimit is the cause of the error of a call that took too long.
var ErrTimeLimit = errors.New("passed the time limit")

const tick = 20 * time.Millisecond

// memoryLimit is how far the heap may grow while a script runs.
var memoryLimit int64 = 2 << 30

func init() {
	// An interrupt cannot stop a regular expression, so it must give up by itself, just after the watchdog has fired.
	regexp2.DefaultMatchTimeout = CallTimeLimit + 2*time.Second
}

// A watchdog interrupts a script that runs or allocates without end. It looks in on a timer, so a call costs it two increments.
type watchdog struct {
	calls   atomic.Uint64 // odd during a call
	limit   atomic.Int64
	stopped atomic.Bool

	// The rest belongs to the timer.
	ctx          context.Context
	vm           *goja.Runtime
	seen         uint64
	spent        time.Duration // counted in ticks, so that a suspended process is not timed out
	heap, growth int64
}

func watch(ctx context.Context, vm *goja.Runtime) *watchdog {
	w := &watchdog{ctx: ctx, vm: vm}
	w.limit.Store(int64(CallTimeLimit))
	time.AfterFunc(tick, w.look)
	return w
}

func (w *watchdog) stop() { w.stopped.Store(true) }

func (w *watchdog) look() {
	if w.stopped.Load() {
		w.vm = nil
		return
	}
	calls, heap := w.calls.Load(), liveHeap()
	if busy := calls%2 == 1 && w.seen%2 == 1; busy {
		// Go has one heap, so a script is charged with all that it gains while the script is running.
		w.growth = max(w.growth+heap-w.heap, 0)
	}
	if w.spent += tick; calls != w.seen || calls%2 == 0 {
		w.spent = 0
	}
	w.seen, w.heap = calls, heap
	switch limit := time.Duration(w.limit.Load()); {
	case w.growth > memoryLimit:
		w.vm.Interrupt(fmt.Errorf("took more than %d MiB of memory; does something grow without end?", memoryLimit>>20))
	case w.spent > limit:
		w.vm.Interrupt(fmt.Errorf("%w of %v; is a loop endless?", ErrTimeLimit, limit))
	case w.spent > 0 && w.ctx.Err() != nil: // a quick call may finish, so that its stage can save a checkpoint
		w.vm.Interrupt(w.ctx.Err())
	}
	time.AfterFunc(tick, w.look)
}

func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

//go:embed guards.js
var guardsSource string

var allocationGuards = sync.OnceValue(func() *goja.Program { return goja.MustCompile("guards", guardsSource, true) })

// needsGuards reports whether code may call a built-in that guards.js wraps. Wrapping costs more than most scripts do.
func needsGuards(code string) bool {
	return slices.ContainsFunc([]string{"Array(", "Array.from", "ArrayBuffer", "fill", "repeat", "padStart", "padEnd"},
		func(word string) bool { return strings.Contains(code, word) })
}
