package main

import (
	"bytes"
	"fmt"
	"log"
	"slices"
	"strings"
)

// neonMachine emits a formula for one vector. It needs a rehearsal, to learn when each value's register comes free.
type neonMachine struct {
	neon
	formula   formula
	rehearsal bool
	lastUse   map[value]value // the value being made when each is last read
	registers []vreg          // of each value so far
}

// The general registers from 0 hold the slices' addresses, and these two the rest.
const elementsLeft, scalarAddress = 8, 9

// emitFormula writes a loop over whole vectors, and then one over the elements that are left.
func (n neon) emitFormula(name string, f formula) {
	names := f.sliceNames()
	n.begin(name, 24*len(names)+n.size()*len(f.scalarNames()))
	for i, slice := range names {
		n.line("MOVD %s_base+%d(FP), R%d", slice, 24*i, i)
	}
	n.line("MOVD %s_len+8(FP), R%d", names[0], elementsLeft)
	lastUse := map[value]value{}
	f.body(calc{&neonMachine{neon: neon{precision: n.precision, w: new(bytes.Buffer)}, formula: f, rehearsal: true, lastUse: lastUse}, n.precision})
	for _, labels := range [][2]string{{"loop", "tail"}, {"tail", "done"}} {
		n.label(labels[0])
		n.line("CMP $%d, R%d", n.lanes(), elementsLeft)
		n.line("BLT %s", labels[1])
		f.body(calc{&neonMachine{neon: n, formula: f, lastUse: lastUse}, n.precision})
		for i := range names {
			n.line("ADD $%d, R%d", n.lanes()*n.size(), i)
		}
		n.line("SUB $%d, R%d", n.lanes(), elementsLeft)
		n.line("B %s", labels[0])
		n.oneLane = true
	}
	n.label("done")
	n.line("RET")
}

func (m *neonMachine) next() value { return value(len(m.registers)) }

// use gives the register of a value that the next one is made from.
func (m *neonMachine) use(v value) vreg {
	if m.rehearsal {
		m.lastUse[v] = m.next()
	}
	return m.registers[v]
}

// define has emit compute the next value in a register that holds nothing of use, not even to emit.
func (m *neonMachine) define(emit func(to vreg)) value {
	var taken [vregs]bool
	for v, register := range m.registers {
		taken[register] = taken[register] || !m.rehearsal && m.lastUse[value(v)] >= m.next()
	}
	free := slices.Index(taken[:], false)
	if free < 0 {
		log.Fatalf("%s needs too many registers", m.formula.name)
	}
	return m.defineIn(vreg(free), emit)
}

func (m *neonMachine) defineIn(register vreg, emit func(to vreg)) value {
	emit(register)
	m.registers = append(m.registers, register)
	return m.next() - 1
}

func (m *neonMachine) address(slice string) int { return slices.Index(m.formula.sliceNames(), slice) }

func (m *neonMachine) read(slice string) value {
	return m.define(func(to vreg) { m.load(to, m.address(slice), 0) })
}

func (m *neonMachine) write(slice string, v value) { m.store(m.use(v), m.address(slice), 0) }

func (m *neonMachine) scalar(name string) value {
	return m.define(func(to vreg) {
		offset := 24*len(m.formula.sliceNames()) + m.size()*slices.Index(m.formula.scalarNames(), name)
		m.line("MOVD $%s+%d(FP), R%d", name, offset, scalarAddress)
		m.line("VLD1R (R%d), [%s]", scalarAddress, m.numbers(to))
	})
}

func (m *neonMachine) pattern(bits uint64) value {
	return m.define(func(to vreg) { m.line("VMOVQ $%#x, $%#[1]x, V%d", by(m.precision, bits<<32|bits, bits), to) })
}

// bitwise writes an instruction that takes registers as bytes. The destination comes last.
func (m *neonMachine) bitwise(instruction string, registers ...vreg) {
	var operands []string
	for _, v := range registers {
		operands = append(operands, fmt.Sprintf("V%d.B16", v))
	}
	m.line("%s %s", instruction, strings.Join(operands, ", "))
}

func (m *neonMachine) apply(op operation, a, b value) value {
	switch op {
	case larger: // FMAX and FMIN would treat NaN and −0 otherwise
		return m.ifLess(b, a, a, b)
	case smaller:
		return m.ifLess(a, b, a, b)
	case and, or:
		return m.define(func(to vreg) { m.bitwise(map[operation]string{and: "VAND", or: "VORR"}[op], m.use(a), m.use(b), to) })
	}
	return m.define(func(to vreg) { m.encode(neonArithmetic[op], to, m.use(a), m.use(b)) })
}

func (m *neonMachine) fma(a, b, c value) value {
	if m.lastUse[c] == m.next() {
		return m.defineIn(m.use(c), func(sum vreg) { m.addProduct(sum, m.use(a), m.use(b)) })
	}
	return m.define(func(sum vreg) {
		m.bitwise("VMOV", m.use(c), sum)
		m.addProduct(sum, m.use(a), m.use(b))
	})
}

func (m *neonMachine) sqrt(a value) value {
	return m.define(func(to vreg) { m.encode(neonRoot, to, m.use(a)) })
}

func (m *neonMachine) shift(a value, left int) value {
	instruction := "VSHL"
	if left < 0 {
		instruction, left = "VUSHR", -left
	}
	return m.define(func(to vreg) { m.line("%s $%d, %s, %s", instruction, left, m.numbers(m.use(a)), m.numbers(to)) })
}

func (m *neonMachine) ifLess(a, b, then, otherwise value) value {
	return m.define(func(to vreg) {
		m.encode(neonGreater, to, m.use(b), m.use(a))
		m.bitwise("VBSL", m.use(otherwise), m.use(then), to)
	})
}
