// Package tree holds a TOML document as values that know where they were written.
package tree

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Value is a table, a list or a scalar. Nothing changes one that is in use: With and Without make copies.
type Value struct {
	Table  map[string]*Value // not nil for a table
	List   []*Value          // not nil for a list
	Scalar any               // bool, int64, float64 or string
	// Pos is where the value's key stands.
	Pos Pos
	// Raw is the value's text if a flag gave it, where text needs no quotes and a list no brackets.
	Raw string
}

// NewTable makes an empty table.
func NewTable(at Pos) *Value { return &Value{Table: map[string]*Value{}, Pos: at} }

// NewList makes a list.
func NewList(at Pos, items ...*Value) *Value {
	return &Value{List: append([]*Value{}, items...), Pos: at}
}

// Keys lists a table's keys in the order in which they were written. Nil has none.
func (v *Value) Keys() []string {
	if v == nil {
		return nil
	}
	keys := slices.Sorted(maps.Keys(v.Table))
	slices.SortStableFunc(keys, func(a, b string) int { return v.Table[a].Pos.compare(v.Table[b].Pos) })
	return keys
}

// Child returns a table's value under one key, or a list's under its number from 1, or nil.
func (v *Value) Child(key string) *Value {
	if v == nil {
		return nil
	}
	if v.List != nil {
		if i, err := strconv.Atoi(key); err == nil && 1 <= i && i <= len(v.List) {
			return v.List[i-1]
		}
	}
	return v.Table[key]
}

// Get returns the value under a dotted key, or nil.
func (v *Value) Get(key string) *Value {
	for step := range strings.SplitSeq(key, ".") {
		v = v.Child(step)
	}
	return v
}

// Nearest returns the position of a dotted key, or of as much of it as is there.
func (v *Value) Nearest(key string) Pos {
	for step := range strings.SplitSeq(key, ".") {
		if v.Child(step) == nil {
			break
		}
		v = v.Child(step)
	}
	return v.Pos
}

// With returns a copy in which path leads to value. Tables on the way are made as needed.
func (v *Value) With(path []string, value *Value) *Value {
	if len(path) == 0 {
		return value
	}
	child := v.Child(path[0])
	if child != nil && v.List != nil {
		list := NewList(v.Pos, v.List...)
		list.List[slices.Index(v.List, child)] = child.With(path[1:], value)
		return list
	}
	table := NewTable(value.Pos)
	if v != nil && v.Table != nil {
		table = v.Without()
	}
	table.Table[path[0]] = child.With(path[1:], value)
	return table
}

// Without returns a copy of a table that lacks the given keys.
func (v *Value) Without(keys ...string) *Value {
	table := &Value{Table: maps.Clone(v.Table), Pos: v.Pos}
	for _, key := range keys {
		delete(table.Table, key)
	}
	return table
}

// Text returns the value if it is a text, or if a flag gave it.
func (v *Value) Text() (string, bool) {
	if v == nil {
		return "", false
	}
	if text, ok := v.Scalar.(string); ok {
		return text, true
	}
	return v.Raw, v.Raw != ""
}

// Number returns the value if it is a number.
func (v *Value) Number() (float64, bool) {
	if n, ok := v.Scalar.(int64); ok {
		return float64(n), true
	}
	x, ok := v.Scalar.(float64)
	return x, ok
}

// Items returns the value if it is a list. What a flag gave is split at its commas.
func (v *Value) Items() ([]*Value, bool) {
	if v.List != nil || v.Raw == "" {
		return v.List, v.List != nil
	}
	if v.Table != nil || strings.ContainsAny(v.Raw[:1], `"'`) && v.Scalar != v.Raw {
		return []*Value{v}, true
	}
	var items []*Value
	for item := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(v.Raw, "["), "]"), ",") {
		items = append(items, ParseFlag(strings.TrimSpace(item), v.Pos))
	}
	return items, true
}

// String describes the value for an error.
func (v *Value) String() string {
	switch {
	case v.Table != nil:
		return "a table"
	case v.List != nil:
		return "a list"
	}
	if text, ok := v.Scalar.(string); ok {
		return fmt.Sprintf("the text %.60q", text)
	}
	return fmt.Sprint(v.Scalar)
}

