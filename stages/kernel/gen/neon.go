package main

import (
	"bytes"
	"fmt"
)

// neon writes arm64 assembly as text, since avo knows only x86.
type neon struct {
	precision
	w *bytes.Buffer
	// oneLane makes loads and stores move a single element, as NEON has no masks. The other lanes are zeros.
	oneLane bool
}

// A vreg is the number of a vector register.
type vreg int

const vregs = 32

// writeNEON writes a precision's routines to code, and their declarations and table to source.
func writeNEON(code, source *bytes.Buffer, p precision) {
	n := neon{precision: p, w: code}
	var tiles, functions []string
	for _, s := range neonShapes {
		t := neonTile{neon{p, code, s.vectors == 0}, s.rows, max(s.vectors, 1)}
		name := fmt.Sprintf("tile%dx%dNEON%s", t.rows, t.vectors*t.lanes(), p.suffix())
		fmt.Fprintf(source, "\nfunc %s%s\n", name, tileSignature(p))
		t.emit(name)
		tiles = append(tiles, tileEntry(t.rows, t.vectors*t.lanes(), false, name))
	}
	for _, f := range formulas {
		name := f.name + "NEON" + p.suffix()
		fmt.Fprintf(source, "\nfunc %s%s\n", name, f.signature(p.goType()))
		n.emitFormula(name, f)
		functions = append(functions, f.name+": "+name)
	}
	writeTable(source, "neon", p, tiles, functions)
}

func (n neon) lanes() int {
	if n.oneLane {
		return 1
	}
	return 128 / n.bits
}

func (n neon) line(format string, args ...any) { fmt.Fprintf(n.w, "\t"+format+"\n", args...) }
func (n neon) label(name string)               { fmt.Fprintf(n.w, "%s:\n", name) }

func (n neon) begin(name string, argumentBytes int) {
	fmt.Fprintf(n.w, "\nTEXT ·%s(SB), NOSPLIT, $0-%d\n", name, argumentBytes)
}

// numbers names a register as a vector of the precision's elements.
func (n neon) numbers(v vreg) string { return fmt.Sprintf("V%d.%s", v, by(n.precision, "S4", "D2")) }

func (n neon) move() string {
	if n.oneLane {
		return by(n.precision, "FMOVS", "FMOVD")
	}
	return "FMOVQ"
}

func (n neon) load(v vreg, base, vector int) { n.line("%s %d(R%d), F%d", n.move(), 16*vector, base, v) }
func (n neon) store(v vreg, base, vector int) {
	n.line("%s F%d, %d(R%d)", n.move(), v, 16*vector, base)
}

func (n neon) addProduct(sum, a, b vreg) {
	n.line("VFMLA %s, %s, %s", n.numbers(a), n.numbers(b), n.numbers(sum))
}

// An opcode is an instruction on four float32s that Go's assembler lacks, from the Arm Architecture Reference Manual.
type opcode struct {
	name string
	bits uint32
}

var (
	neonArithmetic = map[operation]opcode{
		add: {"FADD", 0x4e20d400}, sub: {"FSUB", 0x4ea0d400}, mul: {"FMUL", 0x6e20dc00}, div: {"FDIV", 0x6e20fc00},
	}
	neonGreater = opcode{"FCMGT", 0x6ea0e400}
	neonRoot    = opcode{"FSQRT", 0x6ea1f800}
	neonNegate  = opcode{"FNEG", 0x6ea0f800}
)

// encode writes an opcode, given its destination and then its one or two sources.
func (n neon) encode(op opcode, registers ...vreg) {
	word := op.bits | by[uint32](n.precision, 0, 1<<22)
	for i, v := range registers {
		word |= uint32(v) << []int{0, 5, 16}[i]
	}
	n.line("WORD $%#x // %s %v", word, op.name, registers)
}
