package main

import (
	"bytes"
	"fmt"
)

// goMachine emits a formula as Go. Every result is converted explicitly, which forbids the compiler to fuse it.
type goMachine struct {
	precision
	w    *bytes.Buffer
	next value
}

func writePortable(w *bytes.Buffer, p precision) {
	var functions []string
	for _, f := range formulas {
		functions = append(functions, f.name+": "+f.name+p.suffix())
	}
	writeTable(w, "portable", p, []string{tileEntry(portableSide, portableSide, true, "tile"+p.suffix())}, functions)
	writePortableTile(w, p)
	for _, f := range formulas {
		fmt.Fprintf(w, "\nfunc %s%s%s {\nfor i := range %s {\n", f.name, p.suffix(), f.signature(p.goType()), f.sliceNames()[0])
		f.body(calc{&goMachine{precision: p, w: w}, p})
		fmt.Fprintln(w, "}\n}")
	}
}

func (m *goMachine) let(format string, args ...any) value {
	m.next++
	fmt.Fprintf(m.w, "v%d := %s\n", m.next, fmt.Sprintf(format, args...))
	return m.next
}

func (m *goMachine) fromBits(format string, args ...any) value {
	return m.let("math.Float%dfrombits(%s)", m.bits, fmt.Sprintf(format, args...))
}

func (m *goMachine) toBits(a value) string { return fmt.Sprintf("math.Float%dbits(v%d)", m.bits, a) }

func (m *goMachine) read(slice string) value     { return m.let("%s[i]", slice) }
func (m *goMachine) write(slice string, v value) { fmt.Fprintf(m.w, "%s[i] = v%d\n", slice, v) }
func (m *goMachine) scalar(name string) value    { return m.let("%s", name) }
func (m *goMachine) pattern(bits uint64) value   { return m.fromBits("%#x", bits) }
func (m *goMachine) fma(a, b, c value) value     { return m.let("%s(v%d, v%d, v%d)", m.goFMA(), a, b, c) }

func (p precision) goFMA() string { return by(p, "fma32", "math.FMA") }

func (m *goMachine) apply(op operation, a, b value) value {
	symbol := map[operation]string{add: "+", sub: "-", mul: "*", div: "/", and: "&", or: "|"}[op]
	switch op {
	case larger:
		return m.ifLess(b, a, a, b)
	case smaller:
		return m.ifLess(a, b, a, b)
	case and, or:
		return m.fromBits("%s %s %s", m.toBits(a), symbol, m.toBits(b))
	}
	return m.let("%s(v%d %s v%d)", m.goType(), a, symbol, b)
}

func (m *goMachine) sqrt(a value) value {
	return m.let(by(m.precision, "float32(math.Sqrt(float64(v%d)))", "math.Sqrt(v%d)"), a)
}

func (m *goMachine) shift(a value, left int) value {
	if left < 0 {
		return m.fromBits("%s >> %d", m.toBits(a), -left)
	}
	return m.fromBits("%s << %d", m.toBits(a), left)
}

func (m *goMachine) ifLess(a, b, then, otherwise value) value {
	return m.let("choose(v%d < v%d, v%d, v%d)", a, b, then, otherwise)
}

const portableSide = 4

// writePortableTile writes a tile with a variable for each sum, which the compiler keeps in registers.
func writePortableTile(w *bytes.Buffer, p precision) {
	each := func(format string) {
		for i := range portableSide * portableSide {
			fmt.Fprintf(w, format+"\n", i/portableSide, i%portableSide)
		}
	}
	fmt.Fprintf(w, "\nfunc tile%s%s {\n", p.suffix(), tileSignature(p))
	fmt.Fprintf(w, "sign := choose[%s](negate, -1, 1)\n", p.goType())
	for i := range portableSide {
		fmt.Fprintf(w, "i%d, j%[1]d := min(%[1]d, rows-1), min(%[1]d, cols-1)\n", i)
	}
	each("s%d%d := sign * *element(start, i%[1]d*startRow+j%[2]d)")
	fmt.Fprintln(w, "for k := range depth {")
	for i := range portableSide {
		fmt.Fprintf(w, "a%d, b%[1]d := *element(a, i%[1]d*aRow+k*aCol), *element(b, k*bRow+j%[1]d)\n", i)
	}
	each("s%d%d = " + p.goFMA() + "(a%[1]d, b%[2]d, s%[1]d%[2]d)")
	fmt.Fprintln(w, "}")
	each("*element(c, i%d*cRow+j%d) = sign * s%[1]d%[2]d")
	fmt.Fprintln(w, "}")
}
