package scripting

import (
	_ "embed"
	"io"
	"sync"

	"github.com/dop251/goja"
)

// This file gives every script the same globals, as near to Node's as a sealed runtime allows.

//go:embed clone.js
var cloneSource string

var cloneProgram = sync.OnceValue(func() *goja.Program { return goja.MustCompile("structuredClone", cloneSource, true) })

func (r *Runtime) setGlobals(log io.Writer) {
	r.setLazily("console", func() goja.Value { return r.console(log) })
	r.setLazily("structuredClone", func() goja.Value {
		clone, err := r.vm.RunProgram(cloneProgram())
		if err != nil {
			panic(err)
		}
		return clone
	})
	r.mendLazily("Math", r.mendMath)
	r.mendLazily("Date", r.mendDates)
	r.mendNumbers()
	r.guardFill()
}

// setLazily makes a global when it is first read, which spares the many small nodes that never read it.
func (r *Runtime) setLazily(name string, build func() goja.Value) {
	global := r.vm.GlobalObject()
	settle := r.vm.ToValue(func(call goja.FunctionCall) goja.Value {
		value := call.Argument(0)
		if len(call.Arguments) == 0 { // it is read, and not assigned
			value = build()
		}
		r.define(global, name, value)
		return value
	})
	global.DefineAccessorProperty(name, settle, settle, goja.FLAG_TRUE, goja.FLAG_FALSE)
}

func (r *Runtime) mendLazily(name string, mend func(*goja.Object)) {
	object := r.vm.Get(name).ToObject(r.vm)
	r.setLazily(name, func() goja.Value {
		mend(object)
		return object
	})
}

// define sets a property as built-in ones are: writable, but not listed.
func (r *Runtime) define(object *goja.Object, name string, value any) {
	object.DefineDataProperty(name, r.vm.ToValue(value), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_FALSE)
}
