package optim

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/internal/kernel"
	"github.com/ngpipe/ngpipe/stages/internal/mlp"
)

// bases take each layer's score G to Aᵀ·G·D, where the columns of A and D are the eigenvectors of the second
// moments of the layer's inputs and deltas. There the Fisher matrix is nearly diagonal, as Adam assumes it to be.
type bases[T kernel.Float] struct {
	*minibatch[T]
	sides    []*basis[T] // for each layer, that of its inputs and that of its deltas
	renewals []*basis[T] // the same, in the order that shares their work evenly
	next     int         // the step that renews them

	half, back                                 []T // Gᵀ·D, and Adam's step times Dᵀ
	renewJob, carryJob, rightJob, turnJob, end crew.Job
}

func newBases[T kernel.Float](m *minibatch[T]) *bases[T] {
	e := &bases[T]{minibatch: m, next: 1, half: make([]T, len(m.weights)), back: make([]T, len(m.weights))}
	for _, l := range m.net {
		e.sides = append(e.sides, newBasis[T](l.Fan(), len(m.scores)), newBasis[T](l.Units, len(m.scores)))
	}
	e.renewals = e.sides
	e.renewJob, e.carryJob, e.rightJob, e.turnJob, e.end = e.renew, e.carry, e.turnRight, e.turnLeft, e.turnBack
	return e
}

func (e *bases[T]) state() [][]byte {
	state := [][]byte{memoryAt(&e.next)}
	for _, side := range e.sides {
		state = append(state, side.state()...)
	}
	return state
}

func (e *bases[T]) of(layer int) (inputs, deltas *basis[T]) {
	return e.sides[2*layer], e.sides[2*layer+1]
}

// observe takes the moments of a shard's rows, in the steps that renew the bases.
func (e *bases[T]) observe(shard int, b *bench[T]) {
	if e.clock.steps != e.next {
		return
	}
	for layer := range e.net {
		inputs, deltas := e.of(layer)
		if moments, ok := inputs.fresh(shard); ok {
			b.AddInputMoments(moments, layer)
		}
		if moments, ok := deltas.fresh(shard); ok {
			kernel.GramAdd(moments, b.Deltas(layer), 0, moments.Rows)
		}
	}
}

func (e *bases[T]) precondition() {
	groups := len(e.scores)
	if steps := e.clock.steps; steps == e.next {
		e.do(len(e.renewals), e.renewJob)
		if steps > 1 {
			e.do(2*len(e.net), e.carryJob)
		}
		e.next += min(int(tune("gap0", 2))+int(float64(steps)*tune("gapf", 0.25)), int(tune("gap", 20)))
	}
	e.do(groups, e.rightJob)
	e.do(groups, e.turnJob)
	e.do(groups, e.end)
}

func (e *bases[T]) renew(_, task int) { e.renewals[task].renew(e.clock.steps == 1) }

// carry takes one of a layer's moments from the old bases to the new ones. The second is a variance, and goes by the squared cosines.
func (e *bases[T]) carry(worker, task int) {
	layer, squared := task%len(e.net), task >= len(e.net)
	inputs, deltas := e.of(layer)
	moment, left, right := mlp.Part(e.net, e.first, layer), inputs.cosines, deltas.cosines
	if squared {
		moment, left, right = mlp.Part(e.net, e.second, layer), inputs.squares, deltas.squares
	}
	between := &e.benches[worker].scratch
	between.Resize(moment.Rows, moment.Cols)
	turn(*between, moment, right)
	turnRows(moment, left, *between, band{bottom: moment.Rows})
}

// turn sets dst to m·by. A matrix without rows stands for the identity, here and in turnRows.
func turn[T kernel.Float](dst, m, by kernel.Matrix[T]) {
	if by.Rows == 0 {
		copy(dst.Data, m.Data)
	} else {
		kernel.Mul(dst, m, by)
	}
}

// turnRows sets dst to a band of byᵀ·m.
func turnRows[T kernel.Float](dst, by, m kernel.Matrix[T], b band) {
	if by.Rows == 0 {
		copy(dst.Data, m.RowRange(b.top, b.bottom).Data)
	} else {
		kernel.MulT(dst, by.Block(0, by.Rows, b.top, b.bottom), m)
	}
}

func (e *bases[T]) turnRight(_, group int) {
	for layer := range e.net {
		b := e.inGroup(layer, group)
		_, deltas := e.of(layer)
		turn(e.part(e.half, b), e.score(b), deltas.vectors)
	}
}

func (e *bases[T]) turnLeft(worker, group int) {
	score := &e.benches[worker].scratch
	for layer, l := range e.net {
		b := e.inGroup(layer, group)
		inputs, deltas := e.of(layer)
		score.Resize(b.bottom-b.top, l.Units)
		turnRows(*score, inputs.vectors, mlp.Part(e.net, e.half, layer), b)
		e.normalise(*score, b, T(leastSecond+float64(e.now.Damping*inputs.level*deltas.level/float64(len(e.batch)))))
		turn(e.part(e.back, b), *score, deltas.inverse)
	}
}

func (e *bases[T]) turnBack(worker, group int) {
	move := &e.benches[worker].scratch
	for layer, l := range e.net {
		b := e.inGroup(layer, group)
		inputs, _ := e.of(layer)
		move.Resize(b.bottom-b.top, l.Units)
		turnRows(*move, inputs.inverse, mlp.Part(e.net, e.back, layer), b)
		rate := e.now.Rate * math.Pow(32/float64(l.Fan()), tune("fanp", 0))
		if layer == len(e.net)-1 {
			rate *= tune("outr", 1)
		}
		if layer == 0 {
			rate *= tune("inr", 1)
		}
		e.move(b, *move, rate)
	}
}
