package data

import (
	"hash/fnv"
	"math"
	"math/bits"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
)

// Fingerprints gives each row a 64-bit hash of its values. A label counts as the model would read it, so that
// the number 3 and the labels "3" and "3.0" are one value.
func Fingerprints(columns []Column, cores int) []uint64 {
	labels := make([][]uint64, len(columns))
	for i, c := range columns {
		labels[i] = append(labels[i], numberBits(math.NaN()))
		for _, label := range c.Labels {
			labels[i] = append(labels[i], labelBits(label))
		}
	}
	const block = 2048 // rows whose hashes stay in the first-level cache
	prints := make([]uint64, columns[0].Len())
	cores = max(1, min(cores, len(prints)/block, len(prints)*len(columns)>>18))
	crew.Each(cores, func(core int) {
		for from := core * block; from < len(prints); from += cores * block {
			part := prints[from:min(from+block, len(prints))]
			for i, c := range columns {
				c = c.Slice(from, from+len(part))
				for row, x := range c.Numbers {
					part[row] = mix(part[row], numberBits(x))
				}
				for row, code := range c.Codes {
					part[row] = mix(part[row], labels[i][code+1])
				}
			}
		}
	})
	return prints
}

// mix is the step of wyhash, with its constants.
func mix(hash, value uint64) uint64 {
	high, low := bits.Mul64(hash^0xA0761D6478BD642F, value^0xE7037ED1A0B428DB)
	return high ^ low
}

// numberBits has one pattern for both zeros, and one for all NaNs.
func numberBits(x float64) uint64 {
	if math.IsNaN(x) {
		return math.MaxUint64
	}
	return math.Float64bits(x + 0)
}

func labelBits(label string) uint64 {
	gist := Gist(label)
	if x, isNumber := labelNumber(gist); isNumber && math.Abs(x) < 1<<53 {
		return numberBits(x)
	}
	hash := fnv.New64a()
	hash.Write([]byte(gist))
	return hash.Sum64()
}

// A printIndex finds the first of some rows that has a fingerprint. It is an open table, which at a million
// rows is several times as fast as a map.
type printIndex struct {
	prints []uint64
	slots  []int32 // a row plus 1, or 0
	// first gives each row the first one with its fingerprint.
	first    []int32
	distinct int
}

func indexPrints(prints []uint64) *printIndex {
	x := &printIndex{prints: prints, slots: make([]int32, 2<<bits.Len(uint(len(prints)))), first: make([]int32, len(prints))}
	clear(x.slots) // a fresh page that is read before it is written faults twice
	for row, print := range prints {
		slot := x.slot(print)
		if *slot == 0 {
			*slot = int32(row) + 1
			x.distinct++
		}
		x.first[row] = *slot - 1
	}
	return x
}

func (x *printIndex) slot(print uint64) *int32 {
	for at := int(print >> 32); ; at++ {
		if slot := &x.slots[at&(len(x.slots)-1)]; *slot == 0 || x.prints[*slot-1] == print {
			return slot
		}
	}
}

// among reports, for each row, whether its fingerprint is one of some others.
func (x *printIndex) among(others []uint64) []bool {
	found := make([]bool, len(x.prints))
	for _, print := range others {
		if slot := *x.slot(print); slot != 0 {
			found[slot-1] = true
		}
	}
	for row, first := range x.first {
		found[row] = found[first]
	}
	return found
}

// CountCopies counts the rows that equal, in every column, one of some others with the same columns.
func CountCopies(rows Rows, others ...Rows) (copies int) {
	var prints []uint64
	for _, other := range others {
		if other.Len() > 0 {
			prints = append(prints, Fingerprints(other.Columns(), 1)...)
		}
	}
	for _, found := range indexPrints(Fingerprints(rows.Columns(), 1)).among(prints) {
		if found {
			copies++
		}
	}
	return copies
}

