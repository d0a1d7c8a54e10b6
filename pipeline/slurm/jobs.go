package slurm

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
)

// This file follows the jobs: through their folders, and less often through squeue.

const (
	surveyInterval = 500 * time.Millisecond
	// squeue is called often just after a change, and seldom otherwise, since it loads Slurm's controller.
	shortestPoll, longestPoll = time.Second, 30 * time.Second
	// vanishTime is how long a ticket may be nowhere to be seen. It is above the minute for which NFS may trust a listing.
	vanishTime = 90 * time.Second
	// queuePatience is how long a pool waits for its first job before the user is told why.
	queuePatience = 5 * time.Second
	logTailBytes  = 2 << 10
)

// manage does whatever is due.
func (e *Executor) manage() {
	if now := time.Now(); now.After(e.nextSurvey) {
		e.survey()
		e.nextSurvey = time.Now().Add(max(surveyInterval, 10*time.Since(now)))
	}
	if len(e.pools) > 0 && time.Now().After(e.nextPoll) {
		e.poll()
		e.nextPoll = time.Now().Add(min(max(time.Since(e.lastChange)/4, shortestPoll), longestPoll))
	}
	if time.Now().After(e.nextScale) {
		e.scale()
		e.nextScale = time.Now().Add(scaleInterval)
	}
}

// expectChange has squeue called soon.
func (e *Executor) expectChange() {
	e.lastChange = time.Now()
	if soon := time.Now().Add(shortestPoll); e.nextPoll.After(soon) {
		e.nextPoll = soon
	}
}

func (e *Executor) jobCount() (count int) {
	for _, p := range e.pools {
		count += len(p.jobs)
	}
	return count
}

// survey finds where the tickets are, and reports those that have started.
func (e *Executor) survey() {
	for _, p := range e.pools {
		queue := namesIn(p.dir.queued(""))
		if p.queued = len(queue); p.queued > 0 {
			p.needed = time.Now()
		}
		for _, name := range queue {
			if t := p.tickets[name]; t != nil {
				t.seen = time.Now()
			}
		}
		there := namesIn(p.dir.taken("", ""))
		for _, j := range p.jobs {
			if j.started || slices.Contains(there, j.id) {
				e.surveyJob(p, j)
			}
		}
		if p.queued == 0 || p.count((*job).working) > 0 {
			p.unserved = time.Time{}
		} else if p.unserved.IsZero() {
			p.unserved = time.Now()
		}
	}
	for _, name := range namesIn(e.session.progress("")) {
		if t := e.tickets[name]; t != nil {
			if now, sound := read[progress](e.session.progress(name)); sound {
				t.reporter.Progress(now.Share, now.Detail)
			}
		}
	}
	e.collect()
	for _, t := range e.tickets {
		if time.Since(t.seen) > vanishTime {
			e.retry(t, "its files in the cache were lost or damaged", "")
		}
	}
}

func (e *Executor) surveyJob(p *pool, j *job) {
	wasLeaving := j.leaving
	if p.look(j); j.leaving && !wasLeaving && e.jobCount() >= e.options.Jobs {
		e.expectChange() // its place is needed
	}
	for _, name := range j.held {
		if t := p.tickets[name]; t != nil {
			t.seen = time.Now()
			t.start()
		}
	}
}

// note gives each job its status, and adds those that were not known.
func (e *Executor) note(statuses map[string]status) {
	for _, p := range e.pools {
		p.note(statuses)
	}
}

func (p *pool) note(statuses map[string]status) {
	anyNew := false
	for id, s := range statuses {
		if s.name != p.name {
			continue
		}
		if !s.ended() || p.unnumbered && !p.listed[id] {
			p.job(id)
		}
		anyNew, p.listed[id] = anyNew || !p.listed[id], true
	}
	for id, j := range p.jobs {
		if j.status != statuses[id] {
			j.status, j.since = statuses[id], time.Now()
		}
	}
	if p.unnumbered && !anyNew {
		p.duds[newID()], p.lastDud = true, nil
	}
	p.unnumbered = false
}

