package structure

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/dataset"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// maxExactFeatures bounds a distribution, which has two rows for each of its 2^features inputs.
const maxExactFeatures = 20

type teacher struct {
	Features int `toml:"features" min:"1" doc:"The number of binary inputs."`
	shape
	Extra       int     `toml:"extra" min:"0" doc:"How many more input connections to add at random."`
	WeightRange float64 `toml:"weight_range" above:"0" max:"1000000" doc:"Each weight is drawn uniformly within ± this."`
	Rows        int     `toml:"rows" min:"1" doc:"How many rows to draw. With exact, how many the distribution counts as in the likelihood, AIC and BIC."`
	Exact       bool    `toml:"exact" doc:"Give the true distribution instead of a sample: every input with each class, weighted by its probability. No rows are then held out."`
	Validation  float64 `toml:"validation" min:"0" below:"1" doc:"The share of the rows to hold out for validation."`
	Test        float64 `toml:"test" min:"0" below:"1" doc:"The share of the rows to hold out for testing."`
	data.Noise
}

func (t *teacher) Check(c *pipeline.Check) {
	features, rows := t.Features, t.Rows
	if given := t.checkWeights(c, smlp.Stochastic); given != nil {
		if features = given.Features; c.IsSet("features") && features != t.Features {
			c.Fail("features", "features is %d, but weights has %d", t.Features, features)
		}
	} else if t.Weights != nil {
		return
	}
	if t.Exact {
		if features > maxExactFeatures {
			c.Fail("exact", "an exact distribution over %d features is too large: the limit is %d, so draw rows instead", features, maxExactFeatures)
			return
		}
		rows = 2 << features
	}
	if err := smlp.CheckSize(t.shapeFor(features), rows); err != nil {
		c.Fail("", "%v", err)
		return
	}
	if p, _ := t.build(t.shapeFor(features)); t.Extra > len(p.WithLink(smlp.Absent)) {
		c.Fail("extra", "extra is %d, but only %d connections are free", t.Extra, len(p.WithLink(smlp.Absent)))
	}
	if t.Weights != nil && t.Extra > 0 {
		c.Fail("extra", "extra is for a random teacher, but weights gives the whole of it")
	}
}

func (t *teacher) shapeFor(features int) smlp.Shape {
	return smlp.Shape{Form: smlp.Stochastic, Units: t.units(), Features: features, Outputs: 1, Bias: t.Bias}
}

func (t *teacher) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	truth, err := t.perceptron(node.Rand(pipeline.Weights))
	if err != nil {
		return err
	}
	d := &data.Dataset{Truth: truth}
	if t.Exact {
		d.Train = distribution(truth, t.Rows)
	} else {
		d.Train = sample(truth, t.Rows, node.Rand("rows"))
	}
	m := model.OfPerceptron(data.Learn(d), truth)
	if !t.Exact {
		if err := (data.Split{Validation: t.Validation, Test: t.Test}).Apply(d, node.Rand("split")); err != nil {
			return err
		}
	}
	parts.Model.Put(out, m)
	parts.PutTraces(out, pipeline.Model, data.Trace{}) // no row shaped the teacher
	describeNetwork(out, m)
	return dataset.Finish(node, out, d, t.Noise)
}

func (t *teacher) perceptron(random *rand.Rand) (*smlp.Perceptron, error) {
	p, err := t.build(t.shapeFor(t.Features))
	if err != nil {
		return nil, err
	}
	p.Prior = defaultPrior(p.Form, t.Exact, float64(t.Rows))
	if t.Weights != nil {
		return p, nil
	}
	free := p.WithLink(smlp.Absent)
	for _, i := range random.Perm(len(free))[:t.Extra] {
		p.Links[free[i]] = smlp.Present
	}
	p.Randomize(random, t.WeightRange)
	return p, p.CheckWeights()
}

func sample(truth *smlp.Perceptron, count int, random *rand.Rand) data.Rows {
	rows, ones := ask(truth, count, func(int, int) int { return random.IntN(2) })
	for row, p := range ones {
		rows.Targets[0].Codes[row] = int32(flag(random.Float64() < p))
	}
	return rows
}

// distribution lists each input twice, once for each class, with weights that add up to total.
func distribution(truth *smlp.Perceptron, total int) data.Rows {
	inputs := 1 << truth.Features
	rows, ones := ask(truth, 2*inputs, func(row, feature int) int { return row >> (truth.Features - feature) & 1 })
	rows.Weights = make([]float64, len(ones))
	for row, p := range ones {
		class := row % 2
		rows.Targets[0].Codes[row] = int32(class)
		rows.Weights[row] = float64(total) / float64(inputs) * [2]float64{1 - p, p}[class]
	}
	return rows
}

// ask makes rows with the given input bits, and finds for each the teacher's probability of class 1.
func ask(truth *smlp.Perceptron, count int, bit func(row, feature int) int) (rows data.Rows, ones []float64) {
	for feature := range truth.Features {
		rows.Inputs = append(rows.Inputs, data.Numbers(fmt.Sprint("x", feature+1), make([]float64, count)))
	}
	rows.Targets = []data.Column{{Name: "y", Categorical: true, Labels: []string{"0", "1"}, Codes: make([]int32, count)}}
	inputs := make([]float64, 0, count*truth.Features)
	for row := range count {
		for feature, column := range rows.Inputs {
			column.Numbers[row] = float64(bit(row, feature))
			inputs = append(inputs, column.Numbers[row])
		}
	}
	ones = make([]float64, count)
	truth.Probabilities(inputs, ones)
	return rows, ones
}
