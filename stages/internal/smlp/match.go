package smlp

import (
	"math"
	"slices"
)

// Distance counts the connections that only one of p and q has, with their
// units paired so as to make that count least. Both must have the same features.
func (p *Perceptron) Distance(q *Perceptron) int {
	distance := 0
	for unit, partner := range p.Partners(q) {
		distance += p.differences(partner, q, unit)
	}
	return distance
}

// AlignedTo returns a copy of p with its units in the order of those that they
// resemble in q. Both must have the same features.
func (p *Perceptron) AlignedTo(q *Perceptron) *Perceptron {
	return p.withUnits(slices.DeleteFunc(p.Partners(q), func(unit int) bool { return unit >= p.Units }))
}

// differences counts the features to which only one of p's unit and q's other
// unit is connected. A unit past the last has no connections.
func (p *Perceptron) differences(unit int, q *Perceptron, other int) int {
	count := 0
	for feature := range p.Features {
		if (unit < p.Units && p.Links[p.At(unit, feature)].Exists()) != (other < q.Units && q.Links[q.At(other, feature)].Exists()) {
			count++
		}
	}
	return count
}

// Partners gives each unit of q a unit of p. The smaller model is padded with unconnected units.
func (p *Perceptron) Partners(q *Perceptron) []int {
	costs := make([][]int, max(p.Units, q.Units))
	for unit := range costs {
		for other := range costs {
			costs[unit] = append(costs[unit], p.differences(unit, q, other))
		}
	}
	return assign(costs)
}

// assign gives each column of a square matrix a row of its own at the least
// total cost (the Hungarian method, by shortest augmenting paths).
func assign(costs [][]int) []int {
	const nobody = -1
	size := len(costs)
	// The extra column is where each new row waits for a path to a free one.
	owner, rowPrice, columnPrice := slices.Repeat([]int{nobody}, size+1), make([]int, size), make([]int, size+1)
	for row := range size {
		slack, via, reached := slices.Repeat([]int{math.MaxInt}, size+1), make([]int, size), make([]bool, size+1)
		column := size
		for owner[column] = row; owner[column] != nobody; {
			reached[column] = true
			from, nearest := owner[column], size
			for c := range size {
				if reached[c] {
					continue
				}
				if cost := costs[from][c] - rowPrice[from] - columnPrice[c]; cost < slack[c] {
					slack[c], via[c] = cost, column
				}
				if slack[c] < slack[nearest] {
					nearest = c
				}
			}
			step := slack[nearest]
			for c := range size + 1 {
				if reached[c] {
					rowPrice[owner[c]] += step
					columnPrice[c] -= step
				} else {
					slack[c] -= step
				}
			}
			column = nearest
		}
		for ; column != size; column = via[column] {
			owner[column] = owner[via[column]]
		}
	}
	return owner[:size]
}
