package sheet

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ngpipe/ngpipe/stages/data"
)

// findLayout fills in the Reader, and leaves its source at the first row.
func (r *Reader) findLayout(s *survey) error {
	if len(s.body) == 0 {
		return r.Fault(0, NoColumn, "there is no table in it: it is empty, or has only comments")
	}
	if len(s.body[0].cells) > MaxColumns {
		return r.Fault(s.body[0].line, NoColumn, fmt.Sprintf("the row has more than the limit of %d columns", MaxColumns))
	}
	s.profile()
	top, hasHeader, err := s.findTop()
	if err != nil {
		return err
	}
	r.noteTitles(top, s.records[top].line)
	r.Names, r.padding = make([]string, s.width), len(s.body[0].cells)-s.width
	r.HasHeader, r.dataLine = hasHeader, s.records[top].line
	if hasHeader {
		if err := r.takeHeader(s, top); err != nil {
			return err
		}
	}
	r.Names = distinctNames(r.Names)
	rows := slices.DeleteFunc(s.records, func(row record) bool {
		return row.line < r.dataLine || !row.fits(len(r.Names)) && !r.options.Ragged || row.comment || r.repeatsHeader(row) ||
			saysTotal(row.opening()) && row.filled() > 1 || row.filled() == 1 && len(r.Names) > 1 && bytes.ContainsAny(row.opening(), " :")
	})
	r.guesses = r.spelling.learn(rows, len(r.Names), s.separator)
	r.source.startAt(r.dataLine)
	return nil
}

func (r *Reader) noteTitles(titles, tableLine int) {
	if r.options.Skip > 0 {
		r.notes = append(r.notes, "passed over "+data.Count(r.options.Skip, "line")+" at the top, as skip says")
	}
	if titles > 0 {
		r.notes = append(r.notes, fmt.Sprintf("passed over %s of text above the table, which begins on line %d", data.Count(titles, "line"), tableLine))
	}
}

// takeHeader names the columns by a record, and finds the line below it on which the rows begin.
func (r *Reader) takeHeader(s *survey, index int) error {
	header := s.records[index]
	if !utf8.Valid(header.text) {
		return r.unreadable(header.line, NoColumn, bytes.TrimSpace(header.text))
	}
	r.Names = make([]string, header.used())
	if s.namesEachColumn(header) {
		r.Names = make([]string, max(s.width, header.used()))
	}
	r.header = record{line: header.line, text: bytes.Clone(header.text)}
	for i, c := range header.cells {
		r.header.cells = append(r.header.cells, bytes.Clone(c))
		if i < header.used() {
			r.Names[i] = cleanName(string(c))
		}
	}
	r.dataLine = header.line + max(header.lines, r.options.HeaderLines)
	const mostLinesOfUnits = 2
	for i := index + 1; r.options.HeaderLines == 0 && i < min(len(s.records)-1, index+1+mostLinesOfUnits) && s.hasUnits(s.records[i]); i++ {
		r.dataLine = s.records[i].line + s.records[i].lines
		r.notes = append(r.notes, fmt.Sprintf("passed over line %d, which has units or the like below the header", s.records[i].line))
	}
	// A drawn line may follow.
	for _, line := range s.rules {
		if line == r.dataLine {
			r.dataLine++
		}
	}
	return nil
}

func cleanName(name string) string { return strings.Join(strings.Fields(clean(name)), " ") }

func distinctNames(names []string) []string {
	for i, name := range names {
		names[i] = cmp.Or(name, Unnamed(i))
	}
	// Numbering every one of equal names keeps a name from meaning the wrong one of them.
	for again := true; again; {
		counts := make(map[string]int, len(names))
		for _, name := range names {
			counts[name]++
		}
		again = len(counts) < len(names)
		for i, name := range names {
			if counts[name] > 1 {
				names[i] += " (" + strconv.Itoa(i+1) + ")"
			}
		}
	}
	return names
}
