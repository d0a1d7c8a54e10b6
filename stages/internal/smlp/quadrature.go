package smlp

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

const (
	// horizon is where 1/sinh(πt) falls below the precision of a float64.
	horizon = 11.5
	// aliasMargin makes the midpoint rule's error about exp(-aliasMargin).
	aliasMargin = 36
	// groupUnits units are enumerated together, which turns most of the
	// complex products into matrix products.
	groupUnits = 4
	// panelPoints points of panelRows rows are worked on together, within the processor's cache.
	panelPoints, panelRows = 12, 32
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
	groups []unitGroup
	panels []panel
}

// A panel is panelPoints consecutive points of the rule.
type panel struct {
	start []float64 // the rule's weight times exp(ibt)
	waves []wave    // one for each group
}

// A wave is a group's share in a panel.
type wave struct {
	byState matrix // exp(it v·z), a column for each state z of the group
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
	units, step := len(output)-1, quadratureStep(output)
	q.groups = resize(q.groups, (units+groupUnits-1)/groupUnits)
	for i := range q.groups {
		q.groups[i].cover(i*groupUnits, min((i+1)*groupUnits, units))
	}
	q.panels = resize(q.panels, int(horizon/step)/panelPoints+1)
	var times [panelPoints]float64
	for i := range q.panels {
		p := &q.panels[i]
		p.start, p.waves = resize(p.start, 2*panelPoints), resize(p.waves, len(q.groups))
		for k := range times {
			t := (float64(i*panelPoints+k) + 0.5) * step
			growth := exp(math.Pi * t)
			weight := 2 * step / (growth - 1/growth)
			sin, cos := math.Sincos(output[units] * t)
			times[k], p.start[k], p.start[panelPoints+k] = t, weight*cos, weight*sin
		}
		for j, g := range q.groups {
			p.waves[j].prepare(output[g.from:g.to], times[:])
		}
	}
}

func (w *wave) prepare(weights, times []float64) {
	states, points := 1<<len(weights), len(times)
	w.byState.Resize(2*points, states)
	w.integrate.Resize(2*states, 2*points)
	for k, t := range times {
		re, im := w.byState.Row(k), w.byState.Row(points+k)
		re[0], im[0] = 1, 0
		for unit, weight := range weights {
			sin, cos := math.Sincos(weight * t)
			for z := range 1 << unit {
				re[z+1<<unit], im[z+1<<unit] = re[z]*cos-im[z]*sin, re[z]*sin+im[z]*cos
			}
		}
		for z := range states {
			value, slope := w.integrate.Row(z), w.integrate.Row(states+z)
			value[k], value[points+k] = im[z], re[z]
			slope[k], slope[points+k] = t*re[z], -t*im[z]
		}
	}
}

func (q *quadrature) blockRows() int { return panelRows }

func (q *quadrature) average(out, hidden matrix, s *scratch) {
	rows, slopes := hidden.Cols, out.Rows > 1
	s.states.Resize(len(q.groups)<<groupUnits, rows)
	s.given.Resize(2*s.states.Rows, rows)
	s.factors.Resize(len(q.groups), 2*panelPoints*rows)
	s.prefixes.Resize(len(q.groups)+1, 2*panelPoints*rows)
	s.integral = resize(s.integral, panelPoints*rows)
	clear(s.given.Data)
	clear(s.integral)
	for i, g := range q.groups {
		stateProbabilities(q.statesOf(i, s), hidden.RowRange(g.from, g.to))
	}
	for _, p := range q.panels {
		if q.integrate(p, s); slopes {
			q.differentiate(p, s)
		}
	}
	if slopes {
		for i, g := range q.groups {
			g.slopes(out, hidden, q.statesOf(i, s), q.givenOf(i, s), s)
		}
	}
	fill(out.Row(0), 0.5)
	for k := range panelPoints {
		kernel.AddScaled(out.Row(0), 1, s.integral[k*rows:])
	}
}

func (q *quadrature) statesOf(group int, s *scratch) matrix {
	return s.states.RowRange(group<<groupUnits, group<<groupUnits+q.groups[group].states())
}

func (q *quadrature) givenOf(group int, s *scratch) matrix {
	return s.given.RowRange(2*group<<groupUnits, 2*(group<<groupUnits+q.groups[group].states()))
}

// integrate multiplies the groups' factors together, keeping each product on the way.
func (q *quadrature) integrate(p panel, s *scratch) {
	rows := s.states.Cols
	for k, value := range p.start {
		fill(s.prefixes.Data[k*rows:][:rows], value)
	}
	for i, w := range p.waves {
		kernel.Mul(kernel.View(2*panelPoints, rows, s.factors.Row(i)), w.byState, q.statesOf(i, s))
		kernel.ComplexMul(s.prefixes.Row(i+1), s.prefixes.Row(i), s.factors.Row(i))
	}
	kernel.AddScaled(s.integral, 1, s.prefixes.Row(len(p.waves))[panelPoints*rows:])
}

// differentiate walks back over the groups. The product of the factors before
// and after a group gives the output's mean for each of that group's states.
func (q *quadrature) differentiate(p panel, s *scratch) {
	last := len(p.waves) - 1
	suffix := s.factors.Row(last)
	for i, w := range slices.Backward(p.waves) {
		others := s.prefixes.Row(i)
		if i < last {
			kernel.ComplexMul(others, others, suffix)
			kernel.ComplexMul(suffix, suffix, s.factors.Row(i))
		}
		kernel.MulAdd(q.givenOf(i, s), w.integrate, kernel.View(2*panelPoints, s.states.Cols, others))
	}
}
