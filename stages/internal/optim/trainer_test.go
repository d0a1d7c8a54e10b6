package optim

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"gonum.org/v1/gonum/floats"
)

var methods = []Method{OGL, SNGL, ANGL, LM, LBFGS, Adam, EKFAC}

// smoothTask is a function of the first two inputs, plus noise. A fifth of its rows are for validation.
func smoothTask(r *rand.Rand, rows int, noise float64, sizes ...int) Task[float64] {
	task := tanhTask(r, rows, append(sizes, 1)...)
	task.Net[len(sizes)-1].Activation = mlp.Linear
	for row := range rows {
		x := task.Train.Inputs.Row(row)
		task.Train.Targets.Data[row] = math.Sin(2*x[0]) + x[0]*x[1] + noise*r.NormFloat64()
	}
	task.Train, task.Validation = task.Train.slice(rows/5, rows), task.Train.slice(0, rows/5)
	return task
}

func TestCoresChangeNoBit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var pair crew.Crew
	pair.Resize(2)
	defer pair.Resize(1)
	for _, method := range methods {
		task := smoothTask(r, 1000, 0.1, 6, 12, 12)
		s, start := settingsFor(method, task, 3), task.Net.Scaled(r)
		s.Batch = 800
		alone, shared := newDouble(task, s, start, &crew.Crew{}), newDouble(task, s, start, &pair)
		if alone.problem.sweepShards(task.Train) < 2 {
			t.Fatal("the task is too small to share")
		}
		if !slices.Equal(finish(t, alone).Weights, finish(t, shared).Weights) || !slices.Equal(alone.Curve, shared.Curve) {
			t.Errorf("%s gives another result on two cores", method)
		}
	}
}

func TestRestoringChangesNoBit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	task := smoothTask(r, 150, 0, 2, 8)
	var cases []Settings
	for _, method := range methods {
		cases = append(cases, settingsFor(method, task, 40))
	}
	score, handsOver := settingsFor(ANGL, task, 40), settingsFor(EKFAC, task, 250)
	score.Form, handsOver.HandsOver, handsOver.Shrinks = Score, true, true
	for _, s := range append(cases, score, handsOver) {
		s.Batch = 50
		start := task.Net.Scaled(r)
		whole, pieces := newDouble(task, s, start, &crew.Crew{}), newDouble(task, s, start, &crew.Crew{})
		for !pieces.Finished() {
			step(t, pieces)
			saved, curve := pieces.Save(), pieces.Curve
			pieces = newDouble(task, s, start, &crew.Crew{})
			pieces.Restore(saved, curve)
		}
		if !slices.Equal(finish(t, whole).Weights, pieces.Result().Weights) || !slices.Equal(whole.Curve, pieces.Curve) {
			t.Errorf("%s gives another result when restored after each epoch", s.Method)
		}
		if s.HandsOver && whole.Latest().Method != LM {
			t.Error("EKFAC never handed over")
		}
	}
}

func TestACountIsARepeatedRow(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	counted := tanhTask(r, 4, 3, 4, 2)
	repeated := counted
	repeated.Train = Rows[float64]{}
	repeated.Train.gather(counted.Train, []int32{0, 0, 0, 1, 3, 3})
	counted.Train.Counts = []float64{3, 1, 0, 2}
	for _, method := range methods[:len(methods)-1] { // EKFAC's bases weigh rows otherwise, which changes only its path
		s, start := settingsFor(method, repeated, 5), counted.Net.Scaled(r)
		s.Prior, s.Damping = 0.1, 0.1
		got, want := finish(t, newDouble(counted, s, start, &crew.Crew{})), finish(t, newDouble(repeated, s, start, &crew.Crew{}))
		if !floats.EqualApprox(got.Weights, want.Weights, 1e-9) || math.Abs(got.SSE-want.SSE) > 1e-9 {
			t.Errorf("%s gives %v with counts, and %v with repeats", method, got, want)
		}
	}
}

// ldpcSized has the shape of the paper's experiment.
func ldpcSized(method Method) *Trainer[float64] {
	r := rand.New(rand.NewPCG(1, 2))
	task := tanhTask(r, 32, 5, 10, 10)
	task.Corrupt = func(rows Rows[float64], at Controls) { rows.Inputs.Data[at.Epoch%160] *= -1 }
	s := settingsFor(method, task, math.MaxInt)
	return newDouble(task, s, task.Net.Scaled(r), &crew.Crew{})
}

func TestAnEpochAllocatesNothing(t *testing.T) {
	for _, method := range []Method{OGL, SNGL, ANGL, LM, Adam, EKFAC} {
		trainer := ldpcSized(method)
		trainer.Curve = make([]Point, 0, 6*20)
		epochs := func() {
			for range 20 {
				step(t, trainer)
			}
		}
		if allocations := testing.AllocsPerRun(5, epochs); allocations > 0 {
			t.Errorf("20 epochs of %s allocate %v times", method, allocations)
		}
	}
}

