package train

import (
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/internal/optim"
	"github.com/ngpipe/ngpipe/stages/parts"
)

func (j *job) record(out *pipeline.Output, result optim.Result, curve []optim.Point) (err error) {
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
			if i+1 == result.BestEpoch || curve[i].ValidationError < judged { // below it by rounding alone
				curve[i].ValidationError = judged
			}
		}
	}
	least, reached := result.SSE, 0.0
	for _, point := range curve {
		least = min(least, point.SSE)
	}
	if result.Reached || judged <= j.settings.StopAt {
		reached = 1
	}
	out.Metric("sse", result.SSE)
	out.Metric("min_sse", least)
	out.Metric("epochs", float64(len(curve)))
	out.Metric("best_epoch", float64(result.BestEpoch))
	out.Metric("reached", reached)
	out.Metric("parameters", float64(j.net.Size()))
	bytes, name := j.settings.Method.Bytes(j.net), string(j.settings.Method)
	if last := len(curve) - 1; last >= 0 && curve[last].Method != j.settings.Method {
		bytes, name = max(bytes, curve[last].Method.Bytes(j.net)), name+", then "+string(curve[last].Method)
	}
	out.Metric("optimizer_bytes", bytes)
	out.Note("optimizer", name)
	out.Table("curve", j.curveTable(curve))
	out.Timing("curve", j.seconds)
	return nil
}

func (j *job) curveTable(curve []optim.Point) (table pipeline.Table) {
	add := func(name string, wanted bool, value func(optim.Point) float64) {
		if wanted {
			values := make([]float64, len(curve))
			for i, point := range curve {
				values[i] = value(point)
			}
			table = append(table, pipeline.Numbers(name, values))
		}
	}
	method := j.settings.Method
	dampingVaries := slices.ContainsFunc(curve, func(p optim.Point) bool { return p.Damping != j.settings.Damping })
	add("epoch", true, func(p optim.Point) float64 { return float64(p.Epoch) })
	add("sse", true, func(p optim.Point) float64 { return p.SSE })
	add("validation_error", j.data.Validation.Len() > 0, func(p optim.Point) float64 { return p.ValidationError })
	add("learning_rate", method.Rated(), func(p optim.Point) float64 {
		if !p.Method.Rated() {
			return math.NaN()
		}
		return p.Rate
	})
	add("effective_rate", j.effectiveRate, func(p optim.Point) float64 { return p.EffectiveRate })
	add("damping", method == optim.LM || dampingVaries, func(p optim.Point) float64 { return p.Damping })
	add("bit_error_rate", j.node.Hook(bitErrorRateHook) != nil, func(p optim.Point) float64 { return p.BitErrorRate })
	return table
}

func describe(p optim.Point) string {
	if math.IsNaN(p.ValidationError) {
		return fmt.Sprintf("epoch %d, sse %.4g", p.Epoch, p.SSE)
	}
	return fmt.Sprintf("epoch %d, validation error %.4g", p.Epoch, p.ValidationError)
}
