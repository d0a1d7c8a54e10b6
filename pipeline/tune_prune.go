package pipeline

import (
	"encoding/json"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// This file ends poor trials early, as the stopping variant of asynchronous successive halving does (Li et al., "A System for
// Massively Parallel Hyperparameter Tuning"). A trial first runs as shorter nodes, one for each rung, and each goes on from
// the one before: see [Lineage]. If it falls behind the earlier trials at a rung, its own nodes are those of that rung.

// A rung is a length at which trials are compared: the stage's length over divisor, or `open` if the stage sets none.
type rung struct{ divisor, open int64 }

var rungs = []rung{{9, 4}, {3, 12}}

const (
	// One in survivorShare goes on from a rung.
	survivorShare = 3
	// leastPeers is how many earlier trials must have reached a rung before any is stopped there.
	leastPeers = 3
)

// pruning is how far a trial has come.
type pruning struct {
	// rungLosses has a loss for each rung that it has ended, and climbing the steps of the next.
	rungLosses []float64
	climbing   []*Step
	// stoppedAt is nil for a trial that runs to its end.
	stoppedAt *rung
}

func (p *planner) checkPruning(t *tuner) {
	s, at := t.owner, t.table.Nearest("prune")
	switch {
	case s.loop != nil || s.within != nil:
		p.fail(s, at, "the trials of a loop, or in one, cannot be pruned")
	case s.kind == nil:
	case s.kind.Length == "":
		p.fail(s, at, "the kind %s cannot go on from a shorter run, so its trials cannot be pruned", s.kind.Name)
	case slices.ContainsFunc(t.targets, func(a assignment) bool { return a.key() == s.kind.Length }):
		p.fail(s, at, "prune compares trials after equal numbers of %s, so that key cannot have a range", s.kind.Length)
	}
}

// prune is the action that finds how long a trial's nodes run.
func (c *coordinator) prune(t *trial) {
	if c.follows(t.start, t.proposal) {
		return
	}
	for len(t.rungLosses) < len(rungs) && t.stoppedAt == nil {
		at := &rungs[len(t.rungLosses)]
		if t.climbing == nil {
			t.climbing = c.shorterSteps(t, at)
		}
		if !c.settled(t.start, t.climbing) {
			return
		}
		loss, err := t.search.lossOf(t.climbing)
		if err != nil {
			c.fail(t.start, c.outcomeOf(err))
			return
		}
		if !slices.ContainsFunc(t.climbing, (*Step).HasOutput) || t.isBehind(loss) {
			t.stoppedAt = at
		}
		t.rungLosses, t.climbing = append(t.rungLosses, loss), nil
	}
	c.end(t.start, Cached)
}

// isBehind reports whether a loss at the trial's next rung is too poor among those of the trials that it knows.
func (t *trial) isBehind(loss float64) bool {
	at, peers, better := len(t.rungLosses), 0, 0
	for _, other := range t.search.trials[:t.known] {
		if at < len(other.rungLosses) {
			peers++
			if other.rungLosses[at] < loss {
				better++
			}
		}
	}
	return peers >= leastPeers && better*survivorShare > peers
}

func (c *coordinator) shorterSteps(t *trial, at *rung) (steps []*Step) {
	for _, full := range c.stepsOf(t, t.search.nodes) {
		step := &Step{run: c.run, stage: full.stage, point: full.point, inputs: full.inputs, trial: t, rung: at, wanted: full.wanted && c.mode == running}
		if !step.awaits(slices.Concat(step.inputs...)...) {
			c.ready = append(c.ready, step)
		}
		steps, c.run.aides = append(steps, step), append(c.run.aides, step)
		c.emit(Event{Type: Planned, Step: step})
	}
	return steps
}

// shortened returns keys with the length that a full variant has at the rung.
func (r *rung) shortened(keys *tree.Value, kind *Kind, full *variant) *tree.Value {
	length := r.open
	if whole, isSet := full.length(kind); isSet {
		length = (whole + r.divisor - 1) / r.divisor
	}
	return keys.With([]string{kind.Length}, &tree.Value{Scalar: length, Pos: keys.Nearest(kind.Length)})
}

// length is the variant's value of the key [Kind.Length].
func (v *variant) length(kind *Kind) (length int64, isSet bool) {
	var settings map[string]json.RawMessage
	var set *int64
	if json.Unmarshal(v.Settings, &settings) != nil || json.Unmarshal(settings[kind.Length], &set) != nil || set == nil {
		return 0, false
	}
	return *set, true
}
