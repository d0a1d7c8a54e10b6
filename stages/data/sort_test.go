package data

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// columnSorts are ways in which numbers are spread, each hard for another part of the sort.
var columnSorts = map[string]func(*rand.Rand) float64{
	"normal":     (*rand.Rand).NormFloat64,
	"few":        func(r *rand.Rand) float64 { return float64(r.IntN(5) - 2) },
	"timestamps": func(r *rand.Rand) float64 { return 1.7e9 + float64(r.IntN(3000)) },
	"below zero": func(r *rand.Rand) float64 { return -1 - r.Float64()/1e6 },
	"any size":   func(r *rand.Rand) float64 { return math.Ldexp(r.NormFloat64(), r.IntN(2200)-1100) },
}

func TestSortNumbersAgreesWithTheLibrary(t *testing.T) {
	for name, draw := range columnSorts {
		for _, n := range []int{0, 1, leastRadixSort - 1, leastRadixSort, 5000} {
			random, got := rand.New(rand.NewPCG(1, uint64(n))), make([]float64, n)
			for i := range got {
				got[i] = draw(random)
			}
			want := slices.Sorted(slices.Values(got))
			SortNumbers(got)
			if !slices.Equal(got, want) {
				t.Errorf("%d %s numbers are out of order", n, name)
			}
		}
	}
}

func BenchmarkSortNumbers(b *testing.B) {
	random, columns := rand.New(rand.NewPCG(1, 2)), make([]float64, 64*4096)
	for i := range columns {
		columns[i] = random.NormFloat64()
	}
	for name, sort := range map[string]func([]float64){"radix": SortNumbers, "library": slices.Sort[[]float64]} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				sort(slices.Clone(columns[i%64*4096:][:4096]))
			}
		})
	}
}
