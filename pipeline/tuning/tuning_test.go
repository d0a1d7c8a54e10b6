package tuning

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"
)

// The property test is seeded unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	flag.Set("rapid.seed", "1")
	flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func cube(dimensions int, low, high float64) Space {
	return slices.Repeat(Space{{Min: low, Max: high}}, dimensions)
}

func square(x float64) float64 { return x * x }

// An objective has the least loss 0. A search by the model must get below its goal in 30 trials, in the median.
type objective struct {
	space Space
	loss  func(v []float64, noise *rand.Rand) float64
	goal  float64
}

var objectives = map[string]objective{
	"six-hump camel": {Space{{Min: -2, Max: 3}, {Min: -1, Max: 2}}, func(v []float64, _ *rand.Rand) float64 {
		x, y := v[0], v[1]
		return (4-2.1*x*x+x*x*x*x/3)*x*x + x*y + (4*y*y-4)*y*y + 1.0316285
	}, 0.02},
	"orders of magnitude": {cube(3, -2, 3), func(v []float64, _ *rand.Rand) float64 {
		return 100*square(v[1]-v[0]*v[0]) + square(1-v[0]) + 100*square(v[2]-v[1]*v[1]) + square(1-v[1])
	}, 3},
	"best beside a region that fails": {cube(4, 0, 1), func(v []float64, _ *rand.Rand) float64 {
		if v[0]+v[1]/2 > 0.9 {
			return math.Inf(1)
		}
		return square(v[0]-0.7) + square(v[1]-0.4) + square(v[2]-0.2)
	}, 0.005},
	"noise and bad luck": {cube(3, 0, 1), func(v []float64, noise *rand.Rand) float64 {
		if noise.Float64() < 0.25 {
			return 10
		}
		return (square(v[0]-0.8) + 3*square(v[1]-0.3) + square(v[2]-0.15)) * math.Exp(0.3*noise.NormFloat64())
	}, 0.02},
	"idle keys and all sorts of range": {mixed, func(v []float64, _ *rand.Rand) float64 {
		return square(math.Log10(v[0])+4)/4 + square(math.Log2(v[1])-7)/9 + []float64{0.4, 0.2, 0}[int(v[2])]
	}, 0.005},
}

var mixed = Space{
	{Min: 1e-5, Max: 1, Log: true}, {Min: 8, Max: 512, Log: true, Whole: true}, {Choices: []string{"1", "2", "3"}},
	{Min: -1, Max: 1}, {Min: 1, Max: 9, Whole: true}, {Choices: []string{"true", "false"}},
}

// search runs some trials, of which `parallel` are under way at a time.
func (o objective) search(sampler string, seed uint64, count, parallel int) (trials []Trial) {
	noise := rand.New(rand.NewPCG(seed, 1))
	for i := range count + parallel - 1 {
		if i < count {
			trials = append(trials, Trial{Samplers[sampler].Propose(o.space, trials, seed), math.NaN()})
		}
		if ended := i - parallel + 1; ended >= 0 {
			trials[ended].Loss = o.loss(trials[ended].Values, noise)
		}
	}
	return trials
}

func (o objective) medianBest(sampler string, count, parallel int) float64 {
	var bests []float64
	for seed := range uint64(5) {
		best := math.Inf(1)
		for _, t := range o.search(sampler, seed, count, parallel) {
			best = min(best, t.Loss)
		}
		bests = append(bests, best)
	}
	slices.Sort(bests)
	return bests[len(bests)/2]
}

func TestTheModelBeatsTwiceAsManyBlindTrials(t *testing.T) {
	for name, o := range objectives {
		model, parallel := o.medianBest("model", 30, 1), o.medianBest("model", 40, 4)
		blind := min(o.medianBest("random", 60, 1), o.medianBest("quasi", 60, 1))
		t.Logf("%s: the model found %.2g, four at a time %.2g, and blind trials %.2g", name, model, parallel, blind)
		if model > o.goal || max(model, parallel) > blind {
			t.Errorf("%s: the goal was %v", name, o.goal)
		}
	}
}

func TestProposalsLieInTheirRangesWhateverTheLosses(t *testing.T) {
	losses := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0, 1, 1, math.Inf(1), math.NaN(), math.MaxFloat64, -math.MaxFloat64, 5e-324}))
	ranges := rapid.SampledFrom(append(Space{{Min: 1, Max: 1 + 1e-12}, {Min: -1e300, Max: 1e300}, {Min: 1e-300, Max: 1e300, Log: true}, {Min: 0, Max: 1, Whole: true}}, mixed...))
	rapid.Check(t, func(t *rapid.T) {
		space, name := Space(rapid.SliceOfN(ranges, 0, 4).Draw(t, "space")), rapid.SampledFrom([]string{"model", "model", "random", "quasi"}).Draw(t, "sampler")
		var trials []Trial
		for _, loss := range rapid.SliceOfN(losses, 1, 12).Draw(t, "losses") {
			values := Samplers[name].Propose(space, trials, 1)
			for i, r := range space {
				read, _ := strconv.ParseFloat(r.JSON(values[i]), 64)
				if !r.IsChoice() && (read != values[i] || !(r.Min <= read && read <= r.Max)) {
					t.Fatalf("%v is not %v", values[i], r)
				}
			}
			if again := Samplers[name].Propose(space, slices.Clone(trials), 1); !slices.Equal(values, again) {
				t.Fatalf("the same trials led to %v and to %v", values, again)
			}
			trials = append(trials, Trial{values, loss})
		}
	})
}

