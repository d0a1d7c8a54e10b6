package report

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
	"github.com/ngpipe/ngpipe/stages/report/internal/thin"
)

const (
	rateColumn = "effective_rate"
	// logEpochs is the length of training from which epochs are drawn on a logarithmic axis.
	logEpochs = 500
	// mostOtherCurves bounds the page's size. A recipe can chart any further column.
	mostOtherCurves = 8
	// strayed is how many times the epochs of its first arrival a run must take to stay at the goal, for that to be said.
	strayed = 2
)

// settingColumns only repeat what the recipe or its hooks set, so their figures are folded.
var settingColumns = []string{"learning_rate", "damping", "bit_error_rate"}

// training draws the runs' curves.
type training struct{ *draft }

func (training) needs() []string { return []string{curveTable} }

func (s training) add() error {
	s.section.Add(s.curves(s.ranking)...)
	if s.section.Answers != nil && !s.tuned {
		s.qualify(s.section.Answers, s.ranking)
	}
	if len(s.runs) == 1 && s.example.trace != nil && s.ranking != nil {
		s.section.Answers = s.trainingAnswers(s.example, s.ranking)
	}
	return nil
}

// judged is the error that the goal applies to.
func (s *study) judged() string {
	return s.runs[slices.IndexFunc(s.runs, func(r *run) bool { return r.trace != nil })].trace.judged
}

func (s *study) goalText() string { return s.levelText(level{s.judged(), *s.goal}) }

func (s *study) levelText(l level) string {
	if l.column == sseColumn {
		return "SSE " + number.Digits(l.value, 4)
	}
	return "validation error " + exact(s.measure(validationColumn))(l.value)
}

// qualify adds to a race's answers what first arrivals hide: that none arrived, that the winner strayed again,
// or that the clock has another winner than the epochs.
func (s training) qualify(answers []page.Answer, c *rank.Ranking) {
	if !s.has(epochsToGoal) {
		return
	}
	soonest := s.rankBy(s.measure(secondsToGoal))
	first, winners := soonest.Winner(), s.settings[c.Winner().Index].runs
	if !stats.Finite(first.Value) {
		answers[0].Detail += " No setting reached " + s.goalText() + " in more than half of its runs."
		return
	}
	if c.Name != epochsToGoal && c.Name != secondsToGoal {
		return
	}
	answers[0].Detail += s.stayingRemark(c)
	if own := s.estimate(winners, soonest.Measure).Value; own > first.Value {
		clock := soonest.Apart(first.Value, own)
		answers[1].Detail += fmt.Sprintf(" By the clock, %s is first: %s against %s.", first.Name(), clock.Text(first.Value), clock.Text(own))
	}
}

// stayingRemark says if the winner leaves the goal again, and who is the first to stay there if that is another.
func (s training) stayingRemark(c *rank.Ranking) (remark string) {
	goal, epochs := level{s.judged(), *s.goal}, s.measure(epochsToGoal)
	settled := func(g *group) float64 {
		return estimateOf(g.runs, epochs, func(t *trace) float64 { return t.arrivals[goal].Settled }).Value
	}
	winner := s.settings[c.Winner().Index]
	first := slices.MinFunc(s.ranked(c), func(a, b *group) int { return epochs.Compare(settled(a), settled(b)) })
	switch own := settled(winner); {
	case !stats.Finite(own):
		errors := s.measure(s.judged())
		end := estimateOf(succeeded(winner.runs), errors, (*trace).lastError).Value
		remark = " It does not stay there, and ends at " + errors.Text(end) + "."
	case first != winner || own > strayed*s.estimate(winner.runs, epochs).Value:
		remark = " It leaves the goal again, and stays there only from epoch " + epochs.Text(own) + "."
	}
	if first != winner {
		remark += fmt.Sprintf(" The first to stay is %s, from epoch %s.", first.label, epochs.Text(settled(first)))
	}
	return remark
}

// lastError is where the curve ends, or NaN.
func (t *trace) lastError() float64 {
	if len(t.byTime.Y) == 0 {
		return math.NaN()
	}
	return t.byTime.Y[len(t.byTime.Y)-1]
}

func (s training) columnAxis(column string) figure.Axis {
	switch column {
	case sseColumn:
		if s.judged() == validationColumn {
			return figure.Axis{Label: "SSE on the training rows"}
		}
		return figure.Axis{Label: "Sum of squared errors"}
	case validationColumn:
		return s.measure(column).Axis()
	case rateColumn:
		return figure.Axis{Label: "Effective learning rate"}
	case "damping":
		return figure.Axis{Label: "Damping"}
	case "learning_rate":
		return figure.Axis{Label: "Learning rate"}
	}
	return figure.Axis{Label: s.measure(column).Label}
}

// curves draws the judged error by epoch and by time, and then each other column of the curves by epoch.
func (s training) curves(c *rank.Ranking) []page.Block {
	if !s.isTraining() {
		return nil
	}
	groups, judged := s.legible(c), s.judged()
	columns := map[string]bool{}
	for _, r := range s.runs {
		if r.trace != nil {
			for column := range r.trace.byEpoch {
				columns[column] = true
			}
		}
	}
	delete(columns, judged)
	byEpoch := s.byEpoch(groups, judged)
	if len(s.runs) > len(groups) {
		byEpoch.Caption = "Each line is a median, and its band spans all of its runs. A run that has ended keeps its last value." + byEpoch.Caption
	}
	clock := figure.Axis{Label: "Time", Format: number.Seconds, Scaling: byEpoch.Figure.(figure.XY).X.Scaling}
	byTime := s.curveBlock(groups, judged, "time", clock, func(t *trace) thin.Curve { return t.byTime })
	byTime.Caption = "Each node was timed when it ran, perhaps beside others; --jobs 1 gives the steadiest times." + byTime.Caption
	byTime.Folded = len(s.settings) == 1
	blocks := []page.Block{byEpoch, byTime}
	others := slices.Sorted(maps.Keys(columns))
	for _, column := range others[:min(len(others), mostOtherCurves)] {
		block := s.byEpoch(groups, column)
		block.Folded = slices.Contains(settingColumns, column)
		if column == rateColumn {
			block.Caption = "The learning rate times the smallest eigenvalue of the inverse Fisher matrix."
		}
		blocks = append(blocks, block)
	}
	return blocks
}

