package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// shape is the block of a matrix product that stays in registers. A masked one may end within its last vector.
type shape struct {
	rows, vectors int
	masked        bool
}

// shapes lists the tiles from the widest to the narrowest, and for one width from the tallest.
func (t target) shapes() []shape {
	if t.avx512() {
		return []shape{{6, 4, true}, {4, 4, true}, {2, 4, true}, {8, 3, true}, {8, 2, true}, {8, 1, true}}
	}
	return []shape{{6, 2, false}, {4, 2, false}, {8, 1, true}}
}

func (s shape) name(t target) string {
	return fmt.Sprintf("tile%dx%d%s%s", s.rows, s.vectors, t.set(), t.suffix())
}

// tileEmitter writes one tile's code; kernel.tile says what it computes.
type tileEmitter struct {
	target
	shape
	lastMask reg.Register
	sums     [][]reg.VecVirtual
}

func emitTile(t target, s shape) {
	build.TEXT(s.name(t), attr.NOSPLIT, "func"+tileSignature(t.precision))
	e := tileEmitter{target: t, shape: s}
	if s.masked {
		n := loadArgument("cols")
		build.SUBQ(operand.U8((s.vectors-1)*t.lanes()), n)
		e.lastMask = t.mask(n)
	}
	e.loadStart()
	e.negateIfAsked("multiply")
	e.multiply()
	e.negateIfAsked("store")
	e.storeSums()
}

func (e *tileEmitter) at(base reg.Register, vector int) (operand.Mem, reg.Register) {
	m := operand.Mem{Base: base, Disp: vector * e.width / 8}
	if vector == e.vectors-1 {
		return m, e.lastMask
	}
	return m, nil
}

func (e *tileEmitter) loadRow(base reg.Register) []reg.VecVirtual {
	row := make([]reg.VecVirtual, e.vectors)
	for j := range row {
		row[j] = e.load(e.at(base, j))
	}
	return row
}

// rowAfter gives the position of row i from that of row i-1. Rows past the last repeat it,
// so that a short tile reads nothing outside its matrices.
func (e *tileEmitter) rowAfter(previous, stride reg.Register, i int) reg.Register {
	next := build.GP64()
	build.LEAQ(operand.Mem{Base: previous, Index: stride, Scale: 1}, next)
	build.CMPQ(argument("rows"), operand.U8(i))
	build.CMOVQLE(previous, next)
	return next
}

func (e *tileEmitter) loadStart() {
	row, stride := loadArgument("start"), e.stride("startRow")
	for i := range e.rows {
		if i > 0 {
			row = e.rowAfter(row, stride, i)
		}
		e.sums = append(e.sums, e.loadRow(row))
	}
}

func (e *tileEmitter) negateIfAsked(next string) {
	build.CMPB(argument("negate"), operand.U8(0))
	build.JE(operand.LabelRef(next))
	sign := e.broadcast(constant(1 << (e.bits - 1)))
	for _, row := range e.sums {
		for _, sum := range row {
			build.VXORPS(sign, sum, sum)
		}
	}
	build.Label(next)
}

func (e *tileEmitter) multiply() {
	rows, aRow := []reg.Register{loadArgument("a")}, e.stride("aRow")
	for i := 1; i < e.rows; i++ {
		rows = append(rows, e.rowAfter(rows[i-1], aRow, i))
	}
	b, aCol, bRow, depth, offset := loadArgument("b"), e.stride("aCol"), e.stride("bRow"), loadArgument("depth"), build.GP64()
	build.XORQ(offset, offset)
	build.Label("loop")
	right := e.loadRow(b)
	for i, row := range rows {
		left := e.broadcast(operand.Mem{Base: row, Index: offset, Scale: 1})
		for j := range right {
			by(e.precision, build.VFMADD231PS, build.VFMADD231PD)(right[j], left, e.sums[i][j])
		}
	}
	build.ADDQ(aCol, offset)
	build.ADDQ(bRow, b)
	build.DECQ(depth)
	build.JNZ(operand.LabelRef("loop"))
}

func (e *tileEmitter) storeSums() {
	c, stride := loadArgument("c"), e.stride("cRow")
	for i, row := range e.sums {
		if i > 0 {
			build.CMPQ(argument("rows"), operand.U8(i))
			build.JLE(operand.LabelRef("done"))
			build.ADDQ(stride, c)
		}
		for j, sum := range row {
			m, mask := e.at(c, j)
			e.store(sum, m, mask)
		}
	}
	build.Label("done")
	build.VZEROUPPER()
	build.RET()
}
