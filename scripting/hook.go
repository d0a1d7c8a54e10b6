package scripting

import (
	"fmt"
	"math"
	"reflect"

	"github.com/dop251/goja"
)

// A Hook is an exported function. It takes one object, with the fields of a Go struct under
// their json names, the runtime's shared fields, and `value`, which is what the caller would use
// without the hook. A nil Hook gives that value back, so callers need no special case.
//
// The script sees the struct read-only and may keep it, so pass it by value and leave its slices alone afterwards.
type Hook struct {
	runtime *Runtime
	name    string
	call    goja.Callable
}

// A Range is the finite numbers that a hook may return.
type Range struct {
	Min, Max float64
	// Words describe the range in an error, as in "a rate of 0 or more".
	Words string
}

// Ranges that most hooks need.
var (
	Finite      = Range{-math.MaxFloat64, math.MaxFloat64, "a finite number"}
	NonNegative = Range{0, math.MaxFloat64, "a finite number, 0 or more"}
	Positive    = Range{math.SmallestNonzeroFloat64, math.MaxFloat64, "a finite number above 0"}
	Probability = Range{0, 1, "a number from 0 to 1"}
)

// Call calls the hook and hands what it returned to read, whose error gets the hook's place.
func (h *Hook) Call(arg, value any, read func(Value) error) error {
	return h.invoke(h.runtime.argument(arg, value), read)
}

func (h *Hook) invoke(arg *argument, read func(Value) error) error {
	return h.runtime.guard(&h.name, func() error {
		returned, err := h.call(goja.Undefined(), h.runtime.vm.NewDynamicObject(arg))
		if err != nil {
			return err
		}
		return read(Value{returned})
	})
}

// Number calls a hook that must return a number in a range.
func (h *Hook) Number(arg any, value float64, allowed Range) (float64, error) {
	if h == nil {
		return value, nil
	}
	var number float64
	err := h.Call(arg, value, func(returned Value) error {
		var ok bool
		if number, ok = returned.Number(); !ok || !(allowed.Min <= number && number <= allowed.Max) {
			return returned.Unlike(allowed.Words)
		}
		return nil
	})
	return number, err
}

// Bool calls a hook that must return true or false.
func (h *Hook) Bool(arg any, value bool) (bool, error) {
	if h == nil {
		return value, nil
	}
	var truth bool
	err := h.Call(arg, value, func(returned Value) error {
		var ok bool
		if truth, ok = returned.Bool(); !ok {
			return returned.Unlike("true or false")
		}
		return nil
	})
	return truth, err
}

// Pick calls a hook that must return one of the structs in the slice that arg has under the json
// name list, or null. It returns the index, or -1 for null. Value is the default's index, or -1.
func (h *Hook) Pick(arg any, list string, value int) (int, error) {
	if h == nil {
		return value, nil
	}
	call := h.runtime.argument(arg, nil)
	items, choices := call.own.field(list), []goja.Value{}
	for i := range items.Len() {
		choices = append(choices, h.runtime.convert(items.Index(i)))
	}
	call.own.keep(list, h.runtime.array(choices))
	if value >= 0 {
		call.value = reflect.ValueOf(choices[value])
	}
	picked := -1
	err := h.invoke(call, func(returned Value) error {
		for i, choice := range choices {
			if choice == returned.js {
				picked = i
				return nil
			}
		}
		if goja.IsNull(returned.js) {
			return nil
		}
		return returned.Unlike(fmt.Sprintf("one of `%s` itself (no copy), or null, as in %[1]s.find(…) ?? null", list))
	})
	return picked, err
}
