package train

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/train/internal/scripted"
)

func (s *session[T]) record(out *pipeline.Output, result learn.Result) {
	j, curve := s.job, s.trainer.Curve
	parts.Model.Put(out, newModel(j.encoding, j.net, result.Weights))
	if j.data.Validation.Len() > 0 {
		out.Metric("validation_error", result.ValidationError)
		out.Declare("validation_error", metric.Error("Validation", j.encoding.Classes() != nil))
		if name := j.criterion(); name != "" {
			out.Metric(name, result.ValidationCriterion)
		}
	}
	least, reached := result.SSE, 0.0
	for _, point := range curve {
		least = min(least, point.SSE)
	}
	if result.Reached {
		reached = 1
	}
	out.Metric("sse", result.SSE)
	out.Metric("min_sse", least)
	out.Metric("epochs", float64(len(curve)))
	out.Metric("best_epoch", float64(s.trainer.BestEpoch()))
	out.Metric("reached", reached)
	out.Metric("parameters", float64(j.net.Size()))
	bytes, name := j.choice.Method.Bytes(j.net), j.choice.Method.Name
	if s.trainer.HandedOver() > 0 {
		bytes, name = max(bytes, methods.LM.Bytes(j.net)), name+", then "+methods.LM.Name
	}
	if name != scripted.Method.Name { // what a script keeps is not known
		out.Metric("optimizer_bytes", bytes)
	}
	out.Note("optimizer", name)
	out.Table("curve", s.curveTable())
	out.Timing("curve", s.seconds)
}

// curveColumns are the names that the curve may have of itself, or that readers of a curve give a meaning.
var curveColumns = []string{
	"epoch", "sse", "validation_error", metric.ValidationLogLoss, validationLoss, "learning_rate", "effective_rate", "damping", "bit_error_rate", metric.Time,
}

func (s *session[T]) curveTable() (table pipeline.Table) {
	j, curve, handedOver := s.job, s.trainer.Curve, s.trainer.HandedOver()
	add := func(name string, wanted bool, value func(learn.Point) float64) {
		if wanted {
			values := make([]float64, len(curve))
			for i, point := range curve {
				values[i] = value(point)
			}
			table = append(table, pipeline.Numbers(name, values))
		}
	}
	method := j.choice.Method
	dampingVaries := slices.ContainsFunc(curve, func(p learn.Point) bool { return p.Damping != j.choice.Settings.Damping })
	add("epoch", true, func(p learn.Point) float64 { return float64(p.Epoch) })
	add("sse", true, func(p learn.Point) float64 { return p.SSE })
	add("validation_error", j.data.Validation.Len() > 0, func(p learn.Point) float64 { return p.ValidationError })
	add(j.criterion(), j.data.Validation.Len() > 0 && j.criterion() != "", func(p learn.Point) float64 { return p.ValidationCriterion })
	add("learning_rate", method.Uses(learn.Rate), func(p learn.Point) float64 {
		if handedOver > 0 && p.Epoch > handedOver {
			return math.NaN()
		}
		return p.Rate
	})
	add("effective_rate", j.effectiveRate, func(p learn.Point) float64 { return p.EffectiveRate })
	add("damping", method.Name == methods.LM.Name || dampingVaries, func(p learn.Point) float64 { return p.Damping })
	add("bit_error_rate", j.node.Hook(bitErrorRateHook) != nil, func(p learn.Point) float64 { return p.BitErrorRate })
	for _, column := range s.measured {
		table = append(table, pipeline.Numbers(string(column.name), column.padded(len(curve))))
	}
	return table
}
