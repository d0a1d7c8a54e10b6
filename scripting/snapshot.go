package scripting

import (
	"fmt"
	"strconv"

	"github.com/dop251/goja"
)

// A Snapshot is a copy of some of a script's objects, with all that they hold, for a checkpoint.
// Objects that were one are one again when it is restored.
type Snapshot struct {
	// Objects begins with those that were asked for.
	Objects   []ObjectCopy
	Instances []Instance
}

// An ObjectCopy is a plain object or an array. It suits encoding/gob.
type ObjectCopy struct {
	IsArray bool
	Length  int
	Keys    []string
	Values  []ValueCopy
}

// A ValueCopy is one value of an ObjectCopy.
type ValueCopy struct {
	Sort  ValueSort
	Text  string // of a text, and of a number, so that −0 and NaN stay what they are
	Index int    // of an object or an instance
}

// A ValueSort says what a ValueCopy is.
type ValueSort int

const (
	undefinedSort ValueSort = iota
	nullSort
	falseSort
	trueSort
	numberSort
	textSort
	objectSort
	instanceSort
)

// Snapshot copies plain objects. It fails if they hold anything but numbers, texts,
// true, false, null, undefined, instances, and arrays and plain objects of those.
func (h *Hook) Snapshot(roots []Value) (s Snapshot, err error) {
	r := h.runtime
	c := copier{places: map[*goja.Object]int{}, plain: r.vm.NewObject().Prototype()}
	err = r.guard(&h.name, func() error {
		for _, root := range roots {
			c.place(root.js.(*goja.Object))
		}
		for i := 0; i < len(c.queue); i++ {
			if err := c.copyObject(c.queue[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return c.Snapshot, err
}

type copier struct {
	Snapshot
	plain  *goja.Object // the prototype of plain objects
	places map[*goja.Object]int
	queue  []*goja.Object
}

func (c *copier) place(object *goja.Object) int {
	if _, seen := c.places[object]; !seen {
		c.places[object] = len(c.queue)
		c.queue = append(c.queue, object)
	}
	return c.places[object]
}

func (c *copier) copyObject(object *goja.Object) error {
	made := ObjectCopy{IsArray: object.ClassName() == "Array", Keys: object.Keys()}
	made.Length, _ = Value{object}.Len()
	for _, key := range made.Keys {
		value, ok := c.copyValue(Value{object.Get(key)})
		if !ok {
			return fmt.Errorf("%s is %v, which cannot be saved", key, Value{object.Get(key)})
		}
		made.Values = append(made.Values, value)
	}
	c.Objects = append(c.Objects, made)
	return nil
}

func (c *copier) copyValue(v Value) (made ValueCopy, ok bool) {
	if instance := v.Instance(); instance != nil {
		c.Instances = append(c.Instances, instance)
		return ValueCopy{Sort: instanceSort, Index: len(c.Instances) - 1}, true
	}
	if object, isObject := v.js.(*goja.Object); isObject {
		isPlain := object.ClassName() == "Array" || object.Prototype() == c.plain
		return ValueCopy{Sort: objectSort, Index: c.place(object)}, isPlain
	}
	if number, isNumber := v.Number(); isNumber {
		return ValueCopy{Sort: numberSort, Text: strconv.FormatFloat(number, 'g', -1, 64)}, true
	}
	if text, isText := v.Text(); isText {
		return ValueCopy{Sort: textSort, Text: text}, true
	}
	truth, isBool := v.Bool()
	switch {
	case truth:
		made.Sort = trueSort
	case isBool:
		made.Sort = falseSort
	case goja.IsNull(v.js):
		made.Sort = nullSort
	}
	return made, isBool || v.Absent()
}

// Restore makes the objects of a snapshot, in its order.
func (h *Hook) Restore(s Snapshot) []Value {
	r := h.runtime
	objects := make([]Value, len(s.Objects))
	for i, saved := range s.Objects {
		object := r.vm.NewObject()
		if saved.IsArray {
			object = r.vm.NewArray()
			object.Set("length", saved.Length)
		}
		objects[i] = Value{object}
	}
	for i, saved := range s.Objects {
		for k, value := range saved.Values {
			objects[i].js.(*goja.Object).Set(saved.Keys[k], r.restoreValue(value, objects, s.Instances))
		}
	}
	return objects
}

func (r *Runtime) restoreValue(v ValueCopy, objects []Value, instances []Instance) goja.Value {
	switch v.Sort {
	case nullSort:
		return goja.Null()
	case falseSort, trueSort:
		return r.vm.ToValue(v.Sort == trueSort)
	case numberSort:
		number, _ := strconv.ParseFloat(v.Text, 64)
		return r.vm.ToValue(number)
	case textSort:
		return r.vm.ToValue(v.Text)
	case objectSort:
		return objects[v.Index].js
	case instanceSort:
		return r.instance(instances[v.Index])
	}
	return goja.Undefined()
}
