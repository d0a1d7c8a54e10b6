package tuning

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

var (
	openBase, openPer               = 4.0, 0.5
	centreFirst                     = 1.0
	boldness                        = 1.0
	radius                          = 1.0
	greedyEvery                     = 0.0
	greedyBold                      = 0.3
	useMean                         = 0.0
	globalN, localN, climbN         = 60.0, 100.0, 240.0
	mostModelled                    = 80.0
	shrink                          = 1.0
	noisy                           = 0.0
	pull, pullN, huber, refits, cap = 0.0, 4.0, 0.0, 1.0, 1.0
	pullNoise                       = 0.0
)

func openingTrials(space Space) int { return int(openBase + openPer*float64(len(space))) }

func proposeByModel(space Space, earlier []Trial, seed uint64) []float64 {
	random := generator(seed, len(earlier))
	if len(earlier) == 0 && centreFirst > 0 {
		point := randomPoint(len(space), random)
		for i, r := range space {
			if !r.IsChoice() {
				point[i] = 0.5
			}
		}
		return space.at(point)
	}
	var p *process
	if len(earlier) >= openingTrials(space) {
		p = model(space, earlier, random)
	}
	if p == nil {
		shares := space.shares(proposeEvenly(space, earlier, seed))
		for i, r := range space {
			if !r.IsChoice() {
				shares[i] = 0.5 + shrink*(shares[i]-0.5)
			}
		}
		return space.at(shares)
	}
	a := newAcquisition(p, earlier, random)
	return a.maximise(earlier)
}

// model fits a process to the trials that have a loss. It gives nil if they have fewer than three different ones.
func model(space Space, trials []Trial, random *rand.Rand) *process {
	ended := slices.DeleteFunc(slices.Clone(trials), func(t Trial) bool { return t.failed() || t.pending() })
	slices.SortStableFunc(ended, func(a, b Trial) int { return cmp.Compare(a.Loss, b.Loss) })
	if most := int(mostModelled); len(ended) > most {
		rest := ended[most/3:]
		random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
		ended = ended[:most]
	}
	points, losses := make([][]float64, len(ended)), make([]float64, len(ended))
	for i, t := range ended {
		points[i], losses[i] = space.shares(t.Values), t.Loss
	}
	if len(ended) < 3 || slices.Max(losses) == losses[0] {
		return nil
	}
	p := fit(space, points, warps(losses))
	if huber != 0 || cap < 1 {
		for range int(refits) {
			n := len(points)
			inverse, targets := newTriangle(n), slices.Clone(p.targets)
			p.factor.invertInto(inverse, newTriangle(n))
			for i := range targets {
				if z := p.alpha[i] / math.Sqrt(inverse[i][i]*p.variance); huber > 0 && z > huber {
					targets[i] -= (z - huber) * math.Sqrt(p.variance/inverse[i][i])
				}
				if top := p.targets[int(cap*float64(n-1))]; targets[i] > top && top > 0 {
					targets[i] = top + 0.25*(targets[i]-top)
				}
			}
			p = fit(space, points, []warp{{values: targets}})
		}
	}
	return p
}

type candidate struct {
	point []float64
	score float64
}

type acquisition struct {
	*process
	random   *rand.Rand
	level    float64
	bold     float64
	leaders  [][]float64
	survival *process
	found    []candidate
}

func newAcquisition(p *process, trials []Trial, random *rand.Rand) *acquisition {
	a := &acquisition{process: p, random: random, leaders: p.points[:min(len(p.points), 4)], bold: boldness}
	if useMean > 0 {
		a.level = math.Inf(1)
		for _, point := range a.leaders {
			a.level = min(a.level, p.expected(point))
		}
	}
	if greedyEvery > 0 && len(trials)%int(greedyEvery) == 0 {
		a.bold = greedyBold
	}
	good := p.points
	typical := slices.Sorted(slices.Values(p.targets))[len(p.targets)/2]
	var failed [][]float64
	for _, t := range slices.Backward(trials) {
		point := p.space.shares(t.Values)
		if t.failed() && len(failed) < 40 {
			failed = append(failed, point)
			p.add(point, max(p.expected(point), a.level))
		} else if t.pending() {
			p.add(point, max(p.expected(point), a.level))
		}
	}
	_ = typical
	if failed != nil {
		labels := slices.Concat(slices.Repeat([]float64{1}, len(good)), slices.Repeat([]float64{-1}, len(failed)))
		a.survival = fit(p.space, slices.Concat(good, failed), []warp{{values: labels}})
	}
	return a
}

