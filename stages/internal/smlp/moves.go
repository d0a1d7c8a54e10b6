package smlp

import (
	"cmp"
	"math"
	"slices"
)

// A Move is a kind of change to a structure.
type Move string

// The moves.
const (
	Connect    Move = "connect"
	Disconnect Move = "disconnect"
	AddUnit    Move = "add_unit"
	DropUnit   Move = "drop_unit"
)

// A Candidate is one possible change to a structure.
type Candidate struct {
	Move Move
	// Place has neither a Feature nor an Output if the move concerns a whole unit.
	Place
	// Score ranks it among its rivals. Higher is better.
	Score float64

	// Refitted is the outcome of the move, if its criterion fitted one.
	Refitted *Fit
}

func wholeUnit(unit int) Place { return Place{unit, None, None} }

// A Neighbourhood is the structures that one round of a search may reach.
type Neighbourhood struct {
	model *Perceptron // with every link that must stay as it is held
	moves []Move
	// added has the links that each added unit may have, in the order of choices.
	added [][]Link
}

// maxAdded is the most units that one round adds.
const maxAdded = 4

// Neighbours asks allow about every change that the moves could make to p,
// the connections of added units included.
func Neighbours(p *Perceptron, moves []Move, maxUnits int, allow func(Candidate) (bool, error)) (*Neighbourhood, error) {
	n := &Neighbourhood{model: p.Clone(), moves: moves}
	var err error
	allowed := func(move Move, place Place) bool {
		ok := false
		if err == nil {
			ok, err = allow(Candidate{Move: move, Place: place})
		}
		return ok
	}
	open := func(move Move, place Place) bool { return n.makes(move) && allowed(move, place) }
	pinned := p.pinnedUnits()
	for unit := range p.Units {
		if unit < pinned || !open(DropUnit, wholeUnit(unit)) {
			n.model.keepUnit(unit)
		}
		for _, at := range p.choices(unit) {
			if link := p.Links[at]; link == Absent && !open(Connect, p.Locate(at)) || link == Present && !open(Disconnect, p.Locate(at)) {
				n.model.Links[at] |= held
			}
		}
	}
	grown := p.Shape
	for unit := p.Units; unit < min(maxUnits, p.Units+n.mostAdded()); unit++ {
		grown.Units++
		if CheckSearch(grown) != nil || !open(AddUnit, wholeUnit(unit)) {
			break
		}
		var links []Link
		for _, at := range grown.choices(unit) {
			switch place := grown.Locate(at); {
			case place.Feature != None && p.Barred[place.Feature]:
				links = append(links, Forbidden)
			case allowed(Connect, place):
				links = append(links, Present)
			default:
				links = append(links, Absent|held)
			}
		}
		n.added = append(n.added, links)
	}
	return n, err
}

func (n *Neighbourhood) makes(move Move) bool { return slices.Contains(n.moves, move) }

// rewires reports whether a move may bring new connections with it. Only a search that can undo them takes that risk.
func (n *Neighbourhood) rewires() bool { return n.makes(Connect) && n.makes(Disconnect) }

// mostAdded lets a model grow by a share of its size, if the search can drop units again.
func (n *Neighbourhood) mostAdded() int {
	if !n.makes(DropUnit) {
		return 1
	}
	return min(maxAdded, 1+n.model.Units/2)
}

// grow returns a copy of p, which has the model's units and perhaps some added
// ones, with one more. That has every link that it may have, and weights of 0.
func (n *Neighbourhood) grow(p *Perceptron) *Perceptron {
	unit := p.Units
	q := p.withUnits(append(rising(unit), None))
	for i, at := range q.choices(unit) {
		q.Links[at] = n.added[unit-n.model.Units][i]
	}
	if !n.makes(DropUnit) {
		q.keepUnit(unit)
	}
	return q
}

// pinnedUnits counts the units up to the last that has a rule of its own.
// Dropping one of them would renumber the units that the rules name.
func (p *Perceptron) pinnedUnits() int {
	pinned := 0
	for unit := range p.Units {
		for feature, link := range p.inputLinks(unit) {
			if link == Required || link == Forbidden && !p.Barred[feature] {
				pinned = unit + 1
			}
		}
	}
	return pinned
}

