package pipeline

import "github.com/ngpipe/ngpipe/cache"

// This file lets a node go on without inputs that failed, where its kind allows that.

// FailureKey is where the cache notes that the node with a key has failed. A run tries such a node again. The note
// lets a command that runs nothing find the results that were made without it.
func FailureKey(key cache.Key) cache.Key {
	return cache.Key(cache.HashOf(append([]byte("failed\t"), key[:]...)))
}

func (c *coordinator) noteFailure(step *Step) {
	if c.mode != running || step.Key == (cache.Key{}) {
		return
	}
	if err := c.Cache.Add(FailureKey(step.Key), &cache.Entry{Seconds: step.seconds}, nil); err != nil {
		c.abort(err)
	}
}

func (c *coordinator) failedBefore(step *Step) bool {
	entry, err := c.Cache.Peek(FailureKey(step.Key))
	if err != nil {
		c.abort(err)
	}
	return entry != nil
}

// lacking returns an input without which the step cannot run, or nil. It can run without those that are lost
// where its kind allows that, as long as one of those inputs is left.
func (s *Step) lacking() *Step {
	var firstLost *Step
	left := false
	for i, sources := range s.inputs {
		mayFail := s.stage.links[i].spec.MayFail
		for _, source := range sources {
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
