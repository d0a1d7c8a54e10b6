package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// A link is one input of a stage.
type link struct {
	name  string
	spec  *InputSpec
	from  *plannedStage
	where *tree.Value
	at    tree.Pos

	// The rest says which points of from a node reads.
	axes     []axis // those of from, as `where` leaves them
	gathered []string
	base     int     // the offset that `where` fixes
	joints   []joint // the offsets that the reader's own point fixes
	spread   []int   // the offset of each point of the gathered axes
}

type joint struct {
	axis    int   // of the reader
	offsets []int // for each of its labels
}

// scriptInput describes an input that only the stage's script reads.
var scriptInput = &InputSpec{Many: true}

// isState reports whether the link is the current state of the loop that holds s.
func (l *link) isState(s *plannedStage) bool { return l.from == s.within }

// reads lists the groups of an input that the stage's Run can read, and that its keys therefore cover.
func (s *plannedStage) reads(l *link) []Group {
	switch {
	case s.kind.View:
		return []Group{Everything}
	case l.spec.Inherit: // an inherited setup is in the key already
		return append(slices.Clip(l.spec.Reads), choiceInfluence)
	case l.spec.Needs == "":
		return l.spec.Reads
	}
	return append(slices.Clip(l.spec.Reads), l.spec.Needs)
}

// seesLabels reports whether Run is told an input's labels on axes that are not gathered. A kind that
// takes one result has no use for them, so its nodes are kept when an input gains an axis.
func (s *plannedStage) seesLabels(l *link) bool {
	return l.spec.Many || s.kind.GatherAll || s.kind.View
}

// first returns the point of from to which each of spread is added, for a reader at a point of its grid.
func (l *link) first(reader grid, point int) int {
	first := l.base
	for _, j := range l.joints {
		first += j.offsets[reader.coordinate(point, j.axis)]
	}
	return first
}

// connect reads the inputs of a stage, or the start and next of a loop.
func (p *planner) connect(s *plannedStage) {
	before := p.faults.Count()
	defer func() { s.broken = s.broken || p.faults.Count() > before }()
	if s.loop != nil {
		p.connectLoop(s)
		return
	}
	inputs := s.keys.Child("inputs")
	if !p.isTable(inputs, s.name+`: inputs, as in inputs = { data = "STAGE" },`) && inputs != nil {
		return
	}
	for _, name := range inputs.Keys() {
		p.connectInput(s, name, inputs.Table[name])
	}
	slices.SortFunc(s.links, func(a, b *link) int { return cmp.Compare(a.name, b.name) })
	if s.kind == nil {
		return
	}
	for _, spec := range s.kind.Inputs {
		if !spec.Optional && inputs.Child(spec.Name) == nil {
			p.fail(s, s.keys.Nearest("inputs"), `the input %s is missing; add inputs.%[1]s = "STAGE"`, spec.Name)
		}
	}
	if spec := s.kind.AnyInput; spec != nil && !spec.Optional && len(inputs.Keys()) == 0 {
		p.fail(s, s.keys.Nearest("inputs"), `the kind %s needs an input; add inputs = { NAME = "STAGE" }`, s.kind.Name)
	}
}

func (p *planner) connectInput(s *plannedStage, name string, value *tree.Value) {
	l := &link{name: name, at: value.Pos, spec: scriptInput}
	if !isPlainName(name) {
		p.fail(s, l.at, "%q cannot name an input: use letters, digits, _ and -", name)
	}
	if s.kind != nil {
		if l.spec = cmp.Or(s.kind.input(name), scriptInput); l.spec == scriptInput && !s.mayHaveScript() {
			var known []string
			for _, spec := range s.kind.Inputs {
				known = append(known, spec.Name)
			}
			p.fail(s, l.at, "unknown input %q for the kind %s%s", name, s.kind.Name, Suggest(name, known))
		}
	}
	if value.Table != nil {
		var narrowed struct {
			Stage string    `toml:"stage"`
			Where freeTable `toml:"where"`
		}
		if !p.binder(s.name).Bind(value, &narrowed) {
			return
		}
		if p.isTable(value.Child("where"), s.name+": where") {
			l.where = value.Child("where")
		}
		value = cmp.Or(value.Child("stage"), value)
	}
	from, isText := value.Text()
	if value.List != nil {
		p.fail(s, value.Pos, `the input %s must be one stage; give each its own name, as in inputs = { a = "a", b = "b" }`, name)
	} else if !isText || value.Table != nil {
		p.fail(s, value.Pos, `the input %s must be "STAGE" or { stage = "STAGE", where = {…} }, not %v`, name, value)
	} else if l.from = p.visible(s, from, value.Pos); l.from != nil {
		s.links = append(s.links, l)
	}
}

