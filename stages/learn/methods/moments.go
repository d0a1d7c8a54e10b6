package methods

import (
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// moments is what Adam and EKFAC share: steps on batches, by the running mean of the score over the
// root of that of its square, and a running average of the weights.
type moments[T kernel.Float] struct {
	*learn.Problem[T]
	weights, average, flipped []T
	first, second             []T
	scores                    learn.Sums[T]
	groups                    [][]band[T] // the work of an update: each group has a band of each layer
	span                      float64     // the average's weights grow as the step to the power of span − 1
	steps                     int
	faded1, faded2            float64 // the products of every β₁ and β₂ so far
	// observe, if set, is shown each shard of a batch with its deltas.
	observe learn.Visitor[T]

	// The step in progress.
	now                       learn.Controls
	batch                     learn.Rows[T]
	gain1, gain2, gainAverage T
	scoreJob                  learn.Job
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

func newMoments[T kernel.Float](p *learn.Problem[T], weights []T, span float64) *moments[T] {
	n := len(weights)
	m := &moments[T]{
		Problem: p, weights: weights, average: slices.Clone(weights), flipped: make([]T, n), first: make([]T, n), second: make([]T, n),
		span: span, faded1: 1, faded2: 1,
	}
	batch := p.Rows.Len() / p.Steps()
	shards := max(p.ShardsOf(batch, 96), min(2, p.ShardsOf(batch, 24)))
	m.scores = learn.NewSums[T](shards, n)
	for group := range shards {
		m.groups = append(m.groups, m.cut(group, shards))
	}
	m.scoreJob = m.scoreShard
	return m
}

// cut gives one of several equal shares of each layer.
func (m *moments[T]) cut(part, parts int) (bands []band[T]) {
	for layer, l := range m.Net {
		bands = append(bands, m.band(layer, learn.Share(l.Fan(), part, parts), learn.Share(l.Fan(), part+1, parts)))
	}
	return bands
}

func (m *moments[T]) band(layer, top, bottom int) band[T] {
	l, start := m.Net[layer], m.Net[:layer].Size()
	b, end := band[T]{layer: layer, top: top, bottom: bottom, from: start + top*l.Units, to: start + bottom*l.Units}, min(bottom, l.Inputs)
	b.links = kernel.View(end-top, l.Units, b.of(m.weights))
	if layer > 0 {
		b.flipped = mlp.FlippedPart(m.Net, m.flipped, layer).Block(0, l.Units, top, end)
	}
	return b
}

func (m *moments[T]) Weights() []T { return m.average }

func (m *moments[T]) Checkpoint(s *learn.State) {
	learn.Vectors(s, m.weights, m.average, m.first, m.second)
	s.Ints(&m.steps)
	s.Floats(&m.faded1, &m.faded2)
}

// begin starts an epoch.
func (m *moments[T]) begin(at learn.Controls) {
	m.now = at
	mlp.Flip(m.Net, m.flipped, m.weights)
}

// take starts a step: it sets the gains, and finds each shard's score of the batch.
func (m *moments[T]) take(batch learn.Rows[T], beta1 float64) {
	m.batch = batch
	m.steps++
	m.faded1, m.faded2 = fade(m.faded1, beta1), fade(m.faded2, m.Beta2)
	// These gains make each running mean free of bias from its first step.
	m.gain1, m.gain2 = T((1-beta1)/(1-m.faded1)), T((1-m.Beta2)/(1-m.faded2))
	m.gainAverage = 1
	if m.Average {
		m.gainAverage = T(m.span / (float64(m.steps-1) + m.span))
	}
	m.Do(len(m.scores), m.scoreJob)
}

func fade(power, beta float64) float64 {
	if power < 0x1p-60 {
		return 0
	}
	return float64(power * beta)
}

func (m *moments[T]) scoreShard(worker, shard int) {
	b, size := m.Block(worker), m.batch.Len()
	b.Shard = shard
	b.Forward(m.weights, m.batch.Slice(learn.Share(size, shard, len(m.scores)), learn.Share(size, shard+1, len(m.scores))))
	b.Backward(m.flipped, m.Loss)
	b.SetScore(m.scores[shard])
	if m.observe != nil {
		m.observe(b)
	}
}

// score is a band of the batch's share of g − αθ.
func (m *moments[T]) score(b *band[T]) []T {
	score := m.scores.Total(b.from, b.to)
	if m.Prior > 0 {
		kernel.AddScaled(score, T(-m.Prior/float64(m.Steps())), b.of(m.weights))
	}
	return score
}

// leastSecond keeps the second moment above zero. It is the square of the usual ε.
const leastSecond = 1e-16

// normalise turns a band's score into Adam's step.
func (m *moments[T]) normalise(score []T, b *band[T], floor T) {
	kernel.Adam(score, b.of(m.first), b.of(m.second), m.gain1, m.gain2, floor)
}

// move adds rate·move to a band of the weights, and brings their average and their transpose up to date.
func (m *moments[T]) move(b *band[T], move []T, rate float64) {
	kernel.AddScaled(b.of(m.weights), T(rate), move)
	kernel.Combine(1-m.gainAverage, b.of(m.average), m.gainAverage, b.of(m.weights))
	if b.flipped.Rows > 0 {
		kernel.Transpose(b.flipped, b.links)
	}
}
