package pipeline

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ngpipe/ngpipe/pipeline/internal/child"
	"github.com/ngpipe/ngpipe/scripting"
)

const (
	// reportInterval is how often a child that has a task tells its progress, and learns of cores and interrupts.
	reportInterval = 20 * time.Millisecond
	// spentBytes is the size from which a child takes no further node, which would inherit its garbage.
	spentBytes = 256 << 20
	// ballastBytes are never touched. They make the collector wait, which else runs once in 40 small nodes.
	ballastBytes = 16 << 20
)

// serve is the child's side of isolate.go. It answers requests until the parent has gone.
func serve(kinds *Registry, parent *child.Link) {
	// The terminal and Slurm signal this process too, but it is the parent that says when to stop.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	limitGarbage()
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	var worker *Worker
	scripts := map[int]*scripting.Bundle{}
	for {
		var r request
		if parent.Receive(&r) != nil {
			return
		}
		if r.Module != nil {
			serveModule(parent, *r.Module)
			return
		}
		if worker == nil {
			worker = NewWorker(kinds, r.Store.Store())
		}
		if r.Task.Setup.Script != nil {
			scripts[r.Script] = r.Task.Setup.Script
		}
		r.Task.Setup.Script = scripts[r.Script]
		serveTask(parent, worker, r)
	}
}

func serveTask(parent *child.Link, worker *Worker, r request) {
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	w := &childWatcher{parent: parent, interrupt: interrupt}
	w.obey(r)
	w.mu.Lock()
	w.timer = time.AfterFunc(reportInterval, w.report)
	w.mu.Unlock()
	outcome := worker.Run(ctx, r.Task, w)
	w.finish(outcome, scripting.ProcessBytes() > spentBytes)
}

// A childWatcher stands for the parent's Watcher while a child runs one task.
type childWatcher struct {
	interrupt func()
	cores     atomic.Int64
	progress  atomic.Pointer[progress] // not yet reported

	mu     sync.Mutex
	parent *child.Link // nil once the task has ended
	timer  *time.Timer
}

func (w *childWatcher) Cores() int { return int(w.cores.Load()) }

func (w *childWatcher) Progress(share float64, detail string) {
	w.progress.Store(&progress{share, detail})
}

func (w *childWatcher) obey(r request) {
	w.cores.Store(int64(r.Cores))
	if r.Interrupt {
		w.interrupt()
	}
}

func (w *childWatcher) report() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.parent == nil {
		return
	}
	var answer request
	if w.parent.Send(&reply{Progress: w.progress.Swap(nil)}) != nil || w.parent.Receive(&answer) != nil {
		os.Exit(1) // the parent has been killed
	}
	w.obey(answer)
	w.timer.Reset(reportInterval)
}

// finish sends the task's outcome, unless one has been sent.
func (w *childWatcher) finish(outcome Outcome, spent bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.parent == nil {
		return
	}
	w.timer.Stop()
	if w.parent.Send(&reply{Outcome: &outcome, Spent: spent}) != nil || spent {
		os.Exit(0)
	}
	w.parent = nil
}

// abandon fails a node whose script will not stop, by ending the process if that is a child.
func (n *Node) abandon(ctx context.Context, err error) {
	if w, isChild := n.watcher.(*childWatcher); isChild {
		w.finish(failure(ctx, err, n.log.bytes()), true)
	}
}
