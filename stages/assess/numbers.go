package assess

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

// maxPoints bounds the table of predictions, which is for plotting.
const maxPoints = 2000

// A fit is how well one target is predicted. R² is NaN for a target that is constant on the rows.
type fit struct {
	Target       string  `json:"target"`
	RMSE         float64 `json:"rmse"`
	MAE          float64 `json:"mae"`
	R2           float64 `json:"r2"`
	BaselineRMSE float64 `json:"baseline_rmse"`
	BaselineMAE  float64 `json:"baseline_mae"`
	BaselineR2   float64 `json:"baseline_r2"`
}

func measureNumbers(t model.Trial, targets data.Fields, out *pipeline.Output) {
	fits := make([]fit, len(targets))
	baselineRMSE := 0.0
	for i, f := range targets {
		fits[i].Target = f.Name
		fits[i].RMSE, fits[i].MAE, fits[i].R2 = errorsOf(t, i, func(row int) float64 { return t.Targets[i].Numbers[row] })
		fits[i].BaselineRMSE, fits[i].BaselineMAE, fits[i].BaselineR2 = errorsOf(t, i, func(int) float64 { return f.Fill })
		baselineRMSE = math.Hypot(baselineRMSE, fits[i].BaselineRMSE)
	}
	rmse := t.Error()
	baselineRMSE /= math.Sqrt(float64(len(fits)))
	for _, name := range []string{"error", "rmse"} {
		out.Metric(name, rmse)
		out.Metric("baseline_"+name, baselineRMSE)
	}
	byTarget := pipeline.TableOf(fits)
	for _, name := range []string{"mae", "r2", "baseline_mae", "baseline_r2"} {
		column, _ := byTarget.Column(name)
		if known := slices.DeleteFunc(slices.Clone(column.Numbers), math.IsNaN); len(known) > 0 {
			out.Metric(name, mean(known))
		}
	}
	if len(fits) > 1 {
		out.Table("targets", byTarget)
	}
	if low, high, known := rmseInterval(rmse, relativeSquares(t, rmse)); known {
		out.Metric("rmse_low", low)
		out.Metric("rmse_high", high)
	}
	measureLastValue(t, out)
	out.Table("predictions", predictions(t))
}

func mean(values []float64) float64 {
	sum := 0.0
	for _, x := range values {
		sum += x
	}
	return sum / float64(len(values))
}

func errorsOf(t model.Trial, target int, guess func(row int) float64) (rmse, mae, r2 float64) {
	actual := t.Actual[target].Numbers
	rmse = t.RootMeanSquare(func(row int) float64 { return guess(row) - actual[row] })
	mae = t.Mean(func(row int) float64 { return math.Abs(guess(row) - actual[row]) })
	center := t.Mean(func(row int) float64 { return actual[row] - actual[0] })
	ratio := rmse / t.RootMeanSquare(func(row int) float64 { return actual[row] - actual[0] - center })
	if r2 = 1 - float64(ratio*ratio); math.IsInf(r2, 0) {
		r2 = math.NaN()
	}
	return rmse, mae, r2
}

// predictions sets predicted against actual values, for evenly spaced rows.
func predictions(t model.Trial) pipeline.Table {
	type point struct {
		Target    string  `json:"target"`
		Actual    float64 `json:"actual"`
		Predicted float64 `json:"predicted"`
	}
	var points []point
	rows := t.Rows.Len()
	shown := min(rows, max(1, maxPoints/len(t.Actual)))
	for i, actual := range t.Actual {
		for k := range shown {
			row := k * rows / shown
			points = append(points, point{actual.Name, actual.Numbers[row], t.Targets[i].Numbers[row]})
		}
	}
	return pipeline.TableOf(points)
}
