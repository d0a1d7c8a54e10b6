package pipeline

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/cache"
)

// A script is shown the results and settings of all its node's inputs, and the node is run, claimed and
// checkpointed under a key that covers them. But a script that left some unread would do the same whatever
// they were, so the result is stored under the key without their lines, which come last in the origin.

// ScriptReads is how much of its inputs a script has read. Each value includes those before it.
type ScriptReads int

const (
	readNothing ScriptReads = iota
	readResults             // axes, metrics, notes and tables
	readSettings
)

// scriptGroups are the parts of an input that a hook is shown.
var scriptGroups = []Group{Metrics, Tables}

func (r *ScriptReads) note(read ScriptReads) {
	if r != nil {
		*r = max(*r, read)
	}
}

// appendTo adds what has been read to a saved state, so that a node that resumes ends under the same key as one that does not.
func (r *ScriptReads) appendTo(state []byte) []byte {
	if r == nil {
		return state
	}
	return append(slices.Clip(state), byte(*r))
}

// restore undoes appendTo.
func (r *ScriptReads) restore(saved []byte) (state []byte) {
	if r == nil || len(saved) == 0 {
		return saved
	}
	r.note(ScriptReads(saved[len(saved)-1]))
	return saved[:len(saved)-1]
}

// appendScriptLines ends a step's origin with what its script is shown.
func (k *keyMaker) appendScriptLines(origin []byte, step *Step) []byte {
	step.narrowOrigins = nil
	if step.variant.Script == nil || len(step.inputs) == 0 {
		return origin
	}
	for _, groups := range [][]Group{scriptGroups, {Settings}} {
		step.narrowOrigins = append(step.narrowOrigins, len(origin))
		for i, l := range step.stage.links {
			origin = fmt.Appendf(origin, "shown %s\t%v\n", l.name, k.inputHash(l, step.inputs[i], groups, true))
		}
	}
	return origin
}

// originAfter is the origin and key under which a result is stored, given what the script read.
func (s *Step) originAfter(read ScriptReads) ([]byte, cache.Key) {
	if int(read) >= len(s.narrowOrigins) {
		return s.origin, s.Key
	}
	origin := s.origin[:s.narrowOrigins[read]]
	return origin, sha256.Sum256(origin)
}

// storedKeys lists the keys that a step's result may have.
func (s *Step) storedKeys() []cache.Key {
	keys := make([]cache.Key, len(s.narrowOrigins)+1)
	for read := range keys {
		_, keys[read] = s.originAfter(ScriptReads(read))
	}
	return keys
}

// findEntry looks under each of those.
func (c *coordinator) findEntry(step *Step) (*cache.Entry, error) {
	for _, key := range step.storedKeys() {
		if entry, err := c.currentEntry(step, key); entry != nil || err != nil {
			c.noteFound(key, entry)
			return entry, err
		}
	}
	if c.outlineWillDo(step) {
		return c.findOutline(step)
	}
	return nil, nil
}

// addEntry stores a step's result. Its claim is given up once that is on disk, and stored, if any, is called.
func (c *coordinator) addEntry(step *Step, outcome Outcome, stored func()) error {
	origin, key := step.originAfter(outcome.ScriptReads)
	entry, err := outcome.Entry(c.keys.checker, origin)
	step.entry = entry
	if err := cmp.Or(err, c.shelve(step.outdated)); err != nil {
		return err
	}
	claimed := step.Key
	if key == claimed {
		return c.Cache.Add(key, step.entry, stored)
	}
	return c.Cache.Add(key, step.entry, func() {
		c.Cache.Release(claimed)
		if stored != nil {
			stored()
		}
	})
}

// takeStoredKey gives a step that has ended the key of its entry.
func (s *Step) takeStoredKey() {
	if s.narrowOrigins != nil && s.entry != nil {
		s.Key = sha256.Sum256(s.entry.Origin)
	}
}
