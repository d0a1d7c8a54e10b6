package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/history"
	"github.com/ngpipe/ngpipe/pipeline/metric"
)

func (a *app) diffCommand() *cobra.Command {
	var f cacheFlags
	var all bool
	command := &cobra.Command{
		Use:   "diff [RECIPE] [RUN [RUN]]",
		Short: "Set two runs' settings and metrics side by side",
		Long: "Set two runs' settings and metrics side by side. RUN is a number from `ngpipe history`.\n" +
			"By default the later run is the last one, and the earlier is the last before it that had other results.",
		Args: cobra.MaximumNArgs(3),
		RunE: func(_ *cobra.Command, args []string) error {
			var numbers []int
			for len(args) > 0 && len(numbers) < 2 {
				n, err := strconv.Atoi(args[len(args)-1])
				if err != nil {
					break
				}
				numbers, args = slices.Insert(numbers, 0, n), args[:len(args)-1]
			}
			if len(args) > 1 {
				return misused("%q is not the number of a run; `ngpipe history` lists them", args[len(args)-1])
			}
			c, recipe, err := a.cacheOf(args, f, true)
			if err != nil {
				return err
			}
			defer c.Close()
			runs, err := history.List(c.Store, recipe)
			if err != nil {
				return err
			}
			pair, err := pickRuns(runs, numbers)
			if err != nil {
				return err
			}
			w := bufio.NewWriter(a.stdout)
			d := difference{all: all}
			for side, run := range pair {
				if d.sides[side], err = run.Load(c.Store); err != nil {
					return err
				}
				d.names[side] = fmt.Sprint("run ", run.Number)
				fmt.Fprintf(w, "%s  %s  %s\n", d.names[side], run.Start.In(a.zone).Format(time.DateTime), printable(requestWords(run.Request)))
			}
			d.printSettings(w)
			d.printMetrics(w)
			return w.Flush()
		},
	}
	registerPast(command, &f)
	command.Flags().BoolVar(&all, "all", false, "also list the metrics that are the same, and each trial of a search")
	return command
}

// pickRuns finds the earlier and the later run from up to two numbers.
func pickRuns(runs []*history.Run, numbers []int) (pair [2]*history.Run, err error) {
	for side, n := range numbers {
		i := slices.IndexFunc(runs, func(run *history.Run) bool { return run.Number == n })
		if i < 0 {
			return pair, misused("there is no run %d; `ngpipe history` lists them", n)
		}
		pair[side] = runs[i]
	}
	for _, run := range slices.Backward(runs) {
		switch {
		case !run.Ended:
		case pair[1] == nil && (pair[0] == nil || run.Recipe == pair[0].Recipe):
			pair[1] = run
		case pair[0] == nil && run.Recipe == pair[1].Recipe && run.Manifest != pair[1].Manifest:
			pair[0] = run
		}
	}
	if pair[0] == nil || pair[1] == nil {
		return pair, misused("there are no two runs with different results to compare; `ngpipe history` lists the runs")
	}
	return pair, nil
}

// A difference is two past runs.
type difference struct {
	sides [2]*history.Manifest
	names [2]string
	all   bool
}

func nodeName(node history.Node) string {
	return fmt.Sprint(node.Stage, " ", node.Axes, " ", node.Round)
}

// isTrial reports a node that is told of only together with the rest of its search.
func (d difference) isTrial(point pipeline.Point) bool {
	_, found := point.Label(pipeline.TrialAxis)
	return found && !d.all
}

func (d difference) settingName(node history.Node) string {
	point := node.Axes
	if d.isTrial(point) {
		point = point.Without(pipeline.TrialAxis)
	}
	return strings.TrimSpace(node.Stage + " " + point.Setting().String())
}

// trialChanges gathers how the trials of a stage changed.
type trialChanges struct {
	shared []string // by all of them
	byNode [][]string
}

func (t *trialChanges) add(changes []string) {
	if t.byNode == nil {
		t.shared = slices.Clone(changes)
	}
	t.shared = slices.DeleteFunc(t.shared, func(change string) bool { return !slices.Contains(changes, change) })
	t.byNode = append(t.byNode, changes)
}

// tell notes each node's shared changes, and only that there were others.
func (t *trialChanges) tell(note func(text string)) {
	for _, changes := range t.byNode {
		for _, change := range t.shared {
			note(change)
		}
		if len(changes) > len(t.shared) {
			note("the search tried other values")
		}
	}
}

