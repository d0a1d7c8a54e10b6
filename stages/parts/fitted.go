package parts

import (
	"fmt"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

// PutFitted records a model with its number of parameters and, if there are validation rows, its figures on those.
func PutFitted(out *pipeline.Output, m *model.Model, validation data.Rows, cores int) error {
	Model.Put(out, m)
	out.Metric(metric.Parameters, float64(m.Body.Parameters()))
	if validation.Len() == 0 {
		return nil
	}
	trial, err := m.Try(validation, cores)
	if err != nil {
		return fmt.Errorf("among the validation rows, %w", err)
	}
	out.Metric("validation_error", trial.Error())
	out.Declare("validation_error", metric.Error("Validation", trial.Classes != nil))
	if trial.Classes != nil {
		out.Metric(metric.ValidationLogLoss, trial.LogLoss())
	}
	return nil
}
