package data

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// A sample is a row with three inputs and a class.
type sample struct {
	x     [3]float64
	class int
	group int
}

func fine(random *rand.Rand) sample {
	return sample{[3]float64{random.Float64(), random.Float64(), random.Float64()}, random.IntN(3), random.IntN(1e9)}
}

func coarse(random *rand.Rand) sample {
	return sample{[3]float64{float64(random.IntN(3)), float64(random.IntN(3)), float64(random.IntN(4))}, random.IntN(3), 0}
}

func draw(random *rand.Rand, count int, one func(*rand.Rand) sample) (samples []sample) {
	for range count {
		samples = append(samples, one(random))
	}
	return samples
}

// split gives the dataset of some samples, whose weights are their places.
func split(t interface{ Fatal(...any) }, samples []sample, s Split, grouped bool) *Dataset {
	columns := []Column{Numbers("a", nil), Numbers("b", nil), Numbers("c", nil)}
	var classes, groups []string
	var places []float64
	for place, one := range samples {
		for i, x := range one.x {
			columns[i].Numbers = append(columns[i].Numbers, x)
		}
		classes, groups, places = append(classes, fmt.Sprint("k", one.class)), append(groups, fmt.Sprint("g", one.group)), append(places, float64(place))
	}
	d := mustNew(t, append(columns, Categories("y", classes))...)
	d.Train.Weights = places
	if grouped {
		s.Keys = []Column{Categories("g", groups)}
		s.Groups = s.Keys[0].Codes
	}
	if err := s.Apply(d, rand.New(rand.NewPCG(5, 0))); err != nil {
		t.Fatal(err)
	}
	return d
}

// sides gives each sample 0, 1 or 2 for training, validation or test.
func sides(d *Dataset) []int {
	sides := make([]int, d.Train.Len()+d.Validation.Len()+d.Test.Len())
	for side, rows := range []Rows{d.Train, d.Validation, d.Test} {
		for _, place := range rows.Weights {
			sides[int(place)] = side
		}
	}
	return sides
}

func randomOf(t *rapid.T) *rand.Rand { return rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)) }

var splits = []Split{{Test: 0.2, Validation: 0.15}, {Test: 0.2, Folds: 5, Fold: 3}}

func TestNewRowsMoveFewOldOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random, s := randomOf(t), rapid.SampledFrom(splits).Draw(t, "split")
		sort := rapid.IntRange(0, 2).Draw(t, "sort")
		added := rapid.SampledFrom([]int{1, 50}).Draw(t, "added")
		samples := draw(random, 1000+added, []func(*rand.Rand) sample{fine, coarse, fine}[sort])
		before, after := sides(split(t, samples[:1000], s, sort == 2)), sides(split(t, samples, s, sort == 2))
		moved := 0
		for row := range before {
			if before[row] != after[row] {
				moved++
			}
		}
		// Each border between sets, of which a class has three, drifts by about the root of the rows added.
		if float64(moved) > 8+6*math.Sqrt(float64(added)) {
			t.Fatalf("%d new rows moved %d of 1,000", added, moved)
		}
	})
}

func TestTheOrderOfRowsHasNoSayInTheirSide(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples, s := draw(randomOf(t), 200, fine), rapid.SampledFrom(splits).Draw(t, "split")
		before := sides(split(t, samples, s, false))
		slices.Reverse(samples)
		slices.Reverse(before)
		if !slices.Equal(before, sides(split(t, samples, s, false))) {
			t.Fatal("reversing the rows moved some")
		}
	})
}

func TestRepeatsOfAMeasurementStayTogetherAndUsualCasesDoNot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random, s, times := randomOf(t), rapid.SampledFrom(splits).Draw(t, "split"), rapid.IntRange(2, 12).Draw(t, "times")
		const measured = 300
		samples := slices.Repeat(draw(random, measured, fine), times)
		samples = append(samples, make([]sample, len(samples)/2)...) // rows of zeros
		for i := range samples {
			samples[i].class = random.IntN(3)
		}
		got := sides(split(t, samples, s, false))
		for row := range measured * times {
			if got[row] != got[row%measured] {
				t.Fatalf("repeats of sample %d lie on two sides", row%measured)
			}
		}
		if zeros := got[measured*times:]; slices.Min(zeros) != 0 || slices.Max(zeros) != 2 {
			t.Fatal("the rows of zeros were kept together")
		}
	})
}