func (d difference) printSettings(w io.Writer) {
	var lines []string
	counts := map[string]int{}
	note := func(stage, text string) {
		if counts[stage+": "+text]++; counts[stage+": "+text] == 1 {
			lines = append(lines, stage+": "+text)
		}
	}
	if before, after := d.sides[0].Seed, d.sides[1].Seed; before != after {
		note("recipe", fmt.Sprintf("seed %d -> %d", before, after))
	}
	earlier, changes := map[string]history.Node{}, map[[2]int][]string{}
	searches := map[string]*trialChanges{}
	for _, node := range d.sides[0].Nodes {
		earlier[nodeName(node)] = node
	}
	for _, node := range d.sides[1].Nodes {
		before, had := earlier[nodeName(node)]
		delete(earlier, nodeName(node))
		if node.Loop {
			continue
		} else if !had {
			note(d.settingName(node), "only in "+d.names[1])
			continue
		}
		setups := [2]int{before.Setup, node.Setup}
		if _, known := changes[setups]; !known {
			changes[setups] = d.sides[0].Setups[before.Setup].Changes(d.sides[1].Setups[node.Setup])
		}
		if d.isTrial(node.Axes) {
			searches[node.Stage] = cmp.Or(searches[node.Stage], &trialChanges{})
			searches[node.Stage].add(changes[setups])
			continue
		}
		for _, change := range changes[setups] {
			note(node.Stage, change)
		}
	}
	for _, stage := range slices.Sorted(maps.Keys(searches)) {
		searches[stage].tell(func(text string) { note(stage, text) })
	}
	for _, node := range d.sides[0].Nodes {
		if _, left := earlier[nodeName(node)]; left && !node.Loop {
			note(d.settingName(node), "only in "+d.names[0])
		}
	}
	if lines == nil {
		fmt.Fprintln(w, "\nThe settings are the same.")
		return
	}
	fmt.Fprintln(w, "\nsettings")
	for _, line := range lines {
		if counts[line] > 1 {
			line += fmt.Sprintf(" (%d nodes)", counts[line])
		}
		fmt.Fprintln(w, " ", printable(line))
	}
}

func (d difference) printMetrics(w io.Writer) {
	var stages []string
	byStage := map[string]*[2]settings{}
	for side, manifest := range d.sides {
		for _, node := range manifest.Nodes {
			var metrics map[string]float64
			if json.Unmarshal(node.Metrics, &metrics); len(metrics) == 0 && node.Failure == "" || node.Round > 0 && !node.Loop {
				continue
			}
			if byStage[node.Stage] == nil {
				byStage[node.Stage], stages = &[2]settings{}, append(stages, node.Stage)
			}
			run := pipeline.NewRun(node.Axes, metrics)
			run.Failed = node.Failure != ""
			byStage[node.Stage][side].add(node.Axes, run, nil)
		}
	}
	var rows [][]string
	trialsDiffer := false
	for _, stage := range stages {
		sides := byStage[stage]
		both := metric.NewStudy(slices.Concat(sides[0].runs, sides[1].runs))
		sides[0].study, sides[1].study = both, both // or equal runs could read differently
		names, seen := both.Names(), map[string]bool{}
		for _, one := range slices.Concat(sides[0].list, sides[1].list) {
			point := one.point.String()
			for _, name := range names {
				before, after := sides[0].figure(sides[0].byPoint[point], name, longDigits), sides[1].figure(sides[1].byPoint[point], name, longDigits)
				switch {
				case seen[point] || before == after && (!d.all || before == ""):
				case d.isTrial(one.point):
					trialsDiffer = true
				default:
					rows = append(rows, []string{stage + " " + point, name, before, after})
				}
			}
			seen[point] = true
		}
	}
	if rows != nil {
		fmt.Fprintln(w, "\nmetrics (medians over replicates, means over folds)")
		writeTable(w, []string{"stage", "metric", d.names[0], d.names[1]}, rows)
	}
	if trialsDiffer {
		fmt.Fprintln(w, "\nThe metrics of a search's trials differ; --all lists them.")
	} else if rows == nil {
		fmt.Fprintln(w, "\nThe metrics are the same.")
	}
}
