package tree

import (
	"strings"

	"github.com/BurntSushi/toml"
)

// This file finds what the TOML parser does not tell of a document's keys.

// A keyForm is how a key is written.
type keyForm int

const (
	tableHeader keyForm = iota // [key]
	itemHeader                 // [[key]]
	inlineTable                // key = { … }
	plainValue                 // key = anything else
)

// A writtenKey is a key or a table's header in the text.
type writtenKey struct {
	offset int
	form   keyForm
	// item is where the list's item that holds the key starts, or 0 outside any list.
	item int
}

// A bracket is an open [ or {, with the item of the keys within.
type bracket struct {
	char byte
	item int
}

// scanKeys finds the keys in order, and where the text first nests too deep, or -1.
func scanKeys(text string) (keys []writtenKey, tooDeep int) {
	open := []bracket{{}} // the first stands for the document
	dots, start, inValue := 0, -1, false
	for i := 0; i < len(text); i++ {
		inner := open[len(open)-1]
		switch c := text[i]; c {
		case ' ', '\t', '\r':
		case '#':
			comment, _, _ := strings.Cut(text[i:], "\n")
			i += len(comment) - 1
		case '=':
			key := writtenKey{max(start, 0), plainValue, inner.item}
			if strings.HasPrefix(strings.TrimLeft(text[i+1:], " \t"), "{") {
				key.form = inlineTable
			}
			keys = append(keys, key)
			start, dots, inValue = -1, 0, true
		case '[', '{':
			switch isHeader := len(open) == 1 && !inValue; {
			case isHeader && strings.HasPrefix(text[i:], "[["):
				keys = append(keys, writtenKey{offset: i, form: itemHeader})
			case isHeader:
				keys = append(keys, writtenKey{offset: i, form: tableHeader})
			case inner.char == '[':
				inner.item = i
			}
			open, start = append(open, bracket{c, inner.item}), -1
		case ']', '}':
			open = open[:max(len(open)-1, 1)]
		case ',', '\n':
			start, dots, inValue = -1, 0, inValue && len(open) > 1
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
		if len(open)-1+dots > MaxDepth {
			return nil, i
		}
	}
	return keys, -1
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

// definitions are the keys so far, by their item. The parser takes `a.b = 1` beside `a = 2`,
// which TOML forbids, and drops one of the two.
type definitions map[int]*definition

type definition struct {
	isValue bool
	below   map[string]*definition
}

// add notes a key. If that makes some key both a value and a table, it returns that one.
func (d definitions) add(key toml.Key, written writtenKey) (clash toml.Key) {
	if d[written.item] == nil {
		d[written.item] = &definition{below: map[string]*definition{}}
	}
	at, isNew := d[written.item], false
	for i, name := range key {
		if at.isValue {
			return key[:i]
		}
		isNew = at.below[name] == nil
		if isNew {
			at.below[name] = &definition{below: map[string]*definition{}}
		}
		at = at.below[name]
	}
	switch {
	case written.form == itemHeader:
		clear(at.below)
	case written.form != tableHeader && !isNew:
		return key
	}
	at.isValue = written.form == plainValue
	return nil
}
