package pipeline

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/ngpipe/ngpipe/pipeline/internal/memory"
)

// reserved is the memory that the nodes of this process have asked for.
var reserved = sync.OnceValue(func() *semaphore.Weighted {
	limitGarbage()
	return semaphore.NewWeighted(nodeMemory())
})

// limitGarbage has Go collect sooner as the heap nears the limit, which it does not know of by itself.
func limitGarbage() { debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), nodeMemory())) }

// largeBytes is the size from which a part or a file makes the heap large.
const largeBytes = 32 << 20

// collectSooner keeps garbage to a fifth of the live heap, where Go would let it double. Large parts are arrays
// without pointers, which cost next to nothing to collect. A user's own GOGC holds.
var collectSooner = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(20)
	}
})

// nodeMemory leaves a tenth of what the process may have to the rest of the program.
func nodeMemory() int64 { return memory.Limit() / 10 * 9 }

// Reserve says that the node is about to need so many bytes in all. It fails if the machine, a control group
// or a ulimit allows no node that much, and waits while other nodes have reserved what is needed.
func (n *Node) Reserve(ctx context.Context, bytes float64) error {
	if most := float64(nodeMemory()); bytes > most {
		return fmt.Errorf("it needs %.1f GB of memory, and a node can have %.1f GB here", bytes/1e9, most/1e9)
	}
	n.releaseMemory() // or two nodes could each wait for the other
	err := reserved().Acquire(ctx, int64(bytes))
	if err == nil {
		n.reserved = int64(bytes)
	}
	return err
}

func (n *Node) releaseMemory() {
	if n.reserved == 0 {
		return
	}
	if n.reserved > nodeMemory()/8 {
		runtime.GC() // Go would give the next node new memory before it found that this is free
	}
	reserved().Release(n.reserved)
	n.reserved = 0
}
