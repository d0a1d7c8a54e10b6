package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// pick finds the labels of an axis that a value names: one label, or a list of them.
func pick(a Axis, value *tree.Value) (labels []Label, single bool, err error) {
	places, picked := make(map[Label]int, len(a.Labels)), map[int]bool{}
	for i, label := range a.Labels {
		places[label] = i
	}
	find := func(value *tree.Value) int {
		if i, found := places[labelOf(value)]; found {
			return i
		}
		return slices.IndexFunc(a.Labels, func(label Label) bool { return value.Raw != "" && names(value, label) })
	}
	if i := find(value); i >= 0 {
		return a.Labels[i : i+1], true, nil
	}
	items, _ := value.Items()
	if len(items) == 0 {
		items = []*tree.Value{value}
	}
	for _, item := range items {
		i := find(item)
		if i < 0 {
			known := make([]string, len(a.Labels))
			for i, label := range a.Labels {
				known[i] = label.String()
			}
			text := labelOf(item).String()
			if _, isText := item.Scalar.(string); isText && slices.Contains(known, text) {
				return nil, false, fmt.Errorf("the axis %s has the label %s without quotes", a.Name, text)
			} else if !isText {
				return nil, false, fmt.Errorf("the axis %s has no label %s%s", a.Name, text, Suggest("", known))
			}
			return nil, false, fmt.Errorf("the axis %s has no label %q%s", a.Name, text, Suggest(text, known))
		}
		if !picked[i] {
			picked[i], labels = true, append(labels, a.Labels[i])
		}
	}
	return labels, false, nil
}

// A Selection is the nodes that a command asks for.
type Selection struct {
	stages []*plannedStage
	named  bool
	where  map[*plannedStage]map[int][]Label // for each stage and axis
	// inLoop holds the labels that are asked for of a loop's rounds and of its beam.
	inLoop map[string][]Label
}

// Select picks the nodes of some stages, or of all if none is named, at the points that each AXIS=VALUE of where allows.
// The axes `round` and `beam` pick among a loop's nodes.
func (p *Plan) Select(stages, where []string) (*Selection, error) {
	s := &Selection{named: len(stages) > 0, where: map[*plannedStage]map[int][]Label{}, inLoop: map[string][]Label{}}
	for _, name := range stages {
		if p.byName[name] == nil {
			return nil, fmt.Errorf("%s has no stage %q%s", p.Recipe.File, name, Suggest(name, p.StageNames()))
		}
		s.stages = append(s.stages, p.byName[name])
	}
	if !s.named {
		s.stages = p.stages
	}
	for _, condition := range where {
		if err := s.restrict(condition); err != nil {
			return nil, fmt.Errorf("--where %s: %w", condition, err)
		}
	}
	if !s.named && len(where) > 0 { // a stage without the axes would bring all the other nodes back in as its inputs
		s.stages = slices.DeleteFunc(slices.Clone(s.stages), func(stage *plannedStage) bool { return s.where[stage] == nil })
	}
	return s, nil
}

func (s *Selection) restrict(condition string) error {
	name, text, hasValue := strings.Cut(condition, "=")
	if !hasValue {
		return fmt.Errorf("write it as AXIS=VALUE")
	}
	value, all, axes := tree.ParseFlag(text, tree.Pos{}), Axis{Name: name}, map[*plannedStage]int{}
	var known []string
	for _, stage := range s.stages {
		known = append(known, axisNames(stage.axes)...)
		if stage.within != nil && s.named {
			for _, a := range stage.within.loop.innerAxes() {
				known = append(known, a.name)
				if a.name == name {
					labels, _, err := pick(a.axis(nil, tree.Pos{}).Axis, value)
					s.inLoop[name] = append(s.inLoop[name], labels...)
					return err
				}
			}
		}
		if i := indexOfAxis(stage.axes, name); i >= 0 {
			axes[stage], all.Labels = i, append(all.Labels, stage.axes[i].Labels...)
		}
	}
	if len(axes) == 0 {
		slices.Sort(known)
		return fmt.Errorf("there is no axis %q%s", name, Suggest(name, slices.Compact(known)))
	}
	slices.SortFunc(all.Labels, Label.Compare)
	all.Labels = slices.Compact(all.Labels)
	labels, _, err := pick(all, value)
	for stage, i := range axes {
		if s.where[stage] == nil {
			s.where[stage] = map[int][]Label{}
		}
		s.where[stage][i] = append(s.where[stage][i], labels...)
	}
	return err
}

// allowsInLoop reports whether a step's round and its place in the beam meet the conditions.
func (s *Selection) allowsInLoop(step *Step) bool {
	allows := func(axis string, number int) bool {
		return s.inLoop[axis] == nil || slices.Contains(s.inLoop[axis], NumberLabel(number))
	}
	return allows(roundAxis, step.Round) && allows(BeamAxis, step.beam())
}

// allows reports whether a point of a stage meets the conditions.
func (s *Selection) allows(stage *plannedStage, point int) bool {
	for i, labels := range s.where[stage] {
		if !slices.Contains(labels, stage.axes[i].Labels[stage.coordinate(point, i)]) {
			return false
		}
	}
	return true
}
