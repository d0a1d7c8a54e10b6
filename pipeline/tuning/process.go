package tuning

import "math"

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

// choiceGap makes any two choices as far apart as half of a range of numbers.
const choiceGap = 0.25

// gap is the squared distance along one range.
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

// unexplained is the share of the targets' variance that is left when each is predicted from the others (Rasmussen and Williams, eq. 5.12).
func (p *process) unexplained() float64 {
	n := len(p.points)
	inverse := newTriangle(n)
	p.factor.invertInto(inverse, newTriangle(n))
	var left, mean, whole float64
	for _, target := range p.targets {
		mean += target / float64(n)
	}
	for i, target := range p.targets {
		miss := p.alpha[i] / inverse[i][i]
		left += miss * miss
		whole += (target - mean) * (target - mean)
	}
	return left / whole
}
