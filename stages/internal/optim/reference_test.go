package optim

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"
)

// This file transcribes the equations of Bastian, Gunther and Moon with gonum, a row at a time.

// terms is what one row gives a tanh network, by eqs. 32 and 36.
type terms struct {
	z []*mat.VecDense // each layer's input, with the bias's 1
	b []*mat.Dense    // each layer's backpropagation matrix
	e *mat.VecDense
}

func rowTerms(task Task[float64], weights []float64, row int) (t terms) {
	var a []mat.Matrix
	var slopes []*mat.DiagDense
	z := task.Train.Inputs.Row(row)
	for k, l := range task.Net {
		t.z = append(t.z, mat.NewVecDense(l.Fan(), append(slices.Clone(z), 1)))
		layer := mat.NewDense(l.Fan(), l.Units, mlp.Part(task.Net, weights, k).Data)
		var sums mat.VecDense
		sums.MulVec(layer.T(), t.z[k])
		z, a, slopes = make([]float64, l.Units), append(a, layer.Slice(0, l.Inputs, 0, l.Units).T()), append(slopes, mat.NewDiagDense(l.Units, nil))
		for u := range z {
			z[u] = math.Tanh(sums.AtVec(u))
			slopes[k].SetDiag(u, 1-z[u]*z[u])
		}
	}
	t.e = mat.NewVecDense(len(z), floats.SubTo(make([]float64, len(z)), task.Train.Targets.Row(row), z))
	t.b = []*mat.Dense{mat.DenseCopyOf(slopes[len(a)-1])}
	for k := len(a) - 2; k >= 0; k-- {
		var b mat.Dense
		b.Product(slopes[k], a[k+1].T(), t.b[0])
		t.b = slices.Insert(t.b, 0, &b)
	}
	return t
}

// score is eq. 35 for an error vector, laid out as the weights are.
func (t terms) score(e mat.Vector) *mat.VecDense {
	var all []float64
	for k := range t.z {
		var g mat.Dense
		g.Product(t.z[k], e.T(), t.b[k].T())
		all = append(all, g.RawMatrix().Data...)
	}
	return mat.NewVecDense(len(all), all)
}

// A transcript is the sums over all rows.
type transcript struct {
	score  *mat.VecDense   // eq. 43
	blocks []*mat.SymDense // eq. 44
	fisher *mat.SymDense   // JᵀJ
	sse    float64
}

func transcribe(task Task[float64], weights []float64, alpha float64) transcript {
	s := transcript{score: mat.NewVecDense(len(weights), nil), fisher: identity(len(weights), 0)}
	s.score.ScaleVec(-alpha, mat.NewVecDense(len(weights), weights))
	for _, l := range task.Net {
		s.blocks = append(s.blocks, identity(l.Units, alpha))
	}
	for row := range task.Train.Len() {
		t := rowTerms(task, weights, row)
		s.score.AddVec(s.score, t.score(t.e))
		s.sse += mat.Dot(t.e, t.e)
		for k, block := range s.blocks {
			var delta mat.VecDense
			delta.MulVec(t.b[k], t.e)
			block.SymRankOne(block, mat.Dot(t.z[k], t.z[k])/float64(task.Train.Len()-1), &delta)
		}
		for output := range t.e.Len() {
			unit := mat.NewVecDense(t.e.Len(), nil)
			unit.SetVec(output, 1)
			s.fisher.SymRankOne(s.fisher, 1, t.score(unit))
		}
	}
	return s
}

func identity(n int, times float64) *mat.SymDense {
	m := mat.NewSymDense(n, nil)
	for i := range n {
		m.SetSym(i, i, times)
	}
	return m
}

func inverse(t rapid.TB, m mat.Matrix) *mat.Dense {
	var inverse mat.Dense
	if err := inverse.Inverse(m); err != nil {
		t.Fatal(err)
	}
	return &inverse
}

func product(m mat.Matrix, v mat.Vector) []float64 {
	var image mat.VecDense
	image.MulVec(m, v)
	return image.RawVector().Data
}

func eigenvalues(m *mat.Dense) []float64 {
	var eigen mat.EigenSym
	eigen.Factorize(mat.NewSymDense(m.RawMatrix().Rows, m.RawMatrix().Data), false)
	return eigen.Values(nil)
}

func randomMatrix(r *rand.Rand, rows, cols int) kernel.Matrix[float64] {
	m := kernel.New[float64](rows, cols)
	for i := range m.Data {
		m.Data[i] = 2*r.Float64() - 1
	}
	return m
}

