package optim

import "slices"

func (t *Trainer[T]) state() [][]byte {
	return append(t.optimizer.state(), memoryOf(t.best), memoryAt(&t.progress), memoryAt(&t.scout.memory))
}

// Save gives all that Restore needs besides the Curve. It is for the same build and task alone.
func (t *Trainer[T]) Save() []byte { return slices.Concat(t.state()...) }

// Restore brings a new Trainer to where another was between two epochs, and reports whether what was saved fits it.
func (t *Trainer[T]) Restore(saved []byte, curve []Point) bool {
	pieces, size := t.state(), 0
	for _, piece := range pieces {
		size += len(piece)
	}
	if size != len(saved) {
		return false
	}
	for _, piece := range pieces {
		saved = saved[copy(piece, saved):]
	}
	t.Curve = curve
	return true
}
