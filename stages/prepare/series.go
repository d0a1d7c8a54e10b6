package prepare

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/ngpipe/ngpipe/stages/data"
)

// A unit is a way to count time.
type unit struct {
	count func(time.Time) float64
	after func(t time.Time, n float64) time.Time
	// cycles are the lengths after which much repeats itself, the weightiest first.
	cycles []float64
}

const numbered = "number"

var units = map[string]unit{
	numbered: {},
	"second": {Seconds, func(t time.Time, n float64) time.Time {
		return t.Add(time.Duration(n * float64(time.Second))).Round(time.Microsecond)
	}, []float64{secondsInDay, 7 * secondsInDay}},
	"day":     {Days, func(t time.Time, n float64) time.Time { return t.AddDate(0, 0, int(math.Round(n))) }, []float64{7, 14, 364}},
	"weekday": {weekdays, afterWeekdays, []float64{5, 10}},
	"month":   {func(t time.Time) float64 { return float64(12*t.Year() + int(t.Month())) }, afterMonths, []float64{12}},
}

// weekdays leaves out Saturdays and Sundays, which lie between two steps.
func weekdays(t time.Time) float64 {
	sinceMonday := math.Floor(Days(t)) + 3
	weeks := math.Floor(sinceMonday / 7)
	day := sinceMonday - float64(7*weeks)
	return float64(5*weeks) + min(day, 4) + max(day-4, 0)/3
}

func isWeekend(t time.Time) bool { return t.Weekday() == time.Saturday || t.Weekday() == time.Sunday }

func afterWeekdays(t time.Time, n float64) time.Time {
	for n > 0 {
		t = t.AddDate(0, 0, 1)
		n -= truth(!isWeekend(t))
	}
	return t
}

func endsMonth(t time.Time) bool { return t.AddDate(0, 0, 1).Day() == 1 }

func afterMonths(t time.Time, n float64) time.Time {
	first := t.AddDate(0, int(n), 1-t.Day())
	last := first.AddDate(0, 1, -1)
	if endsMonth(t) || t.Day() > last.Day() {
		return last
	}
	return first.AddDate(0, 0, t.Day()-1)
}

// unitOf takes the largest unit in which all times are whole.
func unitOf(times []time.Time) string {
	all := func(holds func(time.Time) bool) bool {
		return !slices.ContainsFunc(times, func(t time.Time) bool { return !holds(t) })
	}
	const daysToSeeWeekends = 10
	switch first := times[0]; {
	case !all(func(t time.Time) bool { return math.Abs(math.Remainder(Days(t)-Days(first), 1)) < 1e-9 }):
		return "second"
	case all(endsMonth) || all(func(t time.Time) bool { return t.Day() == first.Day() }):
		return "month"
	case len(times) >= daysToSeeWeekends && !slices.ContainsFunc(times, isWeekend) && !all(func(t time.Time) bool { return t.Weekday() == first.Weekday() }):
		return "weekday"
	}
	return "day"
}

func gapsOf(rising []float64) (gaps []float64) {
	for i := 1; i < len(rising); i++ {
		gaps = append(gaps, rising[i]-rising[i-1])
	}
	return gaps
}

// usualGap is the commonest gap or, where times are too uneven to have one, the median.
func usualGap(gaps []float64) float64 {
	slices.Sort(gaps)
	usual, most := gaps[len(gaps)/2], len(gaps)/4
	for from, to := 0, 0; from < len(gaps); from = to {
		for to < len(gaps) && gaps[to] == gaps[from] {
			to++
		}
		if to-from > most {
			usual, most = gaps[from], to-from
		}
	}
	return usual
}

// A Timeline is some rows in the order of their series and their times.
type Timeline struct {
	data.Series
	order  []int32
	counts []float64 // each row's time in the unit
	groups []int32   // each row's, or nil
	dates  []time.Time
	time   data.Column
}

// A TwiceError reports two rows of one series and one time.
type TwiceError struct{ Time, Group string }

func (e *TwiceError) Error() string {
	if e.Group != "" {
		return fmt.Sprintf("two rows of the group %.60q have the time %s, but a series has one row for each time", e.Group, e.Time)
	}
	return fmt.Sprintf("two rows have the time %s, but a series has one row for each time", e.Time)
}

