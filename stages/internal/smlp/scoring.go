package smlp

import (
	"github.com/ngpipe/ngpipe/stages/kernel"
)

// maxFactored is the most weights whose Fisher matrix scoring forms and
// factors. Past it, conjugate gradients need only products with that matrix.
const maxFactored = 400

// plainSteps are taken before any with momentum, while the fit still changes course.
const plainSteps = 5

// A scorer takes damped Fisher scoring steps on the marginal likelihood, and
// adapts the damping to how well each step's gain was foreseen. The Fisher matrix
// overrates the curvature along the likelihood's valleys, so there it adds momentum.
type scorer struct {
	*fitter
	damping float64
	// steps counts those without momentum, and streak those since the last of them that went well.
	steps, streak int
}

func (f *fitter) scorer() scorer { return scorer{fitter: f, damping: 1e-3 * f.data.Rows} }

// advance takes one step and returns how much it raised the objective: 0 when
// no step does, or when the work has been called off.
func (s *scorer) advance() float64 {
	if s.ctx.Err() != nil {
		return 0
	}
	s.linearize()
	loss := s.loss()
	for i, at := range s.free {
		s.moved[i], s.before[i] = s.model.Weights[at]-s.before[i], s.model.Weights[at]
	}
	for growth := 2.0; s.damping < 1e12*s.data.Rows; growth *= 2 {
		if s.solveDamped() {
			foreseen := (kernel.Dot(s.step, s.gradient) + s.damping*kernel.Dot(s.step, s.step)) / 2
			if foreseen < 1e-18*s.data.Rows {
				break
			}
			if s.coast(loss-foreseen/2) || s.stride(loss, foreseen) {
				return loss - s.loss()
			}
		}
		s.damping *= growth
	}
	scatter(s.model.Weights, s.free, s.before)
	return 0
}

// coast takes the step with momentum, if that brings the loss below goal.
func (s *scorer) coast(goal float64) bool {
	streak := float64(s.streak)
	if s.streak > 0 && kernel.Dot(s.moved, s.gradient) > 0 && s.try(streak/(streak+2), goal) {
		s.streak++
		return true
	}
	s.streak = 0
	return false
}

// stride takes the plain step, if that lowers the loss.
func (s *scorer) stride(loss, foreseen float64) bool {
	if !s.try(0, loss) {
		return false
	}
	share := (loss - s.loss()) / foreseen
	if s.steps++; s.steps >= plainSteps && share > 0.25 {
		s.streak = 1
	}
	agreement := 2*share - 1
	s.damping = max(s.damping*max(1.0/3, 1-agreement*agreement*agreement), 1e-16*s.data.Rows)
	return true
}

// try moves the weights from where they were by step, and by a share of their
// last move. It adopts their response if the loss there is below goal.
func (s *scorer) try(momentum, goal float64) bool {
	for i, at := range s.free {
		s.model.Weights[at] = s.before[i] + s.step[i] + momentum*s.moved[i]
	}
	if !s.model.tractable() {
		return false
	}
	misfit := s.measure(&s.trial, true)
	if !(misfit+s.penalty() < goal) {
		return false
	}
	s.now, s.trial, s.misfit = s.trial, s.now, misfit
	return true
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
