package model

import (
	"cmp"
	"fmt"
	"math"
	"runtime"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/prepare"
)

// A Prediction is what a model makes of some rows.
type Prediction struct {
	// Targets has a column for each of the model's targets: numbers in their own unit, or the likeliest class.
	Targets []data.Column
	// Probabilities has a column for each class, named after it. It is nil for numbers.
	Probabilities []data.Column
	// Bounds has the columns TARGET_low and TARGET_high for each target, if an interval was asked for.
	Bounds []data.Column
}

// Predict applies the model to raw rows, on all cores. It takes the columns that it needs by name.
// It is safe for concurrent use.
func (m *Model) Predict(columns []data.Column) (Prediction, error) {
	for _, c := range columns {
		if err := c.CheckFinite(); err != nil {
			return Prediction{}, err
		}
	}
	p := m.Predictor()
	if m.isSeries() {
		var err error
		if columns, err = p.seriesInputs(columns); err != nil {
			return Prediction{}, err
		}
	}
	return p.Predict(columns, runtime.GOMAXPROCS(0))
}

// A Predictor is a model laid out for computing, which saves time over many calls. It is safe for concurrent use.
type Predictor struct {
	model   *Model
	program *prepare.Program
	fault   error // of the model's preparation, if it was not checked
	bind    binder
	unused  []string // inputs that new rows may lack
	work    int      // about how many multiplications a row takes

	coverage float64    // of the interval that is asked for, if one is
	scale    *Predictor // and its scale
}

// Predictor prepares the model for many calls. The model must not change afterwards.
func (m *Model) Predictor() *Predictor {
	program, fault := prepare.Compile(m.Encoding.Source.Preparation)
	return &Predictor{
		model: m, program: program, fault: fault, bind: m.Body.prepare(m.Encoding), unused: m.unusedInputs(),
		work: max(m.Body.Parameters(), 64*m.Encoding.Inputs.Width()),
	}
}

// An OverflowError reports a row, counted from 0, whose values are so large that the model's sums overflow.
type OverflowError struct{ Row int }

func (e OverflowError) Error() string {
	return fmt.Sprintf("row %d has values so large that the prediction is not a finite number", e.Row+1)
}

// blockRows rows go through one member of an ensemble before the next, which repays bringing its numbers into the cache.
const blockRows = 4 * encodedRows

// Predict is [Model.Predict] on a given number of cores, which has no effect on the result. It takes each row
// alone, so the rows of a series must bring their lags, as those of its dataset do.
func (p *Predictor) Predict(columns []data.Column, cores int) (Prediction, error) {
	inputs, err := p.inputs(columns)
	if err != nil {
		return Prediction{}, err
	}
	predictions, err := p.predict(inputs, nil, cores)
	if err != nil {
		return Prediction{}, err
	}
	prediction := predictions[0]
	if p.scale != nil {
		prediction.Bounds, err = p.bounds(inputs, prediction.Targets, cores)
	}
	return prediction, err
}

// Vary predicts the rows as they are, and then once for each of the others, with that in place of the model's input of its name.
// The time that each takes does not grow with the number of inputs. The predictions have no bounds.
func (p *Predictor) Vary(columns, others []data.Column, cores int) (plain Prediction, varied []Prediction, err error) {
	inputs, err := p.inputs(columns)
	if err != nil {
		return Prediction{}, nil, err
	}
	fields, changes := p.model.Encoding.Inputs, make([]change, len(others))
	for i, input := range placesAmong(fields.Names(), data.Names(others)) {
		if input < 0 || others[i].Len() != inputs[0].Len() {
			return Prediction{}, nil, fmt.Errorf("column %q must be one of the model's inputs, and as long as they are", others[i].Name)
		}
		bound, err := fields[input:][:1].Bind(others[i:][:1])
		if err != nil {
			return Prediction{}, nil, err
		}
		changes[i] = change{input, bound[0]}
	}
	predictions, err := p.predict(inputs, changes, cores)
	if err != nil {
		return Prediction{}, nil, err
	}
	return predictions[0], predictions[1:], nil
}

