package pipeline

import (
	"maps"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// This file lays a recipe over one that it includes. Tables are changed key by key, and all else is replaced.

// merge lays one value over another. Change gives the new value of a key that both tables have, or nil to drop it.
func merge(base, over *tree.Value, change func(key string, base, over *tree.Value) *tree.Value) *tree.Value {
	if base.Table == nil || over.Table == nil {
		return over
	}
	merged := base.Without()
	for key, value := range over.Table {
		if old := base.Table[key]; old != nil {
			value = change(key, old, value)
		}
		merged.Table[key] = value
	}
	maps.DeleteFunc(merged.Table, func(_ string, value *tree.Value) bool { return value == nil })
	return merged
}

func mergeDeep(_ string, base, over *tree.Value) *tree.Value { return merge(base, over, mergeDeep) }

func (p *planner) overlay(base, over *tree.Value) *tree.Value { return merge(base, over, p.overlayKey) }

// overlayKey is for a key of a recipe, a stage or a loop.
func (p *planner) overlayKey(key string, base, over *tree.Value) *tree.Value {
	if key == "stages" || key == "loops" {
		return merge(base, over, p.overlayStage)
	}
	return mergeDeep(key, base, over)
}

func (p *planner) overlayStage(_ string, base, over *tree.Value) *tree.Value {
	if over.Scalar == false {
		return nil
	}
	if base.Table == nil || over.Table == nil {
		return over
	}
	if kind := over.Child("kind"); kind != nil && base.Child("kind") != nil && base.Child("kind").Scalar != kind.Scalar {
		base = p.withKind(base, kind)
	}
	if over.Child("js") != nil || over.Child("script") != nil {
		base = base.Without("js", "script")
	}
	if axes := base.Child("sweep"); axes != nil && axes.Table != nil && (over.Child("sweep") == nil || over.Child("sweep").Table != nil) {
		base, over = base.Without("sweep"), overlaySweep(axes, over)
	}
	return p.overlay(base, over)
}

// overlaySweep gives a stage's new keys the axes that it had. A key that is set narrows its axis to that value,
// as with --set, and an empty list ends an axis.
func overlaySweep(axes, over *tree.Value) *tree.Value {
	sweep := tree.NewTable(axes.Pos)
	own := sweepLists(over.Child("sweep"))
	for axis, swept := range sweepLists(axes) {
		sweep.Table[axis] = swept.list
		path := strings.Split(axis, ".")
		if over.Child("stages").Child(path[0]) != nil { // a loop sweeps STAGE.KEY
			path = slices.Insert(path, 0, "stages")
		}
		value := over.Get(strings.Join(path, "."))
		if value == nil || own[axis].list != nil {
			continue
		}
		if i := slices.IndexFunc(swept.list.List, func(item *tree.Value) bool { return names(value, labelOf(item)) }); i >= 0 {
			value = swept.list.List[i]
		}
		sweep.Table[axis] = tree.NewList(swept.list.Pos, value)
		if len(path) == 1 { // the axis may have a name that is no key
			over = over.Without(axis)
		}
	}
	for axis, swept := range own {
		if sweep.Table[axis] != nil && swept.list.List != nil && len(swept.list.List) == 0 {
			delete(sweep.Table, axis)
		} else {
			sweep.Table[axis] = swept.list
		}
	}
	return over.With([]string{"sweep"}, sweep)
}
