package tuning

import (
	"math"
	"math/big"
	"math/rand/v2"
)

// Version is part of the key of a stored proposal. Raise it when the same trials can lead to another one.
const Version = 3

// A Sampler is a way to choose the next trial.
type Sampler struct {
	// Opening is how many of the first trials it proposes without a look at any result.
	Opening func(Space) int
	// Propose gives the values of the trial that follows some others.
	Propose func(space Space, earlier []Trial, seed uint64) []float64
}

// Samplers holds each sampler under its name in a recipe.
var Samplers = map[string]Sampler{
	"model":  {openingTrials, proposeByModel},
	"random": {allTrials, proposeAtRandom},
	"quasi":  {allTrials, proposeEvenly},
}

func allTrials(Space) int { return math.MaxInt }

// generator gives each trial random numbers of its own, so that none depends on how many another drew.
func generator(seed uint64, trial int) *rand.Rand {
	return rand.New(rand.NewPCG(seed, uint64(trial)*0x9E3779B97F4A7C15))
}

func proposeAtRandom(space Space, earlier []Trial, seed uint64) []float64 {
	return space.at(randomPoint(len(space), generator(seed, len(earlier))))
}

func randomPoint(dimensions int, random *rand.Rand) []float64 {
	point := make([]float64, dimensions)
	for i := range point {
		point[i] = random.Float64()
	}
	return point
}

func proposeEvenly(space Space, earlier []Trial, seed uint64) []float64 {
	return space.at(haltonPoint(len(space), len(earlier), seed))
}

// haltonPoint is one of Halton's sequence, with each digit permuted at random (Owen, "A randomized Halton algorithm in R").
func haltonPoint(dimensions, index int, seed uint64) []float64 {
	random, point, base := generator(seed, -1), make([]float64, dimensions), 1
	for i := range point {
		base = nextPrime(base)
		rest := index
		for worth := 1 / float64(base); worth > 1e-9; worth /= float64(base) {
			point[i] += worth * float64(random.Perm(base)[rest%base])
			rest /= base
		}
	}
	return point
}

func nextPrime(after int) int {
	n := after + 1
	for !big.NewInt(int64(n)).ProbablyPrime(0) {
		n++
	}
	return n
}
