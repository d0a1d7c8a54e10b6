package assess

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/parts"
)

const autoGoal = "auto"

// higherIsBetter lists the built-in metrics that a goal of auto maximises.
var higherIsBetter = []string{"accuracy", "r2", "log_likelihood", "correct", "reached"}

type best struct {
	Metric string `toml:"metric" doc:"The metric to choose by. One that was measured on test rows is refused."`
	Goal   string `toml:"goal" enum:"auto,min,max" doc:"Whether less or more is better. With auto, more of accuracy, r2, log_likelihood, correct and reached, and less of all else."`
}

type selectArg struct {
	Candidates []candidate `json:"candidates" doc:"The settings, best first by the metric."`
}

// A candidate is a setting with its runs, which differ only in fold and replicate.
type candidate struct {
	Input    string             `json:"input" doc:"The name of the input that it comes from."`
	Axes     json.RawMessage    `json:"axes" doc:"Its place on each axis but fold and replicate."`
	Settings json.RawMessage    `json:"settings" doc:"Its stage's keys."`
	Metrics  map[string]float64 `json:"metrics" doc:"Each metric's mean over folds and replicates."`
	Mean     float64            `json:"mean" doc:"The mean of the metric to choose by."`
	SD       float64            `json:"sd" doc:"That metric's standard deviation over the runs, or 0 for one run."`
	Runs     int                `json:"runs" doc:"How many runs there are."`

	point pipeline.Point
	runs  []run
}

type run struct {
	result  *pipeline.Result
	metrics map[string]float64
}

func (b *best) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	hook := node.Hook("select")
	candidates, err := b.candidates(node.Inputs(), hook != nil)
	if err != nil {
		return err
	}
	slices.SortStableFunc(candidates, func(x, y candidate) int {
		return cmp.Or(b.compare(x.Mean, y.Mean), cmp.Compare(x.Metrics["parameters"], y.Metrics["parameters"]))
	})
	picked, err := hook.Pick(selectArg{candidates}, "candidates", 0)
	if err != nil {
		return err
	}
	if picked < 0 {
		return errors.New("the hook select returned null, and must return one of `candidates`")
	}
	winner := candidates[picked]
	leader := slices.MinFunc(winner.runs, func(x, y run) int { return b.compare(x.metrics[b.Metric], y.metrics[b.Metric]) })
	source := leader.result
	if winner.isEvaluation() {
		if source = modelAt(node.Inputs(), source.Point); source == nil {
			source = leader.result
			out.Say("the winner is an evaluation; to pass on its model too, add the model's stage to the inputs")
		}
	}
	out.Pass(source, parts.Model.Group)
	out.Choose(source)
	for name, value := range winner.Metrics {
		out.Metric(name, value)
	}
	several := slices.ContainsFunc(candidates, func(c candidate) bool { return c.Input != winner.Input })
	name := winner.point.String()
	if several || name == "" {
		name = strings.TrimSpace(winner.Input + " " + name)
	}
	out.Note("winner", name)
	out.Table("ranking", b.ranking(candidates, picked, several))
	return nil
}

func (c candidate) isEvaluation() bool { return c.runs[0].result.Setup().Kind == evaluateKind }

// modelAt finds the result with a model that an evaluation at a point was made of, or nil if there is not just one.
func modelAt(inputs []pipeline.Input, point pipeline.Point) (found *pipeline.Result) {
	elsewhere := func(c pipeline.Coordinate) bool { return !slices.Contains(point, c) }
	for _, input := range inputs {
		for _, result := range input.Results {
			if !result.Has(parts.Model.Group) || slices.ContainsFunc(result.Point, elsewhere) {
				continue
			} else if found != nil {
				return nil
			}
			found = result
		}
	}
	return found
}

// compare orders the better value first.
func (b *best) compare(x, y float64) int {
	if b.Goal == "max" || b.Goal == autoGoal && slices.Contains(higherIsBetter, b.Metric) {
		return cmp.Compare(y, x)
	}
	return cmp.Compare(x, y)
}

// candidates groups the inputs' runs. An input may lack the metric if it is there for a hook to read,
// or has the models that the others evaluate.
func (b *best) candidates(inputs []pipeline.Input, hooked bool) (all []candidate, err error) {
	var lacking error
	for _, input := range inputs {
		candidates, err := group(input)
		if err != nil {
			return nil, err
		}
		for _, c := range candidates {
			if _, has := c.Metrics[b.Metric]; has {
				c.summarize(b.Metric)
				all = append(all, c)
				continue
			}
			lacking = fmt.Errorf("the input %q has no metric %q to choose by%s", input.Name, b.Metric,
				pipeline.Suggest(b.Metric, slices.Sorted(maps.Keys(c.Metrics))))
		}
	}
	onlyEvaluations := !slices.ContainsFunc(all, func(c candidate) bool { return !c.isEvaluation() })
	if lacking != nil && (all == nil || !hooked && !onlyEvaluations) {
		return nil, lacking
	}
	return all, nil
}

