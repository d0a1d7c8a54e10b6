package explain

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

type importance struct {
	Column     string  `json:"column"`
	Importance float64 `json:"importance"`
	input      int
}

func (s study) lossName() string {
	if s.model.Encoding.Classes() != nil {
		return "log loss"
	}
	return "RMSE"
}

func loss(t model.Trial) float64 {
	if t.Classes != nil {
		return t.LogLoss()
	}
	return t.Error()
}

// importance is how much the loss rises when each column in turn is shuffled (Breiman, "Random forests", 2001).
func (s study) importance(ctx context.Context, sample int, random *rand.Rand) (ranking []importance, err error) {
	n := s.rows.Len()
	times := (sample + n - 1) / n
	rows := repeated(s.rows, times)
	trial, err := s.model.Try(rows, s.cores())
	if err != nil {
		return nil, err
	}
	base := loss(trial)
	var shuffle []int
	for range times {
		shuffle = append(shuffle, random.Perm(n)...)
	}
	for i, c := range s.rows.Inputs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if trial.Prediction, err = s.predictWith(rows, i, c.Select(shuffle)); err != nil {
			return nil, err
		}
		ranking = append(ranking, importance{c.Name, loss(trial) - base, i})
	}
	return ranking, nil
}

// predictWith predicts rows with one input replaced.
func (s study) predictWith(rows data.Rows, input int, replacement data.Column) (model.Prediction, error) {
	inputs := slices.Clone(rows.Inputs)
	inputs[input] = replacement
	return s.predictor.Predict(inputs, s.cores())
}
