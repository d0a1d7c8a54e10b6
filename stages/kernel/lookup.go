package kernel

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"
)

// lookups holds one instruction set's routines for trees and polylines. The portable ones say what they compute.
type lookups struct {
	bin          func(bins *uint8, x, lasts, cuts *float64, xRow, rows int)
	addPieces    func(sums, x, starts, lines *float64, bins *uint8, sumsRow, xRow, linesRow, rows, cols int)
	numberLeaves func(numbers, bins *group, questions *question, trees, depth int)
	addLeaves    func(sums *[groupRows]float64, numbers *group, leaves *float32, trees, size int)
	cells        func(cells *uint16, bins, leaves *uint8, sixteens, offset, merge, spread int)
	gains        func(gains *float32, cells *Moment, bins, leaves, stride int, prior float32)
	moments      func(moments *Moment, slopes, curvatures *float32, count int, slopeUnit, curvatureUnit float32) // of a multiple of 8
	ask          func(leaves, bins *group, groups int, bin, bit uint8)
}

var portableLookups = lookups{bin, addPieces, numberLeaves, addLeaves, cells, gains, moments, ask}

const (
	cutRuns, cutRun = 8, 16
	// mostCuts leaves the top bit of a bin's byte free for a carry.
	mostCuts  = cutRuns*cutRun - 1
	groupRows = 64
)

// A group has a byte for each of some rows.
type group = [groupRows]uint8

// A question has the distance in bytes to a group of bins, and four copies of the highest bin that answers no.
type question = [2]uint32

// cuts are rising numbers, filled up with infinity. A number's bin is how many of them lie below it.
type cuts struct {
	all   [cutRuns * cutRun]float64
	lasts [cutRuns]float64 // of each run
}

func newCuts(rising []float64) (c cuts) {
	for i := copy(c.all[:mostCuts], rising); i < len(c.all); i++ {
		c.all[i] = math.Inf(1)
	}
	for run := range c.lasts {
		c.lasts[run] = c.all[(run+1)*cutRun-1]
	}
	return c
}

// bin fills bins with those of the numbers in one column of x, from a row on.
func (c *cuts) bin(bins []uint8, x *Matrix[float64], from, col int) {
	_ = x.Data[(from+len(bins)-1)*x.Stride+col]
	active.lookups.bin(&bins[0], &x.Data[from*x.Stride+col], &c.lasts[0], &c.all[0], x.Stride, len(bins))
}

// bin is a binary search without branches, which would be mispredicted. It takes each step for all rows, which do not wait for each other.
func bin(firstBin *uint8, x, _, firstCut *float64, xRow, rows int) {
	bins, cuts := unsafe.Slice(firstBin, rows), (*[cutRuns * cutRun]float64)(unsafe.Pointer(firstCut))
	clear(bins)
	for step := uint8(len(cuts) / 2); step > 0; step /= 2 {
		if math.IsInf(cuts[step-1], 1) {
			continue
		}
		for row, low := range bins {
			var above uint8
			if *element(x, row*xRow) > cuts[(low+step-1)&mostCuts] {
				above = 1
			}
			bins[row] = low + above*step
		}
	}
}

// addPieces adds to each row of sums the values at its x of the lines of its bin, which are two rows of lines: their values at
// the bin's start, and their slopes.
func addPieces(sums, x, starts, lines *float64, bins *uint8, sumsRow, xRow, linesRow, rows, cols int) {
	for row, bin := range unsafe.Slice(bins, rows) {
		past, values := *element(x, row*xRow)-*element(starts, int(bin)), element(lines, 2*int(bin)*linesRow)
		to, slopes := unsafe.Slice(element(sums, row*sumsRow), cols), unsafe.Slice(element(values, linesRow), cols)
		for col, value := range unsafe.Slice(values, cols) {
			to[col] += math.FMA(past, slopes[col], value)
		}
	}
}

// numberLeaves gives each tree a group with the numbers of the rows' leaves, whose highest bit is the first question's answer.
func numberLeaves(numbers, bins *group, questions *question, trees, depth int) {
	const tops = 0x8080808080808080
	all, to := unsafe.Slice(questions, trees*depth), unsafe.Slice(numbers, trees)
	for tree := range to {
		for half := 0; half < groupRows; half += groupRows / 2 {
			var a, b, c, d uint64
			for _, q := range all[tree*depth:][:depth] {
				// A bin is above another if adding 127 less that one to it sets its top bit.
				asked, addend := (*[groupRows / 2]uint8)(unsafe.Add(unsafe.Pointer(bins), int(q[0])+half)), ^uint64(tops)-uint64(q[1])*(1<<32+1)
				a = bits.RotateLeft64(a, 1) | (binary.LittleEndian.Uint64(asked[0:])+addend)&tops
				b = bits.RotateLeft64(b, 1) | (binary.LittleEndian.Uint64(asked[8:])+addend)&tops
				c = bits.RotateLeft64(c, 1) | (binary.LittleEndian.Uint64(asked[16:])+addend)&tops
				d = bits.RotateLeft64(d, 1) | (binary.LittleEndian.Uint64(asked[24:])+addend)&tops
			}
			for i, word := range [...]uint64{a, b, c, d} {
				binary.LittleEndian.PutUint64(to[tree][half+8*i:], bits.RotateLeft64(word, -7))
			}
		}
	}
}

// addLeaves adds each row's leaf of one tree after another to its sum. A tree has size leaves.
func addLeaves(sums *[groupRows]float64, numbers *group, leaves *float32, trees, size int) {
	all := unsafe.Slice(numbers, trees)
	for row := 0; row < groupRows; row += 8 {
		s := (*[8]float64)(sums[row:])
		s0, s1, s2, s3, s4, s5, s6, s7 := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
		for tree := range all {
			n, values := (*[8]uint8)(all[tree][row:]), (*[1 << 8]float32)(unsafe.Pointer(element(leaves, tree*size)))
			s0, s1, s2, s3 = s0+float64(values[n[0]]), s1+float64(values[n[1]]), s2+float64(values[n[2]]), s3+float64(values[n[3]])
			s4, s5, s6, s7 = s4+float64(values[n[4]]), s5+float64(values[n[5]]), s6+float64(values[n[6]]), s7+float64(values[n[7]])
		}
		*s = [8]float64{s0, s1, s2, s3, s4, s5, s6, s7}
	}
}
