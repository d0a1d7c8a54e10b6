package smlp

import (
	"fmt"
	"math"
	"slices"
)

const (
	// MaxUnits is the most hidden units of any perceptron.
	MaxUnits = 256
	// MaxEnumerated is the most units whose hidden states are ever enumerated.
	MaxEnumerated = 16

	maxFeatures = 2000
	maxOutputs  = 100
	maxLinks    = 1 << 16
	// maxSearched bounds the Fisher matrix over every possible connection.
	maxSearched = 1 << 13
	maxBytes    = 8 << 30
	maxWeight   = 1e100
	// maxReach bounds the output's activation where quadrature is the only way,
	// since its points grow in step with it.
	maxReach = 4000
)

// Bytes estimates the memory of a fit, which holds the inputs three times over, and the units' slopes for two sets of weights.
func (s Shape) Bytes(rows int) float64 {
	return 8 * float64(rows) * float64(3*s.Features+6*s.Units+6*s.Outputs+10)
}

// CheckSize refuses a perceptron too large to fit to a number of rows.
func CheckSize(s Shape, rows int) error {
	units, features, bytes := s.Units, s.Features, s.Bytes(rows)
	switch {
	case units > MaxUnits:
		return fmt.Errorf("the model is too large: it has %d hidden units, and the limit is %d", units, MaxUnits)
	case s.Outputs > maxOutputs:
		return fmt.Errorf("the model is too large: it has %d classes or targets, and the limit is %d", s.Outputs, maxOutputs)
	case features > maxFeatures:
		return fmt.Errorf("the model is too large: it has %d features, and the limit is %d", features, maxFeatures)
	case units*features > maxLinks:
		return fmt.Errorf("the model is too large: %d hidden units on %d features make %d possible connections, and the limit is %d",
			units, features, units*features, maxLinks)
	case bytes > maxBytes:
		return fmt.Errorf("the model is too large: %d hidden units on %d rows of %d features need %.1f GiB, and the limit is %d GiB",
			units, rows, features, bytes/(1<<30), maxBytes>>30)
	}
	return nil
}

// CheckSearch refuses a perceptron whose candidates are too many to score.
func CheckSearch(s Shape) error {
	if links := s.Units * s.Features; links > maxSearched {
		return fmt.Errorf("the model is too large to search: %d hidden units on %d features make %d possible connections, and the limit is %d",
			s.Units, s.Features, links, maxSearched)
	}
	return CheckSize(s, 0)
}

// CheckWeights refuses weights whose probabilities cannot be computed in bounded time and memory.
func (p *Perceptron) CheckWeights() error {
	if slices.ContainsFunc(p.Weights, func(weight float64) bool { return !(math.Abs(weight) <= maxWeight) }) {
		return fmt.Errorf("a stochastic perceptron's weights must lie within ±%g", maxWeight)
	}
	if !p.tractable() {
		return fmt.Errorf("the output's weights are too large: they can add up to %.4g, and with more than %d hidden units the limit is %d",
			reach(p.Output()), MaxEnumerated, maxReach)
	}
	return nil
}

func (p *Perceptron) tractable() bool {
	return p.Form != Stochastic || p.Units <= MaxEnumerated || reach(p.Output()) <= maxReach
}
