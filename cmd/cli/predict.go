package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

func (a *app) predictCommand() *cobra.Command {
	var f modelFlags
	var options model.TableOptions
	var prepared bool
	var interval, threshold float64
	command := &cobra.Command{
		Use:   "predict {RECIPE STAGE | MODEL.json} FILE",
		Short: "Predict the rows of a table",
		Long: "Print CSV with a prediction for each row of a table, and with each class's probability. " +
			"Columns are bound by name, and others are passed over. FILE may be - for standard input.",
		Example: "  ngpipe predict wine.toml fit new.csv --keep id\n  ngpipe predict model.json new.csv -o labelled.csv",
		Args:    cobra.RangeArgs(2, 3),
		RunE: func(command *cobra.Command, args []string) error {
			if _, err := options.Check(); err != nil {
				return misused("--%w", err)
			}
			if options.Ahead < 0 || options.Ahead > 0 && options.Keep != nil {
				return misused("--ahead takes a number of steps above 0, and no --keep, since its rows are new")
			}
			m, err := a.findModel(command.Context(), args[:len(args)-1], f.recipeFlags)
			if err != nil {
				return err
			}
			if m.Encoding.Source.Prepared && !prepared {
				return misused("a js or command stage changed the rows that this model was trained on, so it would misread raw ones. " +
					"Prepare the new rows in the same way and add --prepared, or make the change with derive and log in the csv stage, which a model repeats by itself")
			}
			if command.Flags().Changed("threshold") {
				if m, err = m.WithThreshold(cmp.Or(threshold, math.SmallestNonzeroFloat64)); err != nil {
					return misused("--threshold: %w", err)
				}
			}
			predictor := m.Predictor()
			if command.Flags().Changed("interval") {
				if predictor, err = predictor.WithInterval(interval); err != nil {
					return misused("--interval: %w", err)
				}
			}
			return f.write(a, args, func(out io.Writer) error {
				return a.predict(command, predictor, out, args[len(args)-1], options)
			})
		},
	}
	f.register(a, command)
	flags := command.Flags()
	flags.StringSliceVar(&options.Keep, "keep", nil, "copy these `columns` of the table into the result")
	flags.Float64Var(&interval, "interval", 0, "add the columns TARGET_low and TARGET_high, between which this `share` of true values lies, such as 0.9")
	flags.Float64Var(&threshold, "threshold", 0, "answer the second of two classes from this `probability` on (default: the model's own, or the likelier class)")
	flags.IntVar(&options.Ahead, "ahead", 0, "predict this many next `steps` of a series, in place of the table's own rows")
	flags.BoolVar(&prepared, "prepared", false, "the rows have been changed as a js or command stage changed the training rows")
	flags.StringVar((*string)(&options.Sheet), "sheet", "", "a workbook's sheet, by `name` or number (default: the only one with the model's columns)")
	flags.StringVar(&options.Separator, "separator", "", "the table's separator: a `character`, tab or space (default: found from the file)")
	flags.StringVar(&options.Decimal, "decimal", "", "the table's decimal `mark` (default: found from the file)")
	flags.StringVar(&options.Encoding, "encoding", "", "the encoding of text that is not UTF-8, by a `name` such as windows-1252 (default: as in training)")
	flags.IntVar(&options.Skip, "skip", 0, "pass over this many `lines` at the top")
	flags.IntVar(&options.HeaderLines, "header-lines", 0, "how many `lines` the header takes (default: found from the file)")
	flags.StringVar(&options.End, "end", "", "end the table above the first row that begins with this `text`")
	flags.BoolVar(&options.Ragged, "ragged", false, "pass over a row's extra cells, and take those that it lacks as missing")
	flags.StringVar(&options.DetectionLimits, "detection-limits", "", "read a value such as <0.01 as `half` of the limit, as the limit or as zero (default: as in training)")
	flags.StringArrayVar((*[]string)(&options.Missing), "missing", nil, "one more `word` that stands for a missing value")
	return command
}

func (a *app) predict(command *cobra.Command, p *model.Predictor, out io.Writer, path string, options model.TableOptions) (err error) {
	in := os.Stdin
	if options.Name = "standard input"; path != "-" {
		if in, err = os.Open(path); err != nil {
			return usageError{err}
		}
		defer in.Close()
		options.Name = path
		if info, err := in.Stat(); err == nil && info.Mode().IsRegular() {
			options.Size = info.Size()
		}
	}
	options.Advise = func(key, value string) string {
		switch flag := command.Flags().Lookup(strings.ReplaceAll(key, "_", "-")); {
		case flag == nil:
			return ""
		case flag.NoOptDefVal == value:
			return "add --" + flag.Name
		default:
			return fmt.Sprintf("add --%s %s", flag.Name, shellWord(value))
		}
	}
	notes, err := p.PredictTable(command.Context(), out, in, options)
	if _, isFault := errors.AsType[*sheet.Error](err); isFault || errors.Is(err, model.ErrNoSeries) {
		return usageError{err}
	}
	for _, note := range notes[:min(len(notes), mostMessages)] {
		fmt.Fprintln(a.stderr, "note:", printable(note))
	}
	if len(notes) > mostMessages {
		fmt.Fprintf(a.stderr, "and %d more notes\n", len(notes)-mostMessages)
	}
	return err
}
