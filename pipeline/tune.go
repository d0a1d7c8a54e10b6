package pipeline

import (
	"maps"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
	"github.com/ngpipe/ngpipe/pipeline/tuning"
	"github.com/ngpipe/ngpipe/scripting"
)

// This file reads and checks the key `tune` of a stage or a loop.

// TrialAxis is the axis that `tune` declares.
const TrialAxis = "trial"

type tuneKeys struct {
	Trials   int       "toml:\"trials\" required:\"true\" min:\"1\" max:\"100000\" doc:\"How many settings to try, along the axis `trial`.\""
	Ranges   freeTable "toml:\"ranges\" required:\"true\" type:\"table\" doc:\"For each key, `{ min, max, log }` or a list of choices. Two whole numbers give whole numbers.\""
	Metric   string    `toml:"metric" doc:"The metric that judges a trial, or STAGE.METRIC of a later stage; by default the one that a report would rank by."`
	Goal     string    `toml:"goal" enum:"min,max" doc:"Whether less or more of the metric is better; needed only if its name does not tell."`
	Sampler  string    `toml:"sampler" enum:"model,random,quasi" doc:"How trials are proposed: by a model of the earlier ones, at random, or evenly spread."`
	Parallel int       `toml:"parallel" min:"1" max:"1000" doc:"How many trials are under way at a time, each proposed without the results of the others."`
	Prune    bool      `toml:"prune" doc:"Whether to end poor trials early."`
	JS       string    `toml:"js" doc:"The hook propose, as JavaScript. It may also stand among the stage's own hooks."`
	Script   string    `toml:"script" doc:"The hook propose, as a .js or .ts file."`
}

var defaultTuneKeys = tuneKeys{Sampler: "model", Parallel: 1}

// A tuner is the key `tune` of a stage or a loop, which is its owner.
type tuner struct {
	tuneKeys
	owner *plannedStage
	table *tree.Value
	// space is sorted by key, and targets has for each of its ranges the key that it sets.
	space   tuning.Space
	targets []assignment
	script  *scripting.Bundle

	// judge is the stage whose metric judgedBy ranks the trials.
	judge    *plannedStage
	judgedBy string
	// nodes and judges give, for a point of the owner, the points of its trial in the owner and in the judge.
	nodes, judges *link
}

func (p *planner) readTune(s *plannedStage) {
	table := s.keys.Child("tune")
	if !p.isTable(table, s.name+": tune") {
		s.broken = s.broken || table != nil
		return
	}
	before := p.faults.Count()
	keys := axisKeys{Tune: defaultTuneKeys}
	p.binder(s.name).Bind(tree.NewTable(table.Pos).With([]string{"tune"}, table), &keys)
	t := &tuner{tuneKeys: keys.Tune, owner: s, table: table}
	if p.isTable(table.Child("ranges"), s.name+": tune.ranges") {
		p.readRanges(t)
	}
	c := &Check{recipe: p.Recipe, stage: s, keys: table, faults: &p.faults}
	t.script = p.script(c, variantKeys{JS: t.JS, Script: t.Script}, []string{proposeHook})
	if t.Prune {
		p.checkPruning(t)
	}
	if p.faults.Count() > before {
		s.broken = true
		return
	}
	s.tuner = t
	for _, target := range t.targets {
		target.stage.tunedBy = t
	}
}

// connectJudge finds the stage that gives a tuner's metric.
func (p *planner) connectJudge(t *tuner) {
	t.judge, t.judgedBy = t.owner, t.Metric
	name, rest, found := strings.Cut(t.Metric, ".")
	if !found || p.byName[name] == nil {
		return
	}
	t.judge, t.judgedBy = p.byName[name], rest
	switch at := t.table.Nearest("metric"); {
	case t.judge.within == t.owner.within:
	case t.judge.within != nil:
		p.fail(t.owner, at, "%s has a node in each round; to tune by the result of its loop, write metric = %q", name, t.judge.within.name+"."+rest)
	default:
		p.fail(t.owner, at, "a stage in a loop is tuned anew in each round, so its metric must come from the same loop; to tune by %s, give tune to the loop", name)
	}
	if t.Prune && t.judge != t.owner {
		p.fail(t.owner, t.table.Nearest("prune"), "prune needs a metric of %s itself, which it can read before a trial has ended", t.owner.name)
	}
}

// trials returns the tuner whose trials are among the stage's axes, or nil.
func (s *plannedStage) trials() *tuner {
	if i := indexOfAxis(s.axes, TrialAxis); i >= 0 {
		return s.axes[i].owner.tuner
	}
	return nil
}

