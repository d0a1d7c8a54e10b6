package learn_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/internal/learntest"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A lossCase has a loss, an output that suits it, and a row's loss as its paper writes it.
type lossCase struct {
	loss   learn.Loss
	output mlp.Activation
	plain  func(y, t float64) float64
}

func halfSquare(y, t float64) float64 { return (y - t) * (y - t) / 2 }
func bitLoss(p, t float64) float64    { return -t*math.Log(p) - (1-t)*math.Log(1-p) }

var lossCases = []lossCase{
	{learn.Squared, mlp.Linear, halfSquare},
	{learn.Squared, mlp.Tanh, halfSquare},
	{learn.Squared, mlp.Softmax, halfSquare},
	{learn.Log, mlp.Softmax, func(p, t float64) float64 { return -t * math.Log(p) }},
	{learn.Log, mlp.Logistic, bitLoss},
	{learn.Log, mlp.Tanh, func(y, t float64) float64 { return bitLoss((1+y)/2, (1+t)/2) }},
	{learn.Huber(0.4), mlp.Tanh, func(y, t float64) float64 {
		return halfSquare(y, t) - math.Pow(max(math.Abs(y-t)-0.4, 0), 2)/2
	}},
	{learn.Quantile(0.8), mlp.Linear, func(y, t float64) float64 { return max(0.8*(t-y), 0.2*(y-t)) }},
}

// problem has counted rows, whose targets mark one of three outputs.
func (c lossCase) problem(r *rand.Rand) *learn.Problem[float64] {
	task := learntest.TanhTask(r, 5, 2, 3, 3)
	task.Loss, task.Net[1].Activation, task.Train.Counts = c.loss, c.output, []float64{1, 2, 0, 0.5, 3}
	clear(task.Train.Targets.Data)
	for row := range 5 {
		task.Train.Targets.Row(row)[r.IntN(3)] = 1
	}
	return &learn.Problem[float64]{Meter: learntest.Meter(task), Rows: task.Train, Settings: learn.Settings{Prior: 0.3}}
}

func TestLossesAndTheirGradients(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, c := range lossCases {
		p := c.problem(r)
		weights := p.Net.Uniform(r, 1)
		cost := func(weights []float64) float64 {
			sum := p.Prior / 2 * floats.Dot(weights, weights)
			for i, y := range mlp.NewPass[float64](p.Net).Forward(weights, p.Rows.Inputs).Data {
				sum += p.Rows.Counts[i/3] * c.plain(y, p.Rows.Targets.Data[i])
			}
			return sum
		}
		if got := p.Cost(p.Measure(weights, p.Rows), weights); math.Abs(got-cost(weights)) > 1e-12 {
			t.Errorf("%s on %s costs %v, want %v", c.loss.Name, c.output, got, cost(weights))
		}
		want := fd.Gradient(nil, cost, weights, &fd.Settings{Formula: fd.Central})
		floats.Scale(-1, want)
		if got := learn.NewScore(p, nil).Of(weights, p.Rows); !floats.EqualApprox(got, want, 1e-7) {
			t.Errorf("%s on %s has the score %v, want %v", c.loss.Name, c.output, got, want)
		}
	}
}

func TestTheWordLossAndItsGradient(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for output, low := range map[mlp.Activation]float64{mlp.Logistic: 0, mlp.Tanh: -1} {
		p := lossCase{loss: learn.Word, output: output}.problem(r)
		p.Prior = 0
		for i, bit := range p.Rows.Targets.Data {
			p.Rows.Targets.Data[i] = low + bit*(1-low)
		}
		cost := func(weights []float64) (sum float64) {
			logs := make([]float64, p.Rows.Len())
			for i, y := range mlp.NewPass[float64](p.Net).Forward(weights, p.Rows.Inputs).Data {
				logs[i/3] += bitLoss((y-low)/(1-low), (p.Rows.Targets.Data[i]-low)/(1-low))
			}
			for row, loss := range logs {
				sum += p.Rows.Counts[row] * (2*(1-math.Exp(-loss/2)) + loss/20)
			}
			return sum
		}
		weights := p.Net.Uniform(r, 1)
		want := fd.Gradient(nil, cost, weights, &fd.Settings{Formula: fd.Central})
		floats.Scale(-1, want)
		if got := learn.NewScore(p, nil).Of(weights, p.Rows); !floats.EqualApprox(got, want, 1e-7) {
			t.Errorf("on %s the score is %v, want %v", output, got, want)
		}
		if got := p.Measure(weights, p.Rows).Loss; math.Abs(got-cost(weights)) > 1e-12 {
			t.Errorf("on %s the loss is %v, want %v", output, got, cost(weights))
		}
	}
}

// Where the targets are the outputs, the Fisher matrix is the Hessian of the loss.
func TestFisherMatricesAreHessiansAtAPerfectFit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, c := range lossCases[:len(lossCases)-1] { // the quantile loss has a kink there
		p := c.problem(r)
		weights, pass := p.Net.Uniform(r, 1), mlp.NewPass[float64](p.Net)
		copy(p.Rows.Targets.Data, pass.Forward(weights, p.Rows.Inputs).Data)
		got, want := kernel.New[float64](len(weights), len(weights)), &mat.SymDense{}
		learn.NewFisher(p).Add(got, weights)
		fd.Hessian(want, func(weights []float64) (sum float64) {
			for i, y := range pass.Forward(weights, p.Rows.Inputs).Data {
				sum += p.Rows.Counts[i/3] * c.plain(y, p.Rows.Targets.Data[i])
			}
			return sum
		}, weights, &fd.Settings{Formula: fd.Central, Step: 1e-4})
		if !mat.EqualApprox(mat.NewSymDense(got.Rows, got.Data), want, 1e-5) {
			t.Errorf("%s on %s has another Fisher matrix than its Hessian", c.loss.Name, c.output)
		}
	}
}

func TestAClassWithoutATargetHasNoLoss(t *testing.T) {
	task := learn.Task[float64]{Net: mlp.Network{{Inputs: 3, Units: 3, Activation: mlp.Softmax}}, Loss: learn.Log}
	rows := learn.Rows[float64]{Inputs: kernel.New[float64](2, 3), Targets: kernel.View(2, 3, []float64{1, 0, 0, 0, 0, 0}), Counts: []float64{2, 8}}
	kernel.Log(rows.Inputs.Data, []float64{0.7, 0.2, 0.1, 0.1, 0.1, 0.8})
	got := learntest.Meter(task).Measure([]float64{1, 0, 0, 0, 1, 0, 0, 0, 1}, rows)
	if !floats.EqualApprox([]float64{got.Loss, got.SSE, got.Count}, []float64{-2 * math.Log(0.7), 2*0.14 + 8*0.66, 10}, 1e-12) {
		t.Errorf("the errors are %+v", got)
	}
}

func TestAStateOfAnotherShapeIsRefused(t *testing.T) {
	keep := func(n int) func(*learn.State) { return func(s *learn.State) { learn.Vectors(s, make([]float32, n)) } }
	saved, _ := learn.Save(keep(4))
	for n, fits := range map[int]bool{3: false, 4: true, 5: false} {
		if err := learn.Load(saved, keep(n)); (err == nil) != fits {
			t.Errorf("loading %d of 4 numbers gives %v", n, err)
		}
	}
}
