package smlp

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"

	"gonum.org/v1/gonum/stat/combin"
)

func TestJSONKeepsEverything(t *testing.T) {
	for seed := range uint64(10) {
		p := randomModel(seeded(seed), 3, 4, seed%2 == 0, 0.5, 3)
		p.disconnect(0)
		p.disconnect(1)
		p.Links[0], p.Links[1], p.Barred[0], p.Prior = Forbidden, Required, true, 0.25
		text, err := json.Marshal(p)
		var back Perceptron
		if err != nil || json.Unmarshal(text, &back) != nil || !reflect.DeepEqual(p, &back) {
			t.Fatalf("%s came back as %+v (%v)", text, back, err)
		}
	}
}

func TestDistanceIsTheLeastOverAllPairings(t *testing.T) {
	for seed := range uint64(200) {
		rng := seeded(seed)
		p, q := randomModel(rng, 1+rng.IntN(5), 6, true, 0.4, 1), randomModel(rng, 1+rng.IntN(5), 6, false, 0.4, 1)
		want, size := math.MaxInt, max(p.Units, q.Units)
		for _, pairing := range combin.Permutations(size, size) {
			sum := 0
			for unit, other := range pairing {
				sum += p.differences(unit, q, other)
			}
			want = min(want, sum)
		}
		if got := p.Distance(q); got != want {
			t.Fatalf("%v and %v: got %d, want %d", p.patterns(linkSymbols), q.patterns(linkSymbols), got, want)
		}
	}
}

func TestAlignedToUndoesAShuffleOfUnits(t *testing.T) {
	p, _ := FromLayers([][][]float64{{{1, 0, 0, 5}, {0, 2, 0, 6}, {0, 3, 4, 7}}, {{8, 9, 10, 11}}})
	shuffled, _ := FromLayers([][][]float64{{{0, 3, 4, 7}, {1, 0, 0, 5}, {0, 2, 0, 6}}, {{10, 8, 9, 11}}})
	if got := shuffled.AlignedTo(p); !reflect.DeepEqual(got, p) || !p.SameStructure(shuffled) {
		t.Errorf("got %v", got.Layers())
	}
}
