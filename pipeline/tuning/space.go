// Package tuning proposes the settings of a search's trials, and says afterwards which of them mattered.
// A proposal depends on nothing but the ranges, the earlier trials and a seed.
package tuning

import (
	"math"
	"strconv"
	"strings"
)

// A Range is the values that one key may take: the numbers from Min to Max, or some choices.
type Range struct {
	Key      string
	Min, Max float64 `json:",omitempty"`
	// Log spreads the values evenly over the orders of magnitude, and Whole allows only whole numbers.
	Log, Whole bool `json:",omitempty"`
	// Choices are JSON values. The value of such a range is an index into them.
	Choices []string `json:",omitempty"`
}

// A Space is the ranges of a search.
type Space []Range

// A Trial is one setting with its result.
type Trial struct {
	// Values has one for each range.
	Values []float64
	// Loss is what the search lowers. It is +Inf for a trial that failed, and NaN for one that has not ended.
	Loss float64
}

func (t Trial) failed() bool  { return math.IsInf(t.Loss, 0) }
func (t Trial) pending() bool { return math.IsNaN(t.Loss) }

// IsChoice reports whether the range lists its values.
func (r Range) IsChoice() bool { return r.Choices != nil }

// JSON spells a value of the range.
func (r Range) JSON(value float64) string {
	switch {
	case r.IsChoice():
		return r.Choices[int(value)]
	case r.Whole:
		return strconv.FormatFloat(value, 'f', 0, 64)
	case value == math.Trunc(value) && math.Abs(value) < 1e15: // the point tells TOML and Python that it is no integer
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

// ends are the range's bounds on its own scale, widened so that each whole number has a cell around it.
func (r Range) ends() (low, high float64) {
	low, high = r.Min, r.Max
	if r.IsChoice() {
		low, high = 0, float64(len(r.Choices)-1)
	}
	if r.IsChoice() || r.Whole {
		low, high = low-0.5, high+0.5
	}
	if r.Log {
		return math.Log(low), math.Log(high)
	}
	return low, high
}

// Share says how far along the range a value lies, from 0 to 1.
func (r Range) Share(value float64) float64 {
	low, high := r.ends()
	if r.Log {
		value = math.Log(value)
	}
	return (value - low) / (high - low)
}

// At is the value that lies at a share of the range.
func (r Range) At(share float64) float64 {
	low, high := r.ends()
	value := low + share*(high-low)
	if r.Log {
		value = math.Exp(value)
	}
	switch {
	case r.IsChoice():
		return clamp(math.Floor(value+0.5), 0, float64(len(r.Choices)-1))
	case r.Whole:
		return clamp(math.Floor(value+0.5), r.Min, r.Max)
	case share <= 0:
		return r.Min
	case share >= 1:
		return r.Max
	case r.Log:
		return clamp(rounded(value, value*(high-low)*resolution), r.Min, r.Max)
	}
	return clamp(rounded(value, (high-low)*resolution), r.Min, r.Max)
}

// resolution is the share of a range to which values are exact. Further digits would only be a burden to read and paste.
const resolution = 1e-4

// rounded drops the decimal digits that are worth less than a step.
func rounded(value, step float64) float64 {
	digits := math.Floor(math.Log10(math.Abs(value))) - math.Floor(math.Log10(step))
	if !(digits >= 0) {
		return 0
	}
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', int(min(digits, 16)), 64), 64) // it was a number
	return value
}

func clamp(x, low, high float64) float64 { return min(max(x, low), high) }

// at is the values at a share of each range.
func (s Space) at(shares []float64) []float64 {
	values := make([]float64, len(s))
	for i, r := range s {
		values[i] = r.At(shares[i])
	}
	return values
}

// shares places values in the unit cube, where the samplers work.
func (s Space) shares(values []float64) []float64 {
	shares := make([]float64, len(s))
	for i, r := range s {
		shares[i] = r.Share(values[i])
	}
	return shares
}

// String describes the values of the range, as in "a whole number from 8 to 512".
func (r Range) String() string {
	switch {
	case r.IsChoice():
		return "one of " + strings.Join(r.Choices, ", ")
	case r.Whole:
		return "a whole number from " + r.JSON(r.Min) + " to " + r.JSON(r.Max)
	}
	return "a number from " + r.JSON(r.Min) + " to " + r.JSON(r.Max)
}
