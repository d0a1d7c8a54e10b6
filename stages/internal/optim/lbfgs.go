package optim

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"gonum.org/v1/gonum/optimize"
)

const lbfgsPairs = 15

// lbfgs drives gonum's direction rule and line search, an iteration an epoch. gonum hides its history, so the
// points that it was made from are kept too: a checkpoint holds them, and showing them again rebuilds it.
type lbfgs struct {
	fullBatch
	rule             optimize.LBFGS
	points           kernel.Matrix[float64] // a ring; each row is weights and then their gradient
	kept, shown      int                    // points in the ring's history, and how many of them the rule has seen
	value            float64
	gradient         []float64
	direction, trial []float64
	started          bool
}

func newLBFGS(f fullBatch) *lbfgs {
	n := len(f.weights)
	return &lbfgs{fullBatch: f, rule: optimize.LBFGS{Store: lbfgsPairs}, points: kernel.New[float64](lbfgsPairs+1, 2*n),
		gradient: make([]float64, n), direction: make([]float64, n), trial: make([]float64, n)}
}

func (l *lbfgs) state() [][]byte {
	return append(l.fullBatch.state(), memoryOf(l.points.Data), memoryAt(&l.kept))
}

func (l *lbfgs) visit(shard int, b *bench[float64], block Rows[float64]) {
	l.meter.visit(shard, b, block)
	l.fullBatch.visit(shard, b, block)
}

func (l *lbfgs) evaluate(weights []float64) {
	clear(l.byShard[:])
	kernel.Scale(l.gradient, -1, l.score(weights, l))
	l.value = l.objective(l.total(), weights)
}

func (l *lbfgs) epoch(Controls) outcome {
	if l.noisy || !l.started {
		l.evaluate(l.weights)
	}
	l.started = true
	if l.search(l.propose()) {
		return outcome{}
	}
	// Down the gradient, once, before giving up.
	l.kept, l.shown = 0, 0
	l.evaluate(l.weights)
	moved := l.search(l.propose())
	if !moved {
		l.kept, l.shown, l.started = 0, 0, false
	}
	return outcome{converged: !moved}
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
	for tries := 0; tries < 30 && !l.pause(); tries++ {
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
