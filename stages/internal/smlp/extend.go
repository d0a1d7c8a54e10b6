package smlp

import (
	"cmp"
	"math"
	"slices"
)

const (
	// extend weighs extendShortlist connections together, and takes at most maxExtension of them.
	extendShortlist, maxExtension = 32, 16
	// leastPromise is the share of its price that a connection must promise alone to be weighed.
	leastPromise = 0.5
)

// best lists the places of the highest scores, the highest first.
func best(scores []float64, count int) []int {
	order := rising(len(scores))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(scores[j], scores[i]) })
	return order[:min(count, len(order))]
}

// extend gives a fit the connections that the score test foresees to be worth their
// price, each beside those before it, and fits the result if there were any.
func (f *fitter) extend(fit Fit, c prices, iterations int) (_ Fit, extended bool) {
	open, prices := fit.WithLink(Absent), c.tariff(fit.Perceptron)
	if len(open) == 0 || f.ctx.Err() != nil {
		return fit, false
	}
	f.resume(fit)
	promise := f.screen(open)
	for i, at := range open {
		promise[i] /= prices.of(at)
	}
	var shortlist, admitted []int
	for _, i := range best(promise, extendShortlist) {
		if promise[i] > leastPromise {
			shortlist = append(shortlist, open[i])
		}
	}
	if len(shortlist) == 0 {
		return fit, false
	}
	q := f.parabola(shortlist, nil)
	price := func(i int) float64 { return prices.of(shortlist[i]) }
	for len(admitted) < maxExtension {
		i, found := q.admitBest(price)
		if !found {
			break
		}
		admitted = append(admitted, shortlist[i])
		prices.take(shortlist[i])
	}
	if len(admitted) == 0 {
		return fit, false
	}
	f.load(withConnections(fit.Perceptron, admitted...))
	return f.settle(iterations, math.Inf(1)), true
}
