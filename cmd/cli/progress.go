package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/ngpipe/ngpipe/pipeline"
)

// progress follows a run's events: with bars on a terminal, and with plain lines elsewhere.
type progress struct {
	out            io.Writer
	bars           *bars // nil off a terminal
	planned, ended int
	lines          int
	lastFailed     *pipeline.Step
	failures       map[string]int // by stage
	lastLine       time.Time
}

// Off a terminal, each of the first nodes that run gets a line, and after that one in a while does.
const (
	everyLine     = 30
	endedInterval = 2 * time.Second
	slowInterval  = 10 * time.Second
)

func newProgress(out io.Writer) *progress {
	p := &progress{out: out, lastLine: time.Now(), failures: map[string]int{}}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.bars = &bars{out: out}
	}
	return p
}

func (p *progress) follow(event pipeline.Event) {
	step := event.Step
	switch event.Type {
	case pipeline.Planned:
		p.planned++
	case pipeline.Replanned:
		p.planned, p.ended = 0, 0
		p.print("a stored result is damaged or not here; computing it again")
	case pipeline.Warned:
		p.print("warning: " + event.Detail)
	case pipeline.Ended:
		p.ended++
		switch {
		case step.Status != pipeline.Failed || step.Recalled():
		case !step.Excused():
			p.fail(step)
		case p.bars == nil && p.lines < everyLine:
			cause, _, _ := strings.Cut(step.Failure, "\n")
			p.print(fmt.Sprintf("[%d/%d] %v  failed, and the search goes on: %s", p.ended, p.planned, step, cause))
		}
	}
	switch quiet := time.Since(p.lastLine); {
	case p.bars != nil:
		p.bars.follow(event, p.ended, p.planned)
	case event.Type == pipeline.Progressed && quiet > slowInterval:
		p.print(fmt.Sprintf("[%d/%d] %v: %.0f%% %s", p.ended, p.planned, step, 100*event.Share, event.Detail))
	case event.Type == pipeline.Ended && step.Status == pipeline.Ran && (p.lines < everyLine || quiet > endedInterval):
		p.print(fmt.Sprintf("[%d/%d] %v  %s", p.ended, p.planned, step, duration(step.Seconds())))
	}
}

// mostFailures of one stage are printed, since the others are nearly always alike.
const mostFailures = 10

func (p *progress) fail(step *pipeline.Step) {
	p.failures[step.Stage()]++
	switch n := p.failures[step.Stage()]; {
	case n <= mostFailures:
		p.print(p.failureText(step))
	case n == mostFailures+1:
		p.print(fmt.Sprintf("failed: more nodes of %s; run with --json to list them all", step.Stage()))
	}
}

// failureText words a failure, but does not repeat a long one.
func (p *progress) failureText(step *pipeline.Step) string {
	text := fmt.Sprintf("failed: %v: %s", step, step.Failure)
	if last := p.lastFailed; last != nil && last.Failure == step.Failure && len(step.Failure) > 2*mostWidth {
		text = fmt.Sprintf("failed: %v: as %v did", step, last)
	} else {
		p.lastFailed = step
	}
	if step.Log != "" {
		text += "\n" + indented(step.Log)
	}
	return text
}

func (p *progress) print(line string) {
	out := p.out
	if p.bars != nil && p.bars.screen != nil {
		out = p.bars.screen
	}
	fmt.Fprintln(out, printable(line))
	p.lines, p.lastLine = p.lines+1, time.Now()
}

func (p *progress) close() {
	if p.bars != nil {
		p.bars.close()
	}
}