// NewTimeline orders the rows of some columns, among which are the series's own. If the series has no unit yet, it
// gets the one that the rows show. Dates is the order of day and month.
func NewTimeline(series data.Series, columns map[string]data.Column, rows int, dates string) (*Timeline, error) {
	l := &Timeline{Series: series, order: make([]int32, rows), time: columns[series.Time]}
	group := columns[series.Group].AsCategories()
	l.groups = group.Codes
	for _, c := range []data.Column{l.time, group} {
		for row := range c.Len() {
			if c.IsMissing(row) {
				return nil, fmt.Errorf("%q has no value in row %d, which thus has no place in the series", c.Name, row+1)
			}
		}
	}
	if err := l.count(rows, dates); err != nil {
		return nil, err
	}
	for row := range l.order {
		l.order[row] = int32(row)
	}
	compare := func(a, b int32) int {
		return cmp.Or(cmp.Compare(l.group(a), l.group(b)), cmp.Compare(l.counts[a], l.counts[b]))
	}
	slices.SortFunc(l.order, compare)
	var gaps []float64
	for i := 1; i < rows; i++ {
		before, row := l.order[i-1], l.order[i]
		if compare(before, row) == 0 {
			twice := &TwiceError{Time: l.time.Text(int(row))}
			if series.Group != "" {
				twice.Group = group.Text(int(row))
			}
			return nil, twice
		}
		if series.Step == 0 && l.group(before) == l.group(row) {
			gaps = append(gaps, l.counts[row]-l.counts[before])
		}
	}
	if series.Step == 0 {
		l.Step = 1
		if gaps != nil && series.Time != "" {
			l.Step = usualGap(gaps)
		}
	}
	return l, nil
}

func (l *Timeline) count(rows int, order string) (err error) {
	switch {
	case l.Time == "":
		l.Unit, l.counts = numbered, make([]float64, rows)
		met := map[int32]float64{}
		for row := range l.counts {
			met[l.group(int32(row))]++
			l.counts[row] = met[l.group(int32(row))]
		}
	case l.Unit == numbered || l.Unit == "" && !l.time.Categorical:
		l.time, err = AsNumbers(l.time)
		l.Unit, l.counts = numbered, l.time.Numbers
	default:
		l.time = l.time.AsCategories()
		if l.dates, _, err = ParseDates(l.time, order); err != nil {
			return err
		}
		if l.Unit == "" {
			l.Unit = unitOf(l.dates)
		}
		l.counts = ByRow(l.time, l.dates, units[l.Unit].count)
	}
	return err
}

func (l *Timeline) group(row int32) int32 {
	if len(l.groups) == 0 {
		return 0
	}
	return l.groups[row]
}

// Without is the timeline of the rows that remain when some are removed. They leave gaps.
func (l *Timeline) Without(drop []bool) *Timeline {
	kept, places := &Timeline{Series: l.Series}, make([]int32, len(drop))
	for row, dropped := range drop {
		places[row] = int32(len(kept.counts))
		if !dropped {
			kept.counts, kept.groups = append(kept.counts, l.counts[row]), append(kept.groups, l.group(int32(row)))
		}
	}
	for _, row := range l.order {
		if !drop[row] {
			kept.order = append(kept.order, places[row])
		}
	}
	return kept
}

// slack is the share of a step by which a logger's clock may be off.
const slack = 0.1

// StepsBetween is how many steps a row lies after another of its series.
func (l *Timeline) StepsBetween(from, to int32) float64 {
	return (l.counts[to] - l.counts[from]) / l.Step
}

// Earlier gives for each row the one that lies some steps before it in its series, or -1 if there is none at that time.
func (l *Timeline) Earlier(back int) []int32 {
	earlier, at := make([]int32, len(l.order)), 0
	for _, row := range l.order {
		for l.group(l.order[at]) != l.group(row) || l.StepsBetween(l.order[at], row) > float64(back)+slack {
			at++
		}
		earlier[row] = -1
		if l.StepsBetween(l.order[at], row) >= float64(back)-slack {
			earlier[row] = l.order[at]
		}
	}
	return earlier
}

