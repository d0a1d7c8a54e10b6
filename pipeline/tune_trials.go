package pipeline

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/pipeline/tuning"
)

// This file takes a search from trial to trial. A trial's nodes wait for a step that proposes its values, which waits for
// the nodes that judge the earlier trials. Which trials those are depends on the recipe alone, and never on which ended first.

// A search is the trials of a tuner at one point of its owner's other axes.
type search struct {
	*tuner
	searchPlace
	round  int
	trials []*trial
	// history has the trials that have been proposed, of which the first `judged` have their losses.
	history []tuning.Trial
	judged  int
	// digest covers all that the next proposal depends on.
	digest cache.Hash
	// influences are the records of the rows behind the judged trials' values. Trials share the map, so it is never changed.
	influences map[string]cache.Blob
	// meaning is that of the metric, once a trial has given it.
	meaning metric.Metric
	// conclusion is the step that waits for all trials and writes the summary.
	conclusion *Step
	summary    *Search
}

type searchPlace struct {
	stage  *plannedStage
	first  int // the owner's point in the first trial, replicate and fold
	branch *branch
}

type trial struct {
	search *search
	number int
	// proposal is the step that finds the values, and start is the one that the trial's nodes wait for.
	proposal, start *Step
	values          []float64
	influences      map[string]cache.Blob
	// known is how many trials had been judged when it was proposed.
	known  int
	judges []*Step
	pruning
}

// placeInTrial finds the trial that a new step belongs to, if any.
func (c *coordinator) placeInTrial(step *Step) {
	s := step.stage
	switch t := s.trials(); {
	case t == nil:
		return
	case t.owner == s:
		number := s.position(step.point, TrialAxis)
		place := searchPlace{s, t.nodes.first(s.grid, step.point) - (number-1)*t.stride(), step.branch}
		if c.searches[place] == nil {
			c.searches[place] = &search{tuner: t, searchPlace: place, round: step.Round}
		}
		step.trial = c.trialOf(c.searches[place], number)
	case step.branch != nil && step.branch.trial != nil:
		step.trial = step.branch.trial
	default:
		step.trial = sharedTrial(step)
	}
	if s.tunedBy != nil || s.tuner != nil {
		step.after(step.trial.start)
	}
}

// stride is what one more trial adds to a point of the owner.
func (t *tuner) stride() int { return t.owner.strides[indexOfAxis(t.owner.axes, TrialAxis)] }

// sharedTrial is the trial of a step's inputs, or nil if they are of several searches.
func sharedTrial(step *Step) (shared *trial) {
	for i, l := range step.stage.links {
		if l.from.trials() != step.stage.trials() || indexOfAxis(l.axes, TrialAxis) < 0 || slices.Contains(l.gathered, TrialAxis) {
			continue
		}
		for _, source := range step.inputs[i] {
			if shared != nil && source.trial != shared {
				return nil
			}
			shared = source.trial
		}
	}
	return shared
}

// trialOf returns a trial, making it and those before it if they are new.
func (c *coordinator) trialOf(s *search, number int) *trial {
	for len(s.trials) < number {
		t := &trial{search: s, number: len(s.trials) + 1}
		t.proposal = c.newAction(s, func() { c.propose(t) })
		t.start = t.proposal
		if s.Prune {
			t.start = c.newAction(s, func() { c.prune(t) })
		}
		s.trials = append(s.trials, t)
	}
	if number == s.Trials && s.conclusion == nil {
		s.conclusion = c.newAction(s, func() { c.conclude(s) })
	}
	return s.trials[number-1]
}

// newAction makes a step that is no node. Act is called whenever the step has nothing to wait for, until it ends the step.
func (c *coordinator) newAction(s *search, act func()) *Step {
	step := &Step{run: c.run, stage: s.owner, point: s.first, Round: s.round, branch: s.branch, search: s, act: act}
	c.ready, c.run.aides = append(c.ready, step), append(c.run.aides, step)
	return step
}

// awaits has the step wait for others, and reports whether any is still to end.
func (s *Step) awaits(others ...*Step) bool {
	for _, other := range others {
		s.after(other)
	}
	return s.waiting > 0
}

// follows reports whether an action has to wait for another, or has now been blocked by it.
func (c *coordinator) follows(step, earlier *Step) bool {
	if step.awaits(earlier) {
		return true
	}
	if earlier.Status != Cached {
		c.block(step, earlier)
	}
	return earlier.Status != Cached
}

// stepsOf returns a trial's steps in the owner or in the judge.
func (c *coordinator) stepsOf(t *trial, in *link) []*Step {
	s := t.search
	first, steps := in.first(s.owner.grid, s.first+(t.number-1)*s.stride()), make([]*Step, len(in.spread))
	for i, offset := range in.spread {
		if s.branch == nil {
			steps[i] = c.demand(in.from, first+offset)
		} else {
			steps[i] = s.branch.byPlace[place{in.from, first + offset}]
		}
	}
	return steps
}

// judgeUpTo reads the losses of the first trials for an action. It reports whether it has, and else the action waits or has ended.
func (c *coordinator) judgeUpTo(s *search, count int, action *Step) bool {
	var judges []*Step
	for _, t := range s.trials[s.judged:count] {
		if t.judges == nil {
			t.judges = c.stepsOf(t, s.judges)
		}
		judges = append(judges, t.judges...)
	}
	if !c.settled(action, judges) {
		return false
	}
	for _, t := range s.trials[s.judged:count] {
		loss, err := s.lossOf(t.judges)
		if err != nil {
			c.fail(action, c.outcomeOf(err))
			return false
		}
		s.history[s.judged].Loss = loss
		s.absorb(loss)
		s.noteInfluences(t.judges)
		s.judged++
	}
	// A metric that is misspelt ends the search once its first trials have shown that.
	if s.meaning.Name == "" && s.judged >= min(s.Trials, trialsToShowMetric) {
		if err := s.missingMetric(); err != nil {
			c.fail(action, c.outcomeOf(err))
			return false
		}
	}
	return true
}

