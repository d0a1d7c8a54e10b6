package data

import (
	"math"
	"slices"
)

// Numbers are first sorted by so many digits from the top of their bits, which leaves few of them tied.
const (
	radixDigits = 3
	radixBits   = 11
	// leastRadixSort numbers are sorted as fast by comparing them.
	leastRadixSort = 512
)

// SortNumbers is slices.Sort for numbers without NaN. On the thousands that a column has it is several times as fast.
func SortNumbers(values []float64) {
	if len(values) < leastRadixSort {
		slices.Sort(values)
		return
	}
	const mask = 1<<radixBits - 1
	var starts [radixDigits][mask + 1]uint32
	for _, x := range values {
		for digit, key := 0, leadingBits(x); digit < radixDigits; digit, key = digit+1, key>>radixBits {
			starts[digit][key&mask]++
		}
	}
	from, to := slices.Clone(values), values // an odd number of passes ends in values
	for digit := range starts {
		next, before := &starts[digit], uint32(0)
		for i, count := range next {
			next[i], before = before, before+count
		}
		for _, x := range from {
			at := &next[leadingBits(x)>>(digit*radixBits)&mask]
			to[*at] = x
			*at++
		}
		from, to = to, from
	}
	sortTies(values)
}

// leadingBits rises with the number.
func leadingBits(x float64) uint64 {
	bits := math.Float64bits(x)
	flip := uint64(int64(bits)>>63) | 1<<63
	return (bits ^ flip) >> (64 - radixDigits*radixBits)
}

// sortTies sorts each run of numbers with the same leading bits that is out of order.
func sortTies(values []float64) {
	for i := 1; i < len(values); i++ {
		if values[i] >= values[i-1] {
			continue
		}
		key, first := leadingBits(values[i]), i
		for first > 0 && leadingBits(values[first-1]) == key {
			first--
		}
		for i+1 < len(values) && leadingBits(values[i+1]) == key {
			i++
		}
		slices.Sort(values[first : i+1])
	}
}
