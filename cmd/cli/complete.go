package cli

import (
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/reference"
	"github.com/ngpipe/ngpipe/recipes"
)

// completeRecipe has the shell complete a command's recipe, stages, --set keys and --where labels.
func (a *app) completeRecipe(command *cobra.Command, f *recipeFlags) {
	outline := func(args []string) []pipeline.StageOutline {
		if len(args) == 0 {
			return nil
		}
		quiet := app{kinds: a.kinds, stderr: io.Discard}
		plan, err := quiet.plan(args[0], f.set)
		if err != nil {
			return nil
		}
		return plan.Outline()
	}
	command.ValidArgsFunction = func(_ *cobra.Command, args []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		if len(args) == 0 {
			return completeRecipeName(typed)
		}
		for _, stage := range outline(args) {
			words = append(words, stage.Name)
		}
		return words, cobra.ShellCompDirectiveDefault
	}
	command.RegisterFlagCompletionFunc("set", func(_ *cobra.Command, args []string, _ string) (words []string, _ cobra.ShellCompDirective) {
		for _, stage := range outline(args) {
			for _, key := range reference.KeyNames(stage.Kind) {
				words = append(words, stage.Name+"."+key+"=")
			}
		}
		return words, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
	})
	command.RegisterFlagCompletionFunc("where", func(_ *cobra.Command, args []string, _ string) (words []string, _ cobra.ShellCompDirective) {
		for _, stage := range outline(args) {
			for _, axis := range stage.Axes {
				for _, label := range axis.Labels[:min(len(axis.Labels), 100)] {
					words = append(words, axis.Name+"="+label.String())
				}
			}
		}
		slices.Sort(words)
		return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
	})
}

func completeRecipeName(typed string) ([]string, cobra.ShellCompDirective) {
	files, _ := filepath.Glob(typed + "*.toml")
	return append(files, recipes.Names()...), cobra.ShellCompDirectiveDefault
}
