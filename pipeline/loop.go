package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/metric"
)

// This file takes a loop from round to round: which states go on, when it ends, and what its result is.

const (
	roundAxis = "round"
	// BeamAxis tells apart the nodes of one round of a loop that carries several states on.
	BeamAxis = "beam"
)

// innerAxes lists what tells a loop's nodes apart, besides their stages' axes.
func (l *loop) innerAxes() []countedAxis {
	axes := []countedAxis{{roundAxis, min(l.MaxRounds, MaxNodes)}}
	if l.Beam > 1 {
		axes = append(axes, countedAxis{BeamAxis, l.Beam})
	}
	return axes
}

// An iteration is the progress of a loop at one point of its axes.
type iteration struct {
	states    []state   // that the latest round began with, the best first
	branches  []*branch // of the latest round
	steps     []*Step   // of all rounds so far
	unchanged int       // for how many rounds the states have stayed the same
	result    state     // if the loop ended now
	// judged has the records of the rows behind every value by which states were compared.
	judged map[string]cache.Blob
}

// A state is what a round begins with or leads to.
type state struct {
	step   *Step
	memory LoopMemory
	value  float64 // of the loop's metric
}

// A branch is one round's steps from one state.
type branch struct {
	number  int // from 1 in a beam, and else 0
	from    state
	steps   []*Step // each after those that it reads
	byPlace map[place]*Step
	trial   *trial // of the loop
}

type place struct {
	stage *plannedStage
	point int
}

func (b *branch) stepsOf(s *plannedStage) []*Step {
	return slices.DeleteFunc(slices.Clone(b.steps), func(step *Step) bool { return step.stage != s })
}

// connectMetric finds the stage that gives the loop's metric.
func (p *planner) connectMetric(s *plannedStage) {
	l := s.loop
	l.judge, l.judgedBy = l.next, l.Metric
	if name, rest, found := strings.Cut(l.Metric, "."); found && p.byName[name] != nil {
		l.judge, l.judgedBy = p.byName[name], rest
		if l.judge.within != s {
			p.fail(s, s.keys.Nearest("metric"), "a loop's metric must be of one of its own stages, and %s is none", name)
		}
	}
	if l.Metric == "" && l.Beam > 1 {
		p.fail(s, s.keys.Nearest("beam"), `beam needs a metric by which to pick the best states, as in metric = "bic"`)
	}
	if l.Metric == "" && l.Goal != "" {
		p.fail(s, s.keys.Nearest("goal"), "goal needs a metric")
	}
}

// checkJudge reports a stage that cannot give one value for each next state.
func (l *layout) checkJudge(s *plannedStage) {
	judge, next := s.loop.judge, s.loop.next
	if next != nil && judge.within == s && !slices.Equal(axisNames(judge.axes), axisNames(next.axes)) {
		l.fail(s, s.keys.Nearest("metric"), "%s must have one node for each of %s, to give its metric, but their axes differ", judge.name, next.name)
	}
	for _, inner := range s.loop.body {
		if i := indexOfAxis(inner.axes, BeamAxis); i >= 0 && s.loop.Beam > 1 {
			l.fail(s, inner.axes[i].at, "an axis cannot be named beam in a loop that has a beam")
		}
	}
}

// starts lists the states that a round begins with. Where each has only one next state, a beam
// could never widen, so its empty places are filled with the same states on other random streams.
func (it *iteration) starts(l *loop) []state {
	forks := slices.ContainsFunc(l.parts, func(part *link) bool { return part.from == l.next && len(part.spread) > 1 })
	if forks {
		return it.states
	}
	return slices.Repeat(it.states, l.Beam)[:l.Beam]
}

// advance ends a loop whose round is over, or starts another round.
func (c *coordinator) advance(loop *Step) {
	it, limits := loop.loop, loop.stage.loop
	if lacking := it.lacking(limits); lacking != nil {
		c.block(loop, lacking)
		return
	}
	switch err := it.moveOn(limits); {
	case err != nil:
		c.fail(loop, c.outcomeOf(fmt.Errorf("in round %d, %w", loop.Round, err)))
	case it.unchanged >= limits.Patience || loop.Round >= limits.MaxRounds:
		loop.entry, loop.variant = it.resultEntry(), it.result.step.variant
		c.end(loop, Cached)
	case len(c.run.Steps) > MaxNodes:
		loop.Failure = fmt.Sprintf("after round %d the run has %d nodes, and the limit is %d; lower max_rounds", loop.Round, len(c.run.Steps), MaxNodes)
		c.end(loop, Failed)
	default:
		c.unroll(loop)
	}
}

// lacking returns a step without which the loop cannot go on, or nil. It can do without failed states if others are left.
func (it *iteration) lacking(l *loop) *Step {
	if start := it.states[0].step; start.entry == nil {
		return start
	}
	var firstLost *Step
	left := false
	for _, b := range it.branches {
		judges := b.stepsOf(l.judge)
		for i, next := range b.stepsOf(l.next) {
			left = left || next.entry != nil && judges[i].entry != nil
			for _, needed := range []*Step{next, judges[i]} {
				if needed.entry == nil {
					firstLost = cmp.Or(firstLost, needed)
				}
			}
		}
		// Any script may have written to the memory.
		for _, step := range b.steps {
			counts := step.stage == l.next || step.stage == l.judge || step.stage.variantAt(step.point).Script != nil
			if counts && step.entry == nil && !step.lost {
				return step
			}
		}
	}
	if left {
		return nil
	}
	return firstLost
}

