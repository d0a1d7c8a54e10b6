package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// randomTrees draws thresholds from among the features' values, so that rows lie right on them.
func randomTrees(r *rand.Rand, x Matrix[float64], trees, depth, sums int) (features []int32, thresholds []float64, leaves []float32) {
	for range trees * depth {
		feature := r.IntN(x.Cols)
		features, thresholds = append(features, int32(feature)), append(thresholds, x.Row(r.IntN(x.Rows))[feature])
	}
	for range trees * sums << depth {
		leaves = append(leaves, float32(r.NormFloat64()))
	}
	return features, thresholds, leaves
}

func TestAForestSumsTheLeavesThatItsQuestionsLeadTo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		x, trees, depth, base := random[float64](r, 1+r.IntN(300), 1+r.IntN(4)), 1+r.IntN(300), 1+r.IntN(8), []float64{0.1, -2, 3}[:1+r.IntN(3)]
		features, thresholds, leaves := randomTrees(r, x, trees, depth, len(base))
		x.Row(r.IntN(x.Rows))[0] = math.Inf(r.IntN(2) - 1)
		forest := NewForest(depth, features, thresholds, base, leaves)
		got := sameBits(t, func() []float64 {
			sums := New[float64](x.Rows, len(base))
			var rows BinnedRows
			forest.Bin(&rows, x, 0, x.Cols)
			forest.Sum(sums, &rows)
			return sums.Data
		})
		for row := range x.Rows {
			want := slices.Clone(base)
			for tree := range trees {
				leaf := tree << depth
				for q := range depth {
					if x.Row(row)[features[tree*depth+q]] > thresholds[tree*depth+q] {
						leaf += 1 << q
					}
				}
				for k := range want {
					want[k] += float64(leaves[leaf*len(base)+k])
				}
			}
			if sums := got[row*len(base):][:len(base)]; !slices.Equal(sums, want) {
				t.Fatalf("row %d has the sums %v, and not %v", row, sums, want)
			}
		}
	})
}

func TestPolylinesPassThroughTheirKnots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		knots := New[float64](1+r.IntN(MostKnots), 1).Data
		for i := range knots {
			knots[i] = r.NormFloat64()
		}
		slices.Sort(knots)
		values, x := random[float64](r, len(knots), 1+r.IntN(40)), random[float64](r, 1+r.IntN(40), 2)
		x.Row(0)[1] = knots[r.IntN(len(knots))]
		start, polylines := random[float64](r, x.Rows, values.Cols), NewPolylines(knots, values)
		got := start
		got.Data = sameBits(t, func() []float64 {
			got.Data = slices.Clone(start.Data)
			polylines.AddTo(got, x, 1, make([]uint8, x.Rows))
			return got.Data
		})
		for row := range x.Rows {
			for col := range values.Cols {
				want := start.Row(row)[col] + values.Row(0)[col]
				for i := 1; i < len(knots); i++ {
					risen := min(max((x.Row(row)[1]-knots[i-1])/(knots[i]-knots[i-1]), 0), 1)
					want += risen * (values.Row(i)[col] - values.Row(i - 1)[col])
				}
				if math.Abs(got.Row(row)[col]-want) > 1e-12 {
					t.Fatalf("row %d has %v in column %d, and not %v", row, got.Row(row)[col], col, want)
				}
			}
		}
	})
}

func TestAHistogramGivesTheGainOfEachCut(t *testing.T) {
	h := new(Histogram)
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		rows, level, merge, most := r.IntN([]int{40, 1200}[r.IntN(2)]), r.IntN(8), r.IntN(5), 16+r.IntN(240)
		offset, bins, leaves, moments := r.IntN(1<<merge), make([]uint8, rows), make([]uint8, rows), make([]Moment, rows)
		for row := range rows {
			bins[row], leaves[row], moments[row] = uint8(r.IntN(most+1)), uint8(r.IntN(1<<level)), (r.Int64N(2000)-1000)<<32+r.Int64N(1000)
		}
		count := (most+offset)>>merge + 1
		got := sameBits(t, func() []float32 {
			h.Fill(moments, bins, leaves, level, offset, merge, count)
			return slices.Clone(h.Gains(30))
		})
		for cut := range count - 1 {
			var sides [2 << 7]struct{ slope, curvature float64 }
			for row, m := range moments {
				side := &sides[2*int(leaves[row])+int(choose((int(bins[row])+offset)>>merge > cut, 1.0, 0))]
				side.slope, side.curvature = side.slope+float64(m>>32), side.curvature+float64(uint32(m))
			}
			want := 0.0
			for _, side := range sides {
				want += side.slope * side.slope / (side.curvature + 30)
			}
			if math.Abs(float64(got[cut])-want) > 1e-5*want {
				t.Fatalf("the cut after bin %d gains %v, and not %v", cut, got[cut], want)
			}
		}
	})
}

func TestAQuestionPartsEveryPairOfBins(t *testing.T) {
	defer func(set instructionSet) { active = set }(active)
	bins := RowBytes(256)
	for bin := range bins {
		bins[bin] = uint8(bin)
	}
	for _, active = range supported() {
		for cut := range bins {
			leaves, level := slices.Repeat([]uint8{1}, len(bins)), 1+cut%7
			Ask(leaves, bins, uint8(cut), level)
			for bin, leaf := range leaves {
				if leaf != 1+uint8(choose(bin > cut, 1.0, 0))<<level {
					t.Fatalf("on %s, bin %d asked about %d at level %d goes to leaf %d", active.name, bin, cut, level, leaf)
				}
			}
		}
	}
}

func TestMomentsHoldBothParts(t *testing.T) {
	defer func(set instructionSet) { active = set }(active)
	parts := random[float32](rand.New(rand.NewPCG(1, 2)), 2, 45)
	for _, active = range supported() {
		got := make([]Moment, parts.Cols)
		Moments(got, parts.Row(0), parts.Row(1), 1000, 70)
		for i, m := range got {
			if int32(m>>32) != int32(1000*parts.Row(0)[i]) || int32(m) != max(int32(70*parts.Row(1)[i]), 0) {
				t.Fatalf("on %s, %v and %v become %x", active.name, parts.Row(0)[i], parts.Row(1)[i], m)
			}
		}
	}
}

func BenchmarkForest(b *testing.B) {
	const rows, trees = 512, 500
	defer func(set instructionSet) { active = set }(active)
	r := rand.New(rand.NewPCG(1, 2))
	x, sums := random[float64](r, rows, 20), New[float64](rows, 1)
	for _, depth := range []int{6, 8} {
		features, thresholds, leaves := randomTrees(r, x.RowRange(0, 100), trees, depth, 1)
		forest := NewForest(depth, features, thresholds, []float64{0}, leaves)
		for _, active = range supported() {
			b.Run(fmt.Sprint(active.name, "/depth=", depth), func(b *testing.B) {
				var binned BinnedRows
				for b.Loop() {
					forest.Bin(&binned, x, 0, x.Cols)
					forest.Sum(sums, &binned)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows*trees), "ns/leaf")
			})
		}
	}
}