// JSON gives the value with sorted keys and one spelling for each number. It fails on nan and inf.
func (v *Value) JSON() ([]byte, error) { return Marshal(v.plain(false)) }

// TypedJSON is JSON, but keeps the point in 1.0, which tells Python that it is no integer.
func (v *Value) TypedJSON() ([]byte, error) { return Marshal(v.plain(true)) }

// Marshal is json.Marshal, but leaves <, > and & as they are.
func Marshal(value any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(data.Bytes(), []byte("\n")), err
}

func (v *Value) plain(typed bool) any {
	switch {
	case v.Table != nil:
		table := make(map[string]any, len(v.Table))
		for key, value := range v.Table {
			table[key] = value.plain(typed)
		}
		return table
	case v.List != nil:
		list := make([]any, len(v.List))
		for i, item := range v.List {
			list[i] = item.plain(typed)
		}
		return list
	}
	if x, isFloat := v.Scalar.(float64); typed && isFloat && x == math.Trunc(x) && math.Abs(x) < 1e21 {
		return json.Number(strconv.FormatFloat(x, 'f', 1, 64))
	}
	return v.Scalar
}

// FromJSON reads JSON, all of whose values get one position.
func FromJSON(data []byte, at Pos) (*Value, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var decoded any
	err := decoder.Decode(&decoded)
	return build(decoded, "", at, nil), err
}

// build converts what a decoder gave. Sites holds, for each path, where its key stands in turn.
func build(decoded any, path string, at Pos, sites map[string][]Pos) *Value {
	v := &Value{Pos: at, Scalar: decoded}
	switch decoded := decoded.(type) {
	case map[string]any:
		v = NewTable(at)
		for key, child := range decoded {
			below := path + separator + key
			if _, repeated := child.([]map[string]any); repeated || len(sites[below]) == 0 {
				v.Table[key] = build(child, below, at, sites)
				v.Table[key].moveToFirstKey()
			} else {
				v.Table[key] = build(child, below, takeSite(sites, below, at), sites)
			}
		}
	case []map[string]any: // each [[header]] is a site
		v = NewList(at)
		for _, item := range decoded {
			v.List = append(v.List, build(item, path, takeSite(sites, path, at), sites))
			v.Pos = v.List[0].Pos
		}
	case []any:
		v = NewList(at)
		for _, item := range decoded {
			v.List = append(v.List, build(item, path, at, sites))
			v.List[len(v.List)-1].moveToFirstKey()
		}
	case json.Number:
		if n, err := decoded.Int64(); err == nil && decoded != "-0" {
			v.Scalar = n
		} else {
			v.Scalar, _ = decoded.Float64()
		}
	case time.Time:
		v.Scalar = dateText(decoded)
	}
	return v
}

// dateText writes a TOML date or time back as text. The parser tells their sorts by the name of the zone.
func dateText(t time.Time) string {
	switch t.Location().String() {
	case "date-local":
		return t.Format(time.DateOnly)
	case "time-local":
		return t.Format("15:04:05.999999999")
	case "datetime-local":
		return t.Format("2006-01-02T15:04:05.999999999")
	}
	return t.Format(time.RFC3339Nano)
}

// Whole returns the value if it is a whole number, however it is spelt.
func (v *Value) Whole() (int64, bool) {
	if n, ok := v.Scalar.(int64); ok {
		return n, true
	}
	x, ok := v.Scalar.(float64)
	return int64(x), ok && x == math.Trunc(x) && math.Abs(x) <= 1<<53
}

// A Type is one of TOML's types.
type Type int

// The types. A date is a text.
const (
	NoType Type = iota
	TableType
	ListType
	TextType
	BoolType
	IntegerType
	FloatType
)

func (v *Value) typeOf() Type {
	switch v.Scalar.(type) {
	case string:
		return TextType
	case bool:
		return BoolType
	case int64:
		return IntegerType
	case float64:
		return FloatType
	}
	if v.List != nil {
		return ListType
	}
	return TableType
}

// SharedType returns the type that all the values have, or NoType. Integers among floats count as floats.
func SharedType(values []*Value) Type {
	shared := NoType
	for i, v := range values {
		switch own := v.typeOf(); {
		case i == 0 || own == shared:
			shared = own
		case min(own, shared) == IntegerType:
			shared = FloatType
		default:
			return NoType
		}
	}
	return shared
}
