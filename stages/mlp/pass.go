package mlp

import "github.com/ngpipe/ngpipe/stages/kernel"

// A Pass is the memory for taking a block of rows through a network and back. It serves one goroutine.
type Pass[T kernel.Float] struct {
	net     Network
	signals []kernel.Matrix[T] // the inputs, then each layer's outputs
	deltas  []kernel.Matrix[T] // derivatives by each layer's weighted sums
	scratch kernel.Matrix[T]
}

// NewPass makes a pass, whose memory grows to the largest block that it is given.
func NewPass[T kernel.Float](net Network) *Pass[T] {
	return &Pass[T]{net: net, signals: make([]kernel.Matrix[T], len(net)+1), deltas: make([]kernel.Matrix[T], len(net))}
}

// Forward gives the outputs for a block of inputs. They last until the next call.
func (p *Pass[T]) Forward(weights []T, inputs kernel.Matrix[T]) kernel.Matrix[T] {
	p.signals[0] = inputs
	for i, l := range p.net {
		w, sums := Part(p.net, weights, i), &p.signals[i+1]
		sums.Resize(inputs.Rows, l.Units)
		if l.Bias {
			kernel.Affine(*sums, p.signals[i], w.RowRange(0, l.Inputs), w.Row(l.Inputs))
		} else {
			kernel.Mul(*sums, p.signals[i], w)
		}
		Activate(l.Activation, *sums, &p.scratch)
	}
	return p.Outputs()
}

// Outputs gives the result of the last Forward.
func (p *Pass[T]) Outputs() kernel.Matrix[T] { return p.signals[len(p.net)] }

// Inputs gives what a layer took in the last Forward.
func (p *Pass[T]) Inputs(layer int) kernel.Matrix[T] { return p.signals[layer] }

// Deltas gives a layer's result of the last Propagate.
func (p *Pass[T]) Deltas(layer int) kernel.Matrix[T] { return p.deltas[layer] }

// Flip writes the transposes that going backward needs: those of each layer but the first.
func Flip[T kernel.Float](n Network, flipped, weights []T) {
	for i := 1; i < len(n); i++ {
		kernel.Transpose(FlippedPart(n, flipped, i), Part(n, weights, i).RowRange(0, n[i].Inputs))
	}
}

// FlippedPart gives a layer's matrix within what Flip writes: a row of input weights for each unit.
func FlippedPart[T kernel.Float](n Network, flipped []T, layer int) kernel.Matrix[T] {
	return kernel.View(n[layer].Units, n[layer].Inputs, flipped[n[:layer].Size():])
}

// Output is the output layer's activation.
func (p *Pass[T]) Output() Activation { return p.net.Output().Activation }

// OutputDeltas gives the memory for the output layer's deltas, which the caller fills before Propagate.
func (p *Pass[T]) OutputDeltas() kernel.Matrix[T] {
	outputs, deltas := p.Outputs(), &p.deltas[len(p.net)-1]
	deltas.Resize(outputs.Rows, outputs.Cols)
	return *deltas
}

// ApplyOutputSlope turns derivatives by the outputs into those by the output layer's weighted sums.
func (p *Pass[T]) ApplyOutputSlope(derivatives kernel.Matrix[T]) {
	applySlope(p.Output(), derivatives, p.Outputs())
}

// Propagate finds the other layers' deltas from the output layer's: B·ε of Bastian, Gunther and Moon's eq. 35.
func (p *Pass[T]) Propagate(flipped []T) {
	for i := len(p.net) - 1; i > 0; i-- {
		p.deltas[i-1].Resize(p.deltas[i].Rows, p.net[i].Inputs)
		kernel.Mul(p.deltas[i-1], p.deltas[i], FlippedPart(p.net, flipped, i))
		applySlope(p.net[i-1].Activation, p.deltas[i-1], p.signals[i])
	}
}

// ScaleRow multiplies one row's deltas in every layer.
func (p *Pass[T]) ScaleRow(row int, factor T) {
	for _, d := range p.deltas {
		kernel.Scale(d.Row(row), factor, d.Row(row))
	}
}

// AddScore adds the derivatives by the weights, summed over the rows (eq. 35).
func (p *Pass[T]) AddScore(score []T) { p.score(score, kernel.MulTAdd[T]) }

// SetScore is AddScore to zeros.
func (p *Pass[T]) SetScore(score []T) { p.score(score, kernel.MulT[T]) }

func (p *Pass[T]) score(score []T, product func(c, a, b kernel.Matrix[T])) {
	for i, l := range p.net {
		g := Part(p.net, score, i)
		product(g.RowRange(0, l.Inputs), p.signals[i], p.deltas[i])
		if l.Bias {
			product(g.RowRange(l.Inputs, l.Inputs+1), p.ones(), p.deltas[i])
		}
	}
}

// AddInputMoments adds to an upper triangle the summed outer products of a layer's inputs, as many
// as it has room for, starting at one of them. The bias's 1 is the last input.
func (p *Pass[T]) AddInputMoments(moments kernel.Matrix[T], layer, from int) {
	n := min(moments.Rows, p.net[layer].Inputs-from)
	x := p.signals[layer].Block(0, p.signals[layer].Rows, from, from+n)
	kernel.GramAdd(moments.Block(0, n, 0, n), x, 0, n)
	if n < moments.Rows {
		kernel.MulTAdd(moments.Block(0, n, n, n+1), x, p.ones())
		moments.Row(n)[n] += T(x.Rows)
	}
}

// ones is the input that the biases weigh.
func (p *Pass[T]) ones() kernel.Matrix[T] { return kernel.Ones[T](p.signals[0].Rows) }

// Jacobian writes the derivatives by the weights of each row apart.
func (p *Pass[T]) Jacobian(dst kernel.Matrix[T]) {
	for i, l := range p.net {
		start, inputs, deltas := p.net[:i].Size(), &p.signals[i], &p.deltas[i]
		for r := range dst.Rows {
			part, delta := dst.Row(r)[start:], deltas.Row(r)
			kernel.Outer(part, inputs.Row(r), delta)
			if l.Bias {
				copy(part[l.Inputs*l.Units:], delta)
			}
		}
	}
}
