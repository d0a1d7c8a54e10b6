//go:build amd64 || arm64

package tracer

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// pollTime is a little more than it takes to wake an idle core of a virtual machine.
	pollTime = 60 * time.Microsecond
	// longestPause is after how many stops polling is tried again when it keeps failing.
	longestPause = 512
)

// A waiter waits for the next stop. While a program on another core makes call after call, it polls and so spares each
// call the waking of a core. When that does not pay, as when the two share a core, it polls ever more rarely.
type waiter struct{ pause, left int }

func (w *waiter) next(status *unix.WaitStatus) (task int, errno unix.Errno) {
	if w.left > 0 {
		w.left--
		return wait(status, 0)
	}
	task, errno = wait(status, unix.WNOHANG)
	if task != 0 { // it was there already, which says nothing about polling
		return task, errno
	}
	for start := time.Now(); time.Since(start) < pollTime; {
		if task, errno = wait(status, unix.WNOHANG); task != 0 {
			w.pause /= 2
			return task, errno
		}
	}
	w.pause = min(4*w.pause+1, longestPause)
	w.left = w.pause
	return wait(status, 0)
}

func wait(status *unix.WaitStatus, options uintptr) (task int, errno unix.Errno) {
	const anyTask = ^uintptr(0)
	found, _, errno := unix.RawSyscall6(unix.SYS_WAIT4, anyTask, uintptr(unsafe.Pointer(status)), unix.WALL|options, 0, 0, 0)
	return int(found), errno
}
