package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// The table that evaluate gives on words from a channel, and the decoders in it.
const (
	decodersTable = "decoders"
	ownDecoder    = "model"
	bestDecoder   = "maximum likelihood"
	noDecoder     = "uncoded"
)

// A channel is a column of that table, which holds the level of noise.
type channel struct {
	column, name string
	axis         figure.Axis
}

var channels = []channel{
	{"bit_error_rate", "bit flips", figure.Axis{Label: "Share of bits that the channel flips", Scaling: figure.Log, Format: number.Percent}},
	{"ebn0_db", "Gaussian noise", figure.Axis{Label: "Eb/N0 (dB)", Scaling: figure.Linear}},
}

// An errorRate is a share of wrong bits or words, which is as sure as one among so many independent trials.
type errorRate struct{ share, trials float64 }

// A reception is what one run found at its level of noise: each decoder's wrong bits and wrong words.
type reception struct {
	level float64
	rates map[string][2]errorRate
}

const wrongBits, wrongWords = 0, 1

// receptions reads the runs that were measured on a channel.
func (s decoding) receptions(on channel) (found map[*run]reception, err error) {
	found = map[*run]reception{}
	for _, r := range s.done() {
		table, err := tableOf(r.Result, decodersTable, "decoder", on.column, "wrong_bits", "wrong_words", "wrong_bits_deviation")
		if err != nil {
			return nil, err
		}
		words := r.value("rows")
		if table == nil || slices.ContainsFunc(table[1:], pipeline.Column.IsText) || !(words > 0) {
			continue
		}
		found[r] = reception{table[1].Numbers[0], map[string][2]errorRate{}}
		for row, decoder := range cellTexts(table[0]) {
			// The bits of a word go wrong together, so they count as the trials that would vary as much.
			bits := errorRate{table[2].Numbers[row], words}
			if deviation := table[4].Numbers[row]; deviation > 0 {
				bits.trials *= bits.share * (1 - bits.share) / (deviation * deviation)
			}
			found[r].rates[decoder] = [2]errorRate{wrongBits: bits, wrongWords: {table[3].Numbers[row], words}}
		}
	}
	return found, nil
}

// errorCurves are the runs on one channel, grouped by all that is neither the level of noise nor a repeat.
type errorCurves struct {
	channel
	found     map[*run]reception
	groups    []*group
	levelAxes []string // along which the noise changes
}

func (s decoding) errorCurves(on channel) (c errorCurves, err error) {
	c.channel = on
	if c.found, err = s.receptions(on); err != nil {
		return c, err
	}
	runs := slices.DeleteFunc(s.done(), func(r *run) bool { return c.found[r].rates == nil })
	levels := func(g *group) int { return len(c.byLevel(g.runs)) }
	tellsCurves := map[string]bool{}
	for _, axis := range s.axes {
		along := s.groupBy(runs, func(other string) bool { return other != axis.Name })
		movesLevel := slices.ContainsFunc(along, func(g *group) bool { return levels(g) > 1 })
		if movesLevel {
			c.levelAxes = append(c.levelAxes, axis.Name)
		}
		tellsCurves[axis.Name] = len(along) < len(runs) && !movesLevel && !pipeline.IsRepeat(axis.Name) || axis.Name == stageAxis
	}
	c.groups = s.groupBy(runs, func(axis string) bool { return tellsCurves[axis] })
	for _, g := range c.groups {
		if len(g.point) == 0 {
			g.label = ownDecoder
		}
		if i := slices.IndexFunc(s.settings, func(setting *group) bool { return setting.label == g.label }); i >= 0 {
			g.color = s.settings[i].color
		}
	}
	return c, nil
}

func (c errorCurves) byLevel(runs []*run) map[float64][]reception {
	levels := map[float64][]reception{}
	for _, r := range runs {
		levels[c.found[r].level] = append(levels[c.found[r].level], c.found[r])
	}
	return levels
}

// rates gives a decoder's mean over a group's repeats at each level. Repeats are tested on the same words as a rule,
// so they add no trials.
func (c errorCurves) rates(g *group, decoder string, of int) map[float64]errorRate {
	rates := map[float64]errorRate{}
	for level, repeats := range c.byLevel(g.runs) {
		repeats = slices.DeleteFunc(repeats, func(r reception) bool { return r.rates[decoder][of].trials == 0 })
		for _, r := range repeats {
			sum, rate, count := rates[level], r.rates[decoder][of], float64(len(repeats))
			rates[level] = errorRate{sum.share + rate.share/count, sum.trials + rate.trials/count}
		}
	}
	return rates
}

// series gives a decoder's curve, and its upper bounds where it made no error.
func (c errorCurves) series(g *group, decoder string, of int) (curve, bounds figure.Series) {
	curve, bounds = figure.Series{Shape: figure.LineWithDots}, figure.Series{Shape: figure.Rings}
	rates := c.rates(g, decoder, of)
	for _, level := range slices.Sorted(maps.Keys(rates)) {
		rate := rates[level]
		interval := stats.Wilson(rate.share, rate.trials)
		switch {
		case rate.share > 0 && decoder == noDecoder:
			curve.Shape = figure.Line
			curve.Add(level, rate.share)
		case rate.share > 0:
			curve.Add(level, rate.share)
			curve.Low, curve.High = append(curve.Low, interval.Low), append(curve.High, interval.High)
		case decoder != noDecoder:
			bounds.Add(level, interval.High)
		}
	}
	return curve, bounds
}

