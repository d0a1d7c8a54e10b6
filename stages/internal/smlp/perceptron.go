// Package smlp fits sparse perceptrons of one hidden layer, and searches for their
// structure. Their hidden units are ordinary logistic ones, or those of Shiro Ikeda,
// "Construct the Structure of Stochastic Multilayer Perceptron Using the Model Search
// Method", which fire at random. Equation numbers are that paper's. Indices count from 0.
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

// A Form says what a perceptron's units do and what it predicts.
type Form string

// The forms.
const (
	// Stochastic has binary hidden units that fire independently given the
	// inputs (eq. 1), and one binary output (eq. 2).
	Stochastic Form = ""
	// Softmax has logistic hidden units and an output for each class.
	Softmax Form = "softmax"
	// Linear has logistic hidden units and an output for each numeric target.
	Linear Form = "linear"
)

// A Shape is what a perceptron's weights are laid out by.
type Shape struct {
	Form                     Form
	Units, Features, Outputs int
	Bias                     bool
}

// A Perceptron has one layer of hidden units, each connected to some of the features.
type Perceptron struct {
	Shape
	// Weights holds each unit's input weights and bias, then each output's
	// weights and bias. A weight whose link does not exist is 0.
	Weights []float64
	// Links runs parallel to Weights.
	Links []Link
	// Barred marks the features that an added unit may not use.
	Barred []bool
	// Prior is the precision of the Gaussian prior on each weight.
	Prior float64
}

// New returns a stochastic perceptron with no input connections and zero weights.
func New(units, features int, bias bool) *Perceptron {
	return Shape{Stochastic, units, features, 1, bias}.New()
}

// New returns a perceptron with no input connections and zero weights.
func (s Shape) New() *Perceptron {
	size := s.OutputAt(s.Outputs, 0)
	p := &Perceptron{Shape: s, Weights: make([]float64, size), Links: make([]Link, size), Barred: make([]bool, s.Features)}
	biasLink := Forbidden
	if s.Bias {
		biasLink = Required
	}
	for unit := range s.Units {
		p.Links[s.At(unit, s.Features)] = biasLink
	}
	for output := range s.Outputs {
		for unit := range s.Units {
			p.Links[s.OutputAt(output, unit)] = s.outputLink(output)
		}
		p.Links[s.OutputAt(output, s.Units)] = biasLink
	}
	if s.Form == Softmax {
		// Adding one number to every class's sum changes nothing.
		p.Links[s.OutputAt(0, s.Units)] = Forbidden
	}
	return p
}

// freedom is how many numbers the outputs can set independently.
func (s Shape) freedom() int {
	if s.Form == Softmax {
		return s.Outputs - 1
	}
	return s.Outputs
}

// outputLink is the link from a new unit to an output. A search chooses these only where there is a choice.
func (s Shape) outputLink(output int) Link {
	switch {
	case s.freedom() > 1:
		return Present
	case output == s.Outputs-1:
		return Required
	}
	return Forbidden
}

// At is the index in Weights and Links of a unit's connection from a feature.
// The bias follows the last feature.
func (s Shape) At(unit, feature int) int { return unit*(s.Features+1) + feature }

// OutputAt is the index of an output's weight on a unit. The bias follows the last unit.
func (s Shape) OutputAt(output, unit int) int { return s.At(s.Units, output*(s.Units+1)+unit) }

// None is the Feature or the Output of a place that has none.
const None = -1

// A Place names a weight by the unit and the feature or output that it joins.
type Place struct{ Unit, Feature, Output int }

// Locate undoes At and OutputAt.
func (s Shape) Locate(at int) Place {
	if past := at - s.OutputAt(0, 0); past >= 0 {
		return Place{past % (s.Units + 1), None, past / (s.Units + 1)}
	}
	return Place{at / (s.Features + 1), at % (s.Features + 1), None}
}

// index undoes Locate.
func (s Shape) index(place Place) int {
	if place.Output != None {
		return s.OutputAt(place.Output, place.Unit)
	}
	return s.At(place.Unit, place.Feature)
}

// Output is each output's weights and then its bias, as a view of Weights.
func (p *Perceptron) Output() []float64 { return p.Weights[p.OutputAt(0, 0):] }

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

// Uses counts, for each feature, the units that are connected to it.
func (p *Perceptron) Uses() []int {
	uses := make([]int, p.Features)
	for unit := range p.Units {
		for feature, link := range p.inputLinks(unit) {
			if link.Exists() {
				uses[feature]++
			}
		}
	}
	return uses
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
func (p *Perceptron) existing() []int { return p.appendExisting(make([]int, 0, p.Parameters())) }

func (p *Perceptron) appendExisting(indices []int) []int {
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
	return p.Shape == q.Shape && p.Structure() == q.Structure()
}

// Structure spells the connections in a form that ignores the order of units.
func (p *Perceptron) Structure() string {
	units := p.patterns("0101")
	slices.Sort(units)
	return strings.Join(units, " ")
}

// choices lists the indices of a unit's links that a search may choose.
func (s Shape) choices(unit int) []int {
	indices := make([]int, 0, s.Features+s.Outputs)
	for feature := range s.Features {
		indices = append(indices, s.At(unit, feature))
	}
	if s.freedom() > 1 {
		for output := range s.Outputs {
			indices = append(indices, s.OutputAt(output, unit))
		}
	}
	return indices
}

// patterns spells each unit's choices, given a symbol for each Link.
func (p *Perceptron) patterns(symbols string) []string {
	units := make([]string, p.Units)
	for unit := range units {
		var pattern []byte
		for _, at := range p.choices(unit) {
			pattern = append(pattern, symbols[p.Links[at]&^held])
		}
		units[unit] = string(pattern)
	}
	return units
}
