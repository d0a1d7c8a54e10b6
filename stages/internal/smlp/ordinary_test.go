package smlp

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

var ordinaryShapes = []Shape{{Linear, 2, 4, 1, true}, {Linear, 3, 4, 3, true}, {Softmax, 2, 4, 2, true}, {Softmax, 3, 4, 4, true}}

// An ordinaryProblem writes a model of ordinary units out row by row.
type ordinaryProblem struct {
	p       *Perceptron
	d       *Data
	inputs  [][]float64
	targets [][]float64
	weights []float64
}

// spread is what the problems' numeric targets were divided by.
const spread = 7

// newOrdinaryProblem has weighted rows, some of whose inputs repeat.
func newOrdinaryProblem(rng *rand.Rand, shape Shape, rows int) ordinaryProblem {
	c := ordinaryProblem{p: shape.New()}
	for unit := range shape.Units {
		c.p.Links[shape.At(unit, unit)], c.p.Links[shape.At(unit, unit+1)] = Present, Present
	}
	c.p.Randomize(rng, 2)
	for row := range rows {
		input, target := []float64{rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()}, []float64{float64(rng.IntN(shape.Outputs))}
		if row%5 == 4 {
			input = c.inputs[row-1]
		}
		if shape.Form == Linear {
			target = plainOutputs(c.p, input)
			for i := range target {
				target[i] += rng.NormFloat64()
			}
		}
		c.inputs, c.targets, c.weights = append(c.inputs, input), append(c.targets, target), append(c.weights, float64(1+rng.IntN(3)))
	}
	targets := Targets{Values: slices.Concat(c.targets...), Classes: shape.Outputs}
	if shape.Form == Linear {
		targets.Classes, targets.Spreads = 0, slices.Repeat([]float64{spread}, shape.Outputs)
	}
	c.d = NewData(shape.Features, slices.Concat(c.inputs...), targets, c.weights)
	return c
}

// plainOutputs gives numbers, or the logarithms of the classes' probabilities.
func plainOutputs(p *Perceptron, x []float64) []float64 {
	outputs, total := make([]float64, p.Outputs), 0.0
	for k := range outputs {
		outputs[k] = p.Weights[p.OutputAt(k, p.Units)]
		for unit := range p.Units {
			a := p.Weights[p.At(unit, p.Features)]
			for feature, value := range x {
				a += p.Weights[p.At(unit, feature)] * value
			}
			outputs[k] += p.Weights[p.OutputAt(k, unit)] * plainLogistic(a)
		}
		total += math.Exp(outputs[k])
	}
	for k := range outputs {
		if p.Form == Softmax {
			outputs[k] -= math.Log(total)
		}
	}
	return outputs
}

func (c ordinaryProblem) variance(p *Perceptron, target int) (sum float64) {
	for r, x := range c.inputs {
		sum += c.weights[r] * math.Pow(c.targets[r][target]-plainOutputs(p, x)[target], 2)
	}
	return sum/c.d.Rows + leastVariance
}

func (c ordinaryProblem) logLikelihood(p *Perceptron) (sum float64) {
	if p.Form == Linear {
		for target := range p.Outputs {
			sum -= c.d.Rows * (math.Log(2*math.Pi*spread*spread*c.variance(p, target)) + 1) / 2
		}
		return sum
	}
	for r, x := range c.inputs {
		sum += c.weights[r] * plainOutputs(p, x)[int(c.targets[r][0])]
	}
	return sum
}

func (c ordinaryProblem) fisher(weights []int) *mat.Dense {
	sum := mat.NewDense(len(weights), len(weights), nil)
	for k := range c.p.Outputs {
		factor := func(x []float64) float64 { return math.Exp(plainOutputs(c.p, x)[k]) }
		if c.p.Form == Linear {
			precision := 1 / c.variance(c.p, k)
			factor = func([]float64) float64 { return precision }
		}
		for r, x := range c.inputs {
			slopes := mat.NewVecDense(len(weights), nil)
			for i, at := range weights {
				slopes.SetVec(i, slopeOf(c.p, at, func(p *Perceptron) float64 { return plainOutputs(p, x)[k] }))
			}
			sum.RankOne(sum, c.weights[r]*factor(x), slopes, slopes)
		}
	}
	return sum
}

func TestOrdinaryUnitsEqualTheirPlainFormulas(t *testing.T) {
	for _, shape := range ordinaryShapes {
		c := newOrdinaryProblem(seeded(1), shape, 300)
		if got, want := Measure(c.p, c.d, 1).LogLikelihood, c.logLikelihood(c.p); !near(got, want, 1e-12) {
			t.Errorf("%v: the log-likelihood is %v, want %v", shape, got, want)
		}
		f, all := examine(c.p, c.d), rising(len(c.p.Weights))
		f.information(&f.fisher, basis{weights: all})
		fisher, gradient, diagonal := c.fisher(all), f.fullGradient(), f.fullDiagonal()
		for i := range all {
			var one [1]float64
			f.slopesOf(one[:], basis{weights: all[i : i+1]})
			if want := slopeOf(c.p, i, c.logLikelihood); !near(gradient[i], want, 1e-6) || !near(one[0], want, 1e-6) {
				t.Errorf("%v: the slope by weight %d is %v or %v, want %v", shape, i, gradient[i], one[0], want)
			}
			for j := i; j < len(all); j++ {
				if got, want := f.fisher.Row(i)[j], fisher.At(i, j); !near(got, want, 1e-6) || i == j && !near(diagonal[i], want, 1e-6) {
					t.Fatalf("%v: the Fisher matrix has %v at %d, %d, want %v", shape, got, i, j, want)
				}
			}
		}
	}
}

