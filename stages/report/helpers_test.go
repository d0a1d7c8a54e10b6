package report_test

import (
	"context"
	"encoding/csv"
	"errors"
	"html"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages"
)

// scripted is a kind whose output is spelled out by its keys. Its curve is sse = scale × replicate / epoch.
type scripted struct {
	Metrics map[string]float64   `toml:"metrics"`
	Numbers map[string][]float64 `toml:"numbers"`
	Texts   map[string][]string  `toml:"texts"`
	Epochs  int                  `toml:"epochs"`
	Scale   float64              `toml:"scale"`
	SpikeAt int                  `toml:"spike_at"`
	Fail    string               `toml:"fail"`
	Copies  int                  `toml:"copies"`
}

const spike = 1e6

func (s *scripted) Check(c *pipeline.Check) {
	if s.Copies > 0 {
		c.Axis(pipeline.ReplicateAxis, s.Copies)
	}
}

func (s *scripted) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	if s.Fail != "" {
		return errors.New(s.Fail)
	}
	for name, value := range s.Metrics {
		out.Metric(name, value)
	}
	var table pipeline.Table
	for name, values := range s.Numbers {
		table = append(table, pipeline.Numbers(name, values))
	}
	for name, values := range s.Texts {
		table = append(table, pipeline.Texts(name, values))
	}
	if table != nil {
		slices.SortFunc(table, func(a, b pipeline.Column) int { return strings.Compare(a.Name, b.Name) })
		out.Table("own", table)
	}
	if s.Epochs > 0 {
		s.train(float64(max(node.Position(), 1)), out)
	}
	return nil
}

func (s *scripted) train(replicate float64, out *pipeline.Output) {
	epochs, sse, times := make([]float64, s.Epochs), make([]float64, s.Epochs), make([]float64, s.Epochs)
	for i := range epochs {
		epochs[i] = float64(i + 1)
		sse[i], times[i] = s.Scale*replicate/epochs[i], math.Ldexp(epochs[i], -10)
	}
	if s.SpikeAt > 0 && replicate == 1 {
		sse[s.SpikeAt-1] = spike
	}
	out.Table("curve", pipeline.Table{pipeline.Numbers("epoch", epochs), pipeline.Numbers("sse", sse)})
	out.Timing("curve", times)
	out.Metric("min_sse", slices.Min(sse))
	out.Metric("epochs", float64(s.Epochs))
}

func newProject(t testing.TB) *pipelinetest.Project {
	return pipelinetest.New(t, append(stages.Kinds(), pipeline.Kind{Name: "scripted", Version: 1, New: func() pipeline.Stage { return &scripted{} }})...)
}

// recipe has a scripted stage "fit" and a report on it, each with some more keys.
func recipe(fit, keys string) string {
	return "[stages.fit]\nkind = 'scripted'\n" + fit + "\n[stages.report]\nkind = 'report'\ninputs.runs = 'fit'\n" + keys
}

// written is a report's files.
type written struct {
	t testing.TB
	*pipeline.Result
}

func draw(t testing.TB, recipe string) written {
	t.Helper()
	result := newProject(t).Try(t.Context(), recipe).Result("report")
	if result.Failure != "" {
		t.Fatal(result.Failure)
	}
	return written{t, result}
}

func (w written) file(name string) string {
	w.t.Helper()
	var text strings.Builder
	if err := w.CopyFile(&text, name); err != nil {
		w.t.Fatal(err)
	}
	return text.String()
}

// column reads one column of a CSV file.
func (w written) column(file, name string) (cells []string) {
	w.t.Helper()
	rows, err := csv.NewReader(strings.NewReader(w.file(file))).ReadAll()
	if err != nil || !slices.Contains(rows[0], name) {
		w.t.Fatalf("%s has no column %s: %v %v", file, name, rows[0], err)
	}
	for _, row := range rows[1:] {
		cells = append(cells, row[slices.Index(rows[0], name)])
	}
	return cells
}

func (w written) wantColumn(file, name string, want ...string) {
	w.t.Helper()
	if got := w.column(file, name); !slices.Equal(got, want) {
		w.t.Errorf("%s, column %s: %q, want %q", file, name, got, want)
	}
}

var answerPattern = regexp.MustCompile(`<dd class="value[^>]*>(.*?)</dd>`)

// wantAnswers checks the answers that head the page.
func (w written) wantAnswers(want ...string) {
	w.t.Helper()
	header, _, _ := strings.Cut(w.file("report.html"), "<main>")
	var got []string
	for _, match := range answerPattern.FindAllStringSubmatch(header, -1) {
		got = append(got, html.UnescapeString(match[1]))
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the answers are %q, want %q", got, want)
	}
}

func (w written) wantText(file string, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if !strings.Contains(html.UnescapeString(w.file(file)), text) {
			w.t.Errorf("%s lacks %q", file, text)
		}
	}
}
