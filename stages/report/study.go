package report

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
)

// stageAxis tells apart the inputs that a recipe compares.
const stageAxis = "stage"

// A study is the nodes of one input, or of all those that are compared. It becomes a section of the page.
type study struct {
	*report
	title  string
	inputs []string
	axes   []pipeline.Axis
	runs   []*run
	// copies are the replicates that only repeat one of the runs.
	copies []*run
	// figures summarises the runs' metrics.
	figures *metric.Study
	// settings are the runs, grouped by the axes that are choices.
	settings []*group
	// repeats counts the points of the replicate and fold axes.
	repeats int
	// metrics and tables name those that any run gave.
	metrics, tables []string
	// shared holds the notes on which all runs agree.
	shared map[string]string
	// goal is the error that training was to reach, if any.
	goal *float64
	// targets are what the runs' models predict, if they have any.
	targets data.Fields
	classes bool
}

// A run is one node.
type run struct {
	*pipeline.Result
	input   string
	point   pipeline.Point
	figures *metric.Run
	notes   map[string]string
	said    []string
	trace   *trace
}

// A group is the runs that share their labels on some axes.
type group struct {
	point pipeline.Point
	label string
	color scene.Color
	runs  []*run
}

func (r *report) load(ctx context.Context, inputs []pipeline.Input) ([]*study, error) {
	var studies []*study
	var compared []pipeline.Input
	for _, input := range inputs {
		if slices.Contains(r.Compare, input.Name) {
			compared = append(compared, input)
		} else {
			studies = append(studies, r.newStudy(input))
		}
	}
	if len(compared) > 0 {
		slices.SortFunc(compared, func(a, b pipeline.Input) int {
			return slices.Index(r.Compare, a.Name) - slices.Index(r.Compare, b.Name)
		})
		studies = slices.Insert(studies, 0, r.newStudy(compared...))
	}
	for _, s := range studies {
		if err := s.load(ctx); err != nil {
			return nil, err
		}
	}
	return studies, nil
}

func (r *report) newStudy(inputs ...pipeline.Input) *study {
	s := &study{report: r}
	var stages []string
	for _, input := range inputs {
		s.inputs, stages = append(s.inputs, input.Name), append(stages, input.Stage)
		var place pipeline.Point
		if len(inputs) > 1 {
			name, _ := json.Marshal(input.Name) // a string always can be
			place = pipeline.Point{{Axis: stageAxis, Label: pipeline.Label(name)}}
			s.addAxis(pipeline.Axis{Name: stageAxis, Labels: []pipeline.Label{place[0].Label}})
		}
		for _, axis := range input.Axes {
			s.addAxis(axis)
		}
		for _, result := range input.Results {
			s.runs = append(s.runs, &run{Result: result, input: input.Name, point: slices.Concat(place, result.Point)})
		}
	}
	s.title = number.List(slices.Compact(stages))
	s.settings = s.groupBy(s.runs, s.isChoice)
	return s
}

func (s *study) addAxis(axis pipeline.Axis) {
	i := slices.IndexFunc(s.axes, func(a pipeline.Axis) bool { return a.Name == axis.Name })
	if i < 0 {
		s.axes = append(s.axes, pipeline.Axis{Name: axis.Name, Labels: slices.Clone(axis.Labels)})
		return
	}
	for _, label := range axis.Labels {
		if !slices.Contains(s.axes[i].Labels, label) {
			s.axes[i].Labels = append(s.axes[i].Labels, label)
		}
	}
}

func (s *study) load(ctx context.Context) error {
	var results []*pipeline.Result
	for _, r := range s.runs {
		results = append(results, r.Result)
	}
	s.goal = cmp.Or(s.Reach, pipeline.SharedGoal(results))
	loading, ctx := errgroup.WithContext(ctx)
	loading.SetLimit(runtime.GOMAXPROCS(0))
	for _, run := range s.runs {
		loading.Go(func() (err error) {
			var notesErr, choiceErr, saidErr error
			run.figures, err = run.Run()
			run.notes, notesErr = run.Notes()
			run.notes, choiceErr = withChoice(run.notes, run.Result)
			run.said, saidErr = run.Messages()
			return cmp.Or(err, notesErr, choiceErr, saidErr, s.readTrace(run), ctx.Err())
		})
	}
	if err := loading.Wait(); err != nil {
		return err
	}
	tables := map[string]bool{}
	for _, run := range s.done() {
		for _, name := range run.TableNames() {
			tables[name] = true
		}
	}
	s.tables = slices.Sorted(maps.Keys(tables))
	s.setCopiesAside()
	done := s.done()
	s.figures = metric.NewStudy(figuresOf(s.runs))
	s.repeats = s.figures.Repeats()
	s.metrics = slices.DeleteFunc(slices.Sorted(slices.Values(s.figures.Names())), metric.IsDerived)
	s.shared = sharedNotes(done)
	if len(done) == 0 || !s.isEvaluation() && !s.hasTable(importanceTable) && !done[0].Has(pipeline.Model) {
		return nil
	}
	source := modelBehind(done[0].Result)
	if source == nil {
		return nil
	}
	model, err := parts.Model.Get(source)
	if err == nil {
		s.targets, s.classes = model.Encoding.Targets, model.Encoding.Classes() != nil
	}
	return err
}

