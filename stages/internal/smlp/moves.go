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

// NoFeature is the Feature of a move that concerns a whole unit.
const NoFeature = -1

// A Candidate is one possible change to a structure.
type Candidate struct {
	Move          Move
	Unit, Feature int
	// Score ranks it among its rivals. Higher is better.
	Score float64

	// Refitted is the outcome of the move, if its criterion fitted one.
	Refitted *Fit
}

// A Neighbourhood is the structures that one round of a search may reach.
type Neighbourhood struct {
	model *Perceptron // with every link that must stay as it is held
	grown *Perceptron // model with one more unit, or nil if none may be added
}

// Neighbours asks allow about every change that the moves could make to p,
// the connections of an added unit included.
func Neighbours(p *Perceptron, moves []Move, allow func(Candidate) (bool, error)) (*Neighbourhood, error) {
	n := &Neighbourhood{model: p.Clone()}
	var err error
	allowed := func(move Move, unit, feature int) bool {
		ok := false
		if err == nil {
			ok, err = allow(Candidate{Move: move, Unit: unit, Feature: feature})
		}
		return ok
	}
	open := func(move Move, unit, feature int) bool {
		return slices.Contains(moves, move) && allowed(move, unit, feature)
	}
	pinned := p.pinnedUnits()
	for unit := range p.Units {
		if unit < pinned || !open(DropUnit, unit, NoFeature) {
			n.model.Links[p.outputAt(unit)] |= held
		}
		for feature, link := range p.inputLinks(unit) {
			if link == Absent && !open(Connect, unit, feature) || link == Present && !open(Disconnect, unit, feature) {
				n.model.Links[p.At(unit, feature)] |= held
			}
		}
	}
	if CheckSearch(p.Units+1, p.Features) != nil || !open(AddUnit, p.Units, NoFeature) {
		return n, err
	}
	links := make([]Link, p.Features)
	for feature, barred := range p.Barred {
		if barred {
			links[feature] = Forbidden
		} else if allowed(Connect, p.Units, feature) {
			links[feature] = Present
		} else {
			links[feature] = Absent | held
		}
	}
	n.grown = withUnit(n.model, links)
	if !slices.Contains(moves, DropUnit) {
		n.grown.Links[n.grown.outputAt(p.Units)] |= held
	}
	return n, err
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
		unit, feature := n.model.Locate(connections[i])
		candidates[i] = Candidate{Move: Connect, Unit: unit, Feature: feature, Score: score}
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
		at := n.model.At(c.Unit, c.Feature)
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
		unit, _ := p.Locate(at)
		p.heed(unit)
		p.Links[at] = Present
	}
	return p
}

// heed gives a unit that the output ignores a faint weight there, without which
// no connection to that unit has any slope.
func (p *Perceptron) heed(unit int) {
	const faint = 1e-3
	weight := &p.Output()[unit]
	*weight = math.Copysign(max(math.Abs(*weight), faint), *weight)
}

func (p *Perceptron) disconnect(at int) { p.Links[at], p.Weights[at] = Absent, 0 }

// withUnit returns a copy of p with one more unit, all of whose weights are 0.
func withUnit(p *Perceptron, inputs []Link) *Perceptron {
	q, end := p.Clone(), p.outputAt(0)
	last := p.outputAt(p.Units)
	q.Units++
	q.Weights = slices.Concat(p.Weights[:end], make([]float64, p.Features+1), p.Weights[end:last], []float64{0}, p.Weights[last:])
	q.Links = slices.Concat(p.Links[:end], inputs, p.Links[last:], p.Links[end:last], []Link{Required}, p.Links[last:])
	return q
}

func (p *Perceptron) mayDrop(unit int) bool {
	return p.Units > 1 && p.Links[p.outputAt(unit)]&held == 0
}

// withoutUnit returns a copy of p without a unit. The output's bias takes over
// what the unit gave when it fired with the given probability.
func withoutUnit(p *Perceptron, unit int, fires float64) *Perceptron {
	q, from, to, out := p.Clone(), p.At(unit, 0), p.At(unit+1, 0), p.outputAt(unit)
	if p.Bias {
		q.Output()[p.Units] += fires * p.Weights[out]
	}
	q.Units--
	q.Weights = slices.Delete(slices.Delete(q.Weights, out, out+1), from, to)
	q.Links = slices.Delete(slices.Delete(q.Links, out, out+1), from, to)
	return q
}
