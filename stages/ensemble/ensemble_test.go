package ensemble_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

const recipe = `
[stages.data]
kind = "csv"
path = "t.csv"
target = "y"
two_classes = true
test = 0
folds = 3

[stages.networks]
kind = "train"
inputs = { data = "data" }
hidden = [8]
encoding = "robust"
epochs = 15

[stages.trees]
kind = "boost"
inputs = { data = "data" }
trees = 60
learning_rate = 0.2

[stages.linear]
kind = "linear"
inputs = { data = "data" }

[stages.fit]
kind = "ensemble"
inputs = { data = "data", networks = "networks", trees = "trees", linear = "linear" }

[stages.why]
kind = "explain"
inputs = { model = "fit", data = "data" }
gather = ["fold"]
sample = 320
`

// A law gives a target from three inputs, which are uniform between 0 and 1.
type law func(a, b, c float64, random *rand.Rand) float64

func (l law) draw(rows int, seed uint64) []data.Column {
	random, columns := rand.New(rand.NewPCG(seed, 1)), []data.Column{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "y"}}
	for range rows {
		a, b, c := random.Float64(), random.Float64(), random.Float64()
		for i, x := range []float64{a, b, c, l(a, b, c, random)} {
			columns[i].Numbers = append(columns[i].Numbers, x)
		}
	}
	return columns
}

func fit(t *testing.T, columns []data.Column, overrides ...string) (*model.Model, *pipelinetest.Run) {
	t.Helper()
	var text strings.Builder
	sheet.WritePlain(&text, columns)
	project := pipelinetest.New(t, stages.Kinds()...)
	project.Write("t.csv", text.String())
	run := project.Run(recipe, overrides...)
	m, err := parts.Model.Get(run.Result("fit"))
	if err != nil || m.Check() != nil {
		t.Fatal(err, m.Check())
	}
	return m, run
}

func smooth(a, b, _ float64, random *rand.Rand) float64 {
	return 4*a + 2*math.Sin(4*b) + 0.5*random.NormFloat64()
}

func TestIntervalsCoverAndFollowTheNoise(t *testing.T) {
	for name, noise := range map[string]func(c float64, random *rand.Rand) float64{
		"normal": func(_ float64, random *rand.Rand) float64 { return random.NormFloat64() },
		"skewed": func(_ float64, random *rand.Rand) float64 { return random.ExpFloat64() },
		"uneven": func(c float64, random *rand.Rand) float64 { return (0.2 + 2*c) * random.NormFloat64() },
	} {
		noisy := law(func(a, b, c float64, random *rand.Rand) float64 { return 4*a - 3*b + noise(c, random) })
		m, _ := fit(t, noisy.draw(2000, 1))
		predictor, err := m.Predictor().WithInterval(0.9)
		if err != nil {
			t.Fatal(err)
		}
		fresh := noisy.draw(8000, 2)
		p, _ := predictor.Predict(fresh, 1)
		var rows, inside [2]float64 // where c is low and high
		below := 0.0
		for row, y := range fresh[3].Numbers {
			half := int(2 * fresh[2].Numbers[row])
			rows[half]++
			if y < p.Bounds[0].Numbers[row] {
				below++
			} else if y <= p.Bounds[1].Numbers[row] {
				inside[half]++
			}
		}
		all, gap := (inside[0]+inside[1])/8000, inside[0]/rows[0]-inside[1]/rows[1]
		if all < 0.87 || all > 0.94 || math.Abs(gap) > 0.08 || math.Abs(below/8000-0.05) > 0.025 {
			t.Errorf("%s: %.3f lie inside and %.3f below, and the halves differ by %.3f", name, all, below/8000, gap)
		}
	}
}

func TestAFewWildCellsCostLittle(t *testing.T) {
	clean, spoiled := law(smooth).draw(1000, 1), law(smooth).draw(1000, 1)
	for i, wild := range []float64{999999, -200, 1e4, 999999} {
		spoiled[i].Numbers[10+i], spoiled[i].Numbers[500+i] = wild, wild
	}
	columns := law(smooth).draw(4000, 2)
	fresh, _ := data.NewRows(columns, "y")
	first, _ := fit(t, clean)
	second, _ := fit(t, spoiled)
	want, _ := first.Error(fresh, 1)
	columns[0].Numbers[0], columns[1].Numbers[1] = 999999, -1e9
	if got, _ := second.Error(fresh, 1); !(got < 1.15*want) || want > 0.6 {
		t.Errorf("the error rose from %.3f to %.3f", want, got)
	}
}

