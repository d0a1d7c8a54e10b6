package optim

import "slices"

func (t *Trainer[T]) state() [][]byte {
	return append(t.optimizer.state(), memoryOf(t.best), memoryAt(&t.progress), memoryAt(&t.scout.memory))
}

// Save gives all that Restore needs besides the Curve. Its layout is that of memory, so a change to
// any of the state is a change to the kind's version.
func (t *Trainer[T]) Save() []byte { return slices.Concat(t.state()...) }

// Restore brings a new Trainer to where another was after an epoch.
func (t *Trainer[T]) Restore(saved []byte, curve []Point) {
	if curve[len(curve)-1].Method != t.settings.Method {
		t.handOver()
	}
	for _, piece := range t.state() {
		saved = saved[copy(piece, saved):]
	}
	t.Curve = curve
}
