package ensemble

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/model"
)

// rounds is how many equal shares the weights are made of.
const rounds = 20

// weigh picks candidates one by one, with replacement, so that their mean has the least loss on the held-out rows
// (Caruana et al., "Ensemble selection from libraries of models", 2004).
func (h *heldOut) weigh() []float64 {
	answers, loss := h.comparable()
	sum, trial := make([]float64, len(answers[0])), make([]float64, len(answers[0]))
	weights := make([]float64, len(answers))
	for round := 1.0; round <= rounds; round++ {
		best, least := 0, math.Inf(1)
		for i, answer := range answers {
			kernel.Scale(trial, 1/round, sum)
			kernel.AddScaled(trial, 1/round, answer)
			if l := loss(trial); l < least {
				best, least = i, l
			}
		}
		kernel.AddScaled(sum, 1, answers[best])
		weights[best]++
	}
	for i := range weights {
		weights[i] /= rounds
	}
	return weights
}

// comparable gives numbers for each candidate whose mean is the mean's, and the loss of such numbers.
func (h *heldOut) comparable() (answers [][]float64, loss func([]float64) float64) {
	for _, p := range h.predictions {
		if h.classes != nil {
			answers = append(answers, h.likelihoods(p))
			continue
		}
		misses := slices.Clone(p.Data)
		kernel.AddScaled(misses, -1, h.targets.Data)
		for row, weight := range h.rows.Weights {
			kernel.Scale(misses[row*p.Cols:][:p.Cols], math.Sqrt(weight), misses[row*p.Cols:])
		}
		answers = append(answers, misses)
	}
	if h.classes != nil {
		return answers, h.logLoss
	}
	return answers, func(misses []float64) float64 { return kernel.Dot(misses, misses) }
}

// sharpen calibrates the probabilities in place, and gives the [model.Ensemble.Sharpness] that does so.
// It is temperature scaling (Guo et al., "On calibration of modern neural networks", 2017), with a prior that keeps
// it near 1 where there are few rows or few mistakes to go by.
func (h *heldOut) sharpen(mean matrix) float64 {
	const (
		lowest, highest = 0.5, 2.5
		priorDeviation  = 0.2
		steps           = 12 // of a golden-section search, which leave 0.3% of the range
	)
	trial, scratch := kernel.New[float64](mean.Rows, mean.Cols), matrix{}
	cost := func(sharpness float64) float64 {
		copy(trial.Data, mean.Data)
		model.Sharpen(trial, sharpness, &scratch)
		z := (sharpness - 1) / priorDeviation
		return float64(float64(mean.Rows)*h.figure(trial)) + float64(z*z/2)
	}
	// The best point so far lies between near and far, and closer to near.
	near, far := lowest, highest
	best := far + float64((near-far)/math.Phi)
	least := cost(best)
	for range steps {
		next := near + float64((far-near)/math.Phi)
		if c := cost(next); c < least {
			near, best, least = best, next, c
		} else {
			near, far = next, near
		}
	}
	model.Sharpen(mean, best, &scratch)
	return best
}
