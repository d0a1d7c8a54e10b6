package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
)

// Options says how to use the cluster.
type Options struct {
	// Recipe names the jobs. A run takes over those that a killed run of the same name left.
	Recipe string
	// Resources override the tasks' own, but for Options, which follow theirs.
	Resources pipeline.Resources
	// Jobs is the most jobs to have in Slurm's queue at a time.
	Jobs int
	// Retries is how often a task is run again after its job was lost.
	Retries int
	// Say is given lines for the user, from one goroutine at a time.
	Say func(line string)
}

const (
	// The tasks in flight are those that the jobs can run and a backlog, up to mostTickets.
	// Each holds a lock, and the system searches its locks one by one.
	backlog, mostTickets = 2000, 10_000
	// admitBurst is how many tickets are written before the jobs are seen to again.
	admitBurst = 256
)

// An Executor is a [pipeline.Executor] that runs tasks in Slurm jobs.
type Executor struct {
	options  Options
	cache    *cache.Cache
	session  session
	store    *cache.Store
	build    string
	inFlight atomic.Int64
	slots    atomic.Int64 // of all the jobs
	incoming chan *ticket
	closing  chan struct{}
	closed   chan struct{}

	// The rest belongs to the goroutine that serves.
	ctx     context.Context
	pools   []*pool
	tickets map[string]*ticket
	// inherited are an earlier coordinator's tickets that had been taken, until this one asks for their keys.
	inherited map[cache.Key]*ticket
	swept     bool // whether the jobs that run only those have been cancelled
	tallies   map[string]tally
	// dropped says that a job may be running a ticket that nobody waits for.
	dropped bool
	// reached says that Slurm has taken a job of this run.
	reached bool

	lastAdmit, lastResult time.Time
	nextSurvey, nextScale time.Time
	nextPoll, lastChange  time.Time
	said                  map[string]time.Time
}

// A ticket is a task in flight.
type ticket struct {
	name string
	pool *pool

	ctx      context.Context
	task     *pipeline.Task
	reporter pipeline.Reporter
	started  bool
	losses   int
	seen     time.Time // in the queue or with a job
}

// Open returns an executor that works in a cache's folder. It must be closed before the cache is.
func Open(ctx context.Context, c *cache.Cache, options Options) (*Executor, error) {
	for _, name := range []string{"sbatch", "squeue", "scancel"} {
		if _, err := exec.LookPath(name); err != nil {
			return nil, fmt.Errorf("%w: %s is not on the PATH", ErrNoSlurm, name)
		}
	}
	_, err := ownBinary()
	if err != nil {
		return nil, err
	}
	e := &Executor{
		options: options, cache: c, ctx: ctx,
		incoming: make(chan *ticket, mostTickets), closing: make(chan struct{}), closed: make(chan struct{}),
		nextPoll: time.Now().Add(shortestPoll), lastChange: time.Now(),
		tickets: map[string]*ticket{}, inherited: map[cache.Key]*ticket{}, tallies: map[string]tally{}, said: map[string]time.Time{},
	}
	if e.build, err = pipeline.BuildID(c); err != nil {
		return nil, err
	}
	if e.session, err = claimSession(c, options.Recipe); err != nil {
		return nil, err
	}
	e.store = e.session.store()
	if err := e.adopt(); err != nil {
		return nil, err
	}
	go e.serve()
	return e, nil
}

// ErrNoSlurm says that this machine cannot submit jobs.
var ErrNoSlurm = errors.New("this machine has no Slurm")

