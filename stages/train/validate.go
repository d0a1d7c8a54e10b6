package train

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
)

// A validator measures held-out rows.
type validator[T kernel.Float] struct {
	meter   *learn.Meter[T]
	rows    learn.Rows[T]
	weights []T
}

func newValidator[T kernel.Float](j *job, rows data.Rows) (learn.Validator, error) {
	return validator[T]{learn.NewMeter(learn.NewPasses[T](j.net, &j.crew), j.loss, j.units()), encode[T](j.encoding, rows, &j.crew), make([]T, j.net.Size())}, nil
}

func (v validator[T]) Len() int { return v.rows.Len() }

func (v validator[T]) Sample(n int) (learn.Validator, error) {
	v.rows = v.rows.Sample(n)
	return v, nil
}

func (v validator[T]) Validate(weights []float64) (learn.Validation, error) {
	kernel.Convert(v.weights, weights)
	wrong, total := make([]float64, v.Len()), 0.0
	v.meter.Sweep(v.weights, v.rows, func(b *learn.Block[T]) {
		v.meter.Add(b)
		for row := range b.Rows.Len() {
			if outputs := b.Outputs().Row(row); slices.Index(outputs, slices.Max(outputs)) != slices.Index(b.Rows.Targets.Row(row), 1) {
				wrong[b.First+row] = b.Rows.Count(row)
			}
		}
	})
	for _, count := range wrong {
		total += count
	}
	sums := v.meter.Take()
	err := total / sums.Count
	if v.meter.Units != nil {
		err = math.Sqrt(sums.SSE / sums.Count / float64(len(v.meter.Units)))
	}
	return learn.Validation{Error: err, Criterion: err, Loss: sums.Loss / sums.Count}, nil
}
