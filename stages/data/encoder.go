package data

import (
	"math"
	"sync"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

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
	if len(columns) > 0 {
		NewEncoder[T](fields, columns).Encode(matrix, stride, 0, columns[0].Len())
	}
}

// An Encoder encodes any range of some columns' rows. It is safe for concurrent use.
type Encoder[T Float] struct {
	columns []boundColumn
}

type boundColumn struct {
	Column
	field    *Field
	features []Feature // nil where they are all indicators, which are written row by row
	places   []int32
}

// A tile holds some neighbouring features, one to a row, until they are transposed into the matrix.
type tile[T Float] struct {
	features                 kernel.Matrix[T]
	filled                   int
	exact, squashed, trusted [tileRows]float64
}

// A tile stays in the first-level cache, reads long runs of each column, and writes a cache line or two of each row.
const (
	tileRows     = 256
	tileFeatures = 16
)

// tiles has idle tiles of either precision. All encoders share them, as many encode only a few rows.
var tiles sync.Pool

// NewEncoder takes columns that match the fields, as Encode does.
func NewEncoder[T Float](fields Fields, columns []Column) Encoder[T] {
	return PreparedEncoder[T](fields.Prepared(), columns)
}

// PreparedEncoder is NewEncoder for fields that serve many encoders.
func PreparedEncoder[T Float](fields []PreparedField, columns []Column) Encoder[T] {
	bound := make([]boundColumn, len(fields))
	for i, f := range fields {
		bound[i] = boundColumn{Column: columns[i], field: f.Field}
		bound[i].Numbers = f.Modelled(columns[i].Numbers)
		if !f.IsNumber() {
			bound[i].places = f.places(columns[i].Labels)
		}
		if f.Type != OneHot && f.Type != Binary {
			bound[i].features = f.features()
		}
	}
	return Encoder[T]{bound}
}

// Encode writes the features of rows first to end-1 to a matrix whose rows begin stride apart.
func (e Encoder[T]) Encode(matrix []T, stride, first, end int) {
	t, suits := tiles.Get().(*tile[T])
	if !suits {
		t = new(tile[T])
	}
	defer tiles.Put(t)
	for from := first; from < end; from += tileRows {
		to, at := min(from+tileRows, end), (from-first)*stride
		t.features.Resize(tileFeatures, to-from)
		for i := range e.columns {
			c := &e.columns[i]
			if c.features == nil {
				at += t.flush(matrix[at:], stride)
				encodeCategories(matrix[at:], stride, c.field, c.Codes[from:to], c.places)
				at += c.field.Width()
			}
			numbers := t.trust(c, from, to)
			for k := range c.features {
				if t.filled == tileFeatures {
					at += t.flush(matrix[at:], stride)
				}
				t.add(&c.features[k], c, numbers, from, to)
			}
		}
		t.flush(matrix[at:], stride)
	}
}

// flush empties the tile into the start of each of a matrix's rows, and gives the number of features written.
func (t *tile[T]) flush(matrix []T, stride int) int {
	n := t.filled
	kernel.Transpose(kernel.Matrix[T]{Rows: t.features.Cols, Cols: n, Stride: stride, Data: matrix}, t.features.RowRange(0, n))
	t.filled = 0
	return n
}

// trust gives some rows' numbers with NaN for the wild ones, or nil for categories.
func (t *tile[T]) trust(c *boundColumn, from, to int) []float64 {
	if c.Categorical {
		return nil
	}
	numbers := c.Numbers[from:to]
	if c.field.Trusted == nil {
		return numbers
	}
	kernel.Within(t.trusted[:len(numbers)], numbers, c.field.Trusted[0], c.field.Trusted[1])
	return t.trusted[:len(numbers)]
}

// add computes a feature of some rows. A column's ramps come after its squashed value, which they read.
func (t *tile[T]) add(feature *Feature, c *boundColumn, numbers []float64, from, to int) {
	values, f := t.exact[:to-from], c.field
	switch feature.Form {
	case Standard:
		kernel.Standardize(values, numbers, f.Center, f.Factor(), f.Fill)
	case Squashed:
		values = t.squashed[:to-from]
		f.squash(values, numbers)
	case Ramp:
		// min(max(u, 0), 1) is 1 - max(1 - max(u, 0), 0).
		kernel.Standardize(values, t.squashed[:], feature.From, 1/(feature.To-feature.From), 0)
		kernel.ReLU(values, values)
		kernel.Standardize(values, values, 1, -1, 0)
		kernel.ReLU(values, values)
		kernel.Standardize(values, values, 1-feature.Offset, -feature.Gain, 0)
	case Flag:
		for row, x := range numbers {
			values[row] = 0
			if math.IsNaN(x) {
				values[row] = 1
			}
		}
	case Tabled:
		for row, code := range c.Codes[from:to] {
			place := int(c.places[code+1])
			if place == Unseen {
				place = len(f.Categories)
			}
			values[row] = feature.Values[place]
		}
	}
	kernel.Convert(t.features.Row(t.filled), values)
	t.filled++
}

// squash sets dst to the Squashed feature of raw numbers.
func (f *Field) squash(dst, numbers []float64) {
	kernel.Standardize(dst, numbers, f.Center, f.Factor(), f.Fill)
	kernel.Squash(dst, dst, FarthestZ, SquashBound)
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
