package tuning

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// This file is the default sampler. It fits a Gaussian process to the trials, and proposes where that expects the most
// improvement. A loss that is smooth is then found to many digits. But training often gives one that is not: a good setting
// may get stuck by chance, and the best lie next to those that diverge. A process that tries to explain such trials shuns
// the best region. So where it predicts them poorly, only the better trials are modelled, and the others count as failures.
//
// The constants were chosen on test functions like those of this package's tests, and on SNGL's and Adam's keys.

var (
	smooth = belief{scale: 0.7, scaleSpread: 1, noise: 1e-3, noiseSpread: 3, steps: 10}
	// rough holds its scales nearly fixed. Fitted to a few noisy trials, they would call keys idle that are not.
	rough = belief{scale: 0.5, scaleSpread: 0.3, noise: 0.03, noiseSpread: 1, steps: 4}
	// roughSurvival has longer ones, so that one unlucky trial does not spoil its neighbourhood.
	roughSurvival = belief{scale: 0.8, scaleSpread: 0.3, noise: 0.03, noiseSpread: 1, steps: 4}
)

const (
	// roughFrom is the share of the variance that a process must leave unexplained for the loss to count as rough.
	roughFrom = 0.25
	// ranksFrom is that share for the better trials alone.
	ranksFrom = 0.5
	// The better trials of a rough loss are at least and at most these shares of all, once there are splitFrom.
	leastBetter, mostBetter = 0.45, 0.9
	splitFrom               = 8
	// roughBoldness multiplies the uncertainty of a rough loss, without which the steps towards its best are too short.
	roughBoldness = 1.7
	// roughPull keeps that boldness near the best trials, and out of the corners, where a process is least sure.
	roughPull = 5
	// openingWidth is the middle part of each range that the opening covers. People centre ranges on what they expect to work.
	openingWidth = 0.65
	// mostModelled and mostFailed bound the trials in a process, whose cost grows with their cube.
	mostModelled, mostFailed = 75, 25
)

func openingTrials(space Space) int { return 3 + len(space)/2 }

func proposeByModel(space Space, earlier []Trial, seed uint64) []float64 {
	if len(earlier) < openingTrials(space) || len(space) == 0 {
		return proposeOpening(space, earlier, seed)
	}
	random := generator(seed, len(earlier))
	known := gather(space, earlier, random)
	if !known.varies(len(known.losses)) {
		return proposeEvenly(space, earlier, seed)
	}
	a := &acquisition{process: smooth.fit(space, known.ended, warps(known.losses)), random: random, boldness: 1}
	if a.unexplained() < roughFrom {
		a.survival = known.survival(smooth)
		a.suppose(known.failed)
	} else {
		known.dropWorse()
		a.process, a.survival = known.roughModel(), known.survival(roughSurvival)
		a.boldness, a.pull = roughBoldness, roughPull
	}
	a.suppose(known.pending)
	return a.maximise(earlier)
}

// proposeOpening begins with the centre, and then spreads the trials around it.
func proposeOpening(space Space, earlier []Trial, seed uint64) []float64 {
	point, width := haltonPoint(len(space), len(earlier), seed), openingWidth
	if len(earlier) == 0 {
		width = 0
	}
	for i, r := range space {
		if !r.IsChoice() {
			point[i] = 0.5 + width*(point[i]-0.5)
		}
	}
	return space.at(point)
}

// evidence is the trials that a proposal rests on, as points of the unit cube.
type evidence struct {
	space Space
	// ended has the best first, and losses one for each.
	ended, failed, pending [][]float64
	losses                 []float64
}

// gather sorts trials by their outcome. Of too many, it keeps the best, some others at random, and the latest failures.
func gather(space Space, trials []Trial, random *rand.Rand) *evidence {
	e := &evidence{space: space}
	var ended []Trial
	for _, t := range slices.Backward(trials) {
		switch {
		case t.pending():
			if len(e.pending) < mostModelled {
				e.pending = append(e.pending, space.shares(t.Values))
			}
		case !t.failed():
			ended = append(ended, t)
		case len(e.failed) < mostFailed:
			e.failed = append(e.failed, space.shares(t.Values))
		}
	}
	byLoss := func(a, b Trial) int { return cmp.Compare(a.Loss, b.Loss) }
	slices.SortStableFunc(ended, byLoss)
	if len(ended) > mostModelled {
		rest := ended[mostModelled/3:]
		random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
		ended = ended[:mostModelled]
		slices.SortStableFunc(ended, byLoss)
	}
	for _, t := range ended {
		e.ended, e.losses = append(e.ended, space.shares(t.Values)), append(e.losses, clamp(t.Loss, -hugeLoss, hugeLoss))
	}
	return e
}

// varies reports whether the best few losses are enough to fit a process to.
func (e *evidence) varies(count int) bool {
	return count >= 3 && e.losses[count-1]-e.losses[0] > 1/hugeLoss
}

// roughModel is the process of the better losses or, if even those are rough, of their ranks.
func (e *evidence) roughModel() *process {
	if p := rough.fit(e.space, e.ended, warps(e.losses)); p.unexplained() < ranksFrom {
		return p
	}
	return rough.fit(e.space, e.ended, []warp{logRanks(e.losses)})
}

// survival is a process that is above 0 where trials do not fail, or nil if none has.
func (e *evidence) survival(b belief) *process {
	if e.failed == nil {
		return nil
	}
	labels := slices.Concat(slices.Repeat([]float64{1}, len(e.ended)), slices.Repeat([]float64{-1}, len(e.failed)))
	return b.fit(e.space, slices.Concat(e.ended, e.failed), []warp{{values: labels}})
}

// dropWorse counts as failed the trials beyond the widest gap between the logarithms of the losses.
func (e *evidence) dropWorse() {
	n := len(e.losses)
	if n < splitFrom {
		return
	}
	logs, cut := warps(e.losses)[0].values, int(leastBetter*float64(n))
	for at := cut + 1; at <= int(mostBetter*float64(n)); at++ {
		if logs[at]-logs[at-1] > logs[cut]-logs[cut-1] {
			cut = at
		}
	}
	if e.varies(cut) {
		e.failed = append(e.failed, e.ended[cut:]...)
		e.ended, e.losses = e.ended[:cut], e.losses[:cut]
	}
}
