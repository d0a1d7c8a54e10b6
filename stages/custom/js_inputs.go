package custom

import (
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/scripting"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// datasetOf and modelOf mark what a script was shown of a result, so that it can pass just that on.
type (
	datasetOf struct{ *pipeline.Result }
	modelOf   struct{ *pipeline.Result }
)

// showResult adds a result's dataset, model and files to what every hook sees of it.
func showResult(r *pipeline.Result) scripting.Record {
	record := r.ScriptRecord()
	add := func(key string, group pipeline.Group, show func(*pipeline.Result) (any, error)) {
		if r.Has(group) {
			record = record.With(key, scripting.Lazy(func() (any, error) { return show(r) }))
		}
	}
	add("dataset", parts.Dataset.Group, showDataset)
	add("model", parts.Model.Group, showModel)
	add("files", pipeline.Files, showFiles)
	return record
}

// showDataset reads the test rows only if the script does, since all that it gives then bears their trace.
func showDataset(r *pipeline.Result) (any, error) {
	d, err := parts.Dataset.Get(r)
	if err != nil {
		return nil, err
	}
	show := func(rows data.Rows) scripting.List { return parts.Table(parts.Plain(rows)).ScriptRows() }
	return scripting.Record{Origin: datasetOf{r}}.
		With("features", data.Names(d.Train.Inputs)).With("target", data.Names(d.Train.Targets)).With("scale", d.Scale).
		With("train", scripting.Lazy(func() (any, error) { return show(d.Train), nil })).
		With("validation", scripting.Lazy(func() (any, error) { return show(d.Validation), nil })).
		With("test", scripting.Lazy(func() (any, error) {
			whole, err := parts.GetDataset(r)
			if err != nil {
				return nil, err
			}
			return show(whole.Test), nil
		})), nil
}

func showModel(r *pipeline.Result) (any, error) {
	m, err := parts.Model.Get(r)
	if err != nil {
		return nil, err
	}
	predictor := m.Predictor()
	predict := func(rows scripting.Value) (any, error) {
		table, err := readTable("the argument of predict", rows)
		if err != nil || table.Len() == 0 {
			return scripting.List{}, err
		}
		prediction, err := predictor.Predict(parts.Columns(table), 1)
		return showPrediction(prediction), err
	}
	exported := func() (any, error) {
		text, err := m.MarshalJSON()
		return string(text), err
	}
	return scripting.Record{Origin: modelOf{r}}.With("weights", m.Weights()).With("predict", scripting.Func(predict)).With("json", scripting.Lazy(exported)), nil
}

func showPrediction(p model.Prediction) scripting.List {
	targets, probabilities := parts.Table(p.Targets).ScriptRows(), parts.Table(p.Probabilities).ScriptRows()
	if p.Probabilities == nil {
		return targets
	}
	return scripting.List{Len: targets.Len, Item: func(row int) any {
		return targets.Item(row).(scripting.Record).With("probabilities", probabilities.Item(row))
	}}
}

func showFiles(r *pipeline.Result) (any, error) {
	names := r.FileNames()
	return scripting.Record{Keys: names, Value: func(i int) any {
		return scripting.Lazy(func() (any, error) {
			var text strings.Builder
			err := r.CopyFile(&text, names[i])
			return text.String(), err
		})
	}}, nil
}
