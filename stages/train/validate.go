package train

import (
	"cmp"
	"fmt"

	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/data"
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
	model  *model.Model // tells what the outputs mean; its weights are not used
	trial  model.Trial
	faults []error // of each shard
	visit  learn.Visitor[float64]
}

func newValidator(j *job, raw rowSet) (*validator, error) {
	meter := learn.NewMeter(learn.NewPasses[float64](j.net, &j.crew), j.loss, j.units())
	v := validator{job: j, meter: meter, model: newModel(j.encoding, j.net, j.start)}
	return v.on(encode[float64](j, raw), data.Rows{Targets: raw.Targets, Weights: raw.Weights})
}

// on gives a copy for some rows, encoded and with their raw targets.
func (v validator) on(rows learn.Rows[float64], targets data.Rows) (_ *validator, err error) {
	v.rows, v.faults = rows, make([]error, v.meter.Shards(rows.Len()))
	v.visit = func(b *learn.Block[float64]) {
		v.meter.Add(b)
		v.faults[b.Shard] = cmp.Or(v.faults[b.Shard], v.model.Answer(v.trial, b.Outputs(), b.First))
	}
	v.trial, err = v.model.NewTrial(targets)
	return &v, err
}

func (v *validator) Len() int { return v.rows.Len() }

func (v *validator) Sample(n int) (learn.Validator, error) {
	picks := make([]int, n)
	for i := range picks {
		picks[i] = learn.Share(v.Len(), i, n)
	}
	return v.on(v.rows.Sample(n), v.trial.Rows.Select(picks))
}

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
