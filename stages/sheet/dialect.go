package sheet

import (
	"bytes"
	"fmt"
)

// Two separators are special.
const (
	blanks    = ' '  // runs of spaces and tabs
	oneColumn = '\n' // none
)

// A dialect cuts text into cells. The text that its methods get ends with a line end.
type dialect struct {
	separator byte
	classes   [256]byteClass
}

type byteClass uint8

const (
	padding byteClass = 1 << iota // trimmed from a cell
	stop                          // ends a cell that has no quotes
	lineEnd
	quote
)

func newDialect(separator byte) dialect {
	d := dialect{separator: separator}
	for _, c := range " \t\x00\x1a" { // old programs fill with NUL and end with Ctrl-Z
		d.classes[c] = padding
	}
	if separator == blanks {
		d.classes[' '] |= stop
		d.classes['\t'] |= stop
	} else {
		d.classes[separator] = stop
	}
	d.classes['"'], d.classes['\n'], d.classes['\r'] = quote, stop|lineEnd, stop|lineEnd
	return d
}

func (d *dialect) String() string {
	switch d.separator {
	case oneColumn:
		return "one column"
	case '|':
		return "separated by bars"
	}
	for name, separator := range separatorNames {
		if separator == d.separator {
			return "separated by " + name + "s"
		}
	}
	return fmt.Sprintf("separated by %q", d.separator)
}

// quoting is how a cell is written.
type quoting uint8

const (
	bare quoting = iota
	quoted
	misquoted // its opening quote is closed badly, on a later line
	unclosed
)

// A cell is a value without its quotes and padding, and what follows it.
type cell struct {
	text    []byte
	next    int // where the next cell or row begins
	last    bool
	quoting quoting
}

func (d *dialect) skip(text []byte, at int, class byteClass) int {
	for d.classes[text[at]]&class != 0 {
		at++
	}
	return at
}

func (d *dialect) trim(text []byte) []byte {
	for len(text) > 0 && d.classes[text[len(text)-1]]&padding != 0 {
		text = text[:len(text)-1]
	}
	return text
}

// cell reads the cell that begins at text[at].
func (d *dialect) cell(text []byte, at int) (c cell) {
	if at = d.skip(text, at, padding); text[at] == '"' {
		if c = d.quotedCell(text, at); c.quoting == quoted {
			return c
		}
	}
	end := at
	for d.classes[text[end]]&stop == 0 {
		end++
	}
	c.text = d.trim(text[at:end])
	c.next, c.last, _ = d.boundary(text, end)
	return c
}

// quotedCell follows RFC 4180. A cell such as `"A" grade` is bare, with its quotes as part of it.
func (d *dialect) quotedCell(text []byte, at int) cell {
	end, doubled := at+1, false
	for {
		i := bytes.IndexByte(text[end:], '"')
		if i < 0 {
			return cell{quoting: unclosed}
		}
		if end += i + 1; text[end] != '"' {
			break
		}
		end, doubled = end+1, true
	}
	inside := text[at+1 : end-1]
	next, last, ok := d.boundary(text, end)
	switch {
	case !ok && bytes.ContainsAny(inside, "\r\n"):
		return cell{quoting: misquoted}
	case !ok:
		return cell{quoting: bare}
	case doubled:
		inside = bytes.ReplaceAll(inside, []byte(`""`), []byte(`"`))
	}
	return cell{bytes.TrimSpace(inside), next, last, quoted}
}

// boundary steps over the end of a cell, if there is one at text[at].
func (d *dialect) boundary(text []byte, at int) (next int, last, ok bool) {
	switch end := d.skip(text, at, padding); {
	case d.classes[text[end]]&lineEnd != 0:
		return afterLineEnd(text, end), true, true
	case d.separator == blanks:
		return end, false, end > at
	default:
		return end + 1, false, text[end] == d.separator
	}
}

func afterLineEnd(text []byte, at int) int {
	if text[at] == '\r' && at+1 < len(text) && text[at+1] == '\n' {
		return at + 2
	}
	return at + 1
}

// record reads the row that begins at text[at], on a line. It keeps one cell more than a table may have, and no others.
func (d *dialect) record(text []byte, at, line int, cells [][]byte) record {
	r := record{cells: cells, line: line}
	for c := (cell{next: at}); !c.last; {
		c = d.cell(text, c.next)
		if len(r.cells) <= MaxColumns {
			r.cells = append(r.cells, c.text)
		}
		if c.quoting > quoted {
			r.fault = `a cell opens a quote that is not closed where a cell ends; inside quotes, a quote is written twice ("")`
		}
		r.text = text[at:c.next]
	}
	// A row may begin with a value such as #1 or #ff0000, or with a column named #.
	rest, marked := bytes.CutPrefix(r.text, []byte("#"))
	r.comment = marked && (bytes.IndexByte([]byte(" #\r\n"), rest[0]) >= 0 || len(r.cells) == 1)
	r.lines = countLines(r.text)
	return r
}

// wholeRows returns the length of the longest start of text that is whole rows and ends by limit.
func (d *dialect) wholeRows(text []byte, limit int) int {
	end := bytes.LastIndexAny(text[:limit], "\r\n")
	if end < 0 {
		return 0
	}
	if text = text[:afterLineEnd(text, end)]; d.endsOutsideQuotes(text) {
		return len(text)
	}
	for at := 0; ; {
		next := bytes.IndexByte(text[at:], '"')
		if next < 0 {
			return len(text)
		}
		start := at + next
		for start > at && d.classes[text[start-1]]&lineEnd == 0 {
			start--
		}
		for c := (cell{next: start}); !c.last; at = c.next {
			if c = d.cell(text, c.next); c.quoting == unclosed {
				return start
			}
		}
	}
}

// endsOutsideQuotes spares most texts a scan. Pairs of quotes change nothing, and a single one in or
// after a word opens no cell. False means that it is not known.
func (d *dialect) endsOutsideQuotes(text []byte) bool {
	if bytes.IndexByte(text, '"') < 0 {
		return true
	}
	for {
		last := bytes.LastIndexByte(text, '"')
		switch {
		case last <= 0:
			return last < 0
		case text[last-1] != '"':
			return d.classes[text[last-1]] == 0
		}
		text = text[:last-1]
	}
}

// countLines counts line ends of all three kinds.
func countLines(text []byte) int {
	lines := bytes.Count(text, []byte{'\n'})
	if bytes.IndexByte(text, '\r') >= 0 {
		lines += bytes.Count(text, []byte{'\r'}) - bytes.Count(text, []byte("\r\n"))
	}
	return lines
}