// tanhTask has random rows for layers of the given sizes, the inputs first.
func tanhTask(r *rand.Rand, rows int, sizes ...int) Task[float64] {
	outputs := sizes[len(sizes)-1]
	task := Task[float64]{Train: Rows[float64]{Inputs: randomMatrix(r, rows, sizes[0]), Targets: randomMatrix(r, rows, outputs)}, Units: slices.Repeat([]float64{1}, outputs)}
	for i, units := range sizes[1:] {
		task.Net = append(task.Net, mlp.Layer{Inputs: sizes[i], Units: units, Activation: mlp.Tanh, Bias: true})
	}
	return task
}

func drawTask(t *rapid.T) (Task[float64], []float64) {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	task := tanhTask(r, 2+r.IntN(8), rapid.SliceOfN(rapid.IntRange(1, 4), 2, 4).Draw(t, "sizes")...)
	return task, task.Net.Uniform(r, 1)
}

func settingsFor[T kernel.Float](m Method, task Task[T], epochs int) Settings {
	s := Defaults(m, Shape{Net: task.Net, Rows: task.Train.Len(), Total: task.Train.total()})
	s.Epochs = epochs
	return s
}

func newDouble(task Task[float64], s Settings, weights []float64, c *crew.Crew) *Trainer[float64] {
	if s.Method.Batched() {
		return NewBatched(task, s, weights, c)
	}
	return NewFullBatch(task, s, weights, c)
}

func step[T kernel.Float](t rapid.TB, trainer *Trainer[T]) Point {
	if err := trainer.Epoch(trainer.Propose()); err != nil {
		t.Fatalf("%s: %v", trainer.settings.Method, err)
	}
	trainer.MeasureEffectiveRate()
	return trainer.Latest()
}

func finish[T kernel.Float](t rapid.TB, trainer *Trainer[T]) Result {
	for !trainer.Finished() && !trainer.Stalled() {
		step(t, trainer)
	}
	return trainer.Result()
}

// A rule gives the direction of a step, and the smallest eigenvalue of the matrix that the score was multiplied by.
type rule func(t rapid.TB, task Task[float64], s transcript, epoch int) (direction []float64, leastGain float64)

func ordinaryRule(_ rapid.TB, _ Task[float64], s transcript, _ int) ([]float64, float64) {
	return s.score.RawVector().Data, 1
}

func simplifiedRule(t rapid.TB, task Task[float64], s transcript, _ int) (direction []float64, leastGain float64) {
	leastGain = math.Inf(1)
	for k, l := range task.Net {
		var c mat.Dense // eq. 38, transposed
		c.Mul(mat.NewDense(l.Fan(), l.Units, mlp.Part(task.Net, s.score.RawVector().Data, k).Data), inverse(t, s.blocks[k]))
		direction, leastGain = append(direction, c.RawMatrix().Data...), min(leastGain, eigenvalues(inverse(t, s.blocks[k]))[0])
	}
	return direction, leastGain
}

func adaptiveRule(form Form, size int) rule {
	h := mat.DenseCopyOf(identity(size, 1))
	return func(t rapid.TB, task Task[float64], s transcript, epoch int) ([]float64, float64) {
		delta, g := 1/float64(epoch+1), inverse(t, h)
		var term mat.Dense
		switch form {
		case Printed:
			term.Product(h, s.score, s.score.T(), h)
			term.Scale(delta/(1+mat.Inner(s.score, h, s.score)), &term)
			h.Scale(1+delta, h)
			h.Sub(h, &term)
			return product(h, s.score), eigenvalues(h)[0]
		case Score:
			term.Outer(delta, s.score, s.score)
		case Jacobian:
			term.Scale(delta/float64(task.Train.Len()), s.fisher)
		}
		g.Scale(1-delta, g)
		g.Add(g, &term)
		h = inverse(t, g)
		return product(h, s.score), eigenvalues(h)[0]
	}
}

func TestThePapersRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task, weights := drawTask(t)
		s := settingsFor(rapid.SampledFrom([]Method{OGL, SNGL, ANGL, ANGL, ANGL}).Draw(t, "method"), task, 4)
		s.Form = rapid.SampledFrom([]Form{Jacobian, Score, Printed}).Draw(t, "form")
		s.Rate, s.Anneal, s.Prior, s.Damping = 0.02, 0.05, 0.1, 0.1
		trainer := NewFullBatch(task, s, slices.Clone(weights), &crew.Crew{})
		next := map[Method]rule{OGL: ordinaryRule, SNGL: simplifiedRule, ANGL: adaptiveRule(s.Form, len(weights))}[s.Method]
		for epoch := 1; epoch <= s.Epochs; epoch++ {
			direction, leastGain := next(t, task, transcribe(task, weights, s.Prior), epoch)
			rate := math.Min(s.Rate, s.Anneal/float64(epoch))
			floats.AddScaled(weights, rate, direction)
			point := step(t, trainer)
			if got := trainer.Result().Weights; !floats.EqualApprox(got, weights, 1e-10) {
				t.Fatalf("epoch %d gives %v, want %v", epoch, got, weights)
			}
			if want := transcribe(task, weights, 0).sse; math.Abs(point.SSE-want) > 1e-9 {
				t.Fatalf("the SSE is %v, want %v", point.SSE, want)
			}
			if math.Abs(point.EffectiveRate/(rate*leastGain)-1) > 1e-6 {
				t.Fatalf("the effective rate of epoch %d is %v, want %v", epoch, point.EffectiveRate, rate*leastGain)
			}
		}
	})
}

func TestLMTakesTheDampedGaussNewtonStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task, weights := drawTask(t)
		s := settingsFor(LM, task, 1)
		s.Prior, s.Damping = 0.1, 50 // enough for the first try to succeed
		got, want := finish(t, NewFullBatch(task, s, weights, &crew.Crew{})).Weights, transcribe(task, weights, s.Prior)
		want.fisher.AddSym(want.fisher, identity(len(weights), s.Prior+s.Damping))
		if floats.Add(weights, product(inverse(t, want.fisher), want.score)); !floats.EqualApprox(got, weights, 1e-10) {
			t.Fatalf("got %v, want %v", got, weights)
		}
	})
}

func TestLMWithTheAdaptivePrior(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const shrink, damping = 0.3, 50
		task, weights := drawTask(t)
		trainer, want := NewFullBatch(task, settingsFor(LM, task, 1), weights, &crew.Crew{}), transcribe(task, weights, 0)
		if err := trainer.Epoch(Controls{Epoch: 1, Method: LM, Damping: damping, Shrink: shrink}); err != nil {
			t.Fatal(err)
		}
		meanSquare := func(w []float64) float64 { return floats.Dot(w, w) / float64(len(w)) }
		for k, l := range task.Net {
			links := mlp.Part(task.Net, weights, k).RowRange(0, l.Inputs)
			for i, w := range links.Data {
				variance := 0.7*meanSquare(links.Row(i/l.Units)) + 0.3*meanSquare(links.Data) + 0.2/float64(l.Inputs)
				at := task.Net[:k].Size() + i
				want.fisher.SetSym(at, at, want.fisher.At(at, at)+shrink/variance)
				want.score.SetVec(at, want.score.AtVec(at)-shrink/variance*w)
			}
		}
		want.fisher.AddSym(want.fisher, identity(len(weights), damping))
		got := trainer.Result().Weights
		if floats.Add(weights, product(inverse(t, want.fisher), want.score)); !floats.EqualApprox(got, weights, 1e-10) {
			t.Fatalf("got %v, want %v", got, weights)
		}
	})
}

// Adam is Kingma and Ba's algorithm 1. EKFAC is the same in each layer's eigenbasis, into which it carries its moments.
func TestAdamInABasis(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task, weights := drawTask(t)
		checkAdam(t, rapid.SampledFrom([]Method{Adam, EKFAC}).Draw(t, "method"), rapid.SampledFrom([]float64{Unset, 0}).Draw(t, "stopAt"), task, weights)
	})
	r := rand.New(rand.NewPCG(1, 2))
	wide := tanhTask(r, 3, 1, maxBlock+5, 1)
	checkAdam(t, EKFAC, Unset, wide, wide.Net.Scaled(r))
}

func checkAdam(t rapid.TB, method Method, stopAt float64, task Task[float64], weights []float64) {
	s := settingsFor(method, task, 5)
	s.Prior, s.Cools, s.Shrinks, s.StopAt = 0.1, false, false, stopAt
	trainer := NewBatched(task, s, slices.Clone(weights), &crew.Crew{})
	m, average := trainer.optimizer.(*minibatch[float64]), slices.Clone(weights)
	layers := make([]plainAdam, len(task.Net))
	for epoch := 1.0; epoch <= 5; epoch++ {
		score := transcribe(task, weights, s.Prior).score.RawVector().Data
		step(t, trainer)
		for k, l := range task.Net {
			left, right, rate := mat.DenseCopyOf(identity(l.Fan(), 1)), mat.DenseCopyOf(identity(l.Units, 1)), s.Rate
			if method == EKFAC {
				own := m.bases.layers[k]
				left, right, rate = whole(own.inputs), whole(own.deltas), rate*own.pace
			}
			beta1 := m.beta1
			if method == EKFAC && stopAt != Unset {
				beta1 = (epoch - 1) / warmingSteps
			}
			move := layers[k].step(dense(mlp.Part(task.Net, score, k)), left, right, beta1, m.beta2, epoch)
			floats.AddScaled(mlp.Part(task.Net, weights, k).Data, rate, move.RawMatrix().Data)
		}
		for i, w := range weights {
			average[i] += (w - average[i]) * m.span / (epoch - 1 + m.span)
		}
		if got := trainer.Result().Weights; !floats.EqualApprox(got, average, 1e-6) {
			t.Fatalf("epoch %v gives %v, want %v", epoch, got, average)
		}
	}
}

