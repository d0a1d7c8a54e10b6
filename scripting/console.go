package scripting

import (
	"fmt"
	"io"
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
	print := r.vm.ToValue(func(call goja.FunctionCall) goja.Value {
		words := make([]string, len(call.Arguments))
		for i, argument := range call.Arguments {
			words[i] = r.printed(argument, 0)
		}
		fmt.Fprintln(log, strings.Join(words, " "))
		return goja.Undefined()
	})
	console := r.vm.NewObject()
	for _, name := range []string{"log", "info", "warn", "error", "debug", "table", "dir"} {
		console.Set(name, print)
	}
	return console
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
