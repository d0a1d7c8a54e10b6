package dataset

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/prepare"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// This file says how a table's rows hang together for splitting.

func (t *table) split(rows data.Rows) (split data.Split, err error) {
	for _, f := range []*field{t.group, t.time} {
		if f != nil && f.missing > 0 {
			return split, t.fault(0, f, fmt.Sprintf("it has no value in %s, which thus cannot be placed in the split", data.Count(f.missing, "row")))
		}
	}
	split.Cores, split.Keys = t.cores, t.keyColumns()
	switch {
	case t.splitsByGroup():
		groups := t.group.AsCategories()
		split.Groups, split.Keys = slices.Clone(groups.Codes), []data.Column{groups}
	case t.time != nil:
		split.Times, err = t.times(t.time)
	case t.keys.inFileOrder() || t.keys.isSeries():
		split.Times = rowNumbers(rows.Len())
	case t.keys.Shuffle == nil && t.keys.holdsOutShares():
		split.Times = t.noticeSeries(rows)
	}
	return split, err
}

// splitsByGroup is false where the groups are series that are split in time.
func (t *table) splitsByGroup() bool { return t.group != nil && t.time == nil && !t.keys.inFileOrder() }

// keyColumns are the same whichever columns the recipe uses, so that stages which differ in those share their test
// rows. Names and ids are not among them, since a long table does not keep those.
func (t *table) keyColumns() (keys []data.Column) {
	for _, f := range t.fields[:min(len(t.reader.Names), data.KeyColumns)] {
		if !f.Abandoned && len(f.Labels) <= sheet.MaxCategories && !f.isUnique() {
			keys = append(keys, f.Column.Column)
		}
	}
	return keys
}

// What it takes to call a table a series.
const (
	// seriesCorrelation is where a neighbour in the training rows starts to predict a row better than the mean does.
	seriesCorrelation = 0.5
	// With leastSeriesRows, chance reaches that correlation less than once in 5,000 tables.
	leastSeriesRows = 50
	mostJudgedRows  = 20_000
)

// noticeSeries gives the rows' times if a column of dates shows them to be a series, and else nil. Rows that only
// resemble their neighbours may be sorted by something else than time, so those get a note.
func (t *table) noticeSeries(rows data.Rows) []float64 {
	if rows.Len() < leastSeriesRows {
		return nil
	}
	for _, f := range t.fields {
		if f.use == ignored || f.use == asTarget || len(f.Labels) == 0 || !prepare.AreDates(f.Labels) {
			continue
		}
		if times := t.timesIfKnown(f, rows.Len()); times != nil && persistence(rows, inOrderOf(times)) > seriesCorrelation {
			t.notes = append(t.notes, fmt.Sprintf("the target follows the time in %q, so the latest rows are held out; to split at random, set shuffle = true", f.Name))
			return times
		}
	}
	if persistence(rows, inOrderOf(rowNumbers(min(rows.Len(), mostJudgedRows)))) > seriesCorrelation && !isSorted(rows.Targets[0]) {
		t.notes = append(t.notes, "neighbouring rows have similar targets, as in a series, and a random split then gives too low an error for later rows; "+
			"if the rows are in time order, set shuffle = false or name the column in time; if they are repeats of one sample, name its column in group; else set shuffle = true")
	}
	return nil
}

// timesIfKnown is nil for dates that are missing or in doubt. Of too many dates only the first are kept, which
// can still show that the file is in order.
func (t *table) timesIfKnown(f *field, rows int) []float64 {
	if !f.Abandoned {
		if f.missing > 0 {
			return nil
		}
		times, _ := t.times(f)
		return times
	}
	for _, order := range []string{prepare.DayFirst, prepare.MonthFirst} {
		if first, _, err := prepare.ParseDates(f.Column.Column, order); err == nil && slices.IsSortedFunc(first, time.Time.Compare) {
			return rowNumbers(rows)
		}
	}
	return nil
}

func inOrderOf(times []float64) []int {
	order := make([]int, len(times))
	for row := range order {
		order[row] = row
	}
	if !slices.IsSorted(times) {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(times[a], times[b]) })
	}
	return order
}

// persistence is the correlation of the first target between successive rows: 1 less the ratio of how far those
// lie apart to how far any two do. Repeats of one measurement are no successive rows.
func persistence(rows data.Rows, order []int) float64 {
	order = order[:min(len(order), mostJudgedRows)]
	rows = rows.Select(order)
	target, prints := rows.Targets[0], data.Fingerprints(rows.Inputs, 1)
	meanGap := func(lags ...int) float64 {
		sum, pairs := 0.0, 0.0
		for _, lag := range lags {
			for a := range order {
				b := (a + lag) % len(order)
				if prints[a] == prints[b] {
					continue
				}
				pairs++
				if target.Categorical && target.Codes[a] != target.Codes[b] {
					sum++
				} else if !target.Categorical {
					sum += float64((target.Numbers[a] - target.Numbers[b]) * (target.Numbers[a] - target.Numbers[b]))
				}
			}
		}
		return sum / pairs
	}
	n := len(order)
	return 1 - meanGap(1)/meanGap(n/7, n/5, n/3, n/2)
}

// isSorted reports whether a column only rises or only falls, or has each of its classes in one run.
func isSorted(c data.Column) bool {
	falling := func(a, b float64) int { return cmp.Compare(b, a) }
	if c.Categorical {
		return len(slices.Compact(slices.Clone(c.Codes))) <= len(c.Labels)
	}
	return slices.IsSorted(c.Numbers) || slices.IsSortedFunc(c.Numbers, falling)
}

// lastValues gives each row the target of the one before it in time. It is nil unless the rows are a single series of numbers.
func lastValues(rows data.Rows, times []float64) []float64 {
	if times == nil || len(rows.Targets) > 1 || rows.Targets[0].Categorical {
		return nil
	}
	order, last := inOrderOf(times), make([]float64, len(times))
	last[order[0]] = math.NaN()
	for i, before := range order[:len(order)-1] {
		if times[order[i+1]] == times[before] {
			return nil
		}
		last[order[i+1]] = rows.Targets[0].Numbers[before]
	}
	return last
}

// checkGroups refuses a second file that has rows of a group which the files before it have too.
func (t *table) checkGroups(other *table) error {
	groups := other.group
	if t.groupsMet == nil {
		t.groupsMet = t.group.AsCategories().Labels
	}
	for i, at := range (data.Field{Categories: t.groupsMet}).Places(groups.Labels)[1:] {
		if at != data.Unseen {
			return other.fault(groups.Lines[i], groups, fmt.Sprintf("the group %.60q also has rows in an earlier file, so it would be on both sides of the split: "+
				"give each group to one file, or join the files and hold out a share", groups.Labels[i]))
		}
	}
	t.groupsMet = slices.Concat(t.groupsMet, groups.Labels)
	return nil
}