// mayHaveScript reports whether any of the stage's nodes can have hooks.
func (s *plannedStage) mayHaveScript() bool {
	isScript := func(key string) bool { return key == "js" || key == "script" }
	for _, w := range s.sweeps {
		for _, point := range w.points {
			if slices.ContainsFunc(point, func(a assignment) bool { return a.stage == s && isScript(a.path[0]) }) {
				return true
			}
		}
	}
	inherits := func(spec InputSpec) bool { return spec.Inherit && s.keys.Child("inputs").Child(spec.Name) != nil }
	return slices.ContainsFunc(s.keys.Keys(), isScript) || slices.ContainsFunc(s.kind.Inputs, inherits)
}

// visible finds a stage that s may read.
func (p *planner) visible(s *plannedStage, name string, at tree.Pos) *plannedStage {
	switch from := p.byName[name]; {
	case from == nil && p.faults.Full(): // advice costs a look at every stage
		s.broken = true
	case from == nil:
		p.fail(s, at, "unknown stage %q%s", name, Suggest(name, p.StageNames()))
	case from.within != nil && from.within != s.within:
		p.fail(s, at, "%s lies inside the loop %s, and has a node in each round; outside it, name the loop", name, from.within.name)
	default:
		return from
	}
	return nil
}

func (p *planner) connectLoop(s *plannedStage) {
	if at := s.keys.Nearest("start"); s.keys.Child("start") != nil {
		if from := p.visible(s, s.loop.Start, at); from != nil {
			s.links = []*link{{name: "start", spec: &InputSpec{}, from: from, at: at}}
		}
	}
	if next := p.byName[s.loop.Next]; next != nil && next.within == s {
		s.loop.next = next
	} else if s.keys.Child("next") != nil {
		var body []string
		for _, inner := range s.loop.body {
			body = append(body, inner.name)
		}
		p.fail(s, s.keys.Nearest("next"), "next must be a stage of the loop, and %q is none%s", s.loop.Next, Suggest(s.loop.Next, body))
	}
	p.connectMetric(s)
}

// checkSorts reports inputs whose stage does not give what is needed of it.
func (p *planner) checkSorts(s *plannedStage) {
	for _, l := range s.links {
		sources := []*plannedStage{l.from}
		if l.isState(s) && len(l.from.links) > 0 {
			sources = append(sources, l.from.links[0].from)
		}
		for _, from := range sources {
			if l.spec.Needs != "" && !from.gives(l.spec.Needs, map[*plannedStage]bool{}) {
				p.fail(s, l.at, "the input %s needs %s, which %s does not give%s", l.name, l.spec.Needs.words(), from.describe(), p.givers(l.spec.Needs))
			}
		}
	}
}

func (g Group) words() string {
	switch g {
	case Choice:
		return "the settings of a winner"
	case Metrics, Tables, Files:
		return string(g)
	}
	return "a " + string(g)
}

func (s *plannedStage) describe() string {
	if s.kind == nil {
		return "the loop " + s.name
	}
	return "the " + s.kind.Name + " stage " + s.name
}

// gives reports whether the stage's output may hold a group.
func (s *plannedStage) gives(group Group, asked map[*plannedStage]bool) bool {
	if asked[s] {
		return false
	}
	asked[s] = true
	switch {
	case s.loop != nil:
		next := s.loop.next
		if next == nil || next.gives(group, asked) {
			return true
		}
		return next.kind != nil && next.kind.PassesOn && (s.broken || s.links[0].from.gives(group, asked))
	case s.kind == nil || group == Metrics || group == Tables || covers(s.kind.Gives, group):
		return true
	}
	return s.kind.PassesOn && (s.broken || slices.ContainsFunc(s.links, func(l *link) bool { return l.from.gives(group, asked) }))
}

// givers advises on the stages that give a group.
func (p *planner) givers(group Group) string {
	var names []string
	for _, s := range p.declared {
		if s.kind != nil && slices.Contains(s.kind.Gives, group) && len(names) < 10 {
			names = append(names, s.name)
		}
	}
	if names == nil {
		return ""
	}
	return "; stages that do: " + strings.Join(names, ", ")
}
