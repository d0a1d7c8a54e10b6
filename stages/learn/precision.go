package learn

import "github.com/ngpipe/ngpipe/stages/kernel"

// newOptimizer makes a method's Optimizer in the problem's precision. Go has no generic function values, hence the assertions.
func newOptimizer[T kernel.Float](m Method, p *Problem[T], loss Loss, weights []float64) Optimizer[T] {
	own := convert[T](weights)
	if create, ok := any(m.New).(func(*Problem[T], []T) Optimizer[T]); ok {
		return create(p, own)
	}
	if m.NewSingle != nil {
		return any(m.NewSingle).(func(*Problem[T], []T) Optimizer[T])(p, own)
	}
	wide := p.Double(loss, p.Rows)
	return &widened[T]{Optimizer: m.New(wide, convert[float64](own)), narrow: p, wide: wide, weights: own}
}

// Double gives the problem in float64, on a copy of some rows.
func (p *Problem[T]) Double(loss Loss, rows Rows[T]) *Problem[float64] {
	rows = rows.dense(&Rows[T]{})
	matrix := func(m kernel.Matrix[T]) kernel.Matrix[float64] {
		return kernel.View(m.Rows, m.Cols, convert[float64](m.Data))
	}
	return &Problem[float64]{
		Meter:    NewMeter(NewPasses[float64](p.Net, p.crew), loss, p.Units),
		Rows:     Rows[float64]{Inputs: matrix(rows.Inputs), Targets: matrix(rows.Targets), Counts: convert[float64](rows.Counts)},
		Settings: p.Settings, Noisy: p.Noisy, HasGoal: p.HasGoal, Reach: p.Reach, Pause: p.Pause,
	}
}

// convert gives a copy in any precision, or nil for nil.
func convert[To, From kernel.Float](values []From) (converted []To) {
	if values != nil {
		converted = make([]To, len(values))
		kernel.Convert(converted, values)
	}
	return converted
}

// widened runs a method that needs float64 for a Trainer that began in float32.
type widened[T kernel.Float] struct {
	Optimizer[float64]
	narrow  *Problem[T]
	wide    *Problem[float64]
	weights []T
}

func (w *widened[T]) Epoch(at Controls) (converged bool, err error) {
	if w.wide.Noisy {
		kernel.Convert(w.wide.Rows.Inputs.Data, w.narrow.Rows.Inputs.Data)
		kernel.Convert(w.wide.Rows.Targets.Data, w.narrow.Rows.Targets.Data)
	}
	return w.Optimizer.Epoch(at)
}

func (w *widened[T]) Weights() []T {
	kernel.Convert(w.weights, w.Optimizer.Weights())
	return w.weights
}

func (w *widened[T]) Adapt(proposed Controls, last Reading) Controls {
	if adapter, ok := w.Optimizer.(Adapter); ok {
		return adapter.Adapt(proposed, last)
	}
	return proposed
}
