package data

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

// A LookUp field gives a category the mean of each signal over its training rows, shrunk towards that of all rows
// (Micci-Barreca, "A preprocessing scheme for high-cardinality categorical attributes", 2001), and how common it is.
// Its width does not depend on the number of categories.

const (
	mostSignals = 8
	// A category of fewer rows would give away a row's own target, so training rows get the mean of other rows.
	leastOwnRows = 50
	heldOutParts = 8
)

// targetSignals gives, once asked, the standardised targets, or the standardised indicators of the commonest classes.
func targetSignals(targets Fields, rows Rows) func() [][]float64 {
	return sync.OnceValue(func() (signals [][]float64) {
		f := targets[0]
		if f.IsNumber() {
			for i := range min(len(targets), mostSignals) {
				signals = append(signals, slices.Clone(targets[i].Modelled(rows.Targets[i].Numbers)))
			}
		} else {
			classes, order := f.Indexes(rows.Targets[0]), make([]int32, len(f.Shares))
			for i := range order {
				order[i] = int32(i)
			}
			slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(f.Shares[b], f.Shares[a]) })
			if len(order) == 2 {
				order = order[1:]
			}
			for _, class := range order[:min(len(order), mostSignals)] {
				signal := make([]float64, len(classes))
				for row := range signal {
					if classes[row] == class {
						signal[row] = 1
					}
				}
				signals = append(signals, signal)
			}
		}
		for _, signal := range signals {
			scale := learnNumbers(Numbers("", signal), rows, true)
			for row, y := range signal {
				signal[row] = (y - scale.Center) * scale.Factor()
			}
		}
		return signals
	})
}

// tally has a signal's sum and the number of rows for each category. The rows' weights average 1.
type tally struct{ sums, counts []float64 }

// newTally takes the rows from first on, a step apart.
func newTally(categories int, places []int32, rows Rows, signal []float64, first, step int) tally {
	t, unit := tally{make([]float64, categories), make([]float64, categories)}, 1.0
	if rows.Weights != nil {
		unit, _ = carefulMoments(rows.Weights, Rows{})
	}
	for row := first; row < len(places); row += step {
		if place := places[row]; place != Unseen {
			weight := rows.Weight(row) / unit
			t.sums[place] += float64(weight * signal[row])
			t.counts[place] += weight
		}
	}
	return t
}

// priorRows is the variance within categories over that between them, by the method of moments. A category's mean
// is shrunk as if it had so many more rows of 0.
func (t tally) priorRows() float64 {
	var rows, squares, explained, categories float64
	for i, count := range t.counts {
		if count > 0 {
			rows, squares, explained, categories = rows+count, squares+float64(count*count), explained+t.sums[i]*t.sums[i]/count, categories+1
		}
	}
	within := max(rows-explained, 0) / max(rows-categories, 1)
	between := (explained - float64((categories-1)*within)) / max(rows-squares/rows, 1)
	const least, most = 0.5, 200
	if between*most <= within {
		return most
	}
	return max(within/between, least)
}

func (f *Field) makeLookUp(c Column, rows Rows, signals [][]float64) {
	f.Type = LookUp
	places := f.Indexes(c)
	for _, signal := range signals {
		t := newTally(len(f.Categories), places, rows, signal, 0, 1)
		prior, means := t.priorRows(), make([]float64, len(f.Categories)+1)
		for i, sum := range t.sums {
			means[i] = sum / (t.counts[i] + prior)
		}
		f.Table = append(f.Table, means)
	}
	// The fourth root spreads counts out much as a logarithm does. An unseen category is as rare as the rarest.
	commonness, mean := make([]float64, len(f.Shares)), 0.0
	for i, share := range f.Shares {
		commonness[i] = math.Sqrt(math.Sqrt(share))
	}
	top := slices.Max(commonness)
	for i := range commonness {
		commonness[i] /= top
		mean += float64(f.Shares[i] * commonness[i])
	}
	for i := range commonness {
		commonness[i] -= mean
	}
	f.Table = append(f.Table, append(commonness, slices.Min(commonness)))
}

// TrainingInputs gives the fields and columns that encode the very rows that the encoding was learned from. They differ
// from Inputs only where a look-up would show a row its own target, which a model would learn to trust.
func (e Encoding) TrainingInputs(rows Rows) (fields Fields, columns []Column) {
	signals := targetSignals(e.Targets, rows)
	for i, f := range e.Inputs {
		c := rows.Inputs[i]
		if f.Type != LookUp || len(signals()) >= len(f.Table) {
			fields, columns = append(fields, f), append(columns, c)
			continue
		}
		places := f.Indexes(c)
		for k, signal := range signals() {
			fields = append(fields, Field{Name: f.Name, Type: Number, Spread: 1})
			columns = append(columns, Numbers(f.Name, heldOutMeans(f.Table[k], places, rows, signal)))
		}
		f.Table = f.Table[len(signals()):]
		fields, columns = append(fields, f), append(columns, c)
	}
	return fields, columns
}

// heldOutMeans gives each row its category's entry of means, or if that is rare, its mean without the row's own part.
func heldOutMeans(means []float64, places []int32, rows Rows, signal []float64) []float64 {
	categories, values := len(means)-1, make([]float64, len(places))
	all := newTally(categories, places, rows, signal, 0, 1)
	prior := all.priorRows()
	for part := range heldOutParts {
		own := newTally(categories, places, rows, signal, part, heldOutParts)
		for row := part; row < len(places); row += heldOutParts {
			switch place := places[row]; {
			case place == Unseen:
				values[row] = means[categories]
			case all.counts[place] >= leastOwnRows:
				values[row] = means[place]
			default:
				values[row] = (all.sums[place] - own.sums[place]) / (all.counts[place] - own.counts[place] + prior)
			}
		}
	}
	return values
}
