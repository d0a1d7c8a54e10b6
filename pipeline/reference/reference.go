// Package reference describes kinds from their structs: to people, as a JSON Schema and as TypeScript declarations.
package reference

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/internal/settings"
	"github.com/ngpipe/ngpipe/scripting"
)

// A Page describes a kind, or keys that belong to none.
type Page struct {
	Name, Doc string
	Sections  []Section
}

// A Section lists a page's inputs, keys or hooks.
type Section struct {
	Noun  string
	Items []Item
}

// An Item is an input, a key or a hook.
type Item struct{ Name, Type, Default, Doc string }

// Pages describes the keys of recipes, stages and loops, and then each kind.
func Pages(kinds *pipeline.Registry) []Page {
	recipe, stage, loop := pipeline.CommonKeys()
	pages := []Page{
		{"Recipe", "The keys at the top of a recipe.", []Section{{"key", keyItems(recipe)}}},
		{"Every stage", "The keys of each [stages.NAME], whatever its kind.", []Section{{"key", keyItems(stage)}, {"hook", hookItems(&pipeline.Kind{Hooks: pipeline.TuneHooks()})}}},
		{"Loop", "The keys of each [loops.NAME].", []Section{{"key", keyItems(loop)}}},
	}
	for _, name := range kinds.Names() {
		kind := kinds.Kind(name)
		page := Page{Name: name, Doc: kind.Doc}
		for _, section := range []Section{{"input", inputItems(kind)}, {"key", keyItems(kind.New())}, {"hook", hookItems(kind)}} {
			if section.Items != nil {
				page.Sections = append(page.Sections, section)
			}
		}
		pages = append(pages, page)
	}
	return pages
}

// KeyNames lists the keys of a stage of a kind, or of a loop if that is nil.
func KeyNames(kind *pipeline.Kind) []string {
	_, stage, loop := pipeline.CommonKeys()
	if kind == nil {
		return settings.Names(reflect.TypeOf(loop).Elem())
	}
	return append(settings.Names(reflect.TypeOf(kind.New()).Elem()), settings.Names(reflect.TypeOf(stage).Elem())...)
}

func inputItems(kind *pipeline.Kind) (items []Item) {
	add := func(name string, spec pipeline.InputSpec) {
		sort := cmp.Or(string(spec.Needs), "any stage")
		if spec.Needs == pipeline.Choice {
			sort = "a winner"
		}
		if spec.Optional {
			sort += ", optional"
		}
		items = append(items, Item{Name: name, Type: sort, Doc: spec.Doc})
	}
	for _, spec := range kind.Inputs {
		add(spec.Name, spec)
	}
	if kind.AnyInput != nil {
		add("NAME", *kind.AnyInput)
	}
	return items
}

func keyItems(defaults any) []Item { return fieldItems(reflect.ValueOf(defaults).Elem(), "") }

func fieldItems(defaults reflect.Value, prefix string) (items []Item) {
	for _, key := range settings.KeysOf(defaults) {
		value := defaults.FieldByIndex(key.Index)
		item := Item{Name: prefix + key.Name, Type: typeWords(key), Default: defaultOf(key, value), Doc: key.Doc}
		inner := nested(key.Type)
		if inner == nil {
			items = append(items, item)
			continue
		}
		if item.Default = ""; inner != key.Type {
			value = reflect.New(inner).Elem()
		}
		items = append(append(items, item), fieldItems(value, item.Name+".")...)
	}
	return items
}

// nested returns the struct whose keys a type holds, or nil.
func nested(t reflect.Type) reflect.Type {
	switch kind := t.Kind(); {
	case settings.ReadsItself(t):
	case kind == reflect.Struct:
		return t
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
		return nested(t.Elem())
	}
	return nil
}

func typeWords(key settings.Key) string {
	words := cmp.Or(key.TypeWords, settings.Words(key.Type))
	if key.Enum != nil {
		words = strings.Join(key.Enum, ", ")
		if key.Type.Kind() == reflect.Slice {
			words = "list of " + words
		}
	}
	if key.Bounds != nil {
		words += ", " + key.Range()
	}
	if key.Required {
		words += ", required"
	}
	return words
}

// defaultOf gives a key's default as JSON, or "" if it is empty or only means that the key is not set.
func defaultOf(key settings.Key, value reflect.Value) string {
	data, _ := settings.Encode(value.Addr().Interface()) // a default that cannot be written is not shown
	switch text := string(data); {
	case text == "null", text == `""`, text == "[]", text == "{}", key.Required:
	case value.CanFloat() && !key.Allows(value.Float()), value.CanInt() && !key.Allows(float64(value.Int())):
	default:
		return text
	}
	return ""
}

func hookItems(kind *pipeline.Kind) (items []Item) {
	for _, hook := range kind.Hooks {
		var fields []string
		for _, field := range scripting.Fields(hook.Arg) {
			fields = append(fields, field.Name)
		}
		items = append(items, Item{Name: fmt.Sprintf("%s({%s})", hook.Name, strings.Join(fields, ", ")), Type: hook.Returns, Doc: hook.Doc})
	}
	return items
}

// Markdown gives pages as one document.
func Markdown(pages []Page) string {
	var text strings.Builder
	text.WriteString("# Reference\n\nEvery key, input and hook. `ngpipe kinds --markdown` writes this page from the code.\n")
	cell := strings.NewReplacer("|", `\|`, "\n", " ")
	for _, page := range pages {
		fmt.Fprintf(&text, "\n## %s\n\n%s\n", page.Name, page.Doc)
		for _, section := range page.Sections {
			switch section.Noun {
			case "key":
				text.WriteString("\n| key | type | default | meaning |\n| --- | --- | --- | --- |\n")
			case "hook":
				text.WriteString("\n| hook | returns | meaning |\n| --- | --- | --- |\n")
			default:
				text.WriteString("\n| input | needs | meaning |\n| --- | --- | --- |\n")
			}
			for _, item := range section.Items {
				fmt.Fprintf(&text, "| `%s` | %s |", item.Name, cell.Replace(item.Type))
				if item.Default != "" {
					fmt.Fprintf(&text, " `%s` |", cell.Replace(item.Default))
				} else if section.Noun == "key" {
					text.WriteString(" |")
				}
				fmt.Fprintf(&text, " %s |\n", cell.Replace(item.Doc))
			}
		}
	}
	return text.String()
}
