package pipeline_test

import (
	"context"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/scripting"
)

// resumer calls its hook only before its checkpoint, and is then interrupted if it is told how.
type resumer struct{ interrupt func() }

func (r *resumer) Run(ctx context.Context, node *pipeline.Node, _ *pipeline.Output) error {
	if string(node.Checkpoint().Load()) == "called" {
		return nil
	}
	if _, err := node.Hook("score").Number(struct{}{}, 1, scripting.Finite); err != nil {
		return err
	}
	if err := node.Checkpoint().Save([]byte("called")); err != nil {
		return err
	}
	r.interrupt()
	return ctx.Err()
}

func TestAResumedNodeEndsUnderTheKeyOfAnUnbrokenOne(t *testing.T) {
	for _, hook := range []string{"() => 1", "({ inputs }) => inputs.a.metrics.score", "({ inputs }) => inputs.a.settings.rate"} {
		recipe := oneStage + "[stages.two]\nkind = 'resumer'\ninputs.a = 'one'\njs = 'export const score = " + hook + "'"
		project := func(interrupt func()) *pipelinetest.Project {
			add := testKinds(nil)[0]
			kind := add
			kind.Name, kind.New = "resumer", func() pipeline.Stage { return &resumer{interrupt} }
			return pipelinetest.New(t, add, kind)
		}
		ctx, interrupt := context.WithCancel(t.Context())
		broken := project(interrupt)
		expect(t, broken.Try(ctx, recipe).With(pipeline.Blocked), "two")
		if broken.Run(recipe).Steps[1].Key != project(func() {}).Run(recipe).Steps[1].Key {
			t.Errorf("with %s, the keys differ", hook)
		}
	}
}
