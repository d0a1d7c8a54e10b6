package pipeline

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/settings"
	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// A sweep is an axis that a stage or a loop declares, with the keys that each of its points sets.
type sweep struct {
	axis
	points [][]assignment
}

type assignment struct {
	stage *plannedStage
	path  []string
	value *tree.Value
}

// key is the dotted key that is set. A script of either form is js.
func (a assignment) key() string {
	if a.path[0] == "script" {
		return "js"
	}
	return strings.Join(a.path, ".")
}

type sweepList struct {
	path []string // below `sweep`
	list *tree.Value
}

// sweepLists finds the axes of a `sweep` table. A dotted name may be quoted or not.
func sweepLists(table *tree.Value) map[string]sweepList {
	lists := map[string]sweepList{}
	var walk func(v *tree.Value, path []string)
	walk = func(v *tree.Value, path []string) {
		for _, key := range v.Keys() {
			if child, path := v.Table[key], append(slices.Clone(path), key); child.Table != nil {
				walk(child, path)
			} else {
				lists[strings.Join(path, ".")] = sweepList{path, child}
			}
		}
	}
	walk(table, nil)
	return lists
}

// labelOf is the label of a sweep's value, or "" if it can have none.
func labelOf(item *tree.Value) Label {
	if name := item.Table["name"]; name != nil {
		item = name
	}
	data, _ := item.JSON()
	return Label(data)
}

// names reports whether a value in `where`, --where or --set means a label. A flag needs no quotes or brackets.
func names(value *tree.Value, label Label) bool {
	if labelOf(value) == label {
		return true
	}
	if items, _ := value.Items(); value.Raw != "" {
		return value.Raw == label.String() || labelOf(tree.NewList(value.Pos, items...)) == label
	}
	return false
}

// readAxes reads the sweeps and replicates of a stage or a loop.
func (p *planner) readAxes(s *plannedStage, keys axisKeys) {
	if keys.Replicates != nil {
		s.replicates = max(*keys.Replicates, 0)
	}
	before := p.faults.Count()
	if p.isTable(s.keys.Child("sweep"), s.name+": sweep") {
		lists := sweepLists(s.keys.Child("sweep"))
		for _, name := range slices.Sorted(maps.Keys(lists)) {
			p.readSweep(s, name, lists[name].list)
		}
	}
	s.broken = s.broken || p.faults.Count() > before
}

func (p *planner) readSweep(s *plannedStage, name string, list *tree.Value) {
	items, isList := list.Items()
	switch {
	case name == ReplicateAxis || name == "replicates":
		p.fail(s, list.Pos, "the axis %s cannot be swept; write replicates = N", ReplicateAxis)
		return
	case name == "round":
		p.fail(s, list.Pos, "an axis cannot be named round, which counts the rounds of loops")
		return
	case !isList:
		p.fail(s, list.Pos, "sweep.%s must be a list of values, not %v", name, list)
		return
	case len(items) == 0:
		p.fail(s, list.Pos, "sweep.%s has no value", name)
		return
	}
	w := &sweep{axis: axis{Axis: Axis{Name: name}, owner: s, at: list.Pos}}
	seen, targets := make(map[string]bool, len(items)), map[*plannedStage]bool{s: true}
	for _, item := range items {
		label := labelOf(item)
		if label == "" {
			p.fail(s, item.Pos, "sweep.%s may hold only finite numbers", name)
		} else if seen[label.String()] {
			p.fail(s, item.Pos, "sweep.%s has %v twice; to repeat a node, use replicates", name, label)
		}
		point := p.assignments(s, name, item)
		for _, a := range point {
			targets[a.stage] = true
		}
		seen[label.String()], w.Labels, w.points = true, append(w.Labels, label), append(w.points, point)
	}
	for target := range targets {
		target.sweeps = append(target.sweeps, w)
	}
}

