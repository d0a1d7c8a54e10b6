package optim

import (
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/internal/kernel"
	"github.com/ngpipe/ngpipe/stages/internal/mlp"
)

// A minibatch is Adam on shuffled batches, with a running average of the weights as its model.
// With bases it is EKFAC: Adam's moments are then kept in the eigenbasis of each layer's two Kronecker factors.
type minibatch[T kernel.Float] struct {
	*problem[T]
	weights, average, flipped []T
	first, second             []T // Adam's moments
	scores                    partials[T]
	bases                     *bases[T]
	clock                     struct {
		steps          int
		faded1, faded2 float64 // β₁ and β₂ to the power of steps
	}
	beta1, beta2 float64

	order   []int32
	batches int
	seed    uint64
	source  rand.PCG
	random  *rand.Rand

	// The step in progress.
	now                       Controls
	batch                     []int32
	gain1, gain2, gainAverage T
	bands                     []band
	scoreJob, adamJob         crew.Job
}

// A band is the rows of one layer's matrix that a task updates.
type band struct{ layer, top, bottom int }

func newMinibatch[T kernel.Float](p *problem[T], weights []T, batch int, seed uint64, eigenbasis bool) *minibatch[T] {
	n := len(weights)
	m := &minibatch[T]{
		problem: p, weights: weights, average: slices.Clone(weights), flipped: make([]T, n), first: make([]T, n), second: make([]T, n),
		beta1: 0.9, beta2: 0.999, order: make([]int32, p.rows.Len()), batches: batchesOf(p.rows.Len(), batch), seed: seed,
	}
	m.random = rand.New(&m.source)
	m.clock.faded1, m.clock.faded2 = 1, 1
	batch = (p.rows.Len() + m.batches - 1) / m.batches
	shards := max(p.shardsFor(batch, 96), min(2, p.shardsFor(batch, 24)))
	m.scores, m.bands = newPartials[T](shards, n), cutBands(p.net, shards)
	m.scoreJob, m.adamJob = m.scoreShard, m.adamGroup
	if eigenbasis {
		m.beta1, m.beta2, m.bases = tune("b1", 0.9), tune("b2", 0.99), newBases(m)
	}
	return m
}

// batchesOf is how many equal batches, of about the given size, an epoch has.
func batchesOf(rows, batch int) int { return max(1, (rows+batch/2)/batch) }

// cutBands cuts each layer into as many bands as there are groups. Group i is every band at i modulo that number.
func cutBands(net mlp.Network, groups int) (bands []band) {
	for layer, l := range net {
		for group := range groups {
			bands = append(bands, band{layer, share(l.Fan(), group, groups), share(l.Fan(), group+1, groups)})
		}
	}
	return bands
}

// inGroup gives a layer's band in a group.
func (m *minibatch[T]) inGroup(layer, group int) band { return m.bands[layer*len(m.scores)+group] }

// part is a band's rows of anything laid out as the weights are.
func (m *minibatch[T]) part(values []T, b band) kernel.Matrix[T] {
	return mlp.Part(m.net, values, b.layer).RowRange(b.top, b.bottom)
}

func (m *minibatch[T]) model() []T { return m.average }

func (m *minibatch[T]) state() [][]byte {
	state := [][]byte{memoryOf(m.weights), memoryOf(m.average), memoryOf(m.first), memoryOf(m.second), memoryAt(&m.clock)}
	if m.bases != nil {
		state = append(state, m.bases.state()...)
	}
	return state
}

func (m *minibatch[T]) epoch(s Controls) outcome {
	m.now = s
	m.source.Seed(m.seed, uint64(s.Epoch))
	shuffle(m.order, m.random)
	mlp.Flip(m.net, m.flipped, m.weights)
	for i := range m.batches {
		m.batch = m.order[share(len(m.order), i, m.batches):share(len(m.order), i+1, m.batches)]
		m.step()
		if left := m.batches - 1 - i; left >= pauseSteps && left%pauseSteps == 0 && m.pause() {
			break
		}
	}
	return outcome{damping: s.Damping}
}

// pauseSteps is the number of steps between pauses.
const pauseSteps = 32

func (m *minibatch[T]) step() {
	c := &m.clock
	c.steps, c.faded1, c.faded2 = c.steps+1, fade(c.faded1, m.beta1), fade(c.faded2, m.beta2)
	m.gain1, m.gain2 = T((1-m.beta1)/(1-c.faded1)), T((1-m.beta2)/(1-c.faded2))
	span := tune("avg", 8)
	m.gainAverage = T(span / (float64(c.steps-1) + span))
	m.do(len(m.scores), m.scoreJob)
	if m.bases != nil {
		m.bases.precondition()
	} else {
		m.do(len(m.scores), m.adamJob)
	}
}

func fade(power, beta float64) float64 {
	if power < 0x1p-60 {
		return 0
	}
	return power * beta
}

func (m *minibatch[T]) scoreShard(worker, shard int) {
	b, size := m.benches[worker], len(m.batch)
	b.batch.gather(m.rows, m.batch[share(size, shard, len(m.scores)):share(size, shard+1, len(m.scores))])
	b.Forward(m.weights, b.batch.Inputs)
	b.Backward(m.flipped, b.batch.Targets, b.batch.Counts)
	clear(m.scores[shard])
	b.AddScore(m.scores[shard])
	if m.bases != nil {
		m.bases.observe(shard, b)
	}
}

// score is a band of the batch's share of g − αθ.
func (m *minibatch[T]) score(b band) kernel.Matrix[T] {
	units := m.net[b.layer].Units
	from := m.net[:b.layer].Size() + b.top*units
	score := m.scores.sum(from, from+(b.bottom-b.top)*units)
	if m.prior > 0 {
		kernel.AddScaled(score, T(-m.prior/float64(m.batches)), m.weights[from:])
	}
	return kernel.View(b.bottom-b.top, units, score)
}

// leastSecond keeps Adam's second moment above zero. It is the square of the usual ε.
const leastSecond = 1e-16

func (m *minibatch[T]) adamGroup(_, group int) {
	for layer := range m.net {
		b := m.inGroup(layer, group)
		move := m.score(b)
		m.normalise(move, b, leastSecond)
		m.move(b, move, m.now.Rate)
	}
}

// normalise turns a band's score into Adam's step.
func (m *minibatch[T]) normalise(score kernel.Matrix[T], b band, floor T) {
	kernel.Adam(score.Data, m.part(m.first, b).Data, m.part(m.second, b).Data, m.gain1, m.gain2, floor)
}

// move adds rate·move to a band of the weights, and brings their average and their transpose up to date.
func (m *minibatch[T]) move(b band, move kernel.Matrix[T], rate float64) {
	weights, inputs := m.part(m.weights, b), m.net[b.layer].Inputs
	kernel.Combine(T(1/(1+float64(m.now.Rate*m.now.Decay))), weights.Data, T(rate), move.Data)
	kernel.Combine(1-m.gainAverage, m.part(m.average, b).Data, m.gainAverage, weights.Data)
	if bottom := min(b.bottom, inputs); b.layer > 0 && b.top < bottom {
		flipped := mlp.FlippedPart(m.net, m.flipped, b.layer)
		kernel.Transpose(flipped.Block(0, flipped.Rows, b.top, bottom), weights.RowRange(0, bottom-b.top))
	}
}
