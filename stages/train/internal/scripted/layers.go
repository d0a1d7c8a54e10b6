package scripted

import (
	"errors"
	"slices"

	"github.com/ngpipe/ngpipe/scripting"
	"github.com/ngpipe/ngpipe/stages/internal/matrix"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A call is what one call of a hook can see of the network. Nothing is computed until it is read.
type call struct {
	script  *Script
	passes  *passes
	weights []float64
	rows    func() learn.Rows[float64]

	gradient        []float64
	kept            []keptTile // the pass's signals, if it has kept them
	readRows, tiled bool       // whether inputs or deltas were read, and as deferred matrices
	over            bool
}

type layer struct {
	*call
	index int
	read  [4]scripting.Instance // so that a matrix that is read twice is computed once
}

func (*layer) Class() *scripting.Class { return &layerClass }

var layerClass = scripting.Class{Name: "a layer", Fields: map[string]scripting.Method{
	"weights":  field(0, (*layer).weightMatrix),
	"gradient": field(1, (*layer).gradientMatrix),
	"inputs":   field(2, (*layer).inputs),
	"deltas":   field(3, (*layer).deltas),
	"state": func(self scripting.Instance, _ scripting.Args) (any, error) {
		l := self.(*layer)
		return l.script.states[l.index], nil
	},
}}

var errOver = errors.New("a layer's matrices can be read only in the call that was given the layer; keep the matrix, and not the layer")

func field(place int, compute func(*layer) matrix.Matrix) scripting.Method {
	return func(self scripting.Instance, _ scripting.Args) (result any, err error) {
		defer catch(&err)
		l := self.(*layer)
		if l.over {
			return nil, errOver
		}
		if l.read[place] == nil {
			l.read[place] = value{compute(l)}
		}
		return l.read[place], nil
	}
}

func (c *call) layers() []scripting.Instance {
	layers, instances := make([]layer, len(c.script.net)), make([]scripting.Instance, len(c.script.net))
	for i := range layers {
		layers[i] = layer{call: c, index: i}
		instances[i] = &layers[i]
	}
	return instances
}

// The network keeps a column for each unit, and scripts see a row.

func (l *layer) weightMatrix() matrix.Matrix {
	part := mlp.Part(l.script.net, l.weights, l.index)
	part.Data = slices.Clone(part.Data)
	return matrix.Of(part).T()
}

func (l *layer) gradientMatrix() matrix.Matrix {
	if l.gradient == nil {
		l.pass(l.passes.wereRead)
	}
	return matrix.Of(mlp.Part(l.script.net, l.gradient, l.index)).T()
}

func (l *layer) inputs() matrix.Matrix {
	shape, index := l.script.net[l.index], l.index
	return l.byRow(shape.Fan(), func(dst matrix.Dense, tile *keptTile) {
		inputs := tile.inputs
		if index > 0 {
			inputs = tile.pass.Inputs(index)
		}
		for r := range dst.Rows {
			row := dst.Row(r)
			copy(row, inputs.Row(r))
			if shape.Bias {
				row[shape.Inputs] = 1
			}
		}
	})
}

func (l *layer) deltas() matrix.Matrix {
	index := l.index
	return l.byRow(l.script.net[index].Units, func(dst matrix.Dense, tile *keptTile) {
		kernel.Scale(dst.Data, -1, tile.pass.Deltas(index).Data) // the passes find the direction of descent
	})
}

// mostStoredRows is the largest batch whose matrices stay in the cache whole, so that deferring would gain nothing.
const mostStoredRows = 256

// byRow makes a matrix with a row for each row of the batch.
func (c *call) byRow(cols int, fill func(dst matrix.Dense, tile *keptTile)) matrix.Matrix {
	if c.kept == nil {
		c.pass(true)
	}
	c.readRows = true
	kept, tiling := c.kept, c.passes.tiling
	if c.passes.rows <= mostStoredRows {
		whole := kernel.New[float64](c.passes.rows, cols)
		for _, shard := range tiling.Shards {
			for _, tile := range shard {
				fill(whole.RowRange(tile.From, tile.To), &kept[tile.Index])
			}
		}
		return matrix.Of(whole)
	}
	c.tiled = true
	return matrix.Tiled(tiling, cols, func(a *matrix.Arena, tile matrix.Tile) matrix.Dense {
		dst := a.Take(tile.To-tile.From, cols)
		fill(dst, &kept[tile.Index])
		return dst
	})
}

func (c *call) pass(keep bool) {
	score := c.passes.run(c.weights, c.rows(), keep)
	c.gradient = make([]float64, len(score))
	kernel.Scale(c.gradient, -1, score)
	if keep {
		c.kept = c.passes.kept
	}
}

// end lets the next call use the passes' memory, unless a deferred matrix may still need it.
func (c *call) end() {
	c.over, c.passes.wereRead = true, c.readRows
	if c.tiled && !c.script.storeState() {
		c.passes.kept = nil
	}
}

// passes takes batches through the network, and can keep each block's signals.
type passes struct {
	problem func() *learn.Problem[float64]
	score   *learn.Score[float64]
	// wereRead says that the last call read inputs or deltas. The next will too, so its first pass keeps them.
	wereRead bool

	keeps  bool
	rows   int
	tiling *matrix.Tiling
	tiles  int
	kept   []keptTile
}

type keptTile struct {
	pass   *mlp.Pass[float64]
	inputs matrix.Dense // of the first layer, which a pass does not own
}

func (p *passes) run(weights []float64, rows learn.Rows[float64], keep bool) (score []float64) {
	if p.score == nil {
		p.score = learn.NewScore(p.problem(), p.keep)
	}
	p.keeps = keep
	if keep && p.rows != rows.Len() {
		p.cut(rows.Len())
	}
	for keep && len(p.kept) < p.tiles {
		p.kept = append(p.kept, keptTile{pass: mlp.NewPass[float64](p.problem().Net)})
	}
	return p.score.Of(weights, rows)
}

// cut makes a tile of each block of a sweep.
func (p *passes) cut(rows int) {
	problem := p.problem()
	shards := make([][]matrix.Tile, problem.Shards(rows))
	p.rows, p.tiles = rows, 0
	for i := range shards {
		end := learn.Share(rows, i+1, len(shards))
		for from := learn.Share(rows, i, len(shards)); from < end; from += learn.BlockRows {
			shards[i] = append(shards[i], matrix.Tile{Index: p.tiles, From: from, To: min(from+learn.BlockRows, end)})
			p.tiles++
		}
	}
	do := func(tasks int, job func(worker, task int)) { problem.Do(tasks, job) }
	p.tiling = &matrix.Tiling{Shards: shards, Do: do, Workers: problem.Workers}
}

// keep takes a block's memory in exchange for the tile's old one, which spares a copy.
func (p *passes) keep(b *learn.Block[float64]) {
	if !p.keeps {
		return
	}
	first := p.tiling.Shards[b.Shard][0]
	tile := &p.kept[first.Index+(b.First-first.From)/learn.BlockRows]
	tile.inputs.Resize(b.Rows.Len(), b.Rows.Inputs.Cols)
	copy(tile.inputs.Data, b.Rows.Inputs.Data)
	tile.pass, b.Pass = b.Pass, tile.pass
}
