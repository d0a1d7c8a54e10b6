package scripting

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/dop251/goja"
)

// A Value is something that a script returned. It is valid only inside the function that Hook.Call gives it to.
type Value struct{ js goja.Value }

// Absent reports whether the value is undefined or null.
func (v Value) Absent() bool { return v.js == nil || goja.IsUndefined(v.js) || goja.IsNull(v.js) }

// IsNull reports whether the value is null itself.
func (v Value) IsNull() bool { return goja.IsNull(v.js) }

// Number returns the value if it is a number. Nothing is converted: "1" and undefined are not.
func (v Value) Number() (float64, bool) {
	if v.js == nil || !goja.IsNumber(v.js) {
		return 0, false
	}
	return v.js.ToFloat(), true
}

// Bool returns the value if it is true or false.
func (v Value) Bool() (truth, ok bool) {
	_, isObject := v.js.(*goja.Object)
	if v.js == nil || isObject || v.js.ExportType() != reflect.TypeFor[bool]() {
		return false, false
	}
	return v.js.ToBoolean(), true
}

// Text returns the value if it is a string.
func (v Value) Text() (string, bool) {
	if v.js == nil || !goja.IsString(v.js) {
		return "", false
	}
	return v.js.String(), true
}

// Len returns the length of the value if it is an array, typed or not.
func (v Value) Len() (int, bool) {
	object, ok := v.js.(*goja.Object)
	if !ok || !v.isIterable() || (Value{object.Get("length")}).Absent() {
		return 0, false
	}
	return int(object.Get("length").ToInteger()), true
}

// Index returns an item of an array.
func (v Value) Index(i int) Value { return v.Get(strconv.Itoa(i)) }

// Keys returns the keys of the value, in the script's order, if it is a plain object.
func (v Value) Keys() ([]string, bool) {
	object, ok := v.js.(*goja.Object)
	if !ok || object.ClassName() != "Object" || v.isPromise() || v.isIterable() || v.Instance() != nil {
		return nil, false
	}
	return object.Keys(), true
}

// Get returns a property of an object.
func (v Value) Get(key string) Value { return Value{v.js.(*goja.Object).Get(key)} }

// Own is Get for a key that came from elsewhere: what every object inherits, such as "constructor", is absent.
func (v Value) Own(key string) Value {
	value := v.Get(key)
	if _, isObject := value.js.(*goja.Object); isObject {
		if keys, _ := v.Keys(); !slices.Contains(keys, key) {
			return Value{}
		}
	}
	return value
}

// Origin returns the Origin of the Record that the value is, if the script got it from the host, and else nil.
func (v Value) Origin() any {
	if object, ok := v.js.(*goja.Object); ok && object.ExportType() == reflect.TypeFor[*hostObject]() {
		record, _ := object.Export().(*hostObject).record()
		return record.Origin
	}
	return nil
}

func (v Value) isIterable() bool {
	object, ok := v.js.(*goja.Object)
	return ok && (object.ClassName() == "Array" || object.GetSymbol(goja.SymIterator) != nil)
}

func (v Value) isPromise() bool { return v.js.ExportType() == reflect.TypeFor[*goja.Promise]() }

// String describes the value for an error.
func (v Value) String() string {
	object, isObject := v.js.(*goja.Object)
	switch text, isText := v.Text(); {
	case v.js == nil:
		return "undefined"
	case isText:
		return fmt.Sprintf("the text %.40q", text)
	case !isObject:
		return v.js.String()
	case v.Instance() != nil:
		return v.Instance().Class().Name
	case v.isPromise():
		return "a promise (a hook cannot be async)"
	case object.ClassName() == "Array":
		return "an array"
	case v.isIterable():
		return "a Map, a Set or another iterable"
	case object.ClassName() == "Function":
		return "a function"
	}
	return "an object"
}

// Unlike returns the error for a returned value that is not the wanted one.
func (v Value) Unlike(wanted string) error {
	if v.js == nil || goja.IsUndefined(v.js) {
		return fmt.Errorf("returned undefined (is a `return` missing?), and must return %s", wanted)
	}
	return fmt.Errorf("returned %s, and must return %s", v, wanted)
}
