// Package settings reads the keys of a kind off its struct, and binds a recipe's values to them strictly.
package settings

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Key is a field of a struct, as its tags describe it.
type Key struct {
	Name, Doc string
	Required  bool
	Enum      []string
	Bounds    []Bound
	Type      reflect.Type
	Index     []int
	// TypeWords describe a type that reads itself.
	TypeWords string
}

// A Bound limits a number.
type Bound struct {
	Sort  string // min, max, above or below
	Value float64
}

func (b Bound) allows(x float64) bool {
	switch b.Sort {
	case "min":
		return x >= b.Value
	case "max":
		return x <= b.Value
	case "above":
		return x > b.Value
	}
	return x < b.Value
}

// Allows reports whether a number is within the key's bounds.
func (k Key) Allows(x float64) bool {
	return !slices.ContainsFunc(k.Bounds, func(bound Bound) bool { return !bound.allows(x) })
}

var boundWords = map[string]string{"min": "at least", "max": "at most", "above": "above", "below": "below"}

// Range words the key's bounds, as in "at least 0 and below 1".
func (k Key) Range() string {
	words := make([]string, len(k.Bounds))
	for i, bound := range k.Bounds {
		words[i] = boundWords[bound.Sort] + " " + strconv.FormatFloat(bound.Value, 'f', -1, 64)
	}
	return strings.Join(words, " and ")
}

var keysByType sync.Map

// Keys lists the keys of a struct type. It panics on a bound that is no number.
func Keys(t reflect.Type) []Key {
	if known, ok := keysByType.Load(t); ok {
		return known.([]Key)
	}
	var keys []Key
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if name == "" || name == "-" {
			continue
		}
		key := Key{
			Name: name, Doc: field.Tag.Get("doc"), Required: field.Tag.Get("required") == "true",
			Type: field.Type, Index: field.Index, TypeWords: field.Tag.Get("type"),
		}
		if enum := field.Tag.Get("enum"); enum != "" {
			key.Enum = strings.Split(enum, ",")
		}
		for _, sort := range []string{"min", "above", "max", "below"} {
			if text, ok := field.Tag.Lookup(sort); ok {
				value, err := strconv.ParseFloat(text, 64)
				if err != nil {
					panic(fmt.Sprintf("the %s of %v.%s: %v", sort, t, field.Name, err))
				}
				key.Bounds = append(key.Bounds, Bound{sort, value})
			}
		}
		keys = append(keys, key)
	}
	keysByType.Store(t, keys)
	return keys
}

// KeysOf is Keys for a struct's value. If it has the method Choices, that adds to the texts that a key allows.
func KeysOf(v reflect.Value) []Key {
	keys := Keys(v.Type())
	if !v.CanAddr() {
		return keys
	}
	if chooser, ok := reflect.TypeAssert[interface{ Choices(key string) []string }](v.Addr()); ok {
		keys = slices.Clone(keys)
		for i, key := range keys {
			keys[i].Enum = slices.Concat(key.Enum, chooser.Choices(key.Name))
		}
	}
	return keys
}

// Names lists the names of a struct type's keys.
func Names(t reflect.Type) (names []string) {
	for _, key := range Keys(t) {
		names = append(names, key.Name)
	}
	return names
}

// ReadsItself reports whether a type is bound through its UnmarshalJSON.
func ReadsItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// Words describes a type to people, as in "list of whole numbers".
func Words(t reflect.Type) string { return words(t, "") }

func words(t reflect.Type, plural string) string {
	if ReadsItself(t) {
		return "value" + plural
	}
	switch t.Kind() {
	case reflect.Pointer:
		return words(t.Elem(), plural)
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "text" + plural
	case reflect.Float64:
		return "number" + plural
	case reflect.Slice:
		return "list" + plural + " of " + words(t.Elem(), "s")
	case reflect.Map:
		return "table" + plural + " of " + words(t.Elem(), "s")
	case reflect.Struct:
		return "table" + plural
	}
	return "whole number" + plural
}
