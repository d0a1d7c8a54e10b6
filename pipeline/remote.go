package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/ngpipe/ngpipe/cache"
)

// This file asks a remote for the results that the cache lacks. What it has is added to the cache,
// and the step is looked up again, so that a fetched result counts by the same rules as any other.

// sharing is what a coordinator knows of results from elsewhere.
type sharing struct {
	fetches *fetches // of this pass; nil without a remote
	fetched int
	// These say what the user has been told of.
	toldOfDamage, toldOfOtherFiles bool
	// hasOutlines says that some steps have only an outline. needsWhole says that the rest of one could not be had, so that none counts any more.
	hasOutlines, needsWhole bool
}

// fetches are the requests of one pass.
type fetches struct {
	*cache.Fetcher
	ctx    context.Context // ends when the remote is given up
	giveUp context.CancelFunc

	asked    map[question]bool
	queue    []func(*fetches)
	underWay int
}

// A question is what the remote is asked for on behalf of a key, at most once a pass.
type question struct {
	key     cache.Key
	subject int
}

const (
	forResult = iota
	forOutline
	forInputs
)

func (c *coordinator) startFetches() {
	c.fetches = nil
	if c.Remote != nil && c.mode == running {
		c.fetches = &fetches{Fetcher: cache.NewFetcher(c.Cache.Store, c.Remote), asked: map[question]bool{}}
		c.fetches.ctx, c.fetches.giveUp = context.WithCancel(c.ctx)
	}
}

// firstAsks notes a question, and reports whether there is a remote that has not been asked it.
func (c *coordinator) firstAsks(q question) bool {
	f := c.fetches
	if f == nil || f.ctx.Err() != nil || f.asked[q] {
		return false
	}
	f.asked[q] = true
	return true
}

// setAside has a step wait for a fetch, which runs on a goroutine of its own and must lead to endFetch.
func (c *coordinator) setAside(step *Step, fetch func(*fetches)) {
	c.twins[step.Key] = nil
	c.started++
	c.fetches.queue = append(c.fetches.queue, fetch)
	c.fetches.startNext()
}

func (f *fetches) startNext() {
	// There are more than requests, so that those go on while answers are dealt with.
	for ; len(f.queue) > 0 && f.underWay < 2*cache.RemoteRequests; f.underWay++ {
		go f.queue[0](f)
		f.queue = f.queue[1:]
	}
}

// awaitsResult puts aside a step that the cache lacks, if the remote may have it. It reports whether it has.
func (c *coordinator) awaitsResult(step *Step) bool {
	q := question{step.Key, forResult}
	if c.outlineWillDo(step) {
		q.subject = forOutline
	}
	if c.forces(step) || !c.firstAsks(q) {
		return false
	}
	keys := step.storedKeys()
	if step.stage.inTrial { // its failure is a result of the search
		keys = append(keys, FailureKey(step.Key))
	}
	c.setAside(step, func(f *fetches) {
		key, entry, err := f.find(keys)
		c.mail.post(func() { c.fetchParts(step, key, entry, err) })
	})
	return true
}

// find returns the remote's entry under any of some keys, with its list of reads in the store.
func (f *fetches) find(keys []cache.Key) (key cache.Key, entry *cache.Entry, err error) {
	for _, key = range keys {
		if entry, err = f.Entry(f.ctx, key); entry != nil || err != nil {
			break
		}
	}
	if list, found := readsOf(entry); found {
		err = f.Parts(f.ctx, []cache.Part{{Blob: list}})
	}
	return key, entry, err
}

// changesSince names the undeclared files that are not as an entry's node found them, or is "".
func (c *coordinator) changesSince(entry *cache.Entry) string {
	list, found := readsOf(entry)
	if !found {
		return ""
	}
	return c.keys.checker.Check(list, c.plan.Recipe.Dir).Changes
}

// fetchParts goes on with an entry if the files that it read are the same here.
func (c *coordinator) fetchParts(step *Step, key cache.Key, entry *cache.Entry, err error) {
	if err != nil || entry == nil {
		c.endFetch(step, err)
		return
	}
	if changes := c.changesSince(entry); changes != "" {
		c.warnOnce(&c.toldOfOtherFiles, fmt.Sprintf("the remote's result of %v was made with other files than this machine has (%s), so it and any like it are computed here", step, changes))
		c.endFetch(step, nil)
		return
	}
	f, parts := c.fetches, entry.Parts
	if c.outlineWillDo(step) {
		parts = planningParts(entry)
	}
	go func() {
		err := f.Parts(f.ctx, parts)
		isWhole := len(parts) == len(entry.Parts) || c.Cache.Has(entry.Parts)
		c.mail.post(func() {
			if err == nil {
				c.addFetched(step, key, entry, isWhole)
			}
			c.endFetch(step, err)
		})
	}()
}

func (c *coordinator) addFetched(step *Step, key cache.Key, entry *cache.Entry, isWhole bool) {
	var err error
	if isWhole {
		err = errors.Join(c.shelve(step.outdated), c.Cache.Add(key, entry, nil))
	} else {
		err = c.Cache.AddOutline(key, entry)
	}
	if err != nil {
		c.abort(err)
	}
	c.fetched++
}

// endFetch has a step looked up again. No failure of the remote's is one of the run.
func (c *coordinator) endFetch(step *Step, err error) {
	f := c.fetches
	if _, isDamage := errors.AsType[cache.BadObjectError](err); isDamage {
		c.warnOnce(&c.toldOfDamage, fmt.Sprintf("the remote's object %v, so what rests on it, or on any like it, is computed here; a push will mend them", err))
	} else if err != nil && f.ctx.Err() == nil {
		c.emit(Event{Type: Warned, Detail: fmt.Sprintf("going on without the remote: %v", err)})
		c.Remote = nil
		f.giveUp()
	}
	c.started--
	c.ready = append(c.ready, step)
	c.freeTwins(step)
	f.underWay--
	f.startNext()
}

func (c *coordinator) warnOnce(told *bool, message string) {
	if !*told {
		c.emit(Event{Type: Warned, Detail: message})
	}
	*told = true
}
