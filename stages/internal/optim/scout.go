package optim

import "github.com/ngpipe/ngpipe/stages/kernel"

// A scout looks within an epoch for the moment that StopAt is met, since on a large table that may come in the
// first. It measures a sample of the validation rows, and all of them only when the sample says that it is time.
type scout[T kernel.Float] struct {
	sample Rows[T]
	found  *errorSums // of the model as the epoch left it
	memory struct {
		pauses, next int
		excess       float64 // of the error on all rows over that on the sample
	}
}

func (s *scout[T]) sights(t *Trainer[T]) bool {
	m := &s.memory
	if m.pauses++; m.pauses < m.next {
		return false
	}
	m.next = m.pauses + 1 + m.pauses/8
	if s.sample.Len() == 0 {
		s.sample = t.task.Validation.sample(probeRows(t.task.Validation.Len()))
	}
	sums := t.problem.measure(s.sample, t.optimizer.model())
	estimate := t.problem.error(sums)
	// Until the excess is known, the sample may be the gloomier.
	if m.excess == 0 && estimate > 1.05*t.settings.StopAt || m.excess != 0 && estimate+m.excess > t.settings.StopAt {
		return false
	}
	if s.sample.Len() < t.task.Validation.Len() {
		sums = t.problem.measure(t.task.Validation, t.optimizer.model())
		m.excess = t.problem.error(sums) - estimate
	}
	if t.problem.error(sums) <= t.settings.StopAt {
		s.found = &errorSums{sums.loss, sums.sse, sums.wrong, sums.rows}
	}
	return s.found != nil
}

// take gives the model's errors on the validation rows at the end of an epoch.
func (s *scout[T]) take(t *Trainer[T]) errorSums {
	if found := s.found; found != nil {
		s.found = nil
		return *found
	}
	return t.problem.measure(t.task.Validation, t.optimizer.model())
}
