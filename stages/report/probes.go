package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/thin"
)

// This file draws the tables of train's probes, and those of any kind that have their names and columns.

var normLabels = map[string]string{"gradient_norm": "Norm of the gradient", "weight_norm": "Norm of the weights"}

const (
	spectrumTable = "fisher_spectrum"
	weightsTable  = "weights"
	// spectrumRange is the share of the largest eigenvalue below which rounding decides the rest.
	spectrumRange = 1e-14
	mostSpectra   = 5
)

// probes compares the settings' norms, and then shows each probe of one run.
type probes struct{ *draft }

func (probes) needs() []string {
	return append(slices.Collect(maps.Keys(normLabels)), spectrumTable, weightsTable)
}

func (s probes) add() error {
	if !s.isTraining() {
		return nil
	}
	blocks, err := s.blocks(s.ranking, s.example)
	s.section.Add(blocks...)
	return err
}

func (s probes) blocks(c *rank.Ranking, typical *run) (blocks []page.Block, err error) {
	add := func(block page.Block, chart figure.XY, ofOneRun bool, failed error) {
		if err = cmp.Or(err, failed); len(chart.Series) == 0 {
			return
		}
		if ofOneRun && len(s.runs) > 1 {
			block.Caption = "One typical run: " + s.describe(typical.point) + ". " + block.Caption
		}
		block.Figure, block.CSV = chart, seriesCSV(chart)
		blocks = append(blocks, block)
	}
	for _, table := range slices.Sorted(maps.Keys(normLabels)) {
		if len(s.settings) > 1 {
			chart, err := normsBySetting(s.legible(c), table)
			add(page.Block{Name: table + "-by-epoch", Title: normLabels[table] + " by epoch", Caption: "Of all layers together."}, chart, false, err)
		}
		chart, err := normsByLayer(typical, table)
		add(page.Block{Name: table + "-by-layer", Title: normLabels[table] + " in each layer"}, chart, true, err)
	}
	chart, failed := spectra(typical)
	add(page.Block{Name: "fisher-spectrum", Title: "Eigenvalues of the Fisher matrix", Caption: "The matrix is the mean over the training rows."}, chart, true, failed)
	chart, failed = weightPaths(typical)
	add(page.Block{Name: "weights-by-epoch", Title: "Weights by epoch", Caption: "The lines are those that moved furthest. A unit's last input is its bias."}, chart, true, failed)
	return blocks, err
}

// probeColumns gives some columns of a run's table, or nil unless it has them all, with numbers.
func probeColumns(r *run, name string, wanted ...string) (columns [][]float64, err error) {
	if r.Failure != "" || !slices.Contains(r.TableNames(), name) {
		return nil, nil
	}
	table, err := r.Table(name)
	for _, want := range wanted {
		column, _ := table.Column(want)
		if len(column.Numbers) == 0 {
			return nil, err
		}
		columns = append(columns, column.Numbers)
	}
	return columns, nil
}

// curvesBy makes a curve of the rows that share a key, and lists the keys in the order of their first rows.
func curvesBy[K comparable](x, y []float64, key func(row int) K) (keys []K, curves map[K]*thin.Curve) {
	curves = map[K]*thin.Curve{}
	for row := range x {
		k := key(row)
		if curves[k] == nil {
			keys, curves[k] = append(keys, k), &thin.Curve{}
		}
		curves[k].Add(x[row], y[row])
	}
	return keys, curves
}

// overEpochs is a chart with a line for each list of curves, which is their median within a band.
func overEpochs(y figure.Axis, series []figure.Series, curves [][]thin.Curve) figure.XY {
	chart := figure.XY{X: figure.Axis{Label: "Epoch", Whole: true}, Y: y}
	first, last := thin.Span(slices.Concat(curves...))
	if last < logEpochs {
		chart.X.Scaling = figure.Linear
	}
	for i, line := range series {
		if line.Band = thin.Merge(curves[i], thin.Logarithmic(first, last, finestOctave)); len(line.X) > 0 {
			chart.Series = append(chart.Series, line)
		}
	}
	return chart
}