// With many rows, the outputs share one column of random signs.
func TestAnEstimatedFisherMatrixIsNearTheTrueOne(t *testing.T) {
	for _, shape := range []Shape{ordinaryShapes[1], ordinaryShapes[3]} {
		c := newOrdinaryProblem(seeded(2), shape, 2*rootRows)
		f, weights := examine(c.p, c.d), []int{0, shape.At(1, 1), shape.OutputAt(0, 0), shape.OutputAt(1, 0), shape.OutputAt(2, 1)}
		f.information(&f.fisher, basis{weights: weights})
		want := c.fisher(weights)
		for i := range weights {
			for j := i; j < len(weights); j++ {
				if got := f.fisher.Row(i)[j]; math.Abs(got-want.At(i, j)) > 0.1*math.Sqrt(want.At(i, i)*want.At(j, j)) {
					t.Errorf("%v: got %v at %d, %d, want %v", shape, got, i, j, want.At(i, j))
				}
			}
		}
	}
}

// Twice what a parabola's admitted weights gain is what they add to gᵀF⁻¹g.
func TestAParabolaForeseesTheGainOfSeveralConnections(t *testing.T) {
	c := newOrdinaryProblem(seeded(3), ordinaryShapes[1], 100)
	existing, added := c.p.existing(), c.p.WithLink(Absent)[:3]
	statistic := func(weights []int) float64 {
		g := mat.NewVecDense(len(weights), nil)
		for i, at := range weights {
			g.SetVec(i, slopeOf(c.p, at, c.logLikelihood))
		}
		return mat.Inner(g, inverse(t, c.fisher(weights)), g)
	}
	q, gain := examine(c.p, c.d).parabola(added, nil), 0.0
	if got, want := ScoreTest(c.p, c.d, added)[0], 2*q.gain(0); !near(got, want, 1e-4) {
		t.Errorf("the score test gives %v, and the parabola %v", got, want)
	}
	for i := range added {
		gain += q.gain(i)
		q.admit(i)
	}
	if want := statistic(slices.Concat(existing, added)) - statistic(existing); !near(2*gain, want, 1e-3) {
		t.Errorf("got %v, want %v", 2*gain, want)
	}
}

func TestABudHasTheSlopeOfItsOutputWeight(t *testing.T) {
	rng := seeded(4)
	stochastic := randomModel(rng, 2, 4, true, 0.5, 2)
	numbers, classes := newOrdinaryProblem(rng, ordinaryShapes[1], 100), newOrdinaryProblem(rng, ordinaryShapes[3], 100)
	for p, d := range map[*Perceptron]*Data{stochastic: sampleOf(seeded(5), stochastic, 100), numbers.p: numbers.d, classes.p: classes.d} {
		b := bud{features: []int{3, 0}, weights: []float64{2, -1}, bias: 0.5, output: p.Outputs - 1}
		var got [1]float64
		examine(p, d).slopesOf(got[:], basis{buds: []bud{b}})
		grown := neighbours(t, p, everyMove, nil).plant(p, b)
		at := grown.OutputAt(b.output, p.Units)
		grown.Weights[at] = 0
		if want := slopeOf(grown, at, func(q *Perceptron) float64 { return Measure(q, d, 1).LogLikelihood }); !near(got[0], want, 1e-6) {
			t.Errorf("%v: got %v, want %v", p.Shape, got[0], want)
		}
	}
}

func TestOrdinaryPerceptronsSurviveJSON(t *testing.T) {
	for _, shape := range ordinaryShapes {
		p := newOrdinaryProblem(seeded(5), shape, 5).p
		if at := shape.OutputAt(0, 1); p.Links[at] == Present {
			p.disconnect(at)
		}
		text, err := json.Marshal(p)
		var back Perceptron
		if err != nil || json.Unmarshal(text, &back) != nil || !reflect.DeepEqual(p, &back) {
			t.Errorf("%s came back as %+v (%v)", text, back, err)
		}
	}
}

func TestConjugateGradientsFitSeveralOutputs(t *testing.T) {
	c := newOrdinaryProblem(seeded(6), ordinaryShapes[3], 100)
	p := Shape{Softmax, 50, 4, 4, true}.New()
	p = withConnections(p, p.WithLink(Absent)...)
	fit := maximize(t, student(seeded(7), p, c.d, 1), c.d, Options{Iterations: 500})
	for _, at := range fit.existing() {
		if slope := slopeOf(fit.Perceptron, at, func(q *Perceptron) float64 { return Measure(q, c.d, 1).Objective }); math.Abs(slope) > 0.01 {
			t.Fatalf("the objective still has a slope of %v by weight %d", slope, at)
		}
	}
}
