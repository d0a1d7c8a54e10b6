package pipeline

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/internal/settings"
)

// A Worker runs tasks on a store. It is safe for concurrent use, and needs no index.
type Worker struct {
	kinds    *Registry
	store    *partStore
	children scriptProcesses
}

// NewWorker makes a worker.
func NewWorker(kinds *Registry, store *cache.Store) *Worker {
	return &Worker{kinds: kinds, store: newPartStore(store)}
}

// Close ends the child processes that the worker has started. No task may be running.
func (w *Worker) Close() { w.children.stopIdle() }

// failedLogBytes is how much of its log a failure keeps.
const failedLogBytes = 4 << 10

// Run runs a task, and stores the parts of its output.
func (w *Worker) Run(ctx context.Context, task *Task, watcher Watcher) Outcome {
	if w.kinds.isolates && task.Setup.Script != nil && task.view == nil {
		return w.children.run(ctx, w.store.Store, task, watcher)
	}
	start := time.Now()
	node, out := &Node{task: task, store: w.store, watcher: watcher, lastProgress: start}, newOutput(w.store)
	err := w.runStage(ctx, node, out)
	if changed := node.close(); changed != nil {
		err = changed
	}
	outcome := Outcome{ScriptReads: node.scriptReads}
	log := node.log.bytes()
	if err == nil {
		out.spread(node)
		outcome.Parts, err = out.finish(log)
	}
	if err != nil {
		outcome = failure(ctx, err, log)
		if outcome.Cause == "" && !w.hasInputs(task) { // a script may have put the error into other words
			outcome.Cause, outcome.Own = InputDamaged, false
		}
	}
	outcome.Used = node.trace(start)
	if node.checkpoint != nil && outcome.Cause != Interrupted {
		w.store.DropCheckpoint(task.Key)
		outcome.Earlier = node.checkpoint.earlier
	}
	outcome.Seconds = time.Since(start).Seconds()
	return outcome
}

func failure(ctx context.Context, err error, log []byte) Outcome {
	outcome := Outcome{Failure: err.Error(), Cause: causeOf(ctx, err), Log: string(log[max(len(log)-failedLogBytes, 0):])}
	outcome.Own = outcome.Cause == "" && isOwn(err)
	if outcome.Cause == Interrupted {
		outcome.Failure = string(Interrupted)
	}
	return outcome
}

// hasInputs reports whether the task's inputs are still in the store, which removes a part that fails its checksum.
func (w *Worker) hasInputs(task *Task) bool {
	for _, in := range task.Inputs {
		for _, source := range in.Sources {
			if !w.store.Has(source.Parts) {
				return false
			}
		}
	}
	return true
}

func (w *Worker) runStage(ctx context.Context, node *Node, out *Output) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in the kind %s: %v\n%s", node.task.Setup.Kind, cause, debug.Stack())
		}
	}()
	task := node.task
	if task.Proposal != nil {
		return task.Proposal.run(ctx, node, out)
	}
	kind := w.kinds.Kind(task.Setup.Kind)
	if kind == nil {
		return fmt.Errorf("this binary lacks the kind %s", task.Setup.Kind)
	}
	stage := kind.New()
	if err := errors.Join(ctx.Err(), settings.Decode(task.Setup.Settings, stage)); err != nil {
		return err
	}
	if task.Fresh {
		w.store.DropCheckpoint(task.Key)
	}
	if task.view != nil {
		node.inputs = task.view.inputs
	} else {
		node.inputs = node.inputsAs(func(in TaskInput) ([]Group, bool) { return in.Reads, in.AllLabels })
	}
	if task.Setup.Script != nil {
		node.library = kind.Library
		if err := node.startScript(ctx, node.inputsAs(func(TaskInput) ([]Group, bool) { return scriptGroups, true })); err != nil {
			return err
		}
	}
	if err := stage.Run(ctx, node, out); err != nil {
		return task.placed(err)
	}
	return node.keepMemory(out)
}

// inputsAs turns the task's inputs into results, with the groups and labels that one reader may see.
func (n *Node) inputsAs(sees func(TaskInput) (groups []Group, allLabels bool)) []Input {
	inputs := make([]Input, len(n.task.Inputs))
	for i, in := range n.task.Inputs {
		inputs[i] = Input{Name: in.Name, Gathered: in.Gathered, Results: make([]*Result, len(in.Sources))}
		groups, allLabels := sees(in)
		for j, source := range in.Sources {
			r := &Result{Point: source.Point, store: n.store, parts: partsOf(source.Parts, groups), scriptSetup: source.Setup, scriptReads: &n.scriptReads}
			r.Seconds, r.reading = source.Seconds, &n.reading
			if source.Failed {
				r.Failure = string(Failed)
			}
			if slices.Contains(groups, choiceInfluence) {
				r.note(Choice)
			}
			if !allLabels {
				r.Point = slices.DeleteFunc(slices.Clone(r.Point), func(c Coordinate) bool { return !slices.Contains(in.Gathered, c.Axis) })
			}
			if covers(groups, Settings) {
				r.setup, r.Tuned = source.Setup, source.Tuned
			}
			inputs[i].Results[j] = r
		}
	}
	return inputs
}

// partsOf picks the parts of some groups.
func partsOf(parts []cache.Part, groups []Group) (picked []cache.Part) {
	for _, part := range parts {
		if coversPart(groups, part) {
			picked = append(picked, part)
		}
	}
	return picked
}
