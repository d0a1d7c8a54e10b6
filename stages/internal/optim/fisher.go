package optim

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A fisher is a symmetric matrix, of which the upper triangle counts, and the factor of its damped form.
type fisher struct {
	kernel.Matrix[float64]
	factor  kernel.Matrix[float64]
	damping float64 // in factor
	scratch kernel.Matrix[float64]
}

func newFisher(m kernel.Matrix[float64]) *fisher {
	return &fisher{Matrix: m, factor: kernel.New[float64](m.Rows, m.Rows)}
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
	return f.damping + largestEigenvalue(f.Matrix, &f.scratch)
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
