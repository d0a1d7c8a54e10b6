package data

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
)

// An Encoding turns raw rows into a model's features, and its outputs back into targets.
type Encoding struct {
	Inputs  Fields `json:"inputs"`
	Targets Fields `json:"targets"`
	Source  Source `json:"source,omitzero"`
}

// Fields are the encodings of several columns, whose features lie side by side.
type Fields []Field

// FieldType says how a column becomes features.
type FieldType string

// The types of field.
const (
	Number FieldType = "number"  // one feature, (x - Center) / Spread
	Binary FieldType = "binary"  // one feature: 0 for the first category and 1 for the second
	OneHot FieldType = "one_hot" // a 0/1 feature for each category
)

// A Field is one column's encoding. A value that is missing or of an unseen category gets the features'
// means over the training rows: Fill for a number, and Shares for categories.
type Field struct {
	Name       string    `json:"name"`
	Type       FieldType `json:"type"`
	Center     float64   `json:"center,omitempty"`
	Spread     float64   `json:"spread,omitempty"` // 0 for a constant column, whose feature is always 0
	Fill       float64   `json:"fill,omitempty"`
	Categories []string  `json:"categories,omitempty"` // ends with "" if training rows had missing values
	Shares     []float64 `json:"shares,omitempty"`
}

// Learn derives an encoding from the dataset's training rows. A target of classes is always one-hot.
func Learn(d *Dataset) Encoding { return LearnWith(d, new(crew.Crew)) }

// LearnWith is Learn on a crew's cores.
func LearnWith(d *Dataset, workers *crew.Crew) Encoding {
	columns, inputs := d.Train.Columns(), len(d.Train.Inputs)
	fields := make(Fields, len(columns))
	workers.Do(len(columns), func(_, i int) {
		if c := columns[i]; c.Categorical {
			fields[i] = learnCategories(c, d.Train)
		} else {
			fields[i] = learnNumbers(c, d.Train, d.Scale)
		}
	})
	e := Encoding{Inputs: fields[:inputs:inputs], Targets: fields[inputs:], Source: d.Source}
	for i, f := range e.Inputs {
		if len(f.Categories) == 2 {
			e.Inputs[i].Type = Binary
		}
	}
	return e
}

func learnCategories(c Column, rows Rows) Field {
	counts, total := make([]float64, len(c.Labels)+1), 0.0
	for row, code := range c.Codes {
		counts[code+1] += rows.Weight(row)
		total += rows.Weight(row)
	}
	f := Field{Name: c.Name, Type: OneHot, Categories: slices.Clone(c.Labels), Shares: counts[1:]}
	if counts[0] > 0 {
		f.Categories, f.Shares = append(f.Categories, ""), append(f.Shares, counts[0])
	}
	for i := range f.Shares {
		f.Shares[i] /= total
	}
	return f
}

func learnNumbers(c Column, rows Rows, scale bool) Field {
	mean, deviation, ok := plainMoments(c.Numbers)
	if !ok || rows.Weights != nil {
		mean, deviation = carefulMoments(c.Numbers, rows)
	}
	if !scale {
		return Field{Name: c.Name, Type: Number, Spread: 1, Fill: mean}
	}
	// Values that differ only by rounding, as 0.3 and 0.1+0.2 do, are one constant.
	if deviation <= 0x1p-51*math.Abs(mean) || math.IsInf(1/deviation, 0) {
		deviation = 0
	}
	return Field{Name: c.Name, Type: Number, Center: mean, Spread: deviation, Fill: mean}
}