func TestAPositiveTargetGetsNoNegativePredictionOrBound(t *testing.T) {
	skewed := law(func(a, b, _ float64, random *rand.Rand) float64 {
		return math.Exp(5*a + 2*b + 0.5*random.NormFloat64())
	})
	m, _ := fit(t, skewed.draw(600, 1), "fit.weights=equal")
	predictor, _ := m.Predictor().WithInterval(0.9)
	p, _ := predictor.Predict(skewed.draw(3000, 2), 1)
	if least, lowest := slices.Min(p.Targets[0].Numbers), slices.Min(p.Bounds[0].Numbers); least <= 0 || lowest < 0 {
		t.Errorf("it predicts %v, with a bound of %v", least, lowest)
	}
}

func TestTheIntervalOfALogarithmicTargetIsARatio(t *testing.T) {
	skewed := law(func(a, b, _ float64, random *rand.Rand) float64 {
		return math.Exp(5*a + 2*b + random.NormFloat64())
	})
	m, _ := fit(t, skewed.draw(1500, 1), "data.log=y")
	predictor, _ := m.Predictor().WithInterval(0.9)
	fresh := skewed.draw(3000, 2)
	p, _ := predictor.Predict(fresh, 1)
	inside := 0.0
	for row, y := range fresh[3].Numbers {
		low, high := p.Bounds[0].Numbers[row], p.Bounds[1].Numbers[row]
		if ratio := high / low; !(ratio > 3 && ratio < 1000) { // the true one is 27
			t.Fatalf("row %d has the interval %v to %v", row, low, high)
		}
		if low <= y && y <= high {
			inside++
		}
	}
	if share := inside / 3000; share < 0.86 || share > 0.94 {
		t.Errorf("%.3f lie inside", share)
	}
}

func TestTheWeightGoesToTheSortThatSuitsTheLaw(t *testing.T) {
	for want, l := range map[string]law{
		"linear": func(a, b, c float64, random *rand.Rand) float64 { return a - b + c + 1e-3*random.NormFloat64() },
		"trees": func(a, b, _ float64, random *rand.Rand) float64 {
			return math.Mod(math.Floor(5*a), 2) + math.Mod(math.Floor(4*b), 2) + 0.05*random.NormFloat64()
		},
	} {
		m, run := fit(t, l.draw(900, 1))
		table := run.Table("fit", "members")
		if weight := table[2].Numbers[slices.Index(table[0].Texts, want)]; weight < 0.9 || len(m.Body.(model.Ensemble).Members) > 6 {
			t.Errorf("%s has the weight %v", want, weight)
		}
	}
}

func TestProbabilitiesAreCalibratedAndTheThresholdDecides(t *testing.T) {
	chance := func(a float64) float64 { return 1 / (1 + math.Exp(4-8*a)) }
	coin := law(func(a, _, _ float64, random *rand.Rand) float64 { return math.Floor(random.Float64() + chance(a)) })
	// These members stop long before they are as sure as they should be.
	timid := []string{"fit.weights=equal", "trees.trees=2", "networks.learning_rate=1e-4", "fit.threshold=0.2"}
	fresh := coin.draw(2000, 2)
	var misses []float64
	for _, calibrate := range []bool{false, true} {
		m, _ := fit(t, coin.draw(3000, 1), append(timid, fmt.Sprint("fit.calibrate=", calibrate))...)
		p, _ := m.Predict(fresh)
		miss := 0.0
		for row, probability := range p.Probabilities[1].Numbers {
			miss += math.Abs(probability-chance(fresh[0].Numbers[row])) / 2000
			if (p.Targets[0].Text(row) == "1") != (probability >= 0.2) {
				t.Fatalf("a probability of %v gives the class %s", probability, p.Targets[0].Text(row))
			}
		}
		misses = append(misses, miss)
	}
	if misses[1] > misses[0]/2 {
		t.Errorf("the probabilities are off by %.3f without calibration, and by %.3f with it", misses[0], misses[1])
	}
}

