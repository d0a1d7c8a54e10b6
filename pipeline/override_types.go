package pipeline

import (
	"maps"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// No struct says what type one of `args` has, so a value from --set takes the type that the recipe gives it.

// recipeValues lists the values that a stage or a loop gives one of `args`: as a key, on an axis, or in a sweep's tables.
// It is empty for other keys, whose types their kind knows.
func recipeValues(keys *tree.Value, key string) (values []*tree.Value) {
	if !strings.Contains("."+key+".", ".args.") {
		return nil
	}
	values = append(values, keys.Get(key), keys.Child("stages").Get(key))
	lists := sweepLists(keys.Child("sweep"))
	for _, axis := range slices.Sorted(maps.Keys(lists)) {
		for _, item := range lists[axis].list.List {
			if axis == key {
				values = append(values, item)
			} else {
				values = append(values, item.Get(key), item.Child(key))
			}
		}
	}
	return slices.DeleteFunc(values, func(value *tree.Value) bool { return value == nil })
}

// likeSweep is like for the values of an axis, or for a table of axes.
func (p *planner) likeSweep(keys *tree.Value, axis string, value *tree.Value) *tree.Value {
	if value.Table != nil {
		typed := tree.NewTable(value.Pos)
		for _, key := range value.Keys() {
			typed.Table[key] = p.likeSweep(keys, strings.TrimPrefix(axis+"."+key, "."), value.Table[key])
		}
		return typed
	}
	if old := recipeValues(keys, axis); len(old) > 0 {
		return p.like([]*tree.Value{tree.NewList(value.Pos, old...)}, value)
	}
	return value
}

// like gives a flag's value, and all within it, the type that the values it replaces share, if they do.
func (p *planner) like(old []*tree.Value, value *tree.Value) *tree.Value {
	text, isText := value.Scalar.(string)
	bare := isText && text == value.Raw
	shared := tree.SharedType(old)
	switch {
	case shared == tree.ListType || bare && strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]"):
		items, isList := value.Items()
		if !isList {
			return value
		}
		var oldItems []*tree.Value
		for _, list := range old {
			oldItems = append(oldItems, list.List...)
		}
		typed := tree.NewList(value.Pos)
		for _, item := range items {
			typed.List = append(typed.List, p.like(oldItems, item))
		}
		return typed
	case shared == tree.TableType && value.Table != nil:
		typed := tree.NewTable(value.Pos)
		for _, key := range value.Keys() {
			var members []*tree.Value
			for _, table := range old {
				if member := table.Table[key]; member != nil {
					members = append(members, member)
				}
			}
			typed.Table[key] = p.like(members, value.Table[key])
		}
		return typed
	case shared == tree.NoType:
	case shared == tree.TextType:
		if text, ok := value.Text(); ok && value.Scalar != nil {
			return &tree.Value{Scalar: text, Pos: value.Pos, Raw: value.Raw}
		}
		if _, isNumber := value.Number(); isNumber { // within a table, its spelling is lost
			p.faults.Add(value.Pos, "the recipe has the text %v there, and this is a number; give it TOML's quotes", old[0])
		}
	case bare:
		p.faults.Add(value.Pos, "the recipe has %v there, and this is a text; if you mean one, give it TOML's quotes", old[0])
	case shared == tree.FloatType:
		if x, ok := value.Number(); ok {
			return &tree.Value{Scalar: x, Pos: value.Pos, Raw: value.Raw}
		}
	case shared == tree.IntegerType:
		if n, ok := value.Whole(); ok {
			return &tree.Value{Scalar: n, Pos: value.Pos, Raw: value.Raw}
		}
	}
	return value
}
