package slurm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
)

// WorkerCommand is the command of the binary that a job runs. It must pass its two arguments to [Work].
const WorkerCommand = "slurm-worker"

const (
	// linger is how long a job waits for more work, so that the next stage or round need not wait in Slurm's queue.
	linger = 10 * time.Second
	// signalLag is how long a failure is held back. Slurm signals a node's program before the worker,
	// and the program's death is then no fault of the node's.
	signalLag = 500 * time.Millisecond
	// longTask is the length from which it is worth asking whether the job has time for another task.
	longTask         = 5 * time.Second
	progressInterval = 2 * time.Second
	// mostMisses is how many tickets in a row other jobs may prove to have taken before the queue is listed again.
	mostMisses = 3
)

// A worker is the inside of a job.
type worker struct {
	request
	dir      poolDir
	job      string
	log      io.Writer
	store    *cache.Store
	local    pipeline.Executor
	deadline func() (time.Time, bool)

	// seen are tickets that were in the queue when it was last listed.
	seen []string

	mu       sync.Mutex
	running  int
	lastWork time.Time
	longest  time.Duration
}

// Work runs tasks from the queue of the pool in dir, until there are no more or ctx ends.
func Work(ctx context.Context, kinds *pipeline.Registry, dir, job string, log io.Writer) error {
	w := &worker{dir: poolDir(dir), job: job, log: log, store: poolDir(dir).session().store(), lastWork: time.Now()}
	namesIn(w.dir.session().path("pools")) // see list
	if err := os.Mkdir(w.dir.taken(job, ""), 0o777); errors.Is(err, fs.ErrNotExist) {
		return nil // the run has ended
	} else if err != nil {
		return err
	}
	defer os.Remove(w.dir.taken(job, "")) // it stays if it holds a ticket
	var sound bool
	if w.request, sound = read[request](w.dir.request()); !sound {
		return fmt.Errorf("cannot read %s", w.dir.request())
	}
	runner := pipeline.NewWorker(kinds, w.store)
	defer runner.Close()
	w.local = pipeline.NewLocal(runner, w.CPUs)
	w.deadline = sync.OnceValues(func() (time.Time, bool) { return endOf(ctx, job) })

	tasks, ctx := errgroup.WithContext(ctx)
	slots := make(chan struct{}, w.Slots)
	for {
		slots <- struct{}{}
		ticket, o := w.next(ctx)
		if ticket == "" {
			break
		}
		tasks.Go(func() error { return w.serve(ctx, ticket, o, sync.OnceFunc(func() { <-slots })) })
		if w.Alone {
			break
		}
	}
	return tasks.Wait()
}

// next waits for a ticket, and returns "" when the job should take no more.
func (w *worker) next(ctx context.Context) (string, order) {
	for ctx.Err() == nil {
		w.mu.Lock()
		idle, lastWork, longest := w.running == 0, w.lastWork, w.longest
		w.mu.Unlock()
		if longest > longTask {
			if deadline, limited := w.deadline(); limited && time.Until(deadline) < longest {
				break
			}
		}
		if ticket, o := w.take(); ticket != "" {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.running++
			return ticket, o
		}
		if _, wanted := list(w.dir.taken(w.job, "")); !wanted || idle && time.Since(lastWork) > linger {
			break
		}
		if len(w.seen) == 0 {
			sleep(ctx, pause(lastWork))
		}
	}
	return "", order{}
}

// take tries for a ticket. Each job goes through the queue in an order of its own, so that they seldom meet.
func (w *worker) take() (string, order) {
	for range mostMisses {
		if len(w.seen) == 0 {
			if w.seen = namesIn(w.dir.queued("")); len(w.seen) == 0 {
				return "", order{}
			}
		}
		i, last := rand.IntN(len(w.seen)), len(w.seen)-1
		ticket := w.seen[i]
		w.seen[i], w.seen = w.seen[last], w.seen[:last]
		// Over NFS a rename can succeed and yet report that it failed, so the file decides.
		os.Rename(w.dir.queued(ticket), w.dir.taken(w.job, ticket))
		if o, taken := read[order](w.dir.taken(w.job, ticket)); taken {
			return ticket, o
		}
	}
	w.seen = nil
	return "", order{}
}

func (w *worker) run(ctx context.Context, ticket string, task *pipeline.Task) pipeline.Outcome {
	for _, in := range task.Inputs {
		for _, source := range in.Sources {
			w.store.HasArrived(source.Parts) // if not, the task fails and says so
		}
	}
	fmt.Fprintln(w.log, time.Now().Format(time.DateTime), task.Name)
	f := &follower{store: w.store, path: w.dir.session().progress(ticket), outcome: make(chan pipeline.Outcome, 1), last: time.Now()}
	task.CPUs = w.CPUs / w.Slots
	w.local.Start(ctx, task, f)
	outcome := <-f.outcome
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running, w.lastWork, w.longest = w.running-1, time.Now(), max(w.longest, time.Duration(outcome.Seconds*float64(time.Second)))
	return outcome
}

// serve runs a ticket and leaves its result, before a next task can bring the job down.
// An interrupted ticket stays with the job, to be retried when Slurm says how that ended.
func (w *worker) serve(ctx context.Context, ticket string, o order, freeSlot func()) error {
	defer freeSlot()
	outcome := w.run(ctx, ticket, o.Task)
	if outcome.Failure != "" {
		freeSlot()
		if sleep(ctx, signalLag); ctx.Err() != nil {
			outcome.Cause = pipeline.Interrupted
		}
	}
	err := write(w.store, w.dir.session().result(ticket), result{outcome, w.job, o.Task.Origin, o.Forced})
	if err == nil && outcome.Cause != pipeline.Interrupted {
		os.Remove(w.dir.taken(w.job, ticket))
	}
	return err
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// A follower passes a task's progress on through a file.
type follower struct {
	store   *cache.Store
	path    string
	outcome chan pipeline.Outcome
	last    time.Time
	written bool
}

func (f *follower) Started() {}

func (f *follower) Progress(share float64, detail string) {
	if time.Since(f.last) > progressInterval {
		write(f.store, f.path, progress{share, detail}) // it is only for show
		f.last, f.written = time.Now(), true
	}
}

func (f *follower) Finished(outcome pipeline.Outcome, _ func()) {
	if f.written {
		os.Remove(f.path)
	}
	f.outcome <- outcome
}
