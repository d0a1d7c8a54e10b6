package learn

import (
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A Crew is the cores that training may use. The zero value is the caller's core alone.
type Crew = crew.Crew

// A Job does one of several tasks. No two run at once with the same worker.
type Job = crew.Job

const (
	// BlockRows is the most rows that a sweep takes through the network at a time.
	BlockRows = 128
	maxShards = 16      // the most cores that one sweep can use
	shardWork = 1 << 16 // rows × weights that are worth handing to another core
)

// A Block is some rows on their way through the network, in one worker's memory.
type Block[T kernel.Float] struct {
	*mlp.Pass[T]
	Rows Rows[T]
	// Within a sweep, Shard is the block's shard and First its first row.
	Shard, First int
	// Squares is the squared errors summed over rows and outputs, while the block is being measured.
	Squares float64
	Scratch kernel.Matrix[T]
	spare   Rows[T]
}

// Forward takes rows through the network.
func (b *Block[T]) Forward(weights []T, rows Rows[T]) {
	b.Rows = rows.dense(&b.spare)
	b.Pass.Forward(weights, b.Rows.Inputs)
}

// Backward finds every layer's deltas of a loss, from the weights as [mlp.Flip] wrote them.
func (b *Block[T]) Backward(flipped []T, loss Objective[T]) {
	loss.Deltas(b.OutputDeltas(), b)
	b.Propagate(flipped)
}

// A Visitor is shown each block of a sweep. It is called on several cores at once, but for a shard's blocks in their order.
type Visitor[T kernel.Float] func(*Block[T])

// Passes takes rows through a network on a crew's cores.
type Passes[T kernel.Float] struct {
	Net    mlp.Network
	crew   *Crew
	blocks []*Block[T]

	// The sweep in progress.
	rows    Rows[T]
	weights []T
	shards  int
	visit   Visitor[T]
	job     Job
}

// NewPasses makes passes, which serve one goroutine.
func NewPasses[T kernel.Float](net mlp.Network, c *Crew) *Passes[T] {
	p := &Passes[T]{Net: net, crew: c}
	p.job = p.sweepShard
	return p
}

// Do runs job for each task from 0 to tasks-1 on the crew's cores, and returns when all are done.
func (p *Passes[T]) Do(tasks int, job Job) {
	for len(p.blocks) < p.crew.Size() {
		p.blocks = append(p.blocks, &Block[T]{Pass: mlp.NewPass[T](p.Net)})
	}
	p.crew.Do(tasks, job)
}

// Workers is how many workers Do has now.
func (p *Passes[T]) Workers() int { return p.crew.Size() }

// Block gives the memory of a worker within Do.
func (p *Passes[T]) Block(worker int) *Block[T] { return p.blocks[worker] }

// ShardsOf is how many shards of at least leastRows rows are worth making. It is a power of two,
// so that shards divide evenly among the usual numbers of cores.
func (p *Passes[T]) ShardsOf(rows, leastRows int) int {
	shards := 1
	for shards < maxShards && rows >= 2*shards*leastRows && rows/(2*shards) >= shardWork/p.Net.Size() {
		shards *= 2
	}
	return shards
}

// Shards is how many shards a sweep over so many rows has.
func (p *Passes[T]) Shards(rows int) int { return p.ShardsOf(rows, BlockRows/2) }

// Sweep takes all the rows forward, a block at a time, and shows each block to visit.
func (p *Passes[T]) Sweep(weights []T, rows Rows[T], visit Visitor[T]) {
	p.rows, p.weights, p.shards, p.visit = rows, weights, p.Shards(rows.Len()), visit
	p.Do(p.shards, p.job)
}

func (p *Passes[T]) sweepShard(worker, shard int) {
	b, end := p.blocks[worker], Share(p.rows.Len(), shard+1, p.shards)
	b.Shard = shard
	for b.First = Share(p.rows.Len(), shard, p.shards); b.First < end; b.First += BlockRows {
		b.Forward(p.weights, p.rows.Slice(b.First, min(b.First+BlockRows, end)))
		p.visit(b)
	}
}

// Sums are kept apart for each shard, so that cores can add to them at once.
type Sums[T kernel.Float] [][]T

// NewSums makes sums of a size for each shard.
func NewSums[T kernel.Float](shards, size int) Sums[T] {
	s := make(Sums[T], shards)
	for i := range s {
		s[i] = make([]T, size)
	}
	return s
}

// Clear sets all to 0.
func (s Sums[T]) Clear() {
	for _, part := range s {
		clear(part)
	}
}

// Total adds up a range of the shards' sums, in the first one's memory.
func (s Sums[T]) Total(from, to int) []T {
	total := s[0][from:to]
	for _, part := range s[1:] {
		kernel.AddScaled(total, 1, part[from:to])
	}
	return total
}
