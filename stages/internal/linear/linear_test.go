package linear

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// correlated has features that share most of their variance, as spectra do.
func correlated(random *rand.Rand, rows, width, targets int) Rows {
	r := Rows{Features: kernel.New[float64](rows, width), Targets: kernel.New[float64](rows, targets)}
	for row := range rows {
		shared := random.NormFloat64()
		for i := range width {
			r.Features.Row(row)[i] = shared + 0.05*random.NormFloat64()
		}
		r.Features.Row(row)[width-1] = 1
		r.Weights = append(r.Weights, float64(1+row%3))
	}
	return r
}

func dense(m Matrix) *mat.Dense { return mat.NewDense(m.Rows, m.Cols, m.Data) }

func TestLeastSquaresIsGonumsWhereRowsAbound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, noise := range []float64{0, 0.1} {
		r := correlated(random, 2000, 6, 1)
		for row := range r.Weights {
			x := r.Features.Row(row)
			r.Targets.Data[row] = 14*(x[0]-x[1]) + noise*random.NormFloat64()
		}
		var want mat.Dense
		if err := want.Solve(dense(r.weighted(r.Features, math.Sqrt)), dense(r.weighted(r.Targets, math.Sqrt))); err != nil {
			t.Fatal(err)
		}
		if got := dense(LeastSquares(r)); !mat.EqualApprox(got, &want, 1e-4+noise/10) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestLeastSquaresDoesNotFitNoiseWithMoreFeaturesThanRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := correlated(random, 30, 60, 1)
	for row := range r.Weights {
		r.Targets.Data[row] = random.NormFloat64()
	}
	if size := mat.Norm(dense(LeastSquares(r)), 2); size > 5 {
		t.Errorf("the weights have the size %v", size)
	}
}

func TestLogisticEndsWhereThePosteriorIsFlat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := correlated(random, 600, 5, 3)
	for row := range r.Weights {
		r.Targets.Row(row)[min(2, int(math.Abs(r.Features.Row(row)[0]+1+random.NormFloat64()/2)))] = 1
	}
	weights := Logistic(r)
	var logits mat.Dense
	logits.Mul(dense(r.Features), dense(weights))
	for class := range 3 {
		for i := range 5 {
			slope := 0.0
			if i < 4 {
				slope = weights.Row(i)[class]
			}
			for row, weight := range r.Weights {
				z := logits.RawRowView(row)
				p := math.Exp(z[class]) / (math.Exp(z[0]) + math.Exp(z[1]) + math.Exp(z[2]))
				slope += weight * (p - r.Targets.Row(row)[class]) * r.Features.Row(row)[i]
			}
			if math.Abs(slope) > 0.3 { // at zero weights it is over 100
				t.Errorf("the slope by weight %d of class %d is %v", i, class, slope)
			}
		}
	}
}
