package rank

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// The questions that a report answers. Result stands for WhatWon where nothing competes.
const (
	WhatWon   = "What won"
	Result    = "Result"
	ByHowMuch = "By how much"
	HowSure   = "How sure"
)

// fewestPairs is how many it takes for a sign test to reach stats.Level.
const fewestPairs = 6

// mostNamed bounds the list of the settings that tie.
const mostNamed = 4

// Answers says what won, by how much and how sure that is.
func (r Ranking) Answers() []page.Answer {
	switch winner := r.Winner(); {
	case len(r.Standings) == 1:
		return []page.Answer{r.result(), r.precision()}
	case !stats.Finite(winner.Value):
		return []page.Answer{{Question: WhatWon, Value: "Nothing", Detail: r.Label + ": no setting has a " + string(r.Summary) + ", as too many runs " + r.Text(r.Worst()) + "."}}
	}
	return []page.Answer{r.whatWon(), r.margin(), r.certainty()}
}

// basis says what a standing's figure was made from.
func (r Ranking) basis(s Standing) string {
	if len(s.Runs) == 1 {
		return "in one run"
	}
	if r.Summary == metric.Share {
		return "over " + number.Count(len(s.Runs), r.Repeat)
	}
	return "as the " + string(r.Summary) + " of " + number.Count(len(s.Runs), r.Repeat)
}

// CloseCall is the difference in an information criterion below which the data hardly tell two models apart.
const CloseCall = 2

// slightShare is the least lead that counts as a win, as a share of the figure. A smaller one hardly shows in three digits.
const slightShare = 1e-3

// slight reports whether two figures are too close for the difference to matter.
func (m Measure) slight(a, b float64) bool {
	gap, size := math.Abs(a-b), math.Abs(a)
	if slices.Contains([]string{"aic", "bic", "ebic"}, m.Name) {
		return gap < CloseCall || a == b
	}
	if m.Goal == metric.Max && a <= 1 { // near a perfect score, what is left counts
		size = min(size, 1-a)
	}
	return gap < slightShare*size || number.Alike(a, b)
}

// Level counts the standings that have the winner's figure.
func (r Ranking) Level() int { return r.leading(number.Alike) }

// Tied counts those that have it in effect.
func (r Ranking) Tied() int { return r.leading(r.slight) }

func (r Ranking) leading(near func(best, other float64) bool) int {
	behind := slices.IndexFunc(r.Standings, func(s Standing) bool { return !near(r.Winner().Value, s.Value) })
	if behind < 0 {
		return len(r.Standings)
	}
	return behind
}

func (r Ranking) whatWon() page.Answer {
	winner := r.Winner()
	figure := fmt.Sprintf("%s: %s %s", r.Label, r.Text(winner.Value), r.basis(winner))
	answer := page.Answer{Question: WhatWon, Value: winner.Label, Detail: figure + ", the best of " + number.Count(len(r.Standings), "setting") + "."}
	switch level, tied := r.Level(), r.Tied(); {
	case tied > level:
		answer.Value = "In effect a tie"
		answer.Detail = fmt.Sprintf("%s, for %s. That is too close to %s to call it a win.", figure, names(r.Standings[:level]), names(r.Standings[level:tied]))
	case level > 1:
		answer.Value = "A tie of " + number.Count(level, "setting")
		answer.Detail = figure + ", for " + names(r.Standings[:level]) + "."
	}
	return answer
}

func names(standings []Standing) string {
	named := len(standings)
	if named > mostNamed {
		named = mostNamed - 1 // the count takes the room of a name
	}
	var names []string
	for _, s := range standings[:named] {
		names = append(names, s.Name())
	}
	if len(standings) > named {
		names = append(names, number.Short(float64(len(standings)-named))+" more")
	}
	return number.List(names)
}

func (r Ranking) margin() page.Answer {
	level := r.Level()
	if level == len(r.Standings) {
		return page.Answer{Question: ByHowMuch, Value: "No difference", Detail: "Every setting has the same " + string(r.Summary) + "."}
	}
	winner, next, last := r.Winner(), r.Standings[level], r.Standings[len(r.Standings)-1]
	if !stats.Finite(next.Value) {
		return page.Answer{Question: ByHowMuch, Value: "The others " + r.Text(r.Worst()), Detail: "The next best, " + r.shortfall(next) + "."}
	}
	detail := fmt.Sprintf("%s against %s for the next best, %s.", r.Text(winner.Value), r.Text(next.Value), next.Name())
	switch {
	case last.Index == next.Index:
	case stats.Finite(last.Value):
		detail += fmt.Sprintf(" Last is %s, at %s.", last.Name(), r.Text(last.Value))
	default:
		detail += " The last, " + r.shortfall(last) + "."
	}
	gap := r.Gap(winner.Value, next.Value)
	if r.Tied() > level {
		gap = "Only " + gap
	}
	return page.Answer{Question: ByHowMuch, Value: gap, Detail: detail}
}

// shortfall says why a standing has no figure.
func (r Ranking) shortfall(s Standing) string {
	if len(s.Runs) == 0 {
		return s.Name() + ", did not measure it"
	}
	return fmt.Sprintf("%s, %s in %d of %s", s.Name(), r.Text(r.Worst()), len(s.Runs)-len(s.Runs.Finite()), number.Count(len(s.Runs), "run"))
}

