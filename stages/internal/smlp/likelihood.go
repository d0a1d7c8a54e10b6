package smlp

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// A likelihood says how the targets scatter about a model's outputs. Its methods
// work on the inputs from <= r < to, and a delta has a row for each output.
type likelihood interface {
	// compare finishes the outputs of r, and sets errors to the block's share of r.errors.
	compare(errors []float64, r *response, from, to int, work *matrix)
	// misfit is how far the log-likelihood falls short of the saturated one. Summed row
	// by row, it stays accurate near 0, where rival fits of an exact distribution differ.
	misfit(r *response) float64
	// residual sets delta to the log-likelihood's slope by the outputs.
	residual(delta matrix, r *response, from, to int)
	// root sets delta to a sum of columns of L, where LLᵀ is the outputs' Fisher matrix for one input.
	root(delta matrix, r *response, from, to int, which columnSet)
}

func likelihoodOf(form Form, d *Data) likelihood {
	switch form {
	case Softmax:
		return multinomial{d}
	case Linear:
		return gaussian{d}
	}
	return bernoulli{d}
}

// A columnSet is every step-th column of a root, from the first on. Added with random signs they
// give an unbiased estimate of their share in the Fisher matrix, for the cost of one column.
type columnSet struct{ first, step int }

// sign is the factor, 1 or -1, of one of the set's columns for one input.
func (c columnSet) sign(column, input int) float64 {
	if column == c.first {
		return 1
	}
	const golden = 0x9e3779b97f4a7c15
	hash := (uint64(input)<<16 + uint64(column)) * golden
	return 1 - float64((hash^hash>>32)*golden>>63<<1)
}

// bernoulli is the likelihood of two classes, given the probability of the second.
type bernoulli struct{ *Data }

func (b bernoulli) compare(errors []float64, r *response, from, to int, work *matrix) {
	work.Resize(2, to-from)
	logZero, logOne := work.Row(0), work.Row(1)
	for i, p := range r.output.Row(0)[from:to] {
		logZero[i], logOne[i] = 1-p, p
	}
	kernel.Log(work.Data, work.Data)
	errors[0] = b.divergence(*work, from, to)
}

// divergence is the misfit of a block, given the logarithms of each class's probabilities, which it overwrites.
func (d *Data) divergence(logs matrix, from, to int) float64 {
	sum := logs.Row(0)
	for class := range logs.Rows {
		kernel.MulElem(logs.Row(class), logs.Row(class), d.mean.Row(class)[from:])
		if class > 0 {
			kernel.AddScaled(sum, 1, logs.Row(class))
		}
	}
	kernel.AddScaled(sum, 1, d.scatter.Data[from:])
	return -kernel.Dot(sum, d.count[from:])
}

func (bernoulli) misfit(r *response) float64 { return r.errors[0] }

func (b bernoulli) residual(delta matrix, r *response, from, to int) {
	count, rate := b.count[from:to], b.rate()[from:to]
	for i, p := range r.output.Row(0)[from:to] {
		delta.Data[i] = count[i] * (rate[i] - p) / (p * (1 - p))
	}
}

func (b bernoulli) root(delta matrix, r *response, from, to int, _ columnSet) {
	count := b.count[from:to]
	for i, p := range r.output.Row(0)[from:to] {
		delta.Data[i] = math.Sqrt(count[i] / (p * (1 - p)))
	}
}

// multinomial is the likelihood of any number of classes. Its outputs are the
// sums that the softmax takes, which compare replaces by probabilities.
type multinomial struct{ *Data }

// leastExponent keeps probabilities and their products out of the slow subnormal range.
const leastExponent = -60

