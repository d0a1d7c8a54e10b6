package pipeline

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// Limits on the size of a run.
const (
	MaxNodes = 1_000_000
	MaxEdges = 20_000_000
)

// layout works out the axes of each stage, and which nodes each input means.
type layout struct {
	*planner
	// final is false until kinds have added their axes. Till then only the size is judged.
	final        bool
	nodes, edges int
	tooLarge     bool
}

// layOut reports whether the plan is within the limits.
func (p *planner) layOut(final bool) bool {
	l := &layout{planner: p, final: final}
	for _, s := range p.stages {
		if s.loop != nil {
			l.loop(s)
		} else if s.within == nil {
			l.stage(s, nil)
			l.count(s)
		}
		if l.tooLarge {
			return false
		}
	}
	for _, s := range p.stages {
		if final && s.tuner != nil {
			l.layOutTrials(s.tuner)
		}
	}
	return true
}

func (l *layout) fail(s *plannedStage, at tree.Pos, format string, args ...any) {
	if l.final && !s.broken {
		l.planner.fail(s, at, format, args...)
	}
}

// stage gives s its own axes, its inputs' and those of the loop that holds it.
func (l *layout) stage(s *plannedStage, axes []axis) {
	loopAxes, axes := axisNames(axes), slices.Clone(axes)
	var gatherable []string
	for _, in := range s.links {
		s.broken = s.broken || in.from.broken
		l.narrow(s, in, loopAxes)
		in.gathered = nil
		for _, a := range in.axes {
			gatherable = append(gatherable, a.Name)
			if l.gathers(s, in, a.Name, loopAxes) {
				in.gathered = append(in.gathered, a.Name)
			} else {
				axes = l.join(s, axes, a, in.at)
			}
		}
	}
	for _, name := range s.gather {
		if !slices.Contains(gatherable, name) {
			slices.Sort(gatherable)
			l.fail(s, s.keys.Nearest("gather"), "no input has the axis %q to gather%s", name, Suggest(name, slices.Compact(gatherable)))
		}
	}
	for _, w := range s.sweeps {
		if w.owner == s {
			axes = l.join(s, axes, w.axis, w.at)
		}
	}
	var counted []countedAxis
	if s.replicates > 0 {
		counted = append(counted, countedAxis{ReplicateAxis, s.replicates})
	}
	if s.tuner != nil {
		counted = append(counted, countedAxis{TrialAxis, s.tuner.Trials})
	}
	if len(s.variants) > 0 && s.variants[0].kindAxis.count > 0 {
		counted = append(counted, s.variants[0].kindAxis)
	}
	if s.grid = newGrid(nil); !l.fits(s, axes, counted) {
		return
	}
	for _, c := range counted {
		at := s.keys.Nearest(c.name + "s")
		if c.name == TrialAxis {
			at = s.keys.Nearest("tune")
		}
		axes = l.join(s, axes, c.axis(s, at), at)
	}
	slices.SortFunc(axes, func(a, b axis) int { return compareAxes(a.Name, b.Name) })
	s.grid = newGrid(axes)
}

// narrow applies an input's `where`: one label removes an axis, and a list keeps it with those labels.
func (l *layout) narrow(s *plannedStage, in *link, loopAxes []string) {
	in.axes, in.base = slices.Clone(in.from.axes), 0
	wheres := sweepLists(in.where)
	for name, where := range wheres {
		i := indexOfAxis(in.axes, name)
		if i < 0 {
			l.fail(s, where.list.Pos, "%s has no axis %q%s", in.from.name, name, Suggest(name, axisNames(in.from.axes)))
			continue
		} else if l.isLoopAxis(s, in, name, loopAxes) {
			l.fail(s, where.list.Pos, "the loop runs once for each %s, so that cannot be narrowed inside it", name)
			continue
		}
		labels, single, err := pick(in.axes[i].Axis, where.list)
		if err != nil {
			l.fail(s, where.list.Pos, "%s: %v", in.from.name, err)
		} else if in.axes[i].Labels = labels; single {
			in.base += in.from.offsets(name, labels)[0]
			in.axes = slices.Delete(in.axes, i, i+1)
		}
	}
}

