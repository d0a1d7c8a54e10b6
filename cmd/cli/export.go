package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/export"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

var exportFormats = map[string]func(io.Writer, *model.Model) error{
	"json": func(w io.Writer, m *model.Model) error { return m.WriteJSON(w) },
	"onnx": export.ONNX,
	"npz":  export.NPZ,
}

func (a *app) exportCommand() *cobra.Command {
	var f modelFlags
	var format string
	var interval float64
	formats := slices.Sorted(maps.Keys(exportFormats))
	command := &cobra.Command{
		Use:     "export {RECIPE STAGE | MODEL.json}",
		Short:   "Write a model as JSON, ONNX or npz",
		Long:    "Write a model with its scaling and categories. `ngpipe predict` reads the JSON form without a recipe or a cache.",
		Example: "  ngpipe export wine.toml fit > model.json\n  ngpipe export wine.toml fit -o model.onnx --interval 0.9",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			format = cmp.Or(format, strings.ToLower(strings.TrimPrefix(filepath.Ext(f.output), ".")), "json")
			write := exportFormats[format]
			if write == nil {
				return misused("there is no format %q%s", format, pipeline.Suggest(format, formats))
			}
			bounded := command.Flags().Changed("interval")
			if bounded && format != "onnx" {
				return misused("--interval is for ONNX, as with -o model.onnx. A JSON model keeps its intervals without it, for `predict --interval`, and npz has none")
			}
			if format != "json" && f.output == "" && term.IsTerminal(int(os.Stdout.Fd())) {
				return misused("%s is not text: add -o model.%[1]s", format)
			}
			m, err := a.findModel(command.Context(), args, f.recipeFlags)
			if err != nil {
				return err
			}
			if bounded {
				if err := m.CheckInterval(interval); err != nil {
					return misused("--interval: %w", err)
				}
				write = func(out io.Writer, m *model.Model) error { return export.ONNXWithInterval(out, m, interval) }
			}
			if err := f.write(a, args, func(out io.Writer) error { return write(out, m) }); err != nil {
				return err
			}
			if format == "onnx" {
				for _, note := range export.ONNXNotes(m) {
					fmt.Fprintln(a.stderr, "note:", printable(note))
				}
			}
			return nil
		},
	}
	f.register(a, command)
	command.Flags().StringVar(&format, "format", "", "json, onnx or npz (default: by the name of the output, or else json)")
	command.Flags().Float64Var(&interval, "interval", 0, "give an ONNX graph the outputs low and high, between which this `share` of true values lies, such as 0.9")
	command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return command
}

// modelFlags are those of the commands that use a model and write one result.
type modelFlags struct {
	recipeFlags
	output string
}

func (f *modelFlags) register(a *app, command *cobra.Command) {
	f.recipeFlags.register(a, command)
	command.Flags().StringVarP(&f.output, "output", "o", "", "write to this `file`, which appears only when it is whole, instead of standard output")
}

// findModel takes an exported file's path, or a recipe and one of its stages.
func (a *app) findModel(ctx context.Context, args []string, f recipeFlags) (*model.Model, error) {
	if len(args) == 1 {
		if _, err := os.Stat(args[0]); filepath.Ext(args[0]) == ".toml" || err != nil && filepath.Ext(args[0]) == "" {
			return nil, misused("name the stage with the model after the recipe %s", args[0])
		}
		if extension := filepath.Ext(args[0]); extension == ".onnx" || extension == ".npz" {
			return nil, misused("%s is for other programs: ngpipe reads the model that --format json exports", args[0])
		}
		m, err := model.Load(args[0])
		if err != nil {
			return nil, usageError{err}
		}
		return m, nil
	}
	result, err := a.one(ctx, args[0], args[1], f)
	if err != nil {
		return nil, err
	}
	if !result.Has(parts.Model.Group) {
		return nil, misused("%s gives no model: name a stage that does, such as one of the kind train, em or best", args[1])
	}
	return parts.Model.Get(result)
}
