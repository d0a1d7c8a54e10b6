package main

import (
	"math"
	"strings"
)

// A formula is applied to each element of its slices. It is written once, against machine,
// so that every instruction set does the same roundings in the same order.
type formula struct {
	name, slices, scalars string
	body                  func(m calc)
}

func (f formula) signature(element string) string {
	s := "(" + f.slices + " []" + element
	if f.scalars != "" {
		s += ", " + f.scalars + " " + element
	}
	return s + ")"
}

func (f formula) sliceNames() []string { return strings.Split(f.slices, ", ") }
func (f formula) scalarNames() []string {
	return strings.Fields(strings.ReplaceAll(f.scalars, ",", ""))
}

// value names an intermediate result of a machine.
type value int

type operation int

const (
	add operation = iota
	sub
	mul
	div
	larger  // a > b ? a : b, so a NaN in b passes
	smaller // a < b ? a : b
	and
	or
)

// machine emits the code for one element, or one vector of them.
type machine interface {
	read(slice string) value
	write(slice string, v value)
	scalar(name string) value
	pattern(bits uint64) value
	apply(op operation, a, b value) value
	fma(a, b, c value) value
	sqrt(a value) value
	shift(a value, left int) value
	ifLess(a, b, then, otherwise value) value
}

type calc struct {
	machine
	p precision
}

var formulas = []formula{
	{"exp", "dst, x", "", func(m calc) { m.write("dst", m.exp(m.read("x"))) }},
	{"log", "dst, x", "", func(m calc) { m.write("dst", m.log(m.read("x"))) }},
	{"tanh", "dst, x", "", func(m calc) { m.write("dst", m.tanh(m.read("x"))) }},
	{"logistic", "dst, x", "", func(m calc) {
		e := m.exp(m.apply(sub, m.number(0), m.read("x")))
		m.write("dst", m.apply(div, m.number(1), m.apply(add, e, m.number(1))))
	}},
	{"relu", "dst, x", "", func(m calc) { m.write("dst", m.apply(larger, m.number(0), m.read("x"))) }},
	{"tanhSlope", "delta, y", "", func(m calc) {
		y := m.read("y")
		m.write("delta", m.apply(mul, m.read("delta"), m.apply(sub, m.number(1), m.apply(mul, y, y))))
	}},
	{"logisticSlope", "delta, y", "", func(m calc) {
		y := m.read("y")
		m.write("delta", m.apply(mul, m.read("delta"), m.apply(mul, y, m.apply(sub, m.number(1), y))))
	}},
	{"reluSlope", "delta, y", "", func(m calc) {
		m.write("delta", m.ifLess(m.number(0), m.read("y"), m.read("delta"), m.number(0)))
	}},
	{"scale", "dst, x", "a", func(m calc) { m.write("dst", m.apply(mul, m.scalar("a"), m.read("x"))) }},
	{"multiply", "dst, x, y", "", func(m calc) { m.write("dst", m.apply(mul, m.read("x"), m.read("y"))) }},
	{"divide", "dst, x", "", func(m calc) { m.write("dst", m.apply(div, m.read("dst"), m.read("x"))) }},
	{"maximum", "dst, x", "", func(m calc) { m.write("dst", m.apply(larger, m.read("dst"), m.read("x"))) }},
	{"relativeExp", "x, sum, top", "", func(m calc) {
		// The results stay far above the subnormal numbers, on which many processors crawl.
		e := m.exp(m.apply(larger, m.number(by(m.p, -30.0, -300.0)), m.apply(sub, m.read("x"), m.read("top"))))
		m.write("x", e)
		m.write("sum", m.apply(add, m.read("sum"), e))
	}},
	{"complexMul", "re, im, xRe, xIm, yRe, yIm", "", func(m calc) {
		a, b, c, d := m.read("xRe"), m.read("xIm"), m.read("yRe"), m.read("yIm")
		m.write("re", m.apply(sub, m.apply(mul, a, c), m.apply(mul, b, d)))
		m.write("im", m.fma(a, d, m.apply(mul, b, c)))
	}},
	{"combine", "y, x", "keep, a", func(m calc) {
		m.write("y", m.fma(m.scalar("a"), m.read("x"), m.apply(mul, m.scalar("keep"), m.read("y"))))
	}},
	{"standardize", "dst, x", "center, factor, fill", func(m calc) {
		x := m.read("x")
		x = m.ifLess(x, m.number(1), x, m.ifLess(m.number(0), x, x, m.scalar("fill"))) // only NaN fails both
		m.write("dst", m.apply(mul, m.apply(sub, x, m.scalar("center")), m.scalar("factor")))
	}},
	{"within", "dst, x", "low, high", func(m calc) {
		x, none := m.read("x"), m.number(math.NaN())
		m.write("dst", m.ifLess(x, m.scalar("low"), none, m.ifLess(m.scalar("high"), x, none, x)))
	}},
	{"squash", "dst, x", "limit, bend", func(m calc) {
		x := m.apply(larger, m.apply(sub, m.number(0), m.scalar("limit")), m.apply(smaller, m.scalar("limit"), m.read("x")))
		m.write("dst", m.apply(div, x, m.sqrt(m.apply(add, m.number(1), m.apply(mul, m.apply(mul, x, x), m.scalar("bend"))))))
	}},
	{"adam", "step, first, second", "gain1, gain2, floor", adam},
}

