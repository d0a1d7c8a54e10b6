package smlp

import (
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// Summing the Fisher matrix is most of the cost of a step on a large table, so this file makes one matrix last for several.

const (
	// On more than reuseInputs inputs, a Fisher matrix serves for maxReuses more steps, which took a
	// fifth off searches of 3,000 and 16,000 rows and ended them at no worse a BIC.
	reuseInputs, maxReuses = 1000, 8
	// leastAgreement is the share of the foreseen curvature that a step must meet for the matrix to be kept.
	leastAgreement = 0.05
)

func (s *scorer) sumCurvature() {
	s.Reuses, s.reused = 0, false
	if len(s.free) > maxFactored {
		s.conjugate.linearize(s.fitter)
		return
	}
	s.information(&s.fisher, basis{weights: s.free})
	addDiagonal(s.fisher, s.precision)
	if s.data.Distinct() > reuseInputs {
		s.Reuses = maxReuses
	}
}

// correctCurvature makes the curvature agree with the fall in the gradient over the last
// step, by the BFGS formula. It reports false if that would not leave it positive definite.
func (s *scorer) correctCurvature(change []float64) bool {
	size := len(change)
	foreseen := make([]float64, size)
	kernel.Mirror(s.fisher)
	kernel.Mul(kernel.View(1, size, foreseen), kernel.View(1, size, s.moved), s.fisher)
	found, expected := kernel.Dot(change, s.moved), kernel.Dot(foreseen, s.moved)
	if !(expected > 0 && found > leastAgreement*expected) {
		return false
	}
	for i := range size {
		kernel.AddScaled(s.fisher.Row(i), change[i]/found, change)
		kernel.AddScaled(s.fisher.Row(i), -foreseen[i]/expected, foreseen)
	}
	s.Reuses, s.reused = s.Reuses-1, true
	return true
}

// lastCurvature is the objective's curvature by some weights of a model.
type lastCurvature struct {
	shape   Shape
	weights []int
	matrix  matrix
}

// remember keeps the fitter's Fisher matrix, which is over the listed weights and has the prior, for the next fit.
func (f *fitter) remember(weights []int) {
	if f.data.Distinct() <= reuseInputs {
		return
	}
	f.last.shape, f.last.weights = f.model.Shape, weights
	f.last.matrix.Resize(len(weights), len(weights))
	for i := range weights {
		copy(f.last.matrix.Row(i), f.fisher.Row(i))
	}
	kernel.Mirror(f.last.matrix)
}

// recall starts from the remembered curvature, if that covers the loaded model's weights.
func (s *scorer) recall() {
	known := s.last.weights
	s.last.weights = nil
	if s.last.shape != s.model.Shape || len(s.free) > maxFactored {
		return
	}
	places := make([]int, len(s.free))
	for i, at := range s.free {
		places[i] = slices.Index(known, at)
	}
	if !slices.Contains(places, -1) {
		s.fisher = pickColumns(pickRows(s.last.matrix, places), places)
		s.Reuses, s.reused, s.recalled = maxReuses, true, true
	}
}
