package number

import (
	"math"
	"strings"
	"testing"
)

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Short(0.35401), "0.354"}, {Short(24852.4), "24,852"}, {Short(-1234567), "−1,234,567"}, {Short(0.00098), "0.00098"},
		{Short(9.8e-5), "9.8e−5"}, {Short(1e12), "1e12"}, {Short(999.9), "1,000"}, {Short(100), "100"},
		{Short(math.Copysign(0, -1)), "0"}, {Short(math.NaN()), Absent}, {Digits(1234.5678, 6), "1,234.57"},
		{Percent(1.0 / 12), "8.33%"}, {Percent(math.NaN()), Absent}, {Seconds(0.0123), "12.3 ms"}, {Seconds(1.0001), "1 s"},
		{Seconds(-2e-5), "−20 µs"}, {Bytes(231200), "231 kB"}, {Bytes(0), "0 B"}, {Times(12.4), "12×"}, {Times(1.042), "1.04×"},
		{Percent(1 - 2.0/6000), "99.97%"}, {Percent(1), "100%"}, {Percent(1e-6), "0.0001%"}, {Short(0.99996), "0.99996"}, {Short(152.5), "152.5"}, {Short(243.5), "243.5"},
		{List([]string{"a", "b", "c"}), "a, b and c"}, {List([]string{"a"}), "a"}, {Signed(Short)(2), "+2"},
		{P(0.0004), "p < 0.001"}, {P(0.02148), "p = 0.021"}, {Count(1, "run"), "1 run"}, {Count(1000, "run"), "1,000 runs"},
	} {
		if strings.ReplaceAll(c[0], Space, " ") != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
