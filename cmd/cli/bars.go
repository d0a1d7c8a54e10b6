package cli

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/ngpipe/ngpipe/pipeline"
)

const (
	mostBars    = 12
	barSteps    = 1000
	longestName = 36
)

// bars draws a bar for the run, and one for each node that tells its progress. A run with nothing to do draws none.
type bars struct {
	out    io.Writer
	screen *mpb.Progress
	whole  *bar
	nodes  map[*pipeline.Step]*bar
}

// A bar's state is read when it is drawn, so that an event costs no more than setting it.
type bar struct {
	*mpb.Bar
	state atomic.Pointer[barState]
}

type barState struct {
	share  float64
	detail func() string
}

func (b *bars) follow(event pipeline.Event, ended, planned int) {
	if b.screen == nil && event.Type != pipeline.Started {
		return
	} else if b.screen == nil {
		b.screen, b.nodes = mpb.New(mpb.WithOutput(b.out), mpb.WithRefreshRate(100*time.Millisecond)), map[*pipeline.Step]*bar{}
		b.whole = b.add("nodes")
	}
	switch node := b.nodes[event.Step]; {
	case event.Type == pipeline.Started:
		b.whole.state.Store(&barState{float64(ended) / float64(planned), func() string { return fmt.Sprintf("%d/%d  %.*s", ended, planned, longestName, event.Step) }})
	case event.Type == pipeline.Ended:
		b.whole.state.Store(&barState{float64(ended) / float64(planned), func() string { return fmt.Sprintf("%d/%d", ended, planned) }})
		if node != nil {
			node.Abort(true)
			delete(b.nodes, event.Step)
		}
	case event.Type == pipeline.Progressed && (node != nil || len(b.nodes) < mostBars):
		if node == nil {
			node = b.add(event.Step.String())
			b.nodes[event.Step] = node
		}
		node.state.Store(&barState{event.Share, func() string { return event.Detail }})
	}
}

func (b *bars) add(name string) *bar {
	added, line := &bar{}, mpb.BarStyle().Lbound("").Filler("━").Tip("━").Padding("·").Rbound("").Build()
	added.state.Store(&barState{detail: func() string { return "" }})
	filler := mpb.BarFillerFunc(func(w io.Writer, drawn decor.Statistics) error {
		drawn.Total, drawn.Current = barSteps, int64(barSteps*min(max(added.state.Load().share, 0), 1))
		return line.Fill(w, drawn)
	})
	added.Bar, _ = b.screen.Add(0, filler, mpb.BarWidth(24), // it fails only after close
		mpb.PrependDecorators(decor.Name(text.Snip(printable(name), longestName, "…"), decor.WCSyncWidthR)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return printable(added.state.Load().detail()) })))
	return added
}

func (b *bars) close() {
	if b.screen == nil {
		return
	}
	for _, node := range b.nodes {
		node.Abort(true)
	}
	b.whole.Abort(true)
	b.screen.Wait()
}
