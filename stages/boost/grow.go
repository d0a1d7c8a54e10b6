package boost

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

// A moment is a row's slope in its high 32 bits and its curvature in its low ones, in whole units,
// so that one addition sums both.
type moment int64

func (m moment) parts() (slope, curvature float32) { return float32(int32(m >> 32)), float32(int32(m)) }

// A question asks whether a row's bin of a feature is above a given one.
type question struct {
	feature *feature
	bin     uint8
}

// A grower picks the questions of one oblivious tree after another.
type grower struct {
	features []feature
	random   *rand.Rand
	tried    int     // how many features are tried for each question
	leaves   []uint8 // of each row, laid out as a feature's bins

	// The rows that pick the questions are those from first on.
	first   int
	moments []moment
	prior   float32 // in the moments' units of curvature

	order     []int
	histogram []moment
}

// grow fills in the questions, and leaves each row in its leaf.
func (g *grower) grow(questions []question) {
	clear(g.leaves)
	for level := range questions {
		best := float32(-1)
		for i := range g.tried {
			pick := i + g.random.IntN(len(g.order)-i)
			g.order[i], g.order[pick] = g.order[pick], g.order[i]
			if q, gain := g.try(&g.features[g.order[i]], level); gain > best || i == 0 {
				questions[level], best = q, gain
			}
		}
		questions[level].ask(g.leaves, level)
	}
}

// Bins are merged down to leastBins until there are rowsPerCell rows for each bin of each leaf.
const (
	leastBins   = 16
	rowsPerCell = 4
)

// try finds a feature's best question. Where the leaves are many and the rows few, neighbouring bins are merged, from a
// random start. That bounds the work, and over many trees every threshold still gets its turn.
func (g *grower) try(f *feature, level int) (question, float32) {
	bins, shift := len(f.thresholds)+1, 0
	for bins>>shift > leastBins && bins>>shift<<level > len(g.moments)/rowsPerCell {
		shift++
	}
	offset := g.random.IntN(1 << shift)
	merged := (bins-1+offset)>>shift + 1
	g.histogram = append(g.histogram[:0], make([]moment, merged<<level)...)
	var cell [mostBins]uint16
	for bin := range bins {
		cell[bin] = uint16((bin + offset) >> shift << level)
	}
	accumulate(g.histogram, &cell, f.bins[g.first:], g.leaves[g.first:], g.moments)
	best, gain := g.scan(merged, 1<<level)
	return question{f, uint8((best+1)<<shift - offset - 1)}, gain
}

// accumulate is kept apart so that its loop has all the registers.
//
//go:noinline
func accumulate(histogram []moment, cell *[mostBins]uint16, bins, leaves []uint8, moments []moment) {
	bins, leaves = bins[:len(moments)], leaves[:len(moments)]
	for row, m := range moments {
		histogram[uint(cell[bins[row]])+uint(leaves[row])] += m
	}
}

// scan finds the bin after which a cut lowers the loss the most, to second order, summed over the leaves.
func (g *grower) scan(bins, leaves int) (best int, gain float32) {
	h := g.histogram
	for i := leaves; i < len(h); i++ {
		h[i] += h[i-leaves]
	}
	totals := h[(bins-1)*leaves:][:leaves]
	for bin := range bins - 1 {
		sum := float32(0)
		for leaf, left := range h[bin*leaves:][:len(totals)] {
			slope1, curvature1 := left.parts()
			slope2, curvature2 := (totals[leaf] - left).parts()
			curvature1, curvature2 = curvature1+g.prior, curvature2+g.prior
			sum += (float32(slope1*slope1*curvature2) + float32(slope2*slope2*curvature1)) / (curvature1 * curvature2)
		}
		if sum > gain {
			best, gain = bin, sum
		}
	}
	return best, gain
}

// ask sets a level's bit in the leaf of each row that answers yes, eight rows at a time.
func (q question) ask(leaves []uint8, level int) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	// A bin is above q.bin if adding 255 - q.bin to it carries out of its byte.
	addend, bins := uint64(255-q.bin)*ones, q.feature.bins[:len(leaves)]
	for i := 0; i+8 <= len(leaves); i += 8 {
		x := binary.LittleEndian.Uint64(bins[i:])
		low := x&^tops + addend&^tops
		carries := (x&addend | (x|addend)&low) & tops
		binary.LittleEndian.PutUint64(leaves[i:], binary.LittleEndian.Uint64(leaves[i:])|bits.RotateLeft64(carries, level-7))
	}
}
