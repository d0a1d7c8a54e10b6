package methods

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// EKFAC is Adam in the eigenbasis of each layer's two Kronecker factors (George et al., "Fast Approximate Natural Gradient
// Descent in a Kronecker-factored Eigenbasis", 2018; with Adam's moments as in Vyas et al., "SOAP", 2024).
var EKFAC = learn.Method{
	Name: "ekfac", Version: 1,
	Keys:     []learn.Key{learn.Rate, learn.Damping, learn.Batch, learn.Momentum, learn.Beta2, learn.Average},
	Defaults: ekfacDefaults,
	Memory:   ekfacBytes,
	New:      newEKFAC[float64], NewSingle: newEKFAC[float32],
}

// These, and the numbers in ekfacDefaults, come from a random search over twenty tables, unless they say otherwise.
const (
	ekfacSpan      = 16
	typicalFan     = 32   // a layer with so many inputs has the whole rate
	outputPace     = 0.75 // the output layer's share of what its inputs would give it
	longestRenewal = 30   // steps between renewals of the bases, which begin at 4 apart

	// With a goal, momentum grows from none by 1/warmingSteps a step, as the first steps are so long that older
	// scores mislead. That took 12 to 19% fewer epochs on tables whose goal comes early, and 5 to 23% more on others.
	warmingSteps = 50
	// manyInputs is the most inputs whose directions all get steps of one length. Favouring the strong
	// ones took noisy images of 784 pixels to their goal in 2 epochs in place of 10.
	manyInputs = 32
)

func ekfacDefaults(shape learn.Shape) learn.Settings {
	s := learn.Settings{Cools: true, Shrinks: !shape.Exact, Batch: 64, Momentum: 0.75, Beta2: 0.97, Average: true}
	// With more rows the steps' noise, and not their number, is what holds the error up.
	s.Rate = 0.035 * min(max(math.Sqrt(15_000/float64(shape.Rows)), 0.4), 1)
	for _, rows := range []int{1000, 2500, 30_000, 300_000} {
		if shape.Rows > rows {
			s.Batch *= 2
		}
	}
	return s
}

func ekfacBytes(net mlp.Network) float64 {
	numbers := float64(net.Size())
	for _, l := range net {
		for _, bounds := range [][]int{blocksOf(l.Fan()), blocksOf(l.Units)} {
			for i, to := range bounds[1:] {
				numbers += float64((to - bounds[i]) * (to - bounds[i]))
			}
		}
	}
	return 4 * 3 * numbers
}

