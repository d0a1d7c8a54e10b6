package custom

import (
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/scripting"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/dataset"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// readNames reads a name or a list of them.
func readNames(path string, value scripting.Value) (names []string, err error) {
	if name, isText := value.Text(); isText {
		return []string{name}, nil
	}
	count, isList := value.Len()
	for i := 0; i < count && isList; i++ {
		var name string
		name, isList = value.Index(i).Text()
		names = append(names, name)
	}
	if !isList && !value.Absent() {
		return nil, unlike(path, value, "a column's name, or a list of them")
	}
	return names, nil
}

// datasetKeys has features, which is never read, so that { ...inputs.data.dataset, train } is a dataset.
var datasetKeys = []string{"train", "target", "validation", "test", "categorical", "scale", "features"}

func (r returnedOutput) readDataset(value scripting.Value) error {
	if input, isInput := value.Origin().(datasetOf); isInput {
		if r.noise == data.NoNoise {
			r.out.Pass(input.Result, parts.Dataset.Group, parts.Test.Group)
			return nil
		}
		d, err := parts.GetDataset(input.Result)
		if err != nil {
			return err
		}
		own := *d
		return dataset.Finish(r.node, r.out, &own, r.noise)
	}
	keys, isObject := value.Keys()
	if !isObject {
		return unlike("dataset", value, `an object such as { train: rows, target: "y" }`)
	}
	for _, key := range keys {
		if !slices.Contains(datasetKeys, key) {
			return fmt.Errorf("dataset has the unknown key %q%s", key, pipeline.Suggest(key, datasetKeys))
		}
	}
	d, split, err := buildDataset(value)
	if err == nil && split.Test > 0 {
		err = checkRandomTest(r.node.Inputs())
	}
	if err == nil {
		err = split.Apply(d, r.node.Rand("split"))
	}
	if err != nil {
		return err
	}
	return dataset.Finish(r.node, r.out, d, r.noise)
}

// checkRandomTest refuses to draw test rows from those of groups, which a script's rows no longer show.
func checkRandomTest(inputs []pipeline.Input) error {
	for _, input := range inputs {
		for _, result := range input.Results {
			if !result.Has(parts.Dataset.Group) {
				continue
			}
			d, err := parts.Dataset.Get(result)
			if err != nil {
				return err
			}
			// Only the rows of a group share an ID.
			if ids := d.Train.Origin.IDs; len(slices.Compact(slices.Sorted(slices.Values(ids)))) < len(ids) {
				return fmt.Errorf("dataset.test is a share, which would put the groups of the input %q on both sides: "+
					"set test on that stage, and return rows made from its test rows", input.Name)
			}
		}
	}
	return nil
}

func buildDataset(value scripting.Value) (d *data.Dataset, split data.Split, err error) {
	var layout rowLayout
	if layout.targets, err = readNames("dataset.target", value.Get("target")); err != nil {
		return nil, split, err
	}
	if layout.categorical, err = readNames("dataset.categorical", value.Get("categorical")); err != nil {
		return nil, split, err
	}
	d = &data.Dataset{Scale: true}
	if scale := value.Get("scale"); !scale.Absent() {
		var isBool bool
		if d.Scale, isBool = scale.Bool(); !isBool {
			return nil, split, unlike("dataset.scale", scale, "true or false")
		}
	}
	if d.Train, err = layout.read("dataset.train", value.Get("train")); err != nil {
		return nil, split, err
	}
	for _, held := range []struct {
		key   string
		rows  *data.Rows
		share *float64
	}{{"validation", &d.Validation, &split.Validation}, {"test", &d.Test, &split.Test}} {
		set, path := value.Get(held.key), "dataset."+held.key
		share, isShare := set.Number()
		if rows, isList := set.Len(); isShare && !(0 <= share && share < 1) {
			return nil, split, unlike(path, set, "rows, or a share from 0 to below 1")
		} else if *held.share = share; !isShare && !set.Absent() && !(isList && rows == 0) {
			if *held.rows, err = layout.read(path, set); err != nil {
				return nil, split, err
			}
		}
	}
	return d, split, nil
}

// A rowLayout reads a dataset's sets of rows, and holds the later ones to the columns of the first.
type rowLayout struct {
	targets, categorical []string
	first                []data.Column
}

func (l *rowLayout) read(path string, value scripting.Value) (rows data.Rows, err error) {
	table, err := readTable(path, value)
	if err != nil {
		return rows, err
	}
	columns := parts.Columns(table)
	weights := slices.IndexFunc(columns, func(c data.Column) bool { return c.Name == parts.WeightColumn })
	if weights >= 0 {
		columns = slices.Delete(columns, weights, weights+1)
	}
	if columns, err = l.arrange(columns); err == nil {
		rows, err = data.NewRows(columns, l.targets...)
	}
	if err != nil {
		return rows, fmt.Errorf("%s: %w", path, err)
	}
	if weights >= 0 {
		rows.Weights = table[weights].Numbers
		if rows.Weights == nil || slices.ContainsFunc(rows.Weights, func(w float64) bool { return !(w >= 0) || math.IsInf(w, 0) }) {
			return rows, fmt.Errorf("%s: each %s must be a finite number, 0 or more", path, parts.WeightColumn)
		}
	}
	return rows, nil
}

func (l *rowLayout) arrange(columns []data.Column) ([]data.Column, error) {
	names := data.Names(columns)
	for _, name := range slices.Concat(l.categorical, data.Names(l.first)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no column %q%s", name, pipeline.Suggest(name, names))
		}
	}
	for _, name := range l.categorical {
		columns[slices.Index(names, name)] = columns[slices.Index(names, name)].AsCategories()
	}
	if l.first == nil {
		l.first = columns
	}
	arranged := make([]data.Column, len(l.first))
	for i, model := range l.first {
		if arranged[i] = columns[slices.Index(names, model.Name)]; model.Categorical {
			arranged[i] = arranged[i].AsCategories()
		} else if arranged[i].Categorical {
			return nil, fmt.Errorf("column %q has texts here, and numbers in train", model.Name)
		}
	}
	return arranged, nil
}
