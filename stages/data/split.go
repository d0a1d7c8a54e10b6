package data

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
)

// A Split says which rows to hold out of training. Without Groups or Times it draws them at random,
// each class in proportion. The test rows do not depend on Validation or Folds.
type Split struct {
	Validation, Test float64   // shares of all rows
	Folds, Fold      int       // in place of Validation: the Fold-th of Folds parts, from 1
	Groups           []int32   // each row's group, counted from 0; a group stays together
	Times            []float64 // each row's time; later rows are held out, and equal times stay together
	Cores            int       // that may be used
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
	hold(pool []int32, count int) (held []int32)
	fold(pool []int32, fold, folds int) (held, unused []int32)
}

// Apply moves training rows to the validation and test rows. It reorders them in their own memory.
func (s Split) Apply(d *Dataset, random *rand.Rand) error {
	if s.Validation == 0 && s.Test == 0 && s.Folds == 0 {
		return nil
	}
	n := d.Train.Len()
	by, roles := s.splitter(d.Train, random), make([]role, n)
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
		held := by.hold(pool, max(1, int(math.Round(set.share*float64(n)))))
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

func (s Split) splitter(rows Rows, random *rand.Rand) splitter {
	classes := classesOf(rows)
	switch {
	case s.Times != nil:
		return byTime(s.Times)
	case s.Groups != nil:
		return byGroup{classes, s.Groups, random}
	}
	return byChance{classes, random}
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
	columns := append(all.Columns(), Numbers("", all.Weights))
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
			if all.Weights != nil {
				set.Weights = all.Weights[from:to]
			}
		}
	}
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

// classes gives each row's class. Numbers are all of one class.
type classes struct {
	codes []int32
	count int
}

func classesOf(rows Rows) classes {
	return classes{rows.Targets[0].Codes, max(1, len(rows.Targets[0].Labels))}
}

func (c classes) of(row int32) int32 {
	if c.codes == nil {
		return 0
	}
	return c.codes[row]
}

// bucket lists the rows of each of count keys.
func bucket(pool []int32, count int, key func(row int32) int32) [][]int32 {
	if count == 1 {
		return [][]int32{pool}
	}
	buckets := make([][]int32, count)
	for _, row := range pool {
		k := key(row)
		buckets[k] = append(buckets[k], row)
	}
	return slices.DeleteFunc(buckets, func(rows []int32) bool { return rows == nil })
}

func shuffle[T any](items []T, random *rand.Rand) {
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}

// byChance always leaves a row of each class for training.
type byChance struct {
	classes classes
	random  *rand.Rand
}

func (b byChance) hold(pool []int32, count int) (held []int32) {
	seen := 0
	for _, rows := range bucket(pool, b.classes.count, b.classes.of) {
		seen += len(rows)
		due := (count*seen + len(pool)/2) / len(pool)
		for i := range min(due-len(held), len(rows)-1) {
			j := i + b.random.IntN(len(rows)-i)
			rows[i], rows[j] = rows[j], rows[i]
			held = append(held, rows[i])
		}
	}
	return held
}

func (b byChance) fold(pool []int32, fold, folds int) (held, _ []int32) {
	dealt := 0
	for _, rows := range bucket(pool, b.classes.count, b.classes.of) {
		if len(rows) == 1 {
			continue
		}
		shuffle(rows, b.random)
		for _, row := range rows {
			if dealt%folds == fold {
				held = append(held, row)
			}
			dealt++
		}
	}
	return held, nil
}

type byGroup struct {
	classes classes
	groups  []int32
	random  *rand.Rand
}

func (b byGroup) shuffled(pool []int32) [][]int32 {
	groups := bucket(pool, int(slices.Max(b.groups))+1, func(row int32) int32 { return b.groups[row] })
	shuffle(groups, b.random)
	return groups
}

// hold takes each group that brings it nearer to the count, unless that takes a class's last rows.
func (b byGroup) hold(pool []int32, count int) (held []int32) {
	left := make([]int, b.classes.count)
	tally := func(rows []int32, step int) (emptied bool) {
		for _, row := range rows {
			left[b.classes.of(row)] += step
			emptied = emptied || left[b.classes.of(row)] == 0
		}
		return emptied
	}
	tally(pool, 1)
	var smallest []int32
	for _, rows := range b.shuffled(pool) {
		emptied := tally(rows, -1)
		if !emptied && 2*len(held)+len(rows) < 2*count {
			held = append(held, rows...)
			continue
		}
		if tally(rows, 1); !emptied && (smallest == nil || len(rows) < len(smallest)) {
			smallest = rows
		}
	}
	if held == nil {
		return smallest
	}
	return held
}

// fold deals the groups out from the largest, each to the fold that has the fewest rows of its first row's class.
func (b byGroup) fold(pool []int32, fold, folds int) (held, _ []int32) {
	groups := b.shuffled(pool)
	slices.SortStableFunc(groups, func(a, b []int32) int { return cmp.Compare(len(b), len(a)) })
	sizes, byClass := make([]int, folds), make([]int, b.classes.count*folds)
	for _, rows := range groups {
		same, to := byClass[int(b.classes.of(rows[0]))*folds:], 0
		for f := range folds {
			if cmp.Or(cmp.Compare(same[f], same[to]), cmp.Compare(sizes[f], sizes[to])) < 0 {
				to = f
			}
		}
		same[to], sizes[to] = same[to]+len(rows), sizes[to]+len(rows)
		if to == fold {
			held = append(held, rows...)
		}
	}
	return held, nil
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

func (times byTime) hold(pool []int32, count int) []int32 {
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
