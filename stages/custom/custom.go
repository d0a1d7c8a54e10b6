// Package custom holds the kinds through which users add stages of their own: a script, any program, or a model from a file.
package custom

import (
	"reflect"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// declared is the key by which a stage of either kind says what its own metrics mean.
type declared struct {
	Metrics map[string]metric.Metric `toml:"metrics" doc:"What the stage's own metrics mean, by name, for best, the terminal and the report."`
}

func (d declared) declare(out *pipeline.Output) {
	for name, meaning := range d.Metrics {
		out.Declare(name, meaning)
	}
}

// Kinds lists the package's kinds.
func Kinds() []pipeline.Kind {
	anyInput := func(doc string) *pipeline.InputSpec {
		return &pipeline.InputSpec{Doc: doc, Reads: []pipeline.Group{pipeline.Everything}, Optional: true, Many: true}
	}
	return []pipeline.Kind{
		{
			Name: "js", Version: 5, New: newScript,
			Doc:      "A stage written in JavaScript or TypeScript. It gives what its exported `run` returns.",
			AnyInput: anyInput("Any stage, as `inputs.NAME`, with its `dataset`, `model` and `files` too."),
			Gives:    []pipeline.Group{parts.Dataset.Group, pipeline.Files, pipeline.Model}, PassesOn: true,
			Hooks: []pipeline.HookSpec{{
				Name: "run", Arg: reflect.TypeFor[struct{}](), Returns: "JsOutput | JsInput", Declarations: declarations,
				Doc: "Returns an input, to pass it on, or an object with any of metrics, notes, tables, files, dataset, model and pass.",
			}},
		},
		{
			Name: "command", Version: 4, New: func() pipeline.Stage { return &command{} }, ReadsArgs: true,
			Doc: "Any program, run in a fresh folder. It gives the files that the program writes under `out/`: " +
				"`metrics.json` also as its metrics, `model.json` as its model if it is one, and each `NAME.csv` also as a table.",
			AnyInput: anyInput("Any stage, under `inputs/NAME/`: its files as they are, and the rest as CSV and JSON."),
			Gives:    []pipeline.Group{pipeline.Files, pipeline.Model},
		},
		{
			Name: "model", Version: 2, New: func() pipeline.Stage { return &exported{} }, Gives: []pipeline.Group{pipeline.Model},
			Doc: "A model from a file, to evaluate or to train further.",
		},
	}
}
