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

// Parse reads a TOML document. It returns nil if that is not valid.
func Parse(file, text string, faults *Faults) *Value {
	start := Pos{source: &source{file, text}}
	offsets, tooDeep := keyOffsets(text)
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
	for i, key := range meta.Keys()[:min(len(offsets), len(meta.Keys()))] {
		path := separator + strings.Join(key, separator)
		sites[path] = append(sites[path], start.at(offsets[i]))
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

// keyOffsets finds where each key and table header starts, and where the text first nests too deep, or -1.
func keyOffsets(text string) (offsets []int, tooDeep int) {
	depth, dots, start, inValue := 0, 0, -1, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case ' ', '\t', '\r':
		case '#':
			comment, _, _ := strings.Cut(text[i:], "\n")
			i += len(comment) - 1
		case '=':
			offsets, start, dots, inValue = append(offsets, max(start, 0)), -1, 0, true
		case '[', '{':
			if depth == 0 && !inValue {
				offsets = append(offsets, i)
			}
			depth, start = depth+1, -1
		case ']', '}':
			depth--
		case ',', '\n':
			start, dots, inValue = -1, 0, inValue && depth > 0
		default:
			if start < 0 {
				start = i
			}
			if c == '.' {
				dots++
			} else if c == '"' || c == '\'' {
				i = stringEnd(text, i)
			}
		}
		if depth+dots > MaxDepth {
			return nil, i
		}
	}
	return offsets, -1
}

// stringEnd returns the offset of the last byte of the string that starts at start.
func stringEnd(text string, start int) int {
	quote := text[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(text[start:], triple) {
		quote = triple
	}
	for i := start + len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\' && quote[0] == '"':
			i++
		case strings.HasPrefix(text[i:], quote):
			for i += len(quote) - 1; len(quote) == 3 && i+1 < len(text) && text[i+1] == quote[0]; i++ {
			}
			return i
		}
	}
	return len(text)
}

// ParseFlag reads a flag's value: as TOML if it is that, and else as text.
func ParseFlag(text string, at Pos) *Value {
	value := &Value{Scalar: text, Pos: at}
	var decoded map[string]any
	if _, tooDeep := keyOffsets(text); tooDeep < 0 && (!strings.Contains(text, "#") || strings.ContainsAny(text[:1], `"'[{`)) {
		if _, err := toml.Decode("value = "+text, &decoded); err == nil && len(decoded) == 1 {
			value = build(decoded["value"], "", at, nil)
		}
	}
	if x, err := strconv.ParseFloat(text, 64); err == nil && value.Scalar == text && strings.Contains(text, ".") {
		value.Scalar = x // as .5 and 5. are to people
	}
	value.Raw = text
	return value
}
