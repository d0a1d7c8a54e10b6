package pipeline_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
)

// count counts to its key, and tells where it began.
type count struct {
	To   int `toml:"to"`
	Step int `toml:"step"`
}

func (k *count) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	from, _ := strconv.Atoi(string(node.Checkpoint().Load()))
	time.Sleep(10 * time.Millisecond) // enough work to be worth keeping
	out.Metric("from", float64(from))
	return node.Checkpoint().Keep(func() ([]byte, error) { return fmt.Append(nil, k.To), nil })
}

func TestALongerNodeGoesOnFromAShorterOne(t *testing.T) {
	p := pipelinetest.New(t, pipeline.Kind{Name: "count", Version: 1, Length: "to", New: func() pipeline.Stage { return &count{} }})
	const recipe = "[stages.a]\nkind = 'count'\n"
	for _, c := range []struct {
		keys  []string
		force bool
		from  float64
	}{
		{keys: []string{"a.to=10"}},
		{keys: []string{"a.to=30"}, from: 10},
		{keys: []string{"a.to=20"}},
		{keys: []string{"a.to=40"}, from: 30}, // the longest is kept
		{keys: []string{"a.to=50", "a.step=2"}},
		{keys: []string{"a.to=50", "seed=2"}},
		{keys: []string{"a.to=50"}, force: true},
	} {
		said := p.Inspect(recipe, c.keys...).Steps[0].GoesOnFrom()
		if want := fmt.Sprint("to = ", c.from); !c.force && (c.from > 0 && said != want || c.from == 0 && said != "") {
			t.Errorf("with %v it says that it goes on from %q", c.keys, said)
		}
		p.Force = c.force
		run := p.Run(recipe, c.keys...)
		if got := run.Metrics("a")["from"]; got != c.from {
			t.Errorf("with %v it goes on from %v, want %v", c.keys, got, c.from)
		}
		if own, whole := run.Steps[0].Seconds(), run.Result("a").Seconds; (whole > own) != (c.from > 0) {
			t.Errorf("with %v the node took %v s, and its result %v s", c.keys, own, whole)
		}
	}
}
