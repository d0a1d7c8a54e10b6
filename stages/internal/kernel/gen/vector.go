package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// vectorMachine emits a formula as assembly.
type vectorMachine struct {
	target
	slices map[string]operand.Mem
	tail   reg.Register
	values []reg.VecVirtual
}

// emitFormula writes a loop over whole vectors, and then one masked pass over what is left.
func emitFormula(t target, f formula) {
	build.TEXT(f.name+t.set()+t.suffix(), attr.NOSPLIT, "func"+f.signature(t.goType()))
	m, index := &vectorMachine{target: t, slices: map[string]operand.Mem{}}, build.GP64()
	for _, name := range f.sliceNames() {
		m.slices[name] = operand.Mem{Base: build.Load(build.Param(name).Base(), build.GP64()), Index: index, Scale: uint8(t.size())}
	}
	left := build.Load(build.ParamIndex(0).Len(), build.GP64())
	build.XORQ(index, index)
	build.Label("loop")
	build.CMPQ(left, operand.U8(t.lanes()))
	build.JL(operand.LabelRef("tail"))
	f.body(calc{m, t.precision})
	build.ADDQ(operand.U8(t.lanes()), index)
	build.SUBQ(operand.U8(t.lanes()), left)
	build.JMP(operand.LabelRef("loop"))
	build.Label("tail")
	build.TESTQ(left, left)
	build.JZ(operand.LabelRef("done"))
	m.tail = t.mask(left)
	f.body(calc{m, t.precision})
	build.Label("done")
	build.VZEROUPPER()
	build.RET()
}

func constant(bits uint64) operand.Mem { return global(fmt.Sprintf("x%x", bits), bits) }

func (m *vectorMachine) keep(v reg.VecVirtual) value {
	m.values = append(m.values, v)
	return value(len(m.values) - 1)
}

func (m *vectorMachine) read(slice string) value     { return m.keep(m.load(m.slices[slice], m.tail)) }
func (m *vectorMachine) write(slice string, v value) { m.store(m.values[v], m.slices[slice], m.tail) }
func (m *vectorMachine) scalar(name string) value    { return m.keep(m.broadcast(argument(name))) }
func (m *vectorMachine) pattern(bits uint64) value   { return m.keep(m.broadcast(constant(bits))) }

type instruction = func(...operand.Op)

var instructions = map[operation][2]instruction{
	add:     {build.VADDPS, build.VADDPD},
	sub:     {build.VSUBPS, build.VSUBPD},
	mul:     {build.VMULPS, build.VMULPD},
	div:     {build.VDIVPS, build.VDIVPD},
	larger:  {build.VMAXPS, build.VMAXPD},
	smaller: {build.VMINPS, build.VMINPD},
	and:     {build.VANDPS, build.VANDPD},
	or:      {build.VORPS, build.VORPD},
}

// emit runs an instruction into a new register.
func (m *vectorMachine) emit(forSingle, forDouble instruction, sources ...operand.Op) value {
	v := m.vector()
	by(m.precision, forSingle, forDouble)(append(sources, v)...)
	return m.keep(v)
}

func (m *vectorMachine) apply(op operation, a, b value) value {
	return m.emit(instructions[op][0], instructions[op][1], m.values[b], m.values[a])
}

func (m *vectorMachine) fma(a, b, c value) value {
	sum := m.emit(build.VMOVAPS, build.VMOVAPD, m.values[c])
	by(m.precision, build.VFMADD231PS, build.VFMADD231PD)(m.values[a], m.values[b], m.values[sum])
	return sum
}

func (m *vectorMachine) sqrt(a value) value { return m.emit(build.VSQRTPS, build.VSQRTPD, m.values[a]) }

func (m *vectorMachine) shift(a value, left int) value {
	if left < 0 {
		return m.emit(build.VPSRLD, build.VPSRLQ, operand.U8(-left), m.values[a])
	}
	return m.emit(build.VPSLLD, build.VPSLLQ, operand.U8(left), m.values[a])
}

func (m *vectorMachine) ifLess(a, b, then, otherwise value) value {
	const lessThan = operand.U8(0x11)
	if m.avx512() {
		k := build.K()
		by(m.precision, build.VCMPPS, build.VCMPPD)(lessThan, m.values[b], m.values[a], k)
		return m.emit(build.VBLENDMPS, build.VBLENDMPD, m.values[then], m.values[otherwise], k)
	}
	less, v := m.emit(build.VCMPPS, build.VCMPPD, lessThan, m.values[b], m.values[a]), m.vector()
	by(m.precision, build.VBLENDVPS, build.VBLENDVPD)(m.values[less], m.values[then], m.values[otherwise], v)
	return m.keep(v)
}