func BenchmarkLDPCEpoch(b *testing.B) {
	for _, method := range []Method{OGL, SNGL, ANGL, LM} {
		b.Run(string(method), func(b *testing.B) {
			trainer := ldpcSized(method)
			for b.ReportAllocs(); b.Loop(); trainer.Curve = trainer.Curve[:len(trainer.Curve)%1000] {
				if err := trainer.Epoch(trainer.Propose()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestSingularProblemsTrainToFiniteWeights(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	task := smoothTask(r, 60, 0, 4, 6)
	task.Net[0].Activation = mlp.ReLU
	start := task.Net.Scaled(r)
	mlp.Part(task.Net, start, 0).Row(4)[0] = -100 // a dead unit
	for _, rows := range []Rows[float64]{task.Train, task.Validation} {
		for row := range rows.Len() {
			x := rows.Inputs.Row(row)
			x[2], x[3], rows.Targets.Data[row] = x[0], 0, max(x[0], 0)-x[1] // a duplicate, a constant, and no noise
		}
	}
	for _, method := range methods {
		s := settingsFor(method, task, 300)
		s.Prior, s.Damping = 0, 0
		trainer := newDouble(task, s, start, &crew.Crew{})
		first := trainer.Latest().SSE
		if got := finish(t, trainer); !(got.SSE < first/2) || math.IsNaN(floats.Sum(got.Weights)) {
			t.Errorf("%s goes from an SSE of %g to %g", method, first, got.SSE)
		}
	}
}

func TestAFailedFactorisationRaisesTheDamping(t *testing.T) {
	f := newFisher(kernel.View(2, 2, []float64{1, 1, 1, 1}))
	f.factorise(0)
	x := []float64{2, 2}
	if kernel.Solve(f.factor, x); !(0 < f.damping && f.damping < 1e-10) || math.Abs(x[0]+x[1]-2) > 1e-6 {
		t.Errorf("the damping is %g and the solution %v", f.damping, x)
	}
}

func TestDivergenceIsCaughtWhileItIsFinite(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	task := smoothTask(r, 100, 0, 2, 4)
	s := settingsFor(OGL, task, 20)
	s.Rate = 1
	trainer := NewFullBatch(task, s, task.Net.Scaled(r), &crew.Crew{})
	var err error
	for err == nil && !trainer.Finished() {
		err = trainer.Epoch(trainer.Propose())
	}
	if d, ok := errors.AsType[Divergence](err); !ok || d.Epoch != len(trainer.Curve)+1 {
		t.Errorf("after %d epochs the error is %v", len(trainer.Curve), err)
	}
}

func TestEveryMethodEndsByItself(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	const noise = 0.3
	task := smoothTask(r, 150, noise, 2, 4)
	for _, method := range methods {
		for _, goal := range []float64{Unset, 0} {
			s := settingsFor(method, task, Unset)
			s.StopAt = goal
			trainer := newDouble(task, s, task.Net.Scaled(r), &crew.Crew{})
			result := finish(t, trainer)
			best := trainer.Curve[result.BestEpoch-1].ValidationError
			if result.Reached || best > 1.6*noise || len(trainer.Curve) == trainer.lastEpoch() {
				t.Errorf("%s with the goal %v ends after %d epochs at %g", method, goal, len(trainer.Curve), best)
			}
		}
	}
}

func TestALongEpochEndsAtTheGoal(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	task := smoothTask(r, 30_000, 0.1, 2, 8)
	s := settingsFor(EKFAC, task, Unset)
	s.StopAt, s.Batch = 0.15, 32
	trainer := NewBatched(task, s, task.Net.Scaled(r), &crew.Crew{})
	result, m := finish(t, trainer), trainer.optimizer.(*minibatch[float64])
	if !result.Reached || m.clock.steps >= m.batches/2 {
		t.Errorf("reached is %t after %d steps, of %d in an epoch", result.Reached, m.clock.steps, m.batches)
	}
	validation, train := trainer.problem.measure(task.Validation, result.Weights), trainer.problem.measure(task.Train, result.Weights)
	if last := trainer.Latest(); last.ValidationError != trainer.problem.error(validation) || last.SSE != train.sse {
		t.Errorf("the curve ends with %+v, but the errors are %+v and %+v", last, validation, train)
	}
}

func TestClassErrors(t *testing.T) {
	net := mlp.Network{{Inputs: 3, Units: 3, Activation: mlp.Softmax}}
	chances := []float64{0.7, 0.2, 0.1, 0.4, 0.4, 0.2, 0.4, 0.4, 0.2, 0.1, 0.1, 0.8}
	rows := Rows[float64]{Inputs: kernel.New[float64](4, 3), Targets: kernel.View(4, 3, []float64{1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0}), Counts: []float64{1, 2, 4, 8}}
	kernel.Log(rows.Inputs.Data, chances)
	m := meter[float64]{team: newTeam[float64](net, &crew.Crew{})}
	got := m.measure(rows, []float64{1, 0, 0, 0, 1, 0, 0, 0, 1})
	// Of a tie the first wins, and the last row's class is unknown.
	want := errorSums{loss: -math.Log(0.7) - 6*math.Log(0.4), sse: 0.14 + 6*0.56 + 8*0.66, wrong: 12, rows: 15}
	if fmt.Sprintf("%.9f", got) != fmt.Sprintf("%.9f", want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
