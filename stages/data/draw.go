package data

import (
	"math/bits"
	"slices"
)

// This file splits at random, but by a hash of what each row holds. So a row keeps its side when others come, go
// or change places.

// KeyColumns is how many of a table's first columns decide where its rows go.
const KeyColumns = 8

// units are the sets of rows that must stay on one side: groups, repeats of a measurement, or single rows.
type units struct {
	keys  []uint64 // of each row; no two are equal
	first []int32  // of each row, the first row of its unit
	next  []int32  // of each row, the next row of its unit, or 0
	// alike says that rows of different units have the same inputs, or that new rows could.
	alike bool
}

func (s Split) units(rows Rows) units {
	columns := s.Keys
	if columns == nil {
		columns = rows.Columns()
	}
	u := units{keys: Fingerprints(columns[:min(len(columns), KeyColumns)], s.Cores)}
	earlier := make([]uint32, len(u.keys))
	for row, first := range indexPrints(u.keys).first {
		u.keys[row] = mix(u.keys[row], uint64(earlier[first]))
		earlier[first]++
	}
	if s.Groups != nil {
		u.first = firstOfGroups(s.Groups)
	} else {
		u.joinRepeats(rows.Inputs, s.Cores)
	}
	u.next = make([]int32, len(u.first))
	for row, first := range slices.Backward(u.first) {
		if int(first) != row {
			u.next[row], u.next[first] = u.next[first], int32(row)
		}
	}
	return u
}

func firstOfGroups(groups []int32) []int32 {
	starts, first := make([]int32, slices.Max(groups)+1), make([]int32, len(groups))
	for row, group := range slices.Backward(groups) {
		starts[group] = int32(row)
	}
	for row, group := range groups {
		first[row] = starts[group]
	}
	return first
}

func (u *units) joinRepeats(inputs []Column, cores int) {
	index := indexPrints(Fingerprints(inputs, cores))
	u.first = index.first
	for row, is := range distinctive(inputs, index) {
		if !is {
			u.first[row], u.alike = int32(row), true
		}
	}
}

// origin identifies the rows by their groups, or within their table where their inputs do not.
func (u units) origin(s Split) (o Origin) {
	switch {
	case s.Groups != nil && len(s.Keys) == 1:
		return GroupOrigin(s.Keys[0])
	case s.Groups != nil || s.Times != nil || u.alike:
		o.IDs = u.keys
	}
	for _, key := range u.keys {
		o.Table += key
	}
	return o
}

// GroupOrigin identifies rows by a column of groups. A group is the same one in any table that has this column.
func GroupOrigin(groups Column) Origin {
	return Origin{Table: labelBits(groups.Name), IDs: Fingerprints([]Column{groups}, 1)}
}

func (u units) rows(first int32, yield func(row int32)) {
	for row := first; ; row = u.next[row] {
		yield(row)
		if u.next[row] == 0 {
			return
		}
	}
}

// shuffled lists the units' first rows in the order of their keys under a seed.
func (u units) shuffled(seed uint64) []int32 {
	// Hashes are spread evenly, so dealing them into buckets leaves little to sort.
	rowBits, bucketBits := bits.Len(uint(len(u.keys))), max(bits.Len(uint(len(u.keys)))-3, 1)
	ends := make([]int32, 1<<bucketBits+1)
	each := func(use func(bucket, rankAndRow uint64)) {
		for row, first := range u.first {
			if int(first) == row {
				rank := mix(mix(u.keys[row], seed), 0)
				use(rank>>(64-bucketBits), rank>>rowBits<<rowBits|uint64(row))
			}
		}
	}
	each(func(bucket, _ uint64) { ends[bucket+1]++ })
	for i := 1; i < len(ends); i++ {
		ends[i] += ends[i-1]
	}
	ranked := make([]uint64, ends[len(ends)-1])
	each(func(bucket, rankAndRow uint64) {
		ranked[ends[bucket]] = rankAndRow
		ends[bucket]++
	})
	order, from := make([]int32, len(ranked)), int32(0)
	for _, end := range ends {
		slices.Sort(ranked[from:end])
		from = end
	}
	for i, rankAndRow := range ranked {
		order[i] = int32(rankAndRow & (1<<rowBits - 1))
	}
	return order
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

func (c classes) tally(rows []int32) []int {
	counts := make([]int, c.count)
	for _, row := range rows {
		counts[c.of(row)]++
	}
	return counts
}

// byChance holds out whole units, and leaves a row of each class for training.
type byChance struct {
	units
	// order has the units that are still for training. Test rows come from its start and validation rows from its end.
	order   []int32
	classes classes
	// strata are held out in proportion. Groups, which mix their classes, are all of one.
	strata classes
}

// hold takes each unit that brings its stratum nearer to its share of count.
func (b *byChance) hold(pool []int32, count int, as role) (held []int32) {
	left, due, seen, granted := b.classes.tally(pool), b.strata.tally(pool), 0, 0
	for i, size := range due {
		seen += size
		due[i] = max(0, min((count*seen+len(pool)/2)/len(pool)-granted, size-1))
		granted += due[i]
	}
	if as == forValidation {
		slices.Reverse(b.order)
	}
	var unit, smallest []int32
	b.order = slices.DeleteFunc(b.order, func(first int32) bool {
		stratum := b.strata.of(first)
		if due[stratum] <= 0 && held != nil {
			return false
		}
		unit = unit[:0]
		b.rows(first, func(row int32) { unit = append(unit, row) })
		spared := b.take(left, unit, 1)
		if spared && len(unit) < 2*due[stratum] {
			held = append(held, unit...)
			due[stratum] -= len(unit)
			return true
		}
		b.take(left, unit, -1)
		if spared && (smallest == nil || len(unit) < len(smallest)) {
			smallest = slices.Clone(unit)
		}
		return false
	})
	if held == nil && smallest != nil {
		b.order = slices.DeleteFunc(b.order, func(first int32) bool { return first == smallest[0] })
		return smallest
	}
	return held
}

// take counts rows out of those left of each class, and reports whether each of their classes still has some.
func (b *byChance) take(left []int, rows []int32, times int) (spared bool) {
	spared = true
	for _, row := range rows {
		left[b.classes.of(row)] -= times
		spared = spared && left[b.classes.of(row)] > 0
	}
	return spared
}

// fold cuts the units of each class into spans, since dealing them out in turn would move them all when one is added.
func (b *byChance) fold(pool []int32, fold, folds int) (held, _ []int32) {
	rowCounts, unitCounts, passed, dealt := b.classes.tally(pool), b.classes.tally(b.order), make([]int, b.classes.count), make([]int, b.classes.count)
	turn := 0
	for class, count := range unitCounts {
		if count < folds && rowCounts[class] > 1 {
			dealt[class] = turn
			turn += count
		}
	}
	for _, first := range b.order {
		class := b.classes.of(first)
		to := dealt[class] + passed[class]
		if unitCounts[class] >= folds {
			to = int(class) + passed[class]*folds/unitCounts[class]
		}
		passed[class]++
		if to%folds == fold && rowCounts[class] > 1 {
			b.rows(first, func(row int32) { held = append(held, row) })
		}
	}
	return held, nil
}
