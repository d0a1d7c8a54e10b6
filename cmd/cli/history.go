package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/history"
)

// registerPast adds the flags of a command that needs no more of a recipe than its name and folder.
func registerPast(command *cobra.Command, f *cacheFlags) {
	f.register(command)
	registerSet(command, new([]string)) // taken, so that one list of flags serves every command
	command.Flags().MarkHidden("set")
	command.ValidArgsFunction = func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return completeRecipeName(typed)
	}
}

// cacheOf opens the cache of the recipe in args, or of the current folder if there is none, and returns the recipe's name.
func (a *app) cacheOf(args []string, f cacheFlags, readOnly bool) (_ *cache.Cache, name string, err error) {
	recipe := &pipeline.Recipe{Dir: "."}
	if len(args) > 0 {
		if recipe, err = a.findRecipe(args[0]); err != nil {
			return nil, "", err
		}
	}
	c, err := a.openCache(f, recipe.Dir, readOnly)
	return c, recipe.Name, err
}

func (a *app) historyCommand() *cobra.Command {
	var f cacheFlags
	var asJSON bool
	var last int
	command := &cobra.Command{
		Use:   "history [RECIPE]",
		Short: "List past runs",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			c, recipe, err := a.cacheOf(args, f, true)
			if err != nil {
				return err
			}
			defer c.Close()
			runs, err := history.List(c.Store, recipe)
			if err != nil {
				return err
			}
			if last > 0 {
				runs = runs[max(len(runs)-last, 0):]
			}
			if asJSON {
				return writeJSONList(a.stdout, "", runs, func(run *history.Run) (*history.Run, error) { return run, nil }, "")
			}
			a.printHistory(runs, c)
			return nil
		},
	}
	registerPast(command, &f)
	command.Flags().BoolVar(&asJSON, "json", false, "print a list with each run")
	command.Flags().IntVarP(&last, "last", "n", 30, "how many of the latest runs to list; 0 lists all")
	return command
}

func (a *app) printHistory(runs []*history.Run, c *cache.Cache) {
	if len(runs) == 0 {
		fmt.Fprintln(a.stdout, "no run is on record in", shortPath(c.Dir()))
		return
	}
	var rows [][]string
	for _, run := range runs {
		rows = append(rows, []string{
			strconv.Itoa(run.Number), run.Start.In(a.zone).Format(time.DateTime), duration(run.Seconds),
			strconv.Itoa(run.Counts[pipeline.Ran]), strconv.Itoa(run.Counts[pipeline.Cached]), outcomeWords(run), requestWords(run.Request),
		})
	}
	writeTable(a.stdout, []string{"run", "started", "took", "ran", "cached", "outcome", "recipe"}, rows)
}

func outcomeWords(run *history.Run) string {
	switch failed := run.Counts[pipeline.Failed]; {
	case !run.Ended:
		return "killed or running"
	case run.Interrupted:
		return "interrupted"
	case failed > 0:
		return fmt.Sprint(failed, " failed")
	}
	return "done"
}

func requestWords(r history.Request) string {
	words := slices.Concat([]string{r.Recipe}, r.Stages)
	for _, override := range r.Overrides {
		words = append(words, "--set", shellWord(override))
	}
	for _, condition := range r.Where {
		words = append(words, "--where", shellWord(condition))
	}
	return strings.Join(words, " ")
}
