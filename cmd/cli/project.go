package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/recipes"
)

// cacheFlags say where the cache is.
type cacheFlags struct{ dir, index string }

func (f *cacheFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.dir, "cache", "", "the cache's `folder` (default "+pipeline.DefaultCache+" beside the recipe)")
	command.Flags().StringVar(&f.index, "index", "", "a `folder` on a local disk for the cache's index, if the cache's file system has no locks")
	command.MarkFlagDirname("cache")
	command.MarkFlagDirname("index")
}

// openCache opens the cache that the flags name, or else the one in a folder.
func (a *app) openCache(f cacheFlags, folder string, readOnly bool) (*cache.Cache, error) {
	dir := cmp.Or(f.dir, filepath.Join(folder, pipeline.DefaultCache))
	return cache.Open(dir, cache.Options{IndexDir: f.index, ReadOnly: readOnly, Warn: a.warn})
}

// recipeFlags are those of every command that takes a recipe and looks at its nodes.
type recipeFlags struct {
	cacheFlags
	set, where []string
}

func (f *recipeFlags) register(a *app, command *cobra.Command) {
	f.cacheFlags.register(command)
	registerSet(command, &f.set)
	command.Flags().StringArrayVar(&f.where, "where", nil, "keep only the nodes at `AXIS=VALUE`, or at any of several values with commas between")
	a.completeRecipe(command, f)
}

func registerSet(command *cobra.Command, set *[]string) {
	command.Flags().StringArrayVar(set, "set", nil, "change a key of the recipe, as `STAGE.KEY=VALUE` or seed=N")
}

// findRecipe reads a file, which may be named without its .toml, or else a built-in recipe.
func (a *app) findRecipe(name string) (*pipeline.Recipe, error) {
	isBuiltIn := slices.Contains(recipes.Names(), name)
	candidates := []string{name + ".toml", name}
	if filepath.Ext(name) != "" {
		slices.Reverse(candidates)
	}
	for _, file := range candidates {
		if info, err := os.Stat(file); err != nil || info.IsDir() {
			continue
		}
		recipe, err := pipeline.LoadRecipe(file)
		if err != nil {
			return nil, misused("%s: %w", file, err)
		}
		if isBuiltIn {
			fmt.Fprintf(a.stderr, "using %s in this folder, not the built-in recipe\n", file)
		}
		return recipe, nil
	}
	if isBuiltIn {
		return pipeline.BuiltInRecipe(name, recipes.Files(name))
	}
	files, _ := filepath.Glob(filepath.Join(filepath.Dir(name), "*.toml"))
	return nil, misused("%q is neither a file nor a built-in recipe%s", name, pipeline.Suggest(name, append(files, recipes.Names()...)))
}

func (a *app) plan(name string, overrides []string) (*pipeline.Plan, error) {
	recipe, err := a.findRecipe(name)
	if err != nil {
		return nil, err
	}
	return recipe.Plan(a.kinds, overrides)
}

// A project is a plan with its cache open and some nodes selected.
type project struct {
	plan *pipeline.Plan
	pipeline.Options
	// follow, if not nil, is shown a run that has ended.
	follow func(*pipeline.Run)
}

// open plans the recipe args[0] and selects the stages that follow it. The caller closes the cache.
func (a *app) open(args []string, f recipeFlags, readOnly bool) (*project, error) {
	plan, err := a.plan(args[0], f.set)
	if err != nil {
		return nil, err
	}
	p := &project{plan: plan}
	if p.Select, err = plan.Select(args[1:], f.where); err != nil {
		return nil, usageError{err}
	}
	p.Cache, err = a.openCache(f.cacheFlags, plan.Recipe.Dir, readOnly)
	return p, err
}

// current returns those of a stage's selected nodes whose results are up to date, and an error if any other is not.
func (a *app) current(ctx context.Context, recipe, stage string, f recipeFlags) (steps []*pipeline.Step, err error) {
	p, err := a.open([]string{recipe, stage}, f, true)
	if err != nil {
		return nil, err
	}
	defer p.Cache.Close()
	run, err := p.plan.Inspect(ctx, p.Options)
	if err != nil {
		return nil, err
	}
	selected := run.Selected()
	if len(selected) == 0 {
		return nil, misused("%s has no node at %s", stage, strings.Join(f.where, " and "))
	}
	for _, step := range selected {
		if step.HasOutput() {
			steps = append(steps, step)
		} else if err == nil && (!step.Excused() || !slices.ContainsFunc(selected, (*pipeline.Step).HasOutput)) {
			reason := cmp.Or(step.Failure, "it is stale or has not run")
			err = fmt.Errorf("%v has no current result (%s); get it with\n  %s", step, reason, commandLine(f, "run", recipe))
		}
	}
	return steps, err
}

// one returns the current result of the only node of a stage that --where leaves.
func (a *app) one(ctx context.Context, recipe, stage string, f recipeFlags) (*pipeline.Result, error) {
	steps, err := a.current(ctx, recipe, stage, f)
	if len(steps) > 1 {
		return nil, misused("%s has several nodes, and this needs one: add %s, or pick with a best stage", stage, whereFlags(steps[0]))
	} else if err != nil {
		return nil, err
	}
	return steps[0].Result(), nil
}

// whereFlags are the flags that pick a step out of its stage.
func whereFlags(step *pipeline.Step) string {
	var words []string
	for _, c := range step.Point() {
		words = append(words, "--where", shellWord(c.Axis+"="+c.Label.String()))
	}
	if step.InLoop() {
		words = append(words, "--where", fmt.Sprint("round=", step.Round))
	}
	return strings.Join(words, " ")
}

// commandLine spells a command that means the same recipe and cache as the flags do.
func commandLine(f recipeFlags, words ...string) string {
	program := os.Args[0]
	if strings.Contains(program, "go-build") { // under `go run`
		program = filepath.Base(program)
	}
	words = append([]string{program}, words...)
	for _, override := range f.set {
		words = append(words, "--set", override)
	}
	if f.dir != "" {
		words = append(words, "--cache", f.dir)
	}
	if f.index != "" {
		words = append(words, "--index", f.index)
	}
	for i, word := range words {
		words[i] = shellWord(word)
	}
	return strings.Join(words, " ")
}
