package assess

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
)

// A candidate is a setting with its runs, which differ only in fold and replicate.
type candidate struct {
	Input    string             `json:"input" doc:"The name of the input that it comes from."`
	Axes     json.RawMessage    `json:"axes" doc:"Its place on each axis but fold and replicate."`
	Settings json.RawMessage    `json:"settings" doc:"Its stage's keys."`
	Metrics  map[string]float64 `json:"metrics" doc:"Each metric's figure over folds and replicates, where it has one."`
	Value    float64            `json:"value" doc:"The figure by which it was ranked."`
	Mean     float64            `json:"mean" doc:"That metric's mean over the runs that neither failed nor missed their goal."`
	SD       float64            `json:"sd" doc:"Its standard deviation over those runs, or 0 for one run."`
	Runs     int                `json:"runs" doc:"How many runs there are."`

	point   pipeline.Point
	tuned   pipeline.Point // its values of the ranges, if it is a trial
	results []*pipeline.Result
	runs    []*metric.Run // one for each result
	failed  int           // runs that failed, or lack the metric
}

func (c candidate) name(withInput bool) string {
	if withInput || len(c.point) == 0 {
		return strings.TrimSpace(c.Input + " " + c.point.String())
	}
	return c.point.String()
}

// firstRun is the first that did not fail.
func (c candidate) firstRun() *metric.Run {
	return c.runs[slices.IndexFunc(c.runs, func(r *metric.Run) bool { return !r.Failed })]
}

// A field is all the candidates, and the metric that ranks them.
type field struct {
	candidates []candidate
	study      *metric.Study
	by         metric.Metric
}

func newField(candidates []candidate) field {
	f := field{candidates: candidates}
	f.study = metric.NewStudy(slices.Concat(f.settings()...))
	return f
}

func (f field) settings() [][]*metric.Run {
	settings := make([][]*metric.Run, len(f.candidates))
	for i, c := range f.candidates {
		settings[i] = c.runs
	}
	return settings
}

// readField groups the inputs' runs. An input may lack the metric if it is there for a hook to read,
// or has the models that the others evaluate.
func (b *best) readField(inputs []pipeline.Input, hooked bool) (f field, err error) {
	var results []*pipeline.Result
	for _, input := range inputs {
		results = append(results, input.Results...)
	}
	goal, byInput := cmp.Or(b.Reach, pipeline.SharedGoal(results)), make([][]candidate, len(inputs))
	for i, input := range inputs {
		if byInput[i], err = group(input, goal); err != nil {
			return f, err
		}
	}
	name, direction := b.judging(results)
	if all := newField(slices.Concat(byInput...)); name == autoMetric {
		if name = all.study.Leading(all.settings()); name == "" {
			return f, fmt.Errorf("the runs have no usual error to choose by: set metric%s", pipeline.Suggest("", all.study.Names()))
		}
	}
	var entered []candidate
	var lacking error
	for i, candidates := range byInput {
		if study := newField(candidates).study; study.Has(name) || !slices.ContainsFunc(inputs[i].Results, hasOutput) {
			entered = append(entered, candidates...)
		} else {
			lacking = fmt.Errorf("the input %q has no metric %q to choose by%s", inputs[i].Name, name, pipeline.Suggest(name, study.Names()))
		}
	}
	f = newField(entered)
	if lacking != nil && (!f.study.Has(name) || !hooked && !f.areEvaluations()) {
		return f, lacking
	}
	f.by, err = f.study.RankingBy(name, direction)
	return f, err
}

// judging gives the keys metric and goal. Where they are left open, trials are ranked as they were tuned.
func (b *best) judging(results []*pipeline.Result) (name, goal string) {
	name, goal = b.Metric, b.Goal
	for _, r := range results {
		if r.Tuned == nil || r.Tuned.Metric == "" {
			continue
		}
		if name == autoMetric {
			name = r.Tuned.Metric
		}
		if goal == autoGoal && name == r.Tuned.Metric {
			goal = r.Tuned.Goal
		}
	}
	return name, goal
}

func hasOutput(r *pipeline.Result) bool { return r.Failure == "" }

func (f field) areEvaluations() bool {
	isOther := func(r *pipeline.Result) bool { return hasOutput(r) && r.Setup().Kind != evaluateKind }
	return !slices.ContainsFunc(f.candidates, func(c candidate) bool { return slices.ContainsFunc(c.results, isOther) })
}

func group(input pipeline.Input, goal *float64) (candidates []candidate, err error) {
	runs, err := pipeline.ReadRuns(input.Results, goal)
	if err != nil {
		return nil, err
	}
	places := map[string]int{}
	for i, result := range input.Results {
		notes, err := result.Notes()
		if err != nil {
			return nil, err
		}
		if notes[rowsNote] == testRows || notes[testRowsNote] != "" {
			return nil, fmt.Errorf("the input %q was measured on test rows, which must play no part in choosing: "+
				`choose among the trained models themselves, or evaluate them with rows = "validation"`, input.Name)
		}
		point := result.Point.Setting()
		axes, _ := point.MarshalJSON() // it never fails
		place, known := places[string(axes)]
		if !known {
			place = len(candidates)
			places[string(axes)] = place
			candidates = append(candidates, candidate{Input: input.Name, Axes: axes, point: point})
		}
		c := &candidates[place]
		c.results, c.runs = append(c.results, result), append(c.runs, runs[i])
		if hasOutput(result) {
			c.Settings = result.Setup().Settings
		}
		if result.Tuned != nil {
			c.tuned = result.Tuned.Settings
		}
	}
	return candidates, nil
}

// rank sorts the candidates with the best first, and counts those that can win: one of their runs has a value.
func (f field) rank() (ranked []candidate, eligible int) {
	var metrics []metric.Metric
	for _, name := range f.study.Names() {
		// Without a record of their times, the runs took none.
		if name != metric.SecondsToGoal || f.study.Has(metric.Time) {
			metrics = append(metrics, f.study.Metric(name))
		}
	}
	for _, standing := range f.study.Rank(f.by, f.settings()) {
		c := f.candidates[standing.Index]
		c.Value, c.Runs, c.Metrics = standing.Figure, len(c.runs), map[string]float64{}
		c.Mean, c.SD = meanAndDeviation(standing.Finished)
		for _, m := range metrics {
			if m.Name == f.by.Name {
				m = f.by
			}
			if figure := f.study.Figure(m, c.runs); metric.IsFinite(figure) {
				c.Metrics[m.Name] = figure
			}
		}
		for _, r := range c.runs {
			if _, has := r.Values[f.by.Name]; !has {
				c.failed++
			}
		}
		if len(standing.Finished) > 0 && eligible == len(ranked) {
			eligible++
		}
		ranked = append(ranked, c)
	}
	return ranked, eligible
}

func meanAndDeviation(values []float64) (mean, deviation float64) {
	mean = metric.Metric{Summary: metric.Mean}.Figure(values)
	for _, value := range values {
		deviation = math.Hypot(deviation, value-mean)
	}
	return mean, deviation / math.Sqrt(float64(max(1, len(values)-1)))
}

// leader is the best run of a candidate that can win.
func (f field) leader(c candidate) *pipeline.Result {
	runs := make([][]*metric.Run, len(c.runs))
	for i := range c.runs {
		runs[i] = c.runs[i : i+1]
	}
	return c.results[f.study.Rank(f.by, runs)[0].Index]
}
