package pipeline

import (
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/cache"
)

// This file makes the steps of a run: those that are asked for, those that they need, and a loop's a round at a time.

// An iteration is the progress of a loop at one point of its axes.
type iteration struct {
	state     *Step
	unchanged int     // for how many rounds the state has stayed the same
	steps     []*Step // of all rounds so far
	next      *Step   // of the latest round
}

// selectSteps makes the steps that the selection asks for.
func (c *coordinator) selectSteps() {
	for _, s := range c.Select.stages {
		for point := range s.size {
			switch {
			case !c.Select.allows(s, point):
			case s.within == nil:
				c.demand(s, point).wanted = true
			default:
				c.demand(s.within, s.pointOfLoop(point))
			}
		}
	}
}

// pointOfLoop is the point of the loop that holds a point of s.
func (s *stage) pointOfLoop(point int) (outer int) {
	for i, a := range s.within.axes {
		outer += s.within.strides[i] * s.coordinate(point, indexOfAxis(s.axes, a.Name))
	}
	return outer
}

// demand returns the step of a stage that lies in no loop, making it and all that it needs if they are new.
func (c *coordinator) demand(s *stage, point int) *Step {
	if c.steps[s.order] == nil {
		c.steps[s.order] = make([]*Step, s.size)
	}
	if c.steps[s.order][point] == nil {
		c.steps[s.order][point] = c.newStep(s, point, 0, func(l *link, source int) *Step { return c.demand(l.from, source) })
	}
	return c.steps[s.order][point]
}

func (c *coordinator) newStep(s *stage, point, round int, find func(l *link, source int) *Step) *Step {
	step := &Step{run: c.run, stage: s, point: point, Round: round, inputs: make([][]*Step, len(s.links))}
	for i, l := range s.links {
		first := l.first(s.grid, point)
		step.inputs[i] = make([]*Step, len(l.spread))
		for j, offset := range l.spread {
			step.inputs[i][j] = find(l, first+offset)
			step.after(step.inputs[i][j])
		}
	}
	if s.loop == nil {
		c.run.Steps = append(c.run.Steps, step)
		c.emit(Event{Type: Planned, Step: step})
	} else {
		c.run.Loops = append(c.run.Loops, step)
		step.loop = &iteration{state: step.inputs[0][0]}
		c.unroll(step)
	}
	if step.waiting == 0 {
		c.ready = append(c.ready, step)
	}
	return step
}

// unroll makes the steps of a loop's next round, and has the loop wait for them.
func (c *coordinator) unroll(loop *Step) {
	type place struct {
		stage *stage
		point int
	}
	loop.Round++
	round := map[place]*Step{}
	find := func(l *link, source int) *Step {
		if l.from == loop.stage {
			return loop.loop.state
		} else if l.from.within != nil {
			return round[place{l.from, source}]
		}
		return c.demand(l.from, source)
	}
	for _, part := range loop.stage.loop.parts {
		s, first := part.from, part.first(loop.stage.grid, loop.point)
		wanted := slices.Contains(c.Select.stages, s) && (c.Select.rounds == nil || slices.Contains(c.Select.rounds, NumberLabel(loop.Round)))
		for _, offset := range part.spread {
			step := c.newStep(s, first+offset, loop.Round, find)
			step.wanted = wanted && c.Select.allows(s, step.point)
			round[place{s, step.point}], loop.loop.steps = step, append(loop.loop.steps, step)
			if loop.after(step); s == loop.stage.loop.next {
				loop.loop.next = step
			}
		}
	}
}

// advance ends a loop whose round is over, or starts another round.
func (c *coordinator) advance(loop *Step) {
	it, limits := loop.loop, loop.stage.loop
	for _, needed := range []*Step{it.state, it.next} {
		if needed.entry == nil {
			c.block(loop, needed)
			return
		}
	}
	if it.unchanged++; !slices.EqualFunc(stateOf(it.state.entry), stateOf(it.next.entry), sameContent) {
		it.unchanged = 0
	}
	switch it.state = it.next; {
	case it.unchanged >= limits.Patience || loop.Round >= limits.MaxRounds:
		loop.entry, loop.variant = it.next.entry, it.next.variant
		c.end(loop, Cached)
	case len(c.run.Steps) > MaxNodes:
		loop.Failure = fmt.Sprintf("after round %d the run has %d nodes, and the limit is %d; lower max_rounds", loop.Round, len(c.run.Steps), MaxNodes)
		c.end(loop, Failed)
	default:
		c.unroll(loop)
	}
}

// Settled reports whether a loop ended because its state stayed the same, and not at max_rounds.
func (s *Step) Settled() bool { return s.loop != nil && s.loop.unchanged >= s.stage.loop.Patience }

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
