package settings

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// A Binder sets the fields of structs from tables.
type Binder struct {
	Faults *tree.Faults
	// Owner is the stage whose keys are bound, or "" for the top of a recipe.
	Owner string
	// Others are keys that the table may have besides the struct's. They are left alone.
	Others []string
	// Partial lets required keys be absent.
	Partial bool
	// Trusted skips bounds and choices, for values that have been checked before.
	Trusted bool
}

// Bind sets the struct that into points to, and reports whether it found no fault.
func (b Binder) Bind(table *tree.Value, into any) bool {
	before := b.Faults.Count()
	b.fields(table, reflect.ValueOf(into).Elem(), "", b.Others)
	return b.Faults.Count() == before
}

func (b Binder) fail(at tree.Pos, format string, args ...any) {
	if b.Owner != "" {
		b.Faults.Add(at, "%s: %s", b.Owner, fmt.Sprintf(format, args...))
	} else {
		b.Faults.Add(at, format, args...)
	}
}

func (b Binder) fields(table *tree.Value, into reflect.Value, prefix string, others []string) {
	keys, used := KeysOf(into), 0
	for _, key := range keys {
		value, field := table.Table[key.Name], into.FieldByIndex(key.Index)
		switch {
		case value != nil:
			used++
			b.value(value, field, key, prefix+key.Name)
		case key.Required && !b.Partial && prefix == "":
			b.fail(table.Pos, "the key %s is missing; add it to the stage, or pass --set %s.%[1]s=…", key.Name, b.Owner)
		case key.Required && !b.Partial:
			b.fail(table.Pos, "the key %s is missing", prefix+key.Name)
		}
	}
	if used == len(table.Table) {
		return
	}
	for name, value := range table.Table {
		if !slices.Contains(others, name) && !slices.ContainsFunc(keys, func(key Key) bool { return key.Name == name }) {
			b.fail(value.Pos, "unknown key %q%s", prefix+name, SuggestKey(prefix+name, append(Names(into.Type()), others...)))
		}
	}
}

// SuggestKey is tree.Suggest for the last part of a dotted key.
func SuggestKey(key string, known []string) string {
	if key == "seed" || key == "seeds" && slices.Contains(known, "stream") {
		return "; seed stands at the top of the recipe, and replicates = N repeats a stage with N different ones"
	}
	return tree.Suggest(key[strings.LastIndexByte(key, '.')+1:], known)
}

func (b Binder) value(v *tree.Value, into reflect.Value, key Key, name string) {
	if into.Kind() == reflect.Pointer {
		fresh := reflect.New(into.Type().Elem())
		b.item(v, fresh.Elem(), key, name)
		into.Set(fresh)
	} else if ReadsItself(into.Type()) {
		b.custom(v, into, name)
	} else if !b.scalar(v, into, key, name) && !b.collection(v, into, key, name) {
		wanted := Words(into.Type())
		if into.Kind() != reflect.Bool {
			wanted = "a " + wanted
		}
		b.fail(v.Pos, "%s must be %s, not %v%s", name, wanted, v, advice(v, into.Type(), name))
	}
}

func advice(v *tree.Value, wanted reflect.Type, name string) string {
	text, isText := v.Scalar.(string)
	_, err := strconv.ParseFloat(text, 64)
	switch kind := wanted.Kind(); {
	case kind == reflect.Slice && strings.Contains(text, " "):
		return `; put each word in quotes and all in brackets, as in ["a", "b"]`
	case kind == reflect.Slice && v.Table == nil:
		return "; put it in [brackets]"
	case kind == reflect.String && v.Scalar != nil:
		return "; put it in quotes"
	case v.Pos.IsFlag() && strings.Contains(v.Raw, ",") && kind != reflect.Map && kind != reflect.Struct:
		return fmt.Sprintf("; to try each value, write --set STAGE.sweep.%s=%s", name, v.Raw)
	case v.List != nil && kind != reflect.Map && kind != reflect.Struct && !strings.Contains(name, "."):
		return fmt.Sprintf("; to try each value, write sweep = { %s = […] }", name)
	case isText && kind != reflect.String && (err == nil || text == "true" || text == "false"):
		return "; leave out the quotes"
	}
	return ""
}

