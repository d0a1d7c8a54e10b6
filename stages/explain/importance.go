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
	column     column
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
	trial, err := s.model.NewTrial(rows)
	if err != nil {
		return nil, err
	}
	var shuffle []int
	for range times {
		shuffle = append(shuffle, random.Perm(n)...)
	}
	for some := range slices.Chunk(s.columns, s.atOnce(rows)) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		shuffled := make([][]data.Column, len(some))
		for i, c := range some {
			shuffled[i] = selected(c.inputs, shuffle)
		}
		var varied []model.Prediction
		if trial.Prediction, varied, err = s.vary(rows.Inputs, shuffled); err != nil {
			return nil, err
		}
		base := loss(trial)
		for i, c := range some {
			trial.Prediction = varied[i]
			ranking = append(ranking, importance{c.name, loss(trial) - base, c})
		}
	}
	return ranking, nil
}