// adopt takes over the jobs of a killed coordinator. Their queues are emptied, since this run may want other
// things; what they have finished goes to the index, and what they are running is noted.
func (e *Executor) adopt() error {
	if e.pools = e.session.pools(); e.pools != nil {
		statuses, err := squeue(e.ctx, e.pools)
		if err != nil {
			return fmt.Errorf("looking for the Slurm jobs of an earlier run: %w", err)
		}
		e.note(statuses)
	}
	for _, p := range e.pools {
		for _, name := range namesIn(p.dir.queued("")) {
			os.Remove(p.dir.queued(name))
		}
		for _, id := range namesIn(p.dir.taken("", "")) {
			if p.jobs[id] == nil {
				os.RemoveAll(p.dir.taken(id, ""))
			}
		}
		for _, j := range p.jobs {
			p.look(j)
			for _, name := range j.held {
				key, _ := keyOf(name)
				e.inherited[key] = &ticket{name: name, pool: p}
			}
		}
	}
	jobs := e.jobCount()
	if jobs == 0 {
		e.pools = nil
	} else {
		e.say("took over %s of an earlier run", count(jobs, "job"))
	}
	if err := e.session.prepare(jobs > 0, e.build); err != nil {
		return err
	}
	return e.session.recover(e.cache)
}

// HasRoom reports whether the executor wants another task.
func (e *Executor) HasRoom() bool {
	return e.inFlight.Load() < min(backlog+e.slots.Load(), mostTickets)
}

// Start takes a task without waiting for it.
func (e *Executor) Start(ctx context.Context, task *pipeline.Task, reporter pipeline.Reporter) {
	e.inFlight.Add(1)
	e.incoming <- &ticket{ctx: ctx, task: task, reporter: reporter}
}

func (e *Executor) serve() {
	defer close(e.closed)
	ctx := e.ctx // of the latest task; those in flight at one time share it
	for {
		var wake <-chan time.Time
		var interrupted <-chan struct{}
		if len(e.tickets) > 0 {
			wake, interrupted = time.After(min(pause(e.lastAdmit), pause(e.lastResult))), ctx.Done()
		}
		select {
		case <-e.closing:
			return
		case <-wake:
		case <-interrupted:
		case t := <-e.incoming:
			ctx = t.ctx
			e.admit(t)
			for range min(len(e.incoming), admitBurst) {
				e.admit(<-e.incoming)
			}
		}
		if e.collect(); ctx.Err() == nil {
			e.manage()
			continue
		}
		for _, t := range e.tickets {
			e.dropped = true
			e.finish(t, interruption, nil)
		}
	}
}

var interruption = pipeline.Outcome{Failure: string(pipeline.Interrupted), Cause: pipeline.Interrupted}

// admit queues a task, unless an earlier coordinator's job is already running it.
func (e *Executor) admit(t *ticket) {
	key := t.task.Key
	e.lastAdmit, t.seen = time.Now(), time.Now()
	if earlier := e.inherited[key]; earlier != nil && !t.task.Fresh {
		delete(e.inherited, key)
		t.name, t.pool = earlier.name, earlier.pool
		e.tickets[t.name], t.pool.tickets[t.name] = t, t
		return
	}
	t.name = newTicket(key)
	if t.ctx.Err() != nil {
		e.finish(t, interruption, nil)
		return
	}
	if e.tickets[t.name] = t; t.task.Fresh {
		e.store.DropCheckpoint(key)
	}
	e.enqueue(t)
}

// enqueue puts a ticket in the queue of its pool. One that has been lost gets a job to itself.
func (e *Executor) enqueue(t *ticket) {
	r := requestOf(t.task, e.options.Resources, e.build)
	if t.losses > 0 {
		r = r.alone()
	}
	task := *t.task
	task.Fresh = false // admit has dropped the checkpoint, and a retry resumes from its own
	p, err := e.poolOf(r)
	if err == nil {
		t.pool, p.tickets[t.name], t.seen, p.needed = p, t, time.Now(), time.Now()
		err = write(e.store, p.dir.queued(t.name), order{&task, t.task.Fresh})
	}
	if err != nil {
		e.finish(t, pipeline.Outcome{Failure: err.Error()}, nil)
	}
}

