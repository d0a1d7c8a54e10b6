package optim

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/internal/kernel"
	"github.com/ngpipe/ngpipe/stages/internal/mlp"
)

// A fisher is a symmetric matrix, of which the upper triangle counts, and the factor of its damped form.
type fisher struct {
	kernel.Matrix[float64]
	factor  kernel.Matrix[float64]
	damping float64 // in factor
	top     eigenvector
}

func newFisher(m kernel.Matrix[float64]) *fisher {
	return &fisher{Matrix: m, factor: kernel.New[float64](m.Rows, m.Rows), top: newEigenvector(m.Rows)}
}

func (f *fisher) meanDiagonal() float64 { return trace(f.Matrix) / float64(f.Rows) }

func trace[T kernel.Float](m kernel.Matrix[T]) (sum float64) {
	for i := range m.Rows {
		sum += float64(m.Row(i)[i])
	}
	return sum
}

// factorise raises the damping until the matrix is positive definite. If it is not finite, nor will the solutions be.
func (f *fisher) factorise(damping float64) {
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

func (f *fisher) largestEigenvalue() float64 {
	kernel.Mirror(f.Matrix)
	return f.damping + f.top.value(func(dst, v []float64) { times(dst, f.Matrix, v) })
}

// times sets dst to m·v, for a symmetric m.
func times(dst []float64, m kernel.Matrix[float64], v []float64) {
	kernel.Mul(kernel.View(1, len(v), dst), kernel.View(1, len(v), v), m)
}

// An eigenvector is the leading one of a positive semidefinite matrix, kept to start from when that changes little.
type eigenvector struct{ v, image []float64 }

func newEigenvector(n int) eigenvector {
	e := eigenvector{make([]float64, n), make([]float64, n)}
	e.forget()
	return e
}

// forget starts again from a vector without any pattern that a matrix could be blind to.
func (e eigenvector) forget() {
	for i := range e.v {
		_, e.v[i] = math.Modf(float64(float64(i+1) * math.Phi))
	}
}

// value finds the eigenvalue by power iteration. Its error is about the square of the residual that ends the search.
func (e eigenvector) value(apply func(dst, v []float64)) (value float64) {
	kernel.Scale(e.v, 1/math.Sqrt(kernel.Dot(e.v, e.v)), e.v)
	for range 1000 {
		apply(e.image, e.v)
		square := kernel.Dot(e.image, e.image)
		if value = kernel.Dot(e.v, e.image); !(square > 0) {
			break
		}
		kernel.Scale(e.v, 1/math.Sqrt(square), e.image)
		if float64(value*value) > float64((1-1e-8)*square) {
			break
		}
	}
	return value
}

// A gaussNewton sums JᵀJ over rows and outputs, where J is the network's Jacobian. That is the full Fisher matrix.
type gaussNewton struct {
	*fullBatch
	sum         kernel.Matrix[float64]
	chunk       Rows[float64]
	jacobian    kernel.Matrix[float64] // of the chunk
	pieces      int
	fill, addUp crew.Job
}

const (
	jacobianRows = 320 // that are made before they are added up
	gramBand     = 24  // rows of the sum in one task
)

func newGaussNewton(f *fullBatch, sum kernel.Matrix[float64]) *gaussNewton {
	g := &gaussNewton{fullBatch: f, sum: sum}
	g.fill, g.addUp = g.fillPiece, g.addBand
	return g
}

// add adds to the upper triangle of the sum. It follows score, which has flipped the weights.
func (g *gaussNewton) add() {
	outputs, size := g.net.Output().Units, len(g.weights)
	chunkRows, work := max(jacobianRows/outputs, 8), 0
	for from := 0; from < g.rows.Len(); from += chunkRows {
		g.chunk = g.rows.slice(from, min(from+chunkRows, g.rows.Len()))
		g.jacobian.Resize(g.chunk.Len()*outputs, size)
		g.pieces = min(4, g.chunk.Len())
		g.do(g.pieces, g.fill)
		g.do((size+gramBand-1)/gramBand, g.addUp)
		if work += g.jacobian.Rows * size * size; work > 1<<32 {
			if work = 0; g.pause() {
				return
			}
		}
	}
}

func (g *gaussNewton) fillPiece(worker, piece int) {
	from, to := share(g.chunk.Len(), piece, g.pieces), share(g.chunk.Len(), piece+1, g.pieces)
	b, rows := g.benches[worker], g.chunk.slice(from, to)
	b.Forward(g.weights, rows.Inputs)
	for output := range g.net.Output().Units {
		b.BackwardOutput(g.flipped, output)
		for r, count := range rows.Counts {
			b.ScaleRow(r, math.Sqrt(count))
		}
		b.Jacobian(g.jacobian.RowRange(output*g.chunk.Len()+from, output*g.chunk.Len()+to))
	}
}

func (g *gaussNewton) addBand(_, band int) {
	kernel.GramAdd(g.sum, g.jacobian, band*gramBand, min((band+1)*gramBand, g.sum.Rows))
}

func square(net mlp.Network) kernel.Matrix[float64] {
	return kernel.New[float64](net.Size(), net.Size())
}
