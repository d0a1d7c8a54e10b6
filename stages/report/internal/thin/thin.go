// Package thin shortens long curves to about a point a pixel without losing a spike, and merges replicates.
package thin

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// Curve is a line through points in order of x.
type Curve struct{ X, Y []float64 }

// Add appends a point, unless it is not finite.
func (c *Curve) Add(x, y float64) {
	if stats.Finite(x) && stats.Finite(y) {
		c.X, c.Y = append(c.X, x), append(c.Y, y)
	}
}

// Sorted is the curve with its points put in order of x.
func (c Curve) Sorted() Curve {
	if slices.IsSorted(c.X) {
		return c
	}
	rows := make([]int, len(c.X))
	sorted := Curve{X: slices.Clone(c.X)}
	floats.ArgsortStable(sorted.X, rows)
	for _, row := range rows {
		sorted.Y = append(sorted.Y, c.Y[row])
	}
	return sorted
}

// Span is the first and last x of some curves. Without a point it is 0 to 0.
func Span(curves []Curve) (first, last float64) {
	ends := Curve{}
	for _, c := range curves {
		if len(c.X) > 0 {
			ends.Add(c.X[0], c.X[len(c.X)-1])
		}
	}
	if len(ends.X) == 0 {
		return 0, 0
	}
	return slices.Min(ends.X), slices.Max(ends.Y)
}

// Sample keeps every stride-th point of a cloud, and those that lie furthest out in each direction.
func Sample(cloud Curve, stride int) (kept Curve) {
	if len(cloud.X) == 0 {
		return kept
	}
	extremes := []int{floats.MinIdx(cloud.X), floats.MaxIdx(cloud.X), floats.MinIdx(cloud.Y), floats.MaxIdx(cloud.Y)}
	for row, x := range cloud.X {
		if row%stride == 0 || slices.Contains(extremes, row) {
			kept.Add(x, cloud.Y[row])
		}
	}
	return kept
}

// Grid numbers the cell that holds x. Larger x never has a lower number.
type Grid func(x float64) int64

// Octaves cuts each doubling of a positive x into 2^bits cells. It needs no range, so a curve can be thinned before
// the others are read.
func Octaves(bits int) Grid {
	const mantissaBits = 52
	return func(x float64) int64 { return int64(math.Float64bits(max(x, 0)) >> (mantissaBits - bits)) }
}

// Exact gives each x a cell of its own.
func Exact(x float64) int64 {
	if x < 0 {
		return -Exact(-x)
	}
	return int64(math.Float64bits(x + 0))
}

// Logarithmic is the finest of the Octaves, up to bits, that has at most about a cell for every two pixels from first to last.
func Logarithmic(first, last float64, bits int) Grid {
	const cells = 450
	octaves := math.Log2(last / cmp.Or(first, min(last, 1)))
	for bits > 0 && math.Ldexp(octaves, bits) > cells {
		bits--
	}
	return Octaves(bits)
}

// Even cuts span into between cells and twice as many. Its step is a power of two, so that the grids of
// different spans nest.
func Even(span float64, cells int) Grid {
	_, exponent := math.Frexp(span / float64(cells))
	return func(x float64) int64 { return int64(math.Floor(math.Ldexp(x, 1-exponent))) }
}

// Keep copies the lowest, the highest and the last point of each cell, and the curve's first. It drops points
// that are not finite.
func Keep(c Curve, grid Grid) (kept Curve) {
	written := -1
	write := func(rows ...int) {
		for _, row := range rows {
			if row > written {
				kept.Add(c.X[row], c.Y[row])
				written = row
			}
		}
	}
	write(slices.IndexFunc(c.Y, stats.Finite))
	for from := 0; from < len(c.X); {
		to := from + grid.run(c.X[from:])
		if low, high, last := extremes(c.Y[from:to]); last >= 0 {
			write(from+min(low, high), from+max(low, high), from+last)
		}
		from = to
	}
	return kept
}

// run counts the leading values that share a cell, in time logarithmic in their number.
func (grid Grid) run(x []float64) int {
	cell, reach := grid(x[0]), 1
	for reach < len(x) && grid(x[reach]) == cell {
		reach *= 2
	}
	known := reach/2 + 1
	return known + sort.Search(min(reach, len(x))-known, func(i int) bool { return grid(x[known+i]) != cell })
}

// extremes finds the lowest, the highest and the last finite value. Without any, last is -1.
func extremes(y []float64) (low, high, last int) {
	lowest, highest := math.Inf(1), math.Inf(-1)
	last = -1
	for i, v := range y {
		if !stats.Finite(v) {
			continue
		}
		if v < lowest {
			low, lowest = i, v
		}
		if v > highest {
			high, highest = i, v
		}
		last = i
	}
	return low, high, last
}

// Band is the median of several curves, with the lowest and highest value that any took in each cell.
type Band struct {
	Curve
	Low, High []float64
	// Pooled says that some cell held several points of a curve.
	Pooled bool
}

// Merge joins the curves of one setting's replicates. A curve that has ended keeps its last value, and one that has yet
// to begin its first, so the median is always over every run. A single curve is its own median, spikes included.
func Merge(curves []Curve, grid Grid) Band {
	curves = slices.DeleteFunc(slices.Clone(curves), func(c Curve) bool { return len(c.X) == 0 })
	if len(curves) == 1 {
		return Band{Curve: Keep(curves[0], grid)}
	}
	var band Band
	next := make([]int, len(curves))
	current := make(stats.Sample, len(curves))
	for {
		cell, more := firstCell(curves, next, grid)
		if !more {
			return band
		}
		x, low, high := math.Inf(-1), math.Inf(1), math.Inf(-1)
		for i, c := range curves {
			first := next[i]
			for ; next[i] < len(c.X) && grid(c.X[next[i]]) <= cell; next[i]++ {
				x, low, high = max(x, c.X[next[i]]), min(low, c.Y[next[i]]), max(high, c.Y[next[i]])
			}
			band.Pooled = band.Pooled || next[i] > first+1
			current[i] = c.Y[max(next[i]-1, 0)]
		}
		slices.Sort(current)
		band.X, band.Y = append(band.X, x), append(band.Y, current.Median())
		band.Low, band.High = append(band.Low, min(low, current[0])), append(band.High, max(high, current[len(current)-1]))
	}
}

// firstCell is the lowest cell that holds a point not yet merged.
func firstCell(curves []Curve, next []int, grid Grid) (cell int64, found bool) {
	cell = math.MaxInt64
	for i, c := range curves {
		if next[i] < len(c.X) {
			cell, found = min(cell, grid(c.X[next[i]])), true
		}
	}
	return cell, found
}
