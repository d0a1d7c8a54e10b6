package kernel

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// A Moment is a loss's slope in its high 32 bits and its curvature in its low ones, in whole units, so that one addition sums both.
type Moment = int64

// Moments sets dst to slopes and curvatures times their units, which must leave them below 2³¹. A negative curvature counts as 0.
func Moments(dst []Moment, slopes, curvatures []float32, slopeUnit, curvatureUnit float32) {
	slopes, curvatures = slopes[:len(dst)], curvatures[:len(dst)]
	whole := len(dst) &^ 7
	if whole > 0 {
		active.lookups.moments(&dst[0], &slopes[0], &curvatures[0], whole, slopeUnit, curvatureUnit)
	}
	if whole < len(dst) {
		moments(&dst[whole], &slopes[whole], &curvatures[whole], len(dst)-whole, slopeUnit, curvatureUnit)
	}
}

func moments(first *Moment, slopes, curvatures *float32, count int, slopeUnit, curvatureUnit float32) {
	dst := unsafe.Slice(first, count)
	for i := range dst {
		dst[i] = Moment(int32(*element(slopes, i)*slopeUnit))<<32 + Moment(max(int32(*element(curvatures, i)*curvatureUnit), 0))
	}
}

// RowBytes gives a byte for each of some rows, and as many more as [Ask] needs.
func RowBytes(rows int) []uint8 { return make([]uint8, (rows+groupRows-1)/groupRows*groupRows) }

// Ask sets a level's bit in the leaf of each row whose bin is above a given one. Both slices are from [RowBytes].
func Ask(leaves, bins []uint8, bin uint8, level int) {
	active.lookups.ask((*group)(leaves), (*group)(bins[:len(leaves)]), len(leaves)/groupRows, bin, 1<<level)
}

// ask takes eight rows at a time. A bin is above another if adding 255 less that one to it carries out of its byte.
func ask(firstLeaves, firstBins *group, groups int, bin, bit uint8) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	addend, leaves, bins := uint64(255-bin)*ones, unsafe.Slice(firstLeaves, groups), unsafe.Slice(firstBins, groups)
	for g := range leaves {
		for i := 0; i <= groupRows-8; i += 8 {
			x, to := binary.LittleEndian.Uint64(bins[g][i:i+8]), leaves[g][i:i+8]
			low := x&^tops + addend&^tops
			carries := (x&addend | (x|addend)&low) & tops
			binary.LittleEndian.PutUint64(to, binary.LittleEndian.Uint64(to)|carries>>7*uint64(bit))
		}
	}
}

// A Histogram sums rows' moments by the leaf of a tree and the bin of a feature. It serves one goroutine.
type Histogram struct {
	// Each bin has 1<<spread cells, of which the first are the leaves'. Any 16 bits are an index, which spares checking them.
	cells                [1 << 16]Moment
	bins, leaves, spread int
	places               [1024]uint16 // the cells of some rows
	byLeaf               Matrix[float32]
	gains                []float32
}

// leastSpread makes the cells of a bin fill whole vectors.
const leastSpread = 3

// Fill sums rows whose leaves are below 2^level, where level is below 8. It counts a row's bin as (bin+offset)>>merge, which must be below count.
func (h *Histogram) Fill(moments []Moment, bins, leaves []uint8, level, offset, merge, count int) {
	h.bins, h.leaves, h.spread = count, 1<<level, max(level, leastSpread)
	clear(h.cells[:count<<h.spread])
	bins, leaves = bins[:len(moments)], leaves[:len(moments)]
	row := 0
	for row+16 <= len(moments) {
		n := min(len(moments)-row, len(h.places)) &^ 15
		active.lookups.cells(&h.places[0], &bins[row], &leaves[row], n/16, offset, merge, h.spread)
		h.add(moments[row : row+n])
		row += n
	}
	for ; row < len(moments); row++ {
		h.cells[(int(bins[row])+offset)>>merge<<h.spread+int(leaves[row])] += moments[row]
	}
}

// add is kept apart so that its loop has all the registers.
//
//go:noinline
func (h *Histogram) add(moments []Moment) {
	places := h.places[:len(moments)]
	for row := 0; row+8 <= len(moments); row += 8 {
		at, m := (*[8]uint16)(places[row:row+8]), (*[8]Moment)(moments[row:row+8])
		h.cells[at[0]] += m[0]
		h.cells[at[1]] += m[1]
		h.cells[at[2]] += m[2]
		h.cells[at[3]] += m[3]
		h.cells[at[4]] += m[4]
		h.cells[at[5]] += m[5]
		h.cells[at[6]] += m[6]
		h.cells[at[7]] += m[7]
	}
}

// Gains gives, for each bin but the last, how much a cut after it lowers the loss to second order, summed over the leaves and but for a constant.
// The prior is added to each side's curvature. The gains last until the next call.
func (h *Histogram) Gains(prior float32) []float32 {
	h.byLeaf.Resize(h.bins, 1<<h.spread)
	active.lookups.gains(&h.byLeaf.Data[0], &h.cells[0], h.bins, h.leaves, h.byLeaf.Stride, prior)
	h.gains = append(h.gains[:0], make([]float32, h.bins-1)...)
	RowSums(h.gains, h.byLeaf.Block(0, h.bins-1, 0, h.leaves))
	return h.gains
}

// cells sets each row's cell to (bin+offset)>>merge<<spread + leaf, four rows at a time in the quarters of a word.
func cells(firstCell *uint16, firstBin, firstLeaf *uint8, sixteens, offset, merge, spread int) {
	const ones = 0x0001000100010001
	widen := func(four []uint8) uint64 {
		x := uint64(binary.LittleEndian.Uint32(four))
		x = (x | x<<16) & 0x0000ffff0000ffff
		return (x | x<<8) & (0xff * ones)
	}
	to, bins, leaves := unsafe.Slice(firstCell, 16*sixteens), unsafe.Slice(firstBin, 16*sixteens), unsafe.Slice(firstLeaf, 16*sixteens)
	offsets, kept := uint64(offset)*ones, uint64(0xffff>>merge<<merge)*ones
	for row := 0; row+4 <= len(to); row += 4 {
		x, four := bits.RotateLeft64((widen(bins[row:row+4])+offsets)&kept, spread-merge)+widen(leaves[row:row+4]), to[row:row+4]
		four[0], four[1], four[2], four[3] = uint16(x), uint16(x>>16), uint16(x>>32), uint16(x>>48)
	}
}

// gains sets each cell's gain to slope²/(curvature+prior) of its leaf's bins up to its own, plus the same of those after it.
func gains(firstGain *float32, firstCell *Moment, bins, leaves, stride int, prior float32) {
	to, cells := unsafe.Slice(firstGain, bins*stride), unsafe.Slice(firstCell, bins*stride)
	parts := func(m Moment) (squaredSlope, curvature float32) {
		slope := float32(int32(m >> 32))
		return slope * slope, float32(int32(m)) + prior
	}
	for leaf := range leaves {
		var left, total Moment
		for at := leaf; at < len(cells); at += stride {
			total += cells[at]
		}
		for at := leaf; at < len(cells); at += stride {
			left += cells[at]
			square1, curvature1 := parts(left)
			square2, curvature2 := parts(total - left)
			to[at] = (float32(square1*curvature2) + float32(square2*curvature1)) / (curvature1 * curvature2)
		}
	}
}
