package assess

import (
	"cmp"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/model"
)

const (
	// mostCurves is the most classes that get a curve each.
	mostCurves = 8
	// A curve keeps a point whenever its two rates together have risen by curveStep.
	curveStep = 0.01
	// The rows are put in at most mostGroups by their probability, each of about groupRows or more.
	mostGroups = 10
	groupRows  = 20
)

// A cut is what comes of answering a class wherever its probability is at least the threshold.
type cut struct {
	Class             string  `json:"class"`
	Threshold         float64 `json:"threshold"`
	Recall            float64 `json:"recall"`
	FalsePositiveRate float64 `json:"false_positive_rate"`
	Precision         float64 `json:"precision"`
}

// A reliability is how often a class is right among rows to which the model gives it a similar probability.
type reliability struct {
	Class     string  `json:"class"`
	Predicted float64 `json:"predicted"`
	Observed  float64 `json:"observed"`
	Rows      float64 `json:"rows"`
}

// A scored row has the probability of one class, and its weight as a row of that class or as one of another.
type scored struct{ probability, positive, negative float64 }

// tabulateCurves gives the tables thresholds and calibration, for each of some classes against the rest.
func tabulateCurves(t model.Trial, classes []int32, out *pipeline.Output) {
	if len(classes) > mostCurves {
		return
	}
	var cuts []cut
	var groups []reliability
	rows := make([]scored, len(t.Classes))
	for _, class := range classes {
		var total scored
		for row, probability := range t.Probabilities[class].Numbers {
			rows[row] = scored{probability: probability, negative: t.Rows.Weight(row)}
			if t.Classes[row] == class {
				rows[row] = scored{probability: probability, positive: t.Rows.Weight(row)}
			}
			total.add(rows[row])
		}
		if total.positive == 0 || total.negative == 0 {
			continue
		}
		slices.SortFunc(rows, func(a, b scored) int { return cmp.Compare(b.probability, a.probability) })
		cuts = append(cuts, cutsOf(t.Probabilities[class].Name, rows, total)...)
		groups = append(groups, groupsOf(t.Probabilities[class].Name, rows)...)
	}
	if cuts != nil {
		out.Table("thresholds", pipeline.TableOf(cuts))
		out.Table("calibration", pipeline.TableOf(groups))
	}
}

// add sums the weights, and the probabilities by their weights.
func (s *scored) add(row scored) {
	s.probability += float64(row.probability * (row.positive + row.negative))
	s.positive += row.positive
	s.negative += row.negative
}

// endsTie reports whether the next of the sorted rows, if any, has a lower probability.
func endsTie(rows []scored, i int) bool {
	return i == len(rows)-1 || rows[i+1].probability != rows[i].probability
}

func cutsOf(class string, rows []scored, total scored) (cuts []cut) {
	var above scored
	var last cut
	for i, row := range rows {
		above.add(row)
		c := cut{class, row.probability, above.positive / total.positive, above.negative / total.negative, above.positive / (above.positive + above.negative)}
		if endsTie(rows, i) && (c.Recall+c.FalsePositiveRate >= last.Recall+last.FalsePositiveRate+curveStep || i == len(rows)-1) {
			cuts, last = append(cuts, c), c
		}
	}
	return cuts
}

// groupsOf ends a group once it has enough rows and spans a share of the range, or else a share of all the rows.
func groupsOf(class string, rows []scored) (groups []reliability) {
	var sum scored
	first := 0
	for i, row := range rows {
		sum.add(row)
		size, span := i+1-first, rows[first].probability-row.probability
		full := size >= groupRows && len(rows)-1-i >= groupRows && (span*mostGroups >= 1 || 2*size >= len(rows))
		if weight := sum.positive + sum.negative; weight > 0 && endsTie(rows, i) && (full || i == len(rows)-1) {
			groups = append(groups, reliability{class, sum.probability / weight, sum.positive / weight, weight})
			sum, first = scored{}, i+1
		}
	}
	slices.Reverse(groups)
	return groups
}