func dense(m kernel.Matrix[float64]) *mat.Dense {
	return mat.NewDense(m.Rows, m.Cols, slices.Clone(m.Data))
}

// whole is a side's block-diagonal matrix.
func whole(s side[float64]) *mat.Dense {
	m := mat.DenseCopyOf(identity(s[len(s)-1].to, 0))
	for _, b := range s {
		m.Slice(b.from, b.to, b.from, b.to).(*mat.Dense).Copy(dense(b.by[forth]))
	}
	return m
}

// plainAdam keeps the first moment in the weights' own coordinates.
type plainAdam struct {
	first, second, left, right *mat.Dense
	bias                       float64 // the product of every β₁ so far
}

func (a *plainAdam) step(g, left, right *mat.Dense, beta1, beta2, t float64) *mat.Dense {
	if a.first == nil {
		rows, cols := g.Dims()
		*a = plainAdam{mat.NewDense(rows, cols, nil), mat.NewDense(rows, cols, nil), left, right, 1}
	}
	var l, r, turned, first, move mat.Dense
	l.Mul(left.T(), a.left)
	l.MulElem(&l, &l)
	r.Mul(a.right.T(), right)
	r.MulElem(&r, &r)
	a.second.Product(&l, mat.DenseCopyOf(a.second), &r)
	a.left, a.right, a.bias = left, right, a.bias*beta1

	turned.Product(left.T(), g, right)
	a.first.Apply(func(i, j int, v float64) float64 { return beta1*v + (1-beta1)*g.At(i, j) }, a.first)
	a.second.Apply(func(i, j int, v float64) float64 { return beta2*v + (1-beta2)*math.Pow(turned.At(i, j), 2) }, a.second)
	first.Product(left.T(), a.first, right)
	first.Apply(func(i, j int, v float64) float64 {
		return v / (1 - a.bias) / math.Sqrt(a.second.At(i, j)/(1-math.Pow(beta2, t))+1e-16)
	}, &first)
	move.Product(left, &first, right.T())
	return &move
}

func TestABasisFindsTheEigenvectors(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	const n = 21
	rows := randomMatrix(r, 15, n) // fewer than n, so there is a null space
	b, moments := newBasis[float64](0, n, 1), kernel.New[float64](n, n)
	kernel.Gram(moments, rows)
	for i := range 400 {
		copy(b.fresh(0).Data, moments.Data)
		b.renew(i == 0)
	}
	var products, diagonal mat.Dense
	products.Mul(dense(b.by[back]), dense(b.by[forth]))
	diagonal.Product(dense(b.by[back]), dense(moments), dense(b.by[forth]))
	values := eigenvalues(dense(moments))
	slices.Reverse(values)
	if !mat.EqualApprox(&products, identity(n, 1), 1e-9) || !mat.EqualApprox(&diagonal, mat.NewDiagDense(n, values), 1e-6) {
		t.Fatalf("the moments in the basis are\n%.3f\nbut their eigenvalues %.3f", mat.Formatted(&diagonal), values)
	}

	steps := kernel.View(n-2, 1, slices.Repeat([]float64{1}, n-2))
	side[float64]{b}.emphasise(steps, 2)
	for i, got := range steps.Data {
		if want := math.Sqrt(max(1, values[i+2]*n/floats.Sum(values))); math.Abs(got-want) > 1e-3 {
			t.Errorf("the step along eigenvector %d is %v long, want %v", i+2, got, want)
		}
	}
}

func TestSearchesFindTheRidgeSolution(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	task := tanhTask(r, 700, 30, 2)
	task.Net[0].Activation, task.Net[0].Bias = mlp.Linear, false
	x := dense(task.Train.Inputs)
	var normal, want mat.Dense
	normal.Mul(x.T(), x)
	normal.Add(&normal, identity(30, 5))
	want.Product(inverse(t, &normal), x.T(), dense(task.Train.Targets))
	for _, method := range []Method{LM, LBFGS} {
		s := settingsFor(method, task, Unset)
		s.Prior = 5
		trainer := NewFullBatch(task, s, task.Net.Scaled(r), &crew.Crew{})
		if got := finish(t, trainer).Weights; !floats.EqualApprox(got, want.RawMatrix().Data, 1e-7) || len(trainer.Curve) > 50 {
			t.Errorf("%s ends after %d epochs, %g from the solution", method, len(trainer.Curve), floats.Distance(got, want.RawMatrix().Data, 2))
		}
	}
}
