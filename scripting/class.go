package scripting

import (
	"maps"
	"reflect"
	"slices"

	"github.com/dop251/goja"
)

// This file lets scripts hold values that live in Go, such as matrices, and call their methods.

// An Instance is a Go value that scripts can pass around, but know only by its Class.
type Instance interface{ Class() *Class }

// A Class is what scripts can do with some instances.
type Class struct {
	// Name stands in errors, as in "a matrix".
	Name string
	// Fields are read as properties. Like Methods, they are given an instance of this class.
	Fields, Methods map[string]Method
}

// A Method gives anything that a hook's argument may hold. Its error is thrown in the script.
type Method func(self Instance, args Args) (any, error)

// Args are the arguments of a call.
type Args struct{ values []goja.Value }

// At gives an argument, which is undefined if there are too few.
func (a Args) At(i int) Value {
	if i >= len(a.values) {
		return Value{goja.Undefined()}
	}
	return Value{a.values[i]}
}

// Instance returns the Go value that the value stands for, or nil.
func (v Value) Instance() Instance {
	if object, ok := v.js.(*goja.Object); ok && object.ExportType() == reflect.TypeFor[*hostInstance]() {
		return object.Export().(*hostInstance).value
	}
	return nil
}

// NewObject makes an empty object that the hook may write to. It lasts as long as the runtime, and may be in any argument.
func (h *Hook) NewObject() Value { return Value{h.runtime.vm.NewObject()} }

// A hostClass is a class with its methods as one runtime's functions.
type hostClass struct {
	*Class
	runtime *Runtime
	methods map[string]goja.Value
}

type hostInstance struct {
	class *hostClass
	value Instance
}

func (r *Runtime) instance(value Instance) goja.Value {
	class := value.Class()
	i := slices.IndexFunc(r.classes, func(c *hostClass) bool { return c.Class == class })
	if i < 0 {
		i = len(r.classes)
		r.classes = append(r.classes, &hostClass{class, r, map[string]goja.Value{}})
	}
	return r.vm.NewDynamicObject(&hostInstance{r.classes[i], value})
}

func (r *Runtime) instances(values []Instance) goja.Value {
	items := make([]any, len(values))
	for i, value := range values {
		items[i] = r.instance(value)
	}
	return r.vm.NewArray(items...)
}

// A Table is rows of numbers that a Method gives as arrays, which are the script's own.
type Table [][]float64

func (r *Runtime) table(t Table) goja.Value {
	rows := make([]any, len(t))
	for i, numbers := range t {
		row := make([]any, len(numbers))
		for j, x := range numbers {
			row[j] = x
		}
		rows[i] = r.vm.NewArray(row...)
	}
	return r.vm.NewArray(rows...)
}

// result converts what a method gave, or throws its error.
func (r *Runtime) result(name string, value any, err error) goja.Value {
	if err != nil {
		panic(r.vm.NewTypeError("%s: %v", name, err))
	}
	switch known := value.(type) {
	case Instance:
		return r.instance(known)
	case Value:
		return known.js
	case Table:
		return r.table(known)
	case float64:
		return r.vm.ToValue(known) // where NaN is no missing number
	}
	return r.convert(reflect.ValueOf(value))
}

func (c *hostClass) bind(name string, method Method) goja.Value {
	r := c.runtime
	return r.vm.ToValue(func(call goja.FunctionCall) goja.Value {
		self := Value{call.This}.Instance()
		if self == nil || self.Class() != c.Class {
			panic(r.vm.NewTypeError("%s must be called on %s", name, c.Name))
		}
		value, err := method(self, Args{call.Arguments})
		return r.result(name, value, err)
	})
}

func (o *hostInstance) Get(key string) goja.Value {
	c := o.class
	if bound, ok := c.methods[key]; ok {
		return bound
	}
	if field, ok := c.Fields[key]; ok {
		value, err := field(o.value, Args{})
		return c.runtime.result(key, value, err)
	}
	if method, ok := c.Methods[key]; ok {
		c.methods[key] = c.bind(key, method)
	}
	return c.methods[key]
}

func (o *hostInstance) Keys() []string              { return slices.Sorted(maps.Keys(o.class.Fields)) }
func (o *hostInstance) Has(key string) bool         { return o.class.Fields[key] != nil }
func (o *hostInstance) Set(string, goja.Value) bool { return o.class.runtime.refuseWrite() }
func (o *hostInstance) Delete(string) bool          { return o.class.runtime.refuseWrite() }
