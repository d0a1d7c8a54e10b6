package data

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"
)

func mustNew(t interface{ Fatal(...any) }, columns ...Column) *Dataset {
	d, err := New(columns, columns[len(columns)-1].Name)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestNumbersAreStandardisedAtAnyScale(t *testing.T) {
	values := []float64{3, 1, 4, 1, 5, 9, 2, 6, 5}
	mean, deviation := stat.PopMeanStdDev(values, nil)
	for _, scale := range []float64{1, 1e-12, 1e-200, 1e200} {
		scaled := floats.ScaleTo(make([]float64, len(values)), scale, values)
		d := mustNew(t, Numbers("x", scaled), Numbers("constant", slices.Repeat([]float64{0.1 * scale}, len(values))), Numbers("y", values))
		features := Encode[float64](Learn(d).Inputs, d.Train.Inputs)
		for row, x := range values {
			if want := (x - mean) / deviation; math.Abs(features[2*row]-want) > 1e-14 || features[2*row+1] != 0 {
				t.Errorf("at scale %g, row %d became %v, not %v and 0", scale, row, features[2*row:][:2], want)
			}
		}
	}
}

func TestEachColumnIsEncodedAsItWouldBeAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		rows, columns := 1+r.IntN(2*tileRows+20), make([]Column, 1+r.IntN(3*tileFeatures))
		for i := range columns {
			values := make([]float64, rows)
			for row := range values {
				if values[row] = float64(r.IntN(3)); r.IntN(20) == 0 {
					values[row] = math.NaN()
				}
			}
			if columns[i] = Numbers(fmt.Sprint(i), values); r.IntN(12) == 0 {
				columns[i] = columns[i].AsCategories()
			}
		}
		fields := Learn(mustNew(t, append(columns, Numbers("y", make([]float64, rows)))...)).Inputs
		features, width, at := Encode[float32](fields, columns), fields.Width(), 0
		for i, f := range fields {
			want := Encode[float32](fields[i:i+1], columns[i:i+1])
			for row, x := range columns[i].Numbers {
				if math.IsNaN(x) {
					x = f.Fill
				}
				want[row] = float32((x - f.Center) * f.Factor())
			}
			for row := range rows {
				if got, want := features[row*width+at:][:f.Width()], want[row*f.Width():][:f.Width()]; !slices.Equal(got, want) {
					t.Fatalf("row %d of column %d became %v, not %v", row, i, got, want)
				}
			}
			at += f.Width()
		}
	})
}

func TestGapsGetTheTrainingMeans(t *testing.T) {
	nan := math.NaN()
	d := mustNew(t, Numbers("x", []float64{1, 3, nan, 2}), Categories("pair", []string{"no", "no", "no", "yes"}),
		Categories("tint", []string{"red", "", "1", "red"}), Numbers("y", []float64{1, 2, 3, 4}))
	d.Scale = false
	fields := Learn(d).Inputs
	columns, err := fields.Bind([]Column{
		Categories("tint", []string{"blue", "", "1.0"}), Categories("pair", []string{"", "maybe", "Yes."}), Numbers("x", []float64{nan, 7, 8})})
	if err != nil {
		t.Fatal(err)
	}
	want := []float64{ // x, pair=yes, tint=1, tint=red, tint missing
		2, 0.25, 0.25, 0.5, 0.25,
		7, 0.25, 0, 0, 1,
		8, 1, 1, 0, 0,
	}
	if got := Encode[float64](fields, columns); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if gap := fields[1].Gap(columns[1]); gap != (Gap{Missing: 1, Unseen: 1, Example: "maybe"}) {
		t.Errorf("counted %+v", gap)
	}
}

func TestRowOrderHasNoSayInClassOrder(t *testing.T) {
	want := []string{"2", "10", "B", "a"}
	rapid.Check(t, func(t *rapid.T) {
		if got := Categories("y", rapid.Permutation(want).Draw(t, "rows")).Labels; !slices.Equal(got, want) {
			t.Fatal(got)
		}
	})
}

func TestDatasetSurvivesItsBinaryForm(t *testing.T) {
	d := mustNew(t, Numbers("x", slices.Repeat([]float64{1.5, -2}, 100)), Categories("y", slices.Repeat([]string{"a", "b"}, 100)))
	d.Noise, d.Source, d.Train.Weights = Noise{BitErrorRate: 0.1, Flip: "both"}, Source{Unnamed: 3, Missing: []string{"-9"}, LogTargets: []string{"absent"}}, d.Train.Inputs[0].Numbers
	var raw bytes.Buffer
	d.WriteTo(&raw)
	if back, err := Unmarshal(raw.Bytes()); err != nil || !reflect.DeepEqual(back, d) {
		t.Errorf("got %+v, %v", back, err)
	}
	for size := 0; size < raw.Len(); size += 7 {
		if _, err := Unmarshal(raw.Bytes()[:size]); err == nil {
			t.Fatalf("the first %d bytes passed as a dataset", size)
		}
	}
}

