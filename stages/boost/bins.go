package boost

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
)

// A feature is one input with each row's value replaced by the number of thresholds that lie below it.
type feature struct {
	index      int32 // among the encoding's features
	thresholds []float64
	bins       []uint8 // the training rows in shuffled order and then the validation rows, padded for kernel.Ask
}

const (
	mostBins = 256
	// binSample values place the thresholds.
	binSample = 1 << 14
	// A threshold lies a little off the middle between two values, as that is often a value too, and
	// the rounding of float32 would then decide in an exported model.
	thresholdShare = 0.4871
)

// binFeatures encodes one column at a time, and leaves out constant features.
func binFeatures(e data.Encoding, d *data.Dataset, order []int) (features []feature, err error) {
	var held []data.Column
	if d.Validation.Len() > 0 {
		if held, err = e.Inputs.Bind(d.Validation.Inputs); err != nil {
			return nil, err
		}
	}
	index, rows := int32(0), len(order)+d.Validation.Len()
	for i := range e.Inputs {
		one, own := data.Encoding{Inputs: e.Inputs[i : i+1], Targets: e.Targets}, d.Train
		own.Inputs = own.Inputs[i : i+1]
		values := data.Encode[float64](one.TrainingInputs(own))
		if held != nil {
			values = append(values, data.Encode[float64](one.Inputs, held[i:i+1])...)
		}
		width := one.Inputs.Width()
		for k := range width {
			at := func(row int) float64 {
				if row < len(order) {
					row = order[row]
				}
				return values[row*width+k]
			}
			sample := make([]float64, min(len(order), binSample))
			for row := range sample {
				sample[row] = at(row)
			}
			if f := (feature{index: index, thresholds: thresholdsOf(sample)}); f.thresholds != nil {
				f.fill(rows, at)
				features = append(features, f)
			}
			index++
		}
	}
	return features, nil
}

// thresholdsOf parts values into bins of about equal counts. A value that would fill several gets just one.
func thresholdsOf(values []float64) (thresholds []float64) {
	data.SortNumbers(values)
	var distinct []float64
	var counts []int
	for i, x := range values {
		if i == 0 || x != values[i-1] {
			distinct, counts = append(distinct, x), append(counts, 0)
		}
		counts[len(counts)-1]++
	}
	left := 0
	for i := range counts {
		counts[i] = min(counts[i], len(values)/mostBins+1)
		left += counts[i]
	}
	filled := 0
	for i := 1; i < len(distinct); i++ {
		filled += counts[i-1]
		if binsLeft := mostBins - len(thresholds); binsLeft > 1 && (len(distinct)-i < binsLeft || filled*binsLeft >= left) {
			thresholds = append(thresholds, distinct[i-1]+float64(thresholdShare*(distinct[i]-distinct[i-1])))
			left, filled = left-filled, 0
		}
	}
	return thresholds
}

func (f *feature) fill(rows int, value func(row int) float64) {
	var padded [mostBins]float64
	for i := copy(padded[:], f.thresholds); i < mostBins; i++ {
		padded[i] = math.Inf(1)
	}
	f.bins = kernel.RowBytes(rows)
	for row := range rows {
		x, bin := value(row), uint8(0)
		for step := uint8(mostBins / 2); step > 0; step /= 2 { // a search without branches, which would be mispredicted
			bin += step & uint8(int64(math.Float64bits(padded[bin+step-1]-x))>>63)
		}
		f.bins[row] = min(bin, uint8(len(f.thresholds)))
	}
}
