package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pack"
	"github.com/ngpipe/ngpipe/pipeline/reads"
)

func (a *app) packCommand() *cobra.Command {
	var f modelFlags
	command := &cobra.Command{
		Use:   "pack RECIPE -o FILE",
		Short: "Put a recipe, what it reads and its results into one archive",
		Long:  "Put a recipe, the files that it names and its current results into one zip archive, and list what went in.",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if f.output == "" || f.output == "-" {
				return misused("name the archive with -o FILE")
			}
			return a.pack(command.Context(), args, f)
		},
	}
	f.cacheFlags.register(command)
	registerSet(command, &f.set)
	a.completeRecipe(command, &f.recipeFlags)
	command.Flags().StringVarP(&f.output, "output", "o", "", "the archive's `file`, which appears only when it is whole")
	return command
}

func (a *app) pack(ctx context.Context, args []string, f modelFlags) error {
	p, err := a.open(args, f.recipeFlags, true)
	if err != nil {
		return err
	}
	defer p.Cache.Close()
	run, err := p.plan.Inspect(ctx, p.Options)
	if err != nil {
		return err
	}
	untried, failed := run.Lacking()
	if len(untried) > 0 {
		return fmt.Errorf("%s, so nothing was packed; first run\n  %s", haveNoResult(untried), commandLine(f.recipeFlags, "run", args[0]))
	}
	contents, err := pack.Gather(p.Cache.Store, run)
	if err != nil {
		return err
	}
	var resultBytes int64
	err = f.write(a, args, func(w io.Writer) (err error) {
		resultBytes, err = contents.Write(ctx, w)
		return err
	})
	if err != nil {
		return err
	}
	var rows [][]string
	for _, file := range contents.Files {
		if !file.IsDir() {
			rows = append(rows, []string{file.Name, size(file.Size())})
		}
	}
	fmt.Fprintf(a.stdout, "%s holds:\n", printable(f.output))
	writeTable(a.stdout, nil, append(rows, []string{"the results of " + count(run.Count(pipeline.Cached), "node"), size(resultBytes)}))
	a.tellOfGaps(contents, failed)
	return nil
}

// tellOfGaps names what an archive lacks.
func (a *app) tellOfGaps(contents *pack.Contents, failed []*pipeline.Step) {
	for _, path := range contents.Fixed {
		if reads.IsProgram(path) {
			fmt.Fprintf(a.stdout, "It needs the program %s, which is left out.\n", printable(path))
		} else {
			a.warn(fmt.Sprintf("%s is left out, since an absolute path leads to it; to pack it, name it by a relative one and run again", path))
		}
	}
	if n := len(contents.Undeclared); n > 0 {
		a.warn(fmt.Sprintf("commands read %s that the recipe does not name, such as %s; those are left out, and the commands run again without them", count(n, "file"), shortPath(contents.Undeclared[0])))
	}
	if len(failed) > 0 {
		a.warn(haveNoResult(failed) + " because of a failure, which a run will try again")
	}
}

func haveNoResult(steps []*pipeline.Step) string {
	if len(steps) == 1 {
		return fmt.Sprintf("%v has no current result", steps[0])
	}
	return fmt.Sprintf("%v and %s have no current result", steps[0], count(len(steps)-1, "other node"))
}

func (a *app) unpackCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "unpack FILE FOLDER",
		Short: "Take a recipe and its results out of an archive",
		Long:  "Write what `ngpipe pack` put into an archive into a folder. It runs nothing, and overwrites nothing.",
		Args:  cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			archive, err := pack.Open(args[0])
			if err != nil {
				return usageError{err}
			}
			defer archive.Close()
			err = archive.Unpack(command.Context(), args[1])
			if _, taken := errors.AsType[pack.TakenError](err); taken {
				return usageError{err}
			} else if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			recipe, _ := filepath.Rel(archive.Folder, archive.Recipe) // both lie in the folder
			fmt.Fprintln(a.stdout, printable(fmt.Sprintf("unpacked %s with its results, from ngpipe %s. To see them:\n  cd %s\n  %s",
				archive.Recipe, archive.Version, shellWord(filepath.Join(args[1], archive.Folder)), commandLine(recipeFlags{set: archive.Overrides}, "run", recipe))))
			return nil
		},
	}
}
