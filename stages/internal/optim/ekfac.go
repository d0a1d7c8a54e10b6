package optim

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/internal/kernel"
	"github.com/ngpipe/ngpipe/stages/internal/mlp"
)

// bases take each layer's score G to Aᵀ·G·D, where the columns of A and D are the eigenvectors of the second
// moments of the layer's inputs and deltas. There the Fisher matrix is nearly diagonal, as Adam assumes it to be.
type bases[T kernel.Float] struct {
	*minibatch[T]
	layers []layerBases[T]
	all    []*basis[T]
	next   int // the step that renews them

	stiffness                                     []T // of the prior on each weight
	half, turned, back                            []T // G·D, Aᵀ·G·D, and Adam's step times Dᵀ
	renewJob, carryJob, rightJob, leftJob, endJob crew.Job
}

type layerBases[T kernel.Float] struct {
	inputs, deltas   side[T]
	half, back, ones kernel.Matrix[T]
	pace             float64 // its share of the learning rate
}

func newBases[T kernel.Float](m *minibatch[T]) *bases[T] {
	n := len(m.weights)
	e := &bases[T]{minibatch: m, next: 1, stiffness: make([]T, n), half: make([]T, n), turned: make([]T, n), back: make([]T, n)}
	for i, l := range m.net {
		inputs, deltas := newSide[T](l.Fan(), len(m.scores)), newSide[T](l.Units, len(m.scores))
		pace := math.Sqrt(32 / float64(l.Fan())) // so that a step changes each layer's sums alike
		if i == len(m.net)-1 {
			pace *= 0.75
		}
		e.all = slices.Concat(e.all, inputs, deltas)
		e.layers = append(e.layers, layerBases[T]{inputs, deltas, mlp.Part(m.net, e.half, i), mlp.Part(m.net, e.back, i), kernel.View(1, l.Units, slices.Repeat([]T{1}, l.Units)), pace})
	}
	e.renewJob, e.carryJob, e.rightJob, e.leftJob, e.endJob = e.renew, e.carry, e.turnRight, e.turnLeft, e.turnBack
	return e
}

func (e *bases[T]) state() [][]byte {
	state := [][]byte{memoryAt(&e.next), memoryOf(e.stiffness)}
	for _, b := range e.all {
		state = append(state, b.state()...)
	}
	return state
}

// observe takes the moments of a shard's rows, in the steps that renew the bases.
func (e *bases[T]) observe(shard int, b *bench[T]) {
	if e.clock.steps != e.next {
		return
	}
	for i, l := range e.layers {
		for _, block := range l.inputs {
			b.AddInputMoments(block.fresh(shard), i, block.from)
		}
		for _, block := range l.deltas {
			deltas := b.Deltas(i)
			kernel.GramAdd(block.fresh(shard), deltas.Block(0, deltas.Rows, block.from, block.to), 0, block.to-block.from)
		}
	}
}

func (e *bases[T]) update() {
	if steps := e.clock.steps; steps == e.next {
		e.do(len(e.all), e.renewJob)
		e.weigh()
		if steps > 1 {
			e.do(2*len(e.net), e.carryJob)
		}
		e.next += min(3+steps, 30)
	}
	e.do(len(e.groups), e.rightJob)
	e.do(len(e.groups), e.leftJob)
	e.do(len(e.groups), e.endJob)
}

// weigh sets the stiffness of the prior on each input's weights, in inverse proportion to their mean square
// (and their layer's). The prior thus leaves alone what the data has made large, and silences useless inputs.
func (e *bases[T]) weigh() {
	for i, l := range e.net {
		weights, stiffness := mlp.Part(e.net, e.average, i).RowRange(0, l.Inputs), mlp.Part(e.net, e.stiffness, i)
		squares, byInput := kernel.View(l.Inputs, l.Units, e.turned), e.half[:l.Inputs]
		kernel.MulElem(squares.Data, weights.Data, weights.Data)
		kernel.RowSums(byInput, squares)
		var all T
		for _, sum := range byInput {
			all += sum
		}
		for input, sum := range byInput {
			byInput[input] = 1 / ((T(0.7*sum)+T(0.3*all/T(l.Inputs)))/T(l.Units) + 0.2/T(l.Inputs))
		}
		kernel.Mul(stiffness.RowRange(0, l.Inputs), kernel.View(l.Inputs, 1, byInput), e.layers[i].ones)
	}
}

func (e *bases[T]) renew(_, task int) { e.all[task].renew(e.clock.steps == 1) }

// carry takes one of a layer's moments from the old bases to the new ones. The second is a variance, and goes by the squared cosines.
func (e *bases[T]) carry(worker, task int) {
	layer, moments, by := task%len(e.net), e.first, cosines
	if task >= len(e.net) {
		moments, by = e.second, squares
	}
	moment, between := mlp.Part(e.net, moments, layer), &e.benches[worker].scratch
	between.Resize(moment.Rows, moment.Cols)
	e.layers[layer].deltas.turn(*between, moment, by)
	e.layers[layer].inputs.turnRows(moment, 0, *between, by)
}

func (e *bases[T]) turnRight(_, group int) {
	for i := range e.layers {
		l, b := &e.layers[i], &e.groups[group][i]
		score := e.score(b)
		pull := b.of(e.turned)
		kernel.MulElem(pull, b.of(e.stiffness), b.of(e.weights))
		kernel.AddScaled(score, T(-e.now.Shrink/float64(e.batches)), pull)
		l.deltas.turn(b.view(e.half), b.view(e.scores[0]), forth)
	}
}

// manyInputs is the most inputs whose directions all get steps of one length.
const manyInputs = 32

func (e *bases[T]) turnLeft(_, group int) {
	for i := range e.layers {
		l, b := &e.layers[i], &e.groups[group][i]
		turned := b.view(e.turned)
		l.inputs.turnRows(turned, b.top, l.half, forth)
		e.normalise(turned.Data, b, T(leastSecond+float64(e.now.Damping*l.inputs.level()*l.deltas.level()/float64(len(e.batch)))))
		if i == 0 && e.net[0].Inputs > manyInputs {
			l.inputs.emphasise(turned, b.top)
		}
		l.deltas.turn(b.view(e.back), turned, back)
	}
}

func (e *bases[T]) turnBack(_, group int) {
	for i := range e.layers {
		l, b := &e.layers[i], &e.groups[group][i]
		move := b.view(e.turned)
		l.inputs.turnRows(move, b.top, l.back, back)
		e.move(b, move.Data, e.now.Rate*l.pace)
	}
}
