package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// vectorMachine emits a formula as assembly, for several vectors in step: a formula is one long
// chain of dependent instructions, and the processor needs others to fill the waits.
type vectorMachine struct {
	target
	slices  map[string]operand.Mem
	abreast int
	mask    reg.Register
	values  [][]reg.VecVirtual
}

// emitFormula writes a loop over several vectors at a time, and then a masked one over what is left.
func emitFormula(t target, f formula) {
	build.TEXT(f.name+t.set()+t.suffix(), attr.NOSPLIT, "func"+f.signature(t.goType()))
	m, index := &vectorMachine{target: t, slices: map[string]operand.Mem{}, abreast: t.width / 128}, build.GP64()
	if f.name == "log" { // it needs the registers itself
		m.abreast = 1
	}
	for _, name := range f.sliceNames() {
		m.slices[name] = operand.Mem{Base: build.Load(build.Param(name).Base(), build.GP64()), Index: index, Scale: uint8(t.size())}
	}
	left := build.Load(build.ParamIndex(0).Len(), build.GP64())
	pass := func(loop string) {
		f.body(calc{m, t.precision})
		build.ADDQ(operand.U8(m.abreast*t.lanes()), index)
		build.SUBQ(operand.U8(m.abreast*t.lanes()), left)
		build.JMP(operand.LabelRef(loop))
	}
	build.XORQ(index, index)
	build.Label("loop")
	build.CMPQ(left, operand.U8(m.abreast*t.lanes()))
	build.JL(operand.LabelRef("tail"))
	pass("loop")

	build.Label("tail")
	build.TESTQ(left, left)
	build.JLE(operand.LabelRef("done"))
	lanes := build.GP64()
	build.MOVQ(operand.U32(t.lanes()), lanes)
	build.CMPQ(left, lanes)
	build.CMOVQLT(left, lanes)
	m.abreast, m.mask = 1, t.mask(lanes)
	pass("tail")

	build.Label("done")
	build.VZEROUPPER()
	build.RET()
}

func constant(bits uint64) operand.Mem { return global(fmt.Sprintf("x%x", bits), bits) }

// each makes a value from what is emitted for each vector.
func (m *vectorMachine) each(emit func(i int) reg.VecVirtual) value {
	vectors := make([]reg.VecVirtual, m.abreast)
	for i := range vectors {
		vectors[i] = emit(i)
	}
	m.values = append(m.values, vectors)
	return value(len(m.values) - 1)
}

func (m *vectorMachine) at(slice string, i int) operand.Mem {
	return m.slices[slice].Offset(i * m.width / 8)
}

func (m *vectorMachine) read(slice string) value {
	return m.each(func(i int) reg.VecVirtual { return m.load(m.at(slice, i), m.mask) })
}

func (m *vectorMachine) write(slice string, v value) {
	for i, vector := range m.values[v] {
		m.store(vector, m.at(slice, i), m.mask)
	}
}

func (m *vectorMachine) scalar(name string) value  { return m.shared(argument(name)) }
func (m *vectorMachine) pattern(bits uint64) value { return m.shared(constant(bits)) }

func (m *vectorMachine) shared(at operand.Mem) value {
	vector := m.broadcast(at)
	return m.each(func(int) reg.VecVirtual { return vector })
}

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
func (m *vectorMachine) emit(forSingle, forDouble instruction, sources ...operand.Op) reg.VecVirtual {
	v := m.vector()
	by(m.precision, forSingle, forDouble)(append(sources, v)...)
	return v
}

func (m *vectorMachine) apply(op operation, a, b value) value {
	return m.each(func(i int) reg.VecVirtual {
		return m.emit(instructions[op][0], instructions[op][1], m.values[b][i], m.values[a][i])
	})
}

func (m *vectorMachine) fma(a, b, c value) value {
	return m.each(func(i int) reg.VecVirtual {
		sum := m.emit(build.VMOVAPS, build.VMOVAPD, m.values[c][i])
		by(m.precision, build.VFMADD231PS, build.VFMADD231PD)(m.values[a][i], m.values[b][i], sum)
		return sum
	})
}

func (m *vectorMachine) sqrt(a value) value {
	return m.each(func(i int) reg.VecVirtual { return m.emit(build.VSQRTPS, build.VSQRTPD, m.values[a][i]) })
}

func (m *vectorMachine) shift(a value, left int) value {
	return m.each(func(i int) reg.VecVirtual {
		if left < 0 {
			return m.emit(build.VPSRLD, build.VPSRLQ, operand.U8(-left), m.values[a][i])
		}
		return m.emit(build.VPSLLD, build.VPSLLQ, operand.U8(left), m.values[a][i])
	})
}

func (m *vectorMachine) ifLess(a, b, then, otherwise value) value {
	return m.each(func(i int) reg.VecVirtual {
		x, y, yes, no := m.values[a][i], m.values[b][i], m.values[then][i], m.values[otherwise][i]
		if m.avx512() {
			k := build.K()
			by(m.precision, build.VCMPPS, build.VCMPPD)(lessThan, y, x, k)
			return m.emit(build.VBLENDMPS, build.VBLENDMPD, yes, no, k)
		}
		less, v := m.emit(build.VCMPPS, build.VCMPPD, lessThan, y, x), m.vector()
		by(m.precision, build.VBLENDVPS, build.VBLENDVPD)(less, yes, no, v)
		return v
	})
}
