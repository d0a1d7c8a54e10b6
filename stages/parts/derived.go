package parts

import (
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// MarkDerived notes on a dataset what the node's making it from other stages' rows implies. Its rows may be copies
// of each other. And if their values have been changed, a model of them cannot be given raw rows.
func MarkDerived(node *pipeline.Node, d *data.Dataset) error {
	var raw []data.Rows
	for _, input := range node.Inputs() {
		for _, result := range input.Results {
			d.Train.Origin.Copied, d.Validation.Origin.Copied, d.Test.Origin.Copied = true, true, true
			if !result.Has(Dataset.Group) {
				// What a program has done to a dataset on its way into a file cannot be told.
				behind, err := result.Influences(pipeline.Files)
				if err != nil {
					return err
				}
				d.Source.Prepared = d.Source.Prepared || behind != nil
				continue
			}
			source, err := GetDataset(result)
			if err != nil {
				return err
			}
			d.Source.Prepared = d.Source.Prepared || source.Source.Prepared
			raw = append(raw, source.Train, source.Validation, source.Test)
		}
	}
	// Held-out rows are what the model is for. Training rows alone may have been changed to augment them.
	sets := []data.Rows{d.Test, d.Validation, d.Train}
	judged := sets[slices.IndexFunc(sets, func(rows data.Rows) bool { return rows.Len() > 0 })]
	for i, rows := range raw {
		raw[i] = respelled(rows, data.Names(judged.Columns()))
	}
	d.Source.Prepared = d.Source.Prepared || data.Alters(judged, raw...)
	return nil
}

// respelled gives columns those of some names to which predict would bind them, as it binds "Dose" to "dose".
func respelled(rows data.Rows, names []string) data.Rows {
	columns := rows.Columns()
	own := data.Names(columns)
	for _, name := range names {
		if slices.Contains(own, name) {
			continue
		}
		if i := slices.IndexFunc(own, func(other string) bool { return sheet.SameName(name, other) && !slices.Contains(names, other) }); i >= 0 {
			columns[i].Name = name
		}
	}
	return data.Rows{Inputs: columns}
}
