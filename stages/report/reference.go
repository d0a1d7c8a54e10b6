package report

import (
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

type reference struct {
	Label  string             `toml:"label" required:"true" doc:"Where the figures come from."`
	Input  string             `toml:"input" doc:"The input to set them beside; by default each that has their metrics."`
	Where  selection          `toml:"where" doc:"The labels of the setting that they belong to; without any, they are a line across the chart."`
	Values map[string]float64 `toml:"values" required:"true" doc:"The figures, by the name of their metric."`
}

// level is the error that a reference reached at its epochs, if it gives both.
func (ref reference) level() (level, bool) {
	_, timed := ref.Values["epochs"]
	for _, name := range [][2]string{{"min_sse", sseColumn}, {sseColumn, sseColumn}, {validationColumn, validationColumn}} {
		if value, found := ref.Values[name[0]]; found {
			return level{name[1], value}, timed
		}
	}
	return level{}, false
}

func (s *study) referencesOf(g *group) []reference {
	return slices.DeleteFunc(slices.Clone(s.References), func(ref reference) bool {
		return len(ref.Where) == 0 || !ref.Where.matches(g.point) || ref.Input != "" && ref.Input != g.runs[0].input
	})
}

// marksFor gives the references' figures for one setting and metric.
func (s *study) marksFor(g *group, metric string) (marks []figure.Reference) {
	for _, ref := range s.referencesOf(g) {
		if value, found := ref.Values[metric]; found {
			marks = append(marks, figure.Reference{Label: ref.Label, X: value})
		}
	}
	return marks
}

// pointsFor gives the references' points on one setting's curve.
func (s *study) pointsFor(g *group, column string) (points []figure.Reference) {
	for _, ref := range s.referencesOf(g) {
		if l, found := ref.level(); found && l.column == column {
			points = append(points, figure.Reference{Label: ref.Label, X: ref.Values["epochs"], Y: l.value})
		}
	}
	return points
}

// rulesFor gives the references that belong to no one setting.
func (s *study) rulesFor(m rank.Measure) (rules []figure.Rule) {
	for _, ref := range s.References {
		if value, found := ref.Values[m.Name]; found && len(ref.Where) == 0 && s.named(ref.Input) {
			rules = append(rules, figure.Rule{Label: ref.Label + ": " + m.Text(value), Value: value})
		}
	}
	return rules
}

// references sets figures from elsewhere beside the runs'.
type references struct{ *draft }

func (references) needs() []string { return nil }

func (s references) add() error {
	s.section.Add(s.referenceBlocks()...)
	return nil
}

type referenceRow struct {
	Setting   string  `json:"setting"`
	Source    string  `json:"source"`
	Metric    string  `json:"metric"`
	Reference float64 `json:"reference"`
	Here      float64 `json:"here"`
	Low       float64 `json:"interval_low"`
	High      float64 `json:"interval_high"`
}

// referenceBlocks sets each figure of each reference beside the runs that it selects.
func (s references) referenceBlocks() []page.Block {
	table := &page.Table{Typeset: true, Columns: []page.Column{
		{Name: "Setting"}, {Name: "Measure"}, {Name: "Reference", Numeric: true}, {Name: "Here", Numeric: true}, {Name: "Here against the reference", Numeric: true},
	}}
	var rows []referenceRow
	lines := s.referenceCharts()
	var sources []string
	for _, ref := range s.References {
		if len(ref.Where) == 0 && len(s.settings) > 1 {
			continue
		}
		for _, g := range s.groupBy(ref.Where.pick(s.runs, ref.Input), s.isChoice) {
			for _, name := range slices.Sorted(maps.Keys(ref.Values)) {
				if !s.has(name) {
					continue
				}
				m, ours := s.likeForLike(ref, name, g.runs)
				theirs := ref.Values[name]
				rows = append(rows, referenceRow{g.label, ref.Label, m.Label, theirs, ours.Value, ours.Interval.Low, ours.Interval.High})
				sources = append(sources, ref.Label)
				table.Rows = append(table.Rows, []page.Cell{
					{Text: g.label}, {Text: m.Label}, {Text: m.Text(theirs)}, spreadCell(m, ours), agreement(m, theirs, ours),
				})
			}
		}
	}
	if len(rows) == 0 {
		return lines
	}
	title := "Beside " + sources[0]
	if len(distinct(sources)) > 1 {
		title = "Beside the references"
		for i, source := range sources {
			table.Rows[i][0].Note = source
		}
	}
	return append(lines, tableBlock("references", title, table, pipeline.TableOf(rows), ""))
}

// referenceCharts draws the lines of the references that neither the ranking nor a curve shows.
func (s references) referenceCharts() (blocks []page.Block) {
	shown := map[string]bool{sseColumn: s.isTraining(), "min_sse": s.isTraining(), validationColumn: s.isTraining()}
	if s.chartsRanking() {
		shown[s.ranking.Name] = true
	}
	for _, name := range s.figures.Names() {
		if m := s.measure(name); !shown[name] && m.Goal != "" && s.rulesFor(m) != nil {
			block := s.rankingBlock(s.rankBy(m))
			block.Name = name + "-beside-references"
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// likeForLike sets a reference's epochs beside the epochs that the runs took to the reference's own error.
func (s references) likeForLike(ref reference, name string, runs []*run) (rank.Measure, rank.Estimate) {
	l, found := ref.level()
	if name != metric.Epochs || !found || !s.isTraining() {
		return s.measure(name), s.estimate(runs, s.measure(name))
	}
	m := rank.MeasureOf(metric.Known(epochsToGoal))
	m.Label = "Epochs to " + s.levelText(l)
	return m, estimateOf(runs, m, func(t *trace) float64 { return t.arrivals[l].Epoch })
}

// agreement says how far our figure lies from a reference, and whether our runs leave room for it.
func agreement(m rank.Measure, theirs float64, ours rank.Estimate) page.Cell {
	cell := page.Cell{Text: m.Gap(ours.Value, theirs)}
	span, name := ours.Runs.Finite().Range(), "the range"
	if m.Summary == metric.Share {
		span, name = ours.Interval, "the interval"
	}
	switch {
	case len(ours.Runs) < 2 || !stats.Finite(ours.Value):
	case span.Low <= theirs && theirs <= span.High:
		cell.Note = "reference within " + name
	default:
		cell.Note = "reference outside " + name
	}
	return cell
}
