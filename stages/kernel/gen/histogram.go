package main

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// emitHistograms writes the routines that the package kernel's histogram.go describes. AVX-512 uses them too.
func emitHistograms() {
	t := target{single, 256}
	emitMoments(t)
	emitCells()
	emitGains(t)
	emitAsk()
}

func emitMoments(t target) {
	build.TEXT("momentsAVX2", attr.NOSPLIT, "func(moments *int64, slopes, curvatures *float32, count int, slopeUnit, curvatureUnit float32)")
	moments, slopes, curvatures, left := loadArgument("moments"), loadArgument("slopes"), loadArgument("curvatures"), loadArgument("count")
	slopeUnit, curvatureUnit, zero := t.broadcast(argument("slopeUnit")), t.broadcast(argument("curvatureUnit")), t.broadcast(constant(0))
	// whole gives the numbers in the order 0, 1, 4, 5, 2, 3, 6, 7, which unpacking undoes.
	whole := func(numbers reg.Register, unit reg.VecVirtual) reg.VecVirtual {
		v := t.vector()
		build.VPERMPD(operand.U8(0b11_01_10_00), operand.Mem{Base: numbers}, v)
		build.VMULPS(unit, v, v)
		build.VCVTTPS2DQ(v, v)
		build.ADDQ(operand.U8(32), numbers)
		return v
	}
	build.Label("loop")
	slope, curvature, four := whole(slopes, slopeUnit), whole(curvatures, curvatureUnit), t.vector()
	build.VPMAXSD(zero, curvature, curvature)
	for _, unpack := range []instruction{build.VPUNPCKLDQ, build.VPUNPCKHDQ} {
		unpack(slope, curvature, four)
		build.VMOVDQU(four, operand.Mem{Base: moments})
		build.ADDQ(operand.U8(32), moments)
	}
	build.SUBQ(operand.U8(8), left)
	build.JG(operand.LabelRef("loop"))
	finish()
}

func emitAsk() {
	build.TEXT("askAVX2", attr.NOSPLIT, "func(leaves, bins *[64]uint8, groups int, bin, bit uint8)")
	leaves, bins, bin, bit, zero := loadArgument("leaves"), loadArgument("bins"), build.YMM(), build.YMM(), build.YMM()
	build.VPBROADCASTB(argument("bin"), bin)
	build.VPBROADCASTB(argument("bit"), bit)
	build.VPXOR(zero, zero, zero)
	countDown("groups", func() {
		for half := 0; half < groupRows; half += 32 {
			v := build.YMM()
			build.VMOVDQU(operand.Mem{Base: bins, Disp: half}, v)
			build.VPSUBUSB(bin, v, v)
			build.VPCMPEQB(zero, v, v)
			build.VPANDN(bit, v, v)
			build.VPOR(operand.Mem{Base: leaves, Disp: half}, v, v)
			build.VMOVDQU(v, operand.Mem{Base: leaves, Disp: half})
		}
		build.ADDQ(operand.U8(groupRows), bins)
		build.ADDQ(operand.U8(groupRows), leaves)
	})
	finish()
}

func emitCells() {
	build.TEXT("cellsAVX2", attr.NOSPLIT, "func(cells *uint16, bins, leaves *uint8, sixteens, offset, merge, spread int)")
	cells, bins, leaves := loadArgument("cells"), loadArgument("bins"), loadArgument("leaves")
	offset, merge, spread := build.YMM(), build.XMM(), build.XMM()
	build.VMOVQ(argument("offset"), offset.AsX())
	build.VPBROADCASTW(offset.AsX(), offset)
	build.VMOVQ(argument("merge"), merge)
	build.VMOVQ(argument("spread"), spread)
	countDown("sixteens", func() {
		cell, leaf := build.YMM(), build.YMM()
		build.VPMOVZXBW(operand.Mem{Base: bins}, cell)
		build.VPMOVZXBW(operand.Mem{Base: leaves}, leaf)
		build.VPADDW(offset, cell, cell)
		build.VPSRLW(merge, cell, cell)
		build.VPSLLW(spread, cell, cell)
		build.VPADDW(leaf, cell, cell)
		build.VMOVDQU(cell, operand.Mem{Base: cells})
		build.ADDQ(operand.U8(16), bins)
		build.ADDQ(operand.U8(16), leaves)
		build.ADDQ(operand.U8(32), cells)
	})
	finish()
}

// emitGains takes eight leaves at a time through the bins twice: for their totals, and then for their gains.
func emitGains(t target) {
	build.TEXT("gainsAVX2", attr.NOSPLIT, "func(gains *float32, cells *int64, bins, leaves, stride int, prior float32)")
	firstGain, firstCell, leaves := loadArgument("gains"), loadArgument("cells"), loadArgument("leaves")
	stride, prior := loadArgument("stride"), t.broadcast(argument("prior"))
	type moments [2]reg.VecVirtual
	// sum adds up the bins, and calls then after each with the sums so far and the bin's place.
	sum := func(label string, then func(sums moments, at reg.Register)) moments {
		sums, at, left := moments{t.broadcast(constant(0)), t.broadcast(constant(0))}, build.GP64(), loadArgument("bins")
		build.XORQ(at, at)
		build.Label(label)
		for i, half := range sums {
			build.VPADDQ(operand.Mem{Base: firstCell, Index: at, Scale: 8, Disp: 32 * i}, half, half)
		}
		then(sums, at)
		build.ADDQ(stride, at)
		build.DECQ(left)
		build.JG(operand.LabelRef(label))
		return sums
	}
	// parts gives the leaves in the order 0, 1, 4, 5, 2, 3, 6, 7.
	parts := func(m moments) (squaredSlope, curvature reg.VecVirtual) {
		squaredSlope, curvature = t.vector(), t.vector()
		build.VSHUFPS(operand.U8(0b11_01_11_01), m[1], m[0], squaredSlope)
		build.VSHUFPS(operand.U8(0b10_00_10_00), m[1], m[0], curvature)
		build.VCVTDQ2PS(squaredSlope, squaredSlope)
		build.VCVTDQ2PS(curvature, curvature)
		build.VMULPS(squaredSlope, squaredSlope, squaredSlope)
		build.VADDPS(prior, curvature, curvature)
		return squaredSlope, curvature
	}
	build.Label("leaves")
	totals := sum("totals", func(moments, reg.Register) {})
	sum("cuts", func(left moments, at reg.Register) {
		right := moments{t.vector(), t.vector()}
		for i := range right {
			build.VPSUBQ(left[i], totals[i], right[i])
		}
		gain, curvature1 := parts(left)
		other, curvature2 := parts(right)
		build.VMULPS(curvature2, gain, gain)
		build.VMULPS(curvature1, other, other)
		build.VADDPS(other, gain, gain)
		build.VMULPS(curvature2, curvature1, curvature1)
		build.VDIVPS(curvature1, gain, gain)
		build.VPERMPD(operand.U8(0b11_01_10_00), gain, gain)
		build.VMOVUPS(gain, operand.Mem{Base: firstGain, Index: at, Scale: 4})
	})
	build.ADDQ(operand.U8(8*4), firstGain)
	build.ADDQ(operand.U8(8*8), firstCell)
	build.SUBQ(operand.U8(8), leaves)
	build.JG(operand.LabelRef("leaves"))
	finish()
}
