package boost

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

// table has four uniform inputs, of which the last is often missing, and a target that a function makes of them.
func table(random *rand.Rand, rows int, classes bool, target func(x []float64) float64) data.Rows {
	columns := make([]data.Column, 5)
	for range rows {
		x := []float64{random.Float64(), random.Float64(), random.Float64(), []float64{random.Float64(), math.NaN()}[random.IntN(2)]}
		for i, value := range append(x, target(x)) {
			columns[i] = data.Numbers(fmt.Sprint("c", i), append(columns[i].Numbers, value))
		}
	}
	if classes {
		columns[4] = columns[4].AsCategories()
	}
	r, _ := data.NewRows(columns, "c4")
	return r
}

func bit(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func TestOneWholeStepGivesEachSideItsWeightedMean(t *testing.T) {
	d, _ := data.New([]data.Column{
		data.Numbers("idle", []float64{1, 2, 1, 2, 1, 2}), data.Numbers("x", []float64{1, 2, 3, 4, 5, 6}), data.Numbers("y", []float64{1, 2, 3, 4, 20, 30}),
	}, "y")
	d.Train.Weights = []float64{1, 1, 1, 2, 3, 1}
	s := Settings{Trees: 1, Rows: 10, Depth: 1, LearningRate: 1, Prior: 1e-9, Tries: 2, RowShare: 1}
	m, _, err := s.Fit(t.Context(), d, rand.New(rand.NewPCG(1, 1)), nil)
	if err != nil {
		t.Fatal(err)
	}
	p, _ := m.Predict(d.Train.Inputs)
	for row, want := range []float64{2.8, 2.8, 2.8, 2.8, 22.5, 22.5} {
		if got := p.Targets[0].Numbers[row]; math.Abs(got-want) > 1e-4 {
			t.Errorf("row %d gets %v, not %v", row, got, want)
		}
	}
}

func TestTreesLearnCornersAndGapsAndPredictAsTheyWereMeasured(t *testing.T) {
	corner := func(x []float64) float64 { return bit(x[0] > 0.3 && x[1] < 0.6) }
	for name, c := range map[string]struct {
		classes bool
		target  func([]float64) float64
		most    float64
	}{
		"numbers":       {false, func(x []float64) float64 { return 100 + 3*corner(x) + 2*bit(math.IsNaN(x[3])) }, 0.3},
		"two classes":   {true, corner, 0.02},
		"three classes": {true, func(x []float64) float64 { return corner(x) + bit(math.IsNaN(x[3])) }, 0.02},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		d := &data.Dataset{Train: table(random, 1501, c.classes, c.target), Validation: table(random, 403, c.classes, c.target), Scale: true}
		s := Defaults()
		s.Trees = 150
		m, curve, err := s.Fit(t.Context(), d, random, nil)
		if err != nil || m.Check() != nil {
			t.Fatal(name, err, m.Check())
		}
		if wrong, _ := m.Error(table(random, 2000, c.classes, c.target), 1); wrong > c.most {
			t.Errorf("%s: the error is %.3f", name, wrong)
		}
		trial, _ := m.Try(d.Validation, 1)
		loss, least := math.Pow(trial.Error()*m.Encoding.Targets[0].Factor(), 2), math.Inf(1)
		if c.classes {
			loss = trial.LogLoss()
		}
		for _, reading := range curve {
			if reading.Trees == m.Body.(model.Trees).Len() {
				least = reading.Loss
			}
		}
		if math.Abs(loss-least) > 1e-3*loss+1e-5 {
			t.Errorf("%s: the model's validation loss is %v, but growing measured %v", name, loss, least)
		}
	}
}

func TestNoiseEndsGrowingEarly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 3))
	noise := func([]float64) float64 { return random.NormFloat64() }
	d := &data.Dataset{Train: table(random, 500, false, noise), Validation: table(random, 500, false, noise), Scale: true}
	m, curve, _ := Defaults().Fit(t.Context(), d, random, nil)
	if grown, kept := curve[len(curve)-1].Trees, m.Body.(model.Trees).Len(); grown > 150 || kept > 60 {
		t.Errorf("it grew %d trees and kept %d", grown, kept)
	}
}

func BenchmarkFit(b *testing.B) {
	for _, classes := range []bool{false, true} {
		b.Run(fmt.Sprint("classes=", classes), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			d := &data.Dataset{Train: table(random, 20_000, classes, func(x []float64) float64 { return math.Floor(10 * x[0] * x[1]) }), Scale: true}
			s := Defaults()
			s.Trees = 200
			for b.Loop() {
				if _, _, err := s.Fit(b.Context(), d, random, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
