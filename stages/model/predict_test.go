package model_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

func normals[T data.Float](r *rand.Rand, n int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = T(r.NormFloat64())
	}
	return values
}

func robustField(r *rand.Rand, name string, knots int) data.Field {
	return data.Field{Name: name, Type: data.RobustNumber, Center: 0.1, Spread: 0.9, Fill: 0.3, Trusted: []float64{-2.5, 2.5},
		Knots: slices.Sorted(slices.Values(normals[float64](r, knots)))}
}

var oneNumber = data.Fields{{Name: "y", Type: data.Number, Spread: 1}}

func randomNetwork(r *rand.Rand, inputs data.Fields, activation model.Activation, hidden ...int) *model.Model {
	var n model.Network
	width := inputs.Width()
	for _, units := range append(hidden, 1) {
		n = append(n, model.Layer{Inputs: width, Units: units, Activation: activation, Weights: normals[float64](r, width*units), Bias: normals[float64](r, units)})
		width = units
	}
	n[len(hidden)].Activation = model.Linear
	return &model.Model{Encoding: data.Encoding{Inputs: inputs, Targets: oneNumber}, Body: n}
}

func randomTrees(r *rand.Rand, inputs data.Fields, count, depth int) *model.Model {
	trees, thresholds := model.Trees{Depth: depth, Base: normals[float64](r, 1), Leaves: normals[float32](r, count<<depth)}, normals[float64](r, 120)
	for range count * depth {
		trees.Features = append(trees.Features, int32(r.IntN(inputs.Width())))
		trees.Thresholds = append(trees.Thresholds, thresholds[r.IntN(len(thresholds))])
	}
	return &model.Model{Encoding: data.Encoding{Inputs: inputs, Targets: oneNumber}, Body: trees}
}

func meanOf(members ...*model.Model) *model.Model {
	weights := slices.Repeat([]float64{1 / float64(len(members))}, len(members))
	return &model.Model{Encoding: members[0].Encoding, Body: model.Ensemble{Members: members, Weights: weights}}
}

// plainly predicts one row as the format of models defines it, from all of its features.
func plainly(m *model.Model, row []data.Column) (y float64) {
	x := data.Encode[float64](m.Encoding.Inputs, row)
	switch body := m.Body.(type) {
	case model.Ensemble:
		for i, member := range body.Members {
			y += body.Weights[i] * plainly(member, row)
		}
	case model.Trees:
		y = body.Base[0]
		for tree := range body.Len() {
			leaf := tree << body.Depth
			for q := range body.Depth {
				if at := tree*body.Depth + q; x[body.Features[at]] > body.Thresholds[at] {
					leaf += 1 << q
				}
			}
			y += float64(body.Leaves[leaf])
		}
	case model.Network:
		for _, l := range body {
			sums := slices.Clone(l.Bias)
			for u := range sums {
				for i := range x {
					sums[u] += l.Weights[u*l.Inputs+i] * x[i]
				}
				if l.Activation == model.Tanh {
					sums[u] = math.Tanh(sums[u])
				}
			}
			x = sums
		}
		y = x[0]
	}
	return y
}

