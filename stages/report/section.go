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
)

// A topic is one thing that a section can be about, such as training or an evaluation. It goes by the runs' tables
// and metrics and never by their kind, so a stage of the user's own that gives the same ones gets the same figures.
type topic interface {
	// needs lists the tables of which the runs must have one. With none, the topic looks for itself.
	needs() []string
	add() error
}

// A draft is a study's section while the topics add to it.
type draft struct {
	*study
	section page.Section
	// ranking is nil if nothing ranks the settings.
	ranking *rank.Ranking
	// example is the run that a figure shows if it has room for only one.
	example *run
	// tuned says that the settings are trials, which lie on no grid.
	tuned bool
}

// topics are in the order of their figures on the page.
func (d *draft) topics() []topic {
	return []topic{
		winner{d}, trials{d}, comparison{d}, sweep{d}, training{d}, pairs{d}, references{d}, stability{d},
		evaluation{d}, forecast{d}, explanation{d}, structure{d}, charts{d}, probes{d}, listing{d}, decoding{d},
	}
}

func (s *study) section() (page.Section, error) {
	d := &draft{study: s, section: page.Section{Name: s.title, Title: s.title, Summary: s.summary(), Remarks: s.remarks()}}
	if len(s.done()) == 0 {
		err := structure{d}.addUnfinished()
		return d.section, err
	}
	d.ranking = s.contest()
	s.recolor(d.ranking)
	d.example = s.typical(d.ranking)
	for _, t := range d.topics() {
		if t.needs() != nil && !slices.ContainsFunc(t.needs(), s.hasTable) {
			continue
		}
		if err := t.add(); err != nil {
			return d.section, err
		}
	}
	return d.section, nil
}

func (s *study) hasTable(name string) bool { return slices.Contains(s.tables, name) }

// addCloseUp adds the figures of the example run, and its answers if they stand for the whole study.
func (d *draft) addCloseUp(closeUp page.Section, standsForAll bool) {
	for _, block := range closeUp.Blocks {
		if len(d.runs) > 1 {
			block.Caption = "One typical run: " + d.describe(d.example.point) + ". " + block.Caption
		}
		d.section.Add(block)
	}
	if closeUp.Answers != nil && (len(d.runs) == 1 || standsForAll) {
		d.section.Answers = closeUp.Answers
	}
}

// mostShown is the number of settings up to which each gets figures of its own.
const mostShown = 4

// shown lists the settings whose searches get figures: each that has a result if they are few, and else the best.
func (d *draft) shown() []*group {
	settings := slices.DeleteFunc(d.ranked(d.ranking), func(g *group) bool { return len(succeeded(g.runs)) == 0 })
	if len(settings) > mostShown {
		return settings[:1]
	}
	return settings
}

// addOf adds blocks that are about one setting, under its label if there are others.
func (d *draft) addOf(g *group, blocks ...page.Block) {
	for _, block := range blocks {
		if len(d.settings) > 1 {
			block.Name, block.Title = block.Name+"-"+g.label, block.Title+" ("+g.label+")"
		}
		d.section.Add(block)
	}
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
	if s.copies != nil {
		lines = append(lines, copiesRemark)
	}
	for _, r := range s.runs {
		for _, line := range r.said {
			if line = clip(line, mostLetters); len(lines) < most && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

// noteText writes a note that all runs share, or gives "" for one that the answers tell better.
func (s *study) noteText(name string) string {
	switch text := s.shared[name]; {
	case s.isEvaluation() && name == "seen":
		return ""
	case s.isEvaluation() && name == "rows":
		return "measured on: " + text + " rows"
	default:
		return strings.ReplaceAll(name, "_", " ") + ": " + text
	}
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
		if axis.Name == pipeline.TrialAxis {
			shape = append(shape, number.Count(len(axis.Labels), "trial"))
		} else if !pipeline.IsRepeat(axis.Name) {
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
		words = append(words, s.noteText(name))
	}
	if total > 0 {
		words = append(words, number.Seconds(total))
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " · ")
}
