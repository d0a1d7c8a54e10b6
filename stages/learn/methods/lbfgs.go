package methods

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"gonum.org/v1/gonum/optimize"
)

// LBFGS is gonum's limited-memory BFGS, with its line search (Liu and Nocedal, "On the Limited Memory BFGS Method for Large Scale
// Optimization", 1989; Moré and Thuente, "Line Search Algorithms with Guaranteed Sufficient Decrease", 1994).
var LBFGS = learn.Method{
	Name: "lbfgs", Version: 1,
	Defaults: func(learn.Shape) learn.Settings { return learn.Settings{} },
	Memory:   func(net mlp.Network) float64 { return 8 * 2 * lbfgsPairs * float64(net.Size()) },
	New:      newLBFGS,
}

const lbfgsPairs = 15

// lbfgs takes an iteration an epoch. gonum hides its history, so the points that it was made from
// are kept too: a checkpoint holds them, and showing them again rebuilds it.
type lbfgs struct {
	*problem
	weights          []float64
	score            *learn.Score[float64]
	rule             optimize.LBFGS
	points           matrix // a ring; each row is weights and then their gradient
	kept, shown      int    // points in the ring's history, and how many of them the rule has seen
	value            float64
	gradient         []float64
	direction, trial []float64
	started          bool
}

func newLBFGS(p *problem, weights []float64) optimizer {
	n := len(weights)
	return &lbfgs{
		problem: p, weights: weights, score: learn.NewScore(p, p.Add), rule: optimize.LBFGS{Store: lbfgsPairs},
		points: kernel.New[float64](lbfgsPairs+1, 2*n), gradient: make([]float64, n), direction: make([]float64, n), trial: make([]float64, n),
	}
}

func (l *lbfgs) Weights() []float64 { return l.weights }

func (l *lbfgs) Checkpoint(s *learn.State) {
	learn.Vectors(s, l.weights, l.points.Data)
	s.Ints(&l.kept)
}

func (l *lbfgs) evaluate(weights []float64) {
	kernel.Scale(l.gradient, -1, l.score.Of(weights, l.Rows))
	l.value = l.Cost(l.Take(), weights)
}

func (l *lbfgs) Epoch(learn.Controls) (converged bool, err error) {
	if l.Noisy || !l.started {
		l.evaluate(l.weights)
	}
	l.started = true
	if l.search(l.propose()) {
		return false, nil
	}
	// Down the gradient, once, before giving up.
	l.kept, l.shown = 0, 0
	l.evaluate(l.weights)
	moved := l.search(l.propose())
	if !moved {
		l.kept, l.shown, l.started = 0, 0, false
	}
	return !moved, nil
}

// propose adds the current point to the history, sets the direction and gives the first step length to try.
func (l *lbfgs) propose() (length float64) {
	copy(l.points.Row(l.kept%l.points.Rows), slices.Concat(l.weights, l.gradient))
	l.kept++
	fresh := l.shown == 0
	for l.shown = max(l.shown, l.kept-l.points.Rows); l.shown < l.kept; l.shown++ {
		point := l.points.Row(l.shown % l.points.Rows)
		at := optimize.Location{X: point[:len(l.weights)], Gradient: point[len(l.weights):]}
		if fresh {
			length, fresh = l.rule.InitDirection(&at, l.direction), false
		} else {
			length = l.rule.NextDirection(&at, l.direction)
		}
	}
	return length
}

// search moves the weights along the direction, and reports whether that lowered the objective.
func (l *lbfgs) search(length float64) bool {
	start, slope := l.value, kernel.Dot(l.gradient, l.direction)
	if !(slope < 0 && length > 0) || math.IsInf(slope, 0) {
		return false
	}
	line := optimize.MoreThuente{DecreaseFactor: 1e-4, CurvatureFactor: 0.9}
	line.Init(start, slope, length)
	for tries := 0; tries < 30 && !l.Pause(); tries++ {
		copy(l.trial, l.weights)
		kernel.AddScaled(l.trial, length, l.direction)
		l.evaluate(l.trial)
		next, further, err := line.Iterate(l.value, kernel.Dot(l.gradient, l.direction))
		if err != nil || next == optimize.MajorIteration {
			break
		}
		length = further
	}
	if !(l.value < start) {
		return false
	}
	copy(l.weights, l.trial)
	return true
}
