package data

import (
	"fmt"
	"math"
	"slices"
)

// Unseen is the index of a category that the training rows did not have.
const Unseen = -1

// Float is the precision of encoded features.
type Float interface{ float32 | float64 }

// Bind picks each field's column by name, and gives it the field's type.
func (fields Fields) Bind(columns []Column) ([]Column, error) {
	byName := make(map[string]int, len(columns))
	for i, c := range columns {
		byName[c.Name] = i
	}
	bound := make([]Column, len(fields))
	for i, f := range fields {
		at, found := byName[f.Name]
		if !found {
			return nil, fmt.Errorf("the model needs a column %q, which these rows lack", f.Name)
		}
		if f.Type != Number {
			bound[i] = columns[at].AsCategories()
			continue
		}
		var err error
		if bound[i], err = columns[at].asNumbers(); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

func (c Column) asNumbers() (Column, error) {
	if !c.Categorical {
		return c, nil
	}
	values := []float64{math.NaN()}
	for _, label := range c.Labels {
		x, isNumber := labelNumber(label)
		if !isNumber {
			return Column{}, fmt.Errorf("the model needs numbers in column %q, which holds %q", c.Name, label)
		}
		values = append(values, x)
	}
	numbers := make([]float64, len(c.Codes))
	for i, code := range c.Codes {
		numbers[i] = values[code+1]
	}
	return Numbers(c.Name, numbers), nil
}

// Indexes gives each row's place in Categories, or Unseen. For a target, that is its class.
func (f Field) Indexes(c Column) []int32 {
	places, indexes := f.places(c.Labels), make([]int32, len(c.Codes))
	for i, code := range c.Codes {
		indexes[i] = places[code+1]
	}
	return indexes
}

// places maps a column's code+1 to its place in Categories. A label that spells a number also matches
// another spelling of it, since programs differ on whether they write 1 or 1.0.
func (f Field) places(labels []string) []int32 {
	byText, byNumber := make(map[string]int32, len(f.Categories)), map[float64]int32{}
	for i, category := range slices.Backward(f.Categories) {
		byText[category] = int32(i)
		if x, isNumber := labelNumber(category); isNumber {
			byNumber[x] = int32(i)
		}
	}
	places := make([]int32, len(labels)+1)
	for i, label := range slices.Concat([]string{""}, labels) {
		place, found := byText[label]
		if x, isNumber := labelNumber(label); !found && isNumber && math.Abs(x) < 1<<53 {
			place, found = byNumber[x]
		}
		if places[i] = place; !found {
			places[i] = Unseen
		}
	}
	return places
}

// Encode returns the features of the columns' rows as a row-major matrix. The columns must match the
// fields in order and type, as those of the dataset that they were learned from do, and as Bind's do.
func Encode[T Float](fields Fields, columns []Column) []T {
	if len(columns) == 0 {
		return nil
	}
	matrix := make([]T, columns[0].Len()*fields.Width())
	EncodeInto(matrix, fields.Width(), fields, columns)
	return matrix
}

// EncodeInto is Encode into a matrix whose rows begin stride apart. It leaves the rest of each row alone.
func EncodeInto[T Float](matrix []T, stride int, fields Fields, columns []Column) {
	if len(columns) == 0 {
		return
	}
	places := make([][]int32, len(fields))
	for i, f := range fields {
		if f.Type != Number {
			places[i] = f.places(columns[i].Labels)
		}
	}
	// A block of rows stays in the first-level cache while the columns take turns at it.
	const block = 64
	for from, rows := 0, columns[0].Len(); from < rows; from += block {
		to, at := min(from+block, rows), from*stride
		for i := range fields {
			f := &fields[i]
			if f.Type == Number {
				encodeNumbers(matrix[at:], stride, f, columns[i].Numbers[from:to])
			} else {
				encodeCategories(matrix[at:], stride, f, columns[i].Codes[from:to], places[i])
			}
			at += f.Width()
		}
	}
}

func encodeNumbers[T Float](matrix []T, stride int, f *Field, values []float64) {
	center, factor, fill, at := f.Center, f.Factor(), f.Fill, 0
	for _, x := range values {
		if math.IsNaN(x) {
			x = fill
		}
		matrix[at] = T((x - center) * factor)
		at += stride
	}
}

func encodeCategories[T Float](matrix []T, stride int, f *Field, codes, places []int32) {
	width := f.Width()
	first := len(f.Categories) - width
	for row, code := range codes {
		features, place := matrix[row*stride:][:width], int(places[code+1])
		if place == Unseen {
			for i, share := range f.Shares[first:] {
				features[i] = T(share)
			}
			continue
		}
		clear(features)
		if place >= first {
			features[place-first] = 1
		}
	}
}
