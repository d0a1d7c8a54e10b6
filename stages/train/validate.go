package train

import (
	"cmp"
	"fmt"

	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/model"
)

// criterion names the figure by which epochs are compared if there is no goal, or is "" if that is the validation error.
// The share of wrong classes would ignore how good the probabilities are, and the RMSE what another loss is for.
func (j *job) criterion() string {
	switch {
	case j.encoding.Classes() != nil:
		return metric.ValidationLogLoss
	case j.loss.Name != learn.Squared.Name:
		return validationLoss
	}
	return ""
}

const validationLoss = "validation_loss"

// A validator measures held-out rows as evaluate does, to the last bit: in float64, and by the same functions.
// It differs only in that it encodes them once.
type validator struct {
	job    *job
	meter  *learn.Meter[float64]
	rows   learn.Rows[float64]
	model  *model.Model // tells what the outputs mean, and has only the output layer
	trial  model.Trial
	faults []error // of each shard
	visit  learn.Visitor[float64]
	sample *sample
}

func newValidator(j *job, raw rowSet) (_ *validator, err error) {
	last := len(j.net) - 1
	v := &validator{
		job: j, meter: learn.NewMeter(learn.NewPasses[float64](j.net, &j.crew), j.loss, j.units()),
		rows: encode[float64](j, raw), model: newModel(j.encoding, j.net[last:], j.start[j.net[:last].Size():]),
	}
	v.faults = make([]error, v.meter.Shards(raw.Len()))
	v.visit = func(b *learn.Block[float64]) {
		v.meter.Add(b)
		v.faults[b.Shard] = cmp.Or(v.faults[b.Shard], v.model.Answer(v.trial, b.Outputs(), b.First))
	}
	v.trial, err = v.model.NewTrial(data.Rows{Targets: raw.Targets, Weights: raw.Weights})
	return v, err
}

func (v *validator) Len() int { return v.rows.Len() }

func (v *validator) Validate(weights []float64) (learn.Validation, error) {
	v.meter.Sweep(weights, v.rows, v.visit)
	sums := v.meter.Take()
	if err := cmp.Or(v.faults...); err != nil {
		return learn.Validation{}, fmt.Errorf("among the validation rows, %w", err)
	}
	found := learn.Validation{Error: v.trial.Error(), Loss: sums.Loss / sums.Count}
	switch v.job.criterion() {
	case metric.ValidationLogLoss:
		found.Criterion = v.trial.LogLoss()
	case validationLoss:
		found.Criterion = found.Loss
	default:
		found.Criterion = found.Error
	}
	return found, nil
}

// A sample is some of the validation rows in float32, which takes half the time.
type sample struct {
	passes  *learn.Passes[float32]
	rows    learn.Rows[float32]
	weights []float32
	trial   model.Trial
	outputs []kernel.Matrix[float64] // of each shard
}

func (v *validator) newSample(n int) *sample {
	s := &sample{passes: learn.NewPasses[float32](v.job.net, &v.job.crew), weights: make([]float32, v.job.net.Size())}
	s.rows = learn.Rows[float32]{Inputs: kernel.New[float32](n, v.rows.Inputs.Cols), Targets: kernel.New[float32](n, 1)} // which are not read
	s.outputs = make([]kernel.Matrix[float64], s.passes.Shards(n))
	picks := make([]int, n)
	for i := range picks {
		picks[i] = learn.Share(v.Len(), i, n)
	}
	shards := len(s.outputs)
	v.job.crew.Do(shards, func(_, shard int) {
		for i := learn.Share(n, shard, shards); i < learn.Share(n, shard+1, shards); i++ {
			kernel.Convert(s.rows.Inputs.Row(i), v.rows.Inputs.Row(picks[i]))
		}
	})
	s.trial, _ = v.model.NewTrial(v.trial.Rows.Select(picks)) // all the rows were bound before
	return s
}

func (v *validator) Estimate(weights []float64, n int) float64 {
	if v.sample == nil || v.sample.rows.Len() != n {
		v.sample = v.newSample(n)
	}
	s := v.sample
	kernel.Convert(s.weights, weights)
	s.passes.Sweep(s.weights, s.rows, func(b *learn.Block[float32]) {
		outputs := &s.outputs[b.Shard]
		outputs.Resize(b.Rows.Len(), b.Outputs().Cols)
		kernel.Convert(outputs.Data, b.Outputs().Data)
		v.model.Guess(s.trial, *outputs, b.First)
	})
	return s.trial.Error()
}
