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

// PutDataset records a dataset, with its test rows apart. The kind gives Dataset.Group. Whatever is made from the
// dataset then bears the trace of the rows that it holds, and not of those that it was made from.
func PutDataset(out *pipeline.Output, d *data.Dataset) {
	d = d.Identified()
	taken := make(chan [3]data.Trace, 1)
	go func() { taken <- d.Traces(1) }() // while another core stores the rows
	visible := *d
	visible.Test = data.Rows{}
	Dataset.Put(out, &visible)
	if d.Test.Len() > 0 {
		Test.Put(out, &data.Dataset{Test: d.Test})
	}
	traces := <-taken
	PutTraces(out, Dataset.Group, traces[0], traces[1])
	PutTraces(out, pipeline.Metrics)
	if d.Test.Len() > 0 {
		PutTraces(out, Test.Group, traces[2])
	}
}

// PutTraces states which rows shaped a group of the output, in place of those behind what the node has read.
func PutTraces(out *pipeline.Output, group pipeline.Group, traces ...data.Trace) {
	records := make([]func(io.Writer) error, len(traces))
	for i, trace := range traces {
		records[i] = func(w io.Writer) error { return encode(w, trace) }
	}
	out.Influence(group, records...)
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
