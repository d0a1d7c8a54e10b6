package model

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/data"
)

// A Trial is a model's prediction for some rows beside what they really hold.
type Trial struct {
	Prediction
	// Actual has the rows' targets, in the order and of the types of the model's.
	Actual []data.Column
	// Classes has each row's true class as an index of the model's classes, or data.Unseen. It is nil for numbers.
	Classes []int32
	Rows    data.Rows
}

// Try predicts rows whose targets are known.
func (m *Model) Try(rows data.Rows, cores int) (t Trial, err error) {
	if t, err = m.bindTargets(rows); err != nil {
		return t, err
	}
	t.Prediction, err = m.Predictor().Predict(rows.Columns(), cores)
	return t, err
}

func (m *Model) bindTargets(rows data.Rows) (t Trial, err error) {
	t.Rows = rows
	if t.Actual, err = m.Encoding.Targets.Bind(rows.Columns()); err != nil {
		return t, err
	}
	if m.Encoding.Classes() != nil {
		t.Classes = m.Encoding.Targets[0].Indexes(t.Actual[0])
	}
	return t, nil
}

// Error is the model's [Trial.Error] on some rows.
func (m *Model) Error(rows data.Rows, cores int) (float64, error) {
	t, err := m.Try(rows, cores)
	if err != nil {
		return 0, err
	}
	return t.Error(), nil
}

// Error is the share of wrong classes, or the root of the mean squared error over all rows and targets.
func (t Trial) Error() float64 {
	if classes, answers := t.Classes, t.Targets[0].Codes; classes != nil {
		return t.Mean(func(row int) float64 {
			if classes[row] != answers[row] {
				return 1
			}
			return 0
		})
	}
	total := 0.0
	for i := range t.Actual {
		predicted, actual := t.Targets[i].Numbers, t.Actual[i].Numbers
		total = math.Hypot(total, t.RootMeanSquare(func(row int) float64 { return predicted[row] - actual[row] }))
	}
	return total / math.Sqrt(float64(len(t.Actual)))
}

// Mean is the mean of a value over the rows, by their weights.
func (t Trial) Mean(value func(row int) float64) float64 {
	var sum, total float64
	weights, weight := t.Rows.Weights, 1.0
	for row := range t.Rows.Len() {
		if weights != nil {
			weight = weights[row]
		}
		sum, total = sum+float64(weight*value(row)), total+weight
	}
	return sum / total
}

// RootMeanSquare is that of a value over the rows. It scales by a power of two, so that no square overflows.
func (t Trial) RootMeanSquare(value func(row int) float64) float64 {
	_, exponent := math.Frexp(t.Mean(func(row int) float64 { return math.Abs(value(row)) }))
	unit := math.Ldexp(1, exponent-1)
	return unit * math.Sqrt(t.Mean(func(row int) float64 {
		x := value(row) / unit
		return x * x
	}))
}