func (s training) byEpoch(groups []*group, column string) page.Block {
	return s.curveBlock(groups, column, epochColumn, figure.Axis{Label: "Epoch", Whole: true}, func(t *trace) thin.Curve { return t.byEpoch[column] })
}

func (s training) curveBlock(groups []*group, column, by string, x figure.Axis, curve func(*trace) thin.Curve) page.Block {
	chart := figure.XY{X: x, Y: s.columnAxis(column)}
	curves := make([][]thin.Curve, len(groups))
	for i, g := range groups {
		for _, r := range g.runs {
			if r.trace != nil {
				curves[i] = append(curves[i], curve(r.trace))
			}
		}
	}
	first, last := thin.Span(slices.Concat(curves...))
	if unevenLengths(curves) {
		chart.X.Scaling = figure.Auto
	} else if by == epochColumn && last < logEpochs {
		chart.X.Scaling = figure.Linear
	}
	grid := thin.Octaves(finestOctave)
	if chart.X.Scaling != figure.Linear {
		grid = thin.Logarithmic(first, last, finestOctave)
	}
	for i, g := range groups {
		series := figure.Series{Name: g.label, Color: g.color, Band: thin.Merge(curves[i], grid)}
		if by == epochColumn {
			series.References = s.pointsFor(g, column)
		}
		if len(series.X) > 0 {
			chart.Series = append(chart.Series, series)
		}
	}
	if s.goal != nil && column == s.judged() {
		chart.Rules = []figure.Rule{{Label: "goal", Value: *s.goal}}
	}
	chart.Rules = append(chart.Rules, s.rulesFor(s.measure(column))...)
	if column == sseColumn {
		chart.Rules = append(chart.Rules, s.rulesFor(s.measure("min_sse"))...)
	}
	block := page.Block{Name: column + "-by-" + by, Title: chart.Y.Label + " by " + by, CSV: seriesCSV(chart)}
	if (column == sseColumn || column == validationColumn) && cutOff(&chart) {
		block.Caption = " Errors too small to matter lie on the lower edge."
	}
	block.Figure = chart
	return block
}

// cutOff keeps a method that runs down to rounding error from flattening the others, and reports whether one did.
func cutOff(chart *figure.XY) bool {
	const belowStart, belowMarks = 1e-9, 1e-2
	start, mark, lowest := 0.0, math.Inf(1), math.Inf(1)
	for _, series := range chart.Series {
		start = max(start, series.Y[0])
		for _, y := range slices.Concat(series.Y, series.Low) {
			if y > 0 {
				lowest = min(lowest, y)
			}
		}
		for _, r := range series.References {
			mark = min(mark, r.Y)
		}
	}
	for _, r := range chart.Rules {
		mark = min(mark, r.Value)
	}
	chart.Y.Floor = min(start*belowStart, mark*belowMarks)
	return lowest < chart.Y.Floor
}

// unevenLengths reports whether one group ends ten times sooner than another, and would be squeezed on a linear axis.
func unevenLengths(groups [][]thin.Curve) bool {
	shortest, longest := math.Inf(1), 0.0
	for _, curves := range groups {
		if _, last := thin.Span(curves); last > 0 {
			shortest, longest = min(shortest, last), max(longest, last)
		}
	}
	return longest >= 10*shortest
}

// legible gives the settings to draw. When colours run out, the best keep theirs and the rest share one grey band.
func (s *study) legible(c *rank.Ranking) []*group {
	if len(s.settings) <= scene.SeriesColors {
		return s.settings
	}
	ordered := s.ranked(c)
	rest := &group{label: "the other " + number.Count(len(ordered)-namedSettings, "setting"), color: scene.Muted}
	for _, g := range ordered[namedSettings:] {
		rest.runs = append(rest.runs, g.runs...)
	}
	return append(ordered[:namedSettings], rest)
}

// trainingAnswers is for a study of one run.
func (s training) trainingAnswers(r *run, c *rank.Ranking) []page.Answer {
	curve, axis := r.trace.byEpoch[r.trace.judged], s.columnAxis(r.trace.judged)
	if len(curve.X) == 0 {
		return c.Answers()
	}
	m := s.measure(r.trace.judged)
	first, lowest := curve.Y[0], slices.Min(curve.Y)
	result := c.Answers()[0]
	result.Detail = fmt.Sprintf("Training ran for %s, in %s.", number.Count(int(curve.X[len(curve.X)-1]), "epoch"), number.Seconds(r.Seconds))
	if r.value(reachedGoal) == 0 {
		result.Detail += " It did not reach " + s.goalText() + "."
	}
	progress := page.Answer{Question: rank.ByHowMuch, Value: m.Gap(lowest, first), Detail: fmt.Sprintf(
		"%s: %s at epoch %s, against %s after the first.", axis.Label, m.Text(lowest), number.Short(curve.X[slices.Index(curve.Y, lowest)]), m.Text(first))}
	return []page.Answer{result, progress, c.Answers()[1]}
}
