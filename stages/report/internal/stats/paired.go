package stats

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Paired compares two settings replicate by replicate.
type Paired struct {
	// Lower, Higher and Ties count the pairs by how the second value stands to the first. Two misses tie.
	Lower, Higher, Ties int
	// Differences holds second minus first, without the pairs in which both missed.
	Differences Sample
}

// Pair compares first[i] with second[i], wherever both are present.
func Pair(first, second []float64) Paired {
	var p Paired
	differences := make([]float64, len(first))
	for i, a := range first {
		b := second[i]
		differences[i] = b - a
		switch {
		case math.IsNaN(a) || math.IsNaN(b):
		case b < a:
			p.Lower++
		case b > a:
			p.Higher++
		default:
			p.Ties++
		}
	}
	p.Differences = NewSample(differences)
	return p
}

// Count is the number of pairs.
func (p Paired) Count() int { return p.Lower + p.Higher + p.Ties }

// SignTest is the sign test's p-value. For hits and misses it is McNemar's exact test.
func (p Paired) SignTest() float64 { return SignTest(p.Lower, p.Higher) }

// FoldTest is the p-value of Nadeau and Bengio's corrected t-test ("Inference for the Generalization Error"), for pairs
// from cross-validation. Their models share most of their training rows, which the plain test would take for evidence.
func (p Paired) FoldTest(folds int) float64 {
	mean, variance := stat.MeanVariance(p.Differences, nil)
	count := float64(len(p.Differences))
	if count < 2 || mean == 0 {
		return 1
	}
	t := math.Abs(mean) / math.Sqrt(variance*(1/count+1/float64(folds-1)))
	return 2 * distuv.StudentsT{Sigma: 1, Nu: count - 1}.Survival(t)
}
