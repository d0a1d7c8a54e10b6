package smlp

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// maxNewtonSteps ends a regression on separable data, whose optimum is at
// infinity unless there is a prior.
const maxNewtonSteps = 25

// A regression is a weighted logistic regression with a Gaussian prior.
type regression struct {
	x           matrix // a row a feature, a column a case
	count, rate []float64
	prior       float64
}

// fit improves, by Newton's method, the weights whose links exist. It never
// lowers the objective.
func (g regression) fit(weights []float64, links []Link) {
	var features []int
	var w []float64
	for feature, link := range links {
		if link.Exists() {
			features, w = append(features, feature), append(w, weights[feature])
		}
	}
	if len(features) == 0 {
		return
	}
	g.x = pickRows(g.x, features)
	fires := make([]float64, g.x.Cols)
	loss := g.loss(w, fires)
	for range maxNewtonSteps {
		step, foreseen := g.newtonStep(w, fires)
		lower := g.descend(w, step, loss, fires)
		if lower == loss || foreseen < 1e-10*loss {
			break
		}
		loss = lower
	}
	for i, feature := range features {
		weights[feature] = w[i]
	}
}

// loss is minus the objective at w. It leaves the probabilities in fires.
func (g regression) loss(w, fires []float64) float64 {
	kernel.Mul(kernel.View(1, len(fires), fires), kernel.View(1, len(w), w), g.x)
	// The likelier outcome's probability has a safe logarithm, and the other's follows from it.
	sum, likelier := g.prior*kernel.Dot(w, w)/2, make([]float64, len(fires))
	for r, a := range fires {
		likelier[r] = math.Abs(a)
		sum += g.count[r] * (max(a, 0) - g.rate[r]*a)
	}
	kernel.Logistic(likelier, likelier)
	kernel.Log(likelier, likelier)
	kernel.Logistic(fires, fires)
	return sum - kernel.Dot(g.count, likelier)
}

// information is the Fisher matrix at the probabilities in fires.
func (g regression) information(fires []float64) matrix {
	var weighted, fisher matrix
	variance := make([]float64, len(fires))
	for r, h := range fires {
		variance[r] = g.count[r] * h * (1 - h)
	}
	weighted.Resize(g.x.Rows, g.x.Cols)
	for i := range g.x.Rows {
		kernel.MulElem(weighted.Row(i), g.x.Row(i), variance)
	}
	fisher.Resize(g.x.Rows, g.x.Rows)
	kernel.Mul(fisher, weighted, transposed(g.x))
	return fisher
}

// newtonStep also returns twice the gain that it foresees.
func (g regression) newtonStep(w, fires []float64) (step []float64, foreseen float64) {
	residual, gradient := make([]float64, len(fires)), make([]float64, len(w))
	for r, h := range fires {
		residual[r] = g.count[r] * (g.rate[r] - h)
	}
	fisher := g.information(fires)
	for i := range w {
		gradient[i] = kernel.Dot(g.x.Row(i), residual) - g.prior*w[i]
		fisher.Row(i)[i] += g.prior + 1e-12
	}
	step = slices.Clone(gradient)
	kernel.Solve(factorSingular(fisher, 1e-12), step)
	return step, kernel.Dot(step, gradient)
}

// descend moves w by the first of step, step/2, ... that does not raise the
// loss, if any, and returns the loss there.
func (g regression) descend(w, step []float64, loss float64, fires []float64) float64 {
	trial := make([]float64, len(w))
	for scale := 1.0; scale > 1e-15; scale /= 2 {
		copy(trial, w)
		kernel.AddScaled(trial, scale, step)
		if lower := g.loss(trial, fires); lower <= loss {
			copy(w, trial)
			return lower
		}
	}
	return loss
}
