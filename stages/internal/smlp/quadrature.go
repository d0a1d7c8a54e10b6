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
	groups        []waveGroup
}

type waveGroup struct {
	unitGroup
	waves matrix // exp(it v·z), a column for each state z of the group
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
		q.groups = make([]waveGroup, count)
	}
	for i := range q.groups {
		g := &q.groups[i]
		g.cover(i*groupUnits, min((i+1)*groupUnits, q.units))
		g.prepare(output[g.from:g.to], times)
	}
}

func (g *waveGroup) prepare(weights, times []float64) {
	states, points := 1<<len(weights), len(times)
	g.waves.Resize(2*points, states)
	g.integrate.Resize(2*states, 2*points)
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
	s.states.Resize(len(q.groups)<<groupUnits, rows)
	s.factors.Resize(len(q.groups)*size, rows)
	s.prefixes.Resize(len(q.groups)+2, size*rows)
	for k, value := range q.start {
		fill(s.prefixes.Data[k*rows:][:rows], value)
	}
	for i, g := range q.groups {
		states, factor := q.statesOf(i, s), s.factors.RowRange(i*size, (i+1)*size)
		stateProbabilities(states, hidden.RowRange(g.from, g.to))
		kernel.Mul(factor, g.waves, states)
		s.complexProduct(s.prefixes.Row(i+1), s.prefixes.Row(i), factor.Data[:size*rows])
	}
	if out.Rows > 1 {
		q.differentiate(out, hidden, s)
	}
	probability, imaginary := out.Row(0), s.prefixes.Row(len(q.groups))[q.points*rows:]
	fill(probability, 0.5)
	for k := range q.points {
		kernel.AddScaled(probability, 1, imaginary[k*rows:])
	}
}

func (q *quadrature) statesOf(group int, s *scratch) matrix {
	return s.states.RowRange(group<<groupUnits, group<<groupUnits+q.groups[group].states())
}

// differentiate walks back over the groups. The product of the factors before
// and after a group gives the output's mean for each of that group's states.
func (q *quadrature) differentiate(out, hidden matrix, s *scratch) {
	rows, size := out.Cols, 2*q.points
	suffix := s.prefixes.Row(len(q.groups) + 1)
	fill(suffix[:q.points*rows], 1)
	clear(suffix[q.points*rows:])
	for i := len(q.groups) - 1; i >= 0; i-- {
		g, others := &q.groups[i], s.prefixes.Row(i)
		s.complexProduct(others, others, suffix)
		s.complexProduct(suffix, suffix, s.factors.Data[i*size*rows:][:size*rows])
		s.conditionals(g.states(), rows)
		kernel.Mul(s.given, g.integrate, kernel.View(size, rows, others))
		g.slopes(out, hidden, q.statesOf(i, s), s)
	}
}

// complexProduct sets dst to a·b. It may be a, but not b.
func (s *scratch) complexProduct(dst, a, b []float64) {
	n := len(dst) / 2
	s.spare = resize(s.spare, 2*n)
	kernel.MulElem(s.spare[:n], a, b[n:])
	kernel.MulElem(s.spare[n:], a[n:], b[n:])
	kernel.MulElem(dst[:n], a, b)
	kernel.MulElem(dst[n:], a[n:], b)
	kernel.AddScaled(dst[:n], -1, s.spare[n:])
	kernel.AddScaled(dst[n:], 1, s.spare)
}
