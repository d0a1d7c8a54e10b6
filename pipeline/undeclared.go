package pipeline

import (
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/reads"
)

// A key cannot cover files that are known only once the node has run. They are listed in a part of its
// entry, and the entry counts only while that list holds.

const readsPart = "record/reads"

// Used records files that the node read though its Check could not declare them. The node is stale once one of them changes.
func (n *Node) Used(accesses []reads.Access) { n.used = append(n.used, accesses...) }

func (n *Node) trace(start time.Time) *reads.Trace {
	if n.used == nil {
		return nil
	}
	return &reads.Trace{Project: n.task.Project, Host: reads.Host(), Started: start, Accesses: n.used}
}

// Entry makes the cache's entry for an outcome without a failure.
func (o Outcome) Entry(checker *reads.Checker, origin []byte) (*cache.Entry, error) {
	entry := &cache.Entry{Parts: o.Parts, Seconds: o.Earlier + o.Seconds, Origin: origin}
	if o.Used == nil {
		return entry, nil
	}
	blob, err := checker.Store(o.Used)
	at, _ := slices.BinarySearchFunc(o.Parts, readsPart, func(part cache.Part, name string) int { return strings.Compare(part.Name, name) })
	entry.Parts = slices.Insert(o.Parts, at, cache.Part{Name: readsPart, Blob: blob})
	return entry, err
}

func readsOf(entry *cache.Entry) (list cache.Blob, found bool) {
	if entry != nil {
		for _, part := range entry.Parts {
			if part.Name == readsPart {
				return part.Blob, true
			}
		}
	}
	return list, false
}

// shelfKey is where an entry is kept when another takes its key, so that undoing an edit brings it back.
func shelfKey(key cache.Key, list cache.Hash) cache.Key {
	return sha256.Sum256(append(key[:], list[:]...))
}

// currentEntry returns the entry under one of a step's keys whose undeclared files are as they were, if there is one.
func (c *coordinator) currentEntry(step *Step, key cache.Key) (*cache.Entry, error) {
	entry, err := c.Cache.Peek(key)
	// The checker reads a list that many entries share just once.
	if entry == nil || slices.ContainsFunc(entry.Parts, func(part cache.Part) bool { return part.Name != readsPart && !c.Cache.Has([]cache.Part{part}) }) {
		return nil, err
	}
	list, found := readsOf(entry)
	if !found || c.done[step.Key] != nil {
		return entry, nil
	}
	verdict := c.keys.checker.Check(list, c.plan.Recipe.Dir)
	if verdict.Changes == "" {
		return entry, nil
	}
	step.outdated, step.changes = entry, verdict.Changes
	shelved, err := c.Cache.Lookup(shelfKey(key, verdict.Now))
	list, found = readsOf(shelved)
	if !found || c.keys.checker.Check(list, c.plan.Recipe.Dir).Changes != "" {
		return nil, err
	}
	if c.mode == running {
		err = errors.Join(c.shelve(step.outdated), c.Cache.Add(key, shelved, nil))
	}
	return shelved, err
}

// shelve keeps an outdated entry, if there is one, before another takes its key.
func (c *coordinator) shelve(outdated *cache.Entry) error {
	list, found := readsOf(outdated)
	if !found {
		return nil
	}
	return c.Cache.Add(shelfKey(sha256.Sum256(outdated.Origin), list.Hash), outdated, nil)
}

// Changes says what has become of the undeclared files of a stale step's last result, or is "".
func (s *Step) Changes() string { return s.changes }

// UndeclaredFiles lists the files and folders that the run's nodes read, or looked for, without declaring them.
func (r *Run) UndeclaredFiles() (paths []string) {
	seen := map[cache.Hash]bool{}
	for _, step := range r.Steps {
		entry := step.entry
		if entry == nil { // it failed, perhaps by an edit to one of them
			entry = step.outdated
		}
		if list, found := readsOf(entry); found && !seen[list.Hash] {
			seen[list.Hash] = true
			paths = append(paths, reads.Paths(r.store.Store, list, r.Plan.Recipe.Dir)...)
		}
	}
	return paths
}
