package smlp

import (
	"math"
	"slices"
	"testing"
)

// climb fits, and fails the test if an iteration lowers the objective by more than rounding.
func climb(t *testing.T, p *Perceptron, d *Data, o Options) Fit {
	t.Helper()
	last := math.Inf(-1)
	o.Stop = func(fit Fit) (bool, error) {
		if !(fit.Objective >= last-1e-12*d.Rows) {
			t.Fatalf("iteration %d took the objective from %v to %v", fit.Iterations, last, fit.Objective)
		}
		last = fit.Objective
		return fit.Converged, nil
	}
	fit := maximize(t, p, d, o)
	if err := fit.CheckWeights(); err != nil {
		t.Fatal(err)
	}
	return fit
}

func TestNoMethodLowersItsObjective(t *testing.T) {
	for seed := range uint64(60) {
		rng := seeded(seed)
		features := 1 + rng.IntN(6)
		d := sampleOf(rng, randomModel(rng, 3, features, true, 0.6, 8), 1+rng.IntN(200))
		p := randomModel(rng, 1+rng.IntN(7), features, seed%2 == 0, 0.6, []float64{0.1, 3, 40}[seed%3])
		p.Prior = []float64{0, 0, 0.01, 5}[rng.IntN(4)]
		for _, em := range []bool{true, false} {
			climb(t, p, d, Options{EM: em, Iterations: 30})
		}
	}
}

func TestSeparableDataGivesFiniteWeights(t *testing.T) {
	// The second feature copies the first, and the third is constant.
	d := twoClasses(3, []float64{0, 0, 1, 1, 1, 1}, []float64{0, 1}, []float64{50, 50})
	for _, prior := range []float64{0, 0.01} {
		for _, em := range []bool{true, false} {
			p := randomModel(seeded(1), 2, 3, true, 1, 1)
			p.Prior = prior
			if fit := climb(t, p, d, Options{EM: em, Iterations: 400}); fit.LogLikelihood < -1 {
				t.Errorf("prior %v, EM %v: the log-likelihood is only %v", prior, em, fit.LogLikelihood)
			}
		}
	}
}

func TestEMAndScoringReachTheSameOptimum(t *testing.T) {
	for seed := range uint64(5) {
		rng := seeded(seed)
		teacher := randomModel(rng, 2, 3, true, 0.7, 4)
		d := sampleOf(rng, teacher, 200)
		teacher.Prior = 0.1
		em, scored := maximize(t, teacher, d, Options{EM: true, Iterations: 1e5}), maximize(t, teacher, d, Options{Iterations: 1000})
		if !em.Converged || !scored.Converged || math.Abs(em.Objective-scored.Objective) > 1e-5 {
			t.Errorf("seed %d: EM reached %v in %d iterations, and scoring %v in %d", seed, em.Objective, em.Iterations, scored.Objective, scored.Iterations)
		}
	}
}

// plainQ is eq. 7 with the prior, and with the posterior of old raised to 1/temperature.
func plainQ(p, old *Perceptron, d *Data, temperature float64) float64 {
	q := 0.0
	for r := range d.Distinct() {
		x := d.byInput.Row(r)
		for y, share := range []float64{1 - d.rate()[r], d.rate()[r]} {
			sum, total := 0.0, 0.0
			for z := range 1 << p.Units {
				posterior := math.Pow(plainJoint(old, x, z, y), 1/temperature)
				sum, total = sum+posterior*math.Log(plainJoint(p, x, z, y)), total+posterior
			}
			q += d.count[r] * share * sum / total
		}
	}
	for _, weight := range p.Weights {
		q -= p.Prior * weight * weight / 2
	}
	return q
}

func TestAnEMStepMaximizesEquation7(t *testing.T) {
	rng := seeded(6)
	for _, temperature := range []float64{1, 0.5, 4} {
		old := randomModel(rng, 3, 3, true, 0.7, 2)
		d := sampleOf(rng, randomModel(rng, 2, 3, true, 1, 3), 100)
		old.Prior = 0.2
		fit := maximize(t, old, d, Options{EM: true, Iterations: 1, Temperature: func(Fit) (float64, error) { return temperature, nil }})
		if slices.Equal(fit.Weights, old.Weights) {
			t.Fatal("the step went nowhere")
		}
		for _, at := range fit.existing() {
			if slope := slopeOf(fit.Perceptron, at, func(p *Perceptron) float64 { return plainQ(p, old, d, temperature) }); math.Abs(slope) > 1e-5 {
				t.Errorf("temperature %v: Q has a slope of %v by weight %d", temperature, slope, at)
			}
		}
	}
}

// Balanced classes leave nothing to draw the weights away from 0 again.
func TestLongAnnealingDoesNotEndAtZeroWeights(t *testing.T) {
	d := twoClasses(1, []float64{0, 0, 1, 1}, []float64{0, 1, 0, 1}, []float64{90, 10, 10, 90})
	cooling := func(last Fit) (float64, error) { return max(1, 5-float64(last.Iterations)/50), nil }
	for seed := range uint64(5) {
		fit := maximize(t, randomModel(seeded(seed), 2, 1, true, 1, 1), d, Options{EM: true, Iterations: 600, Temperature: cooling})
		if fit.LogLikelihood < d.saturated-1 {
			t.Errorf("seed %d: the log-likelihood is %v, and could be %v", seed, fit.LogLikelihood, d.saturated)
		}
	}
}

func TestExtremeTemperaturesKeepWeightsFinite(t *testing.T) {
	rng := seeded(7)
	p := randomModel(rng, 3, 3, true, 1, 20)
	d := sampleOf(rng, randomModel(rng, 2, 3, true, 1, 3), 100)
	for _, temperature := range []float64{5e-324, 1e-3, 1e300} {
		fit := maximize(t, p, d, Options{EM: true, Iterations: 5, Temperature: func(Fit) (float64, error) { return temperature, nil }})
		if err := fit.CheckWeights(); err != nil || math.IsNaN(fit.LogLikelihood) {
			t.Errorf("temperature %v: %v, log-likelihood %v", temperature, err, fit.LogLikelihood)
		}
	}
}

func TestMergedAndExpandedRowsGiveTheSameCriteria(t *testing.T) {
	p := randomModel(seeded(8), 2, 1, true, 1, 2)
	inputs, outputs := []float64{0, 0, 0, 1, 1, 1, 1}, []float64{0, 0, 1, 1, 1, 1, 0}
	want := 0.0
	for r, y := range outputs {
		want += math.Log(plainMarginal(p, inputs[r:], int(y)))
	}
	merged := twoClasses(1, []float64{1, 0, 0, 1}, []float64{1, 0, 1, 0}, []float64{3, 2, 1, 1})
	for _, d := range []*Data{twoClasses(1, inputs, outputs, nil), merged} {
		fit := Measure(p, d, 1)
		if !near(fit.Criterion(AIC, d), 2*7-2*want, 1e-8) || !near(fit.Criterion(BIC, d), math.Log(7)*7-2*want, 1e-8) {
			t.Errorf("got AIC %v and BIC %v for a log-likelihood of %v", fit.Criterion(AIC, d), fit.Criterion(BIC, d), want)
		}
	}
}
