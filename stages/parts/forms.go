package parts

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// Table shows a dataset's columns as a table, in which a missing category is "".
func Table(columns []data.Column) pipeline.Table {
	table := make(pipeline.Table, len(columns))
	for i, c := range columns {
		table[i] = pipeline.Numbers(c.Name, c.Numbers)
		if c.Categorical {
			texts := make([]string, c.Len())
			for row := range texts {
				texts[row] = c.Text(row)
			}
			table[i] = pipeline.Texts(c.Name, texts)
		}
	}
	return table
}

// Columns undoes Table.
func Columns(table pipeline.Table) []data.Column {
	columns := make([]data.Column, len(table))
	for i, c := range table {
		columns[i] = data.Numbers(c.Name, c.Numbers)
		if c.IsText() {
			columns[i] = data.Categories(c.Name, c.Texts)
		}
	}
	return columns
}

// WriteCSV writes a table so that its texts stay text in a spreadsheet.
func WriteCSV(w io.Writer, table pipeline.Table) error { return sheet.Write(w, Columns(table)) }

// WeightColumn holds how many times each row counts, where a dataset with such weights is shown as tables.
const WeightColumn = "(weight)"

// A Set is a dataset's training, validation or test rows as plain columns.
type Set struct {
	Name    string // "train", "validation" or "test"
	Columns []data.Column
}

// Sets lists those sets of a dataset that have rows.
func Sets(d *data.Dataset) (sets []Set) {
	for i, rows := range []data.Rows{d.Train, d.Validation, d.Test} {
		if rows.Len() > 0 {
			sets = append(sets, Set{[]string{"train", "validation", "test"}[i], Plain(rows)})
		}
	}
	return sets
}

// Plain lists the columns of some rows, with their weights if they have any.
func Plain(rows data.Rows) []data.Column {
	if rows.Weights == nil {
		return rows.Columns()
	}
	return append(rows.Columns(), data.Numbers(WeightColumn, rows.Weights))
}

// An Outline names a dataset's columns by their use.
type Outline struct {
	Version     int      `json:"version"`
	Features    []string `json:"features"`
	Targets     []string `json:"targets"`
	Categorical []string `json:"categorical"`
}

// OutlineOf describes a dataset's columns.
func OutlineOf(d *data.Dataset) Outline {
	categorical := slices.DeleteFunc(d.Train.Columns(), func(c data.Column) bool { return !c.Categorical })
	return Outline{1, data.Names(d.Train.Inputs), data.Names(d.Train.Targets), data.Names(categorical)}
}

// A Form is a file that shows a part to another program.
type Form struct {
	Name  string
	Write func(io.Writer) error
}

// Forms lists the files that show a result's dataset and model, as far as it has them: dataset.json with
// the Outline, train.csv, validation.csv, test.csv, and model.json as `ngpipe export` writes it.
func Forms(result *pipeline.Result) (forms []Form, err error) {
	if result.Has(Dataset.Group) {
		d, err := GetDataset(result)
		if err != nil {
			return nil, err
		}
		forms = append(forms, Form{"dataset.json", func(w io.Writer) error { return json.NewEncoder(w).Encode(OutlineOf(d)) }})
		for _, set := range Sets(d) {
			forms = append(forms, Form{set.Name + ".csv", func(w io.Writer) error { return sheet.WritePlain(w, set.Columns) }})
		}
	}
	if result.Has(Model.Group) {
		m, err := Model.Get(result)
		if err != nil {
			return nil, err
		}
		forms = append(forms, Form{"model.json", m.WriteJSON})
	}
	return forms, nil
}
