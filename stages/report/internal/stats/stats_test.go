package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

func near(a, b float64) bool { return a == b || math.Abs(a-b) < 1e-9 }

func TestAMissCountsAsLongerThanAnyRun(t *testing.T) {
	miss := math.Inf(1)
	for _, c := range []struct {
		values  []float64
		median  float64
		reached int
	}{
		{[]float64{miss, 10, 30}, 30, 2},
		{[]float64{miss, 10, 30, 20}, 25, 3},
		{[]float64{miss, 10, miss, 20}, miss, 2},
		{[]float64{7, math.NaN()}, 7, 1},
	} {
		s := NewSample(c.values)
		if s.Median() != c.median || len(s.Finite()) != c.reached {
			t.Errorf("%v: median %v, reached %d", c.values, s.Median(), len(s.Finite()))
		}
	}
}

// The ranks are those of the usual tables of the binomial interval for a median.
func TestMedianIntervalRanks(t *testing.T) {
	for n, want := range map[int]Interval{6: {1, 6}, 10: {2, 9}, 20: {6, 15}, 100: {40, 61}} {
		s := make(Sample, n)
		for i := range s {
			s[i] = float64(i + 1)
		}
		if got := s.MedianInterval(); got != want {
			t.Errorf("n = %d: %v, want %v", n, got, want)
		}
	}
	if (Sample{1, 2, 3, 4, 5}).MedianInterval().Known() {
		t.Error("five values cannot give a 95% interval")
	}
}

func TestPairCountsMissesAndSkipsAbsentRuns(t *testing.T) {
	miss := math.Inf(1)
	p := Pair([]float64{1, 5, miss, 2, math.NaN(), 4}, []float64{3, 4, miss, miss, 1, 4})
	if p.Higher != 2 || p.Lower != 1 || p.Ties != 2 || p.Differences.Median() != 1 {
		t.Errorf("%+v", p)
	}
}

func TestSignTestIsTheBinomialTail(t *testing.T) {
	for _, c := range []struct {
		wins, losses int
		want         float64
	}{{10, 0, 2.0 / 1024}, {1, 9, 22.0 / 1024}, {3, 2, 1}, {0, 0, 1}} {
		if got := SignTest(c.wins, c.losses); !near(got, c.want) {
			t.Errorf("%d to %d: %v, want %v", c.wins, c.losses, got, c.want)
		}
	}
}

// The figures are from Newcombe, "Two-sided confidence intervals for the single proportion", method 3.
func TestWilsonAgainstPublishedIntervals(t *testing.T) {
	for _, c := range []struct{ hits, n, low, high float64 }{
		{81, 263, 0.2553, 0.3662}, {15, 148, 0.0624, 0.1605}, {0, 20, 0, 0.1611}, {1, 29, 0.0061, 0.1718},
	} {
		got := Wilson(c.hits/c.n, c.n)
		if math.Abs(got.Low-c.low) > 1e-4 || math.Abs(got.High-c.high) > 1e-4 {
			t.Errorf("%v of %v: %v", c.hits, c.n, got)
		}
	}
}

func TestAUCIntervalCovers(t *testing.T) {
	const trials, shift = 1000, 1.5
	truth := distuv.UnitNormal.CDF(shift / math.Sqrt2)
	random := rand.New(rand.NewPCG(1, 2))
	for _, positives := range []int{5, 40} {
		covered := 0
		for range trials {
			scores, ordered := make([]float64, 100), 0.0
			for i := range scores {
				scores[i] = random.NormFloat64()
			}
			for _, positive := range scores[:positives] {
				for _, negative := range scores[positives:] {
					if positive+shift > negative {
						ordered++
					}
				}
			}
			p, n := float64(positives), float64(len(scores)-positives)
			if i := AUCInterval(ordered/(p*n), p, n); i.Low <= truth && truth <= i.High {
				covered++
			}
		}
		if covered < 0.93*trials || covered == trials {
			t.Errorf("with %d positives, %d of %d intervals cover", positives, covered, trials)
		}
	}
}

// Student's quantile for 4 degrees of freedom is 2.776, and these values have a standard error of √0.5.
func TestMeanInterval(t *testing.T) {
	got, half := Sample{1, 2, 3, 4, 5}.MeanInterval(), 2.776445105*math.Sqrt(0.5)
	if !near(got.Low, 3-half) || !near(got.High, 3+half) {
		t.Error(got)
	}
}

// These differences have the mean 3 and the variance 2.5, so t is 3/√(2.5 × (1/5 + 1/4)) = 2√2, on 4 degrees of freedom.
func TestFoldTest(t *testing.T) {
	if got := Pair(make([]float64, 5), []float64{1, 2, 3, 4, 5}).FoldTest(5); math.Abs(got-0.04742) > 1e-5 {
		t.Error(got)
	}
}
