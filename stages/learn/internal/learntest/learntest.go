// Package learntest makes small tasks for tests.
package learntest

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// RandomMatrix is uniform within ±1.
func RandomMatrix(r *rand.Rand, rows, cols int) kernel.Matrix[float64] {
	m := kernel.New[float64](rows, cols)
	for i := range m.Data {
		m.Data[i] = 2*r.Float64() - 1
	}
	return m
}

// TanhTask has random rows for layers of the given sizes, the inputs first.
func TanhTask(r *rand.Rand, rows int, sizes ...int) learn.Task[float64] {
	outputs := sizes[len(sizes)-1]
	task := learn.Task[float64]{Loss: learn.Squared, Units: slices.Repeat([]float64{1}, outputs)}
	task.Train = learn.Rows[float64]{Inputs: RandomMatrix(r, rows, sizes[0]), Targets: RandomMatrix(r, rows, outputs)}
	for i, units := range sizes[1:] {
		task.Net = append(task.Net, mlp.Layer{Inputs: sizes[i], Units: units, Activation: mlp.Tanh, Bias: true})
	}
	return task
}

// SmoothTask is a function of the first two inputs, plus noise. A fifth of its rows are for validation.
func SmoothTask(r *rand.Rand, rows int, noise float64, sizes ...int) learn.Task[float64] {
	task := TanhTask(r, rows, append(sizes, 1)...)
	task.Net[len(sizes)-1].Activation = mlp.Linear
	for row := range rows {
		x := task.Train.Inputs.Row(row)
		task.Train.Targets.Data[row] = math.Sin(2*x[0]) + x[0]*x[1] + noise*r.NormFloat64()
	}
	task.Train, task.Validation = task.Train.Slice(rows/5, rows), Validator{Meter(task), task.Train.Slice(0, rows/5)}
	return task
}

// Meter measures a task's errors.
func Meter(task learn.Task[float64]) *learn.Meter[float64] {
	return learn.NewMeter(learn.NewPasses[float64](task.Net, &learn.Crew{}), task.Loss, task.Units)
}

// A Validator gives the root mean square error of one output.
type Validator struct {
	Meter *learn.Meter[float64]
	learn.Rows[float64]
}

// Estimate implements [learn.Validator].
func (v Validator) Estimate(weights []float64, n int) float64 {
	found, _ := Validator{v.Meter, v.Sample(n)}.Validate(weights)
	return found.Error
}

// Validate implements [learn.Validator].
func (v Validator) Validate(weights []float64) (learn.Validation, error) {
	e := v.Meter.Measure(weights, v.Rows)
	rmse := math.Sqrt(e.SSE / e.Count)
	return learn.Validation{Error: rmse, Criterion: rmse, Loss: e.Loss / e.Count}, nil
}

// Defaults gives a method's settings for a task.
func Defaults(m learn.Method, task learn.Task[float64]) learn.Settings {
	return m.Defaults(learn.Shape{Net: task.Net, Rows: task.Train.Len(), Total: task.Train.Total()})
}