// isLoopAxis reports whether an input has an axis because it lies in the same loop as s.
func (l *layout) isLoopAxis(s *plannedStage, in *link, name string, loopAxes []string) bool {
	return s.within != nil && (in.isState(s) || in.from.within == s.within) && slices.Contains(loopAxes, name)
}

func (l *layout) gathers(s *plannedStage, in *link, name string, loopAxes []string) bool {
	if s.kind == nil {
		return false
	}
	if s.keys.Child("gather") == nil && (s.kind.GatherAll || s.kind.View || s.kind.GatherRepeats && IsRepeat(name)) {
		return !slices.Contains(loopAxes, name)
	}
	switch at := s.keys.Nearest("gather"); {
	case !slices.Contains(s.gather, name):
		return false
	case l.isLoopAxis(s, in, name, loopAxes):
		l.fail(s, at, "the loop runs once for each %s, so that can be gathered only outside it", name)
		return false
	case !in.spec.Many && !s.kind.GatherAll && !s.kind.View && !slices.Contains(in.spec.Gathers, name):
		l.fail(s, at, "the kind %s cannot gather %s on its input %s; narrow the input with `where`, or pick a node with a best stage", s.kind.Name, name, in.name)
	}
	return true
}

// join adds an axis to those of s. If it is there already, only the labels that both have are kept.
func (l *layout) join(s *plannedStage, axes []axis, a axis, at tree.Pos) []axis {
	i := indexOfAxis(axes, a.Name)
	if i < 0 {
		return append(axes, a)
	}
	switch known := axes[i]; {
	case a.Name == ReplicateAxis && known.declared != a.declared:
		l.fail(s, at, "%s has %d replicates and %s has %d, so they cannot be paired; give both the same count, or gather one",
			known.owner.name, known.declared, a.owner.name, a.declared)
	case a.Name == TrialAxis && (known.owner != a.owner || known.at != a.at) && (known.owner.tuner != nil || a.owner.tuner != nil):
		l.fail(s, at, "%s and %s each have an axis trial, and those cannot be paired; pick the winner of one with a best stage first", known.owner.name, a.owner.name)
	case a.Name != ReplicateAxis && (known.owner != a.owner || known.at != a.at):
		l.fail(s, at, "%s and %s each declare an axis %s, and pairing them would skip combinations. "+
			"Rename one, as in sweep = { other_%[3]s = [{ name = \"a\", %[3]s = … }] }, or narrow it with `where`",
			known.owner.name, a.owner.name, a.Name)
	case !slices.Equal(known.Labels, a.Labels):
		other := make(map[Label]bool, len(a.Labels))
		for _, label := range a.Labels {
			other[label] = true
		}
		if shared := slices.DeleteFunc(slices.Clone(known.Labels), func(label Label) bool { return !other[label] }); len(shared) > 0 {
			axes[i].Labels = shared
		} else {
			l.fail(s, at, "the inputs are narrowed to different labels of %s, so no node has both; give `where` one label, not a list", a.Name)
		}
	}
	return axes
}

// fits reports whether a stage with these axes leaves the plan within MaxNodes.
func (l *layout) fits(s *plannedStage, axes []axis, counted []countedAxis) bool {
	names, sizes := axisNames(axes), make([]int, len(axes))
	for i, a := range axes {
		sizes[i] = len(a.Labels)
	}
	for _, c := range counted {
		if i := slices.Index(names, c.name); i < 0 {
			names, sizes = append(names, c.name), append(sizes, c.count)
		} else if c.count > MaxNodes {
			sizes[i] = c.count
		}
	}
	size := big.NewInt(1)
	for _, n := range sizes {
		size.Mul(size, big.NewInt(int64(n)))
	}
	if total := new(big.Int).Add(size, big.NewInt(int64(l.nodes))); total.Cmp(big.NewInt(MaxNodes)) > 0 && !l.tooLarge {
		l.tooLarge = true
		l.planner.fail(s, cmp.Or(s.keys.Child("sweep"), s.keys.Child("replicates"), s.keys).Pos,
			"its %v nodes (%s) bring the recipe to %v, and the limit is %d", size, describeSize(names, sizes), total, MaxNodes)
	}
	return !l.tooLarge
}

