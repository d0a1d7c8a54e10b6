package smlp

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/internal/kernel"
)

const (
	// horizon is where 1/sinh(πt) falls below the precision of a float64.
	horizon = 11.5
	// aliasMargin makes the midpoint rule's error about exp(-aliasMargin).
	aliasMargin = 36
	// groupUnits units are enumerated together, which turns most of the
	// complex products into matrix products.
	groupUnits = 4
)

// A quadrature averages over the hidden states without visiting them, since
//
//	σ(a) = ½ + ∫₀^∞ sin(at)/sinh(πt) dt
//
// and the mean of exp(iat) is a product over independent units. A derivative
// is the same integral with one factor left out.
//
// A complex function of t is held as its real parts, then its imaginary parts.
type quadrature struct {
	units, points int
	start         []float64 // the rule's weight times exp(ibt)
	groups        []unitGroup
}

type unitGroup struct {
	from, to int
	waves    matrix // exp(it v·z), a column for each state z of the group
	// integrate takes the other groups' factors to E[σ|z]-½, then to E[σ'|z].
	integrate matrix
}

// reach is the largest magnitude that the output's activation can take.
func reach(output []float64) float64 {
	bias := output[len(output)-1]
	low, high := bias, bias
	for _, weight := range output[:len(output)-1] {
		low, high = low+min(weight, 0), high+max(weight, 0)
	}
	return max(high, -low)
}

func quadratureStep(output []float64) float64 { return 2 * math.Pi / (reach(output) + aliasMargin) }

func (q *quadrature) prepare(output []float64) {
	step := quadratureStep(output)
	q.units, q.points = len(output)-1, int(horizon/step)+1
	q.start = resize(q.start, 2*q.points)
	times := make([]float64, q.points)
	for k := range times {
		t := (float64(k) + 0.5) * step
		growth := exp(math.Pi * t)
		weight := 2 * step / (growth - 1/growth)
		sin, cos := math.Sincos(output[q.units] * t)
		times[k], q.start[k], q.start[q.points+k] = t, weight*cos, weight*sin
	}
	if count := (q.units + groupUnits - 1) / groupUnits; count != len(q.groups) {
		q.groups = make([]unitGroup, count)
	}
	for i := range q.groups {
		g := &q.groups[i]
		g.from, g.to = i*groupUnits, min((i+1)*groupUnits, q.units)
		g.prepare(output[g.from:g.to], times)
	}
}

func (g *unitGroup) prepare(weights, times []float64) {
	states, points := 1<<len(weights), len(times)
	reshape(&g.waves, 2*points, states)
	reshape(&g.integrate, 2*states, 2*points)
	for k, t := range times {
		re, im := g.waves.Row(k), g.waves.Row(points+k)
		re[0], im[0] = 1, 0
		for unit, weight := range weights {
			sin, cos := math.Sincos(weight * t)
			for z := range 1 << unit {
				re[z+1<<unit], im[z+1<<unit] = re[z]*cos-im[z]*sin, re[z]*sin+im[z]*cos
			}
		}
		for z := range states {
			value, slope := g.integrate.Row(z), g.integrate.Row(states+z)
			value[k], value[points+k] = im[z], re[z]
			slope[k], slope[points+k] = t*re[z], -t*im[z]
		}
	}
}

func (q *quadrature) blockRows() int { return 16 }

func (q *quadrature) average(out, hidden matrix, s *scratch) {
	rows, size := hidden.Cols, 2*q.points
	reshape(&s.states, len(q.groups)<<groupUnits, rows)
	reshape(&s.factors, len(q.groups)*size, rows)
	reshape(&s.prefixes, len(q.groups)+1, size*rows)
	for k, value := range q.start {
		fill(s.prefixes.Data[k*rows:][:rows], value)
	}
	for i, g := range q.groups {
		states, factor := q.statesOf(i, s), s.factors.RowRange(i*size, (i+1)*size)
		stateProbabilities(states, hidden.RowRange(g.from, g.to))
		kernel.Mul(factor, g.waves, states)
		complexProduct(s.prefixes.Row(i+1), s.prefixes.Row(i), factor.Data[:size*rows])
	}
	probability, imaginary := out.Row(0), s.prefixes.Row(len(q.groups))[q.points*rows:]
	fill(probability, 0.5)
	for k := range q.points {
		for r, term := range imaginary[k*rows:][:rows] {
			probability[r] += term
		}
	}
	if out.Rows > 1 {
		q.differentiate(out, s)
	}
}

func (q *quadrature) statesOf(group int, s *scratch) matrix {
	return s.states.RowRange(group<<groupUnits, group<<groupUnits+q.groups[group].waves.Cols)
}

// differentiate walks back over the groups. The product of the factors before
// and after a group gives the output's mean for each of that group's states.
func (q *quadrature) differentiate(out matrix, s *scratch) {
	rows, size := out.Cols, 2*q.points
	suffix := s.prefixes.Row(len(q.groups))
	fill(suffix[:q.points*rows], 1)
	clear(suffix[q.points*rows:])
	for i := len(q.groups) - 1; i >= 0; i-- {
		g, others := &q.groups[i], s.prefixes.Row(i)
		complexProduct(others, others, suffix)
		complexProduct(suffix, suffix, s.factors.Data[i*size*rows:][:size*rows])
		reshape(&s.given, g.integrate.Rows, rows)
		kernel.Mul(s.given, g.integrate, kernel.View(size, rows, others))
		g.slopes(out, q.statesOf(i, s), s.given)
	}
}

// slopes fills the group's rows of out from the means given each of its states.
func (g *unitGroup) slopes(out, states, given matrix) {
	units := out.Rows/2 - 1
	for unit := g.from; unit < g.to; unit++ {
		byHidden, byWeight, bit := out.Row(1+unit), out.Row(1+units+unit), 1<<(unit-g.from)
		clear(byHidden)
		clear(byWeight)
		for on := bit; on < states.Rows; on = (on + 1) | bit {
			pOn, pOff := states.Row(on), states.Row(on^bit)
			valueOn, valueOff, steep := given.Row(on), given.Row(on^bit), given.Row(states.Rows+on)
			for r := range byHidden {
				byHidden[r] += (pOn[r] + pOff[r]) * (valueOn[r] - valueOff[r])
				byWeight[r] += pOn[r] * steep[r]
			}
		}
	}
	if g.from > 0 {
		return
	}
	byBias := out.Row(out.Rows - 1)
	clear(byBias)
	for z := range states.Rows {
		steep := given.Row(states.Rows + z)
		for r, p := range states.Row(z) {
			byBias[r] += p * steep[r]
		}
	}
}

func complexProduct(dst, a, b []float64) {
	n := len(dst) / 2
	re, im, aRe, aIm, bRe, bIm := dst[:n], dst[n:][:n], a[:n], a[n:][:n], b[:n], b[n:][:n]
	for i := range re {
		re[i], im[i] = aRe[i]*bRe[i]-aIm[i]*bIm[i], aRe[i]*bIm[i]+aIm[i]*bRe[i]
	}
}
