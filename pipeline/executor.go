package pipeline

import (
	"context"
	"runtime"
	"slices"
	"sync"
)

// An Executor runs tasks somewhere. Planning, keys and the index stay with the process that calls it.
// One goroutine calls its methods.
type Executor interface {
	// HasRoom reports whether the executor wants another task. It must be true while it has none.
	HasRoom() bool
	// Start takes a task without waiting for it. The reporter's Finished must be called once, and soon after ctx ends.
	Start(ctx context.Context, task *Task, reporter Reporter)
}

// A Reporter is told how one task gets on. Its methods may be called from any goroutine, and do not block.
type Reporter interface {
	Started()
	Progress(share float64, detail string)
	// Finished calls stored, which may be nil, once the outcome is safe in the index or has been dealt with.
	Finished(outcome Outcome, stored func())
}

// While tasks are short, many wait for each core, so that none idles while the index commits.
// Else just one waits, since what waits here is claimed, and no other process can help with it.
const (
	shortBacklog = 16
	shortSeconds = 0.02
)

// local runs tasks in this process.
type local struct {
	worker *Worker
	jobs   int

	mu            sync.Mutex
	queue         []*localTask
	running, used int  // tasks, and the cores that they reserve
	short         bool // the last task was
}

type localTask struct {
	Reporter
	ctx      context.Context
	task     *Task
	executor *local
	cpus     int
	again    bool // it was killed, and now runs alone
}

// NewLocal returns an executor that runs tasks in this process, on at most jobs cores at a time.
func NewLocal(worker *Worker, jobs int) Executor { return &local{worker: worker, jobs: max(jobs, 1)} }

func (l *local) HasRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue) == 0 || l.short && len(l.queue) < shortBacklog*l.jobs
}

func (l *local) Start(ctx context.Context, task *Task, reporter Reporter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, &localTask{Reporter: reporter, ctx: ctx, task: task, executor: l, cpus: min(max(task.CPUs, 1), l.jobs)})
	l.spawn()
}

// take returns the next task if there is room to run it. The caller holds the lock.
func (l *local) take() *localTask {
	if len(l.queue) == 0 || l.used+l.queue[0].cpus > l.jobs {
		return nil
	}
	t := l.queue[0]
	l.queue[0], l.queue = nil, l.queue[1:]
	l.running, l.used = l.running+1, l.used+t.cpus
	return t
}

func (l *local) spawn() {
	for t := l.take(); t != nil; t = l.take() {
		go l.work(t)
	}
}

// work goes on to further tasks, which saves growing a new stack for each.
func (l *local) work(t *localTask) {
	for t != nil {
		if !t.again {
			t.Started()
		}
		outcome, done := l.worker.Run(t.ctx, t.task, t), t
		l.mu.Lock()
		l.running, l.used, l.short = l.running-1, l.used-t.cpus, outcome.Seconds < shortSeconds
		crowded := outcome.Cause == Killed && t.cpus < l.jobs
		if crowded { // so that whether it has the memory does not depend on the number of jobs
			t.cpus, t.again = l.jobs, true
			l.queue = slices.Insert(l.queue, 0, t)
		}
		t = l.take()
		l.spawn()
		l.mu.Unlock()
		if !crowded {
			done.Finished(outcome, nil)
		}
	}
}

// Cores shares the cores that no task has reserved among those that run, once none waits.
func (t *localTask) Cores() int {
	l := t.executor
	l.mu.Lock()
	defer l.mu.Unlock()
	spare := 0
	if len(l.queue) == 0 {
		spare = max(min(l.jobs, runtime.GOMAXPROCS(0))-l.used, 0) / l.running
	}
	return min(t.cpus+spare, runtime.GOMAXPROCS(0))
}