func (e *Executor) poolOf(r request) (*pool, error) {
	if i := slices.IndexFunc(e.pools, func(p *pool) bool { return p.equal(r) }); i >= 0 {
		return e.pools[i], nil
	}
	if err := CheckOptions(r.Options); err != nil {
		return nil, err
	}
	p, err := e.session.createPool(r)
	if err == nil {
		e.pools = append(e.pools, p)
	}
	return p, err
}

// collect takes in the results that jobs have left.
func (e *Executor) collect() {
	for _, name := range namesIn(e.session.result("")) {
		t, path := e.tickets[name], e.session.result(name)
		if t == nil {
			continue
		}
		r, sound := read[result](path)
		if !sound || !e.store.HasArrived(r.Parts) {
			continue // the file system may lag; if it stays so, the survey gives the ticket up
		}
		if j := t.pool.jobs[r.Job]; j != nil {
			j.started = true
		}
		if e.lastResult = time.Now(); r.Cause == pipeline.Interrupted {
			os.Remove(path)
			e.expectChange()
			continue
		}
		clear(t.pool.duds)
		done := e.tallies[t.task.Stage]
		e.tallies[t.task.Stage] = tally{done.tasks + 1, done.seconds + r.Seconds}
		if t.losses > 0 { // the result may be a late one from the job that was given up
			os.Remove(t.pool.dir.queued(name))
		}
		t.start()
		e.finish(t, r.Outcome, func() { os.Remove(path) })
	}
}

func (t *ticket) start() {
	if !t.started {
		t.started = true
		t.reporter.Started()
	}
}

func (t *ticket) leavePool() {
	if t.pool != nil {
		delete(t.pool.tickets, t.name)
	}
}

func (e *Executor) finish(t *ticket, outcome pipeline.Outcome, stored func()) {
	t.leavePool()
	delete(e.tickets, t.name)
	e.inFlight.Add(-1)
	t.reporter.Finished(outcome, stored)
}

// retry queues a lost ticket again, or fails it with the end of its job's log.
func (e *Executor) retry(t *ticket, why, log string) {
	if t.losses++; t.losses > e.options.Retries {
		e.finish(t, pipeline.Outcome{Failure: fmt.Sprintf("%s; gave up after %s", why, count(t.losses, "attempt")), Log: log}, nil)
		return
	}
	e.say("%s: %s; retry %d of %d", t.task.Name, why, t.losses, e.options.Retries)
	t.leavePool()
	e.enqueue(t)
}

// Close ends the jobs, and keeps whatever they have finished. No task may be in flight.
func (e *Executor) Close() error {
	close(e.closing)
	<-e.closed
	e.dropped = e.dropped || len(e.inherited) > 0
	for _, p := range e.pools {
		var failure error
		if e.dropped {
			failure = scancel("--name=" + p.name)
		} else if p.strays || p.count((*job).waiting) > 0 {
			failure = scancel("--name="+p.name, "--state=PENDING")
		}
		if failure != nil {
			e.say("could not cancel the jobs named %s, which will end by themselves: %v", p.name, failure)
		}
	}
	for _, p := range e.pools {
		os.RemoveAll(string(p.dir)) // idle workers leave when their folders go, and so end as COMPLETED
	}
	if !e.dropped {
		os.RemoveAll(e.session.path("scratch")) // a cancelled job needs it for its last checkpoint
	}
	defer e.cache.Release(e.session.lock())
	return cmp.Or(e.cache.Flush(), e.session.recover(e.cache))
}

func (e *Executor) say(format string, args ...any) {
	e.options.Say("slurm: " + fmt.Sprintf(format, args...))
}

// repeatInterval is how often a lasting state of affairs is told again.
const repeatInterval = 5 * time.Minute

// remind is say for what stays true from one poll to the next.
func (e *Executor) remind(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); time.Since(e.said[line]) > repeatInterval {
		e.said[line] = time.Now()
		e.say("%s", line)
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
