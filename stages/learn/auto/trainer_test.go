package auto

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/internal/learntest"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"gonum.org/v1/gonum/floats"
)

func choiceOf(m learn.Method, task learn.Task[float64], epochs int) Choice {
	return Choice{Method: m, Settings: learntest.Defaults(m, task), Stopping: learn.Stopping{Epochs: epochs, Goal: learn.Unset}}
}

func step(t testing.TB, trainer *Trainer[float64]) {
	if err := trainer.Epoch(trainer.Propose()); err != nil {
		t.Fatalf("%s: %v", trainer.choice.Method.Name, err)
	}
	trainer.MeasureEffectiveRate()
}

func finish(t testing.TB, trainer *Trainer[float64]) learn.Result {
	for !trainer.Finished() && !trainer.Stalled() {
		step(t, trainer)
	}
	result, err := trainer.Result()
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestCoresChangeNoBit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var pair learn.Crew
	pair.Resize(2)
	defer pair.Resize(1)
	for _, method := range methods.All() {
		task := learntest.SmoothTask(r, 1000, 0.1, 6, 12, 12)
		s, start := choiceOf(method, task, 3), task.Net.Scaled(r)
		s.Settings.Batch = 800
		alone, shared := NewTrainer(task, s, start, &learn.Crew{}), NewTrainer(task, s, start, &pair)
		if alone.Problem().Shards(task.Train.Len()) < 2 {
			t.Fatal("the task is too small to share")
		}
		if !slices.Equal(finish(t, alone).Weights, finish(t, shared).Weights) || !slices.Equal(alone.Curve, shared.Curve) {
			t.Errorf("%s gives another result on two cores", method.Name)
		}
	}
}

func TestRestoringChangesNoBit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	task := learntest.SmoothTask(r, 150, 0, 2, 8)
	var cases []Choice
	for _, method := range methods.All() {
		cases = append(cases, choiceOf(method, task, 40))
	}
	score, handsOver := choiceOf(methods.ANGL, task, 40), choiceOf(methods.EKFAC, task, 250)
	score.Settings.Form, handsOver.HandsOver = methods.ScoreForm, true
	for _, s := range append(cases, score, handsOver) {
		s.Settings.Batch = 50
		start := task.Net.Scaled(r)
		whole, pieces := NewTrainer(task, s, start, &learn.Crew{}), NewTrainer(task, s, start, &learn.Crew{})
		for !pieces.Finished() {
			step(t, pieces)
			saved, err := learn.Save(pieces.Checkpoint)
			pieces = NewTrainer(task, s, start, &learn.Crew{})
			if err := errors.Join(err, learn.Load(saved, pieces.Checkpoint)); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(finish(t, whole).Weights, finish(t, pieces).Weights) || !slices.Equal(whole.Curve, pieces.Curve) {
			t.Errorf("%s gives another result when restored after each epoch", s.Method.Name)
		}
		if s.HandsOver && whole.HandedOver() == 0 {
			t.Error("EKFAC never handed over")
		}
	}
}

func TestACountIsARepeatedRow(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	counted := learntest.TanhTask(r, 4, 3, 4, 2)
	repeated := counted
	repeated.Train = counted.Train.Pick([]int32{0, 0, 0, 1, 3, 3})
	repeated.Train = (&learn.Problem[float64]{Meter: learntest.Meter(counted)}).Double(counted.Loss, repeated.Train).Rows
	counted.Train.Counts = []float64{3, 1, 0, 2}
	for _, method := range methods.All()[1:] { // EKFAC's bases weigh rows otherwise, which changes only its path
		s, start := choiceOf(method, repeated, 5), counted.Net.Scaled(r)
		s.Settings.Prior, s.Settings.Damping = 0.1, 0.1
		got, want := finish(t, NewTrainer(counted, s, start, &learn.Crew{})), finish(t, NewTrainer(repeated, s, start, &learn.Crew{}))
		if !floats.EqualApprox(got.Weights, want.Weights, 1e-9) || math.Abs(got.SSE-want.SSE) > 1e-9 {
			t.Errorf("%s gives %v with counts, and %v with repeats", method.Name, got, want)
		}
	}
}

// ldpcSized has the shape of the paper's experiment.
func ldpcSized(method learn.Method) *Trainer[float64] {
	r := rand.New(rand.NewPCG(1, 2))
	task := learntest.TanhTask(r, 32, 5, 10, 10)
	task.Corrupt = func(rows learn.Rows[float64], at learn.Controls) { rows.Inputs.Data[at.Epoch%160] *= -1 }
	s := choiceOf(method, task, math.MaxInt)
	return NewTrainer(task, s, task.Net.Scaled(r), &learn.Crew{})
}