// modelBehind finds the node whose model a result has or evaluates, or nil. That one comes last in its lineage.
func modelBehind(r *pipeline.Result) *pipeline.Result {
	for _, node := range slices.Backward(lineage(r)) {
		if node.Has(pipeline.Model) {
			return node
		}
	}
	return nil
}

// done lists the runs that did not fail.
func (s *study) done() []*run { return succeeded(s.runs) }

func succeeded(runs []*run) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.Failure != "" })
}

// named reports whether a key that names an input, or none, means this study.
func (s *study) named(input string) bool { return input == "" || slices.Contains(s.inputs, input) }

func (s *study) has(name string) bool { return s.figures.Has(name) }

func (s *study) hasAxis(name string) bool {
	return slices.ContainsFunc(s.axes, func(a pipeline.Axis) bool { return a.Name == name })
}

func (s *study) isChoice(axis string) bool {
	return !pipeline.IsRepeat(axis) && !slices.Contains(s.Across, axis)
}

// repeatsText counts the runs of one setting, as in "10 replicates".
func (s *study) repeatsText() string {
	count := 1
	for _, axis := range s.axes {
		if pipeline.IsRepeat(axis.Name) {
			count *= len(axis.Labels)
		}
	}
	return number.Count(count, s.repeatName())
}

// repeatName is what the runs of one setting are called.
func (s *study) repeatName() string {
	switch folds := s.hasAxis(parts.FoldAxis); {
	case folds && s.hasAxis(pipeline.ReplicateAxis):
		return "run"
	case folds:
		return parts.FoldAxis
	}
	return pipeline.ReplicateAxis
}

// groupBy groups runs by their labels on the axes that it is told to keep, in the order of their first runs.
func (s *study) groupBy(runs []*run, keep func(axis string) bool) []*group {
	var groups []*group
	found := map[string]*group{}
	for _, r := range runs {
		point := slices.DeleteFunc(slices.Clone(r.point), func(c pipeline.Coordinate) bool { return !keep(c.Axis) })
		key := point.String()
		if found[key] == nil {
			found[key] = &group{point: point, label: s.describe(point), color: scene.Series(len(groups))}
			groups = append(groups, found[key])
		}
		found[key].runs = append(found[key].runs, r)
	}
	return groups
}

// describe names a point in few words: a text stands for itself, unless another axis has it too.
func (s *study) describe(point pipeline.Point) string {
	var words []string
	for _, c := range point {
		elsewhere := func(a pipeline.Axis) bool { return a.Name != c.Axis && slices.Contains(a.Labels, c.Label) }
		if strings.HasPrefix(string(c.Label), `"`) && !slices.ContainsFunc(s.axes, elsewhere) {
			words = append(words, c.Label.String())
		} else {
			words = append(words, c.Axis+" = "+c.Label.String())
		}
	}
	return cmp.Or(strings.Join(words, ", "), s.title)
}

// kindOf tells a loop from its last node, whose kind it reports.
func kindOf(r *pipeline.Result) string {
	if len(r.Rounds) > 0 {
		return "loop"
	}
	return r.Kind
}

// value is NaN for a metric that the run lacks.
func (r *run) value(metric string) float64 { return lookUp(r.figures.Values, metric) }

// A selection picks the runs that have all of its labels.
type selection map[string]pipeline.Label

func (where selection) matches(point pipeline.Point) bool {
	for axis, wanted := range where {
		if label, found := point.Label(axis); !found || label.String() != wanted.String() {
			return false
		}
	}
	return true
}

func (where selection) pick(runs []*run, input string) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return input != "" && r.input != input || !where.matches(r.point) })
}
