package tuning

import (
	"math"
	"slices"
)

// A belief is what is expected of a process before any trial: medians of its length scales, in a space of four ranges,
// and of its noise, each with the standard deviation of its logarithm.
type belief struct {
	scale, scaleSpread float64
	noise, noiseSpread float64
	// steps is how many the fit takes to get from there to the most probable values.
	steps int
}

// The bounds on the logarithms of the weights and the noise keep the correlations' matrix well enough conditioned.
const leastLog, mostLog = -20, 10

// A fitter finds the most probable scales, noise and warp of a process.
type fitter struct {
	*process
	belief belief
	warps  []warp
	// gaps has, for each range, those of all pairs of points in the order of a triangle's cells.
	gaps [][]float64
	// slopes has the kernel's for each pair.
	slopes           []float64
	inverse, columns triangle
}

// fit gives the process that best explains the losses at some points.
func (b belief) fit(space Space, points [][]float64, warps []warp) *process {
	f := newFitter(space, points, warps, b)
	logs, steps, last := make([]float64, len(space)+1), make([]float64, len(space)+1), make([]float64, len(space)+1)
	for i := range logs {
		logs[i], steps[i] = f.prior(i)
		steps[i] /= 3
	}
	// Rprop (Riedmiller and Braun): only the gradient's signs count, so a change of warp does not upset it.
	for range b.steps {
		f.evaluate(logs)
		for i, slope := range f.gradient(logs) {
			if slope*last[i] < 0 {
				steps[i] *= 0.5
			} else {
				steps[i] *= 1.2
			}
			logs[i], last[i] = clamp(logs[i]-math.Copysign(steps[i], slope), leastLog, mostLog), slope
		}
	}
	f.evaluate(logs)
	return f.process
}

func newFitter(space Space, points [][]float64, warps []warp, b belief) *fitter {
	n := len(points)
	f := &fitter{
		process: &process{space: space, points: slices.Clip(points), weights: make([]float64, len(space)), factor: newTriangle(n)},
		belief:  b, warps: warps, slopes: make([]float64, n*(n-1)/2), inverse: newTriangle(n), columns: newTriangle(n),
	}
	for k := range space {
		gaps := make([]float64, 0, len(f.slopes))
		for i, a := range points {
			for _, b := range points[:i] {
				gaps = append(gaps, space[k].gap(a[k], b[k]))
			}
		}
		f.gaps = append(f.gaps, gaps)
	}
	return f
}

// prior is the normal distribution of the logarithm of a range's weight or, after the last, of the noise.
func (f *fitter) prior(i int) (mean, deviation float64) {
	if i == len(f.space) {
		return math.Log(f.belief.noise), f.belief.noiseSpread
	}
	return -2 * math.Log(f.belief.scale*math.Sqrt(float64(len(f.space))/4)), 2 * f.belief.scaleSpread
}

// evaluate sets the weights and the noise from their logarithms, and the warp, mean and variance that are then
// the most likely. It returns the negative logarithm of their probability, but for a constant.
func (f *fitter) evaluate(logs []float64) (cost float64) {
	squared := f.slopes
	clear(squared)
	for k, gaps := range f.gaps {
		weight := math.Exp(logs[k])
		for pair, gap := range gaps {
			squared[pair] += weight * gap
		}
		f.weights[k] = weight
	}
	f.noise = math.Exp(logs[len(f.space)])
	pair := 0
	for i, row := range f.factor {
		for j := range i {
			row[j], f.slopes[pair] = matern(squared[pair])
			pair++
		}
		row[i] = 1 + f.noise
		f.factor.factorRow(i)
		cost += math.Log(row[i])
	}
	for i, value := range logs {
		mean, deviation := f.prior(i)
		cost += (value - mean) * (value - mean) / (2 * deviation * deviation)
	}
	return cost + f.chooseWarp()
}

func (f *fitter) chooseWarp() (least float64) {
	n := len(f.points)
	ones, whitened := slices.Repeat([]float64{1}, n), make([]float64, n)
	f.factor.forward(ones)
	for i, w := range f.warps {
		copy(whitened, w.values)
		f.factor.forward(whitened)
		mean := dot(ones, whitened) / dot(ones, ones)
		for j := range whitened {
			whitened[j] -= mean * ones[j]
		}
		variance := dot(whitened, whitened) / float64(n)
		if cost := float64(n)/2*math.Log(variance) - w.logSlope; i == 0 || cost < least {
			least, f.targets, f.mean, f.variance = cost, slices.Clip(w.values), mean, variance
		}
	}
	f.solve()
	return least
}

// gradient is that of the cost that evaluate last returned (Rasmussen and Williams, eq. 5.9).
func (f *fitter) gradient(logs []float64) []float64 {
	f.factor.invertInto(f.inverse, f.columns)
	gradient, pair := make([]float64, len(logs)), 0
	for i, row := range f.inverse {
		scaled := f.alpha[i] / f.variance
		for j, cell := range row[:i] {
			f.slopes[pair] *= cell - scaled*f.alpha[j]
			pair++
		}
		gradient[len(f.space)] += (row[i] - scaled*f.alpha[i]) * f.noise / 2
	}
	for k, gaps := range f.gaps {
		gradient[k] = f.weights[k] * dot(gaps, f.slopes)
	}
	for i, value := range logs {
		mean, deviation := f.prior(i)
		gradient[i] += (value - mean) / (deviation * deviation)
	}
	return gradient
}
