package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/history"
	"github.com/ngpipe/ngpipe/pipeline/outdir"
)

type runFlags struct {
	recipeFlags
	executor           executorFlags
	out                string
	remote             cache.Remote
	jobs               int
	force, watch, json bool
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	var address string
	command := &cobra.Command{
		Use:   "run RECIPE [STAGE...]",
		Short: "Run the nodes that are stale",
		Long:  "Run the nodes that are stale: of the whole recipe, or of the stages named and those that they need.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if f.jobs < 0 || f.jobs == 0 && command.Flags().Changed("jobs") {
				return misused("--jobs must be at least 1")
			}
			if err := f.executor.check(); err != nil {
				return err
			}
			if address != "" {
				remote, err := openRemote(address)
				if err != nil {
					return err
				}
				f.remote = remote
			}
			if f.watch {
				return a.watch(command.Context(), args, f)
			}
			p, err := a.open(args, f.recipeFlags, false)
			if err != nil {
				return err
			}
			return a.run(command.Context(), p, args, f)
		},
	}
	f.register(a, command)
	f.executor.register(command)
	flags := command.Flags()
	flags.StringVar(&f.out, "out", "", "the `folder` to copy files to, below the recipe's name (default out beside the recipe)")
	flags.StringVar(&address, "remote", "", "take results from this `URL` before computing them: a folder, or s3://BUCKET/PREFIX")
	flags.IntVarP(&f.jobs, "jobs", "j", 0, "how many cores to use (default all); with Slurm, how many jobs at a time (default 500)")
	flags.BoolVar(&f.force, "force", false, "rerun the stages named, or all, even if they are cached")
	flags.BoolVarP(&f.watch, "watch", "w", false, "run again whenever the recipe or a file that it names changes")
	flags.BoolVar(&f.json, "json", false, "print each node's status and metrics as JSON")
	command.MarkFlagDirname("out")
	return command
}

// run runs a project once, and closes its cache.
func (a *app) run(ctx context.Context, p *project, args []string, f runFlags) error {
	defer p.Cache.Close()
	recipe := p.plan.Recipe
	record, err := history.Begin(p.Cache.Store, requestOf(p, args[1:], f.recipeFlags))
	if err != nil {
		return err
	}
	var warnings []string
	out := outdir.Dir{Path: filepath.Join(cmp.Or(f.out, shortPath(filepath.Join(recipe.Dir, "out"))), recipe.Name), Store: p.Cache.Store}
	out.Warn = func(message string) { warnings = append(warnings, message) }
	progress := newProgress(a.stderr)
	p.Jobs, p.Force, p.Remote, p.Events = f.jobs, f.force, f.remote, progress.follow
	p.Deliver = func(run *pipeline.Run) error {
		return out.Publish(run, len(f.where) == 0, len(f.where) == 0 && len(args) == 1)
	}

	run, err := runOn(ctx, p, f.executor, progress)
	if progress.close(); run == nil {
		return err
	}
	if p.follow != nil {
		p.follow(run)
	}
	err = cmp.Or(err, record.End(p.Cache.Store, run, err != nil))
	closing := closing{app: a, run: run, out: out, recipe: args[0], flags: f.recipeFlags, seconds: record.Seconds}
	if f.json {
		err = errors.Join(err, writeJSONList(a.stdout, `{"nodes": `, run.Steps, nodeJSONOf, "}"))
	} else if err == nil {
		err = closing.results()
	}
	for _, message := range warnings {
		a.warn(message)
	}
	if run.Fetched > 0 {
		fmt.Fprintf(a.stderr, "fetched %s from the remote\n", count(run.Fetched, "result"))
	}
	closing.tally()
	if err == nil && !succeeded(run) {
		return errReported
	}
	return err
}

func succeeded(run *pipeline.Run) bool {
	for _, loop := range run.Loops {
		if !loop.HasOutput() && !loop.Excused() {
			return false
		}
	}
	return run.Count(pipeline.Failed)+run.Count(pipeline.Blocked)+len(run.FailedSearches()) == 0
}

func requestOf(p *project, stages []string, f recipeFlags) history.Request {
	recipe := p.plan.Recipe
	request := history.Request{Recipe: recipe.Name, Overrides: f.set, Stages: stages, Where: f.where}
	// Paths are kept relative, so that a project can move. One that cannot be is left out.
	folder, _ := os.Getwd()
	request.Folder, _ = filepath.Rel(p.Cache.Dir(), folder)
	if !recipe.IsBuiltIn() {
		request.Path, _ = filepath.Rel(p.Cache.Dir(), recipe.Path())
	}
	return request
}

// nodeJSON is a node as `run --json` and `status --json` print it.
type nodeJSON struct {
	Stage   string            `json:"stage"`
	Axes    pipeline.Point    `json:"axes"`
	Tuned   pipeline.Point    `json:"tuned,omitempty"`
	Round   int               `json:"round"`
	Status  pipeline.Status   `json:"status"`
	Seconds float64           `json:"seconds"`
	Metrics json.RawMessage   `json:"metrics"`
	Notes   map[string]string `json:"notes,omitempty"`
	Error   string            `json:"error,omitempty"`
	Reason  string            `json:"reason,omitempty"`
}

func nodeJSONOf(step *pipeline.Step) (nodeJSON, error) {
	metrics, err := step.RawMetrics()
	notes, notesErr := step.Result().Notes()
	node := nodeJSON{Stage: step.Stage(), Axes: step.Point(), Round: step.Round, Status: step.Status, Seconds: step.Seconds(), Metrics: metrics, Notes: notes}
	if tuned := step.Tuned(); tuned != nil {
		node.Tuned = tuned.Settings
	}
	if step.Status == pipeline.Failed {
		node.Error = step.Failure
	} else {
		node.Reason = step.Failure
	}
	return node, cmp.Or(err, notesErr)
}
