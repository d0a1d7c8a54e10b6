package scripting

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/dop251/goja"
)

// How much of a value is printed, which also ends a cycle.
const (
	printedDepth = 5
	printedItems = 100
)

func (r *Runtime) console(log io.Writer) *goja.Object {
	console, counts := r.vm.NewObject(), map[string]int{}
	add := func(method func(args []goja.Value), names ...string) {
		for _, name := range names {
			console.Set(name, func(call goja.FunctionCall) goja.Value {
				method(call.Arguments)
				return goja.Undefined()
			})
		}
	}
	label := func(args []goja.Value) string { return cmp.Or(r.line(args), "default") }
	add(func(args []goja.Value) { fmt.Fprintln(log, r.line(args)) }, "log", "info", "warn", "error", "debug", "table", "dir", "trace", "group", "groupCollapsed")
	add(func(args []goja.Value) {
		if len(args) == 0 || !args[0].ToBoolean() {
			fmt.Fprintln(log, strings.TrimSuffix("Assertion failed: "+r.line(args[min(len(args), 1):]), ": "))
		}
	}, "assert")
	add(func(args []goja.Value) {
		counts[label(args)]++
		fmt.Fprintf(log, "%s: %d\n", label(args), counts[label(args)])
	}, "count")
	add(func(args []goja.Value) { delete(counts, label(args)) }, "countReset")
	add(func([]goja.Value) {}, "groupEnd", "clear", "time", "timeLog", "timeEnd") // the clock stands still
	return console
}

var placeholder = regexp.MustCompile(`%[sdifjoO%]`)

// line joins what is to be printed. A text that comes first takes the next values in place of %s, %d and their kin.
func (r *Runtime) line(args []goja.Value) string {
	var words []string
	if len(args) > 1 && goja.IsString(args[0]) {
		format := args[0].String()
		args = args[1:]
		words = append(words, placeholder.ReplaceAllStringFunc(format, func(mark string) string {
			if mark == "%%" {
				return "%"
			}
			if len(args) == 0 {
				return mark
			}
			value := args[0]
			args = args[1:]
			if mark == "%i" {
				value = r.vm.ToValue(math.Trunc(value.ToFloat()))
			}
			return r.printed(value, 0)
		}))
	}
	for _, arg := range args {
		words = append(words, r.printed(arg, 0))
	}
	return strings.Join(words, " ")
}

// printed is like JSON, but shows NaN and undefined, which are what people look for, and the items of any iterable.
func (r *Runtime) printed(value goja.Value, depth int) string {
	object, isObject := value.(*goja.Object)
	switch {
	case value == nil:
		return "undefined"
	case depth > 0 && goja.IsString(value):
		return strconv.Quote(value.String())
	case !isObject || object.ClassName() != "Object" && !(Value{value}).isIterable():
		return value.String()
	case depth == printedDepth:
		return "…"
	}
	var items []string
	add := func(label string, item goja.Value) (more bool) {
		if more = len(items) < printedItems; more {
			items = append(items, label+r.printed(item, depth+1))
		} else {
			items = append(items, "…")
		}
		return more
	}
	if (Value{value}).isIterable() {
		r.vm.ForOf(value, func(item goja.Value) bool { return add("", item) })
		return "[" + strings.Join(items, ",") + "]"
	}
	for _, key := range object.Keys() {
		if !add(strconv.Quote(key)+":", object.Get(key)) {
			break
		}
	}
	return "{" + strings.Join(items, ",") + "}"
}
