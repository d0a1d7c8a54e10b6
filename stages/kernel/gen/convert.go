package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// emitConvert writes the conversion to a precision from the other one, four numbers at a time. AVX-512 uses it too.
func emitConvert(p precision) {
	build.TEXT(convertName(p), attr.NOSPLIT, fmt.Sprintf("func(dst *%s, src *byte, fours int)", p.goType()))
	dst, src, fours := loadArgument("dst"), loadArgument("src"), loadArgument("fours")
	v := by(p, build.XMM, build.YMM)()
	build.Label("loop")
	by(p, build.VCVTPD2PSY, build.VCVTPS2PD)(operand.Mem{Base: src}, v)
	build.VMOVUPS(v, operand.Mem{Base: dst})
	build.ADDQ(operand.U8(4*by(p, double, single).size()), src)
	build.ADDQ(operand.U8(4*p.size()), dst)
	build.DECQ(fours)
	build.JNZ(operand.LabelRef("loop"))
	build.VZEROUPPER()
	build.RET()
}

func convertName(p precision) string { return "convertAVX2" + p.suffix() }
