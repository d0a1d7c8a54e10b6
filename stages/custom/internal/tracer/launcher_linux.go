//go:build amd64 || arm64

package tracer

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// switchVariable turns tracing off if it is 0.
const switchVariable = "NGPIPE_TRACE"

// A launcher is a traced thread with its helper. Setting one up takes milliseconds, so it serves one program after another.
type launcher struct {
	work    chan func()
	done    chan struct{}
	moved   chan struct{} // closed once it has a thread
	pipe    *os.File
	reports *gob.Decoder
}

var pool struct {
	sync.Mutex
	idle    []*launcher
	refused bool
}

// Follow calls run, which starts one program in a folder given by its absolute path and waits for it, and reports on that program.
// If the error is ErrUnavailable, run has not been called.
func Follow(run func()) (Report, error) {
	l := takeLauncher()
	if l == nil {
		return Report{}, ErrUnavailable
	}
	report, err := l.follow(run)
	if err != nil || report.Strays {
		close(l.work) // its helper stays for as long as any of them does
		return report, err
	}
	pool.Lock()
	defer pool.Unlock()
	pool.idle = append(pool.idle, l)
	return report, nil
}

func takeLauncher() *launcher {
	if os.Getenv(switchVariable) == "0" {
		return nil
	}
	pool.Lock() // also since a process can admit only one tracer at a time
	defer pool.Unlock()
	if last := len(pool.idle) - 1; last >= 0 {
		l := pool.idle[last]
		pool.idle = pool.idle[:last]
		return l
	}
	if pool.refused || isTraced() {
		return nil
	}
	l := &launcher{work: make(chan func()), done: make(chan struct{}), moved: make(chan struct{})}
	go l.serve()
	if l.attach() != nil {
		close(l.work)
		pool.refused = true
		return nil
	}
	return l
}

// isTraced reports whether this process has a tracer, such as the helper of an ngpipe that runs it as a command.
// That one sees what this one's programs read, and would have to give up if this one tried to trace too.
func isTraced() bool {
	status, err := os.ReadFile("/proc/self/status")
	return err != nil || !bytes.Contains(status, []byte("\nTracerPid:\t0\n"))
}

// serve does work on a thread of its own, which ends with it since a filter cannot be taken off.
func (l *launcher) serve() {
	runtime.LockOSThread()
	if unix.Gettid() == os.Getpid() { // the main thread cannot end, so hold it until another has been found
		go l.serve()
		defer runtime.UnlockOSThread()
		<-l.moved
		return
	}
	close(l.moved)
	for work := range l.work {
		work()
		l.done <- struct{}{}
	}
	l.pipe.Close()
}

func (l *launcher) do(work func()) {
	l.work <- work
	<-l.done
}

func (l *launcher) attach() error {
	var thread int
	l.do(func() { thread = unix.Gettid() })
	if err := l.startHelper(thread); err != nil {
		return err
	}
	var err error
	l.do(func() { err = installFilter() })
	if err == nil {
		_, err = l.follow(func() {}) // to see that all of it works
	}
	return err
}

func (l *launcher) startHelper(thread int) error {
	pipe, helpersEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	pipe.Fd() // makes reading it block, which spares the launcher's thread two trips through Go's scheduler
	l.pipe, l.reports = pipe, gob.NewDecoder(pipe)
	helper := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{helperName, strconv.Itoa(thread)}, Dir: "/", Stdout: helpersEnd,
		Env:         []string{"GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1", "GORACE=atexit_sleep_ms=0"},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	admitted, err := helper.StdinPipe()
	if err == nil {
		err = helper.Start()
	}
	helpersEnd.Close()
	if err != nil {
		return err
	}
	unix.Prctl(unix.PR_SET_PTRACER, uintptr(helper.Process.Pid), 0, 0, 0) // only Yama knows of this, and needs it
	admitted.Close()
	go helper.Wait()
	return l.reports.Decode(&Report{})
}

func (l *launcher) follow(run func()) (report Report, err error) {
	l.do(func() {
		run()
		unix.Syscall(unix.SYS_OPENAT, reportRequest, 0, 0)
		err = l.reports.Decode(&report)
	})
	if err != nil {
		return report, fmt.Errorf("its tracer was lost: %w", err)
	}
	return report, nil
}