// poll asks Slurm about the jobs. While it does not answer, they are taken to go on as they were.
func (e *Executor) poll() {
	statuses, err := squeue(e.ctx, e.pools)
	if err != nil {
		if e.ctx.Err() == nil {
			e.remind("squeue failed, and will be tried again: %v", err)
		}
		return
	}
	e.note(statuses)
	e.collect() // a job's results were written before it ended
	for _, p := range e.pools {
		var stuck *job
		for _, j := range p.jobs {
			if j.ended() {
				e.bury(p, j)
			} else if j.pending() && j.waiting() && (stuck == nil || j.id < stuck.id) {
				stuck = j
			}
		}
		switch {
		case stuck == nil || p.count((*job).working) > 0:
		case stuck.hopeless(time.Since(stuck.since)):
			e.abandon(p, pipeline.Outcome{Failure: fmt.Sprintf("Slurm will never start job %s (%s): %s", stuck.id, strings.Join(p.arguments(), " "), stuck.reason)})
		case !p.unserved.IsZero() && time.Since(p.unserved) > queuePatience:
			e.remind("job %s is waiting to start: %s", stuck.id, stuck.reason)
		}
	}
}

// bury deals with a job that has ended. An exit status of 0 proves nothing, so its folder says what was lost.
func (e *Executor) bury(p *pool, j *job) {
	dismissed := j.leaving && !j.started
	p.look(j)
	delete(p.jobs, j.id)
	why := fmt.Sprintf("Slurm job %s %s", j.id, j.ending())
	for _, name := range j.held {
		if t := p.tickets[name]; t != nil {
			e.retry(t, why+remedies[j.state], e.logTail(j.id))
		} else if e.isUnwanted(name) {
			key, _ := keyOf(name)
			delete(e.inherited, key)
		}
	}
	os.RemoveAll(p.dir.taken(j.id, ""))
	if j.held == nil && !dismissed && j.state != "COMPLETED" && (j.state != "" || !j.started) {
		array, _, _ := strings.Cut(j.id, "_")
		p.duds[array], p.lastDud = true, j
	}
}

var remedies = map[string]string{"TIMEOUT": " (ask for more time)", "OUT_OF_MEMORY": " (ask for more memory)"}

// dudOutcome is the failure of tickets whose jobs end before they take any.
func (e *Executor) dudOutcome(j *job) pipeline.Outcome {
	if j == nil {
		return pipeline.Outcome{Failure: "sbatch gave no job number and no error, and squeue shows no new job"}
	}
	outcome := pipeline.Outcome{Failure: fmt.Sprintf("Slurm job %s %s before it ran a node", j.id, j.ending()), Log: e.logTail(j.id)}
	if j.state == "FAILED" && !slices.Contains(namesIn(e.session.path("logs")), j.id+".log") {
		outcome.Failure += fmt.Sprintf(", and left no log; can the cluster's machines write to %s?", e.cache.Dir())
	}
	return outcome
}

func (e *Executor) logTail(job string) string {
	log, err := os.Open(e.session.log(job))
	if err != nil {
		return ""
	}
	defer log.Close()
	size, _ := log.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(log, max(size-logTailBytes, 0), logTailBytes))
	if size > logTailBytes {
		_, whole, _ := strings.Cut(string(tail), "\n")
		return cmp.Or(whole, string(tail))
	}
	return string(tail)
}

// abandon fails the tickets that wait in a pool's queue.
func (e *Executor) abandon(p *pool, outcome pipeline.Outcome) {
	e.cancelWaiting(p)
	clear(p.duds)
	for name, t := range p.tickets {
		if os.Remove(p.dir.queued(name)) == nil {
			e.finish(t, outcome, nil)
		}
	}
}
