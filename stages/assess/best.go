package assess

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/parts"
)

const (
	autoGoal   = "auto"
	autoMetric = "auto"
	// mostNamed bounds the settings that a message lists.
	mostNamed = 5
)

type best struct {
	Metric string   `toml:"metric" doc:"The metric to choose by. With auto, it is the one that tuned the trials, or otherwise the one that a report would rank by."`
	Goal   string   `toml:"goal" enum:"auto,min,max" doc:"Whether less or more is better. With auto, the metric must be a known or a declared one."`
	Reach  *float64 `toml:"reach" min:"0" doc:"The error to which epochs_to_goal and seconds_to_goal count; by default the runs' stop_at."`
}

func (b *best) Check(c *pipeline.Check) {
	if b.Metric == metric.Time || b.Metric == metric.SecondsToGoal {
		c.ReadAlso(pipeline.Times)
	}
}

type selectArg struct {
	Candidates []candidate `json:"candidates" doc:"The settings that have a figure, best first."`
}

func (b *best) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	hook := node.Hook("select")
	f, err := b.readField(node.Inputs(), hook != nil)
	if err != nil {
		return err
	}
	candidates, eligible := f.rank()
	if eligible == 0 {
		return fmt.Errorf("no setting has a figure for %s: every run %s", f.by.Name, f.by.Setback())
	}
	picked, err := hook.Pick(selectArg{candidates[:eligible]}, "candidates", 0)
	if err != nil {
		return err
	}
	if picked < 0 {
		return errors.New("the hook select returned null, and must return one of `candidates`")
	}
	winner := candidates[picked]
	source := f.leader(winner)
	if source.Setup().Kind == evaluateKind {
		if judged := modelAt(node.Inputs(), source.Point); judged != nil {
			source = judged
		} else {
			out.Say("the winner is an evaluation; to pass on its model too, add the model's stage to the inputs")
		}
	}
	out.Pass(source, parts.Model.Group)
	out.Choose(source)
	for name, value := range winner.Metrics {
		out.Metric(name, value)
		if declared, is := winner.firstRun().Declared[name]; is {
			out.Declare(name, declared)
		}
	}
	several := slices.ContainsFunc(candidates, func(c candidate) bool { return c.Input != winner.Input })
	out.Note("winner", winner.name(several))
	if winner.tuned != nil {
		out.Note("tuned", strings.Join(pipeline.Trial{Settings: winner.tuned}.TOML(), ", "))
	}
	out.Table("ranking", ranking(f.by.Name, candidates, picked, several))
	nameFailures(f.by, candidates, several, out)
	return nil
}

func nameFailures(by metric.Metric, candidates []candidate, withInput bool, out *pipeline.Output) {
	var names []string
	for _, c := range candidates {
		if _, isTrial := c.point.Label(pipeline.TrialAxis); c.failed > 0 && !isTrial { // a search tells of its own
			names = append(names, fmt.Sprintf("%s (%d of %d)", c.name(withInput), c.failed, c.Runs))
		}
	}
	if len(names) > mostNamed {
		names = append(names[:mostNamed], fmt.Sprintf("and %d more settings", len(names)-mostNamed))
	}
	if names != nil {
		out.Say("runs that failed or gave no %s rank last: %s", by.Name, strings.Join(names, ", "))
	}
}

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
