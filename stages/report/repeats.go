package report

import (
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
)

// This file tells the replicates that are evidence from those that are not, and where to get the first sort.

const copiesRemark = "The replicates measure one model on the same rows and give the same figures, so they count as one run."

// setCopiesAside takes the replicates out of a study if all those of each setting measure one model on the same rows.
func (s *study) setCopiesAside() {
	if !s.hasAxis(pipeline.ReplicateAxis) || len(s.done()) < len(s.runs) || s.isTraining() || s.Metric == seconds {
		return
	}
	_, validated := s.runs[0].figures.Values[validationColumn]
	if !s.isEvaluation() && !(validated && s.runs[0].Has(pipeline.Model)) {
		return
	}
	var originals, copies []*run
	for _, g := range s.groupBy(s.runs, func(axis string) bool { return axis != pipeline.ReplicateAxis }) {
		if slices.ContainsFunc(g.runs[1:], g.runs[0].differsFrom) {
			return
		}
		originals, copies = append(originals, g.runs[0]), append(copies, g.runs[1:]...)
	}
	if copies == nil {
		return
	}
	for _, r := range originals {
		r.point = r.point.Without(pipeline.ReplicateAxis)
		r.figures.Repeat = pipeline.NewRun(r.point, nil).Repeat
	}
	s.runs, s.copies = originals, copies
	s.axes = slices.DeleteFunc(s.axes, func(a pipeline.Axis) bool { return a.Name == pipeline.ReplicateAxis })
	s.settings = s.groupBy(s.runs, s.isChoice)
}

// differsFrom compares all metrics but the time.
func (r *run) differsFrom(other *run) bool {
	own, others := maps.Clone(r.figures.Values), maps.Clone(other.figures.Values)
	delete(own, seconds)
	delete(others, seconds)
	return !maps.Equal(own, others)
}

// repeatAdvice names the stages at which replicates would bring something new.
func (s *study) repeatAdvice() string {
	var stages []string
	ofData := false
	for _, g := range s.settings {
		done := succeeded(g.runs)
		if len(done) == 0 {
			continue
		}
		source := s.sourceOfChance(done[0].Result)
		if source == nil {
			return "Run the recipe with other seeds to see how much it varies."
		}
		ofData = source.Has(parts.Dataset.Group)
		if _, replicated := source.Point.Label(pipeline.ReplicateAxis); replicated && s.copies != nil {
			return "The replicates all give the same figures, so only other rows can tell more."
		}
		if !slices.Contains(stages, source.Stage) {
			stages = append(stages, source.Stage)
		}
	}
	where := "the stage " + number.List(stages)
	if len(stages) > 1 {
		where = "the stages " + number.List(stages)
	}
	if ofData {
		where += ", so that a random split is drawn anew for each"
	}
	if s.copies != nil {
		return "The replicates only measure one model on the same rows again. Move them to " + where + "."
	}
	return "Add replicates = 10 to " + where + "."
}

// sourceOfChance is the node to repeat so that a result comes out differently, or nil if none will do.
// What is measured of a finished model varies with the split. But where a node on the way gathers
// others, it would pool the splits too, and so only the training after it can be repeated.
func (s *study) sourceOfChance(r *pipeline.Result) *pipeline.Result {
	if s.isEvaluation() || s.has("aic") || s.copies != nil {
		nodes := lineage(r)
		dataset := slices.IndexFunc(nodes, func(node *pipeline.Result) bool { return node.Has(parts.Dataset.Group) })
		if dataset >= 0 && !slices.ContainsFunc(nodes, gathers) {
			return nodes[dataset]
		}
		if model := modelBehind(r); model != nil {
			r = model
		}
	}
	if gathers(r) {
		return nil
	}
	return r
}

// gathers reports whether a node reads several at once, or is of a kind that would if there were several.
func gathers(node *pipeline.Result) bool {
	return node.Kind == "best" || node.Kind == "ensemble" || slices.ContainsFunc(node.Inputs, func(input pipeline.Input) bool { return len(input.Results) > 1 })
}
