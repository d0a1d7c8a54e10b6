package cli

import (
	"bufio"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/outdir"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// How much the end of a run prints. `ngpipe show` has the rest.
const (
	mostMessages     = 24
	mostRows         = 24
	mostHeadlineRows = 80
	mostWidth        = 100
	shortDigits      = 4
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
	ended := map[string][]*pipeline.Step{} // with or without an output
	for _, step := range slices.DeleteFunc(c.run.Selected(), (*pipeline.Step).Outdone) {
		ended[step.Stage()] = append(ended[step.Stage()], step)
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
	c.searches(w)
	for _, h := range c.headlines(order, ended) {
		if err := c.metrics(w, h, ended[h.stage]); err != nil {
			return err
		}
		if err := h.tables(w, ended[h.stage]); err != nil {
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
		if m, err := parts.Model.Get(steps[0].Result()); err == nil && m.Encoding.Source.Prepared {
			which += ", prepare the new rows as the recipe prepares its own, and add --prepared to"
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
		if !step.HasMessages() || step.Outdone() {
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
		if loop.HasOutput() && !loop.Settled() && !loop.Outdone() {
			say(loop.Stage(), fmt.Sprintf("stopped at max_rounds = %d, before its state had settled", loop.Round))
		}
	}
	return nil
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
	if i := slices.IndexFunc(c.run.Steps, func(s *pipeline.Step) bool { return s.Status == pipeline.Failed && !s.Excused() }); i >= 0 && c.run.Plan.Recipe.IsBuiltIn() {
		fmt.Fprintf(c.stderr, "To set a key of a built-in recipe, add --set %s.KEY=VALUE\n", c.run.Steps[i].Stage())
	}
	var counts []string
	for _, status := range []pipeline.Status{pipeline.Ran, pipeline.Cached, pipeline.Failed, pipeline.Blocked} {
		if n := c.run.Count(status); n > 0 || status == pipeline.Ran || status == pipeline.Cached {
			counts = append(counts, fmt.Sprint(n, " ", status))
		}
	}
	if n := len(slices.DeleteFunc(slices.Clone(c.run.Steps), func(s *pipeline.Step) bool { return !s.Excused() })); n > 0 {
		counts = append(counts, fmt.Sprint(n, " of failed trials"))
	}
	fmt.Fprintf(c.stderr, "%s in %s\n", strings.Join(counts, ", "), duration(c.seconds))
}
