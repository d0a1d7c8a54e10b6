package matrix

import "github.com/ngpipe/ngpipe/stages/kernel"

// A Tiling cuts the rows of a batch into shards that can be worked on at once, and those into tiles.
type Tiling struct {
	Rows, Shards int
	// Do runs a job for each of some tasks, on workers that are numbered below Workers.
	Do      func(tasks int, job func(worker, task int))
	Workers func() int

	arenas []*arena
	sums   arena // of the shards
}

// tileRows keeps the steps of a tile within a core's cache.
const tileRows = 128

// A span is a tile's rows, from to to-1.
type span struct{ from, to int }

// An arena is one worker's memory for the steps of one tile.
type arena struct {
	blocks []Dense
	used   int
}

// take gives a matrix with undefined elements, which lasts for the tile.
func (a *arena) take(rows, cols int) Dense {
	if a.used == len(a.blocks) {
		a.blocks = append(a.blocks, Dense{})
	}
	block := &a.blocks[a.used]
	a.used++
	block.Resize(rows, cols)
	return *block
}

// each shows every tile to visit, a shard's in their order.
func (t *Tiling) each(visit func(shard int, a *arena, tile span)) {
	for len(t.arenas) < t.Workers() {
		t.arenas = append(t.arenas, &arena{})
	}
	t.Do(t.Shards, func(worker, shard int) {
		for from, end := t.start(shard), t.start(shard+1); from < end; from += tileRows {
			t.arenas[worker].used = 0
			visit(shard, t.arenas[worker], span{from, min(from+tileRows, end)})
		}
	})
}

func (t *Tiling) start(shard int) int { return t.Rows * shard / t.Shards }

type deferred struct {
	tiling *Tiling
	steps  int // that a tile takes
	rows   func(a *arena, tile span) Dense
}

const (
	// mostSteps bounds a deferred matrix's work, which is done again for each use, and which a running mean would grow for ever.
	mostSteps = 24
	// mostCols bounds its width, since a tile of a wider one would leave the cache anyway.
	mostCols = 4096
)

// Borrowed is a deferred matrix of numbers that stay the same only until it, and each result
// that is deferred with it, has been Stored or dropped. The tiling needs at least a row a shard.
func Borrowed(d Dense, t *Tiling) Matrix {
	return tiled(t, d.Cols, func(_ *arena, tile span) Dense { return d.RowRange(tile.from, tile.to) })
}

func tiled(t *Tiling, cols int, rows func(a *arena, tile span) Dense) Matrix {
	m := Of(Dense{Rows: t.Rows, Cols: cols})
	m.deferred = &deferred{t, 1, rows}
	return m
}

func (n *numbers) compute() {
	whole := allocate(n.Rows, n.Cols)
	n.deferred.tiling.each(func(_ int, a *arena, tile span) {
		copy(whole.RowRange(tile.from, tile.to).Data, n.deferred.rows(a, tile).Data)
	})
	n.Dense, n.deferred = whole, nil
}

func (n *numbers) tile(a *arena, tile span) Dense {
	if n.deferred == nil {
		return n.RowRange(tile.from, tile.to)
	}
	return n.deferred.rows(a, tile)
}

// tilingOf gives the tiling by which two matrices of equally many rows can be gone through, and the steps that takes. It is nil if both are stored.
func tilingOf(x, y *numbers) (t *Tiling, steps int) {
	if x.deferred != nil && y.deferred != nil && x.deferred.tiling != y.deferred.tiling {
		y.compute()
	}
	if x.deferred != nil {
		t, steps = x.deferred.tiling, x.deferred.steps
	}
	if y.deferred != nil && y != x {
		t, steps = y.deferred.tiling, steps+y.deferred.steps
	}
	return t, steps
}

func tilesOf(x, y *numbers, a *arena, tile span) (Dense, Dense) {
	first := x.tile(a, tile)
	if x == y {
		return first, first
	}
	return first, y.tile(a, tile)
}

// byRow is the matrix each of whose rows apply makes from the same rows of x and y. It is deferred if one of those is.
func byRow(cols int, x, y *numbers, apply func(dst, x, y Dense)) Matrix {
	tiling, steps := tilingOf(x, y)
	if tiling == nil {
		dst := allocate(x.Rows, cols)
		apply(dst, x.Dense, y.Dense)
		return Of(dst)
	}
	m := tiled(tiling, cols, func(a *arena, tile span) Dense {
		first, second := tilesOf(x, y, a, tile)
		dst := a.take(first.Rows, cols)
		apply(dst, first, second)
		return dst
	})
	m.deferred.steps += steps
	if m.deferred.steps > mostSteps || cols > mostCols {
		m.compute()
	}
	return m
}

// sumOverRows is xᵀy.
func sumOverRows(x, y *numbers) Matrix {
	add := func(sum, first, second Dense) {
		if x == y {
			kernel.GramAdd(sum, first, 0, sum.Rows)
		} else {
			kernel.MulTAdd(sum, first, second)
		}
	}
	total := allocate(x.Cols, y.Cols)
	if tiling, _ := tilingOf(x, y); tiling == nil {
		add(total, x.Dense, y.Dense)
	} else {
		sums := []Dense{total}
		tiling.sums.used = 0
		for range tiling.Shards - 1 {
			sums = append(sums, tiling.sums.take(x.Cols, y.Cols))
		}
		tiling.each(func(shard int, a *arena, tile span) {
			first, second := tilesOf(x, y, a, tile)
			if tile.from == tiling.start(shard) {
				clear(sums[shard].Data)
			}
			add(sums[shard], first, second)
		})
		for _, sum := range sums[1:] {
			kernel.AddScaled(total.Data, 1, sum.Data)
		}
	}
	if x == y {
		kernel.Mirror(total)
	}
	return Of(total)
}
