package model

import (
	"sync"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
)

// A binder takes columns that match a model's inputs. It is safe for concurrent use, and what it gives is not.
type binder func(inputs []data.Column, changes []change) blockFunc

// A change is a column that stands in for one input. That is -1 if the model does not read the column.
type change struct {
	input  int
	column data.Column
}

// A blockFunc gives the outputs for rows from to to-1, and below them those for the same rows with each change alone.
// They last until its next call, and the caller may overwrite them.
type blockFunc func(from, to int) kernel.Matrix[float64]

// A featureFunc gives the outputs for the encoded inputs of at most encodedRows rows. If it is given a swap, the features
// differ only in that from those of the last call without one, which it may use to save work.
type featureFunc func(features kernel.Matrix[float64], s *swap) kernel.Matrix[float64]

// A swap says which features one input's change has replaced, and holds their former values.
type swap struct {
	first  int
	former kernel.Matrix[float64]
}

// exchange makes or undoes the swap.
func (s *swap) exchange(features kernel.Matrix[float64]) {
	for k := range s.former.Cols {
		for row := range features.Rows {
			a, b := &features.Data[row*features.Stride+s.first+k], &s.former.Data[row*s.former.Stride+k]
			*a, *b = *b, *a
		}
	}
}

// encodedRows rows of each layer's signals stay in the cache.
const encodedRows = 128

// onFeatures is the binder of a body that reads the encoded inputs. What start gives serves one goroutine at a time.
func onFeatures(fields data.Fields, start func() featureFunc) binder {
	type worker struct {
		features, others kernel.Matrix[float64]
		forward          featureFunc
	}
	workers, firsts := &sync.Pool{New: func() any { return &worker{forward: start()} }}, make([]int, len(fields)+1)
	for i, f := range fields {
		firsts[i+1] = firsts[i] + f.Width()
	}
	prepared := fields.Prepared()
	return func(inputs []data.Column, changes []change) blockFunc {
		encoder, changed := data.PreparedEncoder[float64](prepared, inputs), make([]data.Encoder[float64], len(changes))
		for i, c := range changes {
			if c.input >= 0 {
				changed[i] = data.PreparedEncoder[float64](prepared[c.input:][:1], []data.Column{c.column})
			}
		}
		var outputs kernel.Matrix[float64]
		return func(from, to int) kernel.Matrix[float64] {
			w := workers.Get().(*worker)
			defer workers.Put(w)
			for first := from; first < to; first += encodedRows {
				end := min(first+encodedRows, to)
				w.features.Resize(end-first, firsts[len(fields)])
				encoder.Encode(w.features.Data, w.features.Stride, first, end)
				plain := w.forward(w.features, nil)
				outputs.Resize((1+len(changes))*(to-from), plain.Cols)
				place := func(turn int) []float64 {
					return outputs.Data[(turn*(to-from)+first-from)*plain.Cols:][:len(plain.Data)]
				}
				copy(place(0), plain.Data)
				for i, c := range changes {
					if c.input < 0 {
						copy(place(1+i), place(0))
						continue
					}
					w.others.Resize(end-first, firsts[c.input+1]-firsts[c.input])
					changed[i].Encode(w.others.Data, w.others.Stride, first, end)
					s := swap{firsts[c.input], w.others}
					s.exchange(w.features)
					copy(place(1+i), w.forward(w.features, &s).Data)
					s.exchange(w.features)
				}
			}
			return outputs
		}
	}
}
