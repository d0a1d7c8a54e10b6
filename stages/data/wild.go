package data

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Bounds part the numbers of a column that can be trusted from the wild ones: slips of the hand, other units, and
// codes such as -999 for "no reading".
type Bounds struct {
	Low, High float64 // the least and the greatest trusted value
	Codes     []float64
}

// IsWild reports whether a value of the column lies outside the bounds. A missing one does not.
func (b Bounds) IsWild(x float64) bool { return x < b.Low || x > b.High }

const (
	// wildLeap is how many times as far from the median a wild value lies as the last trusted one. In 1,000 normal values
	// that is 13 deviations, and a log-normal tail with σ = 1 has such a leap in one column of 200.
	wildLeap = 4
	// leastBulk is how many values must differ from the median before any can be called far from the rest.
	leastBulk = 20
	// tailLength values at each end are looked at one by one. The middle of a longer column is known from a sample.
	tailLength = 2048
)

// TrustedBounds finds the bounds of a column of numbers.
func TrustedBounds(values []float64) Bounds {
	sorted := sortedOutline(values)
	if len(sorted) == 0 {
		return Bounds{}
	}
	var b Bounds
	for range 2 { // the high end, and then that of the mirror image
		for isCode(sorted) {
			code := sorted[len(sorted)-1]
			first, _ := slices.BinarySearch(sorted, code)
			b.Codes, sorted = append(b.Codes, code), sorted[:first]
		}
		mirror(sorted)
		mirror(b.Codes)
	}
	// More far values than these are a part of the data, which the inputs may well explain.
	few := min(max(3, min(len(values)/100, int(math.Sqrt(float64(len(values)))/3))), tailLength/2)
	for range 2 {
		sorted = withoutLeap(sorted, few)
		mirror(sorted)
	}
	b.Low, b.High = sorted[0], sorted[len(sorted)-1]
	return b
}

func mirror(sorted []float64) {
	slices.Reverse(sorted)
	for i, x := range sorted {
		sorted[i] = -x
	}
}

// sortedSample gives, in rising order, at most about n evenly spaced values that are not missing.
func sortedSample(values []float64, n int) []float64 {
	// The step is odd, so that it does not fall in with the period of a table sorted by two keys.
	step := (len(values) / n) | 1
	sample := make([]float64, 0, len(values)/step+1)
	for i := 0; i < len(values); i += step {
		if !math.IsNaN(values[i]) {
			sample = append(sample, values[i])
		}
	}
	slices.Sort(sample)
	return sample
}

// sortedOutline gives all the values that are not missing, or of a long column a sample with both tails whole.
func sortedOutline(values []float64) []float64 {
	sample := sortedSample(values, 2*tailLength)
	if len(values) < 4*tailLength {
		return sample
	}
	if len(sample) < leastBulk {
		return sortedSample(values, len(values))
	}
	inset := min(len(sample)*tailLength/len(values)+1, len(sample)/8)
	low, high := sample[inset], sample[len(sample)-1-inset]
	sample = slices.DeleteFunc(sample, func(x float64) bool { return x < low || x > high })
	for _, x := range values {
		if x < low || x > high {
			sample = append(sample, x)
		}
	}
	slices.Sort(sample)
	return sample
}

// withoutLeap cuts off at most a few of the greatest values, where they leap away from the others.
func withoutLeap(sorted []float64, few int) []float64 {
	median := sorted[len(sorted)/2]
	above := len(sorted) - slices.IndexFunc(sorted, func(x float64) bool { return x > median })
	below, _ := slices.BinarySearch(sorted, median)
	if above > len(sorted) {
		return sorted
	}
	for cut := min(few, above, above+below-leastBulk); cut > 0; cut-- {
		last := len(sorted) - 1 - cut
		if reach := max(sorted[last]-median, median-sorted[few]); sorted[last+1]-median > wildLeap*reach {
			return sorted[:last+1]
		}
	}
	return sorted
}

// isCode reports whether the greatest value is one that people write for "no reading": it stands apart from the next
// ones, and is either all nines, or a round number that recurs and is alone on its side of zero.
func isCode(sorted []float64) bool {
	const neighbours = 10
	top := sorted[len(sorted)-1]
	first, _ := slices.BinarySearch(sorted, top)
	var next []float64
	for i := first - 1; i >= 0 && len(next) < neighbours; i-- {
		if next == nil || sorted[i] != next[len(next)-1] {
			next = append(next, sorted[i])
		}
	}
	if len(next) < neighbours || top-next[0] < 3*(next[0]-next[neighbours-1]) {
		return false
	}
	digits := strings.Trim(strings.Replace(strconv.FormatFloat(math.Abs(top), 'f', -1, 64), ".", "", 1), "0")
	nines := len(digits) >= 2 && strings.Trim(digits, "9") == ""
	if nines && top-next[0] > next[0]-sorted[first/100] {
		return true
	}
	return top >= 1 && next[0] <= 0 && (nines || len(digits) == 1) && len(sorted)-first > 1
}

// WithoutWildTargets is the dataset without those training and validation rows whose target is wild,
// and how many they were.
func (d *Dataset) WithoutWildTargets() (*Dataset, int) {
	tame := *d
	for i, target := range d.Train.Targets {
		if target.Categorical || slices.Contains(d.Source.LogTargets, target.Name) { // whose logarithm tames it
			continue
		}
		values := target.Numbers
		if d.Validation.Len() > 0 {
			values = slices.Concat(values, d.Validation.Targets[i].Numbers)
		}
		bounds := TrustedBounds(values)
		tame.Train, tame.Validation = tame.Train.within(bounds, i), tame.Validation.within(bounds, i)
	}
	return &tame, d.Train.Len() + d.Validation.Len() - tame.Train.Len() - tame.Validation.Len()
}

// within keeps the rows in which one target is not wild, unless that leaves none.
func (r Rows) within(bounds Bounds, target int) Rows {
	if r.Len() == 0 || !slices.ContainsFunc(r.Targets[target].Numbers, bounds.IsWild) {
		return r
	}
	var kept []int
	for row, y := range r.Targets[target].Numbers {
		if !bounds.IsWild(y) {
			kept = append(kept, row)
		}
	}
	if kept == nil {
		return r
	}
	return r.Select(kept)
}
