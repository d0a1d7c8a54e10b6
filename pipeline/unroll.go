package pipeline

import (
	"slices"

	"github.com/ngpipe/ngpipe/cache"
)

// This file makes the steps of a run: those that are asked for, those that they need, and a loop's a round at a time.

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
func (s *plannedStage) pointOfLoop(point int) (outer int) {
	for i, a := range s.within.axes {
		outer += s.within.strides[i] * s.coordinate(point, indexOfAxis(s.axes, a.Name))
	}
	return outer
}

// demand returns the step of a stage that lies in no loop, making it and all that it needs if they are new.
func (c *coordinator) demand(s *plannedStage, point int) *Step {
	if c.steps[s.order] == nil {
		c.steps[s.order] = make([]*Step, s.size)
	}
	if c.steps[s.order][point] == nil {
		c.steps[s.order][point] = c.newStep(s, point, 0, nil, func(l *link, source int) *Step { return c.demand(l.from, source) })
	}
	return c.steps[s.order][point]
}

func (c *coordinator) newStep(s *plannedStage, point, round int, b *branch, find func(l *link, source int) *Step) *Step {
	step := &Step{run: c.run, stage: s, point: point, Round: round, branch: b, inputs: make([][]*Step, len(s.links))}
	for i, l := range s.links {
		first := l.first(s.grid, point)
		step.inputs[i] = make([]*Step, len(l.spread))
		for j, offset := range l.spread {
			step.inputs[i][j] = find(l, first+offset)
			step.after(step.inputs[i][j])
		}
	}
	c.placeInTrial(step)
	if s.loop == nil {
		c.run.Steps = append(c.run.Steps, step)
		c.emit(Event{Type: Planned, Step: step})
	} else {
		c.run.Loops = append(c.run.Loops, step)
		step.loop = &iteration{states: []state{{step: step.inputs[0][0]}}, judged: map[string]cache.Blob{}}
		c.unroll(step)
	}
	if step.waiting == 0 {
		c.ready = append(c.ready, step)
	}
	return step
}

// unroll makes the steps of a loop's next round, and has the loop wait for them.
func (c *coordinator) unroll(loop *Step) {
	loop.Round++
	it := loop.loop
	it.branches = nil
	for i, from := range it.starts(loop.stage.loop) {
		b := &branch{from: from, trial: loop.trial, byPlace: map[place]*Step{}}
		if loop.stage.loop.Beam > 1 {
			b.number = i + 1
		}
		c.unrollBranch(loop, b)
		it.branches, it.steps = append(it.branches, b), append(it.steps, b.steps...)
	}
}

func (c *coordinator) unrollBranch(loop *Step, b *branch) {
	find := func(l *link, source int) *Step {
		if l.from == loop.stage {
			return b.from.step
		} else if l.from.within != nil {
			return b.byPlace[place{l.from, source}]
		}
		return c.demand(l.from, source)
	}
	for _, part := range loop.stage.loop.parts {
		s, first := part.from, part.first(loop.stage.grid, loop.point)
		wanted := slices.Contains(c.Select.stages, s)
		for _, offset := range part.spread {
			step := c.newStep(s, first+offset, loop.Round, b, find)
			step.wanted = wanted && c.Select.allows(s, step.point) && c.Select.allowsInLoop(step)
			b.byPlace[place{s, step.point}], b.steps = step, append(b.steps, step)
			loop.after(step)
		}
	}
}
