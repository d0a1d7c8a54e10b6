//go:build unix

package scripting

import (
	"syscall"
	"time"
)

// processorTime is how long the process has computed.
func processorTime() time.Duration {
	var used syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only on wrong arguments
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