// moveOn replaces the states by the best that the round led to.
func (it *iteration) moveOn(l *loop) error {
	reached, meaning, err := it.reached(l)
	if err != nil {
		return err
	}
	slices.SortStableFunc(reached, func(a, b state) int { return meaning.Compare(a.value, b.value) })
	var kept []state
	for _, s := range reached {
		if len(kept) < l.Beam && !s.isAmong(kept) {
			kept = append(kept, s)
		}
	}
	it.unchanged++
	if len(kept) != len(it.states) || slices.ContainsFunc(kept, func(s state) bool { return !s.isAmong(it.states) }) {
		it.unchanged = 0
	}
	it.states = kept
	if l.Metric == "" || it.result.step == nil || meaning.Compare(kept[0].value, it.result.value) < 0 {
		it.result = kept[0]
	}
	return nil
}

// reached lists the states that the round led to, and says what their values mean.
func (it *iteration) reached(l *loop) (states []state, meaning metric.Metric, err error) {
	for _, b := range it.branches {
		nexts, judges := b.stepsOf(l.next), b.stepsOf(l.judge)
		for i, next := range nexts {
			if next.entry == nil || judges[i].entry == nil {
				continue
			}
			// Rival states each keep their own memory, and an only one takes that of the whole round.
			writers := b.steps
			if len(nexts) > 1 {
				writers = judges[i : i+1]
			}
			s := state{step: next}
			if s.memory, err = b.memoryFor(next, writers...); err != nil {
				return nil, meaning, err
			}
			if l.Metric != "" {
				if s.value, meaning, err = it.judge(l, judges[i]); err != nil {
					return nil, meaning, err
				}
			}
			states = append(states, s)
		}
	}
	return states, meaning, nil
}

// judge reads the loop's metric from a step.
func (it *iteration) judge(l *loop, step *Step) (float64, metric.Metric, error) {
	result := step.Result()
	result.Seconds = 0 // a choice by time would not repeat
	run, err := result.Run()
	if err != nil {
		return 0, metric.Metric{}, err
	}
	value, found := run.Values[l.judgedBy]
	if !found {
		return 0, metric.Metric{}, fmt.Errorf("%s has no metric %q%s", step.Stage(), l.judgedBy, Suggest(l.judgedBy, slices.Sorted(maps.Keys(run.Values))))
	}
	for _, part := range step.entry.Parts {
		if of, name := influenceOf(part); of == Metrics {
			it.judged[name] = part.Blob
		}
	}
	meaning, err := metric.NewStudy([]*metric.Run{run}).RankingBy(l.judgedBy, l.Goal)
	return value, meaning, err
}

// resultEntry is the output of the result's step. The rows that chose it have now shaped its model.
func (it *iteration) resultEntry() *cache.Entry {
	entry := it.result.step.entry
	if len(it.judged) == 0 || partsOf(entry.Parts, []Group{Model}) == nil {
		return entry
	}
	return influenced(entry, it.judged, Model)
}

// trail lists the loop's steps that its result rests on.
func (it *iteration) trail() []*Step {
	if it.result.step == nil {
		return nil
	}
	needed := map[*Step]bool{it.result.step: true}
	for _, step := range ancestors(it.result.step) {
		needed[step] = true
	}
	return slices.DeleteFunc(slices.Clone(it.steps), func(step *Step) bool { return !needed[step] })
}

// Settled reports whether a loop ended with nothing more to gain: because its state stayed
// the same, or at max_rounds with the best state in an earlier round.
func (s *Step) Settled() bool {
	if s.loop == nil || s.loop.result.step == nil {
		return false
	}
	return s.loop.unchanged >= s.stage.loop.Patience || s.loop.result.step.Round < s.Round
}

func (s state) isAmong(states []state) bool {
	parts := stateOf(s.step.entry)
	return slices.ContainsFunc(states, func(other state) bool { return slices.EqualFunc(parts, stateOf(other.step.entry), sameContent) })
}

func sameContent(a, b cache.Part) bool { return a.Name == b.Name && a.Hash == b.Hash }

// stateOf picks the parts by which a loop tells that its state has changed: the model, else all but the metrics, else those.
func stateOf(entry *cache.Entry) []cache.Part {
	if model := partsOf(entry.Parts, []Group{Model}); model != nil {
		return model
	}
	if rest := slices.DeleteFunc(partsOf(entry.Parts, []Group{Everything}), func(part cache.Part) bool { return groupOf(part) == Metrics || groupOf(part) == influenceGroup }); len(rest) > 0 {
		return rest
	}
	return partsOf(entry.Parts, []Group{Metrics})
}