// Rank scores every open connection by a criterion, best first.
func (n *Neighbourhood) Rank(d *Data, criterion Criterion) []Candidate {
	connections := n.model.WithLink(Absent)
	if len(connections) == 0 {
		return nil
	}
	candidates := make([]Candidate, len(connections))
	for i, score := range criterion(n.model, d, connections) {
		candidates[i] = Candidate{Move: Connect, Place: n.model.Locate(connections[i]), Score: score}
	}
	sortBestFirst(candidates)
	return candidates
}

// sortBestFirst keeps tied candidates in the order that they were listed in.
func sortBestFirst(candidates []Candidate) {
	slices.SortStableFunc(candidates, func(a, b Candidate) int { return cmp.Compare(b.Score, a.Score) })
}

// Apply returns the model after a candidate from Rank or Refit. A connection
// that was not refitted starts next to 0, since 0 itself reads as absent in Layers.
func (n *Neighbourhood) Apply(c Candidate) *Perceptron {
	var p *Perceptron
	if c.Refitted != nil {
		p = c.Refitted.Clone()
	} else {
		at := n.model.index(c.Place)
		p = withConnections(n.model, at)
		p.Weights[at] = 1e-12
	}
	for i := range p.Links {
		p.Links[i] &^= held
	}
	return p
}

// withConnections returns a copy of p with more connections, of weight 0.
func withConnections(p *Perceptron, connections ...int) *Perceptron {
	p = p.Clone()
	for _, at := range connections {
		p.Links[at] = Present
		p.heed(p.Locate(at).Unit)
	}
	return p
}

// heed gives a unit that the outputs ignore a faint weight in one of them, without which
// no connection to that unit has any slope.
func (p *Perceptron) heed(unit int) {
	const faint = 1e-3
	var weight *float64
	for output := range p.Outputs {
		at := p.OutputAt(output, unit)
		if p.Links[at].Exists() && (weight == nil || math.Abs(p.Weights[at]) > math.Abs(*weight)) {
			weight = &p.Weights[at]
		}
	}
	if weight != nil {
		*weight = math.Copysign(max(math.Abs(*weight), faint), *weight)
	}
}

func (p *Perceptron) disconnect(at int) { p.Links[at], p.Weights[at] = Absent, 0 }

// rising lists the numbers below n.
func rising(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// withUnits returns a copy of p with the listed units, in that order. None stands for a new one.
func (p *Perceptron) withUnits(units []int) *Perceptron {
	shape := p.Shape
	shape.Units = len(units)
	q := shape.New()
	q.Barred, q.Prior = slices.Clone(p.Barred), p.Prior
	take := func(to, from, count int) {
		copy(q.Weights[to:to+count], p.Weights[from:])
		copy(q.Links[to:to+count], p.Links[from:])
	}
	for to, from := range units {
		if from != None {
			take(q.At(to, 0), p.At(from, 0), p.Features+1)
		}
	}
	for output := range p.Outputs {
		take(q.OutputAt(output, q.Units), p.OutputAt(output, p.Units), 1)
		for to, from := range units {
			if from != None {
				take(q.OutputAt(output, to), p.OutputAt(output, from), 1)
			}
		}
	}
	return q
}

// keepUnit bars a unit from being dropped. The link of its bias bears the mark.
func (p *Perceptron) keepUnit(unit int) { p.Links[p.At(unit, p.Features)] |= held }

func (p *Perceptron) mayDrop(unit int) bool {
	return p.Units > 1 && p.Links[p.At(unit, p.Features)]&held == 0
}

// withoutUnit returns a copy of p without a unit. The outputs' biases take over
// what the unit gave when it fired with the given probability.
func withoutUnit(p *Perceptron, unit int, fires float64) *Perceptron {
	q := p.withUnits(slices.Delete(rising(p.Units), unit, unit+1))
	baseline := 0.0
	if p.Form == Softmax {
		baseline = p.Weights[p.OutputAt(0, unit)]
	}
	for output := range p.Outputs {
		if bias := q.OutputAt(output, q.Units); q.Links[bias].Exists() {
			q.Weights[bias] += fires * (p.Weights[p.OutputAt(output, unit)] - baseline)
		}
	}
	return q
}