// scalar binds a value of the right type, and reports whether it was one.
func (b Binder) scalar(v *tree.Value, into reflect.Value, key Key, name string) bool {
	switch {
	case into.Kind() == reflect.Bool:
		truth, ok := v.Scalar.(bool)
		into.SetBool(truth)
		return ok
	case into.Kind() == reflect.String:
		text, ok := v.Text()
		if ok && key.Enum != nil && !b.Trusted && text != into.String() && !slices.Contains(key.Enum, text) {
			b.fail(v.Pos, "%s cannot be %.60q%s", name, text, tree.Suggest(text, key.Enum))
		}
		into.SetString(text)
		return ok
	case into.CanFloat():
		x, ok := v.Number()
		if ok && (math.IsNaN(x) || math.IsInf(x, 0)) {
			b.fail(v.Pos, "%s must be a finite number, not %v", name, x)
		} else if ok && x != into.Float() {
			b.bound(v, x, key, name)
		}
		into.SetFloat(x)
		return ok
	case into.CanInt():
		n, ok := v.Whole()
		if ok = ok && !into.OverflowInt(n); ok && n != into.Int() {
			b.bound(v, float64(n), key, name)
		}
		into.SetInt(n)
		return ok
	case into.CanUint():
		n, ok := v.Whole()
		if ok && (n < 0 || into.OverflowUint(uint64(n))) {
			b.fail(v.Pos, "%s cannot be %d", name, n)
		} else if ok && uint64(n) != into.Uint() {
			b.bound(v, float64(n), key, name)
		}
		into.SetUint(uint64(n))
		return ok
	}
	return false
}

func (b Binder) bound(v *tree.Value, x float64, key Key, name string) {
	if !b.Trusted && !key.Allows(x) {
		b.fail(v.Pos, "%s must be %s, not %v", name, key.Range(), v)
	}
}

// collection binds a list or a table of the right type, and reports whether it was one.
func (b Binder) collection(v *tree.Value, into reflect.Value, key Key, name string) bool {
	switch kind := into.Kind(); {
	case kind == reflect.Slice:
		items, ok := v.Items()
		if into.SetZero(); len(items) > 0 {
			into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		}
		for i, item := range items {
			b.item(item, into.Index(i), key, name+"."+strconv.Itoa(i+1))
		}
		return ok
	case v.Table == nil:
		return false
	case kind == reflect.Map:
		if into.SetZero(); len(v.Table) > 0 {
			into.Set(reflect.MakeMap(into.Type()))
		}
		for member, value := range v.Table {
			item := reflect.New(into.Type().Elem()).Elem()
			b.item(value, item, key, name+"."+member)
			into.SetMapIndex(reflect.ValueOf(member).Convert(into.Type().Key()), item)
		}
		return true
	case kind == reflect.Struct:
		b.fields(v, into, name+".", nil)
		return true
	}
	return false
}

// item binds a member of a collection, or what a pointer points to. That has no default, so its zero gets no licence.
func (b Binder) item(v *tree.Value, into reflect.Value, key Key, name string) {
	b.value(v, into, key, name)
	if x, ok := v.Number(); ok && x == 0 && into.Kind() != reflect.String {
		b.bound(v, x, key, name)
	} else if v.Scalar == "" && key.Enum != nil && !b.Trusted {
		b.fail(v.Pos, "%s cannot be empty%s", name, tree.Suggest("", key.Enum))
	}
}

// custom binds a type that reads itself. From a flag, it is offered a list and then plain text too.
func (b Binder) custom(v *tree.Value, into reflect.Value, name string) {
	offers := []*tree.Value{v}
	if v.Raw != "" {
		items, _ := v.Items()
		if offers = append(offers, tree.NewList(v.Pos, items...), &tree.Value{Scalar: v.Raw}); len(items) > 1 {
			offers[0], offers[1] = offers[1], offers[0]
		}
	}
	var first error
	for _, offer := range offers {
		data, err := offer.JSON()
		if err != nil {
			b.fail(v.Pos, "%s may hold only finite numbers", name)
			return
		}
		into.SetZero()
		if err = into.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(data); err == nil {
			return
		} else if first == nil {
			first = err
		}
	}
	b.fail(v.Pos, "%s: %v", name, first)
}
