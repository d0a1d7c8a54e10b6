package learn

import "github.com/ngpipe/ngpipe/stages/kernel"

// Errors are a network's errors, summed over rows.
type Errors struct {
	Loss  float64
	SSE   float64 // the squared errors, in the targets' own units
	Count float64 // of the rows
}

func (e *Errors) add(other Errors) {
	*e = Errors{e.Loss + other.Loss, e.SSE + other.SSE, e.Count + other.Count}
}

// A Meter measures errors.
type Meter[T kernel.Float] struct {
	*Passes[T]
	Loss  Objective[T]
	Units []float64 // as in Task

	byShard [maxShards]Errors
	add     Visitor[T]
}

// NewMeter makes a Meter, which serves one goroutine.
func NewMeter[T kernel.Float](passes *Passes[T], loss Loss, units []float64) *Meter[T] {
	m := &Meter[T]{Passes: passes, Loss: objectiveOf[T](loss), Units: units}
	m.add = m.Add
	return m
}

// Measure gives the errors of some weights on some rows.
func (m *Meter[T]) Measure(weights []T, rows Rows[T]) Errors {
	m.Sweep(weights, rows, m.add)
	return m.Take()
}

// Add measures a block of a sweep that has another purpose too.
func (m *Meter[T]) Add(b *Block[T]) {
	var e Errors
	if m.Units == nil {
		e = classSquares(b)
	} else {
		e = numberSquares(b, m.Units)
	}
	e.Loss = m.Loss.Sum(b)
	m.byShard[b.Shard].add(e)
}

// Take gives all that was added since it was last called.
func (m *Meter[T]) Take() (total Errors) {
	for _, sums := range m.byShard {
		total.add(sums)
	}
	clear(m.byShard[:])
	return total
}

func numberSquares[T kernel.Float](b *Block[T], units []float64) (e Errors) {
	outputs, targets, counts := b.Outputs().Data, b.Rows.Targets.Data, b.Rows.Counts
	b.Squares = 0
	for column, unit := range units {
		squares := 0.0
		for row, at := 0, column; at < len(outputs); row, at = row+1, at+len(units) {
			miss, count := float64(targets[at]-outputs[at]), 1.0
			if counts != nil {
				count = float64(counts[row])
			}
			squares += float64(count * miss * miss)
		}
		b.Squares += squares
		e.SSE += float64(squares * unit * unit)
	}
	e.Count = b.Rows.Total()
	return e
}

func classSquares[T kernel.Float](b *Block[T]) (e Errors) {
	terms, byRow := b.termsByRow()
	copy(terms.Data, b.Outputs().Data)
	kernel.AddScaled(terms.Data, -1, b.Rows.Targets.Data)
	kernel.MulElem(terms.Data, terms.Data, terms.Data)
	kernel.RowSums(byRow, terms)
	for row, square := range byRow {
		e.SSE += float64(b.Rows.Count(row) * float64(square))
	}
	b.Squares, e.Count = e.SSE, b.Rows.Total()
	return e
}

// termsByRow gives scratch memory for a number at each output, and for one at each row.
func (b *Block[T]) termsByRow() (terms kernel.Matrix[T], byRow []T) {
	outputs := b.Outputs()
	b.Scratch.Resize(1, len(outputs.Data)+outputs.Rows)
	return kernel.View(outputs.Rows, outputs.Cols, b.Scratch.Data), b.Scratch.Data[len(outputs.Data):]
}

// MeanSSE estimates the squared error per row of predicting the targets' mean. Without units it is that of the outputs.
func MeanSSE[T kernel.Float](rows Rows[T], units []float64) (sse float64) {
	rows = rows.Sample(512)
	targets := rows.Targets
	if rows.picks != nil {
		targets = kernel.Matrix[T]{}
		gather(&targets, rows.Targets, rows.picks)
	}
	for column := range targets.Cols {
		var sum, squares float64
		for row := range targets.Rows {
			y := float64(targets.Data[row*targets.Cols+column])
			sum, squares = sum+y, squares+float64(y*y)
		}
		n, unit := float64(targets.Rows), 1.0
		if units != nil {
			unit = units[column]
		}
		sse += float64((squares - sum*sum/n) / n * unit * unit)
	}
	return sse
}