func TestAClassThatOneFoldLacksIsKept(t *testing.T) {
	columns := law(func(a, _, _ float64, _ *rand.Rand) float64 { return 1 + math.Floor(2*a) }).draw(60, 1)
	columns[3].Numbers[5] = 0
	m, _ := fit(t, columns, `data.categorical=["y"]`)
	p, _ := m.Predict(columns)
	if wrong, _ := m.Error(data.Rows{Inputs: columns[:3], Targets: columns[3:]}, 1); len(p.Probabilities) != 3 || wrong > 0.1 {
		t.Errorf("it has the classes %v, and %.2f wrong", m.Encoding.Classes(), wrong)
	}
}

func TestFoldsInTimeOrderGiveOnlyTheLatestModels(t *testing.T) {
	m, _ := fit(t, law(smooth).draw(400, 1), "data.shuffle=false", "fit.weights=equal")
	if members := len(m.Body.(model.Ensemble).Members); members != 3 || m.Interval == nil {
		t.Errorf("it has %d members", members)
	}
}

func TestExplainFindsTheLaw(t *testing.T) {
	_, run := fit(t, law(func(a, b, _ float64, random *rand.Rand) float64 { return 2*a - 6*b + 0.01*random.NormFloat64() }).draw(600, 1))
	importance := run.Table("why", "importance")
	// Shuffling a uniform input of slope s gives an RMSE of s/√6.
	for row, want := range []float64{6 / math.Sqrt(6), 2 / math.Sqrt(6), 0} {
		if got := importance[1].Numbers[row]; importance[0].Texts[row] != "bac"[row:row+1] || math.Abs(got-want) > 0.01+0.12*want {
			t.Errorf("%s has the importance %.3f, not %.3f", importance[0].Texts[row], got, want)
		}
	}
	effects := run.Table("why", "effects")
	values, means := effects[1].Numbers, effects[4].Numbers
	if slope := (means[15] - means[0]) / (values[15] - values[0]); effects[0].Texts[15] != "b" || math.Abs(slope+6) > 0.05 {
		t.Errorf("the effect of %s has the slope %.3f", effects[0].Texts[15], slope)
	}
}

func TestADateIsExplainedAsOneColumn(t *testing.T) {
	// The target is a season of amplitude 4 and a trend of 6 in three years.
	columns := law(func(a, b, _ float64, _ *rand.Rand) float64 { return 4*math.Sin(6*math.Pi*a) + 6*a + 2*b }).draw(900, 1)
	var dates []string
	for _, a := range columns[0].Numbers {
		dates = append(dates, time.Date(2021, 1, 1+int(1096*a), 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
	}
	dates[0], dates[1] = "", ""
	columns[0] = data.Categories("day", dates)
	_, run := fit(t, columns, "data.calendar=day", "data.shuffle=true")
	said, _ := run.Results("data")[0].Messages()
	if !slices.Contains(said, `predicting column "y" from 3 columns`) || !slices.Contains(said, `missing values: 2 in "day"`) {
		t.Error(said)
	}
	// Shuffling gives an RMSE of √2 times the deviation of the date's share, whose two terms have the covariance −4/π.
	importance, want := run.Table("why", "importance"), math.Sqrt(2*(8+3-8/math.Pi))
	if got := importance[1].Numbers[0]; fmt.Sprint(importance[0].Texts) != "[day b c]" || math.Abs(got-want) > 0.15*want {
		t.Errorf("the first of %q has the importance %.2f, not %.2f", importance[0].Texts, got, want)
	}
	effects := run.Table("why", "effects")
	for row := range 16 {
		date, err := time.Parse(time.DateOnly, effects[2].Texts[row])
		a := date.Sub(time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)).Hours() / 24 / 1096
		if got, want := effects[4].Numbers[row], 4*math.Sin(6*math.Pi*a)+6*a+1; err != nil || math.Abs(got-want) > 0.6 {
			t.Errorf("the effect of %s = %q is %.2f, not %.2f", effects[0].Texts[row], effects[2].Texts[row], got, want)
		}
	}
}