func (c errorCurves) block(of int) page.Block {
	name, label := [...]string{"bit", "word"}[of], [...]string{"Bit error rate", "Word error rate"}[of]
	chart := figure.XY{X: c.axis, Y: figure.Axis{Label: label, Scaling: figure.Log, Format: number.Percent}}
	groups := c.groups[:min(len(c.groups), scene.SeriesColors)]
	caption := "Bands are 95% intervals for the words that were sent, around the mean of any repeats. The uncoded curve is from theory. " +
		leftOut(len(groups), len(c.groups), "curve")
	var allBounds []figure.Series
	for _, decoder := range []string{ownDecoder, bestDecoder, noDecoder} {
		// Settings that differ only in their models share the other two curves.
		shared := decoder != ownDecoder && !slices.ContainsFunc(groups, func(g *group) bool {
			return !maps.Equal(c.rates(g, decoder, of), c.rates(groups[0], decoder, of))
		})
		for _, g := range groups {
			curve, bounds := c.series(g, decoder, of)
			curve.Name, curve.Color = g.label, g.color
			if decoder != ownDecoder {
				curve.Name, curve.Color = decoder, map[string]scene.Color{bestDecoder: scene.Ink, noDecoder: scene.Muted}[decoder]
			}
			if decoder != ownDecoder && !shared {
				curve.Name += ", " + g.label
			}
			bounds.Name, bounds.Color = curve.Name+": upper bound", curve.Color
			chart.Series, allBounds = append(chart.Series, curve), append(allBounds, bounds)
			if shared {
				break
			}
		}
	}
	if slices.ContainsFunc(allBounds, func(s figure.Series) bool { return s.X != nil }) {
		caption += " A ring stands where no error was seen, at the top of that interval."
	}
	chart.Series = slices.DeleteFunc(append(chart.Series, allBounds...), func(s figure.Series) bool { return s.X == nil })
	return page.Block{
		Name: name + "-error-by-" + c.column, Title: label + " under " + c.name, Caption: caption,
		Figure: chart, CSV: namedSeriesCSV(chart, c.column, "wrong_"+name+"s"),
	}
}

// replaces reports whether a block is a sweep's plainer line of the same errors.
func (c errorCurves) replaces(b page.Block) bool {
	return slices.ContainsFunc(c.levelAxes, func(axis string) bool { return b.Name == "wrong_bits-by-"+axis || b.Name == "wrong_words-by-"+axis })
}

// answer sets the group that comes nearest to maximum likelihood beside that. It is nil if that made no error.
func (c errorCurves) answer(remark string) []page.Answer {
	type standing struct {
		label  string
		ratios [2]float64
		levels int
	}
	var standings []standing
	for _, g := range c.groups {
		found := standing{label: g.label}
		for of := range found.ratios {
			own, best := c.rates(g, ownDecoder, of), c.rates(g, bestDecoder, of)
			var ownSum, bestSum float64
			for _, level := range slices.Sorted(maps.Keys(best)) {
				ownSum, bestSum = ownSum+own[level].share, bestSum+best[level].share
			}
			found.ratios[of], found.levels = ownSum/bestSum, len(best)
		}
		if stats.Finite(found.ratios[wrongWords]) {
			standings = append(standings, found)
		}
	}
	if standings == nil {
		return nil
	}
	nearest := slices.MinFunc(standings, func(a, b standing) int { return cmp.Compare(a.ratios[wrongWords], b.ratios[wrongWords]) })
	who := "The model"
	if len(c.groups) > 1 {
		who = "The nearest, " + nearest.label + ","
	}
	detail := who + " has " + number.Times(nearest.ratios[wrongWords]) + " the wrong words of maximum likelihood and " +
		number.Times(nearest.ratios[wrongBits]) + " its wrong bits, on the same words under " + c.name + "."
	if nearest.levels > 1 {
		detail += " That is summed over " + number.Count(nearest.levels, "level") + " of noise, so the noisiest count most."
	}
	return []page.Answer{{Question: "How near is it to maximum likelihood?", Value: number.Times(nearest.ratios[wrongWords]), Detail: detail + remark}}
}

// decoding puts the curves of errors against a channel's noise first in a section.
type decoding struct{ *draft }

func (decoding) needs() []string { return []string{decodersTable} }

func (s decoding) add() error {
	section := &s.section
	var answers []page.Answer
	for _, on := range slices.Backward(channels) {
		c, err := s.errorCurves(on)
		if err != nil {
			return err
		}
		if c.groups == nil {
			continue
		}
		answers = append(c.answer(evaluation(s).seenRemark()), answers...)
		rest := slices.DeleteFunc(section.Blocks, c.replaces)
		section.Blocks = append([]page.Block{c.block(wrongBits), c.block(wrongWords)}, rest...)
	}
	if answers != nil && len(s.settings) == 1 {
		section.Answers = nil // which would be an RMSE of bits, or a mean over the levels of noise
	}
	section.Answers = append(answers, section.Answers...)
	return nil
}
