package boost

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/model"
)

// A fit is the trees' sums so far, and what the loss makes of them: half the squared error, or the log loss of classes.
// Its matrices have a row for each sum, and a column for each training row and then each validation row.
type fit struct {
	classes       bool
	trained       int
	targets, sums kernel.Matrix[float32]
	outputs       kernel.Matrix[float32] // the probabilities, or for numbers the sums themselves
	weights       []float32              // the training rows' average 1
	total         []float32              // for softmax
}

func newFit(e data.Encoding, d *data.Dataset, order []int) (*fit, error) {
	rows, width := len(order)+d.Validation.Len(), model.SumsFor(e)
	f := &fit{classes: e.Classes() != nil, trained: len(order), targets: kernel.New[float32](width, rows), sums: kernel.New[float32](width, rows)}
	f.outputs, f.weights = f.sums, make([]float32, rows)
	if f.classes {
		f.outputs, f.total = kernel.New[float32](width, rows), make([]float32, rows)
	}
	at, mean := 0, 0.0
	for row := range order {
		mean += d.Train.Weight(row) / float64(len(order))
	}
	for set, part := range []data.Rows{d.Train, d.Validation} {
		if part.Len() == 0 {
			continue
		}
		columns, err := e.Targets.Bind(part.Targets)
		if err != nil {
			return nil, err
		}
		encoded := kernel.View(part.Len(), e.Targets.Width(), data.Encode[float32](e.Targets, columns))
		for row := range part.Len() {
			if set == 0 {
				row = order[row]
			}
			for k, y := range encoded.Row(row)[encoded.Cols-width:] {
				f.targets.Row(k)[at] = y
			}
			f.weights[at] = float32(part.Weight(row) / mean)
			at++
		}
	}
	return f, nil
}

// start sets the sums to the best constants, and gives those.
func (f *fit) start() []float64 {
	base := make([]float64, f.sums.Rows)
	for k := range base {
		for row, y := range f.targets.Row(k)[:f.trained] {
			base[k] += float64(f.weights[row] * y)
		}
		if !f.classes {
			base[k] /= float64(f.trained)
			continue
		}
		others := float64(f.trained)
		if len(base) == 1 {
			others -= base[k]
		}
		base[k] = (base[k] + 0.5) / (others + 0.5)
	}
	if f.classes {
		kernel.Log(base, base)
	}
	for k, x := range base {
		copy(f.sums.Row(k), slices.Repeat([]float32{float32(x)}, f.sums.Cols))
	}
	f.update()
	return base
}

// update makes the outputs follow the sums.
func (f *fit) update() {
	switch {
	case !f.classes:
	case f.sums.Rows == 1:
		kernel.Logistic(f.outputs.Data, f.sums.Data)
	default:
		// The prior keeps the sums far within the range of float32's exponential.
		kernel.Exp(f.outputs.Data, f.sums.Data)
		clear(f.total)
		for k := range f.outputs.Rows {
			kernel.AddScaled(f.total, 1, f.outputs.Row(k))
		}
		for row, total := range f.total {
			f.total[row] = 1 / total
		}
		for k := range f.outputs.Rows {
			kernel.MulElem(f.outputs.Row(k), f.outputs.Row(k), f.total)
		}
	}
}

// derivatives gives the loss's negative slope and its curvature by one sum, for the training rows from first on.
func (f *fit) derivatives(slopes, curvatures []float32, sum, first int) {
	outputs, weights := f.outputs.Row(sum)[first:], f.weights[first:]
	copy(slopes, f.targets.Row(sum)[first:])
	kernel.AddScaled(slopes, -1, outputs)
	kernel.MulElem(slopes, slopes, weights)
	copy(curvatures, weights)
	if f.classes {
		kernel.LogisticSlope(curvatures, outputs)
	}
}

// sketch gives the derivatives along a random direction among the sums, so that a tree for many costs no more to shape than
// one for one (Iosipoi and Vakhrushev, "SketchBoost", 2022). The direction raises some sums and leaves the others.
func (f *fit) sketch(slopes, curvatures []float32, first int, random *rand.Rand) {
	if f.sums.Rows == 1 {
		f.derivatives(slopes, curvatures, 0, first)
		return
	}
	outputs := f.scratch(len(slopes))
	clear(slopes)
	clear(outputs)
	for _, k := range random.Perm(f.sums.Rows)[:1+random.IntN(f.sums.Rows/2)] {
		kernel.AddScaled(slopes, 1, f.targets.Row(k)[first:])
		kernel.AddScaled(outputs, 1, f.outputs.Row(k)[first:])
	}
	kernel.AddScaled(slopes, -1, outputs)
	kernel.MulElem(slopes, slopes, f.weights[first:])
	copy(curvatures, f.weights[first:])
	if f.classes {
		kernel.LogisticSlope(curvatures, outputs)
	}
}

func (f *fit) scratch(n int) []float32 {
	if f.total == nil {
		f.total = make([]float32, f.sums.Cols)
	}
	return f.total[:n]
}

// validationLoss is the mean squared error or the mean log loss on the validation rows.
func (f *fit) validationLoss() float64 {
	weights := f.weights[f.trained:]
	terms := f.scratch(len(weights))
	clear(terms)
	for k := range f.outputs.Rows {
		targets := f.targets.Row(k)[f.trained:]
		for row, output := range f.outputs.Row(k)[f.trained:] {
			switch y := targets[row]; {
			case !f.classes:
				terms[row] += float32((y - output) * (y - output))
			case f.outputs.Rows == 1:
				terms[row] = float32(y*output) + float32((1-y)*(1-output))
			default:
				terms[row] += float32(y * output)
			}
		}
	}
	if f.classes {
		for row := range terms {
			terms[row] += model.LeastProbability
		}
		kernel.Log(terms, terms)
	}
	var sum, total float64
	for row, term := range terms {
		sum, total = sum+float64(weights[row]*term), total+float64(weights[row])
	}
	return math.Abs(sum) / total
}
