package report

import (
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// probabilityBlocks draws the ROC, precision-recall and calibration curves, as far as a result has their tables.
func probabilityBlocks(r *pipeline.Result) (blocks []page.Block, err error) {
	for _, plot := range []struct {
		name, title, caption string
		table, x, y          string
		xLabel, yLabel       string
		shape                figure.Shape
		diagonal             bool
	}{
		{
			"roc", "ROC curve", "Each threshold on the probability is a point. Guessing would lie on the dashed line, and a perfect model in the top left corner.",
			"thresholds", "false_positive_rate", "recall", "False positive rate", "Recall", figure.Line, true,
		},
		{
			"precision-recall", "Precision against recall", "Recall is the share of a class's rows that is found, and precision the share of such answers that is right.",
			"thresholds", "recall", "precision", "Recall", "Precision", figure.Line, false,
		},
		{
			"calibration-curve", "Calibration", "Rows are grouped by their probability. If the probabilities are right, the groups lie on the dashed line.",
			"calibration", "predicted", "observed", "Predicted probability", "Observed share", figure.LineWithDots, true,
		},
	} {
		table, err := tableOf(r, plot.table, "class", plot.x, plot.y)
		if err != nil {
			return nil, err
		}
		if table == nil || table[1].IsText() || table[2].IsText() {
			continue
		}
		chart := figure.XY{X: shareAxis(plot.xLabel), Y: shareAxis(plot.yLabel), Diagonal: plot.diagonal}
		chart.Series = seriesBy(cellTexts(table[0]), table[1].Numbers, table[2].Numbers, plot.shape)
		if len(chart.Series) == table.Len() { // a point for each class is no curve
			continue
		}
		if plot.name == "roc" { // a threshold above every probability finds no row
			for i := range chart.Series {
				chart.Series[i].X, chart.Series[i].Y = withOrigin(chart.Series[i].X, chart.Series[i].Y)
			}
		}
		block := page.Block{Name: plot.name, Title: plot.title, Caption: plot.caption, Figure: chart, CSV: csvOf(table)}
		if len(chart.Series) == 1 {
			block.Title += " for the class " + chart.Series[0].Name
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

// withOrigin adds the point (0, 0) to a rising or a falling curve, at its lower end.
func withOrigin(xs, ys []float64) (_, _ []float64) {
	at := 0
	if last := len(xs) - 1; last > 0 && xs[last]+ys[last] < xs[0]+ys[0] {
		at = len(xs)
	}
	return slices.Insert(xs, at, 0), slices.Insert(ys, at, 0)
}

func shareAxis(label string) figure.Axis {
	return figure.Axis{Label: label, Scaling: figure.Linear, Format: number.Percent, Include: []float64{0, 1}}
}

// seriesBy makes a series of the finite points of each name.
func seriesBy(names []string, xs, ys []float64, shape figure.Shape) (all []figure.Series) {
	for i, name := range distinct(names) {
		series := figure.Series{Name: name, Color: scene.Series(i), Shape: shape}
		for row := range names {
			if names[row] == name && stats.Finite(xs[row]) && stats.Finite(ys[row]) {
				series.Add(xs[row], ys[row])
			}
		}
		all = append(all, series)
	}
	return all
}
