package scripting

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"

	"github.com/dop251/goja"
)

// MemoryLimit is how many bytes a script may keep.
const MemoryLimit = 2 << 30

// mostOverhead bounds the memory that Go takes for each byte that is kept: its heap doubles between collections.
const mostOverhead = 3

// guardFill refuses at once to fill an array that cannot fit, which the meter would notice only after many seconds.
func (r *Runtime) guardFill() {
	const itemBytes = 16
	arrays := r.vm.NewArray().Prototype()
	fill := arrays.Get("fill").Export().(func(goja.FunctionCall) goja.Value)
	r.define(arrays, "fill", func(call goja.FunctionCall) goja.Value {
		length, _ := Value{call.This}.Len()
		if len(call.Arguments) < 2 && int64(length) > r.watchdog.memory.limit/itemBytes {
			panic(r.rangeError("%d items would take too much memory", length))
		}
		return fill(call)
	})
}

func (r *Runtime) rangeError(format string, args ...any) *goja.Object {
	thrown, _ := r.vm.New(r.vm.Get("RangeError"), r.vm.ToValue(fmt.Sprintf(format, args...)))
	return thrown
}

// A usage is the memory of the process, in bytes.
type usage struct {
	allocated int64 // ever
	heap      int64 // with garbage
	mapped    int64 // which never shrinks
}

func readUsage() usage {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/total:bytes"}}
	metrics.Read(samples)
	return usage{int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64()), int64(samples[2].Value.Uint64())}
}

// ProcessBytes is the most memory that the process has had.
func ProcessBytes() int64 { return readUsage().mapped }

// A memoryMeter charges a script with the growth of the heap, up to what was allocated during its calls.
type memoryMeter struct {
	limit int64

	mu         sync.Mutex
	base, last usage
	allocated  int64
}

func (m *memoryMeter) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.base = readUsage()
	m.last = m.base
}

// check reports a script that has passed the limit. InCall says whether to charge it with the time since the last check.
func (m *memoryMeter) check(inCall bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := readUsage()
	if inCall {
		m.allocated += now.allocated - m.last.allocated
	}
	m.last = now
	if m.allocated > m.limit && (now.mapped-m.base.mapped > mostOverhead*m.limit || m.keepsTooMuch(now)) {
		return fmt.Errorf("took more than %d MiB of memory; is an array too large, or does something grow without end?", m.limit>>20)
	}
	return nil
}

// keepsTooMuch leaves out garbage, and what the script allocates while that is collected.
func (m *memoryMeter) keepsTooMuch(now usage) bool {
	if now.heap-m.base.heap <= m.limit {
		return false
	}
	runtime.GC()
	after := readUsage()
	return after.heap-(after.allocated-now.allocated)-m.base.heap > m.limit
}
