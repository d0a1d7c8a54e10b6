package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/parts"
)

const (
	longDigits = 6
	// endRows is how many of a long table's first rows are shown, and how many of its last.
	endRows = 6
)

func (a *app) showCommand() *cobra.Command {
	var f recipeFlags
	var asJSON bool
	var tableName string
	command := &cobra.Command{
		Use:   "show RECIPE STAGE",
		Short: "Print a stage's metrics and tables",
		Long:  "Print the metrics of a stage's nodes; for a single node, also its tables, files and log. A stale result is never shown.",
		Args:  cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			steps, stale := a.current(command.Context(), args[0], args[1], f)
			if len(steps) == 0 {
				return stale
			}
			w := bufio.NewWriter(a.stdout)
			var err error
			switch {
			case asJSON:
				err = writeJSONList(w, "", steps, resultJSONOf, "")
			case tableName != "":
				err = writeWholeTable(w, steps, tableName)
			case len(steps) == 1:
				err = showOne(w, steps[0])
			default:
				err = showMany(w, steps)
			}
			if errors.Is(err, cache.ErrDamaged) {
				return fmt.Errorf("%w; compute it again with\n  %s", err, commandLine(f, "run", args[0]))
			}
			return cmp.Or(err, w.Flush(), stale)
		},
	}
	f.register(a, command)
	command.Flags().BoolVar(&asJSON, "json", false, "print a list with each node's axes, settings, metrics, tables and weights")
	command.Flags().StringVar(&tableName, "table", "", "print all of the table of this `name` as CSV, with a column for each axis")
	command.MarkFlagsMutuallyExclusive("json", "table")
	return command
}

type resultJSON struct {
	Stage    string                    `json:"stage"`
	Axes     pipeline.Point            `json:"axes"`
	Round    int                       `json:"round"`
	Settings json.RawMessage           `json:"settings"`
	Args     json.RawMessage           `json:"args,omitempty"`
	Metrics  map[string]float64        `json:"metrics"`
	Notes    map[string]string         `json:"notes"`
	Messages []string                  `json:"messages,omitempty"`
	Tables   map[string]pipeline.Table `json:"tables"`
	Files    []string                  `json:"files,omitempty"`
	Weights  [][][]float64             `json:"weights,omitempty"`
	Log      string                    `json:"log,omitempty"`
}

func resultJSONOf(step *pipeline.Step) (resultJSON, error) {
	r := step.Result()
	shown := resultJSON{
		Stage: r.Stage, Axes: r.Point, Round: r.Round, Settings: r.Setup().Settings, Args: r.Setup().Args,
		Tables: map[string]pipeline.Table{}, Files: r.FileNames(),
	}
	var errs [4]error
	shown.Metrics, errs[0] = r.Metrics()
	shown.Notes, errs[1] = r.Notes()
	shown.Messages, errs[2] = r.Messages()
	shown.Log, errs[3] = r.Log()
	err := cmp.Or(errs[:]...)
	for _, name := range r.TableNames() {
		if err == nil {
			shown.Tables[name], err = r.Table(name)
		}
	}
	if err != nil || !r.Has(pipeline.Model) {
		return shown, err
	}
	model, err := parts.Model.Get(r)
	if err == nil {
		shown.Weights = model.Weights()
	}
	return shown, err
}

// worthShowing words a node's metrics, but for those that say nothing. A note with a metric's name
// stands beside it, and one that only repeats an axis's label is left out.
func worthShowing(step *pipeline.Step) (metrics, notes map[string]string, err error) {
	result := step.Result()
	run, runErr := result.Run()
	values, err := result.Metrics()
	notes, notesErr := result.Notes()
	metrics = map[string]string{}
	for name, value := range values {
		if !run.Declared[name].Void {
			metrics[name] = besideNote(number(value, longDigits), name, notes)
		}
	}
	maps.DeleteFunc(notes, func(name, note string) bool {
		label, isAxis := result.Point.Label(name)
		return isAxis && label.String() == note
	})
	return metrics, notes, cmp.Or(err, runErr, notesErr)
}

