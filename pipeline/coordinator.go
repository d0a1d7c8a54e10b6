package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/cache"
)

const (
	// maxTries bounds how often a node is run because a file changed under it.
	maxTries = 4
	// claimPoll is how often to look in on nodes that another process is running.
	claimPoll = 10 * time.Millisecond
)

// A coordinator takes the steps of a run through keys, look-ups and claims to an executor.
// All its state belongs to one goroutine.
type coordinator struct {
	Options
	sharing
	mode   mode
	plan   *Plan
	store  *partStore
	keys   *keyMaker
	local  Executor
	worker *Worker // of local
	mail   mailbox
	// done holds the step that ran or failed under each key, in any pass.
	done map[cache.Key]*Step
	// twins holds, for each key that a step is about to compute, the other steps that have it.
	twins map[cache.Key][]*Step

	// The rest lasts for one pass.
	ctx      context.Context
	abort    context.CancelCauseFunc
	run      *Run
	steps    [][]*Step // by stage and point, outside loops
	searches map[searchPlace]*search
	ready    []*Step // all their inputs have ended
	missed   []*Step // not in the cache
	parked   []*Step // claimed by another process
	started  int     // tasks that an executor has
	mayRetry bool
	damaged  bool
}

func (c *coordinator) emit(event Event) {
	if c.Events != nil {
		c.Events(event)
	}
}

// pass takes every selected step to its end. With mayRetry, one whose input proves damaged waits for another pass.
func (c *coordinator) pass(ctx context.Context, mayRetry bool) (*Run, error) {
	c.ctx, c.abort = context.WithCancelCause(ctx)
	defer c.abort(nil)
	c.run, c.steps = &Run{Plan: c.plan, store: c.store}, make([][]*Step, len(c.plan.stages))
	c.mayRetry, c.damaged, c.searches = mayRetry, false, map[searchPlace]*search{}
	c.startFetches()
	c.selectSteps()
	for c.busy() {
		// Looking up in short bursts keeps the executor fed while a large plan is gone through.
		for i := 0; i < 256 && len(c.ready) > 0; i++ {
			c.resolve(shift(&c.ready))
		}
		for len(c.missed) > 0 && c.ctx.Err() == nil && c.executorOf(c.missed[0]).HasRoom() {
			c.dispatch(shift(&c.missed))
		}
		if len(c.ready) == 0 && c.busy() {
			c.wait()
		}
		c.mail.drain()
	}
	for _, step := range slices.Concat(c.run.Steps, c.run.Loops) {
		if step.Status == "" {
			step.Status, step.Failure = Blocked, string(Interrupted)
		}
	}
	slices.SortFunc(c.run.Steps, compareSteps)
	slices.SortFunc(c.run.Loops, compareSteps)
	c.run.Fetched = c.fetched
	return c.run, context.Cause(c.ctx)
}

func shift(queue *[]*Step) *Step {
	first := (*queue)[0]
	*queue = (*queue)[1:]
	return first
}

func (c *coordinator) busy() bool {
	if c.ctx.Err() != nil {
		c.ready, c.missed, c.parked = nil, nil, nil
	}
	return c.started+len(c.ready)+len(c.missed)+len(c.parked) > 0
}

// wait returns when there is mail, or when it is time to try the parked steps again.
func (c *coordinator) wait() {
	if len(c.parked) == 0 {
		<-c.mail.signal
		return
	}
	select {
	case <-c.mail.signal:
	case <-time.After(claimPoll * time.Duration(1+len(c.parked)/100)):
		c.missed, c.parked = append(c.missed, c.parked...), nil
	}
}

func (c *coordinator) executorOf(step *Step) Executor {
	if step.stage.kind.View {
		return c.local
	}
	return c.Executor
}

// resolve finds what is to become of a step whose inputs have all ended.
func (c *coordinator) resolve(step *Step) {
	if step.loop != nil {
		c.advance(step)
		return
	}
	if step.act != nil {
		step.act()
		return
	}
	if step.stage.kind.View && c.awaitsSearches(step) {
		return
	}
	step.leaveOutFailedTrials()
	if lacking := step.lacking(); lacking != nil && (!step.stage.kind.View || c.mode != running || c.damaged) {
		c.block(step, lacking)
		return
	}
	if err := c.keys.assign(c.ctx, step); err != nil {
		outcome := c.outcomeOf(err)
		_, outcome.Own = errors.AsType[*RecipeError](err) // the settings do not go together
		c.fail(step, outcome)
		return
	}
	if twins, taken := c.twins[step.Key]; taken {
		c.twins[step.Key] = append(twins, step)
		return
	}
	earlier := c.done[step.Key]
	if earlier != nil && earlier.Status == Failed {
		step.entry = earlier.entry
		c.fail(step, Outcome{Failure: earlier.Failure, Log: earlier.Log, Seconds: earlier.seconds, Own: earlier.ownFailure})
		return
	}
	switch found := c.lookUp(step); {
	case found && earlier != nil:
		c.end(step, Ran)
	case found && (c.mode != verifying || !step.wanted || step.stage.kind.View):
		c.end(step, Cached)
	case !found && c.recallFailure(step):
	case !found && (c.awaitsResult(step) || c.awaitsParts(step)):
	case !found && c.mode != running:
		step.lost = c.failedBefore(step)
		c.end(step, Stale)
	default:
		c.twins[step.Key], c.missed = nil, append(c.missed, step)
	}
}

