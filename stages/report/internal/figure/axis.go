package figure

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// Scaling is how an axis spaces its values.
type Scaling int

// Auto is logarithmic where the values suit it. Log too falls back on linear for negative values.
const (
	Auto Scaling = iota
	Linear
	Log
)

// logRatio is the spread of values from which Auto is logarithmic.
const logRatio = 20

// Axis describes one direction of a chart.
type Axis struct {
	Label   string
	Scaling Scaling
	// Format writes ticks and values; nil is number.Short.
	Format number.Format
	// Include lists values that the axis must cover, besides the data.
	Include []float64
	// Floor is where a logarithmic axis ends, if any value is lower.
	Floor float64
	// Whole puts ticks on whole numbers only.
	Whole bool
}

func (a Axis) format(v float64) string {
	if a.Format == nil {
		return number.Short(v)
	}
	return a.Format(v)
}

// Unit is "%" or "s" for an axis that writes shares or times, and otherwise "".
func (a Axis) Unit() string {
	return map[string]string{number.Percent(1): "%", number.Seconds(1): "s"}[a.format(1)]
}

// Scale maps values to pixels. On a logarithmic scale Min and Max are exponents, and zero lies at Min.
type Scale struct {
	Min  float64 `json:"min"`
	Max  float64 `json:"max"`
	From float64 `json:"from"`
	To   float64 `json:"to"`
	Log  bool    `json:"log"`

	axis    Axis
	hasZero bool
}

// zeroGap is the share of a logarithmic axis that sets zero apart.
const zeroGap = 0.1

// fit makes a scale that covers every finite value, with this share of room at the ends.
func (a Axis) fit(room float64, values ...[]float64) Scale {
	low, high, lowestPositive := extent(append(values, a.Include))
	s := Scale{axis: a}
	s.Log = low >= 0 && high > 0 && (a.Scaling == Log || a.Scaling == Auto && high >= logRatio*lowestPositive)
	if s.Log {
		s.hasZero = low == 0 && lowestPositive >= a.Floor
		lowestPositive = min(max(lowestPositive, a.Floor), high)
		low, high = math.Log10(lowestPositive), math.Log10(high)
	}
	span := high - low
	if span <= 1e-12*math.Abs(high) {
		span, room = max(math.Abs(high), 1e-300), 0.5
		if high == 0 || s.Log {
			span = 2
		}
	}
	s.Min, s.Max = low-room*span, high+room*span
	switch {
	case s.hasZero:
		s.Min -= zeroGap * span
	case !s.Log && low >= 0:
		s.Min = max(s.Min, 0)
	}
	return s
}

func extent(lists [][]float64) (low, high, lowestPositive float64) {
	low, high, lowestPositive = math.Inf(1), math.Inf(-1), math.Inf(1)
	for _, list := range lists {
		for _, v := range list {
			if !stats.Finite(v) {
				continue
			}
			low, high = min(low, v), max(high, v)
			if v > 0 {
				lowestPositive = min(lowestPositive, v)
			}
		}
	}
	if low > high {
		return 0, 0, lowestPositive
	}
	// Leaves room to take differences without overflow.
	const limit = math.MaxFloat64 / 8
	return min(max(low, -limit), limit), max(min(high, limit), -limit), lowestPositive
}

// share is how far along the scale v lies, from 0 to 1.
func (s Scale) share(v float64) float64 {
	if s.Log {
		v = math.Log10(max(v, 0))
	}
	return min(max((v-s.Min)/(s.Max-s.Min), 0), 1)
}

func (s Scale) at(v float64) float64 { return s.From + s.share(v)*(s.To-s.From) }

type tick struct {
	value float64
	text  string
}

// ticks gives about count round values.
func (s Scale) ticks(count float64) []tick {
	var values []float64
	switch {
	case !s.Log:
		values = evenTicks(s.Min, s.Max, count, s.axis.Whole)
	case s.Max-s.Min < 1:
		values = evenTicks(math.Pow(10, s.Min), math.Pow(10, s.Max), count, s.axis.Whole)
	default:
		values = decadeTicks(s.Min, s.Max, count)
	}
	if s.hasZero {
		values = append([]float64{0}, slices.DeleteFunc(values, func(v float64) bool { return s.share(v) < 0.8*zeroGap })...)
	}
	return s.labelled(values)
}

// labelled adds digits until neighbouring ticks read differently.
func (s Scale) labelled(values []float64) []tick {
	const mostDigits = 15
	ticks := make([]tick, len(values))
	format := s.axis.format
	for digits := 4; ; digits++ {
		distinct := true
		for i, v := range values {
			ticks[i] = tick{v, format(v)}
			distinct = distinct && (i == 0 || ticks[i].text != ticks[i-1].text)
		}
		if distinct || digits > mostDigits {
			return ticks
		}
		format = number.Format(s.axis.format).WithDigits(digits)
	}
}

func evenTicks(low, high, count float64, whole bool) []float64 {
	rough := (high - low) / count
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	switch ratio := rough / step; {
	case ratio > 7:
		step *= 10
	case ratio > 3:
		step *= 5
	case ratio > 1.4:
		step *= 2
	}
	if whole {
		step = max(step, 1)
	}
	var values []float64
	first := math.Ceil(low/step - 1e-9)
	for i := 0.0; i <= 2*count && (first+i)*step <= high+1e-9*step; i++ {
		values = append(values, (first+i)*step)
	}
	return values
}

func decadeTicks(low, high, count float64) []float64 {
	multiples := []float64{1}
	switch perDecade := count / (high - low); {
	case perDecade >= 3:
		multiples = []float64{1, 2, 5}
	case perDecade >= 2:
		multiples = []float64{1, 3}
	}
	stride := math.Ceil((high - low) / (count + 1))
	var values []float64
	for power := math.Floor(low/stride) * stride; power <= high+1e-9; power += stride {
		for _, multiple := range multiples {
			if exponent := power + math.Log10(multiple); low-1e-9 <= exponent && exponent <= high+1e-9 {
				values = append(values, multiple*math.Pow10(int(power)))
			}
		}
	}
	return values
}

// tickSpacing is the room, in pixels, that a tick on a horizontal axis is given.
const tickSpacing = 85

// fewestTicks keeps an axis readable on a phone.
const fewestTicks = 3.5

// horizontal draws about least grid lines or more, from top to bottom with their labels beneath, kept inside the figure's width.
func (s Scale) horizontal(least, top, bottom, width float64) marks {
	var drawn marks
	for _, t := range s.ticks(max(least, (s.To-s.From)/tickSpacing)) {
		x, half := s.at(t.value), scene.TextWidth(t.text)/2
		drawn.add(scene.Line(x, top, x, bottom, gridStyle), label(min(max(x, half), width-half-margin/2), bottom+12, t.text, scene.Middle))
	}
	return drawn
}
