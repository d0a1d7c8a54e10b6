package smlp

import (
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// maxFactored is the most weights whose Fisher matrix scoring forms and
// factors. Past it, conjugate gradients need only products with that matrix.
const maxFactored = 400

// plainSteps are taken before any with momentum, while the fit still changes course.
const plainSteps = 5

// firstDamping is for each row. Most fits start near their optimum, so it is small.
const firstDamping = 1e-4

// A scorer takes damped Fisher scoring steps on the marginal likelihood, and
// adapts the damping to how well each step's gain was foreseen. The Fisher matrix
// overrates the curvature along the likelihood's valleys, so there it adds momentum.
type scorer struct {
	*fitter
	stride
	recalled bool // the curvature of an earlier fit, for the first step
	reused   bool // the last Fisher matrix, for this step
}

// A stride is what a scorer has learned from its steps so far.
type stride struct {
	Damping float64
	// Steps counts those without momentum, and Streak those since the last of them that went well.
	Steps, Streak int
	// Reuses is how many more steps may correct the last Fisher matrix in place of summing it again.
	Reuses int
}

func (f *fitter) scorer() scorer {
	return scorer{fitter: f, stride: stride{Damping: firstDamping * f.data.Rows}}
}

// advance takes one step and returns how much it raised the objective: 0 when
// no step does, or when the work has been called off.
func (s *scorer) advance() float64 {
	if s.ctx.Err() != nil {
		return 0
	}
	loss := s.loss()
	for i, at := range s.free {
		s.moved[i], s.before[i] = s.model.Weights[at]-s.before[i], s.model.Weights[at]
	}
	s.linearize()
	for growth := 2.0; s.Damping < 1e12*s.data.Rows; growth *= 2 {
		if s.solveDamped() {
			foreseen := (kernel.Dot(s.step, s.gradient) + s.Damping*kernel.Dot(s.step, s.step)) / 2
			if foreseen < 1e-18*s.data.Rows {
				break
			}
			if s.coast(loss-foreseen/2) || s.stepPlainly(loss, foreseen) {
				return loss - s.loss()
			}
		}
		if s.reused {
			scatter(s.model.Weights, s.free, s.before)
			s.sumCurvature()
			growth = 1
			continue
		}
		s.Damping *= growth
	}
	scatter(s.model.Weights, s.free, s.before)
	return 0
}

// coast takes the step with momentum, if that brings the loss below goal.
func (s *scorer) coast(goal float64) bool {
	streak := float64(s.Streak)
	if s.Streak > 0 && kernel.Dot(s.moved, s.gradient) > 0 && s.try(streak/(streak+2), goal) {
		s.Streak++
		return true
	}
	s.Streak = 0
	return false
}

// stepPlainly takes the plain step, if that lowers the loss.
func (s *scorer) stepPlainly(loss, foreseen float64) bool {
	if !s.try(0, loss) {
		return false
	}
	share := (loss - s.loss()) / foreseen
	if s.Steps++; s.Steps >= plainSteps && share > 0.25 {
		s.Streak = 1
	}
	agreement := 2*share - 1
	s.Damping = max(s.Damping*max(1.0/3, 1-agreement*agreement*agreement), 1e-16*s.data.Rows)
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
func (s *scorer) linearize() {
	change := slices.Clone(s.gradient)
	s.slopesOf(s.gradient, basis{weights: s.free})
	for i, at := range s.free {
		s.gradient[i] -= s.precision[i] * s.model.Weights[at]
	}
	kernel.AddScaled(change, -1, s.gradient)
	if s.recalled {
		s.recalled = false
	} else if s.Reuses == 0 || !s.correctCurvature(change) {
		s.sumCurvature()
	}
}

// solveDamped sets step, and reports false if the damping is too small for that.
func (s *scorer) solveDamped() bool {
	if len(s.free) > maxFactored {
		return s.conjugate.solve(s.fitter, s.Damping)
	}
	if !factorRidged(&s.factor, s.fisher, s.Damping) {
		return false
	}
	copy(s.step, s.gradient)
	kernel.Solve(s.factor, s.step)
	return true
}
