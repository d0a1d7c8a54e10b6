// Package child starts the running program a second time, and exchanges values with it.
package child

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
)

const (
	// variable tells a process that it is a child. Its arguments are its parent's, so that it sets itself up alike.
	variable = "NGPIPE_CHILD"
	// greeting ends whatever the program prints before it finds that it is a child.
	greeting = "ngpipe child\n"
	// mostStack is a quarter of Go's default, which takes seconds to overflow.
	mostStack = 256 << 20
)

// The causes of a child's death.
var (
	ErrKilled = errors.New("was killed by the system, most likely for lack of memory")
	ErrMemory = errors.New("asked for more memory than there is")
	ErrStack  = errors.New("nests too deep, or follows a value that contains itself")
)

// A Link is one end of the pipes between a parent and its child.
type Link struct {
	encoder *gob.Encoder
	decoder *gob.Decoder
}

// Parent returns the link to the parent if this process is a child, and else nil.
func Parent() *Link {
	if os.Getenv(variable) == "" {
		return nil
	}
	os.Unsetenv(variable)
	debug.SetMaxStack(mostStack)
	os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // so that Linux, when short of memory, kills this and not the parent
	link := &Link{gob.NewEncoder(os.Stdout), gob.NewDecoder(os.Stdin)}
	os.Stdout.WriteString(greeting)
	os.Stdout = os.Stderr
	return link
}

// Send writes a value. It fails once the other end has gone.
func (l *Link) Send(value any) error { return l.encoder.Encode(value) }

// Receive reads a value into a pointer to a zero one. It fails once the other end has gone.
func (l *Link) Receive(into any) error { return l.decoder.Decode(into) }

// A Process is a child.
type Process struct {
	Link
	command *exec.Cmd
	crash   chan string
}

// Start starts a child, whose program must call Parent.
func Start() (*Process, error) {
	path, err := "/proc/self/exe", error(nil) // which outlasts a rebuild
	if runtime.GOOS != "linux" {
		path, err = os.Executable()
	}
	command := &exec.Cmd{Path: path, Args: os.Args, Env: append(os.Environ(), variable+"=1")}
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	stderr, errErr := command.StderrPipe()
	if err := errors.Join(err, inErr, outErr, errErr); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	replies := bufio.NewReader(stdout)
	p := &Process{Link{gob.NewEncoder(stdin), gob.NewDecoder(replies)}, command, make(chan string, 1)}
	go func() { p.crash <- relay(stderr) }()
	for line := ""; !strings.HasSuffix(line, greeting); {
		if line, err = replies.ReadString('\n'); err != nil {
			return nil, p.death(err)
		}
	}
	return p, nil
}

// crashStart matches the first line that Go prints of a crash.
var crashStart = regexp.MustCompile(`^(runtime[:/]|fatal error: |panic: )`)

// relay passes on what a child prints, but for the report of a crash, whose start it returns.
func relay(printed io.Reader) (crash string) {
	const kept = 2 << 10
	lines := bufio.NewReader(printed)
	for {
		line, err := lines.ReadString('\n')
		if crash == "" && !crashStart.MatchString(line) {
			os.Stderr.WriteString(line)
		} else if len(crash) < kept {
			crash += line
		}
		if err != nil {
			return crash
		}
	}
}

// Stop ends the child.
func (p *Process) Stop() {
	p.command.Process.Kill()
	p.command.Wait()
}

// Ask is Send, but if it fails the child has ended, and the error says how.
func (p *Process) Ask(value any) error { return p.death(p.Send(value)) }

// Await is Receive, but if it fails the child has ended, and the error says how.
func (p *Process) Await(into any) error { return p.death(p.Receive(into)) }

// death ends a child whose link has failed with err, and says what became of it.
func (p *Process) death(err error) error {
	if err == nil {
		return nil
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, syscall.EPIPE) {
		p.Stop()
		return fmt.Errorf("could not be spoken to: %w", err)
	}
	crash := <-p.crash
	p.command.Wait()
	status, _ := p.command.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case strings.Contains(crash, "stack overflow"):
		return ErrStack
	case strings.Contains(crash, "out of memory"), strings.Contains(crash, "cannot allocate memory"):
		return ErrMemory
	case status.Signaled() && status.Signal() == syscall.SIGKILL:
		return ErrKilled
	}
	return errors.New(strings.TrimSpace(fmt.Sprintf("ended its process (%v)\n%s", p.command.ProcessState, crash)))
}