func TestRowsWithFewValuesAreSplitOneByOne(t *testing.T) {
	ages := func(random *rand.Rand) sample { return sample{x: [3]float64{float64(18 + random.IntN(60))}} }
	for _, one := range []func(*rand.Rand) sample{coarse, ages} {
		d := split(t, draw(rand.New(rand.NewPCG(1, 2)), 2000, one), splits[0], false)
		if d.Test.Len() != 400 || d.Validation.Len() != 300 || CountCopies(d.Test, d.Train) < 395 {
			t.Errorf("of %d test rows, %d have a copy", d.Test.Len(), CountCopies(d.Test, d.Train))
		}
	}
}

func TestManyColumnsOfFewValuesTellRepeatsFromChance(t *testing.T) {
	for name, c := range map[string]struct {
		columns, drawn, times int
		value                 func(random *rand.Rand) string
		together              bool
	}{
		"bits":      {30, 100, 3, func(r *rand.Rand) string { return fmt.Sprint(r.IntN(2)) }, true},
		"bases":     {12, 100, 3, func(r *rand.Rand) string { return string("ACGT"[r.IntN(4)]) }, true},
		"a dozen":   {3, 12, 3, func(r *rand.Rand) string { return fmt.Sprint(r.Float64()) }, true},
		"few bits":  {8, 500, 1, func(r *rand.Rand) string { return fmt.Sprint(r.IntN(2)) }, false},
		"rare bits": {40, 500, 1, func(r *rand.Rand) string { return fmt.Sprint(r.IntN(25) / 24) }, false},
		"products":  {30, 30, 40, func(r *rand.Rand) string { return fmt.Sprint(r.IntN(2)) }, false},
	} {
		random, columns := rand.New(rand.NewPCG(1, 2)), make([]Column, c.columns)
		for i := range columns {
			values := make([]string, c.drawn)
			for row := range values {
				values[row] = c.value(random)
			}
			columns[i] = Categories(fmt.Sprint("x", i), slices.Repeat(values, c.times))
		}
		d := mustNew(t, append(columns, Numbers("y", make([]float64, c.drawn*c.times)))...)
		if err := splits[0].Apply(d, random); err != nil {
			t.Fatal(err)
		}
		if copies := CountCopies(d.Test, d.Train, d.Validation); c.together && copies > 0 || !c.together && copies < d.Test.Len()/4 {
			t.Errorf("%s: %d of %d test rows have a copy", name, copies, d.Test.Len())
		}
	}
}

func TestAListOfWordsIsOnlyAlikeAnother(t *testing.T) {
	random, columns := rand.New(rand.NewPCG(1, 2)), make([]Column, 31)
	for i := range columns {
		columns[i] = Numbers(fmt.Sprint("c", i), make([]float64, 32))
		for row := range columns[i].Numbers {
			columns[i].Numbers[row] = float64(random.IntN(2))
		}
	}
	d := mustNew(t, columns...)
	if got := NewMatcher(d.Train, 1).Match(d.Traces(1)[0]); slices.Max(got) != Alike {
		t.Error(got)
	}
}

func TestATraceKnowsItsRowsAgain(t *testing.T) {
	matches := func(rows Rows, trace Trace) (counts [3]int) {
		for _, match := range NewMatcher(rows, 1).Match(trace) {
			counts[match]++
		}
		return counts
	}
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		one     func(*rand.Rand) sample
		foreign [3]int
	}{"fine": {fine, [3]int{Other: 100}}, "coarse": {coarse, [3]int{Alike: 100}}} {
		samples := draw(random, 500, c.one)
		d, whole := split(t, samples, Split{Test: 0.2}, false), split(t, samples, Split{}, false)
		trained := d.Traces(1)[0]
		other := split(t, draw(random, 100, c.one), Split{}, false)
		got := [][3]int{matches(d.Test, trained), matches(whole.Train, trained), matches(other.Train, trained)}
		if want := [][3]int{{Other: 100}, {Other: 100, Same: 400}, c.foreign}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func BenchmarkSplitAndTrace(b *testing.B) {
	random, columns := rand.New(rand.NewPCG(1, 2)), make([]Column, 20)
	for i := range columns {
		columns[i] = Numbers(fmt.Sprint(i), make([]float64, 1_000_000))
		for row := range columns[i].Numbers {
			columns[i].Numbers[row] = random.Float64()
		}
	}
	for b.Loop() {
		d := mustNew(b, columns...)
		Split{Test: 0.2, Validation: 0.2, Cores: 2}.Apply(d, random)
		NewMatcher(d.Test, 2).Match(d.Traces(1)[0])
	}
}
