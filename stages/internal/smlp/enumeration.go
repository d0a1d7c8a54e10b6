package smlp

import "github.com/ngpipe/ngpipe/stages/kernel"

// An enumeration averages over the hidden states by visiting them all (eq. 4).
// It splits the units into two groups. The output's probabilities then form a
// table with an axis for each, and averaging over one group is a matrix product.
type enumeration struct {
	low, high unitGroup
	// fire and steep hold σ and σ' of the output, a row for each state of high.
	fire, steep matrix
}

func (e *enumeration) prepare(output []float64) {
	units := len(output) - 1
	e.low.cover(0, units/2)
	e.high.cover(units/2, units)
	e.fire.Resize(e.high.states(), e.low.states())
	e.steep.Resize(e.high.states(), e.low.states())
	stateOutputs(e.fire.Data, output)
	fill(e.steep.Data, 1)
	kernel.LogisticSlope(e.steep.Data, e.fire.Data)
}

func (e *enumeration) blockRows() int { return min(maxBlockRows, max(32, 1024/e.high.states())) }

func (e *enumeration) average(out, hidden matrix, s *scratch) {
	s.states.Resize(e.low.states()+e.high.states(), hidden.Cols)
	low, high := s.states.RowRange(0, e.low.states()), s.states.RowRange(e.low.states(), s.states.Rows)
	stateProbabilities(low, hidden.RowRange(e.low.from, e.low.to))
	stateProbabilities(high, hidden.RowRange(e.high.from, e.high.to))
	s.given.Resize(2*high.Rows, high.Cols)
	fire, steep := halves(s.given)
	kernel.Mul(fire, e.fire, low)
	if out.Rows == 1 {
		e.high.mean(out, fire, high)
		return
	}
	kernel.Mul(steep, e.steep, low)
	e.high.slopes(out, hidden, high, s.given, s)
	s.given.Resize(2*low.Rows, low.Cols)
	fire, steep = halves(s.given)
	kernel.MulT(fire, e.fire, high)
	kernel.MulT(steep, e.steep, high)
	e.low.slopes(out, hidden, low, s.given, s)
}

// stateBlockRows keeps a block's state probabilities within the processor's cache.
func stateBlockRows(states int) int { return min(maxBlockRows, max(16, 1<<15/states)) }

// stateOutputs sets fire[z] to p(y=1|z) (eq. 2), where bit j of z is unit j.
func stateOutputs(fire, output []float64) {
	units := len(output) - 1
	fire[0] = output[units]
	for unit, weight := range output[:units] {
		for state, sum := range fire[:1<<unit] {
			fire[state+1<<unit] = sum + weight
		}
	}
	kernel.Logistic(fire, fire)
}

// stateProbabilities sets row z of the dense states to p(z|x), given each unit's
// probability of firing in the rows of hidden.
func stateProbabilities(states, hidden matrix) {
	fill(states.Row(0), 1)
	for unit := range hidden.Rows {
		for state := range 1 << unit {
			kernel.MulElem(states.Row(state+1<<unit), states.Row(state), hidden.Row(unit))
		}
		half := states.Cols << unit
		kernel.AddScaled(states.Data[:half], -1, states.Data[half:])
	}
}
