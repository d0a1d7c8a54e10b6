package matrix

import "github.com/ngpipe/ngpipe/stages/kernel"

// A Tiling cuts the rows of a batch into blocks, and those into shards that can be worked on at once.
type Tiling struct {
	Shards [][]Tile
	// Do runs a job for each of some tasks, on workers that are numbered below Workers.
	Do      func(tasks int, job func(worker, task int))
	Workers func() int

	arenas []*Arena
}

// A Tile is the Index-th block of a Tiling, with the rows From to To-1.
type Tile struct{ Index, From, To int }

// An Arena is one worker's memory for the steps of one tile.
type Arena struct {
	blocks []Dense
	used   int
}

// Take gives a matrix with undefined elements, which lasts for the tile.
func (a *Arena) Take(rows, cols int) Dense {
	if a.used == len(a.blocks) {
		a.blocks = append(a.blocks, Dense{})
	}
	block := &a.blocks[a.used]
	a.used++
	block.Resize(rows, cols)
	return *block
}

// each shows every tile to visit, a shard's in their order.
func (t *Tiling) each(visit func(shard int, a *Arena, tile Tile)) {
	for len(t.arenas) < t.Workers() {
		t.arenas = append(t.arenas, &Arena{})
	}
	t.Do(len(t.Shards), func(worker, shard int) {
		for _, tile := range t.Shards[shard] {
			t.arenas[worker].used = 0
			visit(shard, t.arenas[worker], tile)
		}
	})
}

type deferred struct {
	tiling *Tiling
	steps  int // that a tile takes
	rows   func(a *Arena, tile Tile) Dense
}

const (
	// mostSteps bounds a deferred matrix's work, which is done again for each use, and which a running mean would grow for ever.
	mostSteps = 24
	// mostCols bounds its width, since a tile of a wider one would leave the cache anyway.
	mostCols = 4096
)

// Tiled is a matrix whose tiles are made when they are needed. They must stay the same until it has been Stored or dropped.
func Tiled(t *Tiling, cols int, rows func(a *Arena, tile Tile) Dense) Matrix {
	last := t.Shards[len(t.Shards)-1]
	m := Of(Dense{Rows: last[len(last)-1].To, Cols: cols})
	m.deferred = &deferred{t, 1, rows}
	return m
}

func (n *numbers) compute() {
	whole := allocate(n.Rows, n.Cols)
	n.deferred.tiling.each(func(_ int, a *Arena, tile Tile) {
		copy(whole.RowRange(tile.From, tile.To).Data, n.deferred.rows(a, tile).Data)
	})
	n.Dense, n.deferred = whole, nil
}

func (n *numbers) tile(a *Arena, tile Tile) Dense {
	if n.deferred == nil {
		return n.RowRange(tile.From, tile.To)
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

func tilesOf(x, y *numbers, a *Arena, tile Tile) (Dense, Dense) {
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
	m := Tiled(tiling, cols, func(a *Arena, tile Tile) Dense {
		first, second := tilesOf(x, y, a, tile)
		dst := a.Take(first.Rows, cols)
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
		for range tiling.Shards[1:] {
			sums = append(sums, allocate(x.Cols, y.Cols))
		}
		tiling.each(func(shard int, a *Arena, tile Tile) {
			first, second := tilesOf(x, y, a, tile)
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
