package optim

import (
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// Rows are encoded examples, without gaps between rows.
type Rows[T kernel.Float] struct {
	Inputs, Targets kernel.Matrix[T]
	Counts          []T // how many times each row counts; nil for once each
	// picks, which only a sample has, says which rows of Inputs are its own. Only a sweep can read them.
	picks []int32
}

// Len is the number of rows.
func (r Rows[T]) Len() int { return r.Targets.Rows }

// total is the sum of the counts.
func (r Rows[T]) total() float64 {
	if r.Counts == nil {
		return float64(r.Len())
	}
	sum := 0.0
	for _, count := range r.Counts {
		sum += float64(count)
	}
	return sum
}

func (r Rows[T]) slice(from, to int) Rows[T] {
	if r.Targets = r.Targets.RowRange(from, to); r.picks == nil {
		r.Inputs = r.Inputs.RowRange(from, to)
	} else {
		r.picks = r.picks[from:to]
	}
	if r.Counts != nil {
		r.Counts = r.Counts[from:to]
	}
	return r
}

// gather fills r with the picked rows of source, reusing its memory.
func (r *Rows[T]) gather(source Rows[T], picked []int32) {
	gatherRows(&r.Inputs, source.Inputs, picked)
	r.gatherTargets(source, picked)
}

func (r *Rows[T]) gatherTargets(source Rows[T], picked []int32) {
	gatherRows(&r.Targets, source.Targets, picked)
	if source.Counts != nil {
		counts := kernel.Matrix[T]{Data: r.Counts}
		gatherRows(&counts, kernel.View(source.Len(), 1, source.Counts), picked)
		r.Counts = counts.Data
	}
}

func gatherRows[T kernel.Float](dst *kernel.Matrix[T], source kernel.Matrix[T], picked []int32) {
	dst.Resize(len(picked), source.Cols)
	to, from, width := dst.Data, source.Data, source.Cols
	if width == 1 {
		for i, row := range picked {
			to[i] = from[row]
		}
		return
	}
	for i, row := range picked {
		copy(to[i*width:][:width], from[int(row)*width:])
	}
}

// sample gives at most n rows, evenly spread. It copies no inputs, since fresh memory costs more than gathering them.
func (r Rows[T]) sample(n int) Rows[T] {
	if r.Len() <= n {
		return r
	}
	picked := make([]int32, n)
	for i := range picked {
		picked[i] = int32(share(r.Len(), i, n))
	}
	sample := Rows[T]{Inputs: r.Inputs, picks: picked}
	sample.gatherTargets(r, picked)
	return sample
}

// share is where part i of n equal parts of a length begins.
func share(length, i, n int) int { return int(int64(length) * int64(i) / int64(n)) }

const (
	blockRows = 128     // rows that go through the network at a time
	maxShards = 16      // the most cores that one sweep can use
	shardWork = 1 << 16 // rows × weights that are worth handing to another core
)

// A team takes rows through a network on a crew's cores. How the rows are cut into shards depends on their
// shape alone, and shards are added up in order, so the number of cores changes no bit of a result.
type team[T kernel.Float] struct {
	net     mlp.Network
	crew    *crew.Crew
	benches []*bench[T]

	// The sweep in progress.
	rows    Rows[T]
	weights []T
	shards  int
	visitor visitor[T]
	job     crew.Job
}

// A bench is one worker's memory.
type bench[T kernel.Float] struct {
	*mlp.Pass[T]
	batch   Rows[T]
	scratch kernel.Matrix[T]
}

// A visitor is shown each block of a sweep after its forward pass.
type visitor[T kernel.Float] interface {
	visit(shard int, b *bench[T], block Rows[T])
}

func newTeam[T kernel.Float](net mlp.Network, c *crew.Crew) *team[T] {
	t := &team[T]{net: net, crew: c}
	t.job = t.sweepShard
	return t
}

func (t *team[T]) do(tasks int, job crew.Job) {
	for len(t.benches) < t.crew.Size() {
		t.benches = append(t.benches, &bench[T]{Pass: mlp.NewPass[T](t.net)})
	}
	t.crew.Do(tasks, job)
}

// shardsFor is a power of two, so that shards divide evenly among the usual numbers of cores.
func (t *team[T]) shardsFor(rows, leastRows int) int {
	shards := 1
	for shards < maxShards && rows >= 2*shards*leastRows && rows/(2*shards) >= shardWork/t.net.Size() {
		shards *= 2
	}
	return shards
}

func (t *team[T]) sweepShards(rows Rows[T]) int { return t.shardsFor(rows.Len(), blockRows/2) }

func (t *team[T]) sweep(rows Rows[T], weights []T, v visitor[T]) {
	t.rows, t.weights, t.shards, t.visitor = rows, weights, t.sweepShards(rows), v
	t.do(t.shards, t.job)
}

func (t *team[T]) sweepShard(worker, shard int) {
	b, end := t.benches[worker], share(t.rows.Len(), shard+1, t.shards)
	for from := share(t.rows.Len(), shard, t.shards); from < end; from += blockRows {
		block := t.rows.slice(from, min(from+blockRows, end))
		if block.picks != nil {
			gatherRows(&b.batch.Inputs, block.Inputs, block.picks)
			block.Inputs, block.picks = b.batch.Inputs, nil
		}
		b.Forward(t.weights, block.Inputs)
		t.visitor.visit(shard, b, block)
	}
}

// partials are sums kept apart for each shard.
type partials[T kernel.Float] [][]T

func newPartials[T kernel.Float](shards, size int) partials[T] {
	p := make(partials[T], shards)
	for i := range p {
		p[i] = make([]T, size)
	}
	return p
}

func (p partials[T]) clear() {
	for _, part := range p {
		clear(part)
	}
}

// sum adds up a range of the shards' sums in the first one's memory.
func (p partials[T]) sum(from, to int) []T {
	total := p[0][from:to]
	for _, part := range p[1:] {
		kernel.AddScaled(total, 1, part[from:to])
	}
	return total
}
