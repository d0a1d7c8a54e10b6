package custom

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/scripting"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// This file takes in models that were made elsewhere, in the JSON form that `ngpipe export` writes.

// modelFile is the model that a command gives, if it is in that form.
const modelFile = "model.json"

// exported is the kind model.
type exported struct {
	Path string `toml:"path" required:"true" doc:"A model in JSON, as ngpipe export writes it."`
}

func (k *exported) Check(c *pipeline.Check) {
	if c.IsSet("path") {
		c.File("path", k.Path)
	}
}

func (k *exported) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	file, err := node.Open("path", k.Path)
	if err != nil {
		return err
	}
	if err := putModel(file, out); err != nil {
		return fmt.Errorf("%s: %w", k.Path, err)
	}
	parts.PutTraces(out, pipeline.Model, data.Trace{Unknown: true})
	return nil
}

func putModel(in io.Reader, out *pipeline.Output) error {
	m, err := model.ReadJSON(in)
	if err != nil {
		return err
	}
	parts.Model.Put(out, m)
	out.Metric(metric.Parameters, float64(m.Body.Parameters()))
	return nil
}

// collectModel leaves a file of any other program's form a mere file.
func collectModel(in io.Reader, out *pipeline.Output) error {
	if err := putModel(in, out); !errors.Is(err, model.ErrNoModel) {
		return err
	}
	return nil
}

func (r returnedOutput) readModel(value scripting.Value) error {
	if input, isInput := value.Origin().(modelOf); isInput {
		r.out.Pass(input.Result, parts.Model.Group)
		return nil
	}
	if _, isObject := value.Keys(); !isObject {
		return unlike("model", value, "the model of an input, or an object such as JSON.parse(inputs.fit.model.json)")
	}
	plain, err := plainValue(value, 0)
	if err != nil {
		return err
	}
	text, err := json.Marshal(plain)
	if err == nil {
		err = putModel(bytes.NewReader(text), r.out)
	}
	if err != nil {
		return fmt.Errorf("model: %w", err)
	}
	return nil
}

// maxModelDepth is far above any model's nesting, and ends a cycle.
const maxModelDepth = 32

// plainValue gives a script's value as encoding/json takes it.
func plainValue(value scripting.Value, depth int) (plain any, err error) {
	if depth > maxModelDepth {
		return nil, fmt.Errorf("model is nested over %d deep, or holds itself", maxModelDepth)
	}
	if number, is := value.Number(); is {
		return number, nil
	}
	if text, is := value.Text(); is {
		return text, nil
	}
	if truth, is := value.Bool(); is {
		return truth, nil
	}
	if count, is := value.Len(); is {
		var list []any
		for i := 0; i < count && err == nil; i++ {
			if value.Index(i).Absent() { // which JSON would read as a weight of 0
				return nil, fmt.Errorf("model has a list without a value at index %d", i)
			}
			plain, err = plainValue(value.Index(i), depth+1)
			list = append(list, plain)
		}
		return list, err
	}
	keys, isObject := value.Keys()
	if !isObject {
		return nil, nil
	}
	object := map[string]any{}
	for i := 0; i < len(keys) && err == nil; i++ {
		object[keys[i]], err = plainValue(value.Get(keys[i]), depth+1)
	}
	return object, err
}
