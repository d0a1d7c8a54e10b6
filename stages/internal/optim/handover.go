package optim

import (
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// lmWork is about how many multiplications an epoch of LM takes.
func lmWork(net mlp.Network, rows int) float64 {
	weights := float64(net.Size())
	return (float64(rows*net.Output().Units) + weights/3) * weights * weights
}

// cheapLMWork is the most that a method chosen for the user may spend on such an epoch.
const cheapLMWork = 2e9

// dueForLM reports whether LM should go on from EKFAC's weights. On a target with little noise, mini-batches
// creep where LM converges; but without the adaptive prior it would overfit. It waits until EKFAC has spent
// what a few epochs of LM will, in case that is enough.
func (t *Trainer[T]) dueForLM(watched errorSums) bool {
	work := lmWork(t.task.Net, t.task.Train.Len())
	return t.settings.HandsOver && t.settings.Shrinks && t.validates() && t.task.Units != nil && work < cheapLMWork &&
		watched.sse/watched.rows < 0.04*t.progress.trivialSSE && float64(len(t.Curve))*t.batchWork() > 2*work
}

// batchWork is about what an epoch of any other method costs, in LM's multiplications.
func (t *Trainer[T]) batchWork() float64 {
	return 16 * float64(t.task.Train.Len()) * float64(len(t.best))
}

// A doubled is LM, on a float64 copy of a problem, for a Trainer of another precision.
type doubled[T kernel.Float] struct {
	*lm
	narrow []T
}

// handOver replaces the optimizer by LM.
func (t *Trainer[T]) handOver() {
	rows := t.task.Train
	wide := Rows[float64]{Inputs: widenMatrix(rows.Inputs), Targets: widenMatrix(rows.Targets), Counts: widen(rows.Counts)}
	p := &problem[float64]{&meter[float64]{team: newTeam[float64](t.task.Net, t.problem.crew), units: t.task.Units}, wide, false, t.settings.Prior, t.abandoned}
	t.optimizer = doubled[T]{newLM(newFullBatch(p, widen(t.optimizer.model())), t.task.Reach), make([]T, len(t.best))}
	t.settings.Method = LM
}

func (d doubled[T]) model() []T {
	kernel.Convert(d.narrow, d.weights)
	return d.narrow
}

func widen[T kernel.Float](values []T) (wide []float64) {
	if values != nil {
		wide = make([]float64, len(values))
		kernel.Convert(wide, values)
	}
	return wide
}

func widenMatrix[T kernel.Float](m kernel.Matrix[T]) kernel.Matrix[float64] {
	return kernel.View(m.Rows, m.Cols, widen(m.Data))
}
