package smlp

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/internal/kernel"
)

// maxFactored is the most weights whose Fisher matrix scoring forms and
// factors. Past it, conjugate gradients need only products with that matrix.
const maxFactored = 400

// A scorer takes damped Fisher scoring steps on the marginal likelihood, and
// adapts the damping to how well each step's gain was foreseen.
type scorer struct {
	*fitter
	damping float64
}

func (f *fitter) scorer() scorer { return scorer{f, 1e-3 * f.data.Rows} }

// advance takes one step and returns how much it raised the objective: 0 when
// no step does, or when the work has been called off.
func (s *scorer) advance() float64 {
	if s.ctx.Err() != nil {
		return 0
	}
	s.linearize()
	loss := s.loss()
	for i, at := range s.free {
		s.before[i] = s.model.Weights[at]
	}
	for growth := 2.0; s.damping < 1e12*s.data.Rows; growth *= 2 {
		if s.solveDamped() {
			foreseen := (kernel.Dot(s.step, s.gradient) + s.damping*kernel.Dot(s.step, s.step)) / 2
			if foreseen < 1e-18*s.data.Rows {
				break
			}
			misfit := s.tryStep()
			if gain := loss - misfit - s.penalty(); gain > 0 {
				s.now, s.trial, s.misfit = s.trial, s.now, misfit
				agreement := 2*gain/foreseen - 1
				s.damping = max(s.damping*max(1.0/3, 1-agreement*agreement*agreement), 1e-16*s.data.Rows)
				return gain
			}
		}
		s.damping *= growth
	}
	for i, at := range s.free {
		s.model.Weights[at] = s.before[i]
	}
	return 0
}

// tryStep moves the weights by step from where they were, and returns the misfit there.
func (s *scorer) tryStep() float64 {
	for i, at := range s.free {
		s.model.Weights[at] = s.before[i] + s.step[i]
	}
	if !s.model.tractable() {
		return math.Inf(1)
	}
	return s.measure(&s.trial, true)
}

// linearize finds the gradient and curvature of the objective, prior included.
func (f *fitter) linearize() {
	f.weighRows()
	if len(f.free) > maxFactored {
		f.conjugate.linearize(f)
	} else {
		f.information(&f.fisher, f.gradient, f.free)
		addDiagonal(f.fisher, f.precision)
	}
	for i, at := range f.free {
		f.gradient[i] -= f.precision[i] * f.model.Weights[at]
	}
}

// solveDamped sets step, and reports false if the damping is too small for that.
func (s *scorer) solveDamped() bool {
	if len(s.free) > maxFactored {
		return s.conjugate.solve(s.fitter, s.damping)
	}
	if !factorRidged(&s.factor, s.fisher, s.damping) {
		return false
	}
	copy(s.step, s.gradient)
	kernel.Solve(s.factor, s.step)
	return true
}
