package kernel

// Polylines are several functions of one number that are linear between the same knots, and level beyond the outer ones.
type Polylines struct {
	knots  cuts
	starts []float64       // of each piece, of which the first ends at the first knot
	lines  Matrix[float64] // for each piece, the functions' values at its start and then their slopes
}

// MostKnots is how many knots polylines can have.
const MostKnots = mostCuts

// NewPolylines takes rising knots, and for each a row of the functions' values.
func NewPolylines(knots []float64, values Matrix[float64]) *Polylines {
	p := &Polylines{newCuts(knots), append([]float64{knots[0]}, knots...), New[float64](2*len(knots)+2, values.Cols)}
	copy(p.lines.Row(0), values.Row(0))
	for i := range knots {
		copy(p.lines.Row(2*i+2), values.Row(i))
		if i > 0 {
			slopes, gain := p.lines.Row(2*i+1), 1/(knots[i]-knots[i-1])
			copy(slopes, values.Row(i))
			AddScaled(slopes, -1, values.Row(i-1))
			Scale(slopes, gain, slopes)
		}
	}
	return p
}

// AddTo adds to each row of sums the functions' values at that row's number in one column of x. It overwrites a byte of scratch for each row.
func (p *Polylines) AddTo(sums, x Matrix[float64], col int, scratch []uint8) {
	if sums.Rows != x.Rows || sums.Cols != p.lines.Cols {
		panic("kernel: the shapes of polylines and their sums do not match")
	}
	if x.Rows > 0 {
		p.knots.bin(scratch[:x.Rows], &x, 0, col)
		active.lookups.addPieces(sums.first(), &x.Data[col], &p.starts[0], p.lines.first(), &scratch[0], sums.Stride, x.Stride, p.lines.Stride, x.Rows, sums.Cols)
	}
}
