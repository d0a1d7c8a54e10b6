package scripting

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/dop251/goja"
)

// This file shows Go values to scripts: read-only, with keys in a fixed order, and converted only when read.

// Lazy is a value that is loaded when a script first reads it.
type Lazy func() (any, error)

// A List is an array whose items are made when a script reads them.
type List struct {
	Len  int
	Item func(i int) any
}

// A Record is an object with the given keys, in that order.
type Record struct {
	Keys  []string
	Value func(key int) any
	// Places, if it is not nil, finds keys faster than a search of Keys.
	Places map[string]int
	// Origin is what the record shows, for a host that gets it back: see [Value.Origin].
	Origin any
}

// With returns the record with one more key.
func (r Record) With(key string, value any) Record {
	return Record{Keys: append(slices.Clip(r.Keys), key), Origin: r.Origin, Value: func(i int) any {
		if i == len(r.Keys) {
			return value
		}
		return r.Value(i)
	}}
}

// A Func is a function of one argument that a script can call. Its error is thrown there.
type Func func(arg Value) (any, error)

// A Field is a field of a struct as scripts see it.
type Field struct {
	Name string
	reflect.StructField
}

var fieldsByType sync.Map

// Fields lists the fields that scripts see of a struct: those with a json name.
func Fields(t reflect.Type) []Field {
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]Field)
	}
	var fields []Field
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields = append(fields, Field{name, field})
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}

func (r *Runtime) convert(v reflect.Value) goja.Value {
	switch {
	case !v.IsValid():
		return goja.Null()
	case v.CanFloat() && math.IsNaN(v.Float()): // a missing number
		return goja.Null()
	case v.CanFloat():
		return r.vm.ToValue(v.Float())
	case v.CanInt():
		return r.vm.ToValue(v.Int())
	case v.CanUint():
		return r.vm.ToValue(v.Uint())
	case v.Kind() == reflect.Bool:
		return r.vm.ToValue(v.Bool())
	case v.Kind() == reflect.String:
		return r.vm.ToValue(v.String())
	}
	switch special := v.Interface().(type) {
	case goja.Value:
		return special
	case Value:
		return special.js
	case Instance:
		return r.instance(special)
	case []Instance:
		return r.instances(special)
	case Lazy:
		return r.loaded(special())
	case Func:
		return r.vm.ToValue(func(call goja.FunctionCall) goja.Value { return r.loaded(special(Value{call.Argument(0)})) })
	case json.RawMessage:
		var decoded any
		if len(special) == 0 {
			return goja.Null()
		}
		err := json.Unmarshal(special, &decoded)
		return r.loaded(decoded, err)
	case List:
		return r.list(special.Len, func(i int) reflect.Value { return reflect.ValueOf(special.Item(i)) })
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return r.convert(v.Elem())
	case reflect.Slice, reflect.Array:
		return r.list(v.Len(), v.Index)
	}
	return r.vm.NewDynamicObject(r.object(v.Interface()))
}

// loaded converts a value, or throws the error in the script.
func (r *Runtime) loaded(value any, err error) goja.Value {
	if err != nil {
		panic(r.vm.NewGoError(err))
	}
	return r.convert(reflect.ValueOf(value))
}

func (r *Runtime) array(items []goja.Value) goja.Value {
	boxed := make([]any, len(items))
	for i, item := range items {
		boxed[i] = item
	}
	return r.vm.NewArray(boxed...)
}

func (r *Runtime) refuseWrite() bool {
	panic(r.vm.NewTypeError("what a hook is given is read-only; change a copy, such as [...list] or {...object}"))
}

// hostObject shows a struct, a map with text keys or a Record.
type hostObject struct {
	runtime *Runtime
	value   reflect.Value
	kept    map[string]goja.Value // so that reading an object twice gives the same one
}

func (r *Runtime) object(value any) *hostObject {
	return &hostObject{runtime: r, value: reflect.Indirect(reflect.ValueOf(value))}
}

