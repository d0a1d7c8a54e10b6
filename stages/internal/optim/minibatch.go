package optim

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A minibatch is Adam on shuffled batches, with a running average of the weights as its model.
// With bases it is EKFAC: Adam's moments are then kept in the eigenbasis of each layer's two Kronecker factors.
type minibatch[T kernel.Float] struct {
	*problem[T]
	weights, average, flipped []T
	first, second             []T // Adam's moments
	scores                    partials[T]
	groups                    [][]band[T] // the work of an update: each group has a band of each layer
	bases                     *bases[T]
	beta1, beta2, span        float64
	warms                     bool // whether β₁ starts from 0
	clock                     struct {
		steps          int
		faded1, faded2 float64 // β₁ and β₂ to the power of steps
	}

	order   []int32
	batches int
	seed    uint64
	source  rand.PCG
	random  *rand.Rand

	// The step in progress.
	now                       Controls
	batch                     []int32
	gain1, gain2, gainAverage T
	scoreJob, adamJob         crew.Job
}

// A band is some rows of a layer's matrix.
type band[T kernel.Float] struct {
	layer       int
	top, bottom int
	from, to    int              // the same, within the weights
	links       kernel.Matrix[T] // its weights but for the biases
	flipped     kernel.Matrix[T] // their transpose, where going backward needs it
}

func (b *band[T]) of(values []T) []T { return values[b.from:b.to] }

func (b *band[T]) view(values []T) kernel.Matrix[T] {
	return kernel.View(b.bottom-b.top, b.links.Cols, b.of(values))
}

func newMinibatch[T kernel.Float](p *problem[T], weights []T, s Settings) *minibatch[T] {
	n := len(weights)
	m := &minibatch[T]{
		problem: p, weights: weights, average: slices.Clone(weights), flipped: make([]T, n), first: make([]T, n), second: make([]T, n),
		beta1: 0.9, beta2: 0.999, span: 8, order: make([]int32, p.rows.Len()), batches: batchesOf(p.rows.Len(), s.Batch), seed: s.Seed,
	}
	m.random, m.clock.faded1, m.clock.faded2 = rand.New(&m.source), 1, 1
	batch := p.rows.Len() / m.batches
	shards := max(p.shardsFor(batch, 96), min(2, p.shardsFor(batch, 24)))
	m.scores = newPartials[T](shards, n)
	for group := range shards {
		m.groups = append(m.groups, m.cut(group, shards))
	}
	m.scoreJob, m.adamJob = m.scoreShard, m.adamGroup
	if s.Method == EKFAC {
		m.beta1, m.beta2, m.span, m.bases = 0.75, 0.97, 16, newBases(m)
		m.warms = s.StopAt != Unset
	}
	return m
}

// batchesOf is how many equal batches, of about the given size, an epoch has.
func batchesOf(rows, batch int) int { return max(1, int(math.Round(float64(rows)/float64(batch)))) }

// cut gives one of several equal shares of each layer.
func (m *minibatch[T]) cut(part, parts int) (bands []band[T]) {
	for layer, l := range m.net {
		bands = append(bands, m.band(layer, share(l.Fan(), part, parts), share(l.Fan(), part+1, parts)))
	}
	return bands
}

func (m *minibatch[T]) band(layer, top, bottom int) band[T] {
	l, start := m.net[layer], m.net[:layer].Size()
	b, end := band[T]{layer: layer, top: top, bottom: bottom, from: start + top*l.Units, to: start + bottom*l.Units}, min(bottom, l.Inputs)
	b.links = kernel.View(end-top, l.Units, b.of(m.weights))
	if layer > 0 {
		b.flipped = mlp.FlippedPart(m.net, m.flipped, layer).Block(0, l.Units, top, end)
	}
	return b
}

func (m *minibatch[T]) model() []T { return m.average }

func (m *minibatch[T]) state() [][]byte {
	state := [][]byte{memoryOf(m.weights), memoryOf(m.average), memoryOf(m.first), memoryOf(m.second), memoryAt(&m.clock)}
	if m.bases != nil {
		state = append(state, m.bases.state()...)
	}
	return state
}

// pauseSteps is the number of steps between pauses.
const pauseSteps = 6

func (m *minibatch[T]) epoch(at Controls) outcome {
	m.now = at
	m.source.Seed(m.seed, uint64(at.Epoch))
	shuffle(m.order, m.random)
	mlp.Flip(m.net, m.flipped, m.weights)
	for i := range m.batches {
		m.batch = m.order[share(len(m.order), i, m.batches):share(len(m.order), i+1, m.batches)]
		m.step()
		if left := m.batches - 1 - i; left >= pauseSteps/2 && (i+1)%pauseSteps == 0 && m.pause() {
			break
		}
	}
	return outcome{}
}

// With a goal, EKFAC's momentum grows from none by 1/warmingSteps a step, as its first steps are so long that older
// scores mislead. That brings an early goal sooner, and does nothing for a long run.
const warmingSteps = 50

func (m *minibatch[T]) step() {
	c, beta1 := &m.clock, m.beta1
	if m.warms {
		beta1 = min(beta1, float64(c.steps)/warmingSteps)
	}
	c.steps, c.faded1, c.faded2 = c.steps+1, fade(c.faded1, beta1), fade(c.faded2, m.beta2)
	// These gains make each running mean free of bias from its first step.
	m.gain1, m.gain2 = T((1-beta1)/(1-c.faded1)), T((1-m.beta2)/(1-c.faded2))
	m.gainAverage = T(m.span / (float64(c.steps-1) + m.span))
	m.do(len(m.scores), m.scoreJob)
	if m.bases != nil {
		m.bases.update()
	} else {
		m.do(len(m.groups), m.adamJob)
	}
}

func fade(power, beta float64) float64 {
	if power < 0x1p-60 {
		return 0
	}
	return float64(power * beta)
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
func (m *minibatch[T]) score(b *band[T]) []T {
	score := m.scores.sum(b.from, b.to)
	if m.prior > 0 {
		kernel.AddScaled(score, T(-m.prior/float64(m.batches)), b.of(m.weights))
	}
	return score
}

// leastSecond keeps Adam's second moment above zero. It is the square of the usual ε.
const leastSecond = 1e-16

func (m *minibatch[T]) adamGroup(_, group int) {
	for layer := range m.net {
		b := &m.groups[group][layer]
		move := m.score(b)
		m.normalise(move, b, leastSecond)
		m.move(b, move, m.now.Rate)
	}
}

// normalise turns a band's score into Adam's step.
func (m *minibatch[T]) normalise(score []T, b *band[T], floor T) {
	kernel.Adam(score, b.of(m.first), b.of(m.second), m.gain1, m.gain2, floor)
}

// move adds rate·move to a band of the weights, and brings their average and their transpose up to date.
func (m *minibatch[T]) move(b *band[T], move []T, rate float64) {
	kernel.AddScaled(b.of(m.weights), T(rate), move)
	kernel.Combine(1-m.gainAverage, b.of(m.average), m.gainAverage, b.of(m.weights))
	if b.flipped.Rows > 0 {
		kernel.Transpose(b.flipped, b.links)
	}
}