func normsBySetting(groups []*group, table string) (figure.XY, error) {
	series, curves := make([]figure.Series, len(groups)), make([][]thin.Curve, len(groups))
	for i, g := range groups {
		series[i] = figure.Series{Name: g.label, Color: g.color}
		for _, r := range g.runs {
			columns, err := probeColumns(r, table, epochColumn, "norm")
			if err != nil {
				return figure.XY{}, err
			}
			if columns != nil {
				curves[i] = append(curves[i], thin.Keep(wholeNorms(columns[0], columns[1]), thin.Octaves(finestOctave)))
			}
		}
	}
	return overEpochs(figure.Axis{Label: normLabels[table]}, series, curves), nil
}

// wholeNorms joins the norms of each epoch's layers.
func wholeNorms(epochs, norms []float64) (whole thin.Curve) {
	for row, epoch := range epochs {
		if last := len(whole.X) - 1; last >= 0 && whole.X[last] == epoch {
			whole.Y[last] = math.Hypot(whole.Y[last], norms[row])
		} else {
			whole.Add(epoch, norms[row])
		}
	}
	return whole
}

// spreadOut picks at most n items, evenly spaced, with the first and the last among them.
func spreadOut(items []float64, n int) (picked []float64) {
	if len(items) <= n {
		return items
	}
	for i := range n {
		picked = append(picked, items[i*(len(items)-1)/(n-1)])
	}
	return picked
}

func normsByLayer(r *run, table string) (figure.XY, error) {
	columns, err := probeColumns(r, table, epochColumn, "norm", "layer")
	if columns == nil {
		return figure.XY{}, err
	}
	layers, byLayer := curvesBy(columns[0], columns[1], func(row int) float64 { return columns[2][row] })
	var series []figure.Series
	var curves [][]thin.Curve
	for i, layer := range spreadOut(layers, scene.SeriesColors) {
		series = append(series, figure.Series{Name: "layer " + number.Short(layer), Color: scene.Series(i)})
		curves = append(curves, []thin.Curve{*byLayer[layer]})
	}
	return overEpochs(figure.Axis{Label: normLabels[table]}, series, curves), nil
}

func spectra(r *run) (figure.XY, error) {
	columns, err := probeColumns(r, spectrumTable, "rank", "eigenvalue", epochColumn)
	if columns == nil {
		return figure.XY{}, err
	}
	chart := figure.XY{
		X: figure.Axis{Label: "Rank", Whole: true, Scaling: figure.Linear},
		Y: figure.Axis{Label: "Eigenvalue", Scaling: figure.Log, Floor: spectrumRange * slices.Max(columns[1])},
	}
	epochs, byEpoch := curvesBy(columns[0], columns[1], func(row int) float64 { return columns[2][row] })
	for i, epoch := range spreadOut(epochs, mostSpectra) {
		chart.Series = append(chart.Series, figure.Series{Name: fmt.Sprintf("epoch %.0f", epoch), Color: scene.Series(i), Band: thin.Band{Curve: *byEpoch[epoch]}})
	}
	return chart, nil
}

func weightPaths(r *run) (figure.XY, error) {
	columns, err := probeColumns(r, weightsTable, epochColumn, "weight", "layer", "unit", "input")
	if columns == nil {
		return figure.XY{}, err
	}
	type place [3]float64
	places, paths := curvesBy(columns[0], columns[1], func(row int) place { return place{columns[2][row], columns[3][row], columns[4][row]} })
	places = slices.DeleteFunc(places, func(p place) bool { return len(paths[p].Y) == 0 })
	moved := func(p place) float64 { return slices.Max(paths[p].Y) - slices.Min(paths[p].Y) }
	slices.SortStableFunc(places, func(a, b place) int { return cmp.Compare(moved(b), moved(a)) })

	named := min(len(places), namedSettings)
	series := []figure.Series{{Name: "the other " + number.Count(len(places)-named, "weight"), Color: scene.Muted}}
	curves := make([][]thin.Curve, 1)
	for _, p := range places[named:] {
		curves[0] = append(curves[0], *paths[p])
	}
	for i, p := range places[:named] {
		series = append(series, figure.Series{Name: fmt.Sprintf("layer %g, unit %g, input %g", p[0], p[1], p[2]), Color: scene.Series(i)})
		curves = append(curves, []thin.Curve{*paths[p]})
	}
	return overEpochs(figure.Axis{Label: "Weight", Scaling: figure.Linear}, series, curves), nil
}
