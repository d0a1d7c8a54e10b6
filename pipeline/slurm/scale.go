package slurm

import (
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
)

// This file decides which jobs to submit and which to end.

const (
	// scaleInterval is also how long a pool must lack jobs before it gets any, so that tasks that come together share an array.
	scaleInterval = 50 * time.Millisecond
	// A pool that lacks only a few of its jobs waits for topUpDelay, to spare sbatch.
	topUpDelay = 2 * time.Second
	// After sbatch has failed, a pool waits for twice as long each time, within these bounds.
	shortestBackoff, longestBackoff = time.Second, time.Minute
	// settleTime is how long tasks may wait before jobs that do nothing for them are ended to make room.
	settleTime = 2 * time.Second
)

func (e *Executor) scale() {
	starved := slices.ContainsFunc(e.pools, func(p *pool) bool { return !p.unserved.IsZero() && time.Since(p.unserved) > settleTime })
	slots := 0
	// Retries are in the later pools, and should get the place of the job that lost them.
	for _, p := range slices.Backward(e.pools) {
		switch {
		case p.queued == 0 && time.Since(p.needed) > linger:
			e.cancelWaiting(p)
		case len(p.duds) <= e.options.Retries:
			e.grow(p)
		case p.count((*job).serving) == 0:
			e.abandon(p, e.dudOutcome(p.lastDud))
		}
		if starved && p.queued == 0 && time.Since(p.needed) > settleTime {
			e.dismissIdle(p)
		}
		slots += len(p.jobs) * p.Slots
	}
	e.slots.Store(int64(slots))
	if len(e.inherited) > 0 && !e.swept && len(e.tickets) > 0 && time.Since(e.lastAdmit) > settleTime {
		e.cancelUnwanted()
	}
}

// grow submits the jobs that a pool lacks.
func (e *Executor) grow(p *pool) {
	serving := p.count((*job).serving)
	lacking := min(p.wanted(e.tallies)-serving, e.options.Jobs-e.jobCount())
	switch {
	case lacking <= 0 || p.unnumbered:
		p.short = time.Time{}
	case p.short.IsZero():
		p.short = time.Now()
	case time.Since(p.refused) > p.backoff && (2*lacking >= serving || time.Since(p.short) > topUpDelay):
		p.short = time.Time{}
		e.submit(p, lacking)
	}
}

// submit submits an array of up to size jobs. Since limits on arrays and on a user's jobs differ
// from site to site, a refused array is halved until one job is refused too.
func (e *Executor) submit(p *pool, size int) {
	binary, err := e.session.install(e.build)
	if err != nil {
		e.abandon(p, pipeline.Outcome{Failure: "copying ngpipe for the jobs: " + err.Error()})
		return
	}
	for size = min(size, p.arrayLimit); size > 0; size /= 2 {
		array, refusal := sbatch(e.ctx, p, binary, size)
		e.expectChange()
		if refusal == nil {
			if err != nil {
				p.arrayLimit = size
			}
			e.accepted(p, array, size)
			return
		}
		err = refusal
		if unreachable.MatchString(err.Error()) { // Slurm may have taken the array all the same
			p.strays = true
			break
		}
		if rateLimited.MatchString(err.Error()) {
			break
		}
	}
	e.refused(p, err)
}

func (e *Executor) accepted(p *pool, array string, size int) {
	e.reached, p.backoff, p.shutOut = true, 0, time.Time{}
	if array == "" {
		p.unnumbered, p.strays = true, true
		e.say("submitted %s", count(size, "job"))
		return
	}
	for i := range size {
		p.job(array + "_" + strconv.Itoa(i))
	}
	e.say("submitted %s as array %s", count(size, "job"), array)
}

// refused decides whether sbatch's failure is worth waiting out. A controller that has not
// answered once in this run is more likely misconfigured than restarting.
func (e *Executor) refused(p *pool, err error) {
	words := err.Error()
	mayReturn := unreachable.MatchString(words) && (e.reached || p.backoff < shortestBackoff<<1)
	switch {
	case e.ctx.Err() != nil: // sbatch was stopped, perhaps after it had submitted
	case mayReturn || rateLimited.MatchString(words) || p.count((*job).serving) > 0 || queueFull.MatchString(words) && e.quotaMayClear(p, words):
		p.refused, p.backoff = time.Now(), min(max(2*p.backoff, shortestBackoff), longestBackoff)
		e.remind("sbatch failed, and will be tried again: %v", err)
	case queueFull.MatchString(words):
		e.abandon(p, pipeline.Outcome{Failure: "Slurm refused the job, though you have no other; is your limit 0 for this account or QOS? " + words})
	default:
		e.abandon(p, pipeline.Outcome{Failure: "Slurm refused the job: " + words})
	}
}

// quotaMayClear reports whether a limit on submitted jobs is still worth waiting for.
func (e *Executor) quotaMayClear(p *pool, refusal string) bool {
	if hasJobs(e.ctx) {
		p.shutOut = time.Time{}
		return true
	}
	if p.shutOut.IsZero() {
		p.shutOut = time.Now()
	}
	if sharedQuota.MatchString(refusal) {
		return time.Since(p.shutOut) < sharedQuotaPatience
	}
	return time.Since(p.shutOut) < ownQuotaPatience
}

// cancelWaiting cancels the jobs of a pool that have not started.
func (e *Executor) cancelWaiting(p *pool) {
	if p.count((*job).waiting) == 0 {
		return
	}
	scancel("--name="+p.name, "--state=PENDING") // one that is missed finds nothing to do, and ends
	for _, j := range p.jobs {
		j.leaving = j.leaving || !j.started
	}
	e.expectChange()
}

// dismissIdle ends the jobs that hold no ticket. Removing a job's folder fails if it has just taken one, and else keeps it from doing so.
func (e *Executor) dismissIdle(p *pool) {
	e.cancelWaiting(p)
	for _, j := range p.jobs {
		if j.working() && j.held == nil && os.Remove(p.dir.taken(j.id, "")) == nil {
			j.leaving = true
			e.expectChange()
		}
	}
}

// cancelUnwanted cancels an earlier coordinator's jobs that run only what this one has not asked for.
func (e *Executor) cancelUnwanted() {
	var ids []string
	for _, p := range e.pools {
		for _, j := range p.jobs {
			if p.look(j); j.serving() && j.held != nil && !slices.ContainsFunc(j.held, func(name string) bool { return !e.isUnwanted(name) }) {
				ids, j.leaving = append(ids, j.id), true
			}
		}
	}
	if ids != nil {
		e.say("cancelling %s of an earlier run, whose nodes this run does not need", count(len(ids), "job"))
		scancel(ids...) // Close tries again
		e.expectChange()
	}
	e.swept = true
}

// isUnwanted reports whether a ticket is one that an earlier coordinator issued and this one has not asked for.
func (e *Executor) isUnwanted(name string) bool {
	key, _ := keyOf(name)
	return e.inherited[key] != nil && e.inherited[key].name == name
}
