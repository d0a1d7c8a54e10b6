package tuning

import (
	"math"
	"slices"
)

// Importance gives each range's share in how the loss varies over the space, or nil if there are too few trials to tell.
// The shares are the total effects (Saltelli et al., "Variance based sensitivity analysis of model output", with
// Jansen's estimator) of a process fitted to the trials, scaled to add up to 1.
func Importance(space Space, trials []Trial) []float64 {
	const samples = 256
	if len(space) == 0 || len(trials) < 2*openingTrials(space) {
		return nil
	}
	random := generator(0, 0)
	all, opening := gather(space, trials, random), gather(space, trials[:openingTrials(space)], random)
	if !all.varies(len(all.losses)) {
		return nil
	}
	// Losses far above a usual one are drawn in, or a few wild trials would decide all.
	usual := all.losses[len(all.losses)-1]
	if n := len(opening.losses); n > 0 && opening.losses[n/2]-all.losses[0] > 1/hugeLoss {
		usual = opening.losses[n/2]
	}
	p := smooth.fit(space, all.ended, []warp{newWarp(all.losses, usual-all.losses[0])})
	draw := func() []float64 { return space.shares(space.at(randomPoint(len(space), random))) }
	effects, total := make([]float64, len(space)), 0.0
	for range samples {
		point, other := draw(), draw()
		before := p.expected(point)
		for i := range space {
			moved := slices.Clone(point)
			moved[i] = other[i]
			change := p.expected(moved) - before
			effects[i] += change * change
			total += change * change
		}
	}
	for i := range effects {
		effects[i] /= max(total, math.SmallestNonzeroFloat64)
	}
	return effects
}

// edgeShare is how near to an end of its range a value must be for the best one to lie, as like as not, beyond it.
const edgeShare = 0.02

// Edge is "lower" or "upper" for a value at that end of a range of numbers, and else "".
func (r Range) Edge(value float64) string {
	switch share := r.Share(value); {
	case r.IsChoice():
		return ""
	case value == r.Min || share <= edgeShare:
		return "lower"
	case value == r.Max || share >= 1-edgeShare:
		return "upper"
	}
	return ""
}