// lookUp gives a step its entry if the cache has one that will do.
func (c *coordinator) lookUp(step *Step) (found bool) {
	if c.forces(step) && c.done[step.Key] == nil {
		return false
	}
	var err error
	if step.entry, err = c.findEntry(step); err != nil {
		c.abort(err)
	}
	return step.entry != nil
}

// forces reports whether a step must run even if it is cached.
func (c *coordinator) forces(step *Step) bool { return c.Force && c.selects(step) }

// selects reports whether a step was asked for. To ask for a loop is to ask for its stages.
func (c *coordinator) selects(step *Step) bool {
	return step.wanted || step.InLoop() && c.steps[step.stage.within.order][step.stage.pointOfLoop(step.point)].wanted
}

// dispatch hands a step to an executor, unless another process is running it or has just done so.
func (c *coordinator) dispatch(step *Step) {
	switch claimed, err := c.Cache.Claim(step.Key); {
	case err != nil:
		c.abort(fmt.Errorf("claiming %v: %w", step, err))
	case !claimed:
		c.parked = append(c.parked, step)
	case c.mode == running && c.lookUp(step):
		c.Cache.Release(step.Key)
		c.freeTwins(step)
		c.end(step, Cached)
	default:
		c.started++
		step.tries++
		c.executorOf(step).Start(c.ctx, c.newTask(step), reporter{c, step})
	}
}

func (c *coordinator) freeTwins(step *Step) {
	c.ready = append(c.ready, c.twins[step.Key]...)
	delete(c.twins, step.Key)
}

// finished takes in the outcome of a step's task.
func (c *coordinator) finished(step *Step, outcome Outcome, stored func()) {
	c.started--
	step.seconds = outcome.Seconds
	c.freeTwins(step)
	if outcome.Failure == "" && c.mode == running {
		if err := c.addEntry(step, outcome, stored); err != nil {
			c.abort(err)
		}
		c.done[step.Key] = step
		c.end(step, Ran)
		return
	}
	if c.Cache.Release(step.Key); stored != nil {
		stored()
	}
	if outcome.Failure == "" {
		outcome.Failure = differences(step.entry.Parts, outcome.Parts)
	}
	switch {
	case outcome.Failure == "":
		c.done[step.Key] = step
		c.end(step, Ran)
	case outcome.Cause == FileChanged && step.tries < maxTries:
		c.keys.forgetFiles(step)
		step.entry, c.ready = nil, append(c.ready, step)
	default:
		if outcome.Cause == "" {
			c.done[step.Key] = step
		}
		c.noteFailure(step, outcome)
		c.fail(step, outcome)
	}
}

// differences names the parts in which two outputs of one node differ, or is "".
func differences(stored, fresh []cache.Part) string {
	stored, fresh = partsOf(stored, []Group{Everything}), partsOf(fresh, []Group{Everything})
	hashes := map[string][2]cache.Hash{}
	for side, parts := range [][]cache.Part{stored, fresh} {
		for _, part := range parts {
			pair := hashes[part.Name]
			pair[side] = part.Hash
			hashes[part.Name] = pair
		}
	}
	var names []string
	for name, pair := range hashes {
		if pair[0] != pair[1] {
			names = append(names, name)
		}
	}
	if slices.Sort(names); names == nil {
		return ""
	}
	return "does not repeat: a second run gave other " + strings.Join(names, ", ")
}

func (c *coordinator) fail(step *Step, outcome Outcome) {
	step.Failure, step.Log, step.seconds = outcome.Failure, outcome.Log, outcome.Seconds
	switch {
	case outcome.Cause == Interrupted && c.ctx.Err() != nil:
		c.end(step, Blocked)
	case outcome.Cause == InputDamaged && c.mayRetry:
		c.damaged = true
		c.end(step, Blocked)
	default:
		step.lost, step.ownFailure = true, outcome.Own
		c.end(step, Failed)
	}
}

func (c *coordinator) outcomeOf(err error) Outcome {
	return Outcome{Failure: err.Error(), Cause: causeOf(c.ctx, err)}
}

func (c *coordinator) block(step, cause *Step) {
	step.Failure, step.lost, step.blockedBy = cause.blame(), cause.lost, cause.cause()
	if c.mode == running {
		c.end(step, Blocked)
	} else {
		c.end(step, Waiting)
	}
}

func (c *coordinator) end(step *Step, status Status) {
	step.takeStoredKey()
	step.takeTrialInfluences()
	if step.Status = status; status != Stale {
		step.origin = nil
	}
	if step.loop == nil && step.act == nil || status == Failed {
		c.emit(Event{Type: Ended, Step: step})
	}
	for _, dependent := range step.dependents {
		if dependent.waiting--; dependent.waiting == 0 {
			c.ready = append(c.ready, dependent)
		}
	}
	step.dependents = nil
}
