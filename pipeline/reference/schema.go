package reference

import (
	"encoding/json"
	"io"
	"maps"
	"reflect"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/internal/settings"
)

// A schema is a node of a JSON Schema, in draft 7, which TOML editors read.
type schema map[string]any

var boundKeywords = map[string]string{"min": "minimum", "max": "maximum", "above": "exclusiveMinimum", "below": "exclusiveMaximum"}

// WriteSchema writes the JSON Schema of recipes. It requires no key of a kind, since a sweep or --set may give it.
func WriteSchema(w io.Writer, kinds *pipeline.Registry) error {
	recipeKeys, stageKeys, loopKeys := pipeline.CommonKeys()
	of := func(defaults any) schema { return structSchema(reflect.ValueOf(defaults).Elem()) }
	recipe, common, loop := of(recipeKeys), of(stageKeys), of(loopKeys)
	stages := schema{"type": "object", "additionalProperties": schema{"$ref": "#/definitions/stage"}}
	refine(recipe, "stages", stages)
	refine(recipe, "loops", schema{"type": "object", "additionalProperties": loop})
	refine(loop, "stages", stages)
	refine(common, "kind", schema{"enum": kinds.Names()})
	refine(common, "inputs", schema{"additionalProperties": schema{
		"type": []string{"string", "object"}, "required": []string{"stage"}, "additionalProperties": false,
		"properties": schema{"stage": schema{"type": "string"}, "where": schema{"type": "object"}},
	}})
	loop["required"] = []string{"start", "next", "stages"}

	var cases []schema
	for _, name := range kinds.Names() {
		own := of(kinds.Kind(name).New())
		own["description"] = kinds.Kind(name).Doc
		for key := range properties(common) {
			properties(own)[key] = true
		}
		cases = append(cases, schema{"if": schema{"required": []string{"kind"}, "properties": schema{"kind": schema{"const": name}}}, "then": own})
	}
	recipe["$schema"], recipe["title"] = "http://json-schema.org/draft-07/schema#", "ngpipe recipe"
	recipe["definitions"] = schema{"stage": schema{"type": "object", "required": []string{"kind"}, "properties": properties(common), "allOf": cases}}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(recipe)
}

func properties(object schema) schema { return object["properties"].(schema) }

func refine(object schema, key string, more schema) {
	maps.Copy(properties(object)[key].(schema), more)
}

func structSchema(defaults reflect.Value) schema {
	fields := schema{}
	for _, key := range settings.KeysOf(defaults) {
		field := typeSchema(key.Type, key)
		field["description"] = key.Doc
		if text := defaultOf(key, defaults.FieldByIndex(key.Index)); text != "" && nested(key.Type) == nil {
			field["default"] = json.RawMessage(text)
		}
		fields[key.Name] = field
	}
	return schema{"type": "object", "properties": fields, "additionalProperties": false}
}

func typeSchema(t reflect.Type, key settings.Key) schema {
	switch kind := t.Kind(); {
	case key.TypeWords == "table":
		return schema{"type": "object"}
	case settings.ReadsItself(t):
		return schema{}
	case kind == reflect.Pointer:
		return typeSchema(t.Elem(), key)
	case kind == reflect.Slice:
		return schema{"type": "array", "items": typeSchema(t.Elem(), key)}
	case kind == reflect.Map:
		return schema{"type": "object", "additionalProperties": typeSchema(t.Elem(), key)}
	case kind == reflect.Struct:
		return structSchema(reflect.New(t).Elem())
	case kind == reflect.Bool:
		return schema{"type": "boolean"}
	case kind == reflect.String && key.Enum != nil:
		return schema{"enum": key.Enum}
	case kind == reflect.String:
		return schema{"type": "string"}
	}
	number := schema{"type": "integer"}
	if t.Kind() == reflect.Float64 {
		number["type"] = "number"
	}
	for _, bound := range key.Bounds {
		number[boundKeywords[bound.Sort]] = bound.Value
	}
	return number
}
