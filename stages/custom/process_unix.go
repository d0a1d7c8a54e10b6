//go:build unix

package custom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ngpipe/ngpipe/pipeline"
)

// exitPoll is how often to see whether a program has ended while its children hold its output open.
const exitPoll = 50 * time.Millisecond

var nullDevice = sync.OnceValues(func() (*os.File, error) { return os.Open(os.DevNull) })

// runProcess runs a program in a process group of its own, so that its children can be stopped with it. It does
// all on one thread: the goroutines of os/exec, and waking them, take as long as a small program does.
func runProcess(ctx context.Context, path string, arguments []string, folder string, env []string, output io.Writer) (strays bool, err error) {
	pid, pipe, err := startProcess(path, arguments, folder, env)
	if err != nil {
		return false, err
	}
	defer unix.Close(pipe)
	defer stopOnCancel(ctx, pid)()

	var status unix.WaitStatus
	var ended time.Time
	for copyOutput(output, pipe) {
		if ended.IsZero() {
			if found, _ := unix.Wait4(pid, &status, unix.WNOHANG, nil); found == pid {
				ended = time.Now()
			}
		} else if strays = time.Since(ended) > gracePeriod; strays {
			break
		}
	}
	for waiting := ended.IsZero(); waiting; waiting = err == unix.EINTR {
		_, err = unix.Wait4(pid, &status, 0, nil)
	}
	strays = unix.Kill(-pid, unix.SIGKILL) == nil || strays
	return strays, cmp.Or(err, failureOf(status))
}

func startProcess(path string, arguments []string, folder string, env []string) (pid, pipe int, err error) {
	null, err := nullDevice()
	if err != nil {
		return 0, 0, err
	}
	ends, err := newPipe()
	if err != nil {
		return 0, 0, err
	}
	defer unix.Close(ends[1])
	attributes := &syscall.ProcAttr{
		Dir: folder, Env: lastOfEach(env), Files: []uintptr{null.Fd(), uintptr(ends[1]), uintptr(ends[1])}, Sys: &syscall.SysProcAttr{Setpgid: true},
	}
	dieWithParent(attributes.Sys)
	pid, err = syscall.ForkExec(path, append([]string{path}, arguments...), attributes)
	if err != nil {
		unix.Close(ends[0])
		return 0, 0, &os.PathError{Op: "starting", Path: path, Err: err}
	}
	return pid, ends[0], nil
}

// lastOfEach keeps the last value of each variable.
func lastOfEach(env []string) (kept []string) {
	for i, variable := range env {
		start := variable[:strings.IndexByte(variable, '=')+1]
		if !slices.ContainsFunc(env[i+1:], func(later string) bool { return strings.HasPrefix(later, start) }) {
			kept = append(kept, variable)
		}
	}
	return kept
}

// stopOnCancel asks a process group to end when ctx does, and kills it if that takes too long.
func stopOnCancel(ctx context.Context, group int) (release func()) {
	released := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		unix.Kill(-group, unix.SIGTERM)
		select {
		case <-time.After(gracePeriod):
			unix.Kill(-group, unix.SIGKILL)
		case <-released:
		}
	})
	return func() {
		stop()
		close(released)
	}
}

// copyOutput waits a while for output, and reports whether more may come.
func copyOutput(output io.Writer, pipe int) bool {
	events := []unix.PollFd{{Fd: int32(pipe), Events: unix.POLLIN}}
	if ready, _ := unix.Poll(events, int(exitPoll.Milliseconds())); ready <= 0 {
		return true
	}
	if events[0].Revents&unix.POLLIN == 0 {
		return false
	}
	buffer := make([]byte, 16<<10)
	size, err := unix.Read(pipe, buffer)
	output.Write(buffer[:max(size, 0)]) // it lies in memory
	return size > 0 || err == unix.EINTR
}

func failureOf(status unix.WaitStatus) error {
	if status.Signaled() && slices.Contains([]syscall.Signal{unix.SIGKILL, unix.SIGTERM, unix.SIGINT, unix.SIGHUP}, status.Signal()) {
		return pipeline.Circumstance(errors.New("signal: " + status.Signal().String()))
	}
	if status.Signaled() {
		return errors.New("signal: " + status.Signal().String())
	}
	if status.ExitStatus() != 0 {
		return fmt.Errorf("exit status %d", status.ExitStatus())
	}
	return nil
}
