package smlp

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// A Criterion scores each of p's absent connections without refitting. The
// connections are indices into Weights, in rising order, and higher is better.
type Criterion func(p *Perceptron, d *Data, connections []int) []float64

// examine loads a copy of p for a criterion.
func examine(p *Perceptron, d *Data) *fitter {
	p = p.Clone()
	for unit := range p.Units {
		p.heed(unit)
	}
	f := newFitter(d, 1)
	f.load(p)
	return f
}

// Gradient scores by the size of the log-likelihood's slope.
func Gradient(p *Perceptron, d *Data, connections []int) []float64 {
	f := examine(p, d)
	defer f.release()
	scores := gather(f.fullGradient(), connections)
	for i, slope := range scores {
		scores[i] = math.Abs(slope)
	}
	return scores
}

// Ikeda scores by eq. 14: the cosine, in the metric of the complete data's
// Fisher matrix G, between the gradient with every candidate and the gradient
// with just one. G has a block for each unit and one for the output. One-hot
// features and a bias make a block singular, and its pseudo-inverse is then used.
func Ikeda(p *Perceptron, d *Data, connections []int) []float64 {
	f := examine(p, d)
	defer f.release()
	gradient, full := f.fullGradient(), withConnections(f.model, connections...)
	// Split the gradient into L, on the weights that exist, and the candidates' part.
	existing := make([]float64, len(gradient))
	for _, at := range f.free {
		existing[at] = gradient[at]
	}
	// These are G⁻¹ times the whole gradient, G⁻¹L, and the diagonal of G⁻¹.
	natural, naturalExisting, diagonal := make([]float64, len(gradient)), make([]float64, len(gradient)), make([]float64, len(gradient))
	weights := full.existing()
	for unit := range p.Units + 1 {
		block := weightsOf(full, weights, unit)
		inverse := pseudoInverse(f.completeInformation(unit, block))
		slopes, existingSlopes := gather(gradient, block), gather(existing, block)
		for i, at := range block {
			row := inverse.Row(i)
			natural[at], naturalExisting[at], diagonal[at] = kernel.Dot(row, slopes), kernel.Dot(row, existingSlopes), row[i]
		}
	}
	whole, cross, base := kernel.Dot(natural, gradient), kernel.Dot(natural, existing), kernel.Dot(naturalExisting, existing)
	scores := make([]float64, len(connections))
	for i, at := range connections {
		g := gradient[at]
		scores[i] = ratio(cross+natural[at]*g, math.Sqrt(whole*(base+2*g*naturalExisting[at]+g*g*diagonal[at])))
	}
	return scores
}

// weightsOf picks from rising indices those of one unit; the last unit is the output.
func weightsOf(p *Perceptron, indices []int, unit int) []int {
	from, _ := slices.BinarySearch(indices, p.At(unit, 0))
	if unit == p.Units {
		return indices[from:]
	}
	to, _ := slices.BinarySearch(indices, p.At(unit+1, 0))
	return indices[from:to]
}

// completeInformation is one block of G (eq. 11), over the listed weights of a unit.
func (f *fitter) completeInformation(unit int, block []int) matrix {
	p, d := f.model, f.data
	rows := make([]int, len(block))
	for i, at := range block {
		rows[i] = at - p.At(unit, 0)
	}
	if unit < p.Units {
		return regression{x: pickRows(d.x, rows), count: d.count}.information(f.now.hidden.Row(unit))
	}
	var states, visits matrix
	visits.Resize(1<<p.Units, 1)
	d.eachBlock(stateBlockRows(visits.Rows), func(from, to int) {
		states.Resize(visits.Rows, to-from)
		stateProbabilities(states, f.now.hidden.Block(0, p.Units, from, to))
		kernel.MulAdd(visits, states, kernel.View(to-from, 1, d.count[from:]))
	})
	fires, design := make([]float64, visits.Rows), stateDesign(p.Units)
	stateOutputs(fires, p.Output())
	return regression{x: pickRows(design, rows), count: visits.Data}.information(fires)
}

// IkedaEM scores by eq. 15, where single EM steps stand in for G⁻¹ times a gradient.
func IkedaEM(p *Perceptron, d *Data, connections []int) []float64 {
	f := examine(p, d)
	defer f.release()
	p, gradient := f.model, f.fullGradient()
	for _, at := range f.free {
		gradient[at] -= p.Prior * p.Weights[at]
	}
	// A new weight starts at 0, so every model here shares one E-step.
	e := expect(p, d, 1)
	stepped, full := p.Clone(), withConnections(p, connections...)
	e.maximize(stepped, d)
	e.maximize(full, d)
	along := func(q *Perceptron, candidate int) float64 {
		sum := q.Weights[candidate] * gradient[candidate]
		for _, at := range f.free {
			sum += (q.Weights[at] - p.Weights[at]) * gradient[at]
		}
		return sum
	}
	scores := make([]float64, len(connections))
	for i, at := range connections {
		unit := p.Locate(at).Unit
		single := withConnections(stepped, at)
		e.maximizeUnit(single, d, unit)
		scores[i] = ratio(along(full, at), math.Sqrt(along(single, at)))
	}
	return scores
}