func showOne(w io.Writer, step *pipeline.Step) error {
	shown, err := resultJSONOf(step)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%s (%s)\n", printable(step.String()), duration(step.Seconds()))
	for _, message := range shown.Messages {
		fmt.Fprintln(w, " ", printable(message))
	}
	metrics, notes, err := worthShowing(step)
	if err != nil {
		return err
	}
	var facts [][]string
	for _, name := range sortedMetrics(metrics) {
		facts = append(facts, []string{name, metrics[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(notes)) {
		facts = append(facts, []string{name, notes[name]})
	}
	if facts != nil {
		writeTable(w, nil, facts)
	}
	for _, name := range slices.Sorted(maps.Keys(shown.Tables)) {
		showTable(w, name, shown.Tables[name])
	}
	if shown.Files != nil {
		fmt.Fprintf(w, "\nfiles\n%s\n", indented(strings.Join(shown.Files, "\n")))
	}
	if shown.Log != "" {
		fmt.Fprintf(w, "\nlog\n%s\n", indented(shown.Log))
	}
	return nil
}

func showTable(w io.Writer, name string, table pipeline.Table) {
	var rows [][]string
	title := fmt.Sprintf("%s (%s)", name, count(table.Len(), "row"))
	for row := 0; row < table.Len(); row++ {
		if row == endRows && table.Len() > 5*endRows {
			title = fmt.Sprintf("%s (the ends of %d rows; --table %s prints all)", name, table.Len(), shellWord(name))
			rows, row = append(rows, make([]string, len(table))), table.Len()-endRows
		}
		rows = append(rows, cellsOf(table, row, longDigits))
	}
	fmt.Fprintf(w, "\n%s\n", printable(title))
	writeTable(w, headerOf(table), rows)
}

func headerOf(table pipeline.Table) (names []string) {
	for _, column := range table {
		names = append(names, column.Name)
	}
	return names
}

func cellsOf(table pipeline.Table, row, digits int) []string {
	cells := make([]string, len(table))
	for i, column := range table {
		if column.IsText() {
			cells[i] = column.Texts[row]
		} else {
			cells[i] = number(column.Numbers[row], digits)
		}
	}
	return cells
}

// placeOf is a step's point, with its round if it lies in a loop.
func placeOf(step *pipeline.Step) pipeline.Point {
	if !step.InLoop() {
		return step.Point()
	}
	return append(step.Point(), pipeline.Coordinate{Axis: "round", Label: pipeline.NumberLabel(step.Round)})
}

func showMany(w io.Writer, steps []*pipeline.Step) (err error) {
	metrics, notes := make([]map[string]string, len(steps)), make([]map[string]string, len(steps))
	allMetrics, allNotes := map[string]string{}, map[string]string{}
	for i, step := range steps {
		if metrics[i], notes[i], err = worthShowing(step); err != nil {
			return err
		}
		maps.Copy(allMetrics, metrics[i])
		maps.Copy(allNotes, notes[i])
	}
	var header []string
	for _, c := range placeOf(steps[0]) {
		header = append(header, c.Axis)
	}
	metricNames, noteNames, rows := sortedMetrics(allMetrics), slices.Sorted(maps.Keys(allNotes)), make([][]string, len(steps))
	for i, step := range steps {
		for _, c := range placeOf(step) {
			rows[i] = append(rows[i], c.Label.String())
		}
		for _, name := range metricNames {
			rows[i] = append(rows[i], metrics[i][name])
		}
		for _, name := range noteNames {
			rows[i] = append(rows[i], notes[i][name])
		}
	}
	writeTable(w, slices.Concat(header, metricNames, noteNames), rows)
	fmt.Fprintf(w, "\nFor one node's tables and log, add %s\n", printable(whereFlags(steps[0])))
	return nil
}

// writeWholeTable prints one table of each step, one below the other, as CSV.
func writeWholeTable(w io.Writer, steps []*pipeline.Step, name string) error {
	var stack pipeline.TableStack
	for _, step := range steps {
		result := step.Result()
		if known := result.TableNames(); !slices.Contains(known, name) {
			return misused("%v has no table %q%s", step, name, pipeline.Suggest(name, known))
		}
		table, err := result.Table(name)
		if err != nil {
			return err
		}
		stack.Add(placeOf(step), table)
	}
	return parts.WriteCSV(w, stack.Table())
}