// count adds the nodes and edges of a stage to the plan's, and works out which nodes its inputs mean.
func (l *layout) count(s *plannedStage) {
	if l.tooLarge || !l.fits(s, s.axes, nil) {
		return
	}
	if s.loop == nil {
		l.nodes += s.size
	}
	for _, in := range s.links {
		if l.final && l.faults.Count() == 0 {
			in.wire(s.grid, s.kind != nil && s.kind.View)
		}
		if l.edges += s.size * len(in.spread); l.edges > MaxEdges {
			l.tooLarge = true
			l.planner.fail(s, in.at, "each of its %d nodes gathers %d, which brings the recipe to %d inputs in all, and the limit is %d",
				s.size, len(in.spread), l.edges, MaxEdges)
			return
		}
	}
}

// wire works out which points of from each point of the reader means. What is gathered is sorted by
// label unless inOrder is set, so that reordering a sweep changes no key.
func (in *link) wire(reader grid, inOrder bool) {
	in.joints, in.spread = nil, []int{0}
	for _, a := range in.axes {
		if !slices.Contains(in.gathered, a.Name) {
			i := indexOfAxis(reader.axes, a.Name)
			in.joints = append(in.joints, joint{i, in.from.offsets(a.Name, reader.axes[i].Labels)})
			continue
		}
		if !inOrder && a.Name != ReplicateAxis {
			a.Labels = slices.SortedFunc(slices.Values(a.Labels), Label.Compare)
		}
		offsets, spread := in.from.offsets(a.Name, a.Labels), make([]int, 0, len(in.spread)*len(a.Labels))
		for _, outer := range in.spread {
			for _, offset := range offsets {
				spread = append(spread, outer+offset)
			}
		}
		in.spread = spread
	}
}

// loop lays out a loop and its stages. The loop's axes are those of its start, its own, and any that
// reach `next` from outside; each stage inside has them all.
func (l *layout) loop(s *plannedStage) {
	l.stage(s, nil)
	for settled := false; !settled && !l.tooLarge; {
		axes := slices.Clone(s.axes)
		for _, inner := range s.loop.body {
			l.stage(inner, s.axes)
			for _, a := range inner.axes {
				known := indexOfAxis(s.axes, a.Name) >= 0
				if known || inner == s.loop.next && a.owner.within != s {
					axes = l.join(s, axes, a, s.keys.Pos)
				} else if inner == s.loop.next && s.loop.Metric == "" {
					l.fail(inner, a.at, "the loop's next state must be one node, but it has one for each %s; "+
						"give the loop a metric to pick the best by, gather that axis first, or let the loop sweep it", a.Name)
				}
			}
		}
		slices.SortFunc(axes, func(a, b axis) int { return compareAxes(a.Name, b.Name) })
		settled = slices.EqualFunc(axes, s.axes, func(a, b axis) bool { return a.Name == b.Name && len(a.Labels) == len(b.Labels) })
		if l.fits(s, axes, nil) {
			s.grid = newGrid(axes)
		}
	}
	l.count(s)
	l.checkJudge(s)
	s.loop.parts = nil
	for _, inner := range s.loop.body {
		s.broken = s.broken || inner.broken
		part := &link{from: inner, axes: inner.axes}
		part.gathered = slices.DeleteFunc(axisNames(inner.axes), func(name string) bool { return indexOfAxis(s.axes, name) >= 0 })
		if l.count(inner); l.final && l.faults.Count() == 0 {
			part.wire(s.grid, true)
		}
		s.loop.parts = append(s.loop.parts, part)
	}
}
