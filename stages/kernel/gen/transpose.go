package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// emitTranspose writes the transpose of a square block whose side is one AVX2 vector. AVX-512 uses it too.
// Each vector is loaded as two halves from rows half a block apart, which leaves only shuffles within a half.
func emitTranspose(p precision) {
	t := target{p, 256}
	half := t.lanes() / 2
	build.TEXT(transposeName(p), attr.NOSPLIT, fmt.Sprintf("func(dst, src *%s, dstRow, srcRow int)", p.goType()))
	src, srcRow := loadArgument("src"), t.stride("srcRow")
	var sides [2][]reg.VecVirtual
	for row := range t.lanes() {
		for side := range sides {
			m := operand.Mem{Base: src, Disp: 16 * side}
			if row < half {
				sides[side] = append(sides[side], t.vector())
				build.VMOVUPS(m, sides[side][row].AsX())
			} else {
				build.VINSERTF128(operand.U8(1), m, sides[side][row-half], sides[side][row-half])
			}
		}
		build.ADDQ(srcRow, src)
	}
	dst, dstRow := loadArgument("dst"), t.stride("dstRow")
	for _, rows := range sides {
		for n := 1; n < half; n *= 2 {
			rows = t.interleave(rows)
		}
		for _, row := range rows {
			build.VMOVUPS(row, operand.Mem{Base: dst})
			build.ADDQ(dstRow, dst)
		}
	}
	build.VZEROUPPER()
	build.RET()
}

func transposeName(p precision) string { return "transposeAVX2" + p.suffix() }

// interleave is a perfect shuffle of the rows' elements. Of n rows, log₂ n such shuffles are a transpose.
func (t target) interleave(rows []reg.VecVirtual) (mixed []reg.VecVirtual) {
	for i, first := range rows[:len(rows)/2] {
		second, low, high := rows[i+len(rows)/2], t.vector(), t.vector()
		by(t.precision, build.VUNPCKLPS, build.VUNPCKLPD)(second, first, low)
		by(t.precision, build.VUNPCKHPS, build.VUNPCKHPD)(second, first, high)
		mixed = append(mixed, low, high)
	}
	return mixed
}