const trialsToShowMetric = 5

// settled reports whether each of some steps has an output or has failed in its trial. If not, the action waits or is blocked.
func (c *coordinator) settled(action *Step, steps []*Step) bool {
	if action.awaits(steps...) {
		return false
	}
	for _, step := range steps {
		if step.entry == nil && (!step.lost || !step.cause().stage.inTrial || step.cause().act != nil) {
			c.block(action, step)
			return false
		}
	}
	return true
}

// absorb adds numbers to the digest.
func (s *search) absorb(numbers ...float64) {
	data := slices.Clone(s.digest[:])
	for _, number := range numbers {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(number))
	}
	s.digest = cache.HashOf(data)
}

// runsOf reads the nodes that judge a trial.
func (s *search) runsOf(judges []*Step) ([]*metric.Run, error) {
	results := make([]*Result, len(judges))
	for i, step := range judges {
		results[i] = step.Result()
		results[i].Seconds = step.elapsed()
		if reason, withheld := results[i].part(withheldPart); withheld {
			return nil, fmt.Errorf("%v: the metrics of %s must play no part in tuning: %s", s.table.Nearest("metric"), s.judge.name, reason.Inline)
		}
	}
	var goal *float64
	if s.judgedBy == "" || metric.IsDerived(s.judgedBy) {
		goal = SharedGoal(results)
	}
	return ReadRuns(results, goal)
}

// lossOf is a trial's figure with the sign that makes less better, or +Inf if it has none.
func (s *search) lossOf(judges []*Step) (float64, error) {
	runs, err := s.runsOf(judges)
	if err != nil {
		return 0, err
	}
	study, name := metric.NewStudy(runs), cmp.Or(s.meaning.Name, s.judgedBy)
	if name == "" {
		name = study.Leading([][]*metric.Run{runs})
	}
	if !study.Has(name) {
		return math.Inf(1), nil
	}
	if s.meaning, err = study.RankingBy(name, s.Goal); err != nil {
		return 0, fmt.Errorf("%v: %w", s.table.Nearest("metric"), err)
	}
	return lossOf(s.meaning, study.Figure(s.meaning, runs)), nil
}

func lossOf(m metric.Metric, figure float64) float64 {
	switch {
	case !metric.IsFinite(figure):
		return math.Inf(1)
	case m.Goal == metric.Max:
		return -figure
	}
	return figure
}

// missingMetric is the error if the judged trials have outputs, none of which has the metric.
func (s *search) missingMetric() error {
	for _, t := range s.trials[:s.judged] {
		if !slices.ContainsFunc(t.judges, (*Step).HasOutput) {
			continue
		}
		runs, err := s.runsOf(t.judges)
		if err != nil {
			return err
		}
		at, names := s.table.Nearest("metric"), metric.NewStudy(runs).Names()
		if s.judgedBy == "" {
			return fmt.Errorf("%v: %s has no usual error to tune by: set metric%s", at, s.judge.name, Suggest("", names))
		}
		return fmt.Errorf("%v: %s has no metric %q%s", at, s.judge.name, s.judgedBy, Suggest(s.judgedBy, names))
	}
	return nil
}

func (s *search) noteInfluences(judges []*Step) {
	for _, step := range judges {
		for _, part := range step.Result().parts {
			of, name := influenceOf(part)
			if _, known := s.influences[name]; of == Metrics && !known {
				more := map[string]cache.Blob{name: part.Blob}
				maps.Copy(more, s.influences)
				s.influences = more
			}
		}
	}
}

// takeTrialInfluences adds to the output of a tuned step the rows behind the values that its settings were proposed
// from. They are not stored with it, so a node with the same settings and no search has the same key and entry.
func (s *Step) takeTrialInfluences() {
	if s.entry == nil || s.trial == nil || s.stage.tuner == nil || len(s.trial.influences) == 0 {
		return
	}
	var groups []Group
	for _, part := range s.entry.Parts {
		if group := groupOf(part); group != influenceGroup && group != recordGroup {
			groups = append(groups, bearer(group))
		}
	}
	s.entry = influenced(s.entry, s.trial.influences, slices.Compact(groups)...)
}

// influenced returns a copy of an entry in which more rows have shaped some groups.
func influenced(entry *cache.Entry, records map[string]cache.Blob, groups ...Group) *cache.Entry {
	out := newOutput(nil)
	for _, part := range entry.Parts {
		out.parts[part.Name] = part
	}
	for _, group := range groups {
		for name, blob := range records {
			out.addInfluence(group, name, blob)
		}
	}
	shaped := *entry
	shaped.Parts = slices.SortedFunc(maps.Values(out.parts), func(a, b cache.Part) int { return cmp.Compare(a.Name, b.Name) })
	return &shaped
}

// leaveOutFailedTrials lets a step that gathers trials go on with those that have a result, if its kind cannot be shown failures.
func (s *Step) leaveOutFailedTrials() {
	for i, l := range s.stage.links {
		if l.spec.MayFail || s.stage.kind.View || l.from.trials() == nil || !slices.Contains(l.gathered, TrialAxis) {
			continue
		}
		if left := slices.DeleteFunc(slices.Clone(s.inputs[i]), (*Step).Excused); len(left) > 0 {
			s.inputs[i] = left
		}
	}
}