func TestPredictionsAreThoseOfThePlainFormulas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		inputs := data.Fields{
			robustField(r, "few", r.IntN(4)),
			{Name: "tint", Type: data.OneHot, Categories: []string{"red", "blue", ""}, Shares: []float64{0.5, 0.3, 0.2}},
			robustField(r, "many", []int{20, 127, 128}[r.IntN(3)]),
			{Name: "town", Type: data.LookUp, Categories: []string{"red", "blue"}, Shares: []float64{0.5, 0.5}, Table: [][]float64{normals[float64](r, 3)}},
		}
		inputs[2].Flagged = r.IntN(2) == 0
		m := meanOf(randomNetwork(r, inputs, model.Tanh, []int{1 + r.IntN(20), 3}[:r.IntN(3)]...), randomTrees(r, inputs, 1+r.IntN(20), 1+r.IntN(model.MostDepth)))
		rows := 1 + r.IntN(700)
		var columns []data.Column
		for _, f := range inputs {
			numbers, labels := normals[float64](r, rows), make([]string, rows)
			for row := range rows {
				labels[row] = []string{"red", "blue", "new", ""}[r.IntN(4)]
				if r.IntN(10) == 0 {
					numbers[row] = math.NaN()
				}
			}
			if f.IsNumber() {
				columns = append(columns, data.Numbers(f.Name, numbers))
			} else {
				columns = append(columns, data.Categories(f.Name, labels))
			}
		}
		p, err := m.Predict(columns)
		if err != nil {
			t.Fatal(err)
		}
		for row := rows - 1; row >= 0; row -= 1 + rows/10 {
			var own []data.Column
			for _, c := range columns {
				own = append(own, c.Slice(row, row+1))
			}
			if got, want := p.Targets[0].Numbers[row], plainly(m, own); !(math.Abs(got-want) < 1e-11) {
				t.Fatalf("row %d of %d is predicted as %v, and not %v", row, rows, got, want)
			}
		}
		checkVary(t, r, m, columns)
		// This member reads fewer columns, and in another order.
		checkVary(t, r, meanOf(m, randomTrees(r, data.Fields{inputs[3], inputs[0]}, 5, 3)), columns)
	})
}

// checkVary compares the predictions with one column shuffled at a time with those of whole tables.
func checkVary(t *rapid.T, r *rand.Rand, m *model.Model, columns []data.Column) {
	var others []data.Column
	order := r.Perm(len(columns))
	for _, at := range order {
		others = append(others, columns[at].Select(r.Perm(columns[at].Len())))
	}
	_, varied, err := m.Predictor().Vary(columns, others, 2)
	if err != nil {
		t.Fatal(err)
	}
	for i, at := range order {
		table := slices.Clone(columns)
		table[at] = others[i]
		if want, err := m.Predict(table); err != nil || !floats.EqualApprox(varied[i].Targets[0].Numbers, want.Targets[0].Numbers, 1e-11) {
			t.Fatalf("varying %s gives other predictions than changing it: %v", others[i].Name, err)
		}
	}
}

// likeFit has the members that the recipe fit gives a long table of 20 numbers.
func likeFit(r *rand.Rand) *model.Model {
	var members []*model.Model
	var ramped, plain data.Fields
	for i := range 20 {
		ramped, plain = append(ramped, robustField(r, fmt.Sprint("x", i), 20)), append(plain, robustField(r, fmt.Sprint("x", i), 0))
	}
	for range 5 {
		members = append(members, randomNetwork(r, plain, model.Tanh, 32, 32), randomNetwork(r, ramped, model.ReLU, 32, 32),
			randomTrees(r, plain, 600, 6), randomTrees(r, plain, 400, 8))
	}
	return meanOf(members...)
}

func BenchmarkPredict(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	m := likeFit(r)
	for _, rows := range []int{1, 100_000} {
		var columns []data.Column
		for _, f := range m.Encoding.Inputs {
			columns = append(columns, data.Numbers(f.Name, normals[float64](r, rows)))
		}
		b.Run(fmt.Sprint("model/rows=", rows), func(b *testing.B) {
			for b.Loop() {
				if _, err := m.Predict(columns); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint("predictor/rows=", rows), func(b *testing.B) {
			for p := m.Predictor(); b.Loop(); {
				if _, err := p.Predict(columns, runtime.GOMAXPROCS(0)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkReadJSON(b *testing.B) {
	var text bytes.Buffer
	if err := likeFit(rand.New(rand.NewPCG(1, 2))).WriteJSON(&text); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		if _, err := model.ReadJSON(bytes.NewReader(text.Bytes())); err != nil {
			b.Fatal(err)
		}
	}
}
