package dataset

import (
	"context"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
)

// settlingSteps pass before the first row, so that the series has left its constant start behind.
const settlingSteps = 200

type mackeyGlass struct {
	Rows       int     `toml:"rows" min:"2" max:"1000000" doc:"How many consecutive times become rows."`
	Delay      int     `toml:"delay" min:"1" max:"1000" doc:"The delay d in x(t+1) = 0.9 x(t) + 0.2 x(t-d) / (1 + x(t-d)^10)."`
	Lags       int     `toml:"lags" min:"1" max:"100" doc:"How many values of the series are inputs."`
	Spacing    int     `toml:"spacing" min:"1" max:"1000" doc:"The steps between those values."`
	Horizon    int     `toml:"horizon" min:"1" max:"10000" doc:"The steps from the latest input to the target."`
	Validation float64 `toml:"validation" min:"0" below:"1" doc:"The share of rows for validation, which come before the test rows."`
	Test       float64 `toml:"test" min:"0" below:"1" doc:"The share of rows for testing, which are the latest."`
	Scale      bool    `toml:"scale" doc:"Whether a model standardises the numbers."`
	data.Noise
}

func newMackeyGlass() pipeline.Stage {
	return &mackeyGlass{Rows: 1000, Delay: 17, Lags: 4, Spacing: 6, Horizon: 6, Test: 0.5, Scale: true, Noise: data.NoNoise}
}

func (m *mackeyGlass) Check(c *pipeline.Check) { checkShares(c, m.Validation, m.Test) }

func checkShares(c *pipeline.Check, validation, test float64) {
	if validation+test >= 1 {
		c.Fail("test", "validation = %g and test = %g leave no rows for training", validation, test)
	}
}

func (m *mackeyGlass) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	d := m.dataset()
	if err := (data.Split{Validation: m.Validation, Test: m.Test, Times: rowNumbers(m.Rows)}).Apply(d, nil); err != nil {
		return err
	}
	return Finish(node, out, d, m.Noise)
}

func rowNumbers(rows int) []float64 {
	numbers := make([]float64, rows)
	for i := range numbers {
		numbers[i] = float64(i)
	}
	return numbers
}

func (m *mackeyGlass) dataset() *data.Dataset {
	now := m.Delay + settlingSteps + (m.Lags-1)*m.Spacing
	series := m.series(now + m.Horizon + m.Rows)
	shifted := func(steps int) data.Column {
		name := fmt.Sprintf("x(t%+d)", steps)
		if steps == 0 {
			name = "x(t)"
		}
		return data.Numbers(name, slices.Clone(series[now+steps:][:m.Rows]))
	}
	rows := data.Rows{Targets: []data.Column{shifted(m.Horizon)}, Last: shifted(0).Numbers}
	for lag := m.Lags - 1; lag >= 0; lag-- {
		rows.Inputs = append(rows.Inputs, shifted(-lag*m.Spacing))
	}
	return &data.Dataset{Train: rows, Scale: m.Scale}
}

// series starts from a history of 1.2. The conversions forbid fused multiply-adds, whose other rounding chaos would amplify.
func (m *mackeyGlass) series(length int) []float64 {
	x := slices.Repeat([]float64{1.2}, length)
	for t := m.Delay; t+1 < length; t++ {
		past := x[t-m.Delay]
		square := past * past
		fourth := square * square
		x[t+1] = float64(0.9*x[t]) + 0.2*past/(1+float64(fourth*fourth*square))
	}
	return x
}
