package smlp

import (
	"context"
	"errors"
	"slices"
	"testing"
)

var everyMove = []Move{Connect, Disconnect, AddUnit, DropUnit}

func neighbours(t *testing.T, p *Perceptron, moves []Move, allow func(Candidate) bool) *Neighbourhood {
	t.Helper()
	n, err := Neighbours(p, moves, MaxUnits, func(c Candidate) (bool, error) { return allow == nil || allow(c), nil })
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func refitted(t *testing.T, n *Neighbourhood, d *Data, cores int) []Candidate {
	t.Helper()
	candidates, err := n.Refit(t.Context(), d, RefitOptions{Penalty: AIC, Shortlist: 4, Starts: 1, Sample: 100, Cores: cores})
	if err != nil {
		t.Fatal(err)
	}
	return candidates
}

// misfitted is a fitted model whose structure is not that of its data.
func misfitted(t *testing.T, seed uint64) (*Perceptron, *Data) {
	rng := seeded(seed)
	d := sampleOf(rng, randomModel(rng, 3, 5, true, 0.5, 6), 2000)
	p := student(rng, randomModel(rng, 3, 5, true, 0.5, 1), d, 0.01)
	return maximize(t, p, d, Options{Iterations: 200}).Perceptron, d
}

func TestEachMoveAloneDoesWhatItSays(t *testing.T) {
	for seed := range uint64(5) {
		p, d := misfitted(t, seed)
		for _, move := range everyMove {
			n := neighbours(t, p, []Move{move}, nil)
			candidates := refitted(t, n, d, 1)
			if len(candidates) == 0 {
				t.Fatalf("seed %d: nothing to %s", seed, move)
			}
			for _, c := range candidates {
				q := n.Apply(c)
				if want := Measure(p, d, 1).Criterion(AIC, d) - Measure(q, d, 1).Criterion(AIC, d); c.Move != move || !near(c.Score, want, 1e-9) {
					t.Errorf("seed %d: %+v, but the move is %s and AIC falls by %v", seed, c, move, want)
				}
				more, distance := q.Connections()-p.Connections(), p.Distance(q)
				if !map[Move]bool{
					Connect:    q.Units == p.Units && more == 1 && distance == 1,
					Disconnect: q.Units == p.Units && more < 0 && distance == -more,
					AddUnit:    q.Units == p.Units+1 && distance == more,
					DropUnit:   q.Units < p.Units && distance == -more,
				}[move] {
					t.Errorf("seed %d: %s made %v of %v", seed, move, q.patterns(linkSymbols), p.patterns(linkSymbols))
				}
			}
		}
	}
}

func TestNoMoveBreaksARuleOrAVeto(t *testing.T) {
	const barred, vetoed, own = 0, 1, 2
	for seed := range uint64(8) {
		p, d := misfitted(t, seed)
		p.Barred[barred] = true
		for unit := range p.Units {
			p.disconnect(p.At(unit, barred))
			p.disconnect(p.At(unit, vetoed))
			p.Links[p.At(unit, barred)] = Forbidden
		}
		p.disconnect(p.At(1, own))
		p.Links[p.At(0, own)], p.Links[p.At(1, own)] = Required, Forbidden
		n := neighbours(t, p, everyMove, func(c Candidate) bool { return c.Feature != vetoed })
		for _, c := range refitted(t, n, d, 1) {
			q := n.Apply(c)
			sound := q.Links[q.At(0, own)] == Required && q.Links[q.At(1, own)] == Forbidden
			for unit := range q.Units {
				sound = sound && q.Links[q.At(unit, barred)] == Forbidden && q.Links[q.At(unit, vetoed)] == Absent
			}
			for at, link := range q.Links {
				sound = sound && (link.Exists() || q.Weights[at] == 0)
			}
			if !sound {
				t.Errorf("seed %d: %s gave %v", seed, c.Move, q.patterns(linkSymbols))
			}
		}
	}
}

func TestRefitDoesNotDependOnCores(t *testing.T) {
	p, d := misfitted(t, 1)
	n := neighbours(t, p, everyMove, nil)
	same := func(a, b Candidate) bool {
		return a.Score == b.Score && slices.Equal(a.Refitted.Weights, b.Refitted.Weights)
	}
	if one, four := refitted(t, n, d, 1), refitted(t, n, d, 4); !slices.EqualFunc(one, four, same) {
		t.Errorf("one core gave %v, and four %v", one, four)
	}
}

func TestRefitEndsWhenCalledOff(t *testing.T) {
	p, d := misfitted(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := neighbours(t, p, everyMove, nil).Refit(ctx, d, RefitOptions{Shortlist: 4, Starts: 1000, Sample: 100}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTiedCandidatesKeepTheirOrder(t *testing.T) {
	// Three copies of one feature, and two units that are alike.
	d := twoClasses(3, []float64{0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1}, []float64{0, 1, 0, 1}, []float64{30, 10, 10, 30})
	p := New(2, 3, true)
	p.Output()[0], p.Output()[1] = 1, 1
	for _, criterion := range []Criterion{Gradient, ScoreTest} {
		for i, c := range neighbours(t, p, everyMove, nil).Rank(d, criterion) {
			if c.Unit != i/3 || c.Feature != i%3 || !(c.Score > 0) {
				t.Errorf("place %d went to %+v", i, c)
			}
		}
	}
}
