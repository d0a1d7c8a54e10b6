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
	Low, High float64 // infinite where the column has too few different values to tell
	Codes     []float64
}

// IsWild reports whether a value lies outside the bounds. A missing one does not.
func (b Bounds) IsWild(x float64) bool { return x < b.Low || x > b.High }

const (
	// wildLeap is how many times as far from the median a wild value lies as the last trusted one. In 1,000 normal
	// values that is 13 deviations. New values get twice the room, so that a trend can be followed some way.
	wildLeap = 4
	// leastBulk is how many values must differ from the median before any can be called far from the rest.
	leastBulk = 20
	// tailLength values at each end are looked at one by one. The middle of a longer column is known from a sample.
	tailLength = 2048
)

// TrustedBounds finds the bounds of a column of numbers.
func TrustedBounds(values []float64) Bounds {
	return boundsOf(withTails(sortedSample(values, 2*tailLength), values), len(values))
}

// trustedSample also gives the trusted values in rising order, or of a long column some thousands that stand for them.
func trustedSample(values []float64) (Bounds, []float64) {
	sample := sortedSample(values, 2*tailLength)
	b := boundsOf(withTails(slices.Clone(sample), values), len(values))
	return b, slices.DeleteFunc(sample, b.IsWild)
}

// boundsOf takes the sorted values of a column of so many rows, and overwrites them.
func boundsOf(sorted []float64, rows int) Bounds {
	if len(sorted) == 0 {
		return Bounds{Low: math.Inf(-1), High: math.Inf(1)}
	}
	// Each step deals with the high end, and then with that of the mirror image.
	var codes []float64
	limits := [2]float64{math.Inf(1), math.Inf(1)}
	cut := func(end, kept int) {
		if kept < len(sorted) {
			limits[end], sorted = sorted[kept-1]/2+sorted[kept]/2, sorted[:kept]
		}
	}
	for end := range limits {
		for isCode(sorted) {
			codes = append(codes, sorted[len(sorted)-1])
			first, _ := slices.BinarySearch(sorted, sorted[len(sorted)-1])
			cut(end, first)
		}
		mirror(sorted)
		mirror(codes)
	}
	// More far values than these are a part of the data, which the inputs may well explain.
	few := min(max(3, min(rows/100, int(math.Sqrt(float64(rows)))/3)), tailLength/2)
	for end := range limits {
		cut(end, beforeLeap(sorted, few))
		mirror(sorted)
	}
	b := Bounds{-limits[1], limits[0], codes}
	if median, below, above := aroundMedian(sorted); below+above >= leastBulk {
		room := 2 * wildLeap * max(median-sorted[0], sorted[len(sorted)-1]-median)
		b.Low, b.High = max(b.Low, median-float64(room)), min(b.High, median+float64(room))
	}
	return b
}

// aroundMedian gives the median of sorted values, and how many lie below and above it.
func aroundMedian(sorted []float64) (median float64, below, above int) {
	median = sorted[len(sorted)/2]
	below, _ = slices.BinarySearch(sorted, median)
	end, _ := slices.BinarySearch(sorted, math.Nextafter(median, math.Inf(1)))
	return median, below, len(sorted) - end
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
	SortNumbers(sample)
	return sample
}

// withTails adds all the values of both tails to a sorted sample of them, which it overwrites.
func withTails(sample, values []float64) []float64 {
	if len(values) < 4*tailLength { // the sample is all of them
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
	SortNumbers(sample)
	return sample
}

// beforeLeap counts the values but for at most a few of the greatest, where those leap away from the others.
func beforeLeap(sorted []float64, few int) int {
	median, below, above := aroundMedian(sorted)
	for cut := min(few, above, above+below-leastBulk); cut > 0; cut-- {
		kept := len(sorted) - cut
		reach := max(sorted[kept-1]-median, median-sorted[min(few, below)])
		if reach > 0 && sorted[kept]-median > wildLeap*reach {
			return kept
		}
	}
	return len(sorted)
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
		if target.Categorical || d.Source.TakesLog(target.Name) { // whose logarithm tames it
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