// plainMoments is the mean and standard deviation in one pass, about the first value to spare
// cancellation. It declines values that are missing or whose squares leave float64's range.
func plainMoments(values []float64) (mean, deviation float64, ok bool) {
	origin, n := values[0], float64(len(values))
	var sum0, sum1, squares0, squares1 float64
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d := values[0]-origin, values[1]-origin, values[2]-origin, values[3]-origin
		sum0, sum1 = sum0+(a+b), sum1+(c+d)
		squares0, squares1 = squares0+(float64(a*a)+float64(b*b)), squares1+(float64(c*c)+float64(d*d))
	}
	for _, x := range values {
		sum0, squares0 = sum0+(x-origin), squares0+float64((x-origin)*(x-origin))
	}
	shift := (sum0 + sum1) / n
	variance := (squares0+squares1)/n - float64(shift*shift)
	return origin + shift, math.Sqrt(variance), variance > 1e-280 && variance < 1e280
}

// carefulMoments is the weighted mean and standard deviation of the values present, of any magnitude.
func carefulMoments(values []float64, rows Rows) (mean, deviation float64) {
	low, high := math.Inf(1), math.Inf(-1)
	for _, x := range values {
		if x < low {
			low = x
		}
		if x > high {
			high = x
		}
	}
	if low > high {
		return 0, 0
	}
	middle, radius := low/2+high/2, high/2-low/2
	if radius == 0 {
		return low, 0
	}
	var total, sum, squares float64
	for row, x := range values {
		if !math.IsNaN(x) {
			weight, unit := rows.Weight(row), (x-middle)/radius
			total, sum, squares = total+weight, sum+float64(weight*unit), squares+float64(weight*unit*unit)
		}
	}
	shift := sum / total
	return middle + float64(radius*shift), radius * math.Sqrt(max(0, squares/total-float64(shift*shift)))
}

// Check reports what is wrong with an encoding that came from outside.
func (e Encoding) Check() error {
	if len(e.Inputs) == 0 || len(e.Targets) == 0 {
		return errors.New("it needs inputs and targets")
	}
	named := map[string]bool{}
	for i, f := range slices.Concat(e.Inputs, e.Targets) {
		count, isTarget := len(f.Categories), i >= len(e.Inputs)
		fits := f.Type == Number && count == 0 ||
			f.Type == Binary && count == 2 && !isTarget ||
			f.Type == OneHot && count > 0 && !(isTarget && len(e.Targets) > 1)
		if !fits || len(f.Shares) != count {
			return fmt.Errorf("column %q cannot be of type %q with %d categories and %d shares", f.Name, f.Type, count, len(f.Shares))
		}
		if named[f.Name] {
			return fmt.Errorf("two columns are named %q", f.Name)
		}
		named[f.Name] = true
	}
	return nil
}

// Classes lists the target's classes in the order of a model's outputs. It is nil for numbers.
func (e Encoding) Classes() []string { return e.Targets[0].Categories }

// Width is the number of features that the column becomes.
func (f Field) Width() int {
	if f.Type == OneHot {
		return len(f.Categories)
	}
	return 1
}

// Factor is what a number is multiplied by once Center is subtracted.
func (f Field) Factor() float64 {
	if f.Spread == 0 {
		return 0
	}
	return 1 / f.Spread
}

// Decode turns a Number field's feature, or a model's output for it, back into the column's unit.
func (f Field) Decode(feature float64) float64 { return float64(feature*f.Spread) + f.Center }

// Width is the number of features.
func (fields Fields) Width() int {
	width := 0
	for _, f := range fields {
		width += f.Width()
	}
	return width
}

// Names lists the fields' columns.
func (fields Fields) Names() []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// A Feature names one of a model's inputs or outputs.
type Feature struct {
	Name   string // "column", or "column=category"
	Column string
}

// Features lists the features in their order.
func (fields Fields) Features() []Feature {
	var features []Feature
	for _, f := range fields {
		if f.Type == Number {
			features = append(features, Feature{f.Name, f.Name})
			continue
		}
		for _, category := range f.Categories[len(f.Categories)-f.Width():] {
			if category == "" {
				category = "(missing)"
			}
			features = append(features, Feature{f.Name + "=" + category, f.Name})
		}
	}
	return features
}
