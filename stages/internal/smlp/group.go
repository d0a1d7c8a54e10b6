package smlp

import "github.com/ngpipe/ngpipe/stages/kernel"

// A unitGroup is the units from <= j < to, whose states are enumerated together.
type unitGroup struct {
	from, to int
	design   matrix // from stateDesign
}

func (g *unitGroup) cover(from, to int) {
	if g.from, g.to = from, to; g.design.Rows != to-from+1 {
		g.design = stateDesign(to - from)
	}
}

func (g *unitGroup) states() int { return g.design.Cols }

// halves splits a matrix that holds the means of the output's σ, and then of its σ', given each state of a group.
func halves(given matrix) (fire, steep matrix) {
	return given.RowRange(0, given.Rows/2), given.RowRange(given.Rows/2, given.Rows)
}

// mean sets the one row of dst to the mean of values, which it overwrites, over the group's states.
func (g *unitGroup) mean(dst, values, states matrix) {
	kernel.MulElem(values.Data, values.Data, states.Data)
	kernel.Mul(dst, g.design.RowRange(g.to-g.from, g.design.Rows), values)
}

// slopes fills the group's rows of out from given, which it overwrites. The slope by a
// unit's activation is the covariance of that unit with σ, and the slope by its
// output weight is the mean of the unit times σ'. The last group also fills
// the rows that belong to no unit.
func (g *unitGroup) slopes(out, hidden, states, given matrix, s *scratch) {
	units, size := hidden.Rows, g.to-g.from
	fire, steep := halves(given)
	kernel.MulElem(fire.Data, fire.Data, states.Data)
	s.sums.Resize(size+1, states.Cols)
	kernel.Mul(s.sums, g.design, fire)
	mean := s.sums.Row(size)
	for i := range size {
		slope := out.Row(1 + g.from + i)
		kernel.MulElem(slope, hidden.Row(g.from+i), mean)
		kernel.Combine(-1, slope, 1, s.sums.Row(i))
	}
	if g.to == units {
		copy(out.Row(0), mean)
		size++
	}
	kernel.MulElem(steep.Data, steep.Data, states.Data)
	kernel.Mul(out.RowRange(1+units+g.from, 1+units+g.from+size), g.design.RowRange(0, size), steep)
}

// stateDesign has a column for each hidden state: its units' values, then a 1.
func stateDesign(units int) matrix {
	var z matrix
	z.Resize(units+1, 1<<units)
	for unit := range units + 1 {
		for state := range z.Cols {
			z.Row(unit)[state] = float64((state | z.Cols) >> unit & 1)
		}
	}
	return z
}