func TestCopiesFlipOnlyBinaryColumnsAtTheRate(t *testing.T) {
	const copies, rate = 2000, 0.1
	d := mustNew(t, Numbers("bit", []float64{-1, 1, 1}), Numbers("x", []float64{1, 2, 3}), Categories("y", []string{"a", "b", "b"}))
	clean := d.Train.Columns()
	if err := (Noise{rate, "inputs", copies}).Apply(d, rand.New(rand.NewPCG(1, 2))); err != nil {
		t.Fatal(err)
	}
	for i, c := range d.Train.Columns() {
		flips := 0.0
		for row := range c.Len() {
			if c.Text(row) != clean[i].Text(row/copies) {
				flips++
			}
		}
		if want := []float64{rate, 0, 0}[i]; math.Abs(flips/(3*copies)-want) > want/5 { // five standard deviations
			t.Errorf("%s has %v flips in %d rows", c.Name, flips, c.Len())
		}
	}
}

// numbered makes rows that carry their own numbers, and splits them.
func numbered(t interface{ Fatal(...any) }, classes []int, s Split, seed uint64) (sets [3][]int, err error) {
	ids, labels := make([]float64, len(classes)), make([]string, len(classes))
	for row, class := range classes {
		ids[row], labels[row] = float64(row), fmt.Sprint(class)
	}
	d := mustNew(t, Numbers("id", ids), Categories("y", labels))
	err = s.Apply(d, rand.New(rand.NewPCG(seed, 0)))
	for i, rows := range []Rows{d.Train, d.Validation, d.Test} {
		for row := range rows.Len() {
			id := int(rows.Inputs[0].Numbers[row])
			if sets[i] = append(sets[i], id); rows.Targets[0].Text(row) != labels[id] {
				t.Fatal("row", id, "lost its target")
			}
		}
	}
	return sets, err
}

func count(rows, keys []int, key int) (n int) {
	for _, row := range rows {
		if keys[row] == key {
			n++
		}
	}
	return n
}

func TestRandomSplitsAreStratifiedAndKeepRareClassesInTraining(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		classes := append(rapid.SliceOfN(rapid.IntRange(0, 2), 40, 200).Draw(t, "classes"), 7, 8, 8)
		seed := rapid.Uint64().Draw(t, "seed")
		sets, err := numbered(t, classes, Split{Validation: 0.3, Test: 0.2}, seed)
		all := slices.Sorted(slices.Values(slices.Concat(sets[:]...)))
		if err != nil || len(all) != len(classes) || len(slices.Compact(all)) != len(classes) {
			t.Fatal(sets, err)
		}
		for _, class := range classes {
			share := 0.2 * float64(count(all, classes, class))
			if count(sets[0], classes, class) == 0 || math.Abs(float64(count(sets[2], classes, class))-share) > 2 {
				t.Fatalf("class %d is split as %v", class, sets)
			}
		}
		var validated []int
		for fold := 1; fold <= 4; fold++ {
			folded, err := numbered(t, classes, Split{Test: 0.2, Folds: 4, Fold: fold}, seed)
			if err != nil || !slices.Equal(folded[2], sets[2]) || count(folded[0], classes, 7) != 1 {
				t.Fatal("the test rows moved, or a class left training", err)
			}
			validated = append(validated, folded[1]...)
		}
		rest := slices.Concat(sets[0], sets[1])
		for _, row := range rest {
			if want := min(1, count(rest, classes, classes[row])-1); count(validated, all, row) != want {
				t.Fatalf("row %d is not validated on %d times", row, want)
			}
		}
	})
}

func TestGroupsAndTimesStayApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(rapid.IntRange(0, 30), 0, 100).Draw(t, "keys")
		for key := range 200 {
			keys = append(keys, key%31)
		}
		s := Split{Test: 0.2, Validation: 0.2}
		if rapid.Bool().Draw(t, "folds") {
			s.Validation, s.Folds, s.Fold = 0, 3, rapid.IntRange(1, 3).Draw(t, "fold")
		}
		inTime := rapid.Bool().Draw(t, "in time")
		for _, key := range keys {
			if inTime {
				s.Times = append(s.Times, float64(key))
			} else {
				s.Groups = append(s.Groups, int32(key))
			}
		}
		sets, err := numbered(t, make([]int, len(keys)), s, rapid.Uint64().Draw(t, "seed"))
		if share := float64(len(sets[2])) / float64(len(keys)); err != nil || share < 0.1 || share > 0.3 || len(sets[1]) == 0 {
			t.Fatal(sets, err)
		}
		for _, pair := range [][2]int{{0, 1}, {1, 2}, {0, 2}} {
			for _, a := range sets[pair[0]] {
				for _, b := range sets[pair[1]] {
					if keys[a] == keys[b] || inTime && keys[a] > keys[b] {
						t.Fatalf("sets %v have the keys %d and %d", pair, keys[a], keys[b])
					}
				}
			}
		}
		if total := len(slices.Concat(sets[:]...)); total != len(keys) && (!inTime || s.Fold == s.Folds) {
			t.Fatalf("%d of %d rows are left", total, len(keys))
		}
	})
}

func TestTooFewRowsAreRefused(t *testing.T) {
	for _, s := range []Split{{Test: 0.5}, {Folds: 2, Fold: 1}, {Test: 0.5, Groups: []int32{0, 0}}, {Test: 0.5, Times: []float64{1, 1}}} {
		if _, err := numbered(t, []int{0, 1}, s, 1); err == nil {
			t.Errorf("%+v split two rows of two classes", s)
		}
	}
}
