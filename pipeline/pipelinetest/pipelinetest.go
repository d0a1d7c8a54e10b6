// Package pipelinetest runs recipes inside a test, for those who write kinds.
package pipelinetest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
)

// A Project is a temporary folder with a cache, in which recipes run.
type Project struct {
	Dir string
	// Jobs and Force are as in pipeline.Options.
	Jobs  int
	Force bool

	t     testing.TB
	kinds *pipeline.Registry
}

// New makes an empty project that knows the given kinds.
func New(t testing.TB, kinds ...pipeline.Kind) *Project {
	t.Helper()
	registry, err := pipeline.NewRegistry(kinds...)
	check(t, err)
	return &Project{Dir: t.TempDir(), t: t, kinds: registry}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Write writes a file of the project.
func (p *Project) Write(name, text string) {
	p.t.Helper()
	path := filepath.Join(p.Dir, name)
	check(p.t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(p.t, os.WriteFile(path, []byte(text), 0o666))
}

// Plan saves a recipe as recipe.toml and checks it, with overrides as --set takes them.
func (p *Project) Plan(recipe string, overrides ...string) (*pipeline.Plan, error) {
	p.t.Helper()
	p.Write("recipe.toml", recipe)
	loaded, err := pipeline.LoadRecipe(filepath.Join(p.Dir, "recipe.toml"))
	check(p.t, err)
	loaded.File = "recipe.toml"
	return loaded.Plan(p.kinds, overrides)
}

// Faults returns what is wrong with a recipe, and fails the test if nothing is.
func (p *Project) Faults(recipe string, overrides ...string) string {
	p.t.Helper()
	_, err := p.Plan(recipe, overrides...)
	if err == nil {
		p.t.Fatalf("no fault was found in\n%s", recipe)
	}
	return err.Error()
}

// Run runs a recipe, and fails the test if a node fails.
func (p *Project) Run(recipe string, overrides ...string) *Run {
	p.t.Helper()
	run := p.Try(p.t.Context(), recipe, overrides...)
	if failures := run.Failures(); failures != "" {
		p.t.Fatal(failures)
	}
	return run
}

// Try runs a recipe whose nodes may fail, until ctx ends.
func (p *Project) Try(ctx context.Context, recipe string, overrides ...string) *Run {
	p.t.Helper()
	return p.use(ctx, (*pipeline.Plan).Run, recipe, overrides)
}

// Inspect finds which of a recipe's nodes are cached.
func (p *Project) Inspect(recipe string, overrides ...string) *Run {
	p.t.Helper()
	return p.use(p.t.Context(), (*pipeline.Plan).Inspect, recipe, overrides)
}

func (p *Project) use(ctx context.Context, how func(*pipeline.Plan, context.Context, pipeline.Options) (*pipeline.Run, error), recipe string, overrides []string) *Run {
	p.t.Helper()
	plan, err := p.Plan(recipe, overrides...)
	check(p.t, err)
	store, err := cache.Open(filepath.Join(p.Dir, pipeline.DefaultCache), cache.Options{})
	check(p.t, err)
	defer store.Close()
	run, err := how(plan, ctx, pipeline.Options{Cache: store, Jobs: p.Jobs, Force: p.Force})
	if ctx.Err() == nil {
		check(p.t, err)
	}
	return &Run{run, p.t}
}

// A Run is a finished run. Its methods fail the test where they cannot answer.
type Run struct {
	*pipeline.Run
	t testing.TB
}

// Failures has a line for each search and each node that failed, but for those that are excused.
func (r *Run) Failures() string {
	var lines []string
	for _, step := range append(r.FailedSearches(), r.Steps...) {
		if step.Status == pipeline.Failed && !step.Excused() {
			lines = append(lines, step.String()+": "+step.Failure)
		}
	}
	return strings.Join(lines, "\n")
}

// With names the nodes that ended with a status, as in "fit optimizer=sngl".
func (r *Run) With(status pipeline.Status) (names []string) {
	for _, step := range r.Steps {
		if step.Status == status {
			names = append(names, step.String())
		}
	}
	return names
}

// Results returns the results of a stage or a loop, at the points that each AXIS=VALUE allows.
func (r *Run) Results(stage string, where ...string) (results []*pipeline.Result) {
	for _, step := range r.Selected() {
		matches := step.Stage() == stage
		for _, condition := range where {
			matches = matches && strings.Contains(step.String()+" ", " "+condition+" ")
		}
		if matches {
			results = append(results, step.Result())
		}
	}
	return results
}

// Result is Results for exactly one node.
func (r *Run) Result(stage string, where ...string) *pipeline.Result {
	r.t.Helper()
	results := r.Results(stage, where...)
	if len(results) != 1 {
		r.t.Fatalf("%s has %d nodes at %v", stage, len(results), where)
	}
	return results[0]
}

// Metrics returns the metrics of one node.
func (r *Run) Metrics(stage string, where ...string) map[string]float64 {
	r.t.Helper()
	metrics, err := r.Result(stage, where...).Metrics()
	check(r.t, err)
	return metrics
}

// Table returns a table of one node.
func (r *Run) Table(stage, name string, where ...string) pipeline.Table {
	r.t.Helper()
	table, err := r.Result(stage, where...).Table(name)
	check(r.t, err)
	return table
}
