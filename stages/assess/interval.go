package assess

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/model"
)

// leastIntervalRows are the fewest rows that give an RMSE an interval. With fewer, skewed errors too often look mild.
const leastIntervalRows = 30

// relativeSquares gives each row's weighted squared error, over that of all rows. A row's targets count as one, since
// they are not independent.
func relativeSquares(t model.Trial, rmse float64) []float64 {
	squares := make([]float64, t.Rows.Len())
	for i, actual := range t.Actual {
		for row, x := range actual.Numbers {
			miss := (t.Targets[i].Numbers[row] - x) / rmse
			squares[row] += float64(t.Rows.Weight(row) * miss * miss)
		}
	}
	return squares
}

// rmseInterval is a 95% interval of the RMSE on more rows like those with these squared errors, in any unit. It is
// Student's interval on the logarithm of the mean square. With heavy tails most samples lack the errors that count
// most, and that alone covers 75%. So the upper end allows for one more row, worse than the worst; the test of this
// function has the coverage that this gives.
func rmseInterval(rmse float64, squares []float64) (low, high float64, known bool) {
	if len(squares) < leastIntervalRows || rmse == 0 {
		return 0, 0, false
	}
	rows := float64(len(squares))
	quantile := distuv.StudentsT{Sigma: 1, Nu: rows - 1}.Quantile(0.975)
	quantile = math.Round(quantile*1000) / 1000 // its last bits depend on the processor
	end := func(squares []float64, side float64) float64 {
		center, deviation := meanAndDeviation(squares)
		return center * exp(side*quantile*deviation/center/math.Sqrt(rows))
	}
	unseen := (2 + 90/rows) * slices.Max(squares)
	return rmse * math.Sqrt(end(squares, -1)/mean(squares)), rmse * math.Sqrt(end(append(squares, unseen), 1)/mean(squares)), true
}

// exp has the same bits on every processor, as math.Exp has not.
func exp(x float64) float64 {
	result := []float64{x}
	kernel.Exp(result, result)
	return result[0]
}
