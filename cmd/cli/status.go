package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/history"
)

func (a *app) statusCommand() *cobra.Command {
	var f recipeFlags
	var asJSON, all bool
	command := &cobra.Command{
		Use:   "status RECIPE [STAGE...]",
		Short: "Say which nodes are stale, and why",
		Long:  "List each node as cached, as stale with the reason, or as waiting on a stale one. It changes nothing.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			p, err := a.open(args, f, true)
			if err != nil {
				return err
			}
			defer p.Cache.Close()
			run, err := p.plan.Inspect(command.Context(), p.Options)
			if err != nil {
				return err
			}
			reasons, err := history.Reasons(p.Cache, run)
			if err != nil {
				return err
			}
			if !asJSON {
				return a.printStatus(run, reasons, all)
			}
			return writeJSONList(a.stdout, `{"nodes": `, run.Steps, func(step *pipeline.Step) (nodeJSON, error) {
				node, err := nodeJSONOf(step)
				node.Reason = cmp.Or(reasons[step], node.Reason)
				return node, err
			}, "}")
		},
	}
	f.register(a, command)
	command.Flags().BoolVar(&asJSON, "json", false, "print each node as JSON")
	command.Flags().BoolVar(&all, "all", false, "give each node a line, even where many of a stage are alike")
	return command
}

// mostAlike is how many nodes of a stage with one status and reason get a line each.
const mostAlike = 3

func (a *app) printStatus(run *pipeline.Run, reasons map[*pipeline.Step]string, all bool) error {
	type likeness struct {
		stage, reason string
		status        pipeline.Status
	}
	var order []likeness
	groups := map[likeness][]*pipeline.Step{}
	for _, step := range run.Steps {
		like := likeness{step.Stage(), reasons[step], step.Status}
		if step.Status == pipeline.Failed {
			like.reason = step.Failure
		}
		if groups[like] == nil {
			order = append(order, like)
		}
		groups[like] = append(groups[like], step)
	}
	w := bufio.NewWriter(a.stdout)
	line := func(status pipeline.Status, name, reason string) {
		if reason != "" {
			name += ": " + reason
		}
		fmt.Fprintf(w, "%-8s %s\n", status, printable(name))
	}
	for _, like := range order {
		steps := groups[like]
		if len(steps) > mostAlike && !all {
			reason := like.reason
			if reason == "" && steps[0].Failure != "" {
				reason = "the first " + steps[0].Failure
			}
			line(like.status, fmt.Sprintf("%s (%s)", like.stage, describeNodes(steps)), reason)
			continue
		}
		for _, step := range steps {
			line(like.status, step.String(), cmp.Or(like.reason, step.Failure))
		}
	}
	fmt.Fprintf(w, "%d cached, %d stale, %d waiting\n", run.Count(pipeline.Cached), run.Count(pipeline.Stale)+run.Count(pipeline.Failed), run.Count(pipeline.Waiting))
	return w.Flush()
}

// describeNodes counts some nodes of a stage, and gives the coordinates that they all share.
func describeNodes(steps []*pipeline.Step) string {
	shared := steps[0].Point()
	for _, step := range steps {
		if point := step.Point(); len(shared) > 0 {
			shared = slices.DeleteFunc(shared, func(c pipeline.Coordinate) bool { return !slices.Contains(point, c) })
		}
	}
	if len(shared) == 0 {
		return count(len(steps), "node")
	}
	return count(len(steps), "node") + " at " + shared.String()
}
