package tuning

import (
	"math"
	"slices"
)

// A process is a Gaussian process over the unit cube, with a constant mean and a Matérn 5/2 kernel that has a scale for
// each range (Rasmussen and Williams, "Gaussian Processes for Machine Learning", chapters 2, 4 and 5).
type process struct {
	space Space
	// weights are the ranges' inverse squared length scales, and noise is a share of variance.
	weights               []float64
	noise, mean, variance float64

	points  [][]float64
	targets []float64
	factor  triangle  // of the points' correlations with the noise
	alpha   []float64 // the inverse of those, times the targets less the mean
	scratch []float64
}

// gap is the squared distance along one range. All of its choices are equally far apart.
func (r *Range) gap(a, b float64) float64 {
	if r.Choices != nil && a != b {
		return choiceGap
	}
	return (a - b) * (a - b)
}

func (p *process) correlation(a, b []float64) float64 {
	squared := 0.0
	for i, weight := range p.weights {
		squared += weight * p.space[i].gap(a[i], b[i])
	}
	value, _ := matern(squared)
	return value
}

// matern gives the kernel at a squared distance, and its slope by that.
func matern(squared float64) (value, slope float64) {
	s := math.Sqrt(5 * squared)
	decay := math.Exp(-s)
	return (1 + s + s*s/3) * decay, -5.0 / 6 * (1 + s) * decay
}

// add makes the process know one more value. The mean, the variance and the scales stay.
func (p *process) add(point []float64, target float64) {
	row := make([]float64, len(p.points)+1)
	for i, other := range p.points {
		row[i] = p.correlation(point, other)
	}
	row[len(p.points)] = 1 + p.noise
	p.points, p.targets, p.factor = append(p.points, point), append(p.targets, target), append(p.factor, row)
	p.factor.factorRow(len(p.factor) - 1)
	p.solve()
}

func (p *process) solve() {
	p.alpha = p.alpha[:0]
	for _, target := range p.targets {
		p.alpha = append(p.alpha, target-p.mean)
	}
	p.factor.forward(p.alpha)
	p.factor.backward(p.alpha)
}

// expected is the mean at a point. It leaves the point's correlations in scratch.
func (p *process) expected(point []float64) float64 {
	p.scratch = p.scratch[:0]
	for _, other := range p.points {
		p.scratch = append(p.scratch, p.correlation(point, other))
	}
	return p.mean + dot(p.scratch, p.alpha)
}

// predict gives the mean and the standard deviation at a point, without the noise.
func (p *process) predict(point []float64) (mean, deviation float64) {
	mean = p.expected(point)
	p.factor.forward(p.scratch)
	return mean, math.Sqrt(p.variance * max(1-dot(p.scratch, p.scratch), 1e-14))
}

// A triangle is the rows of a lower triangular matrix. Its arithmetic is written out here since gonum's
// sums depend on where a slice lies in memory, and a proposal must not.
type triangle [][]float64

func newTriangle(size int) triangle {
	rows, cells := make(triangle, size), make([]float64, size*(size+1)/2)
	for i := range rows {
		rows[i], cells = cells[:i+1:i+1], cells[i+1:]
	}
	return rows
}

// factorRow turns a row of a symmetric matrix into that of its Cholesky factor, as the rows above it have been.
func (t triangle) factorRow(i int) {
	row := t[i][:i]
	t.forward(row)
	t[i][i] = math.Sqrt(max(t[i][i]-dot(row, row), 1e-14))
}

// forward replaces b by L⁻¹b.
func (t triangle) forward(b []float64) {
	for i := range b {
		b[i] = (b[i] - dot(t[i][:i], b)) / t[i][i]
	}
}

// backward replaces b by L⁻ᵀb.
func (t triangle) backward(b []float64) {
	for i, row := range slices.Backward(t) {
		b[i] /= row[i]
		for j, cell := range row[:i] {
			b[j] -= cell * b[i]
		}
	}
}

// invertInto stores the lower half of (LLᵀ)⁻¹. Columns is a triangle of the same size to work in.
func (t triangle) invertInto(inverse, columns triangle) {
	n := len(t)
	for j := range n {
		column := columns[n-1-j] // of L⁻¹, from its diagonal down
		column[0] = 1 / t[j][j]
		for i := j + 1; i < n; i++ {
			column[i-j] = -dot(t[i][j:i], column) / t[i][i]
		}
	}
	for i, row := range inverse {
		for j := range row {
			row[j] = dot(columns[n-1-i], columns[n-1-j][i-j:])
		}
	}
}

// dot ignores what b has beyond the length of a.
func dot(a, b []float64) float64 {
	var s0, s1, s2, s3 float64
	for len(a) >= 4 && len(b) >= 4 {
		s0 += a[0] * b[0]
		s1 += a[1] * b[1]
		s2 += a[2] * b[2]
		s3 += a[3] * b[3]
		a, b = a[4:], b[4:]
	}
	for i, x := range a {
		s0 += x * b[i]
	}
	return (s0 + s1) + (s2 + s3)
}
