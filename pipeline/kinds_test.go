package pipeline_test

import (
	"context"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/scripting"
)

// The kinds of these tests pass one text along as their model.

var textModel = pipeline.PartType[string]{
	Group: pipeline.Model,
	Encode: func(w io.Writer, text string) error {
		_, err := io.WriteString(w, text)
		return err
	},
	Decode: func(data []byte) (string, error) { return string(data), nil },
}

// add gives its inputs' models, then its text and its file, repeated and cut to a length.
type add struct {
	Text   string    `toml:"text"`
	Path   string    `toml:"path"`
	Repeat int       `toml:"repeat" min:"1"`
	Most   int       `toml:"most" min:"0"`
	Rate   float64   `toml:"rate" above:"0" max:"1"`
	Mode   string    `toml:"mode" enum:"plain,fail,panic"`
	Sizes  []float64 `toml:"sizes" min:"1"`
	Folds  int       `toml:"folds" min:"2"`
	Items  []struct {
		X int `toml:"x" required:"true"`
	} `toml:"items"`

	// opened is called between opening the file and reading it.
	opened func()
}

func (k *add) Check(c *pipeline.Check) {
	if k.Path != "" {
		c.File("path", k.Path)
	}
	if k.Folds > 0 {
		c.Axis("fold", k.Folds)
	}
	if k.Mode == "fail" {
		c.RejectHook("score", "it fails first")
	}
}

func (k *add) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	var text strings.Builder
	for _, input := range node.Inputs() {
		for _, result := range input.Results {
			if model, err := textModel.Get(result); err == nil {
				text.WriteString(model)
			} else if result.Has(pipeline.Model) {
				return err
			}
		}
	}
	if text.WriteString(k.Text); k.Path != "" {
		file, err := node.Open("path", k.Path)
		if err != nil {
			return err
		}
		k.opened()
		io.Copy(&text, file)
	}
	switch k.Mode {
	case "fail":
		io.WriteString(node.Log(), "last words")
		return errors.New("told to fail")
	case "panic":
		panic("told to panic")
	}
	model := strings.Repeat(text.String(), k.Repeat)
	textModel.Put(out, model[:min(len(model), k.Most)])
	score, err := node.Hook("score").Number(struct{}{}, k.Rate, scripting.Finite)
	out.Metric("score", score)
	out.Metric("fold", float64(node.Position()))
	out.Metric("draw", node.Rand(pipeline.Weights).Float64())
	return err
}

// pick passes on the input with the highest score.
type pick struct{}

func (pick) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	winner := slices.MaxFunc(node.Inputs()[0].Results, func(a, b *pipeline.Result) int {
		x, _ := a.Metrics()
		y, _ := b.Metrics()
		return int(1e6 * (x["score"] - y["score"]))
	})
	out.Pass(winner, pipeline.Everything)
	out.Choose(winner)
	return nil
}

// list is a view that names what it sees.
type list struct{}

func (list) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	var seen []string
	for _, result := range node.Inputs()[0].Results {
		for _, r := range append(result.Rounds, result) {
			seen = append(seen, strings.TrimSpace(r.Stage+" "+r.Point.String()+" "+r.Failure))
		}
	}
	textModel.Put(out, strings.Join(seen, "; "))
	return nil
}

func testKinds(opened func()) []pipeline.Kind {
	return []pipeline.Kind{
		{
			Name: "add", Version: 1, Gives: []pipeline.Group{pipeline.Model},
			New: func() pipeline.Stage { return &add{Repeat: 1, Most: 1 << 20, Rate: 0.5, Mode: "plain", opened: opened} },
			Inputs: []pipeline.InputSpec{
				{Name: "a", Needs: pipeline.Model, Optional: true, Many: true},
				{Name: "b", Needs: pipeline.Model, Optional: true},
				{Name: "settings", Needs: pipeline.Choice, Optional: true, Inherit: true},
			},
			Hooks: []pipeline.HookSpec{{Name: "score", Arg: reflect.TypeFor[struct{}](), Returns: "number"}},
		},
		{
			Name: "pick", Version: 1, New: func() pipeline.Stage { return &pick{} }, GatherAll: true, PassesOn: true, Gives: []pipeline.Group{pipeline.Choice},
			AnyInput: &pipeline.InputSpec{Reads: []pipeline.Group{pipeline.Everything, pipeline.Settings}},
		},
		{Name: "list", Version: 1, New: func() pipeline.Stage { return &list{} }, View: true, AnyInput: &pipeline.InputSpec{}},
	}
}

func newProject(t *testing.T) *pipelinetest.Project {
	return pipelinetest.New(t, testKinds(func() {})...)
}

// models lists the models of a stage's nodes.
func models(t *testing.T, run *pipelinetest.Run, stage string, where ...string) (texts []string) {
	t.Helper()
	for _, result := range run.Results(stage, where...) {
		text, err := textModel.Get(result)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, text)
	}
	return texts
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
