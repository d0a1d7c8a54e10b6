// Package stats summarises small samples of runs without assuming a distribution.
//
// A run that missed its goal is +Inf, so it counts as longer than any that did not. NaN is an absent value.
package stats

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Level is the error rate of every interval and test: intervals cover 95%.
const Level = 0.05

// normalQuantile is the standard normal quantile at 1 - Level/2.
const normalQuantile = 1.959963984540054

// Interval is a closed range. Both ends are NaN when the sample is too small to give one.
type Interval struct{ Low, High float64 }

// Unknown is the interval of a sample that is too small.
func Unknown() Interval { return Interval{math.NaN(), math.NaN()} }

// Known reports whether the sample was large enough.
func (i Interval) Known() bool { return !math.IsNaN(i.Low) }

// Sample is a sorted list of values.
type Sample []float64

// NewSample sorts a copy of values, leaving out the absent ones.
func NewSample(values []float64) Sample {
	present := slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	slices.Sort(present)
	return present
}

// Median is +Inf when half or more of the runs missed, and NaN for an empty sample.
func (s Sample) Median() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return s[(len(s)-1)/2]/2 + s[len(s)/2]/2
}

// Mean is NaN for an empty sample.
func (s Sample) Mean() float64 {
	sum := 0.0
	for _, v := range s {
		sum += v
	}
	return sum / float64(len(s))
}

// Range spans the whole sample.
func (s Sample) Range() Interval {
	if len(s) == 0 {
		return Unknown()
	}
	return Interval{s[0], s[len(s)-1]}
}

// Finite is the runs that neither missed nor failed.
func (s Sample) Finite() Sample {
	from, _ := slices.BinarySearch(s, -math.MaxFloat64)
	to, _ := slices.BinarySearch(s, math.Inf(1))
	return s[from:to]
}

// Finite reports whether v is neither absent nor a miss.
func Finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// MeanInterval is Student's interval of the population's mean.
func (s Sample) MeanInterval() Interval { return s.MeanIntervalOf(len(s)) }

// MeanIntervalOf is MeanInterval for values that come in groups, of which only so many are independent.
func (s Sample) MeanIntervalOf(independent int) Interval {
	mean := s.Mean()
	if independent < 2 || !Finite(mean) {
		return Unknown()
	}
	half := halfWidth(stat.StdDev(s, nil), float64(independent))
	return Interval{mean - half, mean + half}
}

// halfWidth is that of Student's interval for the mean of n values with this standard deviation.
func halfWidth(deviation, n float64) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(1-Level/2) * stat.StdErr(deviation, n)
}

// MedianInterval is the narrowest symmetric pair of order statistics that covers the population's median with
// probability 95% or more. It takes six values.
func (s Sample) MedianInterval() Interval {
	outside := sort.Search(len(s)/2, func(k int) bool { return SignTest(k, len(s)-k) > Level })
	if outside == 0 {
		return Unknown()
	}
	return Interval{s[outside-1], s[len(s)-outside]}
}

// SignTest is the exact two-sided probability of a split this uneven between equally good rivals.
func SignTest(wins, losses int) float64 {
	if wins == losses {
		return 1
	}
	coin := distuv.Binomial{N: float64(wins + losses), P: 0.5}
	return min(1, 2*coin.CDF(float64(min(wins, losses))))
}

// Wilson is the score interval of a share observed in n trials.
func Wilson(share, n float64) Interval {
	if n <= 0 {
		return Unknown()
	}
	const z2 = normalQuantile * normalQuantile
	centre := share + z2/(2*n)
	half := normalQuantile * math.Sqrt(share*(1-share)/n+z2/(4*n*n))
	return Interval{min(share, max(0, (centre-half)/(1+z2/n))), max(share, min(1, (centre+half)/(1+z2/n)))}
}

// AUCInterval is the interval of an area under the ROC curve: Wilson's, on as many trials as have Hanley and
// McNeil's variance, with both classes taken at their mean size as Newcombe advises.
func AUCInterval(auc, positives, negatives float64) Interval {
	size := (positives+negatives)/2 - 1
	return Wilson(auc, positives*negatives/(1+size*((1-auc)/(2-auc)+auc/(1+auc))))
}
