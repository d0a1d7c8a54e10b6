package pipeline

import (
	"slices"

	"github.com/ngpipe/ngpipe/cache"
)

// Of a node that is needed but not selected, the hashes of the parts are enough to make the keys after it. So its
// data, model and files stay on the remote, and the cache keeps an outline, until a node that reads them has to run.

// planningGroups are those that this process may read of any node.
var planningGroups = []Group{Metrics, Tables, Choice, influenceGroup, recordGroup}

func planningParts(entry *cache.Entry) []cache.Part {
	return slices.DeleteFunc(slices.Clone(entry.Parts), func(part cache.Part) bool { return !slices.Contains(planningGroups, groupOf(part)) })
}

// outlineWillDo reports whether a step can do without its other parts for now. A search passes results from step to step.
func (c *coordinator) outlineWillDo(step *Step) bool {
	return !c.needsWhole && c.mode != verifying && !c.selects(step) && !step.stage.inTrial
}

// findOutline is findEntry for an outline.
func (c *coordinator) findOutline(step *Step) (*cache.Entry, error) {
	for _, key := range step.storedKeys() {
		entry, err := c.Cache.Outline(key)
		if err != nil {
			return nil, err
		}
		if entry != nil && c.Cache.Has(planningParts(entry)) && c.changesSince(entry) == "" {
			c.hasOutlines = true
			return entry, nil
		}
	}
	return nil, nil
}

// partsLeftRemote lists the parts that a step would read and that the store lacks.
func (c *coordinator) partsLeftRemote(step *Step) (parts []cache.Part) {
	add := func(sources []*Step, pick func([]cache.Part) []cache.Part) {
		for _, source := range sources {
			if source.entry != nil {
				parts = append(parts, pick(source.entry.Parts)...)
			}
		}
	}
	if step.stage.kind.View {
		add(ancestors(step), slices.Clip)
	} else {
		for i, l := range step.stage.links {
			add(step.inputs[i], func(all []cache.Part) []cache.Part { return partsOf(all, step.reads(l)) })
		}
	}
	return slices.DeleteFunc(parts, func(part cache.Part) bool { return c.Cache.Has([]cache.Part{part}) })
}

// awaitsParts puts aside a step that is to run while it fetches what that will read. It reports whether it has.
func (c *coordinator) awaitsParts(step *Step) bool {
	if !c.hasOutlines || c.mode != running {
		return false
	}
	parts := c.partsLeftRemote(step)
	switch {
	case len(parts) == 0:
		return false
	case c.firstAsks(question{step.Key, forInputs}):
		c.setAside(step, func(f *fetches) {
			err := f.Parts(f.ctx, parts)
			c.mail.post(func() { c.endFetch(step, err) })
		})
	default:
		c.needsWhole = true
		c.fail(step, Outcome{Failure: "a part of an input is neither here nor on a remote", Cause: InputDamaged})
	}
	return true
}