func adam(m calc) {
	g, first, second := m.read("step"), m.read("first"), m.read("second")
	first = m.fma(m.scalar("gain1"), m.apply(sub, g, first), first)
	// The mean of a dead unit's zeros would end as a subnormal number, and stay one.
	first = m.apply(sub, m.apply(add, first, m.number(1e-20)), m.number(1e-20))
	second = m.fma(m.scalar("gain2"), m.apply(sub, m.fma(g, g, m.scalar("floor")), second), second)
	m.write("first", first)
	m.write("second", second)
	m.write("step", m.apply(div, first, m.sqrt(second)))
}

func (m calc) number(x float64) value { return m.pattern(m.p.pattern(x)) }

// polynomial evaluates Σ coefficient(i)·xⁱ for i below terms by Horner's rule.
func (m calc) polynomial(x value, terms int, coefficient func(i int) float64) value {
	sum := m.number(coefficient(terms - 1))
	for i := terms - 2; i >= 0; i-- {
		sum = m.fma(sum, x, m.number(coefficient(i)))
	}
	return sum
}

// rounder, when added, rounds to a whole number and leaves that plus the exponent bias in the low bits.
func (m calc) rounder() value { return m.number(math.Ldexp(1.5, m.p.mantissa) + float64(m.p.bias)) }

// ln2 gives ln 2 as a short high part, whose product with an exponent is exact, and the rest.
func (m calc) ln2() (high, low float64) {
	const short, long = 0x1.63p-1, 0x1.62e42feep-1
	return by(m.p, short, long), by(m.p, math.Ln2-short, math.Ln2-long)
}

// reduce splits x into k·ln 2 + r, and gives k plus rounder, k, and eʳ − 1 by its Taylor series.
func (m calc) reduce(x value) (rounded, k, expm1 value) {
	rounded = m.fma(x, m.number(math.Log2E), m.rounder())
	k = m.apply(sub, rounded, m.rounder())
	high, low := m.ln2()
	r := m.fma(k, m.number(-low), m.fma(k, m.number(-high), x))
	series := m.polynomial(r, by(m.p, 6, 12), func(i int) float64 { return 1 / math.Gamma(float64(i+3)) })
	return rounded, k, m.fma(m.apply(mul, r, r), series, r)
}

// exp applies 2ᵏ in two halves, so that results overflow and underflow as they should.
func (m calc) exp(x value) value {
	limit := by(m.p, 105.0, 750.0)
	x = m.apply(smaller, m.number(limit), m.apply(larger, m.number(-limit), x))
	rounded, k, expm1 := m.reduce(x)
	half := m.fma(k, m.number(0.5), m.rounder())
	rest := m.apply(add, m.apply(sub, rounded, half), m.rounder())
	power := m.shift(half, m.p.mantissa)
	return m.apply(mul, m.fma(expm1, power, power), m.shift(rest, m.p.mantissa))
}

// tanh is e/(e+2) with e = exp(2|x|) − 1, which keeps its relative accuracy near 0.
func (m calc) tanh(x value) value {
	signBit := uint64(1) << (m.p.bits - 1)
	size := m.apply(smaller, m.number(20), m.apply(and, x, m.pattern(signBit-1)))
	rounded, _, expm1 := m.reduce(m.apply(add, size, size))
	power := m.shift(rounded, m.p.mantissa)
	e := m.fma(expm1, power, m.apply(sub, power, m.number(1)))
	return m.apply(or, m.apply(div, e, m.apply(add, e, m.number(2))), m.apply(and, x, m.pattern(signBit)))
}

// log splits x into 2ᵏ·f with f near 1, and sums ln f = 2·atanh((f−1)/(f+1)).
func (m calc) log(x value) value {
	whole, bias := math.Ldexp(1, m.p.mantissa), float64(m.p.bias)
	leastNormal := math.Ldexp(1, 1-m.p.bias)
	normal := m.ifLess(x, m.number(leastNormal), m.apply(mul, x, m.number(whole)), x)
	offset := m.ifLess(x, m.number(leastNormal), m.number(whole+bias+float64(m.p.mantissa)), m.number(whole+bias))
	k := m.apply(sub, m.apply(or, m.shift(normal, -m.p.mantissa), m.number(whole)), offset)
	f := m.apply(or, m.apply(and, normal, m.pattern(1<<m.p.mantissa-1)), m.number(1))
	k = m.ifLess(f, m.number(math.Sqrt2), k, m.apply(add, k, m.number(1)))
	f = m.ifLess(f, m.number(math.Sqrt2), f, m.apply(mul, f, m.number(0.5)))
	s := m.apply(div, m.apply(sub, f, m.number(1)), m.apply(add, f, m.number(1)))
	s2 := m.apply(mul, s, s)
	series := m.polynomial(s2, by(m.p, 4, 10), func(i int) float64 { return 2 / float64(2*i+3) })
	high, low := m.ln2()
	tail := m.fma(m.apply(mul, s, s2), series, m.apply(mul, k, m.number(low)))
	result := m.fma(k, m.number(high), m.fma(s, m.number(2), tail))
	result = m.ifLess(m.number(0), x, result, m.number(math.Inf(-1)))
	result = m.ifLess(x, m.number(0), m.number(math.NaN()), result)
	return m.ifLess(x, m.number(math.Inf(1)), result, x)
}
