package smlp

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func twoClasses(features int, inputs, outputs, weights []float64) *Data {
	return NewData(features, inputs, Targets{Values: outputs, Classes: 2}, weights)
}

// sampleOf draws rows from a teacher.
func sampleOf(rng *rand.Rand, teacher *Perceptron, rows int) *Data {
	inputs, outputs := randomInputs(rng, rows, teacher.Features), make([]float64, rows)
	teacher.Probabilities(inputs, outputs)
	for r, p := range outputs {
		outputs[r] = math.Floor(p + rng.Float64())
	}
	return twoClasses(teacher.Features, inputs, outputs, nil)
}

// student has the teacher's structure, and other weights.
func student(rng *rand.Rand, teacher *Perceptron, d *Data, prior float64) *Perceptron {
	p := teacher.Clone()
	p.Prior = prior
	d.Scatter(p, rng, NarrowSpread)
	return p
}

func maximize(t testing.TB, p *Perceptron, d *Data, o Options) Fit {
	t.Helper()
	fit, err := Maximize(p, d, o)
	if err != nil {
		t.Fatal(err)
	}
	return fit
}

// slopeOf differentiates a function of p's weights by central differences.
func slopeOf(p *Perceptron, at int, f func(*Perceptron) float64) float64 {
	const step = 1e-5
	up, down := p.Clone(), p.Clone()
	up.Weights[at] += step
	down.Weights[at] -= step
	return (f(up) - f(down)) / (2 * step)
}

func near(a, b, tolerance float64) bool {
	return math.Abs(a-b) <= tolerance*max(1, math.Abs(a), math.Abs(b))
}

func TestGradientEqualsFiniteDifferences(t *testing.T) {
	rng := seeded(3)
	for _, units := range []int{1, 2, 5, 8, 21} {
		p := randomModel(rng, units, 4, true, 0.6, 2)
		d := sampleOf(rng, randomModel(rng, 2, 4, true, 1, 3), 200)
		f := examine(p, d)
		for at, got := range f.fullGradient() {
			if want := slopeOf(p, at, func(q *Perceptron) float64 { return Measure(q, d, 1).LogLikelihood }); !near(got, want, 1e-6) {
				t.Errorf("%d units, weight %d: got %v, want %v", units, at, got, want)
			}
		}
	}
}

func TestScoringEndsWhereTheObjectiveIsFlat(t *testing.T) {
	rng := seeded(4)
	for _, size := range []struct{ units, features int }{{3, 5}, {18, 3}, {2, 205}} {
		teacher := randomModel(rng, size.units, size.features, true, 1, 1)
		d := sampleOf(rng, teacher, 300)
		fit := maximize(t, student(rng, teacher, d, 1), d, Options{Iterations: 500})
		if !fit.Converged {
			t.Errorf("%v: no convergence", size)
		}
		for _, at := range fit.existing() {
			if slope := slopeOf(fit.Perceptron, at, func(q *Perceptron) float64 { return Measure(q, d, 1).Objective }); math.Abs(slope) > 0.01 {
				t.Fatalf("%v: the objective still has a slope of %v by weight %d", size, slope, at)
			}
		}
	}
}

func TestFitsDoNotDependOnCores(t *testing.T) {
	rng := seeded(5)
	for _, units := range []int{3, 15} {
		teacher := randomModel(rng, units, 30, true, 1, 1)
		d := sampleOf(rng, teacher, 4200)
		p := student(rng, teacher, d, 0.01)
		one, three := maximize(t, p, d, Options{Iterations: 2, Cores: 1}), maximize(t, p, d, Options{Iterations: 2, Cores: 3})
		if !slices.Equal(one.Weights, three.Weights) || one.Objective <= Measure(p, d, 1).Objective {
			t.Errorf("%d units: objectives %v on one core and %v on three", units, one.Objective, three.Objective)
		}
	}
}

func BenchmarkLikelihood(b *testing.B) {
	for _, units := range []int{8, 12, 16, 24, 32, 48, 64} {
		b.Run(fmt.Sprint("units=", units), func(b *testing.B) {
			rng := seeded(1)
			p := randomModel(rng, units, 32, true, 1, 3)
			d := sampleOf(rng, p, 5000)
			for b.Loop() {
				Measure(p, d, 1)
			}
		})
	}
}

func BenchmarkScoring(b *testing.B) {
	rng := seeded(1)
	teacher := randomModel(rng, 64, 32, true, 1, 1)
	d := sampleOf(rng, teacher, 5000)
	p := student(rng, teacher, d, 0.01)
	for b.Loop() {
		b.ReportMetric(maximize(b, p, d, Options{Iterations: 30, Cores: 1}).Objective, "objective")
	}
}
