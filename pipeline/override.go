package pipeline

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/settings"
	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// override applies one STAGE.KEY=VALUE to a recipe.
func (p *planner) override(root *tree.Value, text string) *tree.Value {
	at := tree.FlagPos("--set " + text)
	key, raw, hasValue := strings.Cut(text, "=")
	places, value := stagePaths(root), tree.ParseFlag(raw, at)
	path := shorten(strings.Split(strings.TrimSpace(key), "."), places)
	place, atTop := places[path[0]], slices.Contains(settings.Names(reflect.TypeFor[recipeKeys]()), path[0])
	switch {
	case !hasValue || slices.Contains(path, ""):
		p.faults.Add(at, "write it as STAGE.KEY=VALUE")
	case path[0] == includeKey && place == nil:
		p.faults.Add(at, "include can be set only in the recipe")
	case atTop && (len(path) == 1 || place == nil):
		return root.With(path, value)
	case len(path) == 1 && place != nil:
		p.faults.Add(at, "name a key of the stage too, as in %s.KEY=VALUE", path[0])
	case len(path) == 1:
		p.faults.Add(at, "name the stage too, as in STAGE.%s; the stages are %s", text, strings.Join(slices.Sorted(maps.Keys(places)), ", "))
	case place == nil:
		p.faults.Add(at, "unknown stage %q%s", path[0], Suggest(path[0], slices.Sorted(maps.Keys(places))))
	default:
		if len(place) > 2 { // inside a loop, which may sweep the key
			if loop, swept := p.narrowSweep(root.Child("loops").Child(place[1]), strings.Join(path, "."), value); swept {
				return root.With(place[:2], loop)
			}
		}
		return root.With(place, p.overrideKey(root.Get(strings.Join(place, ".")), path[1:], value))
	}
	return root
}

// shorten drops what a key says of where its stage lies, as in loops.search.stages.grow.criterion or search.grow.criterion.
func shorten(path []string, places map[string][]string) []string {
	for n := min(len(path)-2, 3); n > 0; n-- {
		place := places[path[n]]
		isLoop := len(place) == 4 && path[0] == place[1] && (n == 1 || n == 2 && path[1] == "stages")
		if isLoop || len(place) == n+1 && slices.Equal(place, path[:n+1]) {
			return path[n:]
		}
	}
	return path
}

// overrideKey sets a key of one stage or loop.
func (p *planner) overrideKey(keys *tree.Value, path []string, value *tree.Value) *tree.Value {
	dotted := strings.Join(path, ".")
	if narrowed, swept := p.narrowSweep(keys, dotted, value); swept {
		return narrowed
	}
	switch path[0] {
	case "sweep":
		axis := strings.Join(path[1:], ".")
		if old := sweepLists(keys.Child("sweep"))[axis]; old.list != nil {
			path = append([]string{"sweep"}, old.path...)
		}
		value = p.likeSweep(keys, axis, value)
	case "kind":
		return p.withKind(keys, value)
	case "args":
		value = p.like(recipeValues(keys, dotted), value)
	}
	return assign(keys, path, value)
}

// stagePaths finds where each stage and loop lies in a recipe that has not been checked yet.
func stagePaths(root *tree.Value) map[string][]string {
	places := map[string][]string{}
	add := func(table *tree.Value, path ...string) {
		for _, name := range table.Keys() {
			if table.Table[name].Table != nil && !strings.Contains(strings.Join(path, "")+name, ".") {
				places[name] = append(slices.Clone(path), name)
			}
		}
	}
	add(root.Child("stages"), "stages")
	add(root.Child("loops"), "loops")
	for _, name := range root.Child("loops").Keys() {
		add(root.Child("loops").Child(name).Child("stages"), "loops", name, "stages")
	}
	return places
}

// assign sets a key of a stage. A script of either form takes the place of the other.
func assign(keys *tree.Value, path []string, value *tree.Value) *tree.Value {
	if path[0] == "js" || path[0] == "script" {
		keys = keys.Without("js", "script")
	}
	return keys.With(path, value)
}

// withKind changes a stage's kind, and drops the recipe's keys that only the old kind has.
func (p *planner) withKind(keys, value *tree.Value) *tree.Value {
	name, _ := value.Text()
	if kind := p.kinds.Kind(name); kind != nil {
		known := slices.Concat(kind.keyNames(), commonKeys)
		keys = keys.Without(slices.DeleteFunc(keys.Keys(), func(key string) bool {
			return slices.Contains(known, key) || keys.Table[key].Pos.IsFlag()
		})...)
	}
	return keys.With([]string{"kind"}, value)
}

// narrowSweep cuts an axis down to the values that a flag gives, each of which may name a label. The axis
// stays, so that the nodes which remain keep their keys. It reports whether there is such an axis.
func (p *planner) narrowSweep(keys *tree.Value, axis string, value *tree.Value) (*tree.Value, bool) {
	swept := sweepLists(keys.Child("sweep"))[axis]
	if swept.list == nil || len(swept.list.List) == 0 {
		return keys, false
	}
	old := swept.list.List
	find := func(wanted *tree.Value) int {
		return slices.IndexFunc(old, func(item *tree.Value) bool { return names(wanted, labelOf(item)) })
	}
	values, _ := value.Items()
	if len(values) == 0 || find(value) >= 0 || old[0].List != nil && values[0].List == nil {
		values = []*tree.Value{value}
	}
	types := recipeValues(keys, axis)
	if old[0].List != nil {
		types = old
	}
	kept := tree.NewList(swept.list.Pos, values...)
	for i, item := range values {
		if at := find(item); at >= 0 {
			kept.List[i] = old[at]
		} else if old[0].Table == nil {
			kept.List[i] = p.like(types, item)
		}
	}
	return keys.With(append([]string{"sweep"}, swept.path...), kept), true
}
