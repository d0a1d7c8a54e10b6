package dataset

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/stages/sheet"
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

// parseDates gives the labels' times in microseconds, up to the first that it cannot read.
func parseDates(labels []string, dates ...[]string) []float64 {
	var layouts []string
	for _, date := range slices.Concat(dates...) {
		for _, clock := range clocks {
			layouts = append(layouts, date+clock)
		}
	}
	times := make([]float64, 0, len(labels))
	for _, label := range labels {
		var parsed time.Time
		used := slices.IndexFunc(layouts, func(layout string) bool {
			var err error
			parsed, err = time.Parse(layout, label)
			return err == nil
		})
		if used < 0 {
			break
		}
		layouts[0], layouts[used] = layouts[used], layouts[0] // the next is likely the same
		times = append(times, float64(parsed.UnixMicro()))
	}
	return times
}

// areDates judges by the first labels.
func areDates(labels []string) bool {
	labels = labels[:min(len(labels), 20)]
	return strings.ContainsAny(labels[0], "0123456789") && len(parseDates(labels, clearDates, dayFirstDates, monthFirstDates)) == len(labels)
}

// times gives each row a number that rises with its time.
func (t *table) times(f *field) ([]float64, error) {
	if !f.Categorical {
		return slices.Clone(f.Numbers), nil
	}
	var dayFirst, monthFirst []float64
	if t.keys.Dates != "month_first" {
		dayFirst = parseDates(f.Labels, clearDates, dayFirstDates)
	}
	if t.keys.Dates != "day_first" {
		monthFirst = parseDates(f.Labels, clearDates, monthFirstDates)
	}
	byLabel := dayFirst
	if len(monthFirst) > len(dayFirst) {
		byLabel = monthFirst
	}
	if at := len(byLabel); at < len(f.Labels) {
		return nil, t.reader.Fault(f.Lines[at], f.index, fmt.Sprintf("%.60q is not a date like those above it, or like 2024-12-31 23:59", f.Labels[at]))
	}
	for at := range min(len(dayFirst), len(monthFirst)) {
		if len(dayFirst) == len(monthFirst) && dayFirst[at] != monthFirst[at] {
			return nil, t.reader.Fault(f.Lines[at], f.index, fmt.Sprintf("%q can be read in two ways, and no other date shows which", f.Labels[at]),
				sheet.Fix{If: "the day comes first", Key: "dates", Value: "day_first"}, sheet.Fix{If: "the month does", Key: "dates", Value: "month_first"})
		}
	}
	times := make([]float64, f.Len())
	for row, code := range f.Codes {
		times[row] = byLabel[code]
	}
	return times, nil
}
