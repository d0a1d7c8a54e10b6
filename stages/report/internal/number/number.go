// Package number writes numbers, counts and lists for people to read.
package number

import (
	"math"
	"strconv"
	"strings"
)

// Absent stands where there is no value.
const Absent = "–"

// Space ties a number to its unit, so that no line breaks between them.
const Space = "\u00a0"

// Format writes a number in some unit.
type Format func(float64) string

// WithDigits writes in the format's unit, with more digits than it keeps.
func (f Format) WithDigits(digits int) Format {
	scale, unit := 1.0, ""
	if f(1) == Percent(1) {
		scale, unit = 100, "%"
	} else if _, name, found := strings.Cut(f(1), Space); found {
		unit = Space + name
	}
	return func(v float64) string {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return f(v)
		}
		return Digits(scale*v, digits) + unit
	}
}

// Apart is the format with enough digits that no two of some values read the same, unless they are [Alike].
func (f Format) Apart(values ...float64) Format {
	power := func(v float64) int { return int(math.Floor(math.Log10(math.Abs(v)))) }
	digits := 0
	for i, a := range values {
		for _, b := range values[:i] {
			if !math.IsNaN(a-b) && !Alike(a, b) && f(a) == f(b) {
				digits = max(digits, power(a)-power(a-b)+1)
			}
		}
	}
	if digits == 0 {
		return f
	}
	return f.WithDigits(digits)
}

// Alike reports whether two figures differ by no more than those of two fits that converged to one model.
func Alike(a, b float64) bool { return a == b || math.Abs(a-b) < 1e-8*min(math.Abs(a), math.Abs(b)) }

// Short keeps three significant digits, and every digit before the point: 0.354, 24,852, 9.8e−5.
func Short(v float64) string { return Digits(v, 3) }

// Long keeps five.
func Long(v float64) string { return Digits(v, 5) }

// Plain is Long for a number that may be a year, and so has no comma below 10,000.
func Plain(v float64) string {
	if math.Abs(v) < 1e4 {
		return strings.ReplaceAll(Long(v), ",", "")
	}
	return Long(v)
}

// In is Short with a unit after it.
func In(unit string) Format { return func(v float64) string { return scaled(v, Space+unit) } }

// perfectWithin is how close to 1 a score must be to be written as 1. Further off, it gets the digits that show it.
const perfectWithin = 1e-9

// smallestPlain is 0.0001 less a rounding error, as in a share times 100. Below it, a number has an exponent.
const smallestPlain = 1e-4 - 1e-16

// Digits keeps that many significant digits, and every digit before the point.
func Digits(v float64, digits int) string {
	size := math.Abs(v)
	switch {
	case math.IsNaN(v):
		return Absent
	case v < 0:
		return "−" + Digits(size, digits)
	case math.IsInf(v, 1):
		return "∞"
	case size == 0:
		return "0"
	case size < smallestPlain || size >= 1e9:
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(v, 'e', digits-1, 64), "e")
		power, _ := strconv.Atoi(exponent)
		return trimZeros(mantissa) + "e" + Short(float64(power))
	}
	decimals := max(0, digits-1-int(math.Floor(math.Log10(size))))
	if _, fraction := math.Modf(v); fraction == 0.5 && size < 1e4 { // a median of counts
		decimals = max(decimals, 1)
	}
	text := trimZeros(strconv.FormatFloat(v, 'f', decimals, 64))
	if text == "1" && v < 1-perfectWithin {
		return Digits(v, digits+1)
	}
	return groupThousands(text)
}

func trimZeros(s string) string {
	if !strings.Contains(s, ".") {
		return s
	}
	return strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
}

func groupThousands(s string) string {
	whole, _, _ := strings.Cut(s, ".")
	for i := len(whole) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Percent writes a share: 0.17 is 17%, and 0.99967 is 99.97%.
func Percent(share float64) string {
	text := scaled(share*100, "%")
	for digits := 4; text == "100%" && share < 1-perfectWithin; digits++ {
		text = Digits(share*100, digits) + "%"
	}
	return text
}

// Seconds writes a duration in s, ms or µs.
func Seconds(s float64) string {
	switch size := math.Abs(s); {
	case size == 0 || size >= 1:
		return scaled(s, Space+"s")
	case size >= 1e-3:
		return scaled(s*1e3, Space+"ms")
	}
	return scaled(s*1e6, Space+"µs")
}

// Bytes writes a size in decimal units.
func Bytes(n float64) string {
	for _, unit := range []string{"B", "kB", "MB"} {
		if n < 999.5 {
			return scaled(n, Space+unit)
		}
		n /= 1000
	}
	return scaled(n, Space+"GB")
}

// Times writes a ratio: 12×, 1.04×.
func Times(ratio float64) string {
	if ratio < 2 {
		return Short(ratio) + "×"
	}
	return Digits(ratio, 2) + "×"
}

// Signed is a format that writes the sign of positive numbers too.
func Signed(format Format) Format {
	return func(v float64) string {
		if v > 0 {
			return "+" + format(v)
		}
		return format(v)
	}
}

// P writes a p-value with its relation: p = 0.021, p < 0.001.
func P(p float64) string {
	if p < 0.001 {
		return "p" + Space + "<" + Space + "0.001"
	}
	return "p" + Space + "=" + Space + Digits(p, 2)
}

// Count writes a number of things: 1 run, 1,000 runs.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Short(float64(n)) + " " + noun
}

// List writes items as in "a, b and c".
func List(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

func scaled(v float64, unit string) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return Short(v)
	}
	return Short(v) + unit
}
