package data

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
)

// A Split says which rows to hold out of training. Without Groups or Times it draws them at random, each class in
// proportion, and keeps the repeats of one measurement together. The test rows do not depend on Validation or Folds.
type Split struct {
	Validation, Test float64   // shares of all rows
	Folds, Fold      int       // in place of Validation: the Fold-th of Folds parts, from 1
	Groups           []int32   // each row's group, counted from 0; a group stays together
	Times            []float64 // each row's time; later rows are held out, and equal times stay together
	// Keys are the columns whose values decide where a row goes; by default the rows' own. With Groups, they are the groups' column.
	Keys  []Column
	Cores int // that may be used
}

// A role is the set that a row goes to.
type role uint8

const (
	forTraining role = iota
	forValidation
	forTest
	unused // later than a fold in time
)

// A splitter divides the rows that are still for training. It reorders the pool as it likes.
type splitter interface {
	hold(pool []int32, count int, as role) (held []int32)
	fold(pool []int32, fold, folds int) (held, unused []int32)
}

// Apply moves training rows to the validation and test rows. It reorders them in their own memory.
func (s Split) Apply(d *Dataset, random *rand.Rand) error {
	u := s.units(d.Train)
	d.Train.Origin = u.origin(s)
	if s.Validation == 0 && s.Test == 0 && s.Folds == 0 {
		return nil
	}
	n := d.Train.Len()
	by, roles := s.splitter(d.Train, u, random), make([]role, n)
	assign := func(rows []int32, to role) {
		for _, row := range rows {
			roles[row] = to
		}
	}
	pool := make([]int32, 0, n)
	for _, set := range []struct {
		key   string
		share float64
		role  role
	}{{"test", s.Test, forTest}, {"validation", s.Validation, forValidation}} {
		if set.share == 0 {
			continue
		}
		pool = appendRows(pool[:0], roles, forTraining)
		held := by.hold(pool, max(1, int(math.Round(set.share*float64(n)))), set.role)
		if len(held) == 0 || len(held) == len(pool) {
			return fmt.Errorf("%s too few to hold out %s = %g and still train%s: lower it, or set %s = 0",
				s.supply(n), set.key, set.share, s.condition(d.Train), set.key)
		}
		assign(held, set.role)
	}
	if s.Folds > 0 {
		pool = appendRows(pool[:0], roles, forTraining)
		held, later := by.fold(pool, s.Fold-1, s.Folds)
		if len(held) == 0 || len(held)+len(later) == len(pool) {
			return fmt.Errorf("%s too few to make folds = %d and still train%s: lower it", s.supply(n), s.Folds, s.condition(d.Train))
		}
		assign(held, forValidation)
		assign(later, unused)
	}
	d.divide(roles, s.Cores)
	return nil
}

func (s Split) splitter(rows Rows, u units, random *rand.Rand) splitter {
	if s.Times != nil {
		return byTime(s.Times)
	}
	b := &byChance{units: u, order: u.shuffled(random.Uint64()), classes: classesOf(rows), strata: classesOf(rows)}
	if s.Groups != nil {
		b.strata = classes{count: 1}
	}
	return b
}

func (s Split) supply(rows int) string {
	switch {
	case s.Times != nil:
		return fmt.Sprintf("the distinct times (%d) are", len(slices.Compact(slices.Sorted(slices.Values(s.Times)))))
	case s.Groups != nil:
		return fmt.Sprintf("the groups (%d) are", slices.Max(s.Groups)+1)
	}
	return fmt.Sprintf("the rows (%d) are", rows)
}

func (s Split) condition(rows Rows) string {
	if target := rows.Targets[0]; target.Categorical && s.Times == nil {
		return fmt.Sprintf(" on each of the %d classes of %q", len(target.Labels), target.Name)
	}
	return ""
}

func appendRows(rows []int32, roles []role, wanted role) []int32 {
	for row, r := range roles {
		if r == wanted {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// maxMovers cores fill the memory bus, and each needs a column of scratch.
const maxMovers = 4

// divide sorts the training rows by role, keeping their order within each, and cuts them apart.
func (d *Dataset) divide(roles []role, cores int) {
	order, bounds := make([]int32, 0, len(roles)), []int{0}
	for r := range unused {
		order = appendRows(order, roles, r)
		bounds = append(bounds, len(order))
	}
	all := d.Train
	columns := append(all.Columns(), Numbers("", all.Weights), Numbers("", all.Last))
	reorder(all.Origin.IDs, order, new([]uint64))
	cores = max(1, min(cores, maxMovers, len(roles)>>16))
	crew.Each(cores, func(core int) {
		var numbers []float64
		var codes []int32
		for i := core; i < len(columns); i += cores {
			reorder(columns[i].Numbers, order, &numbers)
			reorder(columns[i].Codes, order, &codes)
		}
	})
	for r, set := range []*Rows{&d.Train, &d.Validation, &d.Test} {
		if from, to := bounds[r], bounds[r+1]; from < to {
			*set = all.withColumns(func(_ int, c Column) Column {
				piece := c.Slice(from, to)
				piece.SortLabels()
				return piece
			})
			set.Weights, set.Last = span(all.Weights, from, to), span(all.Last, from, to)
			set.Origin = Origin{Table: all.Origin.Table, IDs: span(all.Origin.IDs, from, to)}
		}
	}
}

func span[T any](values []T, from, to int) []T {
	if values == nil {
		return nil
	}
	return values[from:to]
}

func reorder[T any](values []T, order []int32, scratch *[]T) {
	if len(values) == 0 {
		return
	}
	old := append((*scratch)[:0], values...)
	for i, row := range order {
		values[i] = old[row]
	}
	*scratch = old
}

type byTime []float64

func (times byTime) sort(pool []int32) {
	slices.SortFunc(pool, func(a, b int32) int { return cmp.Compare(times[a], times[b]) })
}

// cut moves a place in the sorted pool to the nearest one inside it where the time changes, or else to its end.
func (times byTime) cut(pool []int32, near int) int {
	for away := range len(pool) {
		for _, at := range [2]int{near - away, near + away} {
			if 0 < at && at < len(pool) && times[pool[at-1]] != times[pool[at]] {
				return at
			}
		}
	}
	return len(pool)
}

func (times byTime) hold(pool []int32, count int, _ role) []int32 {
	times.sort(pool)
	return pool[times.cut(pool, len(pool)-count):]
}

// fold cuts time into folds+1 spans. Each fold validates on one of them, having trained on those before it.
func (times byTime) fold(pool []int32, fold, folds int) (held, unused []int32) {
	times.sort(pool)
	from, to := times.cut(pool, len(pool)*(fold+1)/(folds+1)), len(pool)
	if fold < folds-1 {
		to = times.cut(pool, len(pool)*(fold+2)/(folds+1))
	}
	return pool[from:to], pool[to:]
}