// layOutTrials works out which nodes make up a trial, once all stages have their axes.
func (l *layout) layOutTrials(t *tuner) {
	s, at := t.owner, t.table.Nearest("metric")
	if s.broken || t.judge.broken || l.faults.Count() > 0 {
		return
	}
	var loopAxes []string
	if s.within != nil {
		loopAxes = axisNames(s.within.axes)
	}
	repeats := func(a axis) bool { return IsRepeat(a.Name) && !slices.Contains(loopAxes, a.Name) }
	own, judged := slices.DeleteFunc(slices.Clone(s.axes), repeats), slices.DeleteFunc(slices.Clone(t.judge.axes), repeats)
	if t.judge.trials() != t {
		l.fail(s, at, "%s cannot judge the trials, since it has no node for each; it must read %s without gathering trial", t.judge.name, s.name)
		return
	}
	if !slices.EqualFunc(own, judged, func(a, b axis) bool { return a.Name == b.Name && slices.Equal(a.Labels, b.Labels) }) {
		l.fail(s, at, "%s must give one value for each trial, but it has %s where %s has %s; only replicate and fold may differ",
			t.judge.name, DescribeAxes(exportAxes(judged)), s.name, DescribeAxes(exportAxes(own)))
		return
	}
	if reader := t.markStages(t.judge, map[*plannedStage]bool{}); reader != nil {
		l.fail(s, at, "%s cannot judge a trial, since it rests on %s, which needs other trials first", t.judge.name, reader.name)
	}
	over := func(from *plannedStage) *link {
		in := &link{from: from, axes: from.axes}
		for _, a := range from.axes {
			if repeats(a) {
				in.gathered = append(in.gathered, a.Name)
			}
		}
		in.wire(s.grid, true)
		return in
	}
	t.nodes, t.judges = over(s), over(t.judge)
}

// markStages marks those that a trial passes through on its way to s. It returns one that reads other trials than its own, or nil.
func (t *tuner) markStages(s *plannedStage, seen map[*plannedStage]bool) *plannedStage {
	if seen[s] {
		return nil
	}
	seen[s] = true
	s.inTrial = s.inTrial || s.trials() == t
	var needed []*plannedStage
	for _, in := range s.links {
		if in.isState(s) && s.within == t.owner.within {
			continue // it is of an earlier round
		}
		if in.from.trials() == t && (slices.Contains(in.gathered, TrialAxis) || indexOfAxis(in.axes, TrialAxis) < 0) {
			return s
		}
		needed = append(needed, in.from)
	}
	if s.loop != nil {
		needed = append(needed, s.loop.body...)
	}
	if s.tuner != nil {
		needed = append(needed, s.tuner.judge)
	}
	for _, from := range needed {
		if reader := t.markStages(from, seen); reader != nil {
			return reader
		}
	}
	return nil
}

// keysWith returns the keys of a stage in a trial with some values.
func (t *tuner) keysWith(s *plannedStage, keys *tree.Value, values []float64) *tree.Value {
	for i, target := range t.targets {
		if target.stage == s {
			value, _ := tree.FromJSON([]byte(t.space[i].JSON(values[i])), target.value.Pos) // it is valid JSON
			keys = keys.With(target.path, value)
		}
	}
	return keys
}

// probes lists values that show whether the ranges suit their keys: a setting inside them all, and from there each end and each choice.
func (t *tuner) probes() [][]float64 {
	const inside = 0.5371 // where a range of numbers gives no whole one
	base := make([]float64, len(t.space))
	for i, r := range t.space {
		base[i] = r.At(inside)
	}
	probes := [][]float64{base}
	for i, r := range t.space {
		values := []float64{r.Min, r.Max}
		if r.IsChoice() {
			values = values[:0]
			for choice := range r.Choices {
				values = append(values, float64(choice))
			}
		}
		for _, value := range values {
			probe := slices.Clone(base)
			probe[i] = value
			probes = append(probes, probe)
		}
	}
	return probes
}

// bindTuned is bind for keys that trials add to. A value that its key does not allow is a fault of the recipe. What
// the kind's Check finds may come from how values combine, so it fails only those trials, unless no probe passes.
func (p *planner) bindTuned(s *plannedStage, keys *tree.Value, inherits bool) *variant {
	t := s.tunedBy
	if t == nil {
		return p.bind(s, keys, nil, inherits, &p.faults)
	}
	var sound *variant
	probes := t.probes()
	for _, values := range probes {
		probe := t.keysWith(s, keys, values)
		p.bind(s, probe, nil, true, &p.faults)
		var faults tree.Faults
		switch v := p.bind(s, probe, nil, inherits, &faults); {
		case faults.Count() > 0:
		case sound == nil:
			sound = v
		case v.kindAxis != sound.kindAxis:
			p.fail(s, t.table.Nearest("ranges"), "tune cannot change the stage's own axis %s", max(v.kindAxis.name, sound.kindAxis.name))
		}
	}
	if sound == nil {
		sound = p.bind(s, t.keysWith(s, keys, probes[0]), nil, inherits, &p.faults)
	}
	sound.keys = keys
	return sound
}

// checkUnswept reports a key that both a range and a sweep set.
func (p *planner) checkUnswept(s *plannedStage) {
	if s.tunedBy == nil {
		return
	}
	swept := map[string]*sweep{}
	for _, w := range s.sweeps {
		for _, a := range slices.Concat(w.points...) {
			if a.stage == s {
				swept[a.key()] = w
			}
		}
	}
	for _, target := range s.tunedBy.targets {
		for _, key := range slices.Sorted(maps.Keys(swept)) {
			if target.stage == s && overlaps(key, target.key()) {
				p.fail(s, target.value.Pos, "%s has a range, and the axis %s sweeps it too; keep one of the two", target.key(), swept[key].Name)
			}
		}
	}
}

// overlaps reports whether two dotted keys are the same, or one lies within the other.
func overlaps(a, b string) bool {
	return strings.HasPrefix(a+".", b+".") || strings.HasPrefix(b+".", a+".")
}
