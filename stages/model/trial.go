package model

import (
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
)

// NewTrial makes a Trial whose prediction the caller fills in by Answer. The rows need no inputs.
func (m *Model) NewTrial(rows data.Rows) (Trial, error) {
	t, err := m.bindTargets(rows)
	t.Prediction = newPrediction(m.Encoding, rows.Len())
	return t, err
}

// Answer takes the outputs of a trial's rows from first on, and overwrites them. Calls for different rows may run at once.
func (m *Model) Answer(t Trial, outputs kernel.Matrix[float64], first int) error {
	return t.store(m, outputs, first)
}

// Guess is a quicker Answer that serves only [Trial.Error]. It keeps no probabilities, and looks for no overflow.
func (m *Model) Guess(t Trial, outputs kernel.Matrix[float64], first int) {
	if t.Classes == nil {
		m.decode(outputs)
	}
	for r := range outputs.Rows {
		if t.Classes != nil {
			t.Targets[0].Codes[first+r] = Answer(outputs.Row(r), 0)
			continue
		}
		for i, x := range outputs.Row(r) {
			t.Targets[i].Numbers[first+r] = x
		}
	}
}

// leastProbability keeps the log loss finite, also for a class that the model does not know.
const leastProbability = 1e-15

// LogLoss is the mean of −ln p of the true class.
func (t Trial) LogLoss() float64 {
	return t.LogLossOf(func(row int, class int32) float64 { return t.Probabilities[class].Numbers[row] })
}

// LogLossOf is LogLoss for other probabilities than the model's.
func (t Trial) LogLossOf(probability func(row int, class int32) float64) float64 {
	logs := slices.Repeat([]float64{leastProbability}, len(t.Classes))
	for row, class := range t.Classes {
		if class != data.Unseen {
			logs[row] = max(probability(row, class), leastProbability)
		}
	}
	kernel.Log(logs, logs)
	return t.Mean(func(row int) float64 { return -logs[row] })
}
