package dataset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// history has the latest raw rows of a series as its training inputs. They are often test rows, so it is a part of its own.
var history = pipeline.PartType[*data.Dataset]{Group: "history", Encode: parts.Dataset.Encode, Decode: data.Unmarshal}

type forecast struct {
	Steps    int     `toml:"steps" min:"1" max:"100000" doc:"How many steps to forecast. Past the horizon, earlier forecasts stand in for the target."`
	Interval float64 `toml:"interval" min:"0" max:"1" doc:"The share of true values that the intervals in the table timeline should hold. There are intervals only up to the horizon, and only from an ensemble with enough held-out rows."`
}

func (f *forecast) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	m, err := parts.Model.Get(node.Input("model"))
	if err != nil {
		return err
	}
	if !node.Input("data").Has(history.Group) {
		return errors.New("the data is no series: give its csv stage a horizon or lags")
	}
	latest, err := history.Get(node.Input("data"))
	if err != nil {
		return err
	}
	predictor := m.Predictor()
	if bounded, err := predictor.WithInterval(f.Interval); err == nil { // a model without intervals still forecasts
		predictor = bounded
		out.Note("interval", fmt.Sprintf("%.6g%%", 100*f.Interval))
	}
	places, p, err := predictor.Forecast(latest.Train.Inputs, f.Steps)
	if err != nil {
		return err
	}
	rows, err := timeline(m, latest.Train.Inputs, places, p)
	if err != nil {
		return err
	}
	if rows != nil {
		out.Table("timeline", pipeline.TableOf(rows))
	}
	columns := slices.Concat(places, p.Targets)
	out.Withhold("they were made from test rows")
	out.Table("forecast", parts.Table(columns))
	out.File("forecast.csv", func(w io.Writer) error { return sheet.Write(w, columns) })
	return nil
}