func (m multinomial) compare(errors []float64, r *response, from, to int, work *matrix) {
	out := columns(r.output, from, to)
	work.Resize(out.Rows+2, to-from)
	logs, top, total := work.RowRange(0, out.Rows), work.Row(out.Rows), work.Row(out.Rows+1)
	copy(top, out.Row(0))
	for class := 1; class < out.Rows; class++ {
		// max(top, sum) is top + ReLU(sum − top).
		copy(total, out.Row(class))
		kernel.AddScaled(total, -1, top)
		kernel.ReLU(total, total)
		kernel.AddScaled(top, 1, total)
	}
	ones := m.x.Row(m.x.Rows - 1)[from:]
	for class := range out.Rows {
		row := out.Row(class)
		kernel.AddScaled(row, -1, top)
		copy(logs.Row(class), row)
		kernel.AddScaled(row, -leastExponent, ones)
		kernel.ReLU(row, row)
		kernel.AddScaled(row, leastExponent, ones)
		kernel.Exp(row, row)
	}
	sumRows(total, out)
	kernel.Log(top, total)
	for i := range total {
		total[i] = 1 / total[i]
	}
	scaleColumns(out, total)
	for class := range out.Rows {
		kernel.AddScaled(logs.Row(class), -1, top)
	}
	clear(errors)
	errors[0] = m.divergence(logs, from, to)
}

func (multinomial) misfit(r *response) float64 { return r.errors[0] }

func (m multinomial) residual(delta matrix, r *response, from, to int) {
	m.differences(delta, r, from, to)
	scaleColumns(delta, m.count[from:])
}

// differences sets delta to the targets' means less the outputs.
func (d *Data) differences(delta matrix, r *response, from, to int) {
	for output := range delta.Rows {
		copy(delta.Row(output), d.mean.Row(output)[from:])
		kernel.AddScaled(delta.Row(output), -1, r.output.Row(output)[from:])
	}
}

// root uses the Cholesky factor of diag(p) − ppᵀ, whose column c sets class c against the later ones.
func (m multinomial) root(delta matrix, r *response, from, to int, which columnSet) {
	// Until a row of delta is set, it holds the probability of the later classes.
	last := delta.Rows - 1
	clear(delta.Row(last))
	for class := last - 1; class >= 0; class-- {
		copy(delta.Row(class), delta.Row(class+1))
		kernel.AddScaled(delta.Row(class), 1, r.output.Row(class + 1)[from:])
	}
	// The last row gathers what the columns so far take from each later class, per unit of its probability.
	taken, count := delta.Row(last), m.count[from:to]
	for class := range last {
		row, probability := delta.Row(class), r.output.Row(class)[from:to]
		if class%which.step != which.first {
			kernel.MulElem(row, probability, taken)
			continue
		}
		for i, p := range probability {
			later := row[i]
			share := math.Sqrt(count[i]*p/(later*(later+p))) * which.sign(class, from+i)
			row[i] = share*later + p*taken[i]
			taken[i] -= share
		}
	}
	kernel.MulElem(taken, taken, r.output.Row(last)[from:])
}

// gaussian is the likelihood of numbers. Each target's noise has the variance that suits its errors best.
type gaussian struct{ *Data }

// leastVariance is added to that of a standardized target's noise, so that a search of
// rows without any noise ends once its errors are a thousandth of the target's deviation.
const leastVariance = 1e-6

func (g gaussian) compare(errors []float64, r *response, from, to int, work *matrix) {
	work.Resize(len(errors), to-from)
	g.differences(*work, r, from, to)
	kernel.MulElem(work.Data, work.Data, work.Data)
	for target := range errors {
		kernel.AddScaled(work.Row(target), 1, g.scatter.Row(target)[from:])
		errors[target] = kernel.Dot(work.Row(target), g.count[from:])
	}
}

func (g gaussian) variance(r *response, target int) float64 {
	return leastVariance + r.errors[target]/g.Rows
}

func (g gaussian) misfit(r *response) float64 {
	sum := 0.0
	for target := range r.errors {
		sum += log(g.variance(r, target) / leastVariance)
	}
	return g.Rows * sum / 2
}

func (g gaussian) residual(delta matrix, r *response, from, to int) {
	g.differences(delta, r, from, to)
	scaleColumns(delta, g.count[from:])
	for target := range delta.Rows {
		kernel.Scale(delta.Row(target), 1/g.variance(r, target), delta.Row(target))
	}
}

func (g gaussian) root(delta matrix, r *response, from, to int, which columnSet) {
	clear(delta.Data)
	for target := which.first; target < delta.Rows; target += which.step {
		row, precision := delta.Row(target), 1/g.variance(r, target)
		for i, count := range g.count[from:to] {
			row[i] = math.Sqrt(count*precision) * which.sign(target, from+i)
		}
	}
}
