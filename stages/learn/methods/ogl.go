package methods

import "github.com/ngpipe/ngpipe/stages/learn"

// OGL is ordinary gradient learning (eq. 43).
var OGL = learn.Method{
	Name: "ogl", Version: 1,
	Keys: []learn.Key{learn.Rate, learn.Batch, learn.Momentum, learn.EffectiveRate},
	Defaults: func(shape learn.Shape) learn.Settings {
		rate := 0.3 / shape.StepRows()
		for _, l := range shape.Net {
			rate = min(rate, 10/(shape.StepRows()*float64(l.Inputs))) // the curvature grows with a layer's inputs
		}
		return learn.Settings{Rate: rate}
	},
	New: func(p *problem, weights []float64) optimizer {
		return &ogl{newDescent(p, weights), learn.NewScore(p, nil)}
	},
}

type ogl struct {
	descent
	score *learn.Score[float64]
}

func (o *ogl) Epoch(at learn.Controls) (converged bool, err error) {
	for batch := range o.Batches(at.Epoch) {
		o.move(at.Rate, o.score.Of(o.weights, batch))
	}
	return false, nil
}

func (o *ogl) LeastGain() float64 { return 1 }
