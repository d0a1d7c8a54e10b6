package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/reference"
)

func (a *app) kindsCommand() *cobra.Command {
	var markdown bool
	command := &cobra.Command{
		Use:       "kinds [KIND...]",
		Short:     "Describe the kinds of stage, with their keys, inputs and hooks",
		Long:      "Describe the kinds named, or all of them and the keys that they share.",
		ValidArgs: a.kinds.Names(),
		RunE: func(_ *cobra.Command, names []string) error {
			pages := reference.Pages(a.kinds)
			for _, name := range names {
				if a.kinds.Kind(name) == nil {
					return misused("unknown kind %q%s", name, pipeline.Suggest(name, a.kinds.Names()))
				}
			}
			pages = slices.DeleteFunc(pages, func(page reference.Page) bool { return len(names) > 0 && !slices.Contains(names, page.Name) })
			if markdown {
				_, err := io.WriteString(a.stdout, reference.Markdown(pages))
				return err
			}
			for _, page := range pages {
				printPage(a.stdout, page)
			}
			return nil
		},
	}
	command.Flags().BoolVar(&markdown, "markdown", false, "print Markdown")
	return command
}

func printPage(w io.Writer, page reference.Page) {
	wrapped := func(s, margin string) string {
		lines := strings.Split(text.WrapSoft(s, mostWidth-len(margin)), "\n")
		for i, line := range lines {
			lines[i] = margin + strings.TrimRight(line, " ") + "\n"
		}
		return strings.Join(lines, "")
	}
	fmt.Fprintf(w, "%s\n%s", page.Name, wrapped(page.Doc, "  "))
	for _, section := range page.Sections {
		fmt.Fprintf(w, "  %ss:\n", section.Noun)
		for _, item := range section.Items {
			if item.Default != "" {
				item.Name += " = " + item.Default
			}
			fmt.Fprintf(w, "    %s  (%s)\n%s", item.Name, item.Type, wrapped(item.Doc, "        "))
		}
	}
	fmt.Fprintln(w)
}

func (a *app) schemaCommand() *cobra.Command {
	var hooks bool
	command := &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema of recipes, or TypeScript declarations of hooks, for editors",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if hooks {
				_, err := io.WriteString(a.stdout, reference.TypeScript(a.kinds))
				return err
			}
			return reference.WriteSchema(a.stdout, a.kinds)
		},
	}
	command.Flags().BoolVar(&hooks, "hooks", false, "print TypeScript declarations of the hooks")
	return command
}
