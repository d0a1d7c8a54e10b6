package pipeline

import (
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/cache"
)

// An inspection keeps each entry that it found and could use. In another cache, these lead it the same way.

func (c *coordinator) noteFound(key cache.Key, entry *cache.Entry) {
	if c.mode != inspecting || entry == nil {
		return
	}
	if c.run.found == nil {
		c.run.found = map[cache.Key]*cache.Entry{}
	}
	c.run.found[key] = entry
}

// Found returns the entries that an inspection used: results, the proposals of searches, and notes of failures.
func (r *Run) Found() map[cache.Key]*cache.Entry { return r.found }

// Results are those of Found that a run asks a remote for: of nodes, and of the failed trials of a search.
func (r *Run) Results() map[cache.Key]*cache.Entry {
	results := maps.Clone(r.found)
	maps.DeleteFunc(results, func(_ cache.Key, entry *cache.Entry) bool {
		return len(entry.Origin) == 0 && !slices.ContainsFunc(entry.Parts, func(part cache.Part) bool { return part.Name == failurePart })
	})
	return results
}

// Lacking lists the nodes and loops without a result: those that no run has tried, and those that a failure cost theirs.
// The failed trials of a search are in neither.
func (r *Run) Lacking() (untried, failed []*Step) {
	for _, step := range slices.Concat(r.Steps, r.Loops) {
		switch {
		case step.entry != nil || step.Excused():
		case step.lost:
			failed = append(failed, step)
		default:
			untried = append(untried, step)
		}
	}
	return untried, failed
}
