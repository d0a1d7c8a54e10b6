package learn

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// A Formula gives one output's loss, its derivative by the output, and its weight in the Fisher matrix.
// That is the second derivative, or where there is none to speak of, that of a parabola which bounds the loss.
type Formula func(output, target float64) (loss, slope, curvature float64)

// Elementwise is the loss that sums a formula over the outputs.
func Elementwise(name string, version int, f Formula) Loss {
	return Loss{Name: name, Version: version, Single: elementwise[float32](f), Double: elementwise[float64](f)}
}

// Huber is half the squared error up to a miss of delta, and grows in a straight line beyond
// (Huber, "Robust Estimation of a Location Parameter", 1964).
func Huber(delta float64) Loss {
	return Elementwise("huber", 1, func(output, target float64) (loss, slope, curvature float64) {
		miss := output - target
		if size := math.Abs(miss); size > delta {
			return delta * (size - delta/2), math.Copysign(delta, miss), delta / size
		}
		return miss * miss / 2, miss, 1
	})
}

// leastMiss keeps the curvature of the quantile loss finite at its kink.
const leastMiss = 1e-3

// Quantile is lowest where the given share of the targets lies below the output
// (Koenker and Bassett, "Regression Quantiles", 1978).
func Quantile(share float64) Loss {
	return Elementwise("quantile", 1, func(output, target float64) (loss, slope, curvature float64) {
		miss := output - target
		slope = -share
		if miss > 0 {
			slope = 1 - share
		}
		return slope * miss, slope, 0.5 / max(math.Abs(miss), leastMiss)
	})
}

type elementwise[T kernel.Float] Formula

func (f elementwise[T]) Sum(b *Block[T]) (sum float64) {
	for row := range b.Rows.Len() {
		targets := b.Rows.Targets.Row(row)
		for i, output := range b.Outputs().Row(row) {
			loss, _, _ := f(float64(output), float64(targets[i]))
			sum += float64(b.Rows.Count(row) * loss)
		}
	}
	return sum
}

func (f elementwise[T]) Deltas(dst kernel.Matrix[T], b *Block[T]) {
	for row := range dst.Rows {
		targets, deltas := b.Rows.Targets.Row(row), dst.Row(row)
		for i, output := range b.Outputs().Row(row) {
			_, slope, _ := f(float64(output), float64(targets[i]))
			deltas[i] = T(-b.Rows.Count(row) * slope)
		}
	}
	b.ApplyOutputSlope(dst)
}

func (f elementwise[T]) FisherRoot(dst kernel.Matrix[T], b *Block[T], output int) {
	clear(dst.Data)
	for row := range dst.Rows {
		_, _, curvature := f(float64(b.Outputs().Row(row)[output]), float64(b.Rows.Targets.Row(row)[output]))
		dst.Row(row)[output] = T(math.Sqrt(curvature))
	}
	b.ApplyOutputSlope(dst)
}