func group(input pipeline.Input) (candidates []candidate, err error) {
	places := map[string]int{}
	for _, result := range input.Results {
		metrics, metricsErr := result.Metrics()
		notes, notesErr := result.Notes()
		if err := cmp.Or(metricsErr, notesErr); err != nil {
			return nil, err
		}
		if notes[rowsNote] == testRows || notes[testRowsNote] != "" {
			return nil, fmt.Errorf("the input %q was measured on test rows, which must play no part in choosing: "+
				`choose among the trained models by validation_error, or evaluate them with rows = "validation"`, input.Name)
		}
		point := result.Point.Without(parts.FoldAxis, pipeline.ReplicateAxis)
		axes, _ := point.MarshalJSON() // it never fails
		place, known := places[string(axes)]
		if !known {
			place = len(candidates)
			places[string(axes)] = place
			candidates = append(candidates, candidate{Input: input.Name, Axes: axes, Settings: result.Setup().Settings, point: point})
		}
		candidates[place].runs = append(candidates[place].runs, run{result, metrics})
	}
	for i := range candidates {
		candidates[i].average()
	}
	return candidates, nil
}

// values lists a metric of the runs that have it. They are sorted, so that equal values in another order have an equal mean.
func (c *candidate) values(metric string) (values []float64) {
	for _, r := range c.runs {
		if value, has := r.metrics[metric]; has {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

// average keeps the metrics that every run has.
func (c *candidate) average() {
	c.Runs, c.Metrics = len(c.runs), map[string]float64{}
	for metric := range c.runs[0].metrics {
		if values := c.values(metric); len(values) == c.Runs {
			c.Metrics[metric] = mean(values)
		}
	}
}

func (c *candidate) summarize(metric string) {
	c.Mean = c.Metrics[metric]
	for _, value := range c.values(metric) {
		c.SD = math.Hypot(c.SD, value-c.Mean)
	}
	c.SD /= math.Sqrt(float64(max(1, c.Runs-1)))
}

// ranking has a row for each candidate, with a column for each axis on which they lie.
func (b *best) ranking(candidates []candidate, picked int, withInput bool) pipeline.Table {
	numbers := func(name string, value func(i int, c candidate) float64) pipeline.Column {
		column := pipeline.Numbers(name, make([]float64, len(candidates)))
		for i, c := range candidates {
			column.Numbers[i] = value(i, c)
		}
		return column
	}
	figures := pipeline.Table{
		numbers("rank", func(i int, _ candidate) float64 { return float64(i + 1) }),
		numbers(b.Metric, func(_ int, c candidate) float64 { return c.Mean }),
		numbers("sd", func(_ int, c candidate) float64 { return c.SD }),
		numbers("runs", func(_ int, c candidate) float64 { return float64(c.Runs) }),
		pipeline.Numbers("chosen", make([]float64, len(candidates))),
	}
	figures[len(figures)-1].Numbers[picked] = 1
	var places pipeline.Table
	if withInput {
		places = append(places, pipeline.Texts("input", nil))
		for _, c := range candidates {
			places[0].Texts = append(places[0].Texts, c.Input)
		}
	}
	places = append(places, axisColumns(candidates)...)
	table := slices.Concat(figures[:1], places, figures[1:])
	taken := map[string]bool{}
	for i := range table {
		for taken[table[i].Name] {
			table[i].Name += "_"
		}
		taken[table[i].Name] = true
	}
	return table
}

// axisColumns has the candidates' labels, as numbers on an axis that has only numbers.
func axisColumns(candidates []candidate) (columns pipeline.Table) {
	axes := map[string]bool{}
	for _, c := range candidates {
		for _, coordinate := range c.point {
			axes[coordinate.Axis] = true
		}
	}
	for _, axis := range slices.Sorted(maps.Keys(axes)) {
		var texts []string
		var numbers []float64
		for _, c := range candidates {
			label, _ := c.point.Label(axis)
			texts = append(texts, label.String())
			if x, isNumber := label.Number(); isNumber {
				numbers = append(numbers, x)
			}
		}
		column := pipeline.Texts(axis, texts)
		if len(numbers) == len(texts) {
			column = pipeline.Numbers(axis, numbers)
		}
		columns = append(columns, column)
	}
	return columns
}
