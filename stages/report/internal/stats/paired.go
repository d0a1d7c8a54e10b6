package stats

import "math"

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

// P is the sign test's p-value. For hits and misses it is McNemar's exact test.
func (p Paired) P() float64 { return SignTest(p.Lower, p.Higher) }
