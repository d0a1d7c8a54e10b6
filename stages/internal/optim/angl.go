package optim

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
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
	matrix.factor.AddDiagonal(1)
	return &scoreANGL{fullBatch: f, printed: form == Printed, inverse: matrix.factor, matrix: matrix.Matrix, image: make([]float64, len(f.weights))}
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
	return append(a.fullBatch.state(), memoryOf(a.mean.Data))
}

// scoreANGL keeps the inverse H, by rank-one steps.
type scoreANGL struct {
	fullBatch
	printed bool
	inverse kernel.Matrix[float64]
	image   []float64

	// H⁻¹ is kept only for the effective rate. It lacks the last step, which makes it fade·H⁻¹ + gain·ssᵀ.
	matrix, scratch kernel.Matrix[float64]
	fade, gain      float64
}

func (a *scoreANGL) epoch(s Controls) outcome {
	score, delta := a.score(a.weights, a), 1/float64(s.Epoch+1)
	times(a.image, a.inverse, score)
	length := kernel.Dot(score, a.image)
	// H becomes keep·H − drop·Hs·sᵀH.
	keep := 1 / (1 - delta)
	drop := keep * delta / (1 - delta + float64(delta*length))
	if a.printed {
		keep, drop = 1+delta, delta/(1+length)
	}
	left := keep - float64(drop*length) // of Hs, in the new H times s
	a.fade, a.gain = 1/keep, drop/(keep*left)
	kernel.AddScaled(a.weights, s.Rate*left, a.image)
	a.rankOne(a.inverse, keep, -drop, a.image)
	return outcome{}
}

// rankOne sets m to keep·m + add·vvᵀ, which stays exactly symmetric.
func (a *scoreANGL) rankOne(m kernel.Matrix[float64], keep, add float64, v []float64) {
	a.scratch.Resize(2, len(v))
	root := math.Sqrt(math.Abs(add))
	kernel.Scale(a.scratch.Row(0), root, v)
	kernel.Scale(a.scratch.Row(1), math.Copysign(root, add), v)
	kernel.Scale(m.Data, keep, m.Data)
	kernel.MulTAdd(m, a.scratch.RowRange(0, 1), a.scratch.RowRange(1, 2))
}

func (a *scoreANGL) leastGain() float64 {
	a.rankOne(a.matrix, a.fade, a.gain, a.scores[0])
	return 1 / largestEigenvalue(a.matrix, &a.scratch)
}

func (a *scoreANGL) state() [][]byte {
	return append(a.fullBatch.state(), memoryOf(a.inverse.Data), memoryOf(a.matrix.Data))
}
