package mlp

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"
)

// plainForward takes one row through the network with the standard library's functions.
func plainForward(net Network, weights, x []float64) []float64 {
	for _, l := range net {
		y := make([]float64, l.Units)
		for u := range y {
			for i, v := range append(slices.Clone(x), 1)[:l.Fan()] {
				y[u] += v * weights[i*l.Units+u]
			}
			y[u] = map[Activation]float64{
				Tanh: math.Tanh(y[u]), Logistic: 1 / (1 + math.Exp(-y[u])), ReLU: max(0, y[u]), Linear: y[u], Softmax: math.Exp(y[u]),
			}[l.Activation]
		}
		if l.Activation == Softmax {
			floats.Scale(1/floats.Sum(y), y)
		}
		x, weights = y, weights[l.Fan()*l.Units:]
	}
	return x
}

func TestDerivativesMatchFiniteDifferences(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		activations := []Activation{Tanh, Logistic, ReLU, Linear, Softmax}
		var net Network
		for inputs, hidden := 1+r.IntN(4), r.IntN(3); len(net) < hidden+1; inputs = net.Output().Units {
			net = append(net, Layer{inputs, 1 + r.IntN(4), activations[r.IntN(4)], true})
		}
		last := &net[len(net)-1]
		last.Activation, last.Bias = activations[r.IntN(5)], r.IntN(2) == 0
		weights, flipped := net.Scaled(r), make([]float64, net.Size())
		x, y := kernel.New[float64](3, net[0].Inputs), kernel.New[float64](3, last.Units)
		for i := range x.Data {
			x.Data[i] = r.NormFloat64()
		}
		for i := range y.Rows {
			y.Row(i)[r.IntN(y.Cols)] = 1
		}
		agree := func(what string, got []float64, f func(weights []float64) float64) {
			if want := fd.Gradient(nil, f, weights, &fd.Settings{Formula: fd.Central, Step: 1e-8}); !floats.EqualApprox(got, want, 1e-5) {
				t.Fatalf("%s of %v is %v, want %v", what, net, got, want)
			}
		}

		pass, score := NewPass[float64](net), make([]float64, net.Size())
		outputs := pass.Forward(weights, x)
		if want := plainForward(net, weights, x.Row(2)); !floats.EqualApprox(outputs.Row(2), want, 1e-13) {
			t.Fatalf("%v gives %v, want %v", net, outputs.Row(2), want)
		}
		Flip(net, flipped, weights)
		// The derivatives of the sum of the outputs that y marks.
		copy(pass.OutputDeltas().Data, y.Data)
		pass.ApplyOutputSlope(pass.OutputDeltas())
		pass.Propagate(flipped)
		pass.AddScore(score)
		marked := func(w []float64, row int) float64 { return floats.Dot(plainForward(net, w, x.Row(row)), y.Row(row)) }
		agree("the score", score, func(w []float64) float64 { return marked(w, 0) + marked(w, 1) + marked(w, 2) })

		from, moments := r.IntN(net[0].Inputs), kernel.New[float64](2, 2)
		if net[0].Bias {
			pass.AddInputMoments(moments, 0, from)
			want := 0.0
			for i := range x.Rows {
				want += x.Row(i)[from] * append(slices.Clone(x.Row(i)), 1)[from+1]
			}
			if math.Abs(moments.Row(0)[1]-want) > 1e-12 {
				t.Fatalf("the moments are %v, want %v at the top right", moments, want)
			}
		}

		jacobian := kernel.New[float64](3, net.Size())
		pass.Jacobian(jacobian)
		agree("the Jacobian", jacobian.Row(1), func(w []float64) float64 { return marked(w, 1) })
	})
}