// assignments lists what one value of the axis name sets.
func (p *planner) assignments(s *plannedStage, name string, item *tree.Value) (point []assignment) {
	add := func(key string, value *tree.Value) {
		if a, fault := s.assignment(key, value); fault == "" {
			point = append(point, a)
		} else {
			p.fail(s, value.Pos, "sweep: %s", fault)
		}
	}
	label := item.Table["name"]
	own, fault := s.assignment(name, item)
	switch {
	case label == nil && fault != "" && item.Table != nil:
		p.fail(s, item.Pos, "each table in sweep.%s needs a name, which labels it", name)
		return nil
	case label == nil:
		add(name, item)
		return point
	case label.Scalar == nil:
		p.fail(s, label.Pos, "a name in sweep.%s must be a text or a number, not %v", name, label)
	case fault == "" && own.stage.takes(own.path, label):
		add(name, label) // so that { name = "ogl" } on the axis optimizer does not quietly run another
	case fault == "" && item.Get(strings.Join(own.path, ".")) == nil && own.stage.kind != nil:
		keys := settings.Keys(reflect.TypeOf(own.stage.kind.New()).Elem())
		if i := slices.IndexFunc(keys, func(key settings.Key) bool { return key.Name == own.key() }); i >= 0 {
			if text, _ := label.Text(); own.stage.keys.Child(own.key()) == nil && strings.HasSuffix(Suggest(text, keys[i].Enum), "?") {
				p.fail(s, label.Pos, "the table named %q does not set %s, so it would run the default%s", text, own.key(), Suggest(text, keys[i].Enum))
			}
		}
	}
	var walk func(table *tree.Value, prefix string)
	walk = func(table *tree.Value, prefix string) {
		for _, key := range table.Keys() {
			// A table within adds to the stage's own, as `args.tau = 1` seems to say.
			if value := table.Table[key]; len(value.Table) > 0 {
				walk(value, prefix+key+".")
			} else if prefix+key != "name" {
				add(prefix+key, value)
			}
		}
	}
	walk(item, "")
	return point
}

// assignment finds the key that a sweep of s names, or says why it cannot be swept.
func (s *plannedStage) assignment(key string, value *tree.Value) (a assignment, fault string) {
	a = assignment{s, strings.Split(key, "."), value}
	if s.loop != nil {
		var inner []string
		for _, candidate := range s.loop.body {
			if inner = append(inner, candidate.name); candidate.name == a.path[0] && len(a.path) > 1 {
				return candidate.assignment(strings.Join(a.path[1:], "."), value)
			}
		}
		return a, "a loop sweeps STAGE.KEY of its own stages, and " + key + " is none" + Suggest(a.path[0], inner)
	}
	if slices.Contains(shapeKeyNames, a.path[0]) {
		return a, a.path[0] + " cannot be swept; write a stage for each"
	}
	if s.kind != nil {
		if known := slices.Concat(s.kind.keyNames(), commonKeys[len(shapeKeyNames):]); !slices.Contains(known, a.path[0]) {
			return a, `unknown key "` + key + `"` + settings.SuggestKey(a.path[0], known)
		}
	}
	return a, ""
}

// takes reports whether a value is a sound one for a key of the stage's kind, and is a number or one of its choices.
func (s *plannedStage) takes(path []string, value *tree.Value) bool {
	if s.kind == nil {
		return false
	}
	_, isText := value.Scalar.(string)
	if path[0] == "args" {
		return !isText && len(path) > 1
	}
	var faults tree.Faults
	bind := func(value *tree.Value) bool {
		return settings.Binder{Faults: &faults, Partial: true}.Bind(tree.NewTable(value.Pos).With(path, value), s.kind.New())
	}
	return bind(value) && !(isText && bind(&tree.Value{Scalar: "\x00"}))
}

// checkOverlaps reports a key that two axes of a stage both set.
func (p *planner) checkOverlaps(s *plannedStage) {
	setBy := map[string]*sweep{}
	for _, w := range s.sweeps {
		for _, point := range w.points {
			for _, a := range point {
				key := a.key()
				if other := setBy[key]; a.stage == s && other != nil && other != w {
					p.fail(s, w.at, "the axes %s and %s both set %s", other.Name, w.Name, strings.Join(a.path, "."))
				} else if a.stage == s {
					setBy[key] = w
				}
			}
		}
	}
}

// keysAt returns the keys of a stage at one point of its sweeps, the last of which varies fastest.
func (s *plannedStage) keysAt(variant int) *tree.Value {
	keys := s.keys.Without(shapeKeyNames...)
	for _, w := range slices.Backward(s.sweeps) {
		for _, a := range w.points[variant%len(w.points)] {
			// What --set or an including recipe gave holds over the tables of a sweep.
			set := s.keys.Get(a.key())
			if a.key() == "js" {
				set = cmp.Or(set, s.keys.Child("script"))
			}
			if a.stage == s && (set == nil || set.Pos.Layer() <= a.value.Pos.Layer()) {
				keys = assign(keys, a.path, a.value)
			}
		}
		variant /= len(w.points)
	}
	return keys
}
