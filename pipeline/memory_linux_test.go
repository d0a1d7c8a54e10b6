package pipeline_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/internal/memory"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
)

// greedy reserves a share of all the memory, and fails if it meets another of its kind.
type greedy struct {
	Share   float64 `toml:"share"`
	running *atomic.Int64
}

func (g *greedy) Run(ctx context.Context, node *pipeline.Node, _ *pipeline.Output) error {
	if err := node.Reserve(ctx, g.Share*float64(memory.Limit())); err != nil {
		return err
	}
	defer g.running.Add(-1)
	if g.running.Add(1) > 1 {
		return errors.New("two ran at once")
	}
	time.Sleep(20 * time.Millisecond)
	return nil
}

func TestNodesTakeTurnsAtMemoryAndOneTooLargeIsRefused(t *testing.T) {
	var running atomic.Int64
	p := pipelinetest.New(t, pipeline.Kind{Name: "greedy", Version: 1, New: func() pipeline.Stage { return &greedy{running: &running} }})
	p.Jobs = 4
	run := p.Try(t.Context(), "[stages.s]\nkind = 'greedy'\nsweep.share = [0.6, 0.7, 0.8, 1.5]")
	expect(t, run.With(pipeline.Failed), "s share=1.5")
	if !strings.Contains(run.Failures(), "GB of memory, and a node can have") {
		t.Error(run.Failures())
	}
}
