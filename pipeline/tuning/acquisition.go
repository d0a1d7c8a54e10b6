package tuning

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// An acquisition looks for the point where a trial would be worth most: the improvement on the best trial that a process
// expects there (Jones, Schonlau and Welch), times the cube of the chance that the trial does not fail.
type acquisition struct {
	*process
	survival *process // nil if no trial has failed
	// boldness multiplies the uncertainty, and pull is what a unit of squared distance from the best trials costs.
	boldness, pull float64
	random         *rand.Rand
	tried          []candidate
}

type candidate struct {
	point []float64
	worth float64 // its logarithm
}

// The search tries points anywhere and near the best trials, and climbs from the best of those. More found no better trials.
const (
	scattered, nearby, leaderCount = 40, 60, 7
	climbs, climbSteps             = 3, 50
)

// suppose takes some points to have given what is expected there, but no improvement, so that they are not worth another trial.
func (a *acquisition) suppose(points [][]float64) {
	for _, point := range points {
		a.add(point, max(a.expected(point), 0))
	}
}

func (a *acquisition) worth(point []float64) float64 {
	mean, deviation := a.predict(point)
	deviation *= a.boldness
	worth := math.Log(deviation) + logImprovement(-mean/deviation) // the best trial's warped loss is 0
	if s := a.survival; s != nil {
		mean, deviation := s.predict(point)
		chance := normalBelow(mean / math.Sqrt(deviation*deviation+s.noise*s.variance))
		worth += 3 * math.Log(max(chance, math.SmallestNonzeroFloat64))
	}
	return worth - a.pull*a.remoteness(point)
}

// remoteness is the squared distance to the nearest of the best trials.
func (a *acquisition) remoteness(point []float64) float64 {
	least := math.Inf(1)
	for _, leader := range a.leaders() {
		squared := 0.0
		for i := range point {
			squared += a.space[i].gap(point[i], leader[i])
		}
		least = min(least, squared)
	}
	return least
}

func (a *acquisition) leaders() [][]float64 { return a.points[:min(leaderCount, len(a.points))] }

func normalBelow(z float64) float64 { return math.Erfc(-z/math.Sqrt2) / 2 }

// logImprovement is the logarithm of the mean of max(0, z - x) for a standard normal x. Far below 0, where the
// mean's two terms cancel, it takes the first term of their series.
func logImprovement(z float64) float64 {
	logDensity := -z*z/2 - math.Log(2*math.Pi)/2
	if z < -20 {
		return logDensity - math.Log(z*z)
	}
	return math.Log(math.Exp(logDensity) + z*normalBelow(z))
}

// try moves a point to the nearest that the ranges allow, and notes its worth.
func (a *acquisition) try(point []float64) candidate {
	for i, r := range a.space {
		point[i] = clamp(point[i], 0, 1)
		if r.IsChoice() || r.Whole {
			point[i] = r.Share(r.At(point[i]))
		}
	}
	c := candidate{point, a.worth(point)}
	a.tried = append(a.tried, c)
	return c
}

// near moves about half of a point's numbers, each by a step that grows with its length scale, and now and then changes a choice.
func (a *acquisition) near(from []float64, step float64) []float64 {
	point, surely := slices.Clone(from), a.random.IntN(len(from))
	for i := range point {
		switch draw := a.random.Float64(); {
		case a.space[i].IsChoice() && draw < 0.2:
			point[i] = a.random.Float64()
		case !a.space[i].IsChoice() && (i == surely || draw < 0.5):
			point[i] += step * a.random.NormFloat64() * clamp(1/math.Sqrt(a.weights[i]), 0.3, 2)
		}
	}
	return point
}

// climb lengthens its steps while they succeed, and shortens them while they fail.
func (a *acquisition) climb(best candidate) {
	step := 0.05
	for range climbSteps {
		if next := a.try(a.near(best.point, step)); next.worth > best.worth {
			best, step = next, min(1.6*step, 0.5)
		} else {
			step *= 0.88
		}
	}
}

func (a *acquisition) ranked() []candidate {
	return slices.SortedStableFunc(slices.Values(a.tried), func(x, y candidate) int { return cmp.Compare(y.worth, x.worth) })
}

// maximise gives the values that are worth most, of those that no trial has had if it finds any.
func (a *acquisition) maximise(earlier []Trial) []float64 {
	for range scattered {
		a.try(randomPoint(len(a.space), a.random))
	}
	for i := range nearby {
		a.try(a.near(a.leaders()[i%len(a.leaders())], 0.5*math.Pow(0.005, a.random.Float64())))
	}
	for _, start := range a.ranked()[:climbs] {
		a.climb(start)
	}
	ranked := a.ranked()
	for _, c := range ranked {
		if a.isNew(c.point, earlier) {
			return a.space.at(c.point)
		}
	}
	return a.space.at(ranked[0].point)
}

// isNew reports whether a point differs enough from all trials to tell more. What is enough shrinks as they grow many.
func (a *acquisition) isNew(point []float64, earlier []Trial) bool {
	enough := max(resolution, 0.5/float64(len(earlier)*len(earlier)))
	return !slices.ContainsFunc(earlier, func(t Trial) bool {
		for i, r := range a.space {
			if math.Abs(r.Share(t.Values[i])-point[i]) >= enough {
				return false
			}
		}
		return true
	})
}
