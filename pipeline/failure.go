package pipeline

import (
	"encoding/json"
	"errors"
	"slices"
	"syscall"

	"github.com/ngpipe/ngpipe/cache"
)

// This file lets a run go on without nodes that failed: where the kind that reads them allows that, and where they are trials.

const failurePart = "record/failure"

// FailureKey is where the cache notes that the node with a key has failed. A run tries such a node again, unless it is
// part of a trial and failed by itself. The note lets a command that runs nothing find the results that were made without it.
func FailureKey(key cache.Key) cache.Key {
	return cache.Key(cache.HashOf(append([]byte("failed\t"), key[:]...)))
}

// Circumstance marks an error that says nothing of a node's settings, such as its program's being killed from outside.
func Circumstance(err error) error { return circumstance{err} }

type circumstance struct{ error }

// isOwn reports whether a node that failed with an error would do so on another day.
func isOwn(err error) bool {
	if _, marked := errors.AsType[circumstance](err); marked {
		return false
	}
	others := []error{syscall.ENOSPC, syscall.EDQUOT, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.EIO}
	return !slices.ContainsFunc(others, func(other error) bool { return errors.Is(err, other) })
}

// noteFailure stores that a step has failed. If that is a result of its trial, it stores the outcome too.
func (c *coordinator) noteFailure(step *Step, outcome Outcome) {
	if c.mode != running || outcome.Cause == Interrupted || outcome.Cause == InputDamaged {
		return
	}
	note, err := Outcome{Seconds: step.seconds}, error(nil)
	if outcome.Own && step.stage.inTrial {
		out := newOutput(c.store)
		out.putJSON(failurePart, Outcome{Failure: outcome.Failure, Log: outcome.Log, Seconds: outcome.Seconds, Own: true})
		note.Parts, err = out.finish(nil)
		note.Used = outcome.Used
	}
	entry, entryErr := note.Entry(c.keys.checker, nil)
	if err = errors.Join(err, entryErr, c.Cache.Add(FailureKey(step.Key), entry, nil)); err != nil {
		c.abort(err)
	}
}

func (c *coordinator) failedBefore(step *Step) bool {
	entry, err := c.Cache.Peek(FailureKey(step.Key))
	if err != nil {
		c.abort(err)
	}
	c.noteFound(FailureKey(step.Key), entry)
	return entry != nil
}

// recallFailure ends a step of a trial that has failed before, if the files that it read are as they were. It reports whether it has.
func (c *coordinator) recallFailure(step *Step) bool {
	if !step.stage.inTrial || c.forces(step) {
		return false
	}
	entry, err := c.Cache.Lookup(FailureKey(step.Key))
	if err != nil {
		c.abort(err)
	}
	if entry == nil {
		return false
	}
	if list, found := readsOf(entry); found && c.keys.checker.Check(list, c.plan.Recipe.Dir).Changes != "" {
		return false
	}
	var outcome Outcome
	stored, err := (&Result{store: c.store, parts: entry.Parts}).read(failurePart)
	if err != nil || json.Unmarshal(stored, &outcome) != nil {
		return false
	}
	step.recalled = true
	c.noteFound(FailureKey(step.Key), entry)
	c.fail(step, outcome)
	return true
}

// cause is the step whose lack of an output blocked this one, or the step itself.
func (s *Step) cause() *Step {
	if s.blockedBy == nil {
		return s
	}
	return s.blockedBy
}

// Excused reports whether the step has no output because a trial failed for its settings, which does not fail a run.
func (s *Step) Excused() bool {
	cause := s.cause()
	return cause.ownFailure && cause.stage.inTrial && cause.act == nil && s.stage.trials() != nil
}

// Recalled reports whether the step's failure is one that the cache remembered.
func (s *Step) Recalled() bool { return s.recalled }

// lacking returns an input without which the step cannot run, or nil. It can run without those that are lost
// where its kind allows that, as long as one of those inputs is left.
func (s *Step) lacking() *Step {
	if s.stage.tunedBy != nil && s.rung == nil && s.trial.start.Status != Cached {
		return s.trial.start
	}
	var firstLost *Step
	left := false
	for i, sources := range s.inputs {
		for _, source := range sources {
			mayFail := s.stage.links[i].spec.MayFail || s.stage.kind.View && (source.entry != nil || source.Excused())
			switch {
			case source.entry != nil:
				left = left || mayFail
			case !mayFail || !source.lost:
				return source
			case firstLost == nil:
				firstLost = source
			}
		}
	}
	if left {
		return nil
	}
	return firstLost
}
