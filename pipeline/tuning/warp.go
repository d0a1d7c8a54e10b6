package tuning

import (
	"math"
	"slices"
)

// A warp is the losses on a scale where they may suit a Gaussian process better (Snelson, Rasmussen and Ghahramani,
// "Warped Gaussian Processes"). The least of them becomes 0.
type warp struct {
	values []float64
	// logSlope is the sum of the logarithms of the warp's slope at the losses, which makes warps' likelihoods comparable.
	logSlope float64
}

const (
	warpCount = 8
	// hugeLoss keeps differences and ratios of losses finite.
	hugeLoss = 1e100
)

// warps lists log(loss - least + shift) for shifts from a small one, which spreads out the best losses and draws in the
// worst, to one so large that the scale is in effect the losses' own. The losses are sorted, and are not all equal.
func warps(losses []float64) (list []warp) {
	distinct := slices.Compact(slices.Clone(losses))
	least, span := distinct[0], distinct[len(distinct)-1]-distinct[0]
	smallest := distinct[max(1, len(distinct)/10)] - least
	if least > 0 {
		smallest = min(smallest, least) // which is the plain logarithm
	}
	smallest = max(smallest, span/hugeLoss)
	for step := range warpCount {
		list = append(list, newWarp(losses, smallest*math.Pow(10*span/smallest, float64(step)/(warpCount-1))))
	}
	return list
}

func newWarp(losses []float64, shift float64) warp {
	w := warp{values: make([]float64, len(losses))}
	for i, loss := range losses {
		w.values[i] = math.Log1p((loss - losses[0]) / shift)
		w.logSlope -= w.values[i] + math.Log(shift)
	}
	return w
}

// logRanks is the logarithm of each sorted loss's rank, which no outlier can distort.
func logRanks(losses []float64) warp {
	w := warp{values: make([]float64, len(losses))}
	for i, loss := range losses {
		better, _ := slices.BinarySearch(losses, loss)
		w.values[i] = math.Log1p(float64(better))
	}
	return w
}
