package data

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Noise is the noise keys of a dataset kind, which embeds it and ends its work with Apply.
type Noise struct {
	BitErrorRate float64 `toml:"bit_error_rate" min:"0" max:"1" doc:"Chance that a value in a column of two values flips to the other. Training draws new flips each epoch."`
	Flip         string  `toml:"flip" enum:"inputs,targets,both" doc:"Which columns the noise flips."`
	Copies       int     `toml:"copies" min:"0" max:"1000000" doc:"Replace each row by this many noisy copies, drawn once, instead of drawing each epoch. Evaluating on them tests robustness."`
}

// NoNoise is the defaults of the noise keys.
var NoNoise = Noise{Flip: "inputs"}

// MaxCells is the most values, rows times columns, that a dataset may hold.
const MaxCells = 500_000_000

// FlipsInputs reports whether the noise falls on inputs.
func (n Noise) FlipsInputs() bool { return n.Flip != "targets" }

// FlipsTargets reports whether the noise falls on targets.
func (n Noise) FlipsTargets() bool { return n.Flip == "targets" || n.Flip == "both" }

// Apply leaves the noise with the dataset for training to draw, or with Copies draws it now.
func (n Noise) Apply(d *Dataset, random *rand.Rand) error {
	columns := d.Train.Columns()
	if cells := (d.Train.Len() + d.Validation.Len() + d.Test.Len()) * len(columns); n.Copies > 0 && cells > MaxCells/n.Copies {
		return fmt.Errorf("%d copies of %d values pass the limit of %d values in a dataset", n.Copies, cells, MaxCells)
	}
	if d.Coding != nil && !d.Coding.Received {
		n.applyToCode(d, random)
		return nil
	}
	if n.BitErrorRate == 0 && n.Copies == 0 {
		d.Noise = n
		return nil
	}
	d.Coding = nil // words that go through a second channel are a table like any other
	binary := make([]bool, len(columns))
	for i, c := range columns {
		isInput := i < len(d.Train.Inputs)
		binary[i] = c.isBinary() && (isInput && n.FlipsInputs() || !isInput && n.FlipsTargets())
	}
	if n.BitErrorRate > 0 && !slices.Contains(binary, true) {
		return errors.New("bit_error_rate has nothing to flip: none of the columns that flip names has exactly two values")
	}
	if n.Copies == 0 {
		d.Noise = n
		return nil
	}
	for _, rows := range []*Rows{&d.Train, &d.Validation, &d.Test} {
		*rows = rows.Repeated(n.Copies).withColumns(func(i int, c Column) Column {
			if !binary[i] {
				return c
			}
			return c.flipped(columns[i], n.BitErrorRate, random)
		})
	}
	d.Noise = Noise{Flip: n.Flip}
	return nil
}

// Repeated copies the rows, with each so many times in a row.
func (r Rows) Repeated(times int) Rows {
	repeats := make([]int, r.Len()*times)
	for i := range repeats {
		repeats[i] = i / times
	}
	return r.Select(repeats)
}

// TwoValues gives a column's numbers, if it has exactly two.
func (c Column) TwoValues() (low, high float64, ok bool) {
	values := make([]float64, 0, 2)
	for _, x := range c.Numbers {
		if math.IsNaN(x) || slices.Contains(values, x) {
			continue
		}
		if len(values) == 2 {
			return 0, 0, false
		}
		values = append(values, x)
	}
	if len(values) < 2 {
		return 0, 0, false
	}
	return slices.Min(values), slices.Max(values), true
}

func (c Column) isBinary() bool {
	_, _, ok := c.TwoValues()
	return ok || len(c.Labels) == 2
}

// flipped exchanges the training column's two values at random, overwriting c's memory.
func (c Column) flipped(training Column, rate float64, random *rand.Rand) Column {
	if !c.Categorical {
		a, b, _ := training.TwoValues()
		exchange(c.Numbers, a, b, rate, random)
		return c
	}
	var codes [2]int32
	for i, label := range training.Labels {
		if !slices.Contains(c.Labels, label) {
			c.Labels = append(c.Labels, label)
		}
		codes[i] = int32(slices.Index(c.Labels, label))
	}
	exchange(c.Codes, codes[0], codes[1], rate, random)
	return c
}

func exchange[T comparable](values []T, a, b T, rate float64, random *rand.Rand) {
	for i, value := range values {
		switch {
		case random.Float64() >= rate:
		case value == a:
			values[i] = b
		case value == b:
			values[i] = a
		}
	}
}

// A Bit is where a column of two values lies in a row of features.
type Bit struct {
	index int
	pair  bool    // two one-hot features, which change places
	sum   float64 // of a single feature's two values
}

// Bits finds the columns of two values among the training columns that the fields were learned from.
func (fields Fields) Bits(columns []Column) []Bit {
	var bits []Bit
	index := 0
	for i, f := range fields {
		if a, b, ok := columns[i].TwoValues(); ok {
			bits = append(bits, Bit{index: index, sum: ((a - f.Center) + (b - f.Center)) * f.Factor()})
		} else if len(columns[i].Labels) == 2 {
			bits = append(bits, Bit{index: index, pair: f.Type == OneHot, sum: 1})
		}
		index += f.Width()
	}
	return bits
}

// FlipBit flips one bit in a row of features.
func FlipBit[T Float](row []T, b Bit) {
	if b.pair {
		row[b.index], row[b.index+1] = row[b.index+1], row[b.index]
	} else {
		row[b.index] = T(b.sum) - row[b.index]
	}
}
