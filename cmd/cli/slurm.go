package cli

import (
	"cmp"
	"context"
	"errors"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/slurm"
)

const defaultSlurmJobs = 500

// executorFlags say where nodes run.
type executorFlags struct {
	name      string
	resources pipeline.Resources
	retries   int
	slurmOnly *pflag.FlagSet
}

func (f *executorFlags) register(command *cobra.Command) {
	executors := []string{"local", "slurm"}
	command.Flags().StringVar(&f.name, "executor", "local", "`where` to run the nodes: local or slurm")
	command.RegisterFlagCompletionFunc("executor", cobra.FixedCompletions(executors, cobra.ShellCompDirectiveNoFileComp))
	flags := pflag.NewFlagSet("slurm", pflag.ContinueOnError)
	flags.StringVar(&f.resources.Partition, "partition", "", "Slurm: the partition's `name`")
	flags.StringVar(&f.resources.Account, "account", "", "Slurm: the `name` of the account to charge")
	flags.StringVar(&f.resources.Time, "time", "", "Slurm: a job's time `limit`, such as 30 (minutes) or 2:00:00")
	flags.StringVar(&f.resources.Memory, "memory", "", "Slurm: a job's memory, as a `size` such as 4G")
	flags.IntVar(&f.resources.CPUs, "cpus", 0, "Slurm: a job's cores, on which it runs as many nodes at once as fit")
	flags.StringArrayVar(&f.resources.Options, "sbatch", nil, "Slurm: one more `option` for sbatch, as in --sbatch=--qos=long")
	flags.IntVar(&f.retries, "retries", 3, "Slurm: how often to retry a node whose job was lost")
	command.Flags().AddFlagSet(flags)
	f.slurmOnly = flags
}

func (f *executorFlags) check() (err error) {
	switch {
	case f.name == "local":
		f.slurmOnly.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = misused("--%s needs --executor slurm", flag.Name)
			}
		})
		return err
	case f.name != "slurm":
		return misused("unknown executor %q%s", f.name, pipeline.Suggest(f.name, []string{"local", "slurm"}))
	case f.retries < 0:
		return misused("--retries must be at least 0")
	case f.resources.CPUs < 1 && f.slurmOnly.Changed("cpus"):
		return misused("--cpus must be at least 1")
	}
	if err := slurm.CheckOptions(f.resources.Options); err != nil {
		return usageError{err}
	}
	return nil
}

// runOn runs a project's plan on the executor that the flags name.
func runOn(ctx context.Context, p *project, f executorFlags, progress *progress) (*pipeline.Run, error) {
	if err := slurm.Recover(p.Cache); err != nil {
		return nil, err
	}
	if f.name == "local" {
		return p.plan.Run(ctx, p.Options)
	}
	signal.Reset(syscall.SIGHUP) // a lost terminal leaves the jobs to the next run

	var screen sync.Mutex // the executor speaks from a goroutine of its own
	p.Events = func(event pipeline.Event) {
		screen.Lock()
		defer screen.Unlock()
		progress.follow(event)
	}
	executor, err := slurm.Open(ctx, p.Cache, slurm.Options{
		Recipe: p.plan.Recipe.Name, Resources: f.resources, Jobs: cmp.Or(p.Jobs, defaultSlurmJobs), Retries: f.retries,
		Say: func(line string) {
			screen.Lock()
			defer screen.Unlock()
			progress.print(line)
		},
	})
	if errors.Is(err, slurm.ErrNoSlurm) {
		return nil, usageError{err}
	} else if err != nil {
		return nil, err
	}
	p.Executor, p.Jobs = executor, 0
	run, err := p.plan.Run(ctx, p.Options)
	return run, cmp.Or(err, executor.Close())
}

func (a *app) slurmWorkerCommand() *cobra.Command {
	return &cobra.Command{
		Use: slurm.WorkerCommand + " POOL JOB", Short: "Run nodes inside a Slurm job", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			return slurm.Work(command.Context(), a.kinds, args[0], args[1], a.stderr)
		},
	}
}
