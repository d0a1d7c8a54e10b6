package assess

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

func TestRanksFollowTheirDefinitions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		classes := append(rapid.SliceOfN(rapid.Int32Range(-1, 2), 0, 40).Draw(t, "classes"), 0, 1)
		scores, weights := make([]float64, len(classes)), make([]float64, len(classes))
		for row := range classes {
			scores[row], weights[row] = float64(rapid.IntRange(0, 8).Draw(t, "score"))/8, float64(rapid.IntRange(1, 3).Draw(t, "weight"))
		}
		// The AUC is the chance that a positive row outscores a negative one, and the average precision the mean, over
		// the positive rows, of the share of positives among those that score as high.
		var ordered, pairs, precisions, positives float64
		for a := range classes {
			if classes[a] != 0 {
				continue
			}
			var hits, called float64
			for b := range classes {
				if scores[b] >= scores[a] {
					called += weights[b]
				}
				if classes[b] == 0 && scores[b] >= scores[a] {
					hits += weights[b]
				}
				if classes[b] != 0 {
					pairs += weights[a] * weights[b]
					ordered += weights[a] * weights[b] * (0.5 + 4*max(-0.125, min(0.125, scores[a]-scores[b])))
				}
			}
			precisions, positives = precisions+weights[a]*hits/called, positives+weights[a]
		}
		trial := model.Trial{Classes: classes, Rows: data.Rows{Weights: weights}}
		trial.Probabilities = []data.Column{data.Numbers("", scores)}
		auc, precision, _ := ranks(trial, 0)
		if math.Abs(auc-ordered/pairs) > 1e-12 || math.Abs(precision-precisions/positives) > 1e-12 {
			t.Fatalf("got %v and %v, want %v and %v", auc, precision, ordered/pairs, precisions/positives)
		}
	})
}

func TestTheRMSEsIntervalHoldsUnderHeavyTails(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	normal := random.NormFloat64
	student := func() float64 {
		return normal() / math.Sqrt((math.Pow(normal(), 2)+math.Pow(normal(), 2)+math.Pow(normal(), 2))/3)
	}
	for name, c := range map[string]struct {
		draw     func() float64
		variance float64
	}{
		"normal":     {normal, 1},
		"t(3)":       {student, 3},
		"log-normal": {func() float64 { return math.Exp(normal()) - math.Sqrt(math.E) }, math.E * (math.E - 1)},
	} {
		for _, rows := range []int{leastIntervalRows, 100, 400} {
			const trials = 1500
			covered, widths := 0.0, []float64{}
			for range trials {
				squares := make([]float64, rows)
				for row := range squares {
					squares[row] = math.Pow(c.draw(), 2)
				}
				low, high, _ := rmseInterval(math.Sqrt(mean(squares)), squares)
				if low*low <= c.variance && c.variance <= high*high {
					covered++
				}
				widths = append(widths, high/low)
			}
			slices.Sort(widths)
			t.Logf("%s, %d rows: %.1f%% cover; the ends differ by a factor of %.2f", name, rows, 100*covered/trials, widths[trials/2])
			if covered < 0.9*trials || name == "normal" && rows == 400 && widths[trials/2] > 1.25 {
				t.Fail()
			}
		}
	}
	if _, _, known := rmseInterval(1, slices.Repeat([]float64{1}, leastIntervalRows-1)); known {
		t.Error("too few rows gave an interval")
	}
}
