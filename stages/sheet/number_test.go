package sheet

import (
	"math"
	"math/big"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func checkAgainstStrconv(t interface{ Fatalf(string, ...any) }, text string) {
	want, err := strconv.ParseFloat(text, 64)
	for _, following := range []string{"", ",12345678901234567890\n"} {
		got, end, ok := parsePlain([]byte(text+following), 0, '.')
		if ok != (err == nil) || ok && (end != len(text) || math.Float64bits(got) != math.Float64bits(want)) {
			t.Fatalf("%q gave %v, %d, %v; strconv gives %v, %v", text, got, end, ok, want, err)
		}
	}
}

func TestPlainNumbersRoundAsStrconvDoes(t *testing.T) {
	for _, text := range []string{"0", "-0", "-0.0", "1.", ".5", "+3", "1e23", "1e999", "4.9e-324", "9007199254740993", "9007199254740993.0",
		"18446744073709551616", "9999999999999999999", "0.000000000000000000000000012345678901234567", "0.00000000000000000000000", "1e-27", "0e-25"} {
		checkAgainstStrconv(t, text)
	}
	digits := rapid.StringMatching(`-?[0-9]{1,21}(\.[0-9]{0,21})?([eE][-+]?[0-9]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			checkAgainstStrconv(t, digits.Draw(t, "text"))
			// Close to halfway between two floats, where a careless rounding shows.
			x := rapid.Float64Range(1e-6, 1e15).Draw(t, "x")
			halfway := new(big.Float).SetPrec(60).SetFloat64(x)
			halfway.Add(halfway, big.NewFloat((math.Nextafter(x, math.Inf(1))-x)/2))
			checkAgainstStrconv(t, halfway.Text('e', rapid.IntRange(15, 19).Draw(t, "digits")))
		}
	})
}

func TestWrittenNumbers(t *testing.T) {
	no := math.NaN()
	for text, want := range map[string][2]float64{ // with a decimal point, and with a decimal comma
		"1,234": {1234, 1.234}, "1.234": {1.234, 1234}, "1,234.5": {1234.5, no}, "1.234,5": {no, 1234.5}, "0,123": {no, 0.123},
		"1\u00a0234,5": {no, 1234.5}, "1'234.5": {1234.5, no}, "12,34,567": {1234567, no}, "1,2,3": {no, no}, "1 2": {no, no},
		"−3.5": {-3.5, no}, "１２": {12, 12}, "12.5%": {0.125, no}, "7 %": {0.07, 0.07}, "$1,200.50": {1200.5, no}, "-$3": {-3, -3}, "3,50 €": {no, 3.5},
		"1,5E-03": {no, 0.0015}, "5$5": {no, no}, "12 kg": {no, no}, "(0.13)": {-0.13, no}, "($1,200.50)": {-1200.5, no}, "$ (5)": {-5, -5}, "(7%)": {-0.07, -0.07}, "(-3)": {no, no}, "(3": {no, no}, "3(4)": {no, no}, "3-": {no, no}, "1e": {no, no}, "e5": {no, no},
		"inf": {no, no}, "0x10": {no, no}, "1_000": {no, no}, "2024-01-02": {no, no}, "1.2.2024": {no, no}, "10²": {no, no},
	} {
		for i, mark := range []byte(".,") {
			if got, ok := parseWritten([]byte(text), mark); ok == math.IsNaN(want[i]) || ok && got != want[i] {
				t.Errorf("%q with the mark %c gave %v, %v, not %v", text, mark, got, ok, want[i])
			}
		}
	}
}
