package smlp

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 7)) }

// randomModel has each connection with the given probability.
func randomModel(rng *rand.Rand, units, features int, bias bool, density, spread float64) *Perceptron {
	p := New(units, features, bias)
	for _, at := range p.WithLink(Absent) {
		if rng.Float64() < density {
			p.Links[at] = Present
		}
	}
	p.Randomize(rng, spread)
	return p
}

func randomInputs(rng *rand.Rand, rows, features int) []float64 {
	inputs := make([]float64, rows*features)
	for i := range inputs {
		inputs[i] = float64(rng.IntN(2))
	}
	return inputs
}

func asColumns(inputs []float64, features int) matrix {
	var x matrix
	x.Resize(features+1, len(inputs)/features)
	for r := range x.Cols {
		setColumn(x, r, inputs[r*features:][:features])
	}
	return x
}

func plainLogistic(a float64) float64 { return 1 / (1 + math.Exp(-a)) }

// plainJoint is eq. 3: p(y, z|x).
func plainJoint(p *Perceptron, x []float64, z, y int) float64 {
	bernoulli := func(a float64, outcome int) float64 { return plainLogistic(a * float64(2*outcome-1)) }
	joint, sum := 1.0, p.Output()[p.Units]
	for unit := range p.Units {
		a := p.Weights[p.At(unit, p.Features)]
		for feature, value := range x[:p.Features] {
			a += p.Weights[p.At(unit, feature)] * value
		}
		joint *= bernoulli(a, z>>unit&1)
		sum += p.Output()[unit] * float64(z>>unit&1)
	}
	return joint * bernoulli(sum, y)
}

// plainMarginal is eq. 4: p(y|x), without the floor.
func plainMarginal(p *Perceptron, x []float64, y int) float64 {
	sum := 0.0
	for z := range 1 << p.Units {
		sum += plainJoint(p, x, z, y)
	}
	return sum
}

func TestProbabilitiesFollowEquation4(t *testing.T) {
	rng := seeded(1)
	for units := 1; units <= 12; units++ {
		rows := 5 + 5000>>units<<1
		p, inputs, got := randomModel(rng, units, 3, units%2 == 0, 0.7, 3), randomInputs(rng, rows, 3), make([]float64, rows)
		p.Probabilities(inputs, got)
		for r := range rows {
			if want := Floor + (1-2*Floor)*plainMarginal(p, inputs[3*r:], 1); math.Abs(got[r]-want) > 1e-13 {
				t.Fatalf("%d units, row %d: got %v, want %v", units, r, got[r], want)
			}
		}
	}
}

func TestQuadratureEqualsEnumeration(t *testing.T) {
	rng := seeded(2)
	var e evaluator
	for units := 1; units <= MaxEnumerated; units++ {
		for _, spread := range []float64{0.1, 3, 30} {
			p, x := randomModel(rng, units, 5, rng.IntN(2) == 0, 0.7, spread), asColumns(randomInputs(rng, 19, 5), 5)
			var summed, integrated response
			e.respondBy(&e.enumeration, &summed, p, x, true, 1, nil)
			e.respondBy(&e.quadrature, &integrated, p, x, true, 1, nil)
			for i, want := range summed.output.Data {
				if got := integrated.output.Data[i]; !(math.Abs(got-want) <= 1e-12) {
					t.Fatalf("%d units within ±%v, output %d: got %v, want %v", units, spread, i/x.Cols, got, want)
				}
			}
		}
	}
}

func BenchmarkMarginalizers(b *testing.B) {
	for _, units := range []int{4, 8, 10, 12, 13, 14, 16} {
		var e evaluator
		rng := seeded(1)
		p, x := randomModel(rng, units, 8, true, 1, 3), asColumns(randomInputs(rng, 1000, 8), 8)
		for _, m := range []marginalizer{&e.enumeration, &e.quadrature} {
			b.Run(fmt.Sprintf("units=%d/%T", units, m), func(b *testing.B) {
				var r response
				for b.Loop() {
					e.respondBy(m, &r, p, x, true, 1, nil)
				}
			})
		}
	}
}
