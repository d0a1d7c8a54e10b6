package cli

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/recipes"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "init [NAME [FOLDER]]",
		Short:     "Copy out a built-in recipe, or list them",
		Long:      "Copy a built-in recipe with its hooks and data into a folder, by default the current one. No file is overwritten.",
		Args:      cobra.MaximumNArgs(2),
		ValidArgs: recipes.Names(),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return a.copyRecipe(args[0], append(args, ".")[1])
			}
			var rows [][]string
			for _, name := range recipes.Names() {
				rows = append(rows, []string{name, recipes.Summary(name)})
			}
			fmt.Fprintln(a.stdout, "Built-in recipes, to run as they are or to copy out with `ngpipe init NAME`:")
			writeTable(a.stdout, nil, rows)
			return nil
		},
	}
}

func (a *app) copyRecipe(name, folder string) error {
	if !slices.Contains(recipes.Names(), name) {
		return misused("there is no built-in recipe %q%s", name, pipeline.Suggest(name, recipes.Names()))
	}
	files := recipes.Files(name)
	names, _ := fs.Glob(files, "*") // the pattern is valid
	contents := make([][]byte, len(names))
	for i, file := range names {
		contents[i], _ = fs.ReadFile(files, file) // embedded files are always there
		if there, err := os.ReadFile(filepath.Join(folder, file)); err == nil && !bytes.Equal(there, contents[i]) {
			return misused("%s is there already, so nothing was written; move it away, or name another folder", filepath.Join(folder, file))
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	for i, file := range names {
		if err := os.WriteFile(filepath.Join(folder, file), contents[i], 0o666); err != nil {
			return err
		}
		fmt.Fprintln(a.stdout, "wrote", filepath.Join(folder, file))
	}
	fmt.Fprintln(a.stdout, "To run it:\n ", commandLine(recipeFlags{}, "run", filepath.Join(folder, name+".toml")))
	return nil
}
