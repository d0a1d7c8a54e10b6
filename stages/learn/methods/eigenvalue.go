package methods

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

const lanczosSteps = 24

// largestEigenvalue is that of a positive semidefinite matrix, by Lanczos's method.
func largestEigenvalue(m kernel.Matrix[float64], scratch *kernel.Matrix[float64]) float64 {
	scratch.Resize(3, m.Rows)
	before, v, next := scratch.Row(0), scratch.Row(1), scratch.Row(2)
	for i := range v {
		before[i] = 0
		_, v[i] = math.Modf(float64(float64(i+1) * math.Phi)) // without any pattern that a matrix could be blind to
	}
	var diagonal, beside [lanczosSteps]float64
	steps, size, bound := 0, math.Sqrt(kernel.Dot(v, v)), trace(m)
	for ; steps < min(m.Rows, lanczosSteps) && (steps == 0 || size > 1e-12*bound); steps++ {
		kernel.Scale(v, 1/size, v)
		times(next, m, v)
		diagonal[steps], beside[steps] = kernel.Dot(v, next), size
		kernel.AddScaled(next, -diagonal[steps], v)
		kernel.AddScaled(next, -size, before)
		before, v, next, size = v, next, before, math.Sqrt(kernel.Dot(next, next))
	}
	// Bisection: x is above every eigenvalue of the tridiagonal matrix T if the pivots of xI − T are all positive.
	low := 0.0
	for step := bound / 2; step > 0x1p-50*bound; step /= 2 {
		x, pivot := low+step, math.Inf(1)
		for i := 0; i < steps && pivot > 0; i++ {
			pivot = x - diagonal[i] - beside[i]*beside[i]/pivot
		}
		if !(pivot > 0) {
			low = x
		}
	}
	return low
}

// times sets dst to m·v, for a symmetric m.
func times(dst []float64, m kernel.Matrix[float64], v []float64) {
	kernel.Mul(kernel.View(1, len(v), dst), kernel.View(1, len(v), v), m)
}
