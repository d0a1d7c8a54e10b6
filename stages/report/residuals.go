package report

import (
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
)

// residualBlocks sets each target's errors against its predictions, from the columns target, actual and predicted.
func residualBlocks(predictions pipeline.Table) (blocks []page.Block) {
	residuals := slices.Clone(predictions[1].Numbers)
	for row, predicted := range predictions[2].Numbers {
		residuals[row] -= predicted
	}
	all := seriesBy(cellTexts(predictions[0]), predictions[2].Numbers, residuals, figure.Scatter)
	if len(all) > mostTargets {
		return nil
	}
	for _, series := range all {
		series.Color = scene.Series(0)
		chart := figure.XY{
			X: figure.Axis{Label: "Predicted", Scaling: figure.Linear}, Y: figure.Axis{Label: "True − predicted", Scaling: figure.Linear},
			Series: []figure.Series{series}, Rules: []figure.Rule{{Value: 0}},
		}
		caption := "A bend shows something that the model has missed, and a fan that its error depends on the size of the target." + thinCloud(&chart)
		block := page.Block{Name: "residuals", Title: "Residuals", Caption: caption, Figure: chart, CSV: seriesCSV(chart)}
		if len(all) > 1 {
			block.Name, block.Title = block.Name+"-"+series.Name, block.Title+": "+series.Name
		}
		blocks = append(blocks, block)
	}
	return blocks
}
