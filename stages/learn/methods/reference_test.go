package methods

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/internal/learntest"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"
)

// This file transcribes the equations of Bastian, Gunther and Moon with gonum, a row at a time.

type Task = learn.Task[float64]

// terms is what one row gives a tanh network, by eqs. 32 and 36.
type terms struct {
	z []*mat.VecDense // each layer's input, with the bias's 1
	b []*mat.Dense    // each layer's backpropagation matrix
	e *mat.VecDense
}

func rowTerms(task Task, weights []float64, row int) (t terms) {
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

func transcribe(task Task, weights []float64, alpha float64) transcript {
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

func drawTask(t *rapid.T) (Task, []float64) {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	task := learntest.TanhTask(r, 2+r.IntN(8), rapid.SliceOfN(rapid.IntRange(1, 4), 2, 4).Draw(t, "sizes")...)
	return task, task.Net.Uniform(r, 1)
}

func newOptimizer(m learn.Method, s learn.Settings, task Task, weights []float64) optimizer {
	p := &problem{Meter: learntest.Meter(task), Settings: s, Rows: task.Train, Pause: func() bool { return false }}
	return m.New(p, slices.Clone(weights))
}

// step takes an epoch, and gives the weights after it.
func step(t rapid.TB, o optimizer, at learn.Controls) []float64 {
	if _, err := o.Epoch(at); err != nil {
		t.Fatal(err)
	}
	return o.Weights()
}

// A rule gives the direction of a step, and the smallest eigenvalue of the matrix that the score was multiplied by.
type rule func(t rapid.TB, task Task, s transcript, epoch int) (direction []float64, leastGain float64)

func ordinaryRule(_ rapid.TB, _ Task, s transcript, _ int) ([]float64, float64) {
	return s.score.RawVector().Data, 1
}

func simplifiedRule(t rapid.TB, task Task, s transcript, _ int) (direction []float64, leastGain float64) {
	leastGain = math.Inf(1)
	for k, l := range task.Net {
		var c mat.Dense // eq. 38, transposed
		c.Mul(mat.NewDense(l.Fan(), l.Units, mlp.Part(task.Net, s.score.RawVector().Data, k).Data), inverse(t, s.blocks[k]))
		direction, leastGain = append(direction, c.RawMatrix().Data...), min(leastGain, eigenvalues(inverse(t, s.blocks[k]))[0])
	}
	return direction, leastGain
}

func adaptiveRule(form string, size int) rule {
	h := mat.DenseCopyOf(identity(size, 1))
	return func(t rapid.TB, task Task, s transcript, epoch int) ([]float64, float64) {
		delta, g := 1/float64(epoch+1), inverse(t, h)
		var term mat.Dense
		switch form {
		case PrintedForm:
			term.Product(h, s.score, s.score.T(), h)
			term.Scale(delta/(1+mat.Inner(s.score, h, s.score)), &term)
			h.Scale(1+delta, h)
			h.Sub(h, &term)
			return product(h, s.score), eigenvalues(h)[0]
		case ScoreForm:
			term.Outer(delta, s.score, s.score)
		case JacobianForm:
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
		method := []learn.Method{OGL, SNGL, ANGL, ANGL, ANGL}[rapid.IntRange(0, 4).Draw(t, "method")]
		s := learn.Settings{Prior: 0.1, Form: rapid.SampledFrom([]string{JacobianForm, ScoreForm, PrintedForm}).Draw(t, "form")}
		if method.Uses(learn.Momentum) {
			s.Momentum = rapid.SampledFrom([]float64{0, 0.5}).Draw(t, "momentum")
		}
		o, velocity := newOptimizer(method, s, task, weights), make([]float64, len(weights))
		next := map[string]rule{"ogl": ordinaryRule, "sngl": simplifiedRule, "angl": adaptiveRule(s.Form, len(weights))}[method.Name]
		for epoch := 1; epoch <= 4; epoch++ {
			direction, leastGain := next(t, task, transcribe(task, weights, s.Prior), epoch)
			rate := 0.02 / float64(epoch)
			floats.AddScaledTo(velocity, direction, s.Momentum, velocity)
			floats.AddScaled(weights, rate, velocity)
			if got := step(t, o, learn.Controls{Epoch: epoch, Rate: rate, Damping: s.Prior}); !floats.EqualApprox(got, weights, 1e-10) {
				t.Fatalf("epoch %d gives %v, want %v", epoch, got, weights)
			}
			if got, want := learntest.Meter(task).Measure(weights, task.Train).SSE, transcribe(task, weights, 0).sse; math.Abs(got-want) > 1e-9 {
				t.Fatalf("the SSE is %v, want %v", got, want)
			}
			if got := o.(learn.EffectiveRater).LeastGain(); math.Abs(got/leastGain-1) > 1e-6 {
				t.Fatalf("the least gain of epoch %d is %v, want %v", epoch, got, leastGain)
			}
		}
	})
}

func TestBatchesTakeThePapersStepsOnTheirRows(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	task := learntest.TanhTask(r, 12, 3, 4, 2)
	for _, method := range []learn.Method{OGL, SNGL} {
		s, weights := learn.Settings{Prior: 0.3, Batch: 4, Seed: 7}, task.Net.Scaled(r)
		got := step(t, newOptimizer(method, s, task, weights), learn.Controls{Epoch: 2, Rate: 0.02, Damping: 0.1})
		order := make([]int, 12)
		learn.Shuffle(order, rand.New(rand.NewPCG(7, 2)))
		for rows := range slices.Chunk(order, 4) {
			batch := learntest.TanhTask(r, 4, 3, 4, 2)
			for i, row := range rows {
				copy(batch.Train.Inputs.Row(i), task.Train.Inputs.Row(row))
				copy(batch.Train.Targets.Row(i), task.Train.Targets.Row(row))
			}
			direction, _ := map[string]rule{"ogl": ordinaryRule, "sngl": simplifiedRule}[method.Name](t, batch, transcribe(batch, weights, s.Prior/3), 2)
			floats.AddScaled(weights, 0.02, direction)
		}
		if !floats.EqualApprox(got, weights, 1e-10) {
			t.Errorf("%s gives %v, want %v", method.Name, got, weights)
		}
	}
}

func TestLMTakesTheDampedGaussNewtonStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const prior, damping = 0.1, 50 // enough for the first try to succeed
		task, weights := drawTask(t)
		got := step(t, newOptimizer(LM, learn.Settings{Prior: prior}, task, weights), learn.Controls{Damping: damping})
		want := transcribe(task, weights, prior)
		want.fisher.AddSym(want.fisher, identity(len(weights), prior+damping))
		if floats.Add(weights, product(inverse(t, want.fisher), want.score)); !floats.EqualApprox(got, weights, 1e-10) {
			t.Fatalf("got %v, want %v", got, weights)
		}
	})
}

