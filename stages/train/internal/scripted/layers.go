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

	gradient []float64
	kept     []signals // of each layer, if the pass has kept them
	readRows bool      // whether inputs or deltas were read
	over     bool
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
	"inputs":   field(2, (*layer).inputMatrix),
	"deltas":   field(3, (*layer).deltaMatrix),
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

func (l *layer) inputMatrix() matrix.Matrix { return l.byRow(l.signals().inputs) }
func (l *layer) deltaMatrix() matrix.Matrix { return l.byRow(l.signals().deltas) }

func (l *layer) signals() signals {
	if l.kept == nil {
		l.pass(true)
	}
	l.readRows = true
	return l.kept[l.index]
}

// mostStoredRows is the largest batch whose matrices stay in the cache whole, so that deferring would gain nothing.
const mostStoredRows = 256

// byRow shows a matrix with a row for each row of the batch.
func (c *call) byRow(whole matrix.Dense) matrix.Matrix {
	if whole.Rows <= mostStoredRows {
		return matrix.Of(whole)
	}
	return matrix.Borrowed(whole, c.passes.tilingOf(whole.Rows))
}

func (c *call) pass(keep bool) {
	score := c.passes.run(c.weights, c.rows(), keep)
	c.gradient = make([]float64, len(score))
	kernel.Scale(c.gradient, -1, score) // the passes find the direction of descent
	if keep {
		c.kept = c.passes.kept
	}
}

// end lets the next call use a large batch's memory again, unless a matrix may still need it.
func (c *call) end() {
	c.over, c.passes.wereRead = true, c.readRows
	if c.readRows && (c.kept[0].inputs.Rows <= mostStoredRows || !c.script.storeState()) {
		clear(c.kept)
	}
}

// passes takes batches through the network, and can keep their signals.
type passes struct {
	problem func() *learn.Problem[float64]
	score   *learn.Score[float64]
	// wereRead says that the last call read inputs or deltas. The next will too, so its first pass keeps them.
	wereRead bool

	keeps  bool
	kept   []signals
	tiling *matrix.Tiling
}

// signals are a layer's inputs and deltas, as scripts see them.
type signals struct{ inputs, deltas matrix.Dense }

func (p *passes) run(weights []float64, rows learn.Rows[float64], keep bool) (score []float64) {
	net := p.problem().Net
	if p.score == nil {
		p.score, p.kept = learn.NewScore(p.problem(), p.keep), make([]signals, len(net))
	}
	p.keeps = keep
	if keep {
		for i, l := range net {
			matrix.CheckSize(rows.Len(), max(l.Fan(), l.Units))
			p.kept[i].inputs.Resize(rows.Len(), l.Fan())
			p.kept[i].deltas.Resize(rows.Len(), l.Units)
		}
	}
	return p.score.Of(weights, rows)
}

func (p *passes) keep(b *learn.Block[float64]) {
	if !p.keeps {
		return
	}
	for i, kept := range p.kept {
		inputs, deltas := b.Inputs(i), b.Deltas(i)
		kernel.Scale(kept.deltas.RowRange(b.First, b.First+deltas.Rows).Data, -1, deltas.Data)
		for r := range inputs.Rows {
			row := kept.inputs.Row(b.First + r)
			row[len(row)-1] = 1 // for the bias; a layer without one overwrites it
			copy(row, inputs.Row(r))
		}
	}
}

// tilingOf cuts rows as a sweep does, so that each core tends to meet the rows that it wrote.
func (p *passes) tilingOf(rows int) *matrix.Tiling {
	if p.tiling == nil || p.tiling.Rows != rows {
		problem := p.problem()
		do := func(tasks int, job func(worker, task int)) { problem.Do(tasks, job) }
		p.tiling = &matrix.Tiling{Rows: rows, Shards: problem.Shards(rows), Do: do, Workers: problem.Workers}
	}
	return p.tiling
}
