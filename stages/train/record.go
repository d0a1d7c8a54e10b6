package train

import (
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
	"github.com/ngpipe/ngpipe/stages/parts"
)

func (s *session[T]) record(out *pipeline.Output, result learn.Result) (err error) {
	j, curve := s.job, s.trainer.Curve
	if n := result.Epoch; n > 0 && curve[n-1].SSE != result.SSE {
		estimate := curve[n-1].SSE
		for i := range curve {
			curve[i].SSE *= result.SSE / estimate
		}
		curve[n-1].SSE = result.SSE
	}
	m, judged := newModel(j.encoding, j.net, result.Weights), result.SSE
	j.crew.Do(2, func(_, task int) {
		if task == 0 {
			parts.Model.Put(out, m)
		} else if j.data.Validation.Len() > 0 {
			// Measured as evaluate will measure it, so that the two agree to the last bit.
			judged, err = m.Error(j.data.Validation, j.node.Cores())
		}
	})
	if err != nil {
		return fmt.Errorf("among the validation rows, %w", err)
	}
	if j.data.Validation.Len() > 0 {
		out.Metric("validation_error", judged)
		for i := range curve {
			if i+1 == s.trainer.BestEpoch() || curve[i].ValidationError < judged { // below it by rounding alone
				curve[i].ValidationError = judged
			}
		}
	}
	least, reached := result.SSE, 0.0
	for _, point := range curve {
		least = min(least, point.SSE)
	}
	if result.Reached || judged <= j.choice.Stopping.Goal {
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
	out.Metric("optimizer_bytes", bytes)
	out.Note("optimizer", name)
	out.Table("curve", s.curveTable())
	out.Timing("curve", s.seconds)
	return nil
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
	add("learning_rate", method.Uses(learn.Rate), func(p learn.Point) float64 {
		if handedOver > 0 && p.Epoch > handedOver {
			return math.NaN()
		}
		return p.Rate
	})
	add("effective_rate", j.effectiveRate, func(p learn.Point) float64 { return p.EffectiveRate })
	add("damping", method.Name == methods.LM.Name || dampingVaries, func(p learn.Point) float64 { return p.Damping })
	add("bit_error_rate", j.node.Hook(bitErrorRateHook) != nil, func(p learn.Point) float64 { return p.BitErrorRate })
	return table
}
