// Package smlp is the mathematics of the stochastic multilayer perceptron of
// Shiro Ikeda, "Construct the Structure of Stochastic Multilayer Perceptron
// Using the Model Search Method": its likelihood, fitting, and the search for
// its structure. Equation numbers are that paper's. Indices count from 0.
package smlp

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// A Link is the state of one possible weight.
type Link uint8

// A search may turn Absent into Present and back, and leaves the others alone.
const (
	Absent Link = iota
	Present
	Forbidden
	Required

	// held is added to a link that one round of a search must leave alone.
	held Link = 4
)

// Exists reports whether the link carries a weight.
func (l Link) Exists() bool { return l&Present != 0 }

// A Perceptron has one layer of binary hidden units that fire independently
// given the inputs (eq. 1), and one binary output (eq. 2).
type Perceptron struct {
	Units, Features int
	Bias            bool
	// Weights holds each unit's input weights and bias, then the output's
	// weights and bias. A weight whose link does not exist is 0.
	Weights []float64
	// Links runs parallel to Weights.
	Links []Link
	// Barred marks the features that an added unit may not use.
	Barred []bool
	// Prior is the precision of the Gaussian prior on each weight.
	Prior float64
}

// New returns a perceptron with no input connections and zero weights.
func New(units, features int, bias bool) *Perceptron {
	size := units*(features+1) + units + 1
	p := &Perceptron{
		Units: units, Features: features, Bias: bias,
		Weights: make([]float64, size), Links: make([]Link, size), Barred: make([]bool, features),
	}
	biasLink := Forbidden
	if bias {
		biasLink = Required
	}
	for unit := range units {
		p.Links[p.At(unit, features)] = biasLink
		p.Links[p.outputAt(unit)] = Required
	}
	p.Links[p.outputAt(units)] = biasLink
	return p
}

// At is the index in Weights and Links of a unit's connection from a feature.
// The bias follows the last feature.
func (p *Perceptron) At(unit, feature int) int { return unit*(p.Features+1) + feature }

// outputAt is the index of the output's weight on a unit. The bias follows the last unit.
func (p *Perceptron) outputAt(unit int) int { return p.At(p.Units, unit) }

// Locate undoes At.
func (p *Perceptron) Locate(index int) (unit, feature int) {
	return index / (p.Features + 1), index % (p.Features + 1)
}

// Output is the output's weights and then its bias, as a view of Weights.
func (p *Perceptron) Output() []float64 { return p.Weights[p.outputAt(0):] }

// inputLinks is a unit's links from the features, as a view of Links.
func (p *Perceptron) inputLinks(unit int) []Link {
	return p.Links[p.At(unit, 0):p.At(unit, p.Features)]
}

// Clone returns a copy that shares nothing with p.
func (p *Perceptron) Clone() *Perceptron {
	q := *p
	q.Weights, q.Links, q.Barred = slices.Clone(p.Weights), slices.Clone(p.Links), slices.Clone(p.Barred)
	return &q
}

// Parameters counts the weights that exist, biases included.
func (p *Perceptron) Parameters() int { return countExisting(p.Links) }

// Connections counts the connections from features to hidden units.
func (p *Perceptron) Connections() int {
	count := 0
	for unit := range p.Units {
		count += countExisting(p.inputLinks(unit))
	}
	return count
}

func countExisting(links []Link) int {
	count := 0
	for _, link := range links {
		if link.Exists() {
			count++
		}
	}
	return count
}

// existing lists the indices of the weights that exist.
func (p *Perceptron) existing() []int {
	indices := make([]int, 0, p.Parameters())
	for i, link := range p.Links {
		if link.Exists() {
			indices = append(indices, i)
		}
	}
	return indices
}

// WithLink lists the indices of the links in one state.
func (p *Perceptron) WithLink(state Link) []int {
	var indices []int
	for i, link := range p.Links {
		if link == state {
			indices = append(indices, i)
		}
	}
	return indices
}

// Randomize draws every existing weight uniformly from ±spread.
func (p *Perceptron) Randomize(rng *rand.Rand, spread float64) {
	for at := range p.Links {
		p.draw(at, rng, spread)
	}
}

func (p *Perceptron) draw(at int, rng *rand.Rand, spread float64) {
	if p.Links[at].Exists() {
		p.Weights[at] = spread * (2*rng.Float64() - 1)
	}
}

// SameStructure reports whether p and q have the same connections, whatever
// the order of their units.
func (p *Perceptron) SameStructure(q *Perceptron) bool {
	return p.Bias == q.Bias && p.structure() == q.structure()
}

// structure spells the connections in a form that ignores the order of units.
func (p *Perceptron) structure() string {
	units := p.patterns("0101")
	slices.Sort(units)
	return strings.Join(units, " ")
}

// patterns spells each unit's input links, given a symbol for each Link.
func (p *Perceptron) patterns(symbols string) []string {
	units := make([]string, p.Units)
	pattern := make([]byte, p.Features)
	for unit := range units {
		for feature, link := range p.inputLinks(unit) {
			pattern[feature] = symbols[link&^held]
		}
		units[unit] = string(pattern)
	}
	return units
}
