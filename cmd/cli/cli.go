// Package cli is the ngpipe command. A program that calls [Main] with kinds of its own is an ngpipe that knows them too.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/recipes"
	"github.com/ngpipe/ngpipe/stages"
)

// The exit statuses.
const (
	exitFailed      = 1
	exitMisused     = 2
	exitInterrupted = 130
)

// An app is what all commands share.
type app struct {
	kinds          *pipeline.Registry
	stdout, stderr io.Writer
	zone           *time.Location // the user's
}

// A usageError is a wrong call.
type usageError struct{ error }

func misused(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// ballastBytes are never touched. They make the collector wait, which else takes a tenth of a short training.
const ballastBytes = 8 << 20

// errReported is a failure that the user has been told of.
var errReported = errors.New("failed")

// Main runs the command line with the built-in kinds and any others, and exits. One with a built-in kind's name takes its place.
func Main(kinds ...pipeline.Kind) {
	a := &app{stdout: os.Stdout, stderr: os.Stderr, zone: time.Local}
	time.Local = time.UTC // or a script's dates would depend on where it runs
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the process at once
	builtIn := slices.DeleteFunc(stages.Kinds(), func(kind pipeline.Kind) bool {
		return slices.ContainsFunc(kinds, func(own pipeline.Kind) bool { return own.Name == kind.Name })
	})
	var err error
	if a.kinds, err = pipeline.NewRegistry(append(builtIn, kinds...)...); err == nil {
		a.kinds.IsolateScripts()
		for _, name := range recipes.Names() {
			a.kinds.AddRecipe(name, recipes.Files(name))
		}
		ballast := make([]byte, ballastBytes)
		err = a.execute(ctx)
		runtime.KeepAlive(ballast)
	}
	os.Exit(a.report(ctx, err))
}

func (a *app) execute(ctx context.Context) error {
	root := &cobra.Command{
		Use:   "ngpipe",
		Short: "Experiments with small neural networks, from TOML recipes",
		Long: "Ngpipe runs experiments with small neural networks from TOML recipes, and reruns only what has changed.\n\n" +
			"RECIPE is a file, or a built-in recipe: `ngpipe init` lists those.",
		Example: "  ngpipe run ldpc\n  ngpipe run fit --set data.path=penguins.csv --set data.target=species",
		Version: pipeline.Version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(
		a.runCommand(), a.statusCommand(), a.showCommand(), a.predictCommand(), a.exportCommand(),
		a.historyCommand(), a.diffCommand(), a.packCommand(), a.unpackCommand(),
		a.initCommand(), a.kindsCommand(), a.graphCommand(), a.schemaCommand(), a.cacheCommand(), a.slurmWorkerCommand(),
	)
	// Whatever goes wrong before a command starts is a wrong call.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		return misused("%w\nusage: %s\nSee `%s --help`.", err, command.UseLine(), command.CommandPath())
	}
	return err
}

// report tells the user of an error, and returns the exit status.
func (a *app) report(ctx context.Context, err error) int {
	faults, isRecipeError := errors.AsType[*pipeline.RecipeError](err)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(a.stderr, "interrupted")
		return exitInterrupted
	case isRecipeError:
		fmt.Fprintln(a.stderr, printable(faults.Error()))
		return exitMisused
	case errors.Is(err, errReported):
		return exitFailed
	}
	fmt.Fprintln(a.stderr, "ngpipe:", printable(err.Error()))
	if errors.As(err, &usageError{}) {
		return exitMisused
	}
	return exitFailed
}

func (a *app) warn(message string) { fmt.Fprintln(a.stderr, "warning:", printable(message)) }
