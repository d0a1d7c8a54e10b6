package learn

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A Fisher sums a problem's full Fisher matrix over its rows. For the squared error that is Gauss and Newton's JᵀJ,
// where J is the network's Jacobian.
type Fisher struct {
	problem *Problem[float64]
	flipped []float64
	memory  kernel.Matrix[float64] // for the Jacobian of a chunk of the rows

	// The sum in progress.
	sum         kernel.Matrix[float64]
	weights     []float64
	chunk       Rows[float64]
	jacobian    kernel.Matrix[float64] // of the chunk
	pieces      int
	fill, addUp Job
}

const (
	jacobianRows = 320     // that are made before they are added up
	gramBand     = 24      // rows of the sum in one task
	pauseWork    = 1 << 32 // multiplications between pauses
)

// NewFisher makes a Fisher.
func NewFisher(p *Problem[float64]) *Fisher {
	outputs, size := p.Net.Output().Units, p.Net.Size()
	chunkRows := min(max(jacobianRows/outputs, 8), p.Rows.Len())
	f := &Fisher{problem: p, flipped: make([]float64, size), memory: kernel.NewAligned[float64](chunkRows*outputs, size)}
	f.fill, f.addUp = f.fillPiece, f.addBand
	return f
}

// FisherWork is about how many multiplications it takes to sum the full Fisher matrix and to factorise it.
func FisherWork(net mlp.Network, rows int) float64 {
	weights := float64(net.Size())
	return (float64(rows*net.Output().Units) + weights/3) * weights * weights
}

// Add adds the matrix at some weights to the upper triangle of sum. It leaves the lower one undefined.
func (f *Fisher) Add(sum kernel.Matrix[float64], weights []float64) {
	p := f.problem
	f.sum, f.weights = sum, weights
	mlp.Flip(p.Net, f.flipped, weights)
	outputs, size := p.Net.Output().Units, len(weights)
	chunkRows, work := f.memory.Rows/outputs, 0
	for from := 0; from < p.Rows.Len(); from += chunkRows {
		f.chunk = p.Rows.Slice(from, min(from+chunkRows, p.Rows.Len()))
		f.jacobian = f.memory.RowRange(0, f.chunk.Len()*outputs)
		f.pieces = min(4, f.chunk.Len())
		p.Do(f.pieces, f.fill)
		p.Do((size+gramBand-1)/gramBand, f.addUp)
		work += f.jacobian.Rows * size * size
		if work > pauseWork {
			if p.Pause() {
				return
			}
			work = 0
		}
	}
}

func (f *Fisher) fillPiece(worker, piece int) {
	rows := f.chunk.Len()
	from, to := Share(rows, piece, f.pieces), Share(rows, piece+1, f.pieces)
	b := f.problem.Block(worker)
	b.Forward(f.weights, f.chunk.Slice(from, to))
	for output := range b.Outputs().Cols {
		f.problem.Loss.FisherRoot(b.OutputDeltas(), b, output)
		b.Propagate(f.flipped)
		for row, count := range b.Rows.Counts {
			b.ScaleRow(row, math.Sqrt(count))
		}
		b.Jacobian(f.jacobian.RowRange(output*rows+from, output*rows+to))
	}
}

func (f *Fisher) addBand(_, band int) {
	kernel.GramAdd(f.sum, f.jacobian, band*gramBand, min((band+1)*gramBand, f.sum.Rows))
}
