package structure

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
)

// This file turns a dataset into what a perceptron reads and predicts.

// withClasses takes a target of two different numbers as two classes, and refuses one that never changes.
func withClasses(d *data.Dataset) (*data.Dataset, error) {
	if len(d.Train.Targets) > 1 {
		return d, nil
	}
	target := d.Train.Targets[0]
	if _, _, two := target.TwoValues(); !two && !target.Categorical && slices.Min(target.Numbers) < slices.Max(target.Numbers) {
		return d, nil
	}
	target = target.AsCategories()
	if len(target.Labels) == 1 {
		return nil, fmt.Errorf("there is nothing to predict: the target %q is %s in every training row", target.Name, quoted(target.Labels))
	}
	classed := *d
	classed.Train.Targets = []data.Column{target}
	return &classed, nil
}

// plainEncoding standardizes numbers, but makes 0 and 1 of a column that has only two.
func plainEncoding(d *data.Dataset) data.Encoding {
	encoding := data.Learn(d)
	for i, c := range d.Train.Inputs {
		if low, high, ok := c.TwoValues(); ok && d.Scale && encoding.Inputs[i].Spread != 0 && !math.IsInf(high-low, 0) {
			encoding.Inputs[i].Center, encoding.Inputs[i].Spread = low, high-low
		}
	}
	return encoding
}

// hasTwoValues reports whether a column's features are all 0 or 1.
func hasTwoValues(c data.Column) bool {
	_, _, two := c.TwoValues()
	return two || c.Categorical
}

// robustEncoding is plainEncoding with robust numbers, and targets that are standardized in any case.
// Categories stay one-hot, however many they are, since a formula or a rule names them one by one.
func robustEncoding(d *data.Dataset) data.Encoding {
	scaled := *d
	scaled.Scale = true
	encoding, robust := plainEncoding(d), data.LearnAs(&scaled, data.Robust, new(crew.Crew))
	encoding.Targets = robust.Targets
	for i, c := range d.Train.Inputs {
		if d.Scale && !hasTwoValues(c) {
			encoding.Inputs[i] = robust.Inputs[i]
			encoding.Inputs[i].Spread = max(robust.Inputs[i].Spread, trustedDeviation(c.Numbers))
		}
	}
	return encoding
}

// trustedDeviation is that of the values that are not wild. As a least spread it keeps a long tail, such as that of
// capital gains, from being squashed flat. A logistic unit bounds what a far value can do in any case.
func trustedDeviation(values []float64) float64 {
	bounds := data.TrustedBounds(values)
	trusted := slices.DeleteFunc(slices.Clone(values), func(x float64) bool { return math.IsNaN(x) || bounds.IsWild(x) })
	if len(trusted) == 0 {
		return 0
	}
	column := data.Numbers("", trusted)
	return data.Learn(&data.Dataset{Train: data.Rows{Targets: []data.Column{column}}, Scale: true}).Targets[0].Spread
}

// encodeRows leaves out the rows whose numeric target is wild.
func encodeRows(d *data.Dataset, encoding data.Encoding) (*smlp.Data, error) {
	if encoding.Classes() == nil {
		d, _ = d.WithoutWildTargets()
	}
	columns, err := slices.Concat(encoding.Inputs, encoding.Targets).Bind(d.Train.Columns())
	if err != nil {
		return nil, err
	}
	inputs := columns[:len(encoding.Inputs)]
	targets, err := encodeTargets(encoding, columns[len(inputs):])
	if err != nil {
		return nil, err
	}
	weights, exact := d.Train.Weights, d.Truth != nil && d.Train.Weights != nil
	if !exact {
		weights = relative(weights)
	}
	rows := smlp.NewData(encoding.Inputs.Width(), data.Encode[float64](encoding.Inputs, inputs), targets, weights)
	rows.Exact, rows.Column = exact, nil
	for column, f := range encoding.Inputs {
		rows.Column = append(rows.Column, slices.Repeat([]int{column}, f.Width())...)
	}
	return rows, nil
}

// relative scales weights so that they add up to the rows that have any. Their unit would otherwise set the price of a parameter.
func relative(weights []float64) []float64 {
	var sum, rows float64
	for _, weight := range weights {
		sum, rows = sum+weight, rows+flag(weight > 0)
	}
	scaled := slices.Clone(weights)
	for i := range scaled {
		scaled[i] *= rows / sum
	}
	return scaled
}

func encodeTargets(encoding data.Encoding, columns []data.Column) (smlp.Targets, error) {
	targets := smlp.Targets{Classes: len(encoding.Classes())}
	if targets.Classes == 0 {
		targets.Values = data.Encode[float64](encoding.Targets, columns)
		for _, f := range encoding.Targets {
			targets.Spreads = append(targets.Spreads, cmp.Or(f.Spread, 1))
		}
		return targets, nil
	}
	target := columns[0]
	for row, class := range encoding.Targets[0].Indexes(target) {
		if class == data.Unseen {
			return targets, fmt.Errorf("the target %q holds %q, but the model's classes are %s", target.Name, target.Text(row), quoted(encoding.Classes()))
		}
		targets.Values = append(targets.Values, float64(class))
	}
	return targets, nil
}