func (o *hostObject) record() (Record, bool) { return reflect.TypeAssert[Record](o.value) }

// field returns the invalid Value if there is no such key.
func (o *hostObject) field(key string) reflect.Value {
	if o.value.Kind() == reflect.Map {
		return o.value.MapIndex(reflect.ValueOf(key).Convert(o.value.Type().Key()))
	}
	if record, ok := o.record(); ok {
		i, found := record.Places[key]
		if !found {
			i = slices.Index(record.Keys, key)
		}
		if i >= 0 {
			value := record.Value(i)
			return reflect.ValueOf(&value).Elem()
		}
	}
	for _, field := range Fields(o.value.Type()) {
		if field.Name == key {
			return o.value.FieldByIndex(field.Index)
		}
	}
	return reflect.Value{}
}

func (o *hostObject) keep(key string, value goja.Value) {
	if o.kept == nil {
		o.kept = map[string]goja.Value{}
	}
	o.kept[key] = value
}

func (o *hostObject) Get(key string) goja.Value {
	if value, ok := o.kept[key]; ok {
		return value
	}
	field := o.field(key)
	if !field.IsValid() {
		return nil
	}
	value := o.runtime.convert(field)
	if _, ok := value.(*goja.Object); ok {
		o.keep(key, value)
	}
	return value
}

func (o *hostObject) Keys() (keys []string) {
	if o.value.Kind() == reflect.Map {
		for key := range o.value.Seq() {
			keys = append(keys, key.String())
		}
		slices.Sort(keys)
		return keys
	}
	if record, ok := o.record(); ok {
		return slices.Clone(record.Keys)
	}
	for _, field := range Fields(o.value.Type()) {
		keys = append(keys, field.Name)
	}
	return keys
}

func (o *hostObject) Has(key string) bool         { return o.field(key).IsValid() }
func (o *hostObject) Set(string, goja.Value) bool { return o.runtime.refuseWrite() }
func (o *hostObject) Delete(string) bool          { return o.runtime.refuseWrite() }

// argument is the one object that a hook takes: its own fields, then `value`, then the shared ones.
type argument struct {
	own   hostObject
	value reflect.Value
}

func (r *Runtime) argument(own, value any) *argument {
	return &argument{own: *r.object(own), value: reflect.ValueOf(value)}
}

func (a *argument) Get(key string) goja.Value {
	if key == "value" {
		return a.own.runtime.convert(a.value)
	}
	if value := a.own.Get(key); value != nil {
		return value
	}
	return a.own.runtime.shared.Get(key)
}

func (a *argument) Keys() []string {
	keys := slices.Concat(a.own.Keys(), a.own.runtime.shared.Keys(), []string{"value"})
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (a *argument) Has(key string) bool         { return slices.Contains(a.Keys(), key) }
func (a *argument) Set(string, goja.Value) bool { return a.own.runtime.refuseWrite() }
func (a *argument) Delete(string) bool          { return a.own.runtime.refuseWrite() }

// hostList shows a slice or a List.
type hostList struct {
	runtime *Runtime
	item    func(int) reflect.Value
	kept    []goja.Value
}

func (r *Runtime) list(length int, item func(int) reflect.Value) goja.Value {
	return r.vm.NewDynamicArray(&hostList{runtime: r, item: item, kept: make([]goja.Value, length)})
}

func (l *hostList) Get(i int) goja.Value {
	if i < 0 || i >= len(l.kept) {
		return nil
	}
	if l.kept[i] == nil {
		l.kept[i] = l.runtime.convert(l.item(i))
	}
	return l.kept[i]
}

func (l *hostList) Len() int                 { return len(l.kept) }
func (l *hostList) Set(int, goja.Value) bool { return l.runtime.refuseWrite() }
func (l *hostList) SetLen(int) bool          { return l.runtime.refuseWrite() }
