package methods

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

const (
	lanczosSteps = 24
	// The search ends once lanczosRound more steps raise the eigenvalue by less than the share lanczosSettled.
	lanczosRound   = 2
	lanczosSettled = 1e-7
)

// largestEigenvalue is that of a positive semidefinite matrix, by Lanczos's method.
func largestEigenvalue(m kernel.Matrix[float64], scratch *kernel.Matrix[float64]) (largest float64) {
	scratch.Resize(3, m.Rows)
	before, v, next := scratch.Row(0), scratch.Row(1), scratch.Row(2)
	for i := range v {
		before[i] = 0
		_, v[i] = math.Modf(float64(float64(i+1) * math.Phi)) // without any pattern that a matrix could be blind to
	}
	var t tridiagonal
	size, bound := math.Sqrt(kernel.Dot(v, v)), trace(m)
	for t.rows < min(m.Rows, lanczosSteps) && (t.rows == 0 || size > 1e-12*bound) {
		kernel.Scale(v, 1/size, v)
		times(next, m, v)
		diagonal := kernel.Dot(v, next)
		t.append(diagonal, size)
		kernel.AddScaled(next, -diagonal, v)
		kernel.AddScaled(next, -size, before)
		before, v, next, size = v, next, before, math.Sqrt(kernel.Dot(next, next))
		if t.rows%lanczosRound == 0 {
			if t.isBelow(largest * (1 + lanczosSettled)) {
				return largest
			}
			largest = t.largest(largest, bound)
		}
	}
	return t.largest(largest, bound)
}

// A tridiagonal is the symmetric matrix T that Lanczos's method builds.
type tridiagonal struct {
	rows             int
	diagonal, beside [lanczosSteps]float64
}

func (t *tridiagonal) append(diagonal, beside float64) {
	t.diagonal[t.rows], t.beside[t.rows] = diagonal, beside
	t.rows++
}

// isBelow reports whether every eigenvalue is below x, which is so if the pivots of xI − T are all positive.
func (t *tridiagonal) isBelow(x float64) bool {
	pivot := math.Inf(1)
	for i := 0; i < t.rows && pivot > 0; i++ {
		pivot = x - t.diagonal[i] - t.beside[i]*t.beside[i]/pivot
	}
	return pivot > 0
}

// largest finds the largest eigenvalue between two bounds, by bisection.
func (t *tridiagonal) largest(low, high float64) float64 {
	for step := (high - low) / 2; step > 0x1p-32*high; step /= 2 {
		if !t.isBelow(low + step) {
			low += step
		}
	}
	return low
}

// times sets dst to m·v, for a symmetric m.
func times(dst []float64, m kernel.Matrix[float64], v []float64) {
	kernel.Mul(kernel.View(1, len(v), dst), kernel.View(1, len(v), v), m)
}
