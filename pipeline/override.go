package pipeline

import (
	"maps"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// override applies one STAGE.KEY=VALUE to a recipe.
func (p *planner) override(root *tree.Value, text string) *tree.Value {
	at := tree.FlagPos("--set " + text)
	key, raw, hasValue := strings.Cut(text, "=")
	path, value := strings.Split(strings.TrimSpace(key), "."), tree.ParseFlag(raw, at)
	places := stagePaths(root)
	place := places[path[0]]
	switch {
	case !hasValue || slices.Contains(path, ""):
		p.faults.Add(at, "write it as STAGE.KEY=VALUE")
		return root
	case len(path) == 1 && place != nil && path[0] != "model":
		p.faults.Add(at, "name a key of the stage too, as in %s.KEY=VALUE", path[0])
		return root
	case len(path) == 1 || place == nil && slices.Contains([]string{"slurm", "stages", "loops"}, path[0]):
		return root.With(path, value)
	case place == nil:
		p.faults.Add(at, "unknown stage %q%s", path[0], Suggest(path[0], slices.Sorted(maps.Keys(places))))
		return root
	}
	keys, path := root.Get(strings.Join(place, ".")), path[1:]
	if len(place) > 2 { // inside a loop, which may sweep the key
		loop, swept := narrowSweep(root.Child("loops").Child(place[1]), key, value)
		if swept {
			return root.With(place[:2], loop)
		}
	}
	keys, swept := narrowSweep(keys, strings.Join(path, "."), value)
	switch {
	case swept:
	case places[path[0]] != nil && place[0] == "loops" && len(path) > 1 && path[0] != "sweep":
		return root.With(slices.Concat(places[path[0]], path[1:]), value)
	case path[0] == "sweep" && len(path) > 1:
		axis := strings.Join(path[1:], ".")
		if old := sweepLists(keys.Child("sweep"))[axis]; old.list != nil {
			path = append([]string{"sweep"}, old.path...)
		}
		keys = keys.With(path, value)
	case path[0] == "kind":
		keys = p.withKind(keys, value)
	default:
		keys = assign(keys, path, value)
	}
	return root.With(place, keys)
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

// narrowSweep cuts an axis down to the labels that value names, or else to value itself. The axis stays,
// so that the nodes which remain keep their keys. It reports whether there is such an axis.
func narrowSweep(keys *tree.Value, axis string, value *tree.Value) (*tree.Value, bool) {
	swept := sweepLists(keys.Child("sweep"))[axis]
	if swept.list == nil {
		return keys, false
	}
	find := func(wanted *tree.Value) *tree.Value {
		for _, item := range swept.list.List {
			if names(wanted, labelOf(item)) {
				return item
			}
		}
		return nil
	}
	kept := []*tree.Value{find(value)}
	if items, _ := value.Items(); kept[0] == nil && value.List == nil && !isListValued(swept.list) {
		kept = nil
		for _, item := range items {
			if found := find(item); found != nil {
				item = found
			}
			kept = append(kept, item)
		}
	}
	if len(kept) == 0 || kept[0] == nil {
		kept = []*tree.Value{value}
	}
	return keys.With(append([]string{"sweep"}, swept.path...), tree.NewList(swept.list.Pos, kept...)), true
}

func isListValued(list *tree.Value) bool {
	return slices.ContainsFunc(list.List, func(item *tree.Value) bool { return item.List != nil })
}
