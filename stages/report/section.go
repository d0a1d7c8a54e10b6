package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// section draws whatever the study's metrics and tables allow, so that any kind that gives the same shapes gets the same figures.
func (s *study) section() (page.Section, error) {
	section := page.Section{Name: s.title, Title: s.title, Summary: s.summary(), Remarks: s.remarks()}
	unfinished, err := s.unfinishedLoop()
	if err != nil || len(s.done()) == 0 {
		section.Add(unfinished...)
		return section, err
	}
	c := s.contest()
	s.recolor(c)
	if c != nil && (len(s.runs) > 1 || s.has(s.Metric)) {
		section.Answers = c.Answers()
		section.Answers[0].Detail += teacherRemark(s.ranked(c)[0])
		s.qualify(section.Answers, c)
		if len(s.settings) > 1 && s.repeats > 1 {
			section.Answers[len(section.Answers)-1].Detail += s.unpairedRemark()
		}
		if s.has(seenRows) {
			section.Answers[0].Detail += s.seenRemark()
		}
		if len(s.settings) == 1 && c.Name == "error" && s.has(baselineError) {
			section.Answers = slices.Insert(section.Answers, 1, s.againstBaseline())
		}
		if len(s.settings) > 1 && s.onTestRows() && stats.Finite(c.Winner().Value) {
			section.Answers[0].Detail += " Ranking by the test rows makes the winner look a little too good."
		}
	}
	trials := s.tournament()
	if trials != nil {
		section.Answers = trials.answers()
		section.Add(trials.blocks()...)
	}
	if c != nil && len(s.runs) > 1 {
		section.Add(s.rankingBlock(c))
	}
	if len(s.runs) > 1 && (c != nil || len(s.metrics) > 0) {
		section.Add(s.comparisonBlock(c))
	}
	if trials == nil {
		section.Add(s.sweeps(c)...)
	}
	section.Add(s.curves(c)...)
	if c != nil && len(s.settings) > 1 && s.repeats > 1 && trials == nil {
		section.Add(s.pairedBlock(c))
	}
	section.Add(s.referenceBlocks()...)

	closeUp, err := s.closeUp(c)
	if err != nil {
		return section, err
	}
	repeatsOneTest := s.onTestRows() && len(s.runs) == s.repeats && len(s.settings) == 1 && c != nil && c.Name == "error"
	if (len(s.runs) == 1 || repeatsOneTest) && closeUp.Answers != nil {
		section.Answers = closeUp.Answers
	}
	stability, err := s.stability(c)
	if err != nil {
		return section, err
	}
	section.Answers = append(section.Answers, stability.Answers...)
	section.Add(stability.Blocks...)
	charts, err := s.ownCharts()
	if err != nil {
		return section, err
	}
	tables, err := s.tableBlocks(len(section.Blocks)+len(closeUp.Blocks) > 0)
	section.Add(slices.Concat(closeUp.Blocks, unfinished, charts, tables)...)
	return section, err
}

// closeUp gives the figures that can show only one run, and that run's own answers.
func (s *study) closeUp(c *rank.Ranking) (closeUp page.Section, err error) {
	r := s.typical(c)
	switch {
	case r.trace != nil && c != nil:
		if len(s.runs) == 1 {
			closeUp.Answers = s.trainingAnswers(r, c)
		}
	case s.isEvaluation():
		closeUp, err = s.evaluation(r)
	case slices.Contains(s.tables, importanceTable):
		closeUp, err = explanation(r)
	default:
		closeUp, err = s.structure(r)
	}
	if len(s.runs) > 1 {
		for i := range closeUp.Blocks {
			closeUp.Blocks[i].Caption = "One typical run: " + s.describe(r.point) + ". " + closeUp.Blocks[i].Caption
		}
	}
	return closeUp, err
}

// typical is the run that lies nearest to the figure of the best setting that has any.
func (s *study) typical(c *rank.Ranking) *run {
	if c == nil {
		return s.done()[0]
	}
	best := slices.IndexFunc(s.ranked(c), func(g *group) bool { return len(succeeded(g.runs)) > 0 })
	standing := c.Standings[best]
	distance := func(r *run) float64 { return math.Abs(r.value(c.Name) - standing.Value) }
	return slices.MinFunc(succeeded(s.settings[standing.Index].runs), func(a, b *run) int { return cmp.Compare(distance(a), distance(b)) })
}

// remarks are the first things that the runs said.
func (s *study) remarks() (lines []string) {
	const most = 12
	for _, r := range s.runs {
		for _, line := range r.said {
			if line = clip(line, mostLetters); len(lines) < most && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

// summary is a line such as "train · 5 values of optimizer × 10 replicates · 3.2 s".
func (s *study) summary() string {
	var kinds, shape []string
	total := 0.0
	for _, r := range s.runs {
		if kind := kindOf(r.Result); kind != "" && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
		total += r.Elapsed()
	}
	for _, axis := range s.axes {
		if !pipeline.IsRepeat(axis.Name) {
			shape = append(shape, number.Count(len(axis.Labels), "value")+" of "+axis.Name)
		}
	}
	if len(s.inputs) > 1 {
		shape = []string{number.Count(len(s.settings), "setting")}
	}
	if s.repeats > 1 {
		shape = append(shape, s.repeatsText())
	}
	words := []string{number.List(kinds), strings.Join(shape, " × ")}
	if failed := len(s.runs) - len(s.done()); failed > 0 {
		words = append(words, number.Short(float64(failed))+" of "+number.Count(len(s.runs), "node")+" gave no result")
	}
	for _, name := range slices.Sorted(maps.Keys(s.shared)) {
		words = append(words, name+": "+s.shared[name])
	}
	if total > 0 {
		words = append(words, number.Seconds(total))
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " · ")
}
