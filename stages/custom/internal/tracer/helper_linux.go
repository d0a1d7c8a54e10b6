//go:build amd64 || arm64

package tracer

import (
	"encoding/gob"
	"io"
	"os"
	"os/signal"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// helperName is the helper's argv[0].
	helperName = "ngpipe-tracer"
	// reportRequest is the descriptor, which cannot exist, in the call by which a launcher asks for its report.
	reportRequest = 1<<31 - 2
)

// The helper takes over here, on the main thread, so that any binary with this package can be one.
func init() {
	if len(os.Args) != 2 || os.Args[0] != helperName {
		return
	}
	// Slurm signals all processes of a job, and a program cannot open a file once the helper has gone.
	signal.Ignore(unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGPIPE, unix.SIGCHLD)
	io.Copy(io.Discard, os.Stdin) // which ends once the helper is admitted
	h := &helper{reports: gob.NewEncoder(os.Stdout), tasks: map[int]bool{}}
	h.launcher, _ = strconv.Atoi(os.Args[1])
	const options = unix.PTRACE_O_TRACESECCOMP | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE
	if ptrace(unix.PTRACE_SEIZE, h.launcher, options) == 0 {
		h.reports.Encode(Report{})
		h.serve()
	}
	os.Exit(0)
}

// A helper follows a launcher's programs. It makes raw system calls, since Go's scheduler has nothing else to run
// and would spend more on each wait than the kernel does.
type helper struct {
	launcher int
	reports  *gob.Encoder
	// tasks are the processes and threads of the present program.
	tasks   map[int]bool
	program program
	// retired says that a program has left processes behind, which are only to be kept going.
	retired bool
}

func ptrace(request, task int, data uintptr) unix.Errno {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(task), 0, data, 0, 0)
	return errno
}

// serve returns when the launcher and all that it started have ended.
func (h *helper) serve() {
	var w waiter
	for {
		var status unix.WaitStatus
		task, errno := w.next(&status)
		switch {
		case errno == unix.EINTR:
		case errno != 0:
			return
		case status.Exited() || status.Signaled():
			delete(h.tasks, task)
		default:
			h.stopped(task, int(status>>16), unix.Signal(status>>8&0xff))
		}
	}
}

// stopped deals with one stop of a task. A request fails only if the task has been killed meanwhile.
func (h *helper) stopped(task, event int, signal unix.Signal) {
	if h.program.obstacle != "" && task != h.launcher {
		unix.Kill(task, unix.SIGKILL)
		return
	}
	switch event {
	case 0: // a signal is on its way to the task
		ptrace(unix.PTRACE_CONT, task, uintptr(signal))
		return
	case unix.PTRACE_EVENT_SECCOMP:
		h.called(task)
		return
	case unix.PTRACE_EVENT_STOP:
		if signal != unix.SIGTRAP { // the whole process is suspended, and must stay so
			ptrace(unix.PTRACE_LISTEN, task, 0)
			return
		}
	default:
		var child uint64
		unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_GETEVENTMSG, uintptr(task), 0, uintptr(unsafe.Pointer(&child)), 0, 0)
		if child != 0 {
			h.tasks[int(child)] = true
		}
	}
	ptrace(unix.PTRACE_CONT, task, 0)
}

// callInfo is the kernel's struct ptrace_syscall_info at a seccomp stop.
type callInfo struct {
	_, architecture uint32
	_               [2]uint64
	number          uint64
	arguments       [6]uint64
	_               uint64
}

func (h *helper) called(task int) {
	var info callInfo
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(task), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	if errno == unix.EIO { // the kernel is older than 5.3, as the launcher finds before it starts any program
		os.Exit(1)
	}
	if errno == 0 && task != h.launcher && !h.retired {
		h.program.note(task, &info)
	}
	if h.program.obstacle != "" && task != h.launcher {
		unix.Kill(task, unix.SIGKILL)
		for other := range h.tasks {
			if isTracee(other) {
				unix.Kill(other, unix.SIGKILL)
			}
		}
		return
	}
	ptrace(unix.PTRACE_CONT, task, 0)
	if task == h.launcher && info.arguments[0] == reportRequest {
		h.report()
	}
}

// isTracee tells a task of ours from a number that is left over, as when a thread has run another program.
func isTracee(task int) bool {
	return unix.Waitid(unix.P_PID, task, &unix.Siginfo{}, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil) == nil
}

func (h *helper) report() {
	for task := range h.tasks {
		h.retired = h.retired || isTracee(task)
	}
	h.reports.Encode(Report{h.program.recorder.Finish(), h.program.obstacle, h.retired}) // nobody may be left to read it
	h.program = program{}
	clear(h.tasks)
}
