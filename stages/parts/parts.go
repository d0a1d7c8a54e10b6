// Package parts lets stages hand datasets and models to each other.
package parts

import (
	"io"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

// FoldAxis is the axis that `folds` declares.
const FoldAxis = pipeline.FoldAxis

// The typed parts. A dataset's test rows are a part of their own, so that only a stage that declares
// Test can see them, and no other reruns when they change.
var (
	Dataset = pipeline.PartType[*data.Dataset]{Group: "dataset", Encode: encode[*data.Dataset], Decode: data.Unmarshal}
	Test    = pipeline.PartType[*data.Dataset]{Group: "test", Encode: encode[*data.Dataset], Decode: data.Unmarshal}
	Model   = pipeline.PartType[*model.Model]{Group: pipeline.Model, Encode: encode[*model.Model], Decode: model.Unmarshal}
)

func encode[T io.WriterTo](w io.Writer, value T) error {
	_, err := value.WriteTo(w)
	return err
}

// DataInput describes the input "data" of a kind that fits a model, which reads it with [GetDataset].
var DataInput = pipeline.InputSpec{
	Name:    "data",
	Doc:     "The dataset. With `fold` gathered, all rows but the test rows are training rows.",
	Needs:   Dataset.Group,
	Gathers: []string{FoldAxis},
}

// PutDataset records a dataset, with its test rows apart. The kind gives Dataset.Group.
func PutDataset(out *pipeline.Output, d *data.Dataset) {
	visible := *d
	visible.Test = data.Rows{}
	Dataset.Put(out, &visible)
	if d.Test.Len() > 0 {
		Test.Put(out, &data.Dataset{Test: d.Test})
	}
}

// GetDataset loads the dataset of an input's results: of the only one, or of all folds. It has test rows
// only if the input reads Test.Group.
func GetDataset(results ...*pipeline.Result) (*data.Dataset, error) {
	last := results[len(results)-1] // of folds in time order, the only one with every row
	d, err := Dataset.Get(last)
	if err != nil {
		return nil, err
	}
	if len(results) > 1 {
		d = d.WithoutValidation()
	}
	if !last.Has(Test.Group) {
		return d, nil
	}
	test, err := Test.Get(last)
	if err != nil {
		return nil, err
	}
	whole := *d
	whole.Test = test.Test
	return &whole, nil
}
