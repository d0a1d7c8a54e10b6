package scripting

import (
	_ "embed"
	"maps"
	"slices"
	"sync"

	"github.com/dop251/goja"
)

//go:embed literal.js
var literalSource string

var literalProgram = sync.OnceValue(func() *goja.Program { return goja.MustCompile("literal.js", literalSource, true) })

// Literals hold the properties of an object, each as JavaScript that makes its value.
type Literals map[string]string

// A Lasting is an object that a script may change, and that outlasts its runtime.
type Lasting struct {
	// Name is what errors call it.
	Name   string
	Before Literals
	object *goja.Object
}

// Show returns the object for a [Lazy] value to give. It is made on the first call.
func (l *Lasting) Show(r *Runtime) (any, error) {
	if l.object != nil {
		return l.object, nil
	}
	l.object = r.vm.NewObject()
	for _, key := range slices.Sorted(maps.Keys(l.Before)) {
		value, err := r.vm.RunString("(" + l.Before[key] + ")")
		if err != nil {
			return nil, err
		}
		if err := l.object.DefineDataProperty(key, value, goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_TRUE); err != nil {
			return nil, err
		}
	}
	return l.object, nil
}

// Changes lists the properties that the script has changed, with "" for those that it deleted.
func (l *Lasting) Changes(r *Runtime) (Literals, error) {
	if l.object == nil {
		return nil, nil
	}
	changes := Literals{}
	for key := range l.Before {
		changes[key] = ""
	}
	return changes, r.guard(new(""), func() error {
		function, err := r.vm.RunProgram(literalProgram())
		if err != nil {
			return err
		}
		literal, _ := goja.AssertFunction(function)
		for _, key := range l.object.Keys() {
			text, err := literal(goja.Undefined(), l.object.Get(key), r.vm.ToValue(l.Name+"."+key))
			if err != nil {
				return err
			}
			changes[key] = text.String()
			if changes[key] == l.Before[key] {
				delete(changes, key)
			}
		}
		return nil
	})
}

// With returns the literals after some changes.
func (l Literals) With(changes Literals) Literals {
	changed := Literals{}
	maps.Copy(changed, l)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_, literal string) bool { return literal == "" })
	return changed
}
