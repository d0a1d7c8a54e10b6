package pipeline_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
)

type lister struct {
	Pattern string `toml:"pattern"`
}

func (l *lister) Check(c *pipeline.Check) { c.Glob("pattern", l.Pattern) }

func (l *lister) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	out.Say("%s", strings.Join(node.Files("pattern"), " "))
	return nil
}

func TestGlobDeclaresTheFilesThatMatch(t *testing.T) {
	p := pipelinetest.New(t, pipeline.Kind{Name: "list", Version: 1, New: func() pipeline.Stage { return &lister{} }})
	for _, name := range []string{"2024/b.csv", "2024/a.csv", "2024/.c.csv", "2024/~$a.csv", "2025/a.csv", "2025/d.csv/e", "top.csv"} {
		p.Write(name, "")
	}
	for pattern, want := range map[string]string{
		"20*/*.csv": "2024/a.csv 2024/b.csv 2025/a.csv", "*/b.csv": "2024/b.csv", "*.csv": "top.csv", "none/*": "",
	} {
		got, _ := p.Run("stages.one = { kind = 'list', pattern = '" + pattern + "' }").Result("one").Messages()
		if !slices.Equal(got, []string{want}) {
			t.Errorf("%s gave %q, want %q", pattern, got, want)
		}
	}
}

func TestFileNamesStayApart(t *testing.T) {
	got := pipeline.FileNames([]string{"Adam", "adam", "SGD", "SGD", "\u00e9", "e\u0301", "NUL.txt", "com1", "auxiliary"})
	if want := "%41dam adam SGD SGD %C3%A9 e%CC%81 %4EUL.txt %63om1 auxiliary"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
}