// Gap says how a value stands to another: 12× lower, 8% higher, 45 points higher.
func (m Measure) Gap(value, other float64) string {
	low, high, way := value, other, " "+cmp.Or(m.Less, "lower")
	if value > other {
		low, high, way = other, value, " "+cmp.Or(m.More, "higher")
	}
	switch {
	case !stats.Finite(value - other):
		return number.Absent
	case number.Alike(value, other):
		return "No difference"
	case m.Axis().Unit() == "%" && (m.Goal == metric.Max || low == 0 || high < 2*low):
		return points(high-low) + way
	case m.Additive || low <= 0:
		return m.Format(high-low) + way
	case high >= 2*low:
		return number.Times(high/low) + way
	}
	return number.Digits(100*(high-low)/other, 2) + "%" + way
}

// doubt is the lower the more surely the winner is ahead.
func (d Duel) doubt() float64 {
	if d.Losses > d.Wins {
		return 2 - d.P
	}
	return d.P
}

// certainty goes by the duel that says least for the winner, who is clear only by winning even that one.
func (r Ranking) certainty() page.Answer {
	var duels []Duel
	beaten := 0
	for _, rival := range r.Standings[1:] {
		duel := r.Duel(rival)
		if duel.Count() <= 1 {
			return r.unrepeated("Without paired runs against " + rival.Name() + ", a better setting cannot be told from a luckier one.")
		}
		if duels = append(duels, duel); duel.doubt() <= stats.Level {
			beaten++
		}
	}
	closest := slices.MaxFunc(duels, func(a, b Duel) int { return cmp.Compare(a.doubt(), b.doubt()) })
	ahead := "Ahead"
	if r.Tied() > 1 { // the first answer names no winner
		ahead = r.Winner().Name() + " is ahead"
	}
	record := fmt.Sprintf("%s of %s in %d of %s", ahead, closest.Rival.Name(), closest.Wins, number.Count(closest.Count(), r.Repeat))
	if closest.Ties > 0 {
		record += fmt.Sprintf(" and behind in %d", closest.Losses)
	}
	test := " (" + r.Test() + ", " + number.P(closest.P) + ")."
	answer := page.Answer{Question: HowSure, Value: "Not settled", Detail: record + ", which chance could do" + test}
	switch {
	case closest.Ties == closest.Count():
		answer.Detail = fmt.Sprintf("%s is level with %s in all %s.", r.Winner().Name(), closest.Rival.Name(), number.Count(closest.Count(), r.Repeat))
	case beaten == len(duels) && beaten > 1:
		answer.Value, answer.Detail = "Clear", record+test+" No rival comes closer."
	case beaten == len(duels):
		answer.Value, answer.Detail = "Clear", record+test
	case closest.Count() < fewestPairs && r.Folds == 0:
		answer.Detail = fmt.Sprintf("%s. It takes at least %s to rule out chance.", record, number.Count(fewestPairs, r.Repeat))
	case beaten > 0:
		answer.Detail += fmt.Sprintf(" Clearly ahead of %s of the %s.", number.Short(float64(beaten)), number.Count(len(duels), "rival"))
	}
	if beaten == len(duels) && r.Tied() > r.Level() {
		answer.Value = "Clear, but slight"
	}
	return answer
}

func (r Ranking) unrepeated(why string) page.Answer {
	return page.Answer{Question: HowSure, Value: "Unknown", Detail: why + " " + r.Advice}
}

func (r Ranking) result() page.Answer {
	only := r.Winner()
	return page.Answer{Question: Result, Value: r.Label + ": " + r.Text(only.Value), Detail: "Measured " + r.basis(only) + "."}
}

func (r Ranking) precision() page.Answer {
	only := r.Winner()
	switch {
	case len(only.Runs) <= 1:
		return r.unrepeated("One run says nothing of how much another would differ.")
	case only.Interval.Known():
		return page.Answer{Question: HowSure, Value: r.Span(only.Interval), Detail: "The 95% interval of the " + string(r.Summary) + "."}
	}
	return page.Answer{Question: HowSure, Value: r.Span(only.Runs.Range()), Detail: "The range of the runs, which give no 95% interval."}
}

// Span writes an interval.
func (m Measure) Span(i stats.Interval) string {
	low, high := m.Text(i.Low), m.Text(i.High)
	if low == high {
		return low
	}
	if space := strings.IndexFunc(high, unicode.IsSpace); space >= 0 {
		low = strings.TrimSuffix(low, high[space:])
	}
	return low + " to " + high
}

// Difference summarises a rival's distances from the winner, and gives the measure that they are in.
func (r Ranking) Difference(d Duel) (Estimate, Measure) {
	m := r.Measure
	shares := m.Axis().Unit() == "%"
	if shares {
		m.Format = points
	}
	if m.Summary == metric.Share {
		m.Summary = metric.Mean
	}
	m.Format = number.Signed(m.Format)
	m.signed = true
	e := m.Estimate(d.Differences)
	if shares && stats.Finite(e.Interval.Low) && stats.Finite(e.Interval.High) {
		e.Interval = stats.Interval{Low: max(e.Interval.Low, -1), High: min(e.Interval.High, 1)}
	}
	return e, m
}

func points(share float64) string {
	text := number.Short(100 * share)
	if strings.TrimPrefix(text, "−") == "1" {
		return text + " point"
	}
	return text + " points"
}
