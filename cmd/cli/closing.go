package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/outdir"
)

// How much the end of a run prints. `ngpipe show` has the rest.
const (
	mostMessages = 24
	mostRows     = 24
	mostWidth    = 100
	shortDigits  = 4
)

// closing prints the end of a run.
type closing struct {
	*app
	run     *pipeline.Run
	out     outdir.Dir
	recipe  string
	flags   recipeFlags
	seconds float64
}

// results prints what the nodes said, the headline metrics, where the files are and how to predict.
func (c closing) results() error {
	w := bufio.NewWriter(c.stdout)
	byStage, order := map[string][]*pipeline.Step{}, []string{}
	for _, step := range c.run.Selected() {
		if step.HasOutput() && byStage[step.Stage()] == nil {
			order = append(order, step.Stage())
		}
		if step.HasOutput() {
			byStage[step.Stage()] = append(byStage[step.Stage()], step)
		}
	}
	if title := c.run.Plan.Title; title != "" {
		fmt.Fprintf(w, "\n%s\n", printable(title))
	}
	if err := c.messages(w); err != nil {
		return err
	}
	for _, h := range c.headlines(order) {
		if err := c.metrics(w, h, byStage[h.stage]); err != nil {
			return err
		}
	}
	fmt.Fprintln(w)
	for _, stage := range order {
		c.files(w, byStage[stage])
	}
	if steps := byStage[c.run.Plan.Model]; steps != nil {
		words := []string{commandLine(c.flags, "predict", c.recipe, c.run.Plan.Model), whereFlags(steps[0]), "NEW_ROWS.csv"}
		which := ""
		if len(steps) > 1 {
			which = fmt.Sprintf(" with the first of the %d models, or any other", len(steps))
		}
		fmt.Fprintf(w, "To predict%s:\n  %s\n", which, printable(strings.Join(slices.DeleteFunc(words, func(s string) bool { return s == "" }), " ")))
	}
	return w.Flush()
}

// messages prints each line that a stage said, once.
func (c closing) messages(w io.Writer) error {
	said, counts := map[string]bool{}, map[string]int{}
	say := func(stage, message string) {
		if line := stage + ": " + message; !said[line] && counts[stage] < mostMessages {
			if len(said) == 0 {
				fmt.Fprintln(w)
			}
			said[line], counts[stage] = true, counts[stage]+1
			fmt.Fprintln(w, printable(line))
		}
	}
	for _, step := range c.run.Steps {
		if !step.HasMessages() {
			continue
		}
		messages, err := step.Result().Messages()
		if err != nil {
			return err
		}
		for _, message := range messages {
			say(step.Stage(), message)
		}
	}
	for _, loop := range c.run.Loops {
		if loop.HasOutput() && !loop.Settled() {
			say(loop.Stage(), fmt.Sprintf("stopped at max_rounds = %d, before its state had settled", loop.Round))
		}
	}
	return nil
}

type headline struct {
	stage   string
	metrics []string // nil for all
}

// headlines are those that the recipe lists, or else the stages that nothing but a view reads.
func (c closing) headlines(stages []string) (found []headline) {
	for _, entry := range c.run.Plan.Headline {
		stage, metric, named := strings.Cut(entry, ".")
		if !slices.Contains(stages, stage) {
			continue
		}
		if len(found) == 0 || found[len(found)-1].stage != stage {
			found = append(found, headline{stage: stage})
		}
		if last := &found[len(found)-1]; named {
			last.metrics = append(last.metrics, metric)
		}
	}
	if found != nil {
		return found
	}
	shown, passed := map[string]bool{}, map[string]bool{}
	for _, stage := range stages {
		shown[stage] = true
	}
	for _, stage := range slices.Backward(c.run.Plan.Outline()) {
		isView := stage.Kind != nil && stage.Kind.View
		if !shown[stage.Name] || isView {
			continue
		}
		if !passed[stage.Name] && !shown[stage.Within] && len(found) < mostRows {
			found = slices.Insert(found, 0, headline{stage: stage.Name})
		}
		for _, input := range stage.Inputs {
			passed[input.From] = true
		}
	}
	return found
}

