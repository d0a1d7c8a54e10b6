package model

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A Prediction is what a model makes of some rows.
type Prediction struct {
	// Targets has a column for each of the model's targets: numbers in their own unit, or the likeliest class.
	Targets []data.Column
	// Probabilities has a column for each class, named after it. It is nil for numbers.
	Probabilities []data.Column
}

// Predict applies the model to raw rows, on all cores. It takes the columns that it needs by name.
// It is safe for concurrent use.
func (m *Model) Predict(columns []data.Column) (Prediction, error) {
	for _, c := range columns {
		if err := c.CheckFinite(); err != nil {
			return Prediction{}, err
		}
	}
	return m.Predictor().Predict(columns, runtime.GOMAXPROCS(0))
}

// A Predictor is a model laid out for computing, which saves time over many calls. It is safe for concurrent use.
type Predictor struct {
	model   *Model
	network mlp.Network
	weights []float64
	spare   sync.Pool // of *workspace
}

// workspace is one goroutine's memory.
type workspace struct {
	features, outputs kernel.Matrix[float64]
	pass              *mlp.Pass[float64]
}

// Predictor prepares the model for many calls. The model must not change afterwards.
func (m *Model) Predictor() *Predictor {
	p := &Predictor{model: m}
	for _, l := range m.Network {
		p.network = append(p.network, mlp.Layer{Inputs: l.Inputs, Units: l.Units, Activation: mlp.Activation(l.Activation), Bias: l.Bias != nil})
	}
	p.weights = make([]float64, 0, p.network.Size())
	for _, l := range m.Network {
		p.weights = mlp.AppendLayer(p.weights, kernel.View(l.Units, l.Inputs, l.Weights), l.Bias)
	}
	p.spare.New = func() any { return &workspace{pass: mlp.NewPass[float64](p.network)} }
	return p
}

// An OverflowError reports a row, counted from 0, whose values are so large that the model's sums overflow.
type OverflowError struct{ Row int }

func (e OverflowError) Error() string {
	return fmt.Sprintf("row %d has values so large that the prediction is not a finite number", e.Row+1)
}

// blockRows rows of each layer's signals stay in the cache.
const blockRows = 128

// Predict is [Model.Predict] on a given number of cores, which has no effect on the result.
func (p *Predictor) Predict(columns []data.Column, cores int) (Prediction, error) {
	encoding := p.model.Encoding
	inputs, err := encoding.Inputs.Bind(columns)
	if err != nil {
		return Prediction{}, err
	}
	rows := inputs[0].Len()
	encoder, width := data.NewEncoder[float64](encoding.Inputs, inputs), encoding.Inputs.Width()
	prediction := newPrediction(encoding, rows)
	// Waking a core takes as long as some million multiplications.
	cores = max(1, min(cores, rows/blockRows, rows*max(len(p.weights), 64*width)>>22))
	overflows := make([]error, cores)
	crew.Each(cores, func(core int) {
		w := p.spare.Get().(*workspace)
		defer p.spare.Put(w)
		for from, end := rows*core/cores, rows*(core+1)/cores; from < end && overflows[core] == nil; from += blockRows {
			to := min(from+blockRows, end)
			w.features.Resize(to-from, width)
			encoder.Encode(w.features.Data, width, from, to)
			overflows[core] = prediction.decode(p.model, p.forward(w), from)
		}
	})
	if err := cmp.Or(overflows...); err != nil {
		return Prediction{}, err
	}
	return prediction, nil
}

func (p *Predictor) forward(w *workspace) kernel.Matrix[float64] {
	if p.model.Perceptron == nil {
		return w.pass.Forward(p.weights, w.features)
	}
	rows := w.features.Rows
	w.outputs.Resize(rows, 2)
	second := w.outputs.Data[rows:]
	p.model.Perceptron.Probabilities(w.features.Data, second)
	for row, probability := range second {
		w.outputs.Data[2*row], w.outputs.Data[2*row+1] = 1-probability, probability
	}
	return w.outputs
}

func newPrediction(e data.Encoding, rows int) (p Prediction) {
	classes := e.Classes()
	for _, class := range classes {
		p.Probabilities = append(p.Probabilities, data.Numbers(class, make([]float64, rows)))
	}
	for _, f := range e.Targets {
		column := data.Column{Name: f.Name, Categorical: classes != nil, Labels: classes}
		if column.Categorical {
			column.Codes = make([]int32, rows)
		} else {
			column.Numbers = make([]float64, rows)
		}
		p.Targets = append(p.Targets, column)
	}
	return p
}

// LeastScore is the least that counts of a class's output when the output layer is not softmax.
const LeastScore = 1e-6

// decode stores the outputs of the rows from first on.
func (p Prediction) decode(m *Model, outputs kernel.Matrix[float64], first int) error {
	scores := m.GivesScores()
	for r := range outputs.Rows {
		row, at := outputs.Row(r), first+r
		if p.Probabilities == nil {
			for i, output := range row {
				row[i] = m.Encoding.Targets[i].Decode(output)
				p.Targets[i].Numbers[at] = row[i]
			}
		} else {
			p.Targets[0].Codes[at] = int32(largest(row))
			if scores {
				normalize(row)
			}
			for class, probability := range row {
				p.Probabilities[class].Numbers[at] = probability
			}
		}
		for _, x := range row {
			if !(math.Abs(x) <= math.MaxFloat64) {
				return OverflowError{at}
			}
		}
	}
	return nil
}

// GivesScores reports whether the outputs for classes are scores, which become probabilities as shares of their sum.
func (m *Model) GivesScores() bool {
	return m.Perceptron == nil && m.Network[len(m.Network)-1].Activation != Softmax
}

// largest is the index of the first of the largest values.
func largest(values []float64) (best int) {
	for i, x := range values {
		if x > values[best] {
			best = i
		}
	}
	return best
}

func normalize(scores []float64) {
	sum := 0.0
	for i, score := range scores {
		scores[i] = max(score, LeastScore)
		sum += scores[i]
	}
	for i := range scores {
		scores[i] /= sum
	}
}
