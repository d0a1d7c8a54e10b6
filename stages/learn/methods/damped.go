package methods

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A dampedMatrix is a symmetric matrix, of which the upper triangle counts, and the factor of its damped form.
type dampedMatrix struct {
	kernel.Matrix[float64]
	factor  kernel.Matrix[float64]
	damping float64 // in factor
	scratch kernel.Matrix[float64]
}

func newDampedMatrix(m kernel.Matrix[float64]) *dampedMatrix {
	factor := m
	factor.Data = make([]float64, len(m.Data))
	return &dampedMatrix{Matrix: m, factor: factor}
}

func (f *dampedMatrix) meanDiagonal() float64 { return trace(f.Matrix) / float64(f.Rows) }

func trace[T kernel.Float](m kernel.Matrix[T]) (sum float64) {
	for i := range m.Rows {
		sum += float64(m.Row(i)[i])
	}
	return sum
}

// factorise raises the damping until the matrix is positive definite. If it is not finite, nor will the solutions be.
func (f *dampedMatrix) factorise(damping float64) {
	for f.damping = damping; !math.IsInf(f.damping, 0) && !math.IsNaN(f.damping); {
		copy(f.factor.Data, f.Data)
		f.factor.AddDiagonal(f.damping)
		if kernel.Cholesky(f.factor) {
			return
		}
		f.damping = max(10*f.damping, 1e-14*f.meanDiagonal(), 1e-100)
	}
	f.factor.Data[0] = math.NaN()
}

func (f *dampedMatrix) largestEigenvalue() float64 {
	kernel.Mirror(f.Matrix)
	return f.damping + largestEigenvalue(f.Matrix, &f.scratch)
}

// fullFisherLimit bounds the memory of a method with the full Fisher matrix, which it holds twice.
const fullFisherLimit = 1e9

func fullFisherBytes(net mlp.Network) float64 { return 8 * float64(net.Size()) * float64(net.Size()) }

func newFullFisher(net mlp.Network) *dampedMatrix {
	return newDampedMatrix(kernel.NewAligned[float64](net.Size(), net.Size()))
}
