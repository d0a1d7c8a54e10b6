package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/internal/child"
	"github.com/ngpipe/ngpipe/scripting"
)

// Nothing inside a Go process can stop a built-in function of JavaScript, survive its overflowing the stack,
// or tell whose memory is whose. So a node that has a script runs, all of it, in a child process that
// runs one node at a time. Its hooks are then still plain calls. This file is the parent's side.

// IsolateScripts has every node with a script run in a child process, which is this program started again
// with the same arguments. In such a child it does not return, so main must call it before it does any work.
// Without it, scripts run in the calling process, which they can bring down.
func (r *Registry) IsolateScripts() {
	if parent := child.Parent(); parent != nil {
		serve(r, parent)
		os.Exit(0)
	}
	r.isolates = true
}

// A request is what a parent sends: a task or a module to bundle, or else the answer to a reply that is not final.
type request struct {
	Task *Task
	// Script numbers the task's bundle, which is left out if the child has had it before.
	Script int
	Store  cache.Address
	Module *scripting.Source

	Cores     int
	Interrupt bool
}

// A reply is what a child sends: an outcome or a bundle, or else a sign of life.
type reply struct {
	Outcome *Outcome
	Bundled *bundled
	// Spent says that the child is to get no more work.
	Spent bool

	Progress *progress
}

type progress struct {
	Share  float64
	Detail string
}

// A scriptProcess is a child, with the numbers of the bundles that it has been sent.
type scriptProcess struct {
	*child.Process
	scripts map[*scripting.Bundle]int
}

// scriptProcesses keeps children for further nodes, since starting one costs as much as a hundred small nodes.
type scriptProcesses struct {
	mu   sync.Mutex
	idle []*scriptProcess
}

// take returns an idle child, or nil.
func (s *scriptProcesses) take() *scriptProcess {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.idle) - 1
	if last < 0 {
		return nil
	}
	process := s.idle[last]
	s.idle = s.idle[:last]
	return process
}

// begin hands a task to a child.
func (s *scriptProcesses) begin(r request) (*scriptProcess, error) {
	for process := s.take(); process != nil; process = s.take() {
		if process.Send(process.shorten(r)) == nil {
			return process, nil
		}
		process.Stop() // the system has killed it while it was idle
	}
	started, err := child.Start()
	if err != nil {
		return nil, fmt.Errorf("could not be given a process: %w", err)
	}
	process := &scriptProcess{started, map[*scripting.Bundle]int{}}
	return process, process.Ask(process.shorten(r))
}

func (s *scriptProcesses) keep(process *scriptProcess) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, process)
}

func (s *scriptProcesses) stopIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, process := range s.idle {
		process.Stop()
	}
	s.idle = nil
}

// run runs a task in a child, whose death is the task's failure.
func (s *scriptProcesses) run(ctx context.Context, store *cache.Store, task *Task, watcher Watcher) Outcome {
	start := time.Now()
	outcome, err := s.try(ctx, store, task, watcher)
	if err == nil {
		return outcome
	}
	if ctx.Err() != nil {
		return Outcome{Failure: string(Interrupted), Cause: Interrupted}
	}
	script, hook := task.Setup.Script, ""
	if len(script.Exports) == 1 {
		hook = script.Exports[0]
	}
	outcome = Outcome{Failure: fmt.Sprintf("%s: the script or its stage %v", script.Place(hook), err), Seconds: time.Since(start).Seconds()}
	if errors.Is(err, child.ErrKilled) {
		outcome.Cause = Killed
	}
	return outcome
}

func (s *scriptProcesses) try(ctx context.Context, store *cache.Store, task *Task, watcher Watcher) (Outcome, error) {
	if ctx.Err() != nil {
		return Outcome{}, ctx.Err()
	}
	process, err := s.begin(request{Task: task, Store: store.Address(), Cores: watcher.Cores()})
	for err == nil {
		var got reply
		if err := process.Await(&got); err != nil {
			return Outcome{}, err
		}
		switch {
		case got.Outcome != nil && got.Spent:
			process.Stop()
			return *got.Outcome, nil
		case got.Outcome != nil:
			s.keep(process)
			return *got.Outcome, nil
		case got.Progress != nil:
			watcher.Progress(got.Progress.Share, got.Progress.Detail)
		}
		err = process.Ask(&request{Cores: watcher.Cores(), Interrupt: ctx.Err() != nil})
	}
	return Outcome{}, err
}

// shorten numbers the bundle of a request's task, and leaves it out if the child has it.
func (p *scriptProcess) shorten(r request) *request {
	number, known := p.scripts[r.Task.Setup.Script]
	if known {
		task, setup := *r.Task, *r.Task.Setup
		r.Task, task.Setup, setup.Script = &task, &setup, nil
	} else {
		number = len(p.scripts)
		p.scripts[r.Task.Setup.Script] = number
	}
	r.Script = number
	return &r
}