func TestASmallSpaceIsTriedWithoutRepeats(t *testing.T) {
	o := objective{space: Space{{Min: 1, Max: 5, Whole: true}, mixed[2]}, loss: func(v []float64, _ *rand.Rand) float64 { return v[0] + v[1] }}
	seen := map[string]bool{}
	for _, trial := range o.search("model", 1, 18, 1) {
		seen[fmt.Sprint(trial.Values)] = true
	}
	if len(seen) != 15 {
		t.Errorf("18 trials tried %d of 15 settings", len(seen))
	}
}

func TestQuasiRandomTrialsFillEveryPart(t *testing.T) {
	o := objective{space: cube(2, 0, 1), loss: func([]float64, *rand.Rand) float64 { return 0 }}
	cells := map[[2]int]bool{}
	for _, trial := range o.search("quasi", 3, 36, 1) {
		cells[[2]int{int(4 * trial.Values[0]), int(9 * trial.Values[1])}] = true
	}
	if len(cells) != 36 {
		t.Errorf("36 trials fill %d of 4 × 9 cells", len(cells))
	}
}

func TestTheProcessAgreesWithDenseAlgebraAndFiniteDifferences(t *testing.T) {
	o := objectives["idle keys and all sorts of range"]
	e := gather(o.space, o.search("random", 1, 21, 1), nil)
	f := newFitter(o.space, e.ended[:20], warps(e.losses[:20])[3:4], smooth)
	logs := []float64{1, 0.5, 0, -1, -2, -0.5, -4}
	want := fd.Gradient(nil, f.evaluate, logs, &fd.Settings{Formula: fd.Central})
	f.evaluate(logs)
	if got := f.gradient(logs); !floats.EqualApprox(got, want, 1e-5) {
		t.Errorf("the gradient is %v, want %v", got, want)
	}

	f.add(e.ended[20], 2)
	point := o.space.shares([]float64{0.01, 40, 1, 0.2, 3, 0})
	covariance, across, centred := mat.NewDense(21, 21, nil), mat.NewVecDense(21, nil), mat.NewVecDense(21, nil)
	for i, a := range f.points {
		for j, b := range f.points {
			covariance.Set(i, j, f.correlation(a, b))
		}
		covariance.Set(i, i, 1+f.noise)
		across.SetVec(i, f.correlation(a, point))
		centred.SetVec(i, f.targets[i]-f.mean)
	}
	var weights mat.VecDense
	if err := weights.SolveVec(covariance, across); err != nil {
		t.Fatal(err)
	}
	mean, deviation := f.predict(point)
	if want := []float64{f.mean + mat.Dot(&weights, centred), math.Sqrt(f.variance * (1 - mat.Dot(&weights, across)))}; !floats.EqualApprox([]float64{mean, deviation}, want, 1e-9) {
		t.Errorf("the prediction is %v ± %v, want %v", mean, deviation, want)
	}
}

func TestExpectedImprovementIsItsIntegral(t *testing.T) {
	for _, z := range []float64{2, 0, -3, -19, -25} {
		want := math.Log(quad.Fixed(func(x float64) float64 { return (z - x) * distuv.UnitNormal.Prob(x) }, z-12, z, 400, nil, 0))
		if got := logImprovement(z); math.Abs(got-want) > 0.01 {
			t.Errorf("at %v it is %v, want %v", z, got, want)
		}
	}
}

func TestImportanceIsEachKeysShareOfTheVariance(t *testing.T) {
	o := objective{space: cube(3, 0, 1), loss: func(v []float64, _ *rand.Rand) float64 { return 2*v[0] + v[1] }}
	for _, sampler := range []string{"random", "model"} {
		if got := Importance(o.space, o.search(sampler, 1, 30, 1)); !floats.EqualApprox(got, []float64{0.8, 0.2, 0}, 0.08) {
			t.Errorf("after trials by %s the shares are %v", sampler, got)
		}
	}
}

// BenchmarkPropose times the proposal that follows a search of some length.
func BenchmarkPropose(b *testing.B) {
	for _, name := range []string{"idle keys and all sorts of range", "best beside a region that fails", "noise and bad luck"} {
		o := objectives[name]
		all := o.search("model", 1, 1000, 1)
		for _, count := range []int{60, 1000} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for seed := uint64(0); b.Loop(); seed++ {
					proposeByModel(o.space, all[:count], seed)
				}
			})
		}
	}
}
