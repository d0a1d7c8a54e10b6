package prepare

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/stages/data"
)

// The two ways to read 01/02/2024.
const (
	DayFirst   = "day_first"
	MonthFirst = "month_first"
)

// A date is written in one of these ways and then, perhaps, one of the clocks. Go takes a fraction of a second anywhere.
var (
	clearDates = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", "2-Jan-2006", "2-Jan-06", "2 Jan 2006", "2 January 2006",
		"Jan 2, 2006", "January 2, 2006", "2006年1月2日", "2006-01", "Jan 2006", "January 2006"}
	dayFirstDates   = []string{"2/1/2006", "2/1/06", "2-1-2006"}
	monthFirstDates = []string{"1/2/2006", "1/2/06", "1-2-2006"}
	clocks          = []string{"", " 15:04:05", "T15:04:05Z07:00", "T15:04:05", " 15:04", "T15:04", " 15:04:05Z07:00", "T15:04Z07:00",
		"T15:04:05Z0700", " 15:04:05Z0700", " 15:04:05 Z0700", " 15:04:05Z07", " 15:04:05 UTC", " 3:04 PM", " 3:04:05 PM"}
)

// parseWith gives the labels' times up to the first that it cannot read, and whether any needed one of the unclear forms.
func parseWith(labels []string, unclear ...string) (times []time.Time, neededThem bool) {
	var layouts []string
	for _, date := range slices.Concat(clearDates, unclear) {
		for _, clock := range clocks {
			layouts = append(layouts, date+clock)
		}
	}
	for _, label := range labels {
		var parsed time.Time
		used := slices.IndexFunc(layouts, func(layout string) bool {
			var err error
			parsed, err = time.ParseInLocation(layout, label, time.UTC)
			return err == nil
		})
		if used < 0 {
			break
		}
		if layout := layouts[used]; used > 0 {
			neededThem = neededThem || slices.ContainsFunc(unclear, func(date string) bool { return strings.HasPrefix(layout, date) })
			copy(layouts[1:], layouts[:used])
			layouts[0] = layout // the next is likely the same
		}
		times = append(times, parsed)
	}
	return times, neededThem
}

// AreDates judges by the first labels.
func AreDates(labels []string) bool {
	labels = labels[:min(len(labels), 20)]
	if len(labels) == 0 || !strings.ContainsAny(labels[0], "0123456789") {
		return false
	}
	times, _ := parseWith(labels, slices.Concat(dayFirstDates, monthFirstDates)...)
	return len(times) == len(labels)
}

// A DateError reports a label of a column that is no date, or that is two.
type DateError struct {
	Column    string
	Label     int
	Text      string
	Ambiguous bool
}

func (e *DateError) Error() string {
	if e.Ambiguous {
		return fmt.Sprintf("%q can be read in two ways, and no other date shows which", e.Text)
	}
	return fmt.Sprintf("%.60q is not a date like those above it, or like 2024-12-31 23:59", e.Text)
}

// ParseDates gives the time of each of a column's labels, and the order of day and month in which it read them.
// If no order is given, the labels must show it or need none.
func ParseDates(c data.Column, order string) ([]time.Time, string, error) {
	forms := dayFirstDates
	if order == MonthFirst {
		forms = monthFirstDates
	}
	times, unclear := parseWith(c.Labels, forms...)
	if order == "" && (unclear || len(times) < len(c.Labels)) {
		order = DayFirst
		others, _ := parseWith(c.Labels, monthFirstDates...)
		if len(others) > len(times) {
			times, order = others, MonthFirst
		} else if len(others) == len(c.Labels) {
			for at := range times {
				if !times[at].Equal(others[at]) {
					return nil, "", &DateError{c.Name, at, c.Labels[at], true}
				}
			}
		}
	}
	if at := len(times); at < len(c.Labels) {
		return nil, "", &DateError{c.Name, at, c.Labels[at], false}
	}
	return times, order, nil
}

// ByRow gives each row of a column of dates a number of its time, or NaN.
func ByRow(c data.Column, times []time.Time, number func(time.Time) float64) []float64 {
	values := append(make([]float64, 0, len(times)+1), math.NaN())
	for _, t := range times {
		values = append(values, number(t))
	}
	return byCode(c.Codes, values)
}

const secondsInDay = 86_400

// Seconds counts from 1970 in UTC.
func Seconds(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

// Days counts from 1970 by a time's own clock, so that a day begins at its midnight.
func Days(t time.Time) float64 {
	_, offset := t.Zone()
	return (Seconds(t) + float64(offset)) / secondsInDay
}

// Date writes what [Days] has counted, with the time of day unless that is midnight.
func Date(days float64) string {
	t := time.Unix(int64(math.Round(days*secondsInDay)), 0).UTC()
	return strings.TrimSuffix(t.Format(time.DateTime), " 00:00:00")
}

// Calendar gives the steps that turn a column of dates into inputs, and the names of those: the trend, and each
// cycle that the dates cover and resolve.
func Calendar(column string, times []time.Time) (steps []data.Step, inputs []string) {
	days := make([]float64, len(times))
	for i, t := range times {
		days[i] = Days(t)
	}
	slices.Sort(days)
	days = slices.Compact(days)
	add := func(part, formula string) string {
		steps = append(steps, data.Step{Name: column + " (" + part + ")", Formula: formula})
		return steps[len(steps)-1].Name
	}
	trend := add("trend", "")
	steps[0].Days, inputs = column, []string{trend}
	if len(days) < 2 {
		return steps, inputs
	}
	span, gap := days[len(days)-1]-days[0], usualGap(gapsOf(days))
	waves := func(cycle string, length float64) {
		// Two harmonics give a cycle a shape; a network can bend them further.
		for harmonic := 1; harmonic <= 2 && float64(2*harmonic)*gap < 0.99*length; harmonic++ {
			for _, wave := range []string{"sin", "cos"} {
				formula := fmt.Sprintf("Math.%s(%d * Math.PI * (%s / %v %% 1))", wave, 2*harmonic, Reference(trend), length)
				inputs = append(inputs, add(fmt.Sprintf("%s, %s %d", cycle, wave, harmonic), formula))
			}
		}
	}
	if span >= 2 && slices.ContainsFunc(days, func(day float64) bool { return math.Abs(math.Remainder(day-days[0], 1)) > 0.05 }) {
		gap = min(gap, 1.0/24) // times that are far apart still fall on all hours
		waves("time of day", 1)
	}
	if span >= 14 && gap < 7 {
		number := Reference(add("days since Monday", fmt.Sprintf("((Math.floor(%s) + 3) %% 7 + 7) %% 7", Reference(trend))))
		formula := ""
		for day := range 7 {
			formula += fmt.Sprintf("%s == %d ? '%s' : ", number, day, time.Weekday((day+1)%7))
		}
		inputs = append(inputs, add("day of week", formula+"''"))
	}
	// The latest rows are often held out, and those that remain should still cover a year.
	const year = 365.2425
	if span >= 1.5*year {
		waves("season", year)
	}
	return steps, inputs
}
