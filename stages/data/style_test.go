package data

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
)

func drawn(n int, draw func(row int) float64) []float64 {
	values := make([]float64, n)
	for row := range values {
		values[row] = draw(row)
	}
	return values
}

func TestWildValuesAreFoundAndOthersLeft(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	normal := func(int) float64 { return 50 + 10*random.NormFloat64() }
	with := func(every int, odd float64, usual func(int) float64) func(int) float64 {
		return func(row int) float64 {
			if row%every == 3 {
				return odd
			}
			return usual(row)
		}
	}
	skewed := func(int) float64 { return math.Exp(random.NormFloat64()) }
	whole := func(int) float64 { return float64(random.IntN(40) - 1) }
	for name, c := range map[string]struct {
		values      []float64
		wild, codes int
	}{
		"normal":                {drawn(1000, normal), 0, 0},
		"skewed":                {drawn(50_000, skewed), 0, 0},
		"a slip":                {drawn(1000, with(1000, 5123, normal)), 1, 0},
		"slips in a long table": {drawn(100_000, with(20_000, -31234567, normal)), 5, 0},
		"a common code":         {drawn(1000, with(5, -200, normal)), 200, 1},
		"a code of nines":       {drawn(20_000, with(10, 999, normal)), 2000, 1},
		"a far cluster":         {drawn(1000, with(20, 5123, normal)), 0, 0},
		"mostly zeros":          {drawn(1000, with(200, 7000, func(int) float64 { return 0 })), 0, 0},
		"-1 among its like":     {drawn(1000, whole), 0, 0},
		"all missing":           {drawn(30, func(int) float64 { return math.NaN() }), 0, 0},
	} {
		b, wild := TrustedBounds(c.values), 0
		for _, x := range c.values {
			if b.IsWild(x) {
				wild++
			}
		}
		if wild != c.wild || len(b.Codes) != c.codes {
			t.Errorf("%s: %d wild values within %+v", name, wild, b)
		}
	}
}

func TestPiecewiseFeaturesFollowTheirFormulas(t *testing.T) {
	f := Field{Name: "x", Type: RobustNumber, Center: 10, Spread: 2, Fill: 12, Trusted: []float64{-100, 100}, Flagged: true, Knots: []float64{-1, 0, 2}}
	xs := []float64{-90, 9, 10, 13, 40, math.NaN(), 101}
	got := Encode[float64](Fields{f}, []Column{Numbers("x", xs)})
	for row, x := range xs {
		missing := 0.0
		if !(x <= 100) {
			x, missing = 12, 1
		}
		z := (x - 10) / 2
		s := z / math.Sqrt(1+z*z/16)
		ramp := func(u, offset float64) float64 { return (min(max(u, 0), 1) - offset) * math.Sqrt2 }
		for k, want := range []float64{s, missing, ramp(s+1, 0.75), ramp(s/2, 0.25)} {
			if math.Abs(got[4*row+k]-want) > 1e-14 {
				t.Errorf("feature %d of %v is %v, not %v", k, xs[row], got[4*row+k], want)
			}
		}
	}
}

func TestAWildCellLeavesTheEncodingAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	xs := drawn(500, func(int) float64 { return random.NormFloat64() })
	spoiled := slices.Clone(xs)
	spoiled[7] = 999999
	for _, style := range []Style{Robust, Piecewise, Linear, Ordered} {
		var fields [2]Field
		for i, values := range [][]float64{xs, spoiled} {
			d, _ := New([]Column{Numbers("x", values), Numbers("y", xs)}, "y")
			fields[i] = LearnAs(d, style, new(crew.Crew)).Inputs[0]
		}
		if math.Abs(fields[0].Center-fields[1].Center) > 0.02 || math.Abs(fields[0].Spread-fields[1].Spread) > 0.02 {
			t.Errorf("%s: %+v became %+v", style, fields[0], fields[1])
		}
	}
}

func TestALookUpFindsTheCategoriesButNotARowsOwnTarget(t *testing.T) {
	const rows, categories = 6000, 1500
	for _, strength := range []float64{0, 2} {
		random := rand.New(rand.NewPCG(1, 3))
		effects := drawn(categories, func(int) float64 { return strength * random.NormFloat64() })
		labels := make([]string, rows)
		ys := drawn(rows, func(row int) float64 {
			category := random.IntN(categories)
			labels[row] = fmt.Sprint("c", category)
			return effects[category] + random.NormFloat64()
		})
		d, _ := New([]Column{Categories("town", labels), Numbers("y", ys)}, "y")
		e := LearnAs(d, Robust, new(crew.Crew))
		if e.Inputs.Width() != 2 {
			t.Fatalf("%d categories take %d features", categories, e.Inputs.Width())
		}
		_, columns := e.TrainingInputs(d.Train)
		if r := stat.Correlation(columns[0].Numbers, ys, nil); strength == 0 && math.Abs(r) > 0.06 || strength > 0 && r < 0.75 {
			t.Errorf("with effects of %g, the feature's correlation with the target is %.2f", strength, r)
		}
	}
}