func TestLMWithTheAdaptivePrior(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const shrink, damping = 0.3, 50
		task, weights := drawTask(t)
		got := step(t, newOptimizer(LM, learn.Settings{}, task, weights), learn.Controls{Damping: damping, Shrink: shrink})
		want := transcribe(task, weights, 0)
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
		if floats.Add(weights, product(inverse(t, want.fisher), want.score)); !floats.EqualApprox(got, weights, 1e-10) {
			t.Fatalf("got %v, want %v", got, weights)
		}
	})
}

// Adam is Kingma and Ba's algorithm 1. EKFAC is the same in each layer's eigenbasis, into which it carries its moments.
func TestAdamInABasis(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task, weights := drawTask(t)
		method := []learn.Method{Adam, EKFAC}[rapid.IntRange(0, 1).Draw(t, "method")]
		checkAdam(t, method, rapid.Bool().Draw(t, "goal"), rapid.Bool().Draw(t, "average"), task, weights)
	})
	r := rand.New(rand.NewPCG(1, 2))
	wide := learntest.TanhTask(r, 3, 1, maxBlock+5, 1)
	checkAdam(t, EKFAC, false, true, wide, wide.Net.Scaled(r))
}

func checkAdam(t rapid.TB, method learn.Method, hasGoal, averages bool, task Task, weights []float64) {
	s := learntest.Defaults(method, task)
	s.Prior, s.Average = 0.1, averages
	o, average, span := newOptimizer(method, s, task, weights), slices.Clone(weights), float64(adamSpan)
	e, hasBases := o.(*ekfac[float64])
	if hasBases {
		e.HasGoal, span = hasGoal, ekfacSpan
	}
	layers := make([]plainAdam, len(task.Net))
	for epoch := 1.0; epoch <= 5; epoch++ {
		score := transcribe(task, weights, s.Prior).score.RawVector().Data
		got := step(t, o, learn.Controls{Epoch: int(epoch), Rate: s.Rate})
		for k, l := range task.Net {
			left, right, rate, beta1 := mat.DenseCopyOf(identity(l.Fan(), 1)), mat.DenseCopyOf(identity(l.Units, 1)), s.Rate, s.Momentum
			if hasBases {
				left, right, rate = whole(e.layers[k].inputs), whole(e.layers[k].deltas), rate*e.layers[k].pace
			}
			if hasBases && hasGoal {
				beta1 = (epoch - 1) / warmingSteps
			}
			move := layers[k].step(dense(mlp.Part(task.Net, score, k)), left, right, beta1, s.Beta2, epoch)
			floats.AddScaled(mlp.Part(task.Net, weights, k).Data, rate, move.RawMatrix().Data)
		}
		for i, w := range weights {
			average[i] += (w - average[i]) * span / (epoch - 1 + span)
		}
		if !averages {
			copy(average, weights)
		}
		if !floats.EqualApprox(got, average, 1e-6) {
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
	rows := learntest.RandomMatrix(r, 15, n) // fewer than n, so there is a null space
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
	task := learntest.TanhTask(r, 700, 30, 2)
	task.Net[0].Activation, task.Net[0].Bias = mlp.Linear, false
	x := dense(task.Train.Inputs)
	var normal, want mat.Dense
	normal.Mul(x.T(), x)
	normal.Add(&normal, identity(30, 5))
	want.Product(inverse(t, &normal), x.T(), dense(task.Train.Targets))
	for _, method := range []learn.Method{LM, LBFGS} {
		s := learntest.Defaults(method, task)
		s.Prior = 5
		trainer := learn.NewTrainer(task, method, s, learn.Stopping{Epochs: 50, Goal: learn.Unset}, task.Net.Scaled(r), &learn.Crew{})
		for !trainer.Finished() {
			if err := trainer.Epoch(trainer.Adapt(learn.Controls{})); err != nil {
				t.Fatal(err)
			}
		}
		if got := trainer.Weights(); !floats.EqualApprox(got, want.RawMatrix().Data, 1e-7) {
			t.Errorf("%s ends %g from the solution", method.Name, floats.Distance(got, want.RawMatrix().Data, 2))
		}
	}
}

func TestAFailedFactorisationRaisesTheDamping(t *testing.T) {
	f := newDampedMatrix(kernel.View(2, 2, []float64{1, 1, 1, 1}))
	f.factorise(0)
	x := []float64{2, 2}
	if kernel.Solve(f.factor, x); !(0 < f.damping && f.damping < 1e-10) || math.Abs(x[0]+x[1]-2) > 1e-6 {
		t.Errorf("the damping is %g and the solution %v", f.damping, x)
	}
}
