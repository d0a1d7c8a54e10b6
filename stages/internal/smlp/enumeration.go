package smlp

import "github.com/ngpipe/ngpipe/stages/internal/kernel"

// An enumeration averages over the hidden states by visiting them all (eq. 4).
// The output's probability and each of its derivatives is the mean of a table
// over the states, so that one matrix product gives them all.
type enumeration struct {
	table matrix // laid out as response.output, with a column a state
}

func (e *enumeration) prepare(output []float64) {
	units := len(output) - 1
	reshape(&e.table, 2*units+2, 1<<units)
	fire, steep := e.table.Row(0), e.table.Row(2*units+1)
	stateOutputs(fire, output)
	for state, s := range fire {
		steep[state] = s * (1 - s)
	}
	for unit := range units {
		byHidden, byWeight, bit := e.table.Row(1+unit), e.table.Row(1+units+unit), 1<<unit
		for state := range fire {
			byHidden[state] = fire[state|bit] - fire[state&^bit]
			byWeight[state] = steep[state] * float64(state>>unit&1)
		}
	}
}

func (e *enumeration) blockRows() int { return stateBlockRows(e.table.Cols) }

// stateBlockRows keeps a block's state probabilities within the processor's cache.
func stateBlockRows(states int) int { return min(maxBlockRows, max(16, 1<<15/states)) }

func (e *enumeration) average(out, hidden matrix, s *scratch) {
	reshape(&s.states, e.table.Cols, hidden.Cols)
	stateProbabilities(s.states, hidden)
	kernel.Mul(out, e.table.RowRange(0, out.Rows), s.states)
}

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
