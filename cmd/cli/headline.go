package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
)

// This file prints the metrics that end a run.

type headline struct {
	stage   string
	metrics []string // nil for all
}

// headlines are those that the recipe lists, or else the stages that nothing but a view reads. What a failed stage reads is none.
func (c closing) headlines(stages []string, ended map[string][]*pipeline.Step) (found []headline) {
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
		if ended[stage.Name] == nil || isView {
			continue
		}
		if shown[stage.Name] && !passed[stage.Name] && !shown[stage.Within] && len(found) < mostRows {
			found = slices.Insert(found, 0, headline{stage: stage.Name})
		}
		for _, input := range stage.Inputs {
			passed[input.From] = true
		}
	}
	return found
}

// read gives the settings of a headline's stage, and the metrics to show of them.
func (h headline) read(steps []*pipeline.Step) (all *settings, names []string, err error) {
	results := make([]*pipeline.Result, len(steps))
	for i, step := range steps {
		results[i] = step.Result()
	}
	var goal *float64
	if slices.ContainsFunc(h.metrics, metric.IsDerived) { // else the curves need not be read
		goal = pipeline.SharedGoal(results)
	}
	runs, err := pipeline.ReadRuns(results, goal)
	if err != nil {
		return nil, nil, err
	}
	all = &settings{}
	for i, result := range results {
		notes, err := result.Notes()
		if err != nil {
			return nil, nil, err
		}
		if h.metrics == nil && runs[i].Values[metric.Time] == result.Elapsed() {
			delete(runs[i].Values, metric.Time) // it is no metric of the node's own
		}
		all.add(placeOf(steps[i]), runs[i], notes)
	}
	if h.metrics == nil {
		return all, metric.Main(all.figures().Names()), nil
	}
	return all, slices.DeleteFunc(slices.Clone(h.metrics), func(name string) bool { return !all.figures().Has(name) }), nil
}

// basis says how the figures were made from the runs, as in " (medians of 6 runs; shares of reached)".
func (s *settings) basis(names []string) string {
	runs := len(slices.MaxFunc(s.list, func(a, b *setting) int { return len(a.runs) - len(b.runs) }).runs)
	if runs == 1 {
		return ""
	}
	bySummary := map[metric.Summary][]string{}
	for _, name := range names {
		summary := s.figures().Metric(name).Summary
		bySummary[summary] = append(bySummary[summary], name)
	}
	summaries := slices.SortedStableFunc(slices.Values([]metric.Summary{metric.Median, metric.Mean, metric.Share}), func(a, b metric.Summary) int {
		return len(bySummary[b]) - len(bySummary[a])
	})
	text := fmt.Sprintf(" (%ss of %d runs", summaries[0], runs)
	for _, summary := range summaries[1:] {
		if bySummary[summary] != nil {
			text += fmt.Sprintf("; %ss of %s", summary, strings.Join(bySummary[summary], ", "))
		}
	}
	if slices.ContainsFunc(s.runs, func(r *metric.Run) bool { return r.Failed }) {
		text += "; a failed run counts as the worst"
	}
	return text + ")"
}

func (c closing) metrics(w io.Writer, h headline, steps []*pipeline.Step) error {
	all, names, err := h.read(steps)
	if err != nil || len(names) == 0 {
		return err
	}
	fmt.Fprintf(w, "\n%s\n", printable(h.stage+all.basis(names)))
	if len(all.list) == 1 && len(all.list[0].point) == 0 {
		writeTable(w, nil, all.facts(names))
		return nil
	}
	header, rows := all.grid(names)
	if writeTable(w, header, rows); len(all.list) > len(rows) {
		fmt.Fprintf(w, "  and %d more: %s\n", len(all.list)-len(rows), printable(commandLine(c.flags, "show", c.recipe, h.stage)))
	}
	return nil
}

// facts has a row for each metric and note of the only setting. A note that has a metric's name stands beside it.
func (s *settings) facts(names []string) (rows [][]string) {
	only := s.list[0]
	notes := maps.Clone(only.notes)
	for _, name := range names[:min(len(names), mostRows)] {
		value := besideNote(s.figure(only, name, shortDigits), name, notes)
		if name == "error" {
			value += errorUnit(s.figures().Metric(name))
		}
		rows = append(rows, []string{name, value})
	}
	for _, name := range slices.Sorted(maps.Keys(notes)) {
		rows = append(rows, []string{name, notes[name]})
	}
	if only.failures() > 0 {
		rows = append(rows, []string{"failed", strconv.Itoa(only.failures())})
	}
	return rows
}

// errorUnit says which of its two meanings the metric `error` has, unless it is a user's own.
func errorUnit(m metric.Metric) string {
	switch {
	case strings.HasSuffix(m.Label, "RMSE"):
		return " (RMSE)"
	case m.Unit == metric.Fraction:
		return " (share wrong)"
	}
	return ""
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
	if slices.ContainsFunc(s.runs, func(r *metric.Run) bool { return r.Failed }) {
		add("failed", func(one *setting) string { return strconv.Itoa(one.failures()) })
	}
	for i, name := range names {
		if i < 3 || width+len(name)+2 <= mostWidth {
			add(s.heading(name), func(one *setting) string { return s.figure(one, name, shortDigits) })
		}
	}
	return header, rows
}

// heading is a metric's name, with the note of that name if every setting has the same.
func (s *settings) heading(name string) string {
	note, found := s.list[0].notes[name]
	if !found || slices.ContainsFunc(s.list, func(one *setting) bool { return one.notes[name] != note }) {
		return name
	}
	return name + " (" + note + ")"
}

// mostTabled is the number of settings up to which each gets its tables printed.
const mostTabled = 4

// tables prints those that a headline names, if its stage has a few settings of one node each.
func (h headline) tables(w io.Writer, steps []*pipeline.Step) error {
	settings := map[string]bool{}
	for _, step := range steps {
		settings[step.Point().Setting().String()] = true
	}
	if len(steps) > min(len(settings), mostTabled) {
		return nil
	}
	for _, step := range steps {
		if err := h.tablesOf(w, step.Result()); err != nil {
			return err
		}
	}
	return nil
}

func (h headline) tablesOf(w io.Writer, result *pipeline.Result) error {
	for _, name := range h.metrics {
		if !slices.Contains(result.TableNames(), name) {
			continue
		}
		table, err := result.Table(name)
		if err != nil {
			return err
		}
		title := strings.TrimSpace(h.stage + "." + name + " " + result.Point.String())
		if table.Len() > mostHeadlineRows {
			title += fmt.Sprintf(" (the first %d of %d rows)", mostHeadlineRows, table.Len())
		}
		var rows [][]string
		for row := range min(table.Len(), mostHeadlineRows) {
			rows = append(rows, cellsOf(table, row, shortDigits))
		}
		fmt.Fprintf(w, "\n%s\n", printable(title))
		writeTable(w, headerOf(table), rows)
	}
	return nil
}