// ekfac takes each layer's score G to Aᵀ·G·D, where the columns of A and D are the eigenvectors of the second
// moments of the layer's inputs and deltas. There the Fisher matrix is nearly diagonal, as Adam assumes it to be.
type ekfac[T kernel.Float] struct {
	*moments[T]
	layers []layerBases[T]
	all    []*basis[T]
	slabs  []slab[T]
	next   int // the step that renews them

	prior                       adaptivePrior[T]
	half, turned, back          []T // G·D, Aᵀ·G·D, and Adam's step times Dᵀ
	renewJob, carryJob, slabJob learn.Job
	bandJobs                    [3]learn.Job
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

func newEKFAC[T kernel.Float](p *learn.Problem[T], weights []T) learn.Optimizer[T] {
	m, n := newMoments(p, weights, ekfacSpan), len(weights)
	e := &ekfac[T]{moments: m, next: 1, prior: make([]T, n), half: make([]T, n), turned: make([]T, n), back: make([]T, n)}
	for i, l := range m.Net {
		inputs, deltas := newSide[T](l.Fan(), len(m.scores)), newSide[T](l.Units, len(m.scores))
		pace := math.Sqrt(typicalFan / float64(l.Fan())) // so that a step changes each layer's sums alike
		if i == len(m.Net)-1 {
			pace *= outputPace
		}
		for k, block := range inputs {
			if len(inputs) > 1 {
				e.slabs = append(e.slabs, slab[T]{m.band(i, block.from, block.to), inputs[k : k+1]})
			}
		}
		e.all = slices.Concat(e.all, inputs, deltas)
		e.layers = append(e.layers, layerBases[T]{inputs, deltas, mlp.Part(m.Net, e.half, i), mlp.Part(m.Net, e.back, i), pace})
	}
	for group, bands := range m.groups {
		m.groups[group] = slices.DeleteFunc(bands, func(b band[T]) bool { return len(e.layers[b.layer].inputs) > 1 })
	}
	m.observe = e.addMoments
	e.renewJob, e.carryJob, e.slabJob = e.renew, e.carry, e.stepSlab
	e.bandJobs = [...]learn.Job{
		e.onBands(func(b *band[T], _ *layerBases[T]) { e.turnRight(b, b.view(e.half), b.view(e.turned)) }),
		e.onBands(func(b *band[T], l *layerBases[T]) { e.turnLeft(b, l.inputs, b.view(e.back), l.half, b.view(e.turned)) }),
		e.onBands(func(b *band[T], l *layerBases[T]) { e.turnBack(b, l.inputs, l.back, b.view(e.turned)) }),
	}
	return e
}

func (e *ekfac[T]) Checkpoint(s *learn.State) {
	e.moments.Checkpoint(s)
	s.Ints(&e.next)
	learn.Vectors(s, e.prior)
	for _, b := range e.all {
		b.checkpoint(s)
	}
}

func (e *ekfac[T]) Epoch(at learn.Controls) (converged bool, err error) {
	e.begin(at)
	for batch := range e.Batches(at.Epoch) {
		beta1 := e.Momentum
		if e.HasGoal {
			beta1 = min(beta1, float64(e.steps)/warmingSteps)
		}
		e.take(batch, beta1)
		e.update()
	}
	return false, nil
}

// addMoments takes the moments of a shard's rows, in the steps that renew the bases.
func (e *ekfac[T]) addMoments(b *learn.Block[T]) {
	if e.steps != e.next {
		return
	}
	for i, l := range e.layers {
		for _, block := range l.inputs {
			b.AddInputMoments(block.fresh(b.Shard), i, block.from)
		}
		for _, block := range l.deltas {
			deltas := b.Deltas(i)
			kernel.GramAdd(block.fresh(b.Shard), deltas.Block(0, deltas.Rows, block.from, block.to), 0, block.to-block.from)
		}
	}
}

func (e *ekfac[T]) update() {
	if e.steps == e.next {
		e.Do(len(e.all), e.renewJob)
		e.prior.fit(e.Net, e.average)
		if e.steps > 1 {
			e.Do(2*len(e.Net), e.carryJob)
		}
		e.next += min(3+e.steps, longestRenewal)
	}
	if len(e.slabs) > 0 {
		e.Do(len(e.slabs), e.slabJob)
	}
	for _, job := range e.bandJobs {
		e.Do(len(e.groups), job)
	}
}

func (e *ekfac[T]) onBands(do func(*band[T], *layerBases[T])) learn.Job {
	return func(_, group int) {
		for i := range e.groups[group] {
			b := &e.groups[group][i]
			do(b, &e.layers[b.layer])
		}
	}
}

func (e *ekfac[T]) stepSlab(worker, task int) {
	s, scratch := &e.slabs[task], &e.Block(worker).Scratch
	rows := s.bottom - s.top
	scratch.Resize(2*rows, s.links.Cols)
	half, turned := scratch.RowRange(0, rows), scratch.RowRange(rows, 2*rows)
	e.turnRight(&s.band, half, turned)
	e.turnLeft(&s.band, s.inputs, half, half, turned)
	e.turnBack(&s.band, s.inputs, half, turned)
}

func (e *ekfac[T]) renew(_, task int) { e.all[task].renew(e.steps == 1) }

// carry takes one of a layer's moments from the old bases to the new ones. The second is a variance, and goes by the squared cosines.
func (e *ekfac[T]) carry(worker, task int) {
	layer, means, by := task%len(e.Net), e.first, cosines
	if task >= len(e.Net) {
		means, by = e.second, squares
	}
	moment, between := mlp.Part(e.Net, means, layer), &e.Block(worker).Scratch
	between.Resize(moment.Rows, moment.Cols)
	e.layers[layer].deltas.turn(*between, moment, by)
	e.layers[layer].inputs.turnRows(moment, 0, *between, by)
}

// turnRight sets half to a band of G·D.
func (e *ekfac[T]) turnRight(b *band[T], half, scratch kernel.Matrix[T]) {
	score, pull := e.score(b), scratch.Data
	kernel.MulElem(pull, b.of(e.prior), b.of(e.weights))
	kernel.AddScaled(score, T(-e.now.Shrink/float64(e.Steps())), pull)
	e.layers[b.layer].deltas.turn(half, b.view(e.scores[0]), forth)
}

// turnLeft sets step to a band of Adam's step times Dᵀ, from the rows of G·D that the inputs span.
func (e *ekfac[T]) turnLeft(b *band[T], inputs side[T], step, half, scratch kernel.Matrix[T]) {
	l := &e.layers[b.layer]
	inputs.turnRows(scratch, b.top, half, forth)
	e.normalise(scratch.Data, b, T(leastSecond+float64(e.now.Damping*l.inputs.level()*l.deltas.level()/float64(e.batch.Len()))))
	if b.layer == 0 && e.Net[0].Inputs > manyInputs {
		inputs.emphasise(scratch, b.top)
	}
	l.deltas.turn(step, scratch, back)
}

// turnBack moves a band of the weights, given the rows of turnLeft's result that the inputs span.
func (e *ekfac[T]) turnBack(b *band[T], inputs side[T], steps, scratch kernel.Matrix[T]) {
	inputs.turnRows(scratch, b.top, steps, back)
	e.move(b, scratch.Data, e.now.Rate*e.layers[b.layer].pace)
}
