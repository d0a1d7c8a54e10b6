package reference

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/scripting"
)

const typeScriptHead = `// The hooks of each kind, as ` + "`ngpipe schema --hooks`" + ` writes them. Use one as in
//   import type { TrainHooks } from "./ngpipe";
//   export const learningRate: TrainHooks["learningRate"] = ({ epoch }) => 1 / epoch;

/** A row of a table. A missing number is null. */
export type Row = Record<string, any>;

/** The output of another node. It is read-only. */
export interface Result {
  axes: Record<string, any>;
  settings: Record<string, any>;
  metrics: Record<string, number>;
  notes: Record<string, string>;
  tables: Record<string, readonly Row[]>;
}

/** What every hook is given. */
export interface Call<Value, Input = Result> {
  /** The stage's args. */
  args: Record<string, any>;
  /** What the stage would use without the hook. */
  value: Value;
  /** Each input: one result, or a list of them if it is gathered. */
  inputs: Record<string, Input & readonly Input[]>;
  /** The round of the loop that holds the stage, from 1, or 0 outside a loop. */
  round: number;
  /** An object to change at will, which the scripts of a loop share and which lasts from round to round. */
  memory: Record<string, any>;
}
`

// TypeScript declares the hooks of each kind.
func TypeScript(kinds *pipeline.Registry) string {
	var text strings.Builder
	text.WriteString(typeScriptHead)
	declared := []*pipeline.Kind{{Name: "tune", Hooks: pipeline.TuneHooks()}}
	for _, name := range kinds.Names() {
		declared = append(declared, kinds.Kind(name))
	}
	for _, kind := range declared {
		if kind.Hooks == nil {
			continue
		}
		d := declarer{prefix: pascalCase(kind.Name), named: map[reflect.Type]string{}}
		d.text.WriteString(kind.Library.Declarations)
		var hooks strings.Builder
		for _, hook := range kind.Hooks {
			call := "Call<" + d.returns(hook) + ">"
			if hook.NoValue {
				call = "Call<null>"
			}
			if hook.Declarations != "" {
				call = "Call<undefined, " + d.prefix + "Input>"
			}
			if fields := d.fields(hook.Arg, "    "); fields != "" {
				call += " & {\n" + fields + "  }"
			}
			fmt.Fprintf(&hooks, "  /** %s */\n  %s(call: %s): %s;\n", hook.Doc, hook.Name, call, d.returns(hook))
			d.text.WriteString(hook.Declarations)
		}
		fmt.Fprintf(&text, "%s\nexport interface %sHooks {\n%s}\n", &d.text, d.prefix, &hooks)
	}
	return text.String()
}

// A declarer declares the structs that one kind's hooks are given.
type declarer struct {
	prefix string
	named  map[reflect.Type]string
	text   strings.Builder
}

func pascalCase(name string) (cased string) {
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		letters := []rune(word)
		cased += string(unicode.ToUpper(letters[0])) + string(letters[1:])
	}
	return cased
}

// returns is a hook's result, in which "Candidate" stands for an item of its `candidates`.
func (d *declarer) returns(hook pipeline.HookSpec) string {
	for _, field := range scripting.Fields(hook.Arg) {
		if field.Name == "candidates" && field.Type.Kind() == reflect.Slice {
			return strings.ReplaceAll(hook.Returns, "Candidate", d.typeOf(field.Type.Elem()))
		}
	}
	return hook.Returns
}

func (d *declarer) fields(t reflect.Type, margin string) (text string) {
	for _, field := range scripting.Fields(t) {
		if doc := field.Tag.Get("doc"); doc != "" {
			text += margin + "/** " + doc + " */\n"
		}
		text += margin + field.Name + ": " + cmp.Or(field.Tag.Get("ts"), d.typeOf(field.Type)) + ";\n"
	}
	return text
}

func (d *declarer) typeOf(t reflect.Type) string {
	if t == reflect.TypeFor[json.RawMessage]() {
		return "any"
	}
	switch t.Kind() {
	case reflect.Bool:
		return "boolean"
	case reflect.String:
		return "string"
	case reflect.Pointer:
		return d.typeOf(t.Elem())
	case reflect.Slice, reflect.Array:
		return "ReadonlyArray<" + d.typeOf(t.Elem()) + ">"
	case reflect.Map:
		return "Record<string, " + d.typeOf(t.Elem()) + ">"
	case reflect.Interface, reflect.Func:
		return "any"
	case reflect.Struct:
		if d.named[t] == "" {
			d.named[t] = d.prefix + pascalCase(t.Name())
			fields := d.fields(t, "  ")
			fmt.Fprintf(&d.text, "\nexport interface %s {\n%s}\n", d.named[t], fields)
		}
		return d.named[t]
	}
	return "number"
}
