package assess

import (
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

// rareShare is the share of the training rows below which the first of two classes is the positive one.
const rareShare = 1.0 / 3

// measureProbabilities scores two classes by the positive one, and more by each against the rest.
func measureProbabilities(t model.Trial, target data.Field, out *pipeline.Output) {
	var classes []int32
	switch {
	case len(target.Categories) != 2:
		for class := range target.Categories {
			classes = append(classes, int32(class))
		}
	case target.Shares[0] < rareShare:
		classes = []int32{0}
	default:
		classes = []int32{1}
	}
	if len(target.Categories) == 2 {
		out.Note("positive", target.Categories[classes[0]])
	}
	var aucs, precisions []float64
	brier := 0.0
	for _, class := range classes {
		probabilities := t.Probabilities[class].Numbers
		brier += t.Mean(func(row int) float64 {
			miss := probabilities[row]
			if t.Classes[row] == class {
				miss = 1 - miss
			}
			return miss * miss
		})
		if auc, precision, defined := ranks(t, class); defined {
			aucs, precisions = append(aucs, auc), append(precisions, precision)
		}
	}
	out.Metric("brier", brier)
	tabulateCurves(t, classes, out)
	if aucs != nil {
		out.Metric("auc", mean(aucs))
		out.Metric("average_precision", mean(precisions))
	}
}

// ranks gives the area under the ROC curve and the average precision of one class. They are not defined unless
// the rows have both that class and another. Only the class's own probabilities are sorted, which keeps many classes cheap.
func ranks(t model.Trial, class int32) (auc, averagePrecision float64, defined bool) {
	probabilities := t.Probabilities[class].Numbers
	var thresholds []float64
	for row, actual := range t.Classes {
		if actual == class {
			thresholds = append(thresholds, probabilities[row])
		}
	}
	slices.Sort(thresholds)
	thresholds = slices.Compact(thresholds)
	// The weight of the rows at each threshold, and of the other classes' between it and the next one down.
	levels := make([]struct{ positive, negative, below float64 }, len(thresholds)+1)
	for row, actual := range t.Classes {
		switch at, tied := slices.BinarySearch(thresholds, probabilities[row]); {
		case actual == class:
			levels[at].positive += t.Rows.Weight(row)
		case tied:
			levels[at].negative += t.Rows.Weight(row)
		default:
			levels[at].below += t.Rows.Weight(row)
		}
	}
	var positives, negatives, misordered float64
	for _, level := range slices.Backward(levels) {
		misordered += float64(level.positive * (negatives + level.negative/2))
		positives, negatives = positives+level.positive, negatives+level.negative
		if level.positive > 0 {
			averagePrecision += level.positive * positives / (positives + negatives)
		}
		negatives += level.below
	}
	return 1 - misordered/(positives*negatives), averagePrecision / positives, positives > 0 && negatives > 0
}
