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

// The types of field. Each is defined by its features, in [Field.Features].
const (
	Number       FieldType = "number"  // z = (x - Center) / Spread, and a flag for a missing value if Flagged
	RobustNumber FieldType = "robust"  // z squashed, that flag, and a ramp between each two Knots
	Binary       FieldType = "binary"  // one feature: 0 for the first category and 1 for the second
	OneHot       FieldType = "one_hot" // a 0/1 feature for each category
	LookUp       FieldType = "look_up" // a feature for each list of Table
)

// A Field is one column's encoding. A value that is missing or of an unseen category gets the features'
// usual values in the training rows: Fill for a number, and Shares for categories.
type Field struct {
	Name       string    `json:"name"`
	Type       FieldType `json:"type"`
	Center     float64   `json:"center,omitempty"`
	Spread     float64   `json:"spread,omitempty"` // 0 for a constant column, whose feature is always 0
	Fill       float64   `json:"fill,omitempty"`
	Categories []string  `json:"categories,omitempty"` // ends with "" if training rows had missing values
	Shares     []float64 `json:"shares,omitempty"`

	// Trusted, if set, is the least and the greatest number that is not taken as missing.
	Trusted []float64   `json:"trusted,omitempty"`
	Flagged bool        `json:"flagged,omitempty"`
	Knots   []float64   `json:"knots,omitempty"` // rising values of the squashed z
	Table   [][]float64 `json:"table,omitempty"` // a feature's value for each category, and then for an unseen one
	Least   *float64    `json:"least,omitempty"` // of a target: no prediction is lower
	Log     bool        `json:"log,omitempty"`   // of a target: Center, Spread and Fill are of its natural logarithm
}

// IsNumber reports whether the column holds numbers, and not categories.
func (f Field) IsNumber() bool { return f.Type == Number || f.Type == RobustNumber }

// Bounds gives the numbers that the field trusts.
func (f Field) Bounds() Bounds {
	if f.Trusted == nil {
		return Bounds{Low: math.Inf(-1), High: math.Inf(1)}
	}
	return Bounds{Low: f.Trusted[0], High: f.Trusted[1]}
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
			takesLog := i >= inputs && d.Source.TakesLog(c.Name)
			fields[i] = learnNumbers(Numbers(c.Name, Field{Log: takesLog}.Modelled(c.Numbers)), d.Train, d.Scale)
			fields[i].Log = takesLog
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
		if err := f.check(); err != nil {
			return fmt.Errorf("column %q %w", f.Name, err)
		}
		if isTarget := i >= len(e.Inputs); isTarget && (f.Type != Number || f.Flagged) && (f.Type != OneHot || len(e.Targets) > 1) {
			return fmt.Errorf("column %q cannot be of type %q, as a target among %d", f.Name, f.Type, len(e.Targets))
		}
		if named[f.Name] {
			return fmt.Errorf("two columns are named %q", f.Name)
		}
		named[f.Name] = true
	}
	return nil
}

func (f Field) check() error {
	count := len(f.Categories)
	fits := f.IsNumber() && count == 0 || f.Type == Binary && count == 2 || (f.Type == OneHot || f.Type == LookUp) && count > 0
	if !fits || len(f.Shares) != count {
		return fmt.Errorf("cannot be of type %q with %d categories and %d shares", f.Type, count, len(f.Shares))
	}
	if f.Type == LookUp && (len(f.Table) == 0 || slices.ContainsFunc(f.Table, func(list []float64) bool { return len(list) != count+1 })) {
		return fmt.Errorf("needs a table with lists of %d numbers", count+1)
	}
	if f.Trusted != nil && len(f.Trusted) != 2 {
		return errors.New("needs two trusted bounds")
	}
	for i := 1; i < len(f.Knots); i++ {
		if f.Knots[i] <= f.Knots[i-1] {
			return errors.New("needs knots that rise")
		}
	}
	return nil
}

// Classes lists the target's classes in the order of a model's outputs. It is nil for numbers.
func (e Encoding) Classes() []string { return e.Targets[0].Categories }

// Width is the number of features that the column becomes.
func (f Field) Width() int {
	switch f.Type {
	case OneHot:
		return len(f.Categories)
	case Binary:
		return 1
	}
	if f.IsNumber() && !f.Flagged && f.Knots == nil {
		return 1
	}
	return len(f.Features())
}

// Factor is what a number is multiplied by once Center is subtracted.
func (f Field) Factor() float64 {
	if f.Spread == 0 {
		return 0
	}
	return 1 / f.Spread
}

// IsPrecise reports a column, such as one of timestamps, that varies only in digits that float32 lacks.
func (f Field) IsPrecise() bool { return f.Spread > 0 && math.Abs(f.Center) > 1e4*f.Spread }

// Modelled gives numbers as Center and Spread apply to them: their logarithms if the field takes those, and else themselves.
func (f Field) Modelled(numbers []float64) []float64 {
	if !f.Log {
		return numbers
	}
	logs := make([]float64, len(numbers))
	for i, x := range numbers {
		logs[i] = math.Log(x)
	}
	return logs
}

// Decode turns a Number field's feature, or a model's output for it, back into the column's unit.
func (f *Field) Decode(feature float64) float64 {
	x := float64(feature*f.Spread) + f.Center
	if f.Log {
		x = math.Exp(x)
	}
	if f.Least != nil {
		return max(x, *f.Least)
	}
	return x
}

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
