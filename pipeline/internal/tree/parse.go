package tree

import (
	"errors"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

// MaxDepth is how deep tables and lists may nest.
const MaxDepth = 64

// separator joins the keys of a path. No key in practice has it, and one that does only gets a poorer position.
const separator = "\x00"

// Parse reads the document. It returns nil if that is not valid.
func (d *Document) Parse(faults *Faults) *Value {
	start, text := Pos{source: d}, d.Text
	keys, tooDeep := scanKeys(text)
	if tooDeep >= 0 {
		faults.Add(start.at(tooDeep), "tables and lists may nest at most %d deep", MaxDepth)
		return nil
	}
	decoded := map[string]any{}
	meta, err := toml.Decode(text, &decoded)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		faults.Add(start.at(syntax.Position.Start), "%s%s", syntax.Message, syntaxAdvice(syntax.Message))
		return nil
	} else if err != nil {
		faults.Add(start, "%v", err)
		return nil
	}
	// The parser lists keys in the order in which they stand, but keeps their positions to itself.
	sites := map[string][]Pos{}
	defined := definitions{}
	for i, key := range meta.Keys()[:min(len(keys), len(meta.Keys()))] {
		if clash := defined.add(key, keys[i]); clash != nil {
			faults.Add(start.at(keys[i].offset), "%v is given both a value and keys of its own; keep one of the two", clash)
			return nil
		}
		path := separator + strings.Join(key, separator)
		sites[path] = append(sites[path], start.at(keys[i].offset))
	}
	return build(decoded, "", start, sites)
}

func syntaxAdvice(message string) string {
	switch {
	case strings.Contains(message, "invalid UTF-8"):
		return "; save the recipe as UTF-8"
	case strings.Contains(message, "invalid escape"), strings.Contains(message, "hexadecimal digits after"):
		return `; write a Windows path with / or in single quotes, as in 'C:\data\x.csv'`
	case strings.ContainsAny(message, "“”‘’"):
		return "; TOML takes only straight quotes"
	case strings.Contains(message, `\u00a0`):
		return "; that is a no-break space, so type it again as a plain one"
	case strings.HasPrefix(message, "expected value but found"):
		return `; a text needs "quotes"`
	case strings.Contains(message, "but got ',' instead"):
		return "; a number takes a decimal point, and a list needs [brackets]"
	}
	return ""
}

func takeSite(sites map[string][]Pos, path string, otherwise Pos) Pos {
	if len(sites[path]) == 0 {
		return otherwise
	}
	site := sites[path][0]
	sites[path] = sites[path][1:]
	return site
}

// moveToFirstKey places a table that has no key of its own, such as `a` in `a.b = 1` or an item of a list.
func (v *Value) moveToFirstKey() {
	if keys := v.Keys(); len(keys) > 0 {
		v.Pos = v.Table[keys[0]].Pos
	}
}

// ParseFlag reads a flag's value: as TOML if it is that, and else as text.
func ParseFlag(text string, at Pos) *Value {
	value := &Value{Scalar: text, Pos: at}
	var decoded map[string]any
	if _, tooDeep := scanKeys(text); tooDeep < 0 && (!strings.Contains(text, "#") || strings.ContainsAny(text[:1], `"'[{`)) {
		if _, err := toml.Decode("value = "+text, &decoded); err == nil && len(decoded) == 1 {
			value = build(decoded["value"], "", at, nil)
		}
	}
	if x, err := strconv.ParseFloat(text, 64); err == nil && value.Scalar == text && strings.Contains(text, ".") {
		value.Scalar = x // as .5 and 5. are to people
	}
	if pieces := strings.Split(strings.Trim(text, "[] "), ","); len(pieces) == len(value.List) {
		for i, item := range value.List {
			if _, isNumber := item.Number(); isNumber {
				item.Raw = strings.TrimSpace(pieces[i]) // so that [3.10] can still be the text "3.10"
			}
		}
	}
	value.Raw = text
	return value
}
