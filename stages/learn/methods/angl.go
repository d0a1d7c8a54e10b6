package methods

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// ANGL is adaptive natural gradient learning, with a running mean of the full Fisher matrix (Amari, Park and
// Fukumizu, "Adaptive Method of Realizing Natural Gradient Learning for Multilayer Perceptrons", 2000).
var ANGL = learn.Method{
	Name: "angl", Version: 2,
	Keys: []learn.Key{learn.Rate, learn.Form, learn.EffectiveRate},
	Defaults: func(shape learn.Shape) learn.Settings {
		s := learn.Settings{Rate: 0.1 / shape.Total, Form: JacobianForm}
		if shape.Noisy {
			s.Form = ScoreForm // the Jacobian's matrix vanishes as units saturate, and then one flipped bit wrecks the weights
		}
		return s
	},
	Memory: fullFisherBytes, MemoryLimit: fullFisherLimit,
	Work: func(net mlp.Network, rows int, s learn.Settings) float64 {
		if s.Form != JacobianForm {
			return 0
		}
		return learn.FisherWork(net, rows)
	},
	New: newANGL,
}

// The forms in which ANGL estimates the Fisher matrix. Each starts from the identity and adapts at the rate δ = 1/(t+1) in epoch t.
const (
	JacobianForm = "jacobian" // the running mean of JᵀJ per row, as Amari, Park and Fukumizu define it
	ScoreForm    = "score"    // the running mean of ssᵀ for the summed score s
	PrintedForm  = "printed"  // eq. 15 as it stands
)

func newANGL(p *problem, weights []float64) optimizer {
	d, score, identity := newDescent(p, weights), learn.NewScore(p, nil), newFullFisher(p.Net)
	identity.AddDiagonal(1)
	if p.Form == JacobianForm {
		return &jacobianANGL{descent: d, score: score, mean: identity, fisher: learn.NewFisher(p)}
	}
	identity.factor.AddDiagonal(1)
	return &scoreANGL{descent: d, score: score, inverse: identity.factor, mean: identity.Matrix, image: make([]float64, len(weights))}
}

// jacobianANGL keeps the matrix itself: one factorisation costs less than a rank-one step of the inverse for each row.
type jacobianANGL struct {
	descent
	score  *learn.Score[float64]
	mean   *dampedMatrix
	fisher *learn.Fisher
}

func (a *jacobianANGL) Epoch(at learn.Controls) (converged bool, err error) {
	score, rows, t := a.score.Of(a.weights, a.Rows), a.Rows.Total(), float64(at.Epoch)
	kernel.Scale(a.mean.Data, t*rows, a.mean.Data)
	a.fisher.Add(a.mean.Matrix, a.weights)
	kernel.Scale(a.mean.Data, 1/((t+1)*rows), a.mean.Data)
	a.mean.factorise(0)
	kernel.Solve(a.mean.factor, score)
	a.move(at.Rate, score)
	return false, nil
}

func (a *jacobianANGL) LeastGain() float64 { return 1 / a.mean.largestEigenvalue() }

func (a *jacobianANGL) Checkpoint(s *learn.State) {
	a.descent.Checkpoint(s)
	learn.Vectors(s, a.mean.Data)
}

// scoreANGL keeps the inverse H, by rank-one steps.
type scoreANGL struct {
	descent
	score   *learn.Score[float64]
	inverse matrix
	image   []float64

	// H⁻¹ is kept only for the effective rate. It lacks the last step, which makes it fade·H⁻¹ + gain·ssᵀ.
	mean, scratch matrix
	fade, gain    float64
	lastScore     []float64
}

func (a *scoreANGL) Epoch(at learn.Controls) (converged bool, err error) {
	score, delta := a.score.Of(a.weights, a.Rows), 1/float64(at.Epoch+1)
	times(a.image, a.inverse, score)
	length := kernel.Dot(score, a.image)
	// H becomes keep·H − drop·Hs·sᵀH.
	keep := 1 / (1 - delta)
	drop := keep * delta / (1 - delta + float64(delta*length))
	if a.Form == PrintedForm {
		keep, drop = 1+delta, delta/(1+length)
	}
	left := keep - float64(drop*length) // of Hs, in the new H times s
	a.fade, a.gain, a.lastScore = 1/keep, drop/(keep*left), score
	a.rankOne(a.inverse, keep, -drop, a.image)
	a.move(at.Rate*left, a.image)
	return false, nil
}

// rankOne sets m to keep·m + add·vvᵀ, which stays exactly symmetric.
func (a *scoreANGL) rankOne(m matrix, keep, add float64, v []float64) {
	a.scratch.Resize(1, len(v))
	scaled, sign := a.scratch.Data, math.Copysign(1, add)
	kernel.Scale(scaled, math.Sqrt(math.Abs(add)), v)
	for i, factor := range scaled {
		kernel.Combine(keep, m.Row(i), sign*factor, scaled)
	}
}

func (a *scoreANGL) LeastGain() float64 {
	a.rankOne(a.mean, a.fade, a.gain, a.lastScore)
	return 1 / largestEigenvalue(a.mean, &a.scratch)
}

func (a *scoreANGL) Checkpoint(s *learn.State) {
	a.descent.Checkpoint(s)
	learn.Vectors(s, a.inverse.Data, a.mean.Data)
}
