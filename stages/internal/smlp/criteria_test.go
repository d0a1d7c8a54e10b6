package smlp

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// A plainProblem writes the criteria out as the paper does, with dense matrices and finite differences.
type plainProblem struct {
	p *Perceptron
	d *Data
	// all is Θ: the weights that exist, and then the candidates.
	all, existing, candidates []int
}

func eachPlainProblem(do func(plainProblem)) {
	for seed := range uint64(6) {
		rng := seeded(seed)
		p := randomModel(rng, 2, 4, seed%2 == 0, 0.2, 2)
		p.Links[p.At(0, 0)], p.Links[p.At(1, 1)] = Present, Present
		p.Randomize(rng, 2)
		// Binary inputs are too few to identify the weights, which leaves F without an inverse.
		inputs := make([]float64, 4*30)
		for i := range inputs {
			inputs[i] = 2 * rng.NormFloat64()
		}
		d := twoClasses(4, inputs, randomInputs(rng, 30, 1), nil)
		do(plainProblem{p, d, slices.Concat(p.existing(), p.WithLink(Absent)), p.existing(), p.WithLink(Absent)})
	}
}

func (c plainProblem) slopes(f func(*Perceptron) float64) *mat.VecDense {
	v := mat.NewVecDense(len(c.all), nil)
	for i, at := range c.all {
		v.SetVec(i, slopeOf(c.p, at, f))
	}
	return v
}

// gradient is Lᵃ.
func (c plainProblem) gradient() *mat.VecDense {
	return c.slopes(func(p *Perceptron) (sum float64) {
		for r, count := range c.d.count {
			one := plainMarginal(p, c.d.byInput.Row(r), 1)
			sum += count * (c.d.rate()[r]*math.Log(one) + (1-c.d.rate()[r])*math.Log(1-one))
		}
		return sum
	})
}

// gradientWith is Lⁱ.
func (c plainProblem) gradientWith(candidate int) *mat.VecDense {
	v := c.gradient()
	for i := range c.candidates {
		if i != candidate {
			v.SetVec(len(c.existing)+i, 0)
		}
	}
	return v
}

// fisher sums the score's outer products over each input's outcomes.
func (c plainProblem) fisher(outcomes int, probability func(p *Perceptron, x []float64, outcome int) float64) *mat.Dense {
	sum := mat.NewDense(len(c.all), len(c.all), nil)
	for r, count := range c.d.count {
		for outcome := range outcomes {
			x := c.d.byInput.Row(r)
			score := c.slopes(func(p *Perceptron) float64 { return math.Log(probability(p, x, outcome)) })
			sum.RankOne(sum, count*probability(c.p, x, outcome), score, score)
		}
	}
	return sum
}

func inverse(t *testing.T, a mat.Matrix) *mat.Dense {
	t.Helper()
	var inverted mat.Dense
	if err := inverted.Inverse(a); err != nil {
		t.Fatal(err)
	}
	return &inverted
}

func (c plainProblem) compare(t *testing.T, criterion Criterion, tolerance float64, want func(candidate int) float64) {
	t.Helper()
	for i, got := range criterion(c.p, c.d, c.candidates) {
		if want := want(i); !near(got, want, tolerance) {
			t.Errorf("candidate %d: got %v, want %v", i, got, want)
		}
	}
}

func TestIkedaEqualsEquation14(t *testing.T) {
	eachPlainProblem(func(c plainProblem) {
		metric := inverse(t, c.fisher(2<<c.p.Units, func(p *Perceptron, x []float64, zy int) float64 { return plainJoint(p, x, zy>>1, zy&1) }))
		all := c.gradient()
		c.compare(t, Ikeda, 1e-6, func(i int) float64 {
			one := c.gradientWith(i)
			return mat.Inner(all, metric, one) / math.Sqrt(mat.Inner(all, metric, all)) / math.Sqrt(mat.Inner(one, metric, one))
		})
	})
}

func TestIkedaEMEqualsEquation15(t *testing.T) {
	eachPlainProblem(func(c plainProblem) {
		step := func(connections ...int) *mat.VecDense {
			fit := maximize(t, withConnections(c.p, connections...), c.d, Options{EM: true, Iterations: 1})
			v := mat.NewVecDense(len(c.all), gather(fit.Weights, c.all))
			v.SubVec(v, mat.NewVecDense(len(c.all), gather(c.p.Weights, c.all)))
			return v
		}
		c.compare(t, IkedaEM, 1e-5, func(i int) float64 {
			one := c.gradientWith(i)
			return mat.Dot(step(c.candidates...), one) / math.Sqrt(mat.Dot(step(c.candidates[i]), one))
		})
	})
}

func TestGradientIsTheSlopesSize(t *testing.T) {
	eachPlainProblem(func(c plainProblem) {
		c.compare(t, Gradient, 1e-6, func(i int) float64 { return math.Abs(c.gradient().AtVec(len(c.existing) + i)) })
	})
}

// Rao's statistic for a candidate is what it adds to gᵀF⁻¹g.
func TestScoreTestEqualsRaosStatistic(t *testing.T) {
	eachPlainProblem(func(c plainProblem) {
		fisher, gradient, size := c.fisher(2, plainMarginal), c.gradient(), len(c.existing)
		statistic := func(size int, place func(int) int) float64 {
			f, g := mat.NewDense(size, size, nil), mat.NewVecDense(size, nil)
			for i := range size {
				g.SetVec(i, gradient.AtVec(place(i)))
				for j := range size {
					f.Set(i, j, fisher.At(place(i), place(j)))
				}
			}
			return mat.Inner(g, inverse(t, f), g)
		}
		c.compare(t, ScoreTest, 1e-3, func(candidate int) float64 {
			place := func(i int) int { return i + i/size*candidate }
			return statistic(size+1, place) - statistic(size, place)
		})
	})
}

func TestOneHotFeaturesDoNotHideTheBestConnection(t *testing.T) {
	rng := seeded(9)
	var inputs, outputs []float64
	for range 600 {
		row, category := []float64{float64(rng.IntN(2)), 0, 0, 0}, rng.IntN(3)
		row[1+category] = 1
		inputs, outputs = append(inputs, row...), append(outputs, math.Floor(rng.Float64()+[]float64{0.3, 0.9, 0.3}[category]))
	}
	d := twoClasses(4, inputs, outputs, nil)
	fit := maximize(t, randomModel(rng, 1, 4, true, 0, 1), d, Options{Iterations: 100})
	for i, criterion := range []Criterion{Gradient, ScoreTest, Ikeda, IkedaEM} {
		if best := neighbours(t, fit.Perceptron, everyMove, nil).Rank(d, criterion)[0]; best.Feature != 2 {
			t.Errorf("criterion %d picks %+v", i, best)
		}
	}
}