// Shifted has the values of other rows, and a missing one for -1.
func Shifted(c data.Column, rows []int32) data.Column {
	shifted := data.Column{Name: c.Name, Categorical: c.Categorical, Labels: slices.Clone(c.Labels)}
	if c.Categorical {
		shifted.Codes = Pick(c.Codes, rows, data.Missing)
	} else {
		shifted.Numbers = Pick(c.Numbers, rows, math.NaN())
	}
	return shifted
}

// Pick gives the values of some rows, and a missing one for -1.
func Pick[T any](values []T, rows []int32, missing T) []T {
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = missing
		if row >= 0 {
			picked[i] = values[row]
		}
	}
	return picked
}

// What UsualBacks takes.
const (
	recentValues = 12
	// leastKept is the share of the rows that have a latest value which must also have all others.
	leastKept = 0.75
	// rowsPerLag keeps a short series from having more inputs than it can fit.
	rowsPerLag = 12
)

// UsualBacks chooses how many steps back a forecast looks: at the latest values that it may know and at those a
// cycle ago, as far as most rows have them.
func (l *Timeline) UsualBacks(target data.Column, horizon int) (backs []int) {
	wishes := []int{horizon, horizon + 1}
	for _, cycle := range units[l.Unit].cycles {
		if steps := int(math.Round(cycle / l.Step)); steps > 1 {
			// The value a cycle before the latest one shows how the level has moved since.
			wishes = append(wishes, (horizon+steps-1)/steps*steps, horizon+steps)
		}
	}
	for back := range recentValues {
		wishes = append(wishes, horizon+back)
	}
	whole, usable := slices.Repeat([]bool{true}, len(l.order)), 0
	for _, back := range wishes {
		if slices.Contains(backs, back) || len(backs) > usable/rowsPerLag {
			continue
		}
		with, count := slices.Clone(whole), 0
		for row, earlier := range l.Earlier(back) {
			with[row] = with[row] && earlier >= 0 && !target.IsMissing(int(earlier))
			count += int(truth(with[row]))
		}
		if backs == nil {
			usable = count
		}
		if float64(count) >= leastKept*float64(usable) {
			backs, whole = append(backs, back), with
		}
	}
	slices.Sort(backs)
	return backs
}

// Pace says how long a step is, as in "7 days".
func (l *Timeline) Pace() string {
	step, name := l.Step, l.Unit
	switch {
	case l.Time == "":
		return "1 row"
	case name == numbered:
		return fmt.Sprintf("%.6g", step)
	case name == "second" && math.Mod(step, 3600) == 0:
		step, name = step/3600, "hour"
	case name == "second" && math.Mod(step, 60) == 0:
		step, name = step/60, "minute"
	}
	if step != 1 {
		name += "s"
	}
	return fmt.Sprintf("%.6g %s", step, name)
}

// All gives the rows of each series in turn, in order.
func (l *Timeline) All() iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		for from, to := 0, 0; from < len(l.order); from = to {
			for to < len(l.order) && l.group(l.order[to]) == l.group(l.order[from]) {
				to++
			}
			if !yield(l.order[from:to]) {
				return
			}
		}
	}
}

// Latest lists, for each series, some rows up to its last known target, and all after it.
func (l *Timeline) Latest(count int, target data.Column) (rows []int) {
	for series := range l.All() {
		known := len(series)
		for known > 0 && target.IsMissing(int(series[known-1])) {
			known--
		}
		for _, row := range series[max(0, known-count):] {
			rows = append(rows, int(row))
		}
	}
	return rows
}

// TimeAfter writes the time that lies some steps after a row's.
func (l *Timeline) TimeAfter(row, steps int) string {
	if l.Unit == numbered {
		return fmt.Sprintf("%.15g", l.counts[row]+float64(float64(steps)*l.Step))
	}
	t := units[l.Unit].after(l.dates[l.time.Codes[row]], float64(steps)*l.Step)
	switch _, offset := t.Zone(); {
	case offset != 0:
		return t.Format(time.RFC3339Nano)
	case l.Unit != "second" && t.Unix()%secondsInDay == 0:
		return t.Format(time.DateOnly)
	}
	return t.Format("2006-01-02 15:04:05.999999")
}
