package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/pipeline"
)

// A notation is a language for graphs. Its formats take a stage's number and a label that quote has escaped.
type notation struct {
	start, end         string
	stage, state       string
	loopStart, loopEnd string
	edge, nextEdge     string
	quote              *strings.Replacer
}

var notations = map[string]notation{
	"mermaid": {
		start: "flowchart TD\n", stage: "  s%d[\"%s\"]\n", state: "  s%d([\"%s\"])\n",
		loopStart: "  subgraph loop%d [\"%s\"]\n", loopEnd: "  end\n",
		edge: "  s%d -->|\"%s\"| s%d\n", nextEdge: "  s%d -.->|\"%s\"| s%d\n",
		quote: strings.NewReplacer("#", "#35;", `"`, "#quot;", "<", "#lt;", ">", "#gt;", "&", "#amp;", "`", "#96;", "\n", "<br>"),
	},
	"dot": {
		start: "digraph recipe {\n  node [shape=box];\n", end: "}\n", stage: "  s%d [label=\"%s\"];\n", state: "  s%d [label=\"%s\", shape=ellipse];\n",
		loopStart: "  subgraph cluster%d {\n  label=\"%s\";\n", loopEnd: "  }\n",
		edge: "  s%[1]d -> s%[3]d [label=\"%[2]s\"];\n", nextEdge: "  s%[1]d -> s%[3]d [label=\"%[2]s\", style=dashed];\n",
		quote: strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`),
	},
}

func (a *app) graphCommand() *cobra.Command {
	var f recipeFlags
	var format string
	command := &cobra.Command{
		Use:   "graph RECIPE",
		Short: "Print the stages and their inputs as Mermaid or DOT",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			notation, known := notations[format]
			if !known {
				return misused("--format must be mermaid or dot, not %q", format)
			}
			plan, err := a.plan(args[0], f.set)
			if err != nil {
				return err
			}
			w := bufio.NewWriter(a.stdout)
			notation.write(w, plan.Outline())
			return w.Flush()
		},
	}
	f.register(a, command)
	for _, unused := range []string{"cache", "index", "where"} {
		command.Flags().MarkHidden(unused)
	}
	command.Flags().StringVar(&format, "format", "mermaid", "mermaid or dot")
	command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"mermaid", "dot"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

func (n notation) write(w io.Writer, stages []pipeline.StageOutline) {
	ids, bodies := map[string]int{}, map[string][]pipeline.StageOutline{}
	for i, stage := range stages {
		ids[stage.Name], bodies[stage.Within] = i, append(bodies[stage.Within], stage)
	}
	io.WriteString(w, n.start)
	for _, stage := range bodies[""] {
		if stage.Kind != nil {
			fmt.Fprintf(w, n.stage, ids[stage.Name], n.label(stage))
			continue
		}
		fmt.Fprintf(w, n.loopStart, ids[stage.Name], "loop "+stage.Name)
		fmt.Fprintf(w, n.state, ids[stage.Name], n.label(stage))
		for _, inner := range bodies[stage.Name] {
			fmt.Fprintf(w, n.stage, ids[inner.Name], n.label(inner))
		}
		io.WriteString(w, n.loopEnd)
	}
	for i, stage := range stages {
		for _, input := range stage.Inputs {
			fmt.Fprintf(w, n.edge, ids[input.From], input.Name, i)
		}
		if stage.Next != "" {
			fmt.Fprintf(w, n.nextEdge, ids[stage.Next], "next", i)
		}
	}
	io.WriteString(w, n.end)
}

func (n notation) label(stage pipeline.StageOutline) string {
	label := stage.Name
	if stage.Kind != nil {
		label += ": " + stage.Kind.Name
	}
	if len(stage.Axes) > 0 {
		label += "\n" + pipeline.DescribeAxes(stage.Axes)
	}
	return n.quote.Replace(printable(label))
}
