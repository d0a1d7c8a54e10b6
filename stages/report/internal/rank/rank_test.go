package rank

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
)

var (
	miss     = math.Inf(1)
	epochs   = Measure{Metric: metric.Metric{Name: "x", Label: "Epochs", Goal: metric.Min, Summary: metric.Median, ToGoal: true}, Format: number.Short}
	hits     = MeasureOf(metric.Metric{Name: "x", Label: "Correct", Goal: metric.Max, Summary: metric.Share})
	accuracy = MeasureOf(metric.Metric{Name: "x", Label: "R²", Goal: metric.Max, Summary: metric.Mean})
)

func TestADifferenceOfSharesStaysWithinAHundredPoints(t *testing.T) {
	r := Ranking{Measure: hits, Standings: []Standing{{Values: []float64{1, 1, 1, 1}}, {Values: []float64{0, 0, 0, 1}}}}
	if difference, _ := r.Difference(r.Duel(r.Standings[1])); difference.Value != -0.75 || difference.Interval.Low != -1 {
		t.Errorf("%+v", difference)
	}
}

func TestAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		measure Measure
		values  [][]float64
		want    string
	}{
		"a clear lead":               {epochs, [][]float64{{50, 60, 70, 80, 90, 99}, {5, 6, 7, 8, 9, 10}}, "b; 10× lower; Clear"},
		"five pairs prove little":    {epochs, [][]float64{{1, 2, 3, 4, 5}, {2, 3, 4, 5, 6}}, "a; 25% lower; Not settled"},
		"one run each":               {epochs, [][]float64{{4}, {1}}, "b; 4× lower; Unknown"},
		"misses outweigh speed":      {epochs, [][]float64{{1, miss, miss}, {70, 80, 90}}, "b; The others missed; Not settled"},
		"all missed":                 {epochs, [][]float64{{miss}, {miss}}, "Nothing"},
		"zero errors":                {epochs, [][]float64{{0, 0}, {0, 0}}, "A tie of 2 settings; No difference; Not settled"},
		"rounding error":             {accuracy, [][]float64{{0.1, 0.2}, {0.15, 0.15}}, "A tie of 2 settings; No difference; Not settled"},
		"one model, fitted twice":    {epochs, [][]float64{{137.0400008}, {137.04}}, "A tie of 2 settings; No difference; Unknown"},
		"a hair's breadth":           {epochs, [][]float64{{0.65805}, {0.65802}}, "In effect a tie; Only 0.0046% lower; Unknown"},
		"a hair's breadth each time": {epochs, [][]float64{{2001, 2001, 2001, 2001, 2001, 2001}, {2000, 2000, 2000, 2000, 2000, 2000}}, "In effect a tie; Only 0.05% lower; Clear, but slight"},
		"half of what is left":       {accuracy, [][]float64{{0.9990}, {0.9995}}, "b; 0.05% higher; Unknown"},
		"fitting noise is no win":    {epochs, [][]float64{{1, 1, 1, 1, 1, 1}, {2, 2, 2, 2, 1.000003, 1.0000001}}, "a; 2× lower; Not settled"},
		"a lead of zero":             {epochs, [][]float64{{0, 0}, {3, 3}}, "a; 3 lower; Not settled"},
		"hit rates":                  {hits, [][]float64{{0, 0, 0, 0, 0, 0, 0, 1}, {1, 1, 1, 1, 1, 1, 1, 1}}, "b; 87.5 points higher; Clear"},
		"a failure is the worst":     {accuracy, [][]float64{{0.99, accuracy.Worst()}, {0.5, 0.5}}, "b; The others failed; Not settled"},
		"an absent value is last":    {epochs, [][]float64{{math.NaN()}, {2}, {3}}, "b; 33% lower; Unknown"},
		"a single setting":           {epochs, [][]float64{{1, 2, 3, 4, 5, 6}}, "Epochs: 3.5; 1 to 6"},
		// The runner-up loses every pair, but the third setting wins two.
		"every rival counts": {epochs, [][]float64{{5, 5, 5, 5, 5, 5}, {6, 6, 6, 6, 6, 6}, {1, 1, 9, 9, 9, 9}}, "a; 17% lower; Not settled"},
	} {
		var entrants []Entrant
		settings := make([][]*metric.Run, len(c.values))
		for i, values := range c.values {
			entrants = append(entrants, Entrant{Label: string(rune('a' + i))})
			for repeat, value := range values {
				settings[i] = append(settings[i], &metric.Run{Repeat: strconv.Itoa(repeat), Values: map[string]float64{"x": value}})
			}
		}
		standings := metric.NewStudy(slices.Concat(settings...)).Rank(c.measure.Metric, settings)
		var got []string
		for _, answer := range New(c.measure, "replicate", entrants, standings).Answers() {
			got = append(got, answer.Value)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
