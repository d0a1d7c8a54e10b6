package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/history"
	"github.com/ngpipe/ngpipe/pipeline/slurm"
	"github.com/ngpipe/ngpipe/recipes"
)

func (a *app) cacheCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "cache", Short: "Measure, shrink, check or share the cache", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.statsCommand(), a.gcCommand(), a.verifyCommand(), a.pushCommand())
	return command
}

func size(bytes int64) string {
	if bytes < 1e6 {
		return fmt.Sprintf("%.1f kB", float64(bytes)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}

func (a *app) statsCommand() *cobra.Command {
	var f cacheFlags
	command := &cobra.Command{
		Use: "stats [RECIPE]", Short: "Say what the cache holds", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			c, _, err := a.cacheOf(args, f, true)
			if err != nil {
				return err
			}
			defer c.Close()
			stats, err := c.Stats()
			if err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "%s holds %s in %s\n", printable(shortPath(c.Dir())), count(stats.Entries, "result"), size(stats.Bytes()))
			row := func(name string, u cache.Usage) []string { return []string{name, strconv.Itoa(u.Files), size(u.Bytes)} }
			writeTable(a.stdout, []string{"part", "files", "size"}, [][]string{
				row("index", stats.Index), row("blobs", stats.Blobs), row("checkpoints", stats.Checkpoints), row("history", stats.History),
			})
			return nil
		},
	}
	registerPast(command, &f)
	return command
}

// existingCache opens a cache for writing, but does not make one.
func (a *app) existingCache(args []string, f cacheFlags) (*cache.Cache, error) {
	c, _, err := a.cacheOf(args, f, true)
	if err != nil {
		return nil, err
	}
	c.Close()
	if !c.Exists() {
		return nil, misused("there is no cache at %s; name a recipe, or --cache", shortPath(c.Dir()))
	}
	if err := c.CheckIndex(); err != nil {
		return nil, usageError{err}
	}
	f.dir = c.Dir()
	return a.openCache(f, "", false)
}

func (a *app) gcCommand() *cobra.Command {
	var f cacheFlags
	var days uint16
	command := &cobra.Command{
		Use:   "gc [RECIPE]",
		Short: "Remove results that no recent command would use",
		Long: "Remove results that no recent command would use. For each recipe's last run, and each other command line\n" +
			"of the last days, it keeps what that run used and what it would use now. The history stays.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			c, err := a.existingCache(args, f)
			if err != nil {
				return err
			}
			defer c.Close()
			before, err := c.Stats()
			if err == nil {
				err = c.Collect(func() (map[cache.Key]bool, error) {
					if err := slurm.Clear(command.Context(), c); err != nil {
						return nil, err
					}
					return a.liveKeys(command.Context(), c, time.Now().AddDate(0, 0, -int(days)))
				})
			}
			if err != nil {
				return err
			}
			after, err := c.Stats()
			fmt.Fprintf(a.stdout, "removed %s and kept %d; the cache went from %s to %s\n",
				count(before.Entries-after.Entries, "result"), after.Entries, size(before.Bytes()), size(after.Bytes()))
			return err
		},
	}
	registerPast(command, &f)
	command.Flags().Uint16Var(&days, "days", 14, "how many `days` back a command line counts as recent")
	return command
}

// liveKeys lists the results to keep: see gcCommand.
func (a *app) liveKeys(ctx context.Context, c *cache.Cache, since time.Time) (map[cache.Key]bool, error) {
	runs, err := history.List(c.Store, "")
	if err != nil {
		return nil, err
	}
	live, seenRecipe, seenRequest := map[cache.Key]bool{}, map[string]bool{}, map[string]bool{}
	for _, run := range slices.Backward(runs) {
		recipe, request, whole := run.Recipe+"\n"+run.Path, fmt.Sprintf("%q", run.Request), run.Ended && !run.Interrupted
		if seenRequest[fmt.Sprint(request, whole)] || seenRequest[fmt.Sprint(request, true)] || seenRecipe[recipe] && run.Start.Before(since) {
			continue
		}
		seenRequest[fmt.Sprint(request, whole)], seenRecipe[recipe] = true, seenRecipe[recipe] || whole
		if manifest, err := run.Load(c.Store); err == nil {
			for _, node := range manifest.Nodes {
				live[node.Key] = true
				if node.Failure != "" {
					live[pipeline.FailureKey(node.Key)] = true
				}
			}
		}
		for _, key := range a.inspectAgain(ctx, c, run.Request) {
			live[key] = true
		}
	}
	return live, ctx.Err()
}

// inspectAgain finds the keys of a past request as its recipe stands now, or none if that is gone or has faults.
func (a *app) inspectAgain(ctx context.Context, c *cache.Cache, request history.Request) []cache.Key {
	here, err := os.Getwd()
	if err != nil || os.Chdir(filepath.Join(c.Dir(), request.Folder)) != nil { // paths in --set are relative to it
		return nil
	}
	defer os.Chdir(here)
	recipe, err := pipeline.LoadRecipe(filepath.Join(c.Dir(), request.Path))
	if request.Path == "" && slices.Contains(recipes.Names(), request.Recipe) {
		recipe, err = pipeline.BuiltInRecipe(request.Recipe, recipes.Files(request.Recipe))
	}
	if err != nil {
		return nil
	}
	plan, err := recipe.Plan(a.kinds, request.Overrides)
	if err != nil {
		return nil
	}
	run, _ := plan.Inspect(ctx, pipeline.Options{Cache: c}) // what it found before any error is kept
	return run.Keys()
}

func (a *app) verifyCommand() *cobra.Command {
	var f recipeFlags
	var recompute bool
	command := &cobra.Command{
		Use:   "verify [RECIPE [STAGE...]]",
		Short: "Check every stored result against its checksum",
		Long: "Check every stored result against its checksum, and drop the damaged ones so that the next run computes them again.\n" +
			"With --recompute, also run a recipe's cached nodes once more, to expose those that do not repeat.",
		RunE: func(command *cobra.Command, args []string) error {
			if recompute && len(args) == 0 {
				return misused("--recompute needs a recipe")
			}
			c, err := a.existingCache(args, f.cacheFlags)
			if err != nil {
				return err
			}
			entries, dropped, err := c.Verify()
			if c.Close(); err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "checked %s: %d damaged and dropped\n", count(entries, "result"), dropped)
			if recompute {
				err = a.recompute(command.Context(), args, f)
			}
			if err == nil && dropped > 0 {
				return errReported
			}
			return err
		},
	}
	f.register(a, command)
	command.Flags().BoolVar(&recompute, "recompute", false, "run the cached nodes once more, and compare their bytes")
	return command
}

func (a *app) recompute(ctx context.Context, args []string, f recipeFlags) error {
	p, err := a.open(args, f, false)
	if err != nil {
		return err
	}
	defer p.Cache.Close()
	progress := newProgress(a.stderr)
	p.Events = progress.follow
	run, err := p.plan.Verify(ctx, p.Options)
	if progress.close(); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "%s gave the same bytes again, %d did not, and %d had no result to compare\n",
		count(run.Count(pipeline.Ran), "node"), run.Count(pipeline.Failed), run.Count(pipeline.Stale)+run.Count(pipeline.Waiting))
	if run.Count(pipeline.Failed) > 0 {
		return errReported
	}
	return nil
}
