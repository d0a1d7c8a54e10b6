package optim

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// errorSums are a network's errors, summed over rows.
type errorSums struct {
	loss  float64 // the negative log-likelihood, which training lowers
	sse   float64 // in the targets' own units
	wrong float64 // rows whose largest output is not their class
	rows  float64
}

func (e *errorSums) add(other errorSums) {
	*e = errorSums{e.loss + other.loss, e.sse + other.sse, e.wrong + other.wrong, e.rows + other.rows}
}

// A meter measures errors.
type meter[T kernel.Float] struct {
	*team[T]
	units   []float64 // of each output, in its target's own unit; nil for classes
	byShard [maxShards]errorSums
}

func (m *meter[T]) measure(rows Rows[T], weights []T) errorSums {
	clear(m.byShard[:])
	m.sweep(rows, weights, m)
	return m.total()
}

func (m *meter[T]) total() (total errorSums) {
	for _, sums := range m.byShard {
		total.add(sums)
	}
	return total
}

// error is the share of wrong classes, or the root mean square error.
func (m *meter[T]) error(e errorSums) float64 {
	if m.units == nil {
		return e.wrong / e.rows
	}
	return math.Sqrt(e.sse / e.rows / float64(len(m.units)))
}

// trivialSSE is the squared error per row of predicting the mean.
func (m *meter[T]) trivialSSE(rows Rows[T]) (sse float64) {
	for column := range rows.Targets.Cols {
		var sum, squares float64
		for row := range rows.Len() {
			y := float64(rows.Targets.Data[row*rows.Targets.Cols+column])
			sum, squares = sum+y, squares+float64(y*y)
		}
		n, unit := float64(rows.Len()), 1.0
		if m.units != nil {
			unit = m.units[column]
		}
		sse += float64((squares - sum*sum/n) / n * unit * unit)
	}
	return sse
}

func (m *meter[T]) visit(shard int, b *bench[T], block Rows[T]) {
	if m.units == nil {
		m.byShard[shard].add(m.classErrors(b, block))
	} else {
		m.byShard[shard].add(m.numberErrors(b.Outputs(), block))
	}
}

func (r Rows[T]) count(row int) float64 {
	if r.Counts == nil {
		return 1
	}
	return float64(r.Counts[row])
}

func (m *meter[T]) numberErrors(outputs kernel.Matrix[T], block Rows[T]) (e errorSums) {
	for column, unit := range m.units {
		squares, rows := 0.0, 0.0
		for row := range block.Len() {
			at, count := row*len(m.units)+column, block.count(row)
			miss := float64(block.Targets.Data[at] - outputs.Data[at])
			squares, rows = squares+float64(count*miss*miss), rows+count
		}
		e = errorSums{loss: e.loss + float64(squares/2), sse: e.sse + float64(squares*unit*unit), rows: rows}
	}
	return e
}

func (m *meter[T]) classErrors(b *bench[T], block Rows[T]) (e errorSums) {
	outputs, softmax := b.Outputs(), m.net.Output().Activation == mlp.Softmax
	b.scratch.Resize(1, len(outputs.Data)+2*block.Len())
	terms, byRow := kernel.View(outputs.Rows, outputs.Cols, b.scratch.Data), kernel.View(2, block.Len(), b.scratch.Data[len(outputs.Data):])
	chances, squares := byRow.Row(0), byRow.Row(1)
	kernel.MulElem(terms.Data, outputs.Data, block.Targets.Data)
	kernel.RowSums(chances, terms)
	copy(terms.Data, outputs.Data)
	kernel.AddScaled(terms.Data, -1, block.Targets.Data)
	kernel.MulElem(terms.Data, terms.Data, terms.Data)
	kernel.RowSums(squares, terms)
	for row, square := range squares {
		count := block.count(row)
		e.sse, e.rows = e.sse+float64(count*float64(square)), e.rows+count
		if sure := softmax && chances[row] > 0.51; !sure && beaten(outputs.Row(row), slices.Index(block.Targets.Row(row), 1)) {
			e.wrong += count
		}
	}
	if !softmax {
		e.loss = e.sse / 2
		return e
	}
	kernel.Log(chances, chances)
	for row, logChance := range chances {
		if !math.IsInf(float64(logChance), -1) { // a class that the training rows lack has no target
			e.loss -= float64(block.count(row) * float64(logChance))
		}
	}
	return e
}

// beaten reports whether another class is predicted. Of equal outputs the first wins.
func beaten[T kernel.Float](outputs []T, class int) bool {
	return slices.Index(outputs, slices.Max(outputs)) != class
}
