package pipeline

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
	"github.com/ngpipe/ngpipe/pipeline/tuning"
)

const (
	// maxRanges is far more than any search could explore.
	maxRanges = 100
	// maxWhole is the last whole number whose neighbours and their halves a float64 holds exactly.
	maxWhole = 1 << 51
)

// rangesIn finds the ranges of a table by their dotted keys, which may be quoted or not.
func (p *planner) rangesIn(s *plannedStage, table *tree.Value, prefix string, found map[string]*tree.Value) {
	for _, name := range table.Keys() {
		switch key, value := prefix+name, table.Table[name]; {
		case len(value.Table) > 0 && !isInterval(value):
			p.rangesIn(s, value, key+".", found)
		case found[key] == nil:
			found[key] = value
		case found[key].Pos.Layer() < value.Pos.Layer(): // --set spells a dotted key without quotes
			found[key] = overlaid(found[key], value)
		case found[key].Pos.Layer() > value.Pos.Layer():
			found[key] = overlaid(value, found[key])
		default:
			p.fail(s, value.Pos, "%s has two ranges", key)
		}
	}
}

// isInterval tells a range's own table from one that holds ranges, of which one may be named min.
func isInterval(table *tree.Value) bool {
	return slices.ContainsFunc([]string{"min", "max", "log"}, func(key string) bool {
		return table.Child(key) != nil && table.Child(key).Scalar != nil
	})
}

// overlaid is a range with the bounds that another gives, or the other if either lists choices.
func overlaid(old, fresh *tree.Value) *tree.Value {
	if old.Table == nil || fresh.Table == nil {
		return fresh
	}
	both := old.Without()
	maps.Copy(both.Table, fresh.Table)
	return both
}

// readRanges sorts the ranges and their choices, so that the order in which they are written changes no trial.
func (p *planner) readRanges(t *tuner) {
	s, table, found := t.owner, t.table.Child("ranges"), map[string]*tree.Value{}
	p.rangesIn(s, table, "", found)
	if len(found) == 0 {
		p.fail(s, table.Pos, "tune.ranges names no key; add one, as in ranges.learning_rate = { min = 0.001, max = 1.0, log = true }")
	}
	if len(found) > maxRanges {
		p.fail(s, table.Pos, "tune has %d ranges, and the limit is %d", len(found), maxRanges)
		return
	}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		value := found[key]
		target, fault := s.assignment(key, value)
		if fault != "" {
			p.fail(s, value.Pos, "tune.ranges: %s", strings.NewReplacer("swept", "tuned", "sweeps", "tunes").Replace(fault))
			continue
		}
		if target.key() == "js" {
			p.fail(s, value.Pos, "a script cannot be tuned; sweep it, which gives each script a search of its own")
		}
		if target.missesItem() {
			p.fail(s, value.Pos, "%s is an item of the list %s, so the stage must set %[2]s to a list that has that item", key, target.path[0])
		}
		if i := slices.IndexFunc(t.space, func(r tuning.Range) bool { return overlaps(r.Key, key) }); i >= 0 {
			p.fail(s, value.Pos, "%s and %s cannot both have a range", t.space[i].Key, key)
		}
		r := p.readRange(s, key, value)
		if !target.isOverridden() {
			t.space, t.targets = append(t.space, r), append(t.targets, target)
		}
	}
}

// missesItem reports whether the key is an item, as in hidden.2, of a list that is not set or is too short.
func (a assignment) missesItem() bool {
	keys, list := a.stage.keys, a.path[0]
	if _, err := strconv.Atoi(strings.Join(a.path[1:], ".")); err != nil || list == "args" || keys.Child("sweep") != nil || a.isOverridden() {
		return false
	}
	return keys.Child(list) == nil || keys.Child(list).List != nil && keys.Child(list).Child(a.path[1]) == nil
}

// isOverridden reports whether --set or an including recipe sets or sweeps the key, which holds over its range.
func (a assignment) isOverridden() bool {
	swept := sweepLists(a.stage.keys.Child("sweep"))[a.key()].list
	settings := []*tree.Value{a.stage.keys.Get(a.key()), swept}
	if whole := a.stage.keys.Child(a.path[0]); whole != nil && whole.Table == nil {
		settings = append(settings, whole) // a list from --set has no items until it is bound
	}
	return slices.ContainsFunc(settings, func(set *tree.Value) bool {
		return set != nil && set.Pos.Layer() > a.value.Pos.Layer()
	})
}

func (p *planner) readRange(s *plannedStage, key string, value *tree.Value) tuning.Range {
	if value.Table != nil {
		return p.readInterval(s, key, value)
	}
	r := tuning.Range{Key: key}
	items, isList := value.Items()
	if !isList {
		p.fail(s, value.Pos, "the range of %s must be { min = …, max = … } or a list of choices, not %v", key, value)
	} else if len(items) == 0 {
		p.fail(s, value.Pos, "the range of %s is empty: it lists no choice", key)
	}
	seen := map[string]bool{}
	for _, item := range items {
		plain, err := item.JSON()
		if err != nil {
			p.fail(s, item.Pos, "the range of %s may hold only finite numbers", key)
		} else if seen[string(plain)] {
			p.fail(s, item.Pos, "the range of %s has %v twice", key, Label(plain))
		}
		typed, _ := item.TypedJSON()
		seen[string(plain)], r.Choices = true, append(r.Choices, string(typed))
	}
	slices.SortFunc(r.Choices, func(a, b string) int { return Label(a).Compare(Label(b)) })
	return r
}

func (p *planner) readInterval(s *plannedStage, key string, table *tree.Value) tuning.Range {
	var keys struct {
		Min float64 `toml:"min"`
		Max float64 `toml:"max"`
		Log bool    `toml:"log"`
	}
	if !p.binder(s.name+": the range of "+key).Bind(table, &keys) {
		return tuning.Range{Key: key}
	}
	ends := []*tree.Value{table.Child("min"), table.Child("max")}
	if slices.Contains(ends, nil) {
		p.fail(s, table.Pos, "the range of %s needs both min and max", key)
		return tuning.Range{Key: key}
	}
	r := tuning.Range{Key: key, Min: keys.Min, Max: keys.Max, Log: keys.Log, Whole: tree.SharedType(ends) == tree.IntegerType}
	switch {
	case r.Min >= r.Max:
		p.fail(s, table.Pos, "the range of %s is empty: min must be below max, but they are %v and %v", key, ends[0], ends[1])
	case r.Log && r.Min <= 0:
		p.fail(s, table.Pos, "the range of %s has log = true, so min must be above 0, not %v", key, ends[0])
	case r.Whole && max(-r.Min, r.Max) > maxWhole || math.IsInf(r.Max-r.Min, 0):
		p.fail(s, table.Pos, "the range of %s is too wide", key)
	}
	return r
}
