package scripting

import (
	"syscall"
	"time"
)

// processorTime is how long the process has computed.
func processorTime() time.Duration {
	var created, ended, kernel, user syscall.Filetime
	process, _ := syscall.GetCurrentProcess() // neither call fails for one's own process
	syscall.GetProcessTimes(process, &created, &ended, &kernel, &user)
	return durationOf(kernel) + durationOf(user)
}

func durationOf(t syscall.Filetime) time.Duration {
	return time.Duration(int64(t.HighDateTime)<<32|int64(t.LowDateTime)) * 100 * time.Nanosecond
}
