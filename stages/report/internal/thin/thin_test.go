package thin

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func byEpoch(y ...float64) Curve {
	c := Curve{X: make([]float64, len(y)), Y: y}
	for i := range y {
		c.X[i] = float64(i + 1)
	}
	return c
}

func TestKeepHoldsEachCellsExtremesAndBothEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := byEpoch(rapid.SliceOfN(rapid.Float64Range(-9, 9), 1, 300).Draw(t, "y")...)
		grid := rapid.SampledFrom([]Grid{Octaves(1), Even(300, 8)}).Draw(t, "grid")
		extremes := func(c Curve) map[int64][2]float64 {
			cells := map[int64][2]float64{}
			for i, y := range c.Y {
				e, seen := cells[grid(c.X[i])]
				if !seen {
					e = [2]float64{y, y}
				}
				cells[grid(c.X[i])] = [2]float64{min(e[0], y), max(e[1], y)}
			}
			return cells
		}
		kept := Keep(whole, grid)
		if !reflect.DeepEqual(extremes(kept), extremes(whole)) || !slices.IsSorted(kept.X) {
			t.Fatalf("lost an extreme or the order: %v", kept)
		}
		if kept.X[0] != 1 || kept.X[len(kept.X)-1] != float64(len(whole.X)) || len(kept.X) > 3*len(extremes(whole))+1 {
			t.Fatalf("lost an end or kept too much: %v", kept)
		}
	})
}

func TestKeepDropsWhatIsNotFinite(t *testing.T) {
	if got := Keep(byEpoch(math.NaN(), 2, math.Inf(1)), Octaves(5)); !reflect.DeepEqual(got, Curve{[]float64{2}, []float64{2}}) {
		t.Error(got)
	}
	if got := Keep(byEpoch(math.NaN()), Octaves(5)); len(got.X) != 0 {
		t.Error(got)
	}
}

func TestMergeHoldsAFinishedRunAtItsLastValue(t *testing.T) {
	got := Merge([]Curve{byEpoch(9, 1), byEpoch(8, 6, 4), byEpoch(7, 7, 7), {}}, Octaves(5))
	want := Band{Curve: byEpoch(8, 6, 4), Low: []float64{7, 1, 1}, High: []float64{9, 7, 7}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}

func TestOneEpochsSpikeInOneRunReachesTheBand(t *testing.T) {
	calm, spiked := byEpoch(make([]float64, 100_000)...), byEpoch(make([]float64, 100_000)...)
	spiked.Y[77_777] = 50
	grid := Octaves(5)
	band := Merge([]Curve{Keep(calm, grid), Keep(spiked, grid), Keep(calm, grid)}, grid)
	if slices.Max(band.High) != 50 || slices.Max(band.Y) != 0 || len(band.X) > 500 {
		t.Errorf("highest %v, median up to %v, %d points", slices.Max(band.High), slices.Max(band.Y), len(band.X))
	}
}

func TestSampleKeepsTheOutliers(t *testing.T) {
	got := Sample(byEpoch(1, 99, 1, 1, 1, -99, 1, 1), 4)
	if want := (Curve{[]float64{1, 2, 5, 6, 8}, []float64{1, 99, 1, -99, 1}}); !reflect.DeepEqual(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}