// What tells repeats of one measurement from rows that are equal by chance.
const (
	// A column with at most fewNumbers values, such as a count or a rating, is as coarse as categories.
	fewNumbers = 20
	// A new row must have less than one chance in rarity of repeating a row of the table.
	rarity = 4
	// A row that stands commonRepeats times as often as the average one, such as one of all zeros, is a usual case.
	commonRepeats = 10
	// judgedRows show how fine a column is.
	judgedRows = 2000
	// Two rows are neighbours if they differ within only one of this many runs of columns. A run keeps together the
	// columns that must change together, such as the flags of one category.
	columnRuns = 4
	// So few columns may be one setting, written in several ways.
	fewColumns = 2
)

// distinctive reports, for each row, whether another row with the same inputs would be a repeat of the same
// measurement. That is so where the inputs are too fine or too many to agree by chance. The inputs are those of the first rows.
func distinctive(inputs []Column, x *printIndex) []bool {
	var sample []int
	for row := 0; row < inputs[0].Len() && len(sample) < judgedRows; row++ {
		if int(x.first[row]) == row {
			sample = append(sample, row)
		}
	}
	combinations, needed := 1.0, float64(rarity*x.distinct)
	for i := 0; i < len(inputs) && combinations < needed; i++ {
		if numbers, err := inputs[i].Select(sample).asNumbers(); err == nil {
			combinations *= possibleValues(numbers.Numbers)
		}
	}
	// Rows that each stand many times are sorts of things, and rows that each stand once may list all there are, as a code's words do.
	repeatsAFewTimes := x.distinct < len(x.first) && len(x.first) <= commonRepeats*x.distinct
	if combinations < needed && len(inputs) > fewColumns && repeatsAFewTimes {
		combinations = possibleRows(inputs, sample)
	}
	marks := slices.Repeat([]bool{combinations >= needed}, len(x.first))
	if combinations < needed || x.distinct == len(x.first) {
		return marks
	}
	repeats := make([]int32, len(x.first))
	for _, first := range x.first {
		repeats[first]++
	}
	for row, first := range x.first {
		marks[row] = int(repeats[first])*x.distinct <= commonRepeats*len(x.first)
	}
	return marks
}

// possibleRows estimates among how many rows a new one falls, by how seldom two of some different rows are neighbours.
// Where chance makes equal rows, it makes more that are nearly equal.
func possibleRows(inputs []Column, sample []int) float64 {
	sampled := make([]Column, len(inputs))
	for i, c := range inputs {
		sampled[i] = c.Select(sample)
	}
	neighbours := 0
	for run := range columnRuns {
		others := slices.Concat(sampled[:run*len(inputs)/columnRuns], sampled[(run+1)*len(inputs)/columnRuns:])
		earlier := make([]int, len(sample))
		for _, first := range indexPrints(Fingerprints(others, 1)).first {
			neighbours += earlier[first]
			earlier[first]++
		}
	}
	return float64(len(sample)*(len(sample)-1)/2) / float64(neighbours+1)
}

// possibleValues estimates among how many values a new row's falls: by how seldom two rows agree, and at most
// as many as the smallest step between them leaves room for. It sorts the values.
func possibleValues(values []float64) float64 {
	slices.Sort(values)
	distinct, agreeing, run, step := 1, 0, 0, math.Inf(1)
	for i := 1; i < len(values); i++ {
		if numberBits(values[i]) == numberBits(values[i-1]) {
			run++
			agreeing += run
			continue
		}
		distinct, run = distinct+1, 0
		if gap := values[i] - values[i-1]; gap < step {
			step = gap
		}
	}
	if distinct <= fewNumbers {
		return 1
	}
	lowest := values[slices.IndexFunc(values, func(x float64) bool { return !math.IsNaN(x) })]
	pairs := len(values) * (len(values) - 1) / 2
	return min(float64(pairs)/float64(agreeing+1), (values[len(values)-1]-lowest)/step+1)
}