func TestAnEpochAllocatesNothing(t *testing.T) {
	for _, method := range []learn.Method{methods.OGL, methods.SNGL, methods.ANGL, methods.LM, methods.Adam, methods.EKFAC} {
		trainer := ldpcSized(method)
		trainer.Curve = make([]learn.Point, 0, 6*20)
		epochs := func() {
			for range 20 {
				step(t, trainer)
			}
		}
		if allocations := testing.AllocsPerRun(5, epochs); allocations > 0 {
			t.Errorf("20 epochs of %s allocate %v times", method.Name, allocations)
		}
	}
}

func BenchmarkLDPCEpoch(b *testing.B) {
	for _, method := range []learn.Method{methods.OGL, methods.SNGL, methods.ANGL, methods.LM} {
		b.Run(method.Name, func(b *testing.B) {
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
	task := learntest.SmoothTask(r, 60, 0, 4, 6)
	task.Net[0].Activation = mlp.ReLU
	start := task.Net.Scaled(r)
	mlp.Part(task.Net, start, 0).Row(4)[0] = -100 // a dead unit
	for _, rows := range []learn.Rows[float64]{task.Train, task.Validation.(learntest.Validator).Rows} {
		for row := range rows.Len() {
			x := rows.Inputs.Row(row)
			x[2], x[3], rows.Targets.Data[row] = x[0], 0, max(x[0], 0)-x[1] // a duplicate, a constant, and no noise
		}
	}
	for _, method := range methods.All() {
		s := choiceOf(method, task, 300)
		s.Settings.Prior, s.Settings.Damping = 0, 0
		trainer := NewTrainer(task, s, start, &learn.Crew{})
		first := learntest.Meter(task).Measure(start, task.Train).SSE
		if got := finish(t, trainer); !(got.SSE < first/2) || math.IsNaN(floats.Sum(got.Weights)) {
			t.Errorf("%s goes from an SSE of %g to %g", method.Name, first, got.SSE)
		}
	}
}

func TestDivergenceIsCaughtWhileItIsFinite(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	task := learntest.SmoothTask(r, 100, 0, 2, 4)
	s := choiceOf(methods.OGL, task, 20)
	s.Settings.Rate = 1
	trainer := NewTrainer(task, s, task.Net.Scaled(r), &learn.Crew{})
	var err error
	for err == nil && !trainer.Finished() {
		err = trainer.Epoch(trainer.Propose())
	}
	if d, ok := errors.AsType[learn.Divergence](err); !ok || d.Epoch != len(trainer.Curve)+1 {
		t.Errorf("after %d epochs the error is %v", len(trainer.Curve), err)
	}
}

func TestEveryMethodEndsByItself(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	const noise = 0.3
	task := learntest.SmoothTask(r, 150, noise, 2, 4)
	for _, method := range methods.All() {
		for _, goal := range []float64{learn.Unset, 0} {
			s := choiceOf(method, task, learn.Unset)
			s.Stopping.Goal = goal
			trainer := NewTrainer(task, s, task.Net.Scaled(r), &learn.Crew{})
			result := finish(t, trainer)
			best := trainer.Curve[result.Epoch-1].ValidationError
			if result.Reached || best > 1.6*noise || trainer.Finished() {
				t.Errorf("%s with the goal %v ends after %d epochs at %g", method.Name, goal, len(trainer.Curve), best)
			}
		}
	}
}

func TestALongEpochEndsAtTheGoal(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	task := learntest.SmoothTask(r, 30_000, 0.1, 2, 8)
	s := choiceOf(methods.EKFAC, task, learn.Unset)
	s.Stopping.Goal, s.Settings.Batch = 0.15, 32
	steps := &stepCounter{Objective: task.Loss.Double}
	task.Loss.Double = steps
	trainer := NewTrainer(task, s, task.Net.Scaled(r), &learn.Crew{})
	result := finish(t, trainer)
	if !result.Reached || len(trainer.Curve) > 1 || steps.taken >= trainer.Problem().Steps()/2 {
		t.Errorf("reached is %t after %d steps, of %d in an epoch", result.Reached, steps.taken, trainer.Problem().Steps())
	}
	validation, _ := task.Validation.Validate(result.Weights)
	train := learntest.Meter(task).Measure(result.Weights, task.Train)
	if trainer.Curve[0].ValidationError != validation.Error || result.SSE != train.SSE {
		t.Errorf("the result is %+v, but the errors are %+v and %+v", result.Point, validation, train)
	}
}

// stepCounter counts the backward passes of a loss.
type stepCounter struct {
	learn.Objective[float64]
	taken int
}

func (c *stepCounter) Deltas(dst kernel.Matrix[float64], b *learn.Block[float64]) {
	c.taken++
	c.Objective.Deltas(dst, b)
}
