package assess

import (
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

// maxFullConfusion classes are the most whose confusion table also lists the pairs that never occur.
const maxFullConfusion = 50

func measureClasses(t model.Trial, target data.Field, out *pipeline.Output) {
	commonest := slices.Index(target.Shares, slices.Max(target.Shares))
	baseline := t
	baseline.Targets = []data.Column{{Codes: slices.Repeat([]int32{int32(commonest)}, len(t.Classes))}}
	wrong, baselineWrong := t.Error(), baseline.Error()
	out.Metric("error", wrong)
	out.Metric("accuracy", 1-wrong)
	out.Metric("log_loss", t.LogLoss())
	measureProbabilities(t, target, out)
	out.Metric("baseline_error", baselineWrong)
	out.Metric("baseline_accuracy", 1-baselineWrong)
	out.Metric("baseline_log_loss", t.LogLossOf(func(_ int, class int32) float64 { return target.Shares[class] }))
	if gap := target.Gap(t.Actual[0]); gap.Unseen > 0 {
		out.Say("%q: a class that training never saw, such as %q, stands in %s and counts as wrong", target.Name, gap.Example, data.Count(gap.Unseen, "row"))
	}
	tabulateClasses(t, target.Categories, out)
}

type confusion struct {
	Actual    string  `json:"actual"`
	Predicted string  `json:"predicted"`
	Count     float64 `json:"count"`
}

// A classScore has NaN for a share of no rows.
type classScore struct {
	Class     string  `json:"class"`
	Rows      float64 `json:"rows"`
	Recall    float64 `json:"recall"`
	Precision float64 `json:"precision"`
}

func tabulateClasses(t model.Trial, known []string, out *pipeline.Output) {
	names, width := slices.Concat(known, t.Actual[0].Labels), len(known)
	counts := map[int]float64{} // by the actual class's place in names, times width, plus the predicted class
	if width <= maxFullConfusion {
		for cell := range width * width {
			counts[cell] = 0
		}
	}
	for row, class := range t.Classes {
		if class == data.Unseen {
			class = int32(width) + t.Actual[0].Codes[row]
		}
		counts[int(class)*width+int(t.Targets[0].Codes[row])] += t.Rows.Weight(row)
	}
	var cells []confusion
	actual, predicted := make([]float64, len(names)), make([]float64, width)
	for _, cell := range slices.Sorted(maps.Keys(counts)) {
		cells = append(cells, confusion{names[cell/width], names[cell%width], counts[cell]})
		actual[cell/width] += counts[cell]
		predicted[cell%width] += counts[cell]
	}
	scores := make([]classScore, width)
	for class, name := range known {
		right := counts[class*width+class]
		scores[class] = classScore{name, actual[class], right / actual[class], right / predicted[class]}
	}
	out.Table("confusion", pipeline.TableOf(cells))
	out.Table("classes", pipeline.TableOf(scores))
}
