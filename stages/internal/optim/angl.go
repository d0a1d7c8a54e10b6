package optim

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/internal/kernel"
)

// A Form is a way for ANGL to estimate the Fisher matrix.
type Form string

// The forms. Each starts from the identity and adapts at the rate δ = 1/(t+1) in epoch t.
const (
	Jacobian Form = "jacobian" // the running mean of JᵀJ per row, as Amari, Park and Fukumizu define it
	Score    Form = "score"    // the running mean of ssᵀ for the summed score s
	Printed  Form = "printed"  // eq. 15 of Bastian, Gunther and Moon as it stands
)

func newANGL(f fullBatch, form Form) optimizer[float64] {
	matrix := newFisher(square(f.net))
	matrix.AddDiagonal(1)
	if form == Jacobian {
		a := &jacobianANGL{fullBatch: f, mean: matrix}
		a.terms = newGaussNewton(&a.fullBatch, matrix.Matrix)
		return a
	}
	return &scoreANGL{f, form == Printed, matrix, make([]float64, len(f.weights))}
}

// jacobianANGL keeps the matrix itself: one factorisation costs less than a rank-one step of the inverse for each row.
type jacobianANGL struct {
	fullBatch
	mean  *fisher
	terms *gaussNewton
}

func (a *jacobianANGL) epoch(s Controls) outcome {
	score, rows, t := a.score(a.weights, a), a.rows.total(), float64(s.Epoch)
	kernel.Scale(a.mean.Data, t*rows, a.mean.Data)
	a.terms.add()
	kernel.Scale(a.mean.Data, 1/((t+1)*rows), a.mean.Data)
	a.mean.factorise(0)
	kernel.Solve(a.mean.factor, score)
	kernel.AddScaled(a.weights, s.Rate, score)
	return outcome{}
}

func (a *jacobianANGL) leastGain() float64 { return 1 / a.mean.largestEigenvalue() }

func (a *jacobianANGL) state() [][]byte {
	return append(a.fullBatch.state(), memoryOf(a.mean.Data), memoryOf(a.mean.top.v))
}

// scoreANGL keeps the inverse H, by rank-one steps.
type scoreANGL struct {
	fullBatch
	printed bool
	inverse *fisher
	image   []float64
}

func (a *scoreANGL) epoch(s Controls) outcome {
	score, h, delta := a.score(a.weights, a), a.inverse.Matrix, 1/float64(s.Epoch+1)
	times(a.image, h, score)
	length := kernel.Dot(score, a.image)
	// H becomes keep·H − drop·Hs·sᵀH.
	keep := 1 / (1 - delta)
	drop := keep * delta / (1 - delta + float64(delta*length))
	if a.printed {
		keep, drop = 1+delta, delta/(1+length)
	}
	kernel.AddScaled(a.weights, s.Rate*(keep-float64(drop*length)), a.image)
	kernel.Scale(a.image, math.Sqrt(drop), a.image) // as both factors, so that H stays exactly symmetric
	for i, v := range a.image {
		kernel.Scale(h.Row(i), keep, h.Row(i))
		kernel.AddScaled(h.Row(i), -v, a.image)
	}
	return outcome{}
}

func (a *scoreANGL) leastGain() float64 {
	a.inverse.factorise(0)
	return 1 / a.inverse.top.value(func(dst, v []float64) {
		copy(dst, v)
		kernel.Solve(a.inverse.factor, dst)
	})
}

func (a *scoreANGL) state() [][]byte {
	return append(a.fullBatch.state(), memoryOf(a.inverse.Data), memoryOf(a.inverse.top.v))
}
