package pipeline

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/ngpipe/ngpipe/cache"
)

// Options says how to run a plan.
type Options struct {
	Cache *cache.Cache
	// Select limits the run to some nodes and those that they need. Nil is all.
	Select *Selection
	// Jobs is how many cores this process may use; by default, all.
	Jobs int
	// Executor runs the nodes, if not this process. Views always run here.
	Executor Executor
	// Remote, which may be nil, is asked for a result before it is computed. Nothing is written to it.
	Remote cache.Remote
	// Force reruns the selected nodes even if they are cached.
	Force bool
	// Events, which may be nil, is called from one goroutine.
	Events func(Event)
	// Deliver, which may be nil, is called when all nodes have ended. If its error is
	// cache.ErrDamaged, what was damaged is computed again and it is called again.
	Deliver func(*Run) error
}

// A Run is what became of the nodes of a plan.
type Run struct {
	Plan *Plan
	// Steps are the nodes, in the plan's order. Loops are apart, each with its final state as its output.
	Steps, Loops []*Step
	// Fetched is how many results came from the remote.
	Fetched int

	// aides are the steps that serve searches: proposals, and the shorter nodes of pruned trials.
	aides []*Step
	found map[cache.Key]*cache.Entry
	store *partStore
}

type mode int

const (
	running    mode = iota
	inspecting      // nothing runs
	verifying       // what is cached runs, and nothing is stored
)

// maxPasses bounds how often a run starts again on meeting damage. Each pass mends one more layer of the plan.
const maxPasses = 50

// Run runs the nodes that the cache lacks. A node that fails is no error of Run's. If ctx ends or
// the cache cannot be written, Run returns what it has with the error.
func (p *Plan) Run(ctx context.Context, options Options) (*Run, error) {
	c := p.newCoordinator(options, running)
	defer c.worker.Close()
	for pass := 1; ; pass++ {
		run, err := c.pass(ctx, pass < maxPasses)
		if err == nil && !c.damaged && options.Deliver != nil {
			err = options.Deliver(run)
		}
		if err = cmp.Or(err, options.Cache.Flush()); pass == maxPasses || !(errors.Is(err, cache.ErrDamaged) || err == nil && c.damaged) {
			return run, err
		}
		c.emit(Event{Type: Replanned})
	}
}

// Inspect finds which nodes are cached, and runs none. It needs only Cache and Select of the options.
func (p *Plan) Inspect(ctx context.Context, options Options) (*Run, error) {
	c := p.newCoordinator(options, inspecting)
	defer c.worker.Close()
	return c.pass(ctx, false)
}

// Verify computes the selected nodes that are cached once more, and stores nothing. A node that
// gives the same bytes ends as Ran, and one that does not as Failed.
func (p *Plan) Verify(ctx context.Context, options Options) (*Run, error) {
	c := p.newCoordinator(options, verifying)
	defer c.worker.Close()
	return c.pass(ctx, false)
}

func (p *Plan) newCoordinator(options Options, mode mode) *coordinator {
	if options.Select == nil {
		options.Select, _ = p.Select(nil, nil) // with nothing named, nothing can be wrong
	}
	worker := NewWorker(p.kinds, options.Cache.Store)
	c := &coordinator{
		Options: options, mode: mode, plan: p, worker: worker, store: worker.store, keys: newKeyMaker(p, options.Cache),
		local: NewLocal(worker, cmp.Or(options.Jobs, runtime.GOMAXPROCS(0))),
		done:  map[cache.Key]*Step{}, twins: map[cache.Key][]*Step{},
	}
	if c.mail.signal = make(chan struct{}, 1); c.Executor == nil {
		c.Executor = c.local
	}
	return c
}

// Selected lists the nodes and loops that the run was asked for, in the plan's order.
func (r *Run) Selected() []*Step {
	selected := slices.DeleteFunc(slices.Concat(r.Steps, r.Loops), func(s *Step) bool { return !s.wanted })
	slices.SortStableFunc(selected, func(a, b *Step) int { return a.stage.order - b.stage.order })
	return selected
}

// Count is how many nodes ended with a status. Those that are excused are left out.
func (r *Run) Count(status Status) (count int) {
	for _, step := range r.Steps {
		if step.Status == status && !step.Excused() {
			count++
		}
	}
	return count
}

// Keys lists those of all cache entries that the run used or made.
func (r *Run) Keys() (keys []cache.Key) {
	for _, step := range slices.Concat(r.Steps, r.aides) {
		switch {
		case step.Key == cache.Key{}:
		case step.lost:
			keys = append(keys, step.Key, FailureKey(step.Key))
		default:
			keys = append(keys, step.Key)
		}
	}
	return keys
}

func compareSteps(a, b *Step) int {
	if a.stage != b.stage {
		return a.stage.order - b.stage.order
	}
	return cmp.Or(a.point-b.point, a.Round-b.Round, a.beam()-b.beam())
}