func (c closing) metrics(w io.Writer, h headline, steps []*pipeline.Step) error {
	var all settings
	for _, step := range steps {
		result := step.Result()
		metrics, metricsErr := result.Metrics()
		notes, notesErr := result.Notes()
		if err := cmp.Or(metricsErr, notesErr); err != nil {
			return err
		}
		all.add(result.Point, metrics, notes)
	}
	names := all.metricNames()
	if h.metrics != nil {
		names = slices.DeleteFunc(slices.Clone(h.metrics), func(name string) bool { return !slices.Contains(names, name) })
	}
	if len(names) == 0 {
		return nil
	}
	title := h.stage
	if runs := slices.MaxFunc(all.list, func(a, b *setting) int { return a.runs - b.runs }).runs; runs > 1 {
		title += fmt.Sprintf(" (medians of %d runs", runs)
		if means := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(shares, name) }); len(means) > 0 {
			title += "; shares of " + strings.Join(means, ", ")
		}
		title += ")"
	}
	fmt.Fprintf(w, "\n%s\n", title)
	if len(all.list) == 1 && len(all.list[0].point) == 0 {
		writeTable(w, nil, all.list[0].facts(names))
		return nil
	}
	header, rows := all.grid(names)
	if writeTable(w, header, rows); len(all.list) > len(rows) {
		fmt.Fprintf(w, "  and %d more: %s\n", len(all.list)-len(rows), printable(commandLine(c.flags, "show", c.recipe, h.stage)))
	}
	return nil
}

// facts has a row for each metric and note.
func (s *setting) facts(names []string) (rows [][]string) {
	for _, name := range names[:min(len(names), mostRows)] {
		if value := s.typical(name, shortDigits); value != "" {
			rows = append(rows, []string{name, value})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.notes)) {
		rows = append(rows, []string{name, s.notes[name]})
	}
	return rows
}

// grid has a row for each of the first settings, and as many metrics as fit.
func (s *settings) grid(names []string) (header []string, rows [][]string) {
	rows = make([][]string, min(len(s.list), mostRows))
	width := 0
	add := func(name string, cell func(*setting) string) {
		header = append(header, name)
		widest := len(name)
		for i := range rows {
			rows[i] = append(rows[i], cell(s.list[i]))
			widest = max(widest, len(rows[i][len(header)-1]))
		}
		width += widest + 2
	}
	for i, c := range s.list[0].point {
		add(c.Axis, func(one *setting) string { return one.point[i].Label.String() })
	}
	for i, name := range names {
		if i < 3 || width+len(name)+2 <= mostWidth {
			add(name, func(one *setting) string { return one.typical(name, shortDigits) })
		}
	}
	return header, rows
}

// files says where a stage's files are: its page, if it is one node with one, and else its folder.
func (c closing) files(w io.Writer, steps []*pipeline.Step) {
	if !slices.ContainsFunc(steps, func(step *pipeline.Step) bool { return len(step.Files()) > 0 }) {
		return
	}
	place := steps[0].Stage()
	for _, file := range steps[0].Files() {
		if len(steps) == 1 && (path.Ext(file.Name) == ".html" || len(steps[0].Files()) == 1) {
			place = c.run.Plan.Folders().Of(steps[0]) + "/" + file.Name
		}
	}
	fmt.Fprintf(w, "%s: %s\n", steps[0].Stage(), printable(filepath.Join(c.out.Path, filepath.FromSlash(place))))
}

// tally counts the nodes, on standard error.
func (c closing) tally() {
	if i := slices.IndexFunc(c.run.Steps, func(s *pipeline.Step) bool { return s.Status == pipeline.Failed }); i >= 0 && c.run.Plan.Recipe.IsBuiltIn() {
		fmt.Fprintf(c.stderr, "To set a key of a built-in recipe, add --set %s.KEY=VALUE\n", c.run.Steps[i].Stage())
	}
	var counts []string
	for _, status := range []pipeline.Status{pipeline.Ran, pipeline.Cached, pipeline.Failed, pipeline.Blocked} {
		if n := c.run.Count(status); n > 0 || status == pipeline.Ran || status == pipeline.Cached {
			counts = append(counts, fmt.Sprint(n, " ", status))
		}
	}
	fmt.Fprintf(c.stderr, "%s in %s\n", strings.Join(counts, ", "), duration(c.seconds))
}
