// Package report is the kind that turns a run's results into one page, with its figures and tables as files beside it.
package report

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
)

// Kinds lists the package's kinds.
func Kinds() []pipeline.Kind {
	return []pipeline.Kind{{
		Name:    "report",
		Doc:     "Writes report.html, which says what won, by how much and how sure that is, with each figure and table as a file beside it.",
		Version: 13,
		New:     func() pipeline.Stage { return &report{} },
		AnyInput: &pipeline.InputSpec{
			Doc: "A stage or loop to show.", Many: true, Reads: []pipeline.Group{pipeline.Everything, pipeline.Settings},
		},
		Gives:     []pipeline.Group{pipeline.Files},
		GatherAll: true,
		View:      true,
	}}
}

type report struct {
	Title      string      `toml:"title" doc:"The page's heading; by default the recipe's title or name."`
	Notes      string      `toml:"notes" doc:"Plain text to stand under the answers; an empty line starts a paragraph."`
	Headline   string      `toml:"headline" doc:"The input whose answers head the page; by default those under compare, or else one that has the metric, a loop or an evaluation."`
	Metric     string      `toml:"metric" doc:"The metric that ranks the settings of each input that has it; by default the epochs to the goal, or else the error."`
	Goal       string      `toml:"goal" enum:"min,max" doc:"Whether the lowest or the highest metric wins; it may be left out for a known or a declared metric."`
	Reach      *float64    `toml:"reach" min:"0" doc:"The error whose first epoch and second are read off each training curve; by default the runs' stop_at."`
	Across     []string    `toml:"across" doc:"Axes that are conditions of the test and not choices; the ranking averages over them."`
	Compare    []string    `toml:"compare" doc:"Inputs to rank and draw together, as if they were one sweep. Their replicates start from the same weights only if their stages have the same stream."`
	Formats    []string    `toml:"formats" enum:"svg,pdf,png" doc:"Formats to write each figure in, besides SVG. PDF and PNG have only Latin, Greek and Cyrillic letters."`
	References []reference `toml:"references" doc:"Figures from elsewhere, such as a paper's, to set beside the results. One that gives both epochs and an error is set beside the epochs that the runs took to that error."`
	Charts     []chart     `toml:"charts" doc:"Further charts of the inputs' tables. Rows are never merged: those that share an x get a bar each, or are drawn as points."`

	origin *pipeline.Provenance
	// hasLoop says that some input is a loop, whose network is drawn beside its teacher.
	hasLoop bool
}

// Check implements pipeline.Checker.
func (r *report) Check(c *pipeline.Check) {
	checkInput := func(key, name string) {
		if name != "" && !c.HasInput(name) {
			c.Fail(key, "the report has no input %q%s", name, pipeline.Suggest(name, c.InputNames()))
		}
	}
	checkInput("headline", r.Headline)
	for _, name := range r.Compare {
		checkInput("compare", name)
	}
	checkEntry := func(key, input string) {
		checkInput(key+".input", input)
		c.MayFailAt(key)
		c.MayFailAt(key + ".where")
	}
	for i, ref := range r.References {
		checkEntry(fmt.Sprint("references.", i+1), ref.Input)
	}
	for i, chart := range r.Charts {
		checkEntry(fmt.Sprint("charts.", i+1), chart.Input)
	}
	for _, key := range []string{"metric", "reach", "across"} {
		c.MayFailAt(key)
	}
	if r.Goal != "" && r.Metric == "" {
		c.Fail("goal", "goal needs a metric to apply to: set metric too")
	}
}

// Run implements pipeline.Stage.
func (r *report) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	r.origin = node.Provenance()
	studies, err := r.load(ctx, node.Inputs())
	if err != nil {
		return err
	}
	if err := r.checkNames(studies); err != nil {
		return err
	}
	r.hasLoop = slices.ContainsFunc(studies, (*study).isLoop)
	sections, err := r.sections(studies)
	if err != nil {
		return err
	}
	origin, nodes := r.origin, nodesOf(studies)
	whole := page.Page{
		Title:    cmp.Or(r.Title, origin.Title, origin.Recipe),
		Notes:    paragraphs(r.Notes),
		Sections: slices.Concat(sections, failures(nodes), []page.Section{provenance(origin, nodes)}),
	}
	files, err := whole.Files(r.Formats)
	if err != nil {
		return err
	}
	for _, file := range files {
		out.File(file.Name, func(w io.Writer) error {
			_, err := w.Write(file.Data)
			return err
		})
	}
	return nil
}

// sections has the headline first, and then the studies by how much they conclude.
func (r *report) sections(studies []*study) ([]page.Section, error) {
	weight := func(s *study) int {
		return slices.Index([]bool{
			r.Headline != "" && s.named(r.Headline), slices.ContainsFunc(r.Compare, s.named), r.Metric != "" && s.has(r.Metric), s.isLoop(), s.isEvaluation(),
			s.hasTable(timelineTable), len(s.settings) > 1 && len(s.metrics) > 0, s.isTraining(), !s.runs[0].Has(parts.Dataset.Group), true,
		}, true)
	}
	var sections []page.Section
	for _, s := range slices.SortedStableFunc(slices.Values(studies), func(a, b *study) int { return weight(a) - weight(b) }) {
		section, err := s.section()
		if err != nil {
			return nil, fmt.Errorf("%w (in %s)", err, s.title)
		}
		sections = append(sections, section)
	}
	return sections, nil
}

var blankLine = regexp.MustCompile(`\n\s*\n`)

func paragraphs(text string) []string {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	return blankLine.Split(text, -1)
}
