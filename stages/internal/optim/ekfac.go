package optim

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// bases take each layer's score G to Aᵀ·G·D, where the columns of A and D are the eigenvectors of the second
// moments of the layer's inputs and deltas. There the Fisher matrix is nearly diagonal, as Adam assumes it to be.
type bases[T kernel.Float] struct {
	*minibatch[T]
	layers []layerBases[T]
	all    []*basis[T]
	slabs  []slab[T]
	next   int // the step that renews them

	stiffness                   stiffness[T]
	half, turned, back          []T // G·D, Aᵀ·G·D, and Adam's step times Dᵀ
	renewJob, carryJob, slabJob crew.Job
	bandJobs                    [3]crew.Job
}

// A slab is the weights from one block of a wide layer's inputs. Its step needs no other weights, so one core
// takes it from start to end within its cache. Other layers are shared out as bands, which wait for each other twice.
type slab[T kernel.Float] struct {
	band[T]
	inputs side[T]
}

type layerBases[T kernel.Float] struct {
	inputs, deltas side[T]
	half, back     kernel.Matrix[T]
	pace           float64 // its share of the learning rate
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
		for k, block := range inputs {
			if len(inputs) > 1 {
				e.slabs = append(e.slabs, slab[T]{m.band(i, block.from, block.to), inputs[k : k+1]})
			}
		}
		e.all = slices.Concat(e.all, inputs, deltas)
		e.layers = append(e.layers, layerBases[T]{inputs, deltas, mlp.Part(m.net, e.half, i), mlp.Part(m.net, e.back, i), pace})
	}
	for group, bands := range m.groups {
		m.groups[group] = slices.DeleteFunc(bands, func(b band[T]) bool { return len(e.layers[b.layer].inputs) > 1 })
	}
	e.renewJob, e.carryJob, e.slabJob = e.renew, e.carry, e.stepSlab
	e.bandJobs = [...]crew.Job{
		e.onBands(func(b *band[T], _ *layerBases[T]) { e.turnRight(b, b.view(e.half), b.view(e.turned)) }),
		e.onBands(func(b *band[T], l *layerBases[T]) { e.turnLeft(b, l.inputs, b.view(e.back), l.half, b.view(e.turned)) }),
		e.onBands(func(b *band[T], l *layerBases[T]) { e.turnBack(b, l.inputs, l.back, b.view(e.turned)) }),
	}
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
		e.stiffness.weigh(e.net, e.average)
		if steps > 1 {
			e.do(2*len(e.net), e.carryJob)
		}
		e.next += min(3+steps, 30)
	}
	if len(e.slabs) > 0 {
		e.do(len(e.slabs), e.slabJob)
	}
	for _, job := range e.bandJobs {
		e.do(len(e.groups), job)
	}
}

func (e *bases[T]) onBands(do func(*band[T], *layerBases[T])) crew.Job {
	return func(_, group int) {
		for i := range e.groups[group] {
			b := &e.groups[group][i]
			do(b, &e.layers[b.layer])
		}
	}
}

func (e *bases[T]) stepSlab(worker, task int) {
	s, scratch := &e.slabs[task], &e.benches[worker].scratch
	rows := s.bottom - s.top
	scratch.Resize(2*rows, s.links.Cols)
	half, turned := scratch.RowRange(0, rows), scratch.RowRange(rows, 2*rows)
	e.turnRight(&s.band, half, turned)
	e.turnLeft(&s.band, s.inputs, half, half, turned)
	e.turnBack(&s.band, s.inputs, half, turned)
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

// turnRight sets half to a band of G·D.
func (e *bases[T]) turnRight(b *band[T], half, scratch kernel.Matrix[T]) {
	score, pull := e.score(b), scratch.Data
	kernel.MulElem(pull, b.of(e.stiffness), b.of(e.weights))
	kernel.AddScaled(score, T(-e.now.Shrink/float64(e.batches)), pull)
	e.layers[b.layer].deltas.turn(half, b.view(e.scores[0]), forth)
}

// manyInputs is the most inputs whose directions all get steps of one length.
const manyInputs = 32

// turnLeft sets step to a band of Adam's step times Dᵀ, from the rows of G·D that the inputs span.
func (e *bases[T]) turnLeft(b *band[T], inputs side[T], step, half, scratch kernel.Matrix[T]) {
	l := &e.layers[b.layer]
	inputs.turnRows(scratch, b.top, half, forth)
	e.normalise(scratch.Data, b, T(leastSecond+float64(e.now.Damping*l.inputs.level()*l.deltas.level()/float64(len(e.batch)))))
	if b.layer == 0 && e.net[0].Inputs > manyInputs {
		inputs.emphasise(scratch, b.top)
	}
	l.deltas.turn(step, scratch, back)
}

// turnBack moves a band of the weights, given the rows of turnLeft's result that the inputs span.
func (e *bases[T]) turnBack(b *band[T], inputs side[T], steps, scratch kernel.Matrix[T]) {
	inputs.turnRows(scratch, b.top, steps, back)
	e.move(b, scratch.Data, e.now.Rate*e.layers[b.layer].pace)
}
