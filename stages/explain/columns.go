package explain

import (
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/prepare"
)

// A column is one of the user's: an input of the model, or a date with all the inputs that are made of it.
type column struct {
	name   string
	inputs []data.Column // in the study's rows
	field  data.Field    // of the first input
	isDate bool
}

func columnsOf(e data.Encoding, inputs []data.Column) (columns []column, err error) {
	program, err := prepare.Compile(e.Source.Preparation)
	if err != nil {
		return nil, err
	}
	dates := map[string]int{}
	for i, f := range e.Inputs {
		name, isDate := program.Origin(f.Name)
		if at, met := dates[name]; met {
			columns[at].inputs = append(columns[at].inputs, inputs[i])
			continue
		}
		if isDate {
			dates[name] = len(columns)
		}
		columns = append(columns, column{name, []data.Column{inputs[i]}, f, isDate})
	}
	return columns, nil
}

// selected has some rows of each input.
func selected(inputs []data.Column, rows []int) []data.Column {
	picked := make([]data.Column, len(inputs))
	for i, c := range inputs {
		picked[i] = c.Select(rows)
	}
	return picked
}

// vary is [model.Predictor.Vary] for changes that may each replace several inputs.
func (s study) vary(inputs []data.Column, changes [][]data.Column) (plain model.Prediction, varied []model.Prediction, err error) {
	var singles []data.Column
	for _, change := range changes {
		if len(change) == 1 {
			singles = append(singles, change[0])
		}
	}
	if plain, varied, err = s.predictor.Vary(inputs, singles, s.cores()); err != nil {
		return plain, nil, err
	}
	for i, change := range changes {
		if len(change) == 1 {
			continue
		}
		names := data.Names(change)
		kept := slices.DeleteFunc(slices.Clone(inputs), func(c data.Column) bool { return slices.Contains(names, c.Name) })
		p, err := s.predictor.Predict(append(kept, change...), s.cores())
		if err != nil {
			return plain, nil, err
		}
		varied = slices.Insert(varied, i, p)
	}
	return plain, varied, nil
}
