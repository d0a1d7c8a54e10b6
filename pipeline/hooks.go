package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/scripting"
)

// This file shows a node's inputs to its script.

func (n *Node) startScript(ctx context.Context, inputs []Input) (err error) {
	n.memory = scripting.Lasting{Name: "memory", Before: n.task.Memory.Values}
	n.script, err = scripting.Start(ctx, n.task.Setup.Script, scripting.Options{
		Rand: n.Rand(scripts), Library: n.library, Log: n.Log(), Memory: min(scripting.MemoryLimit, nodeMemory()),
		Abandon: func(err error) { n.abandon(ctx, err) },
		Shared: map[string]any{
			"args": json.RawMessage(n.Args()), "inputs": ScriptInputs(inputs, (*Result).hookRecord),
			"round": n.task.Stream.Round, "memory": scripting.Lazy(n.showMemory),
		},
	})
	return err
}

// ScriptInputs shows inputs to a script, each as what show makes of its result, or as a list of those if it is gathered.
func ScriptInputs[T any](inputs []Input, show func(*Result) T) scripting.Record {
	record := scripting.Record{Value: func(i int) any {
		results := inputs[i].Results
		if len(inputs[i].Gathered) == 0 {
			return show(results[0])
		}
		return scripting.List{Len: len(results), Item: func(j int) any { return show(results[j]) }}
	}}
	for _, in := range inputs {
		record.Keys = append(record.Keys, in.Name)
	}
	return record
}

// ScriptRecord shows a result to a script, with its axes, settings, metrics, notes and tables.
func (r *Result) ScriptRecord() scripting.Record {
	keys := []string{"axes", "metrics", "notes", "tables"}
	setup := cmp.Or(r.scriptSetup, r.setup)
	if setup != nil {
		keys = append(keys, "settings")
	}
	r.scriptReads.note(readResults)
	return scripting.Record{Keys: keys, Origin: r, Value: func(i int) any {
		return scripting.Lazy(func() (any, error) {
			switch keys[i] {
			case "axes":
				axes, err := r.Point.MarshalJSON()
				return json.RawMessage(axes), err
			case "metrics":
				return r.Metrics()
			case "notes":
				return r.Notes()
			case "tables":
				return r.scriptTables(), nil
			}
			r.scriptReads.note(readSettings)
			return setup.withArgs(), nil
		})
	}}
}

// hookRecord is ScriptRecord without what the result withholds.
func (r *Result) hookRecord() scripting.Record {
	record := r.ScriptRecord()
	reason, withheld := r.part(withheldPart)
	if shown := record.Value; withheld {
		record.Value = func(i int) any {
			if key := Group(record.Keys[i]); key != Metrics && key != Tables {
				return shown(i)
			}
			return scripting.Lazy(func() (any, error) {
				return nil, fmt.Errorf("a hook may not read this input's %s: %s", record.Keys[i], reason.Inline)
			})
		}
	}
	return record
}

// withArgs is the settings with `args` among them.
func (s *Setup) withArgs() json.RawMessage {
	if s.Args == nil {
		return s.Settings
	}
	rest := s.Settings[1:]
	if len(rest) > 1 {
		rest = append([]byte{','}, rest...)
	}
	return slices.Concat([]byte(`{"args":`), s.Args, rest)
}

func (r *Result) scriptTables() scripting.Record {
	names := r.TableNames()
	return scripting.Record{Keys: names, Value: func(i int) any {
		return scripting.Lazy(func() (any, error) {
			table, err := r.Table(names[i])
			return table.ScriptRows(), err
		})
	}}
}

// ScriptRows shows a table to a script, as a list with an object for each row.
func (t Table) ScriptRows() scripting.List {
	names, places := make([]string, len(t)), make(map[string]int, len(t))
	for i, column := range t {
		names[i], places[column.Name] = column.Name, i
	}
	return scripting.List{Len: t.Len(), Item: func(row int) any {
		return scripting.Record{Keys: names, Places: places, Value: func(i int) any {
			if t[i].IsText() {
				return t[i].Texts[row]
			} else if math.IsNaN(t[i].Numbers[row]) {
				return nil
			}
			return t[i].Numbers[row]
		}}
	}}
}