// predict gives a prediction for the inputs, and then one for each change.
func (p *Predictor) predict(inputs []data.Column, changes []change, cores int) ([]Prediction, error) {
	rows, predictions := inputs[0].Len(), make([]Prediction, 1+len(changes))
	for i := range predictions {
		predictions[i] = newPrediction(p.model.Encoding, rows)
	}
	step := max(blockRows/len(predictions), encodedRows)
	// Waking a core takes as long as some million multiplications.
	cores = max(1, min(cores, rows/encodedRows, len(predictions)*rows*p.work>>22))
	overflows := make([]error, cores)
	crew.Each(cores, func(core int) {
		block := p.bind(inputs, changes)
		for from, end := rows*core/cores, rows*(core+1)/cores; from < end; from += step {
			n := min(step, end-from)
			outputs := block(from, from+n)
			for i, prediction := range predictions {
				if overflows[core] = prediction.store(p.model, outputs.RowRange(i*n, (i+1)*n), from); overflows[core] != nil {
					return
				}
			}
		}
	})
	return predictions, cmp.Or(overflows...)
}

// inputs takes the model's inputs from among some columns, and makes those that are not there.
func (p *Predictor) inputs(columns []data.Column) (_ []data.Column, err error) {
	if p.fault != nil {
		return nil, p.fault
	}
	columns = p.withUnused(columns)
	if len(p.program.Steps) > 0 {
		if columns, err = p.program.Make(prepare.NewRows(columns), p.model.Encoding.Inputs.Names()...); err != nil {
			return nil, err
		}
	}
	return p.model.Encoding.Inputs.Bind(columns)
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

// leastScore is the least that counts of a class's output when the output layer is not softmax.
const leastScore = 1e-6

// decode turns a block of the body's outputs into the targets' numbers or the classes' probabilities.
func (m *Model) decode(outputs kernel.Matrix[float64]) {
	if m.givesScores() {
		for r := range outputs.Rows {
			normalize(outputs.Row(r))
		}
	} else if m.Encoding.Classes() == nil {
		for i := range m.Encoding.Targets {
			f := &m.Encoding.Targets[i]
			for r := range outputs.Rows {
				y := &outputs.Data[r*outputs.Stride+i]
				*y = f.Decode(*y)
			}
		}
	}
}

// store takes the body's outputs for the rows from first on.
func (p Prediction) store(m *Model, outputs kernel.Matrix[float64], first int) error {
	columns, answers := p.Targets, []int32(nil)
	if p.Probabilities != nil {
		columns, answers = p.Probabilities, p.Targets[0].Codes[first:][:outputs.Rows]
	}
	for r := range answers {
		answers[r] = Answer(outputs.Row(r), 0) // before decoding, which makes all low scores equal
	}
	m.decode(outputs)
	for r := range outputs.Rows {
		row := outputs.Row(r)
		for i, x := range row {
			if !(math.Abs(x) <= math.MaxFloat64) {
				return OverflowError{first + r}
			}
			columns[i].Numbers[first+r] = x
		}
		if m.Threshold != 0 {
			answers[r] = Answer(row, m.Threshold)
		}
	}
	return nil
}

// Answer is the first of the likeliest classes, unless there is an [Options.Threshold].
func Answer(probabilities []float64, threshold float64) (class int32) {
	if threshold != 0 {
		if probabilities[1] >= threshold {
			return 1
		}
		return 0
	}
	for i, p := range probabilities {
		if p > probabilities[class] {
			class = int32(i)
		}
	}
	return class
}

func normalize(scores []float64) {
	sum := 0.0
	for i, score := range scores {
		scores[i] = max(score, leastScore)
		sum += scores[i]
	}
	for i := range scores {
		scores[i] /= sum
	}
}