func (a *acquisition) score(point []float64) float64 {
	mean, deviation := a.predict(point)
	deviation *= a.bold
	if noisy > 0 {
		deviation = math.Sqrt(deviation*deviation + noisy*a.noise*a.variance)
	}
	score := math.Log(deviation) + logImprovement((a.level-mean)/deviation)
	if pull > 0 {
		nearest := math.Inf(1)
		for _, leader := range a.points[:min(int(pullN), len(a.points))] {
			d := 0.0
			for i := range point {
				d += a.space[i].gap(point[i], leader[i]) * min(1, a.weights[i])
			}
			nearest = min(nearest, d)
		}
		score -= pull * nearest
	}
	if a.survival != nil {
		mean, deviation := a.survival.predict(point)
		z := mean / math.Sqrt(deviation*deviation+a.survival.noise*a.survival.variance)
		score += 2 * math.Log(max(math.Erfc(-z/math.Sqrt2)/2, 1e-300))
	}
	return score
}

// logImprovement is the logarithm of the mean of max(0, z - x) for a standard normal x.
func logImprovement(z float64) float64 {
	if z < -20 {
		return -z*z/2 - math.Log(z*z*math.Sqrt(2*math.Pi))
	}
	return math.Log(math.Exp(-z*z/2)/math.Sqrt(2*math.Pi) + z*math.Erfc(-z/math.Sqrt2)/2)
}

func (a *acquisition) try(point []float64) candidate {
	for i := range point {
		r := &a.space[i]
		if r.IsChoice() || r.Whole {
			point[i] = r.Share(r.At(point[i]))
		} else {
			point[i] = clamp(clamp(point[i], a.leaders[0][i]-radius, a.leaders[0][i]+radius), 0, 1)
		}
	}
	c := candidate{point, a.score(point)}
	a.found = append(a.found, c)
	return c
}

func (a *acquisition) near(from []float64, step float64) []float64 {
	point, surely := slices.Clone(from), a.random.IntN(len(from))
	for i := range point {
		switch r := &a.space[i]; {
		case r.IsChoice():
			if a.random.Float64() < 0.2 {
				point[i] = a.random.Float64()
			}
		case i == surely || a.random.Float64() < 0.5:
			point[i] += step * a.random.NormFloat64() * clamp(1/math.Sqrt(a.weights[i]), 0.3, 2)
		}
	}
	return point
}

func (a *acquisition) rank() {
	slices.SortStableFunc(a.found, func(x, y candidate) int { return cmp.Compare(y.score, x.score) })
}

func (a *acquisition) maximise(earlier []Trial) []float64 {
	for range int(globalN) {
		a.try(randomPoint(len(a.space), a.random))
	}
	for i := range int(localN) {
		a.try(a.near(a.leaders[i%len(a.leaders)], 0.5*math.Pow(0.005, a.random.Float64())))
	}
	a.rank()
	for _, best := range slices.Clone(a.found[:3]) {
		step := 0.05
		for range int(climbN) / 3 {
			if next := a.try(a.near(best.point, step)); next.score > best.score {
				best, step = next, min(step*1.6, 0.5)
			} else {
				step *= 0.88
			}
		}
	}
	a.rank()
	for _, c := range a.found {
		values := a.space.at(c.point)
		if !slices.ContainsFunc(earlier, func(t Trial) bool { return slices.Equal(t.Values, values) }) {
			return values
		}
	}
	_ = fmt.Sprint
	return a.space.at(a.found[0].point)
}
