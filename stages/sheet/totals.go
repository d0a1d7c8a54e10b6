package sheet

import (
	"fmt"
	"math"
	"slices"
)

// dropTotals removes the rows that add up others. It goes by their numbers, as their labels may be in any language or unread.
func (r *Reader) dropTotals(columns []Column) {
	var numbers [][]float64
	for _, c := range columns {
		if len(c.Numbers) > 0 {
			numbers = append(numbers, c.Numbers)
		}
	}
	if numbers == nil {
		return
	}
	totals := subtotals(numbers)
	if totals != nil {
		r.notes = append(r.notes, fmt.Sprintf("passed over %d rows of subtotals, which hold the sums of the rows above them", len(totals)))
	} else if endsWithSums(numbers) {
		totals = []int{len(numbers[0]) - 1}
		r.notes = append(r.notes, "passed over the last row, which holds the sums of the columns")
	} else {
		return
	}
	drop := make([]bool, len(numbers[0]))
	for _, row := range totals {
		drop[row] = true
	}
	for i := range columns {
		columns[i].Drop(drop)
	}
}

// sumTolerance allows for the rounding of the numbers as they were written.
const sumTolerance = 1e-4

// subtotals lists the rows of sums if the whole table is groups of rows that each end with one. Their own sum may follow.
func subtotals(numbers [][]float64) []int {
	last := len(numbers[0]) - 1
	if totals := groupEnds(numbers, last); totals != nil {
		return totals
	}
	totals := groupEnds(numbers, last-1)
	if totals == nil {
		return nil
	}
	for _, column := range numbers {
		sum := 0.0
		for _, row := range totals {
			sum += present(column[row])
		}
		if differ(sum, column[last]) {
			return nil
		}
	}
	return append(totals, last)
}

// groupEnds cuts the rows up to last into groups that end with their sums, or gives nil. Against chance and
// repeated rows, at least four sums, and one for each group on average, must be well above what they add up.
func groupEnds(numbers [][]float64, last int) (ends []int) {
	standOut := 0
	for end := last; end >= 0; {
		start := groupStart(numbers, end)
		if start < 0 {
			return nil
		}
		for _, column := range numbers {
			if total := math.Abs(column[end]); total > 0 && !slices.ContainsFunc(column[start:end], func(x float64) bool { return 1.01*math.Abs(x) >= total }) {
				standOut++
			}
		}
		ends, end = append(ends, end), start-1
	}
	if len(ends) < 2 || standOut < max(4, len(ends)) {
		return nil
	}
	return ends
}

// groupStart is the first of the fewest rows, just above end, that add up to it, or -1. A column is
// summed only as far as those before it agree, so that an ordinary table costs a pass over about one.
func groupStart(numbers [][]float64, end int) int {
	sums, summed := make([]float64, len(numbers)), make([]int, len(numbers))
search:
	for start := end - 1; start >= 0; start-- {
		for i, column := range numbers {
			for ; summed[i] < end-start; summed[i]++ {
				sums[i] += present(column[end-1-summed[i]])
			}
			if differ(sums[i], column[end]) {
				continue search
			}
		}
		return start
	}
	return -1
}

// differ is false for a total that is missing, as in a column that was not added up.
func differ(sum, total float64) bool { return math.Abs(sum-total) > sumTolerance*math.Abs(total) }

func present(x float64) float64 {
	if math.IsNaN(x) {
		return 0
	}
	return x
}

// endsWithSums reports whether each number in the last row is the sum of those above it.
// Against chance, two of them must be the largest of their columns, or one twice the next largest.
func endsWithSums(numbers [][]float64) bool {
	standsOut := 0
	for _, column := range numbers {
		if len(column) < 4 || math.IsNaN(column[len(column)-1]) {
			continue
		}
		above, last := column[:len(column)-1], column[len(column)-1]
		sum, largest := 0.0, 0.0
		for _, x := range above {
			sum, largest = sum+present(x), max(largest, math.Abs(present(x)))
		}
		tolerance := sumTolerance
		if math.Abs(last) > 4*largest { // rows may have been edited since it was added up
			tolerance = 0.1
		}
		if math.Abs(sum-last) > tolerance*math.Abs(last) {
			return false
		}
		if math.Abs(last) > largest {
			standsOut += min(2, int(math.Abs(last)/largest))
		}
	}
	return standsOut >= 2
}
