package sheet

import (
	"fmt"
	"slices"
	"strconv"
)

// findTop returns the record with which the table begins. No record below that is passed over unless the
// builder knows it for no row, and none above it that may be a row.
func (s *survey) findTop() (top int, isHeader bool, err error) {
	stated := s.options.Header != nil && *s.options.Header
	denied := s.options.Header != nil && !stated
	if header, _ := s.withExpectedNames(); header >= 0 && !denied {
		return header, true, nil
	}
	headers, first := s.aboveValues()
	if denied || !stated && s.options.unnamed > 0 {
		return slices.Min(append(headers, first)), false, nil
	}
	if complete := slices.DeleteFunc(slices.Clone(headers), s.lacksNames); len(complete) == 1 {
		headers = complete
	}
	switch {
	case stated:
		return append(headers, first)[0], true, nil
	case len(headers) > 1:
		upper, lower := s.records[headers[len(headers)-2]].line, s.records[headers[len(headers)-1]].line
		return 0, false, s.Fault(upper, NoColumn, fmt.Sprintf("both this line and line %d look like the header", lower),
			Fix{"the first is", "header", "true"}, Fix{"the second is", "skip", strconv.Itoa(lower - 1)})
	case len(headers) == 1:
		// Among words, a single new one may as well be a rare value.
		row := s.records[headers[0]]
		if e := s.weigh(row.cells); !s.hasNumbers() && e.novel < 2 && len(s.body) > 1 && len(s.options.Expect) == 0 {
			return 0, false, s.mayBeHeader(row, 0)
		}
		return headers[0], true, nil
	}
	if column := s.nameAmongValues(first); column != NoColumn {
		return 0, false, s.mayBeHeader(s.records[first], column)
	}
	return first, false, nil
}

func (s *survey) mayBeHeader(row record, column int) error {
	return s.Fault(row.line, column, fmt.Sprintf("%.60q may be a column's name or a value", row.cells[column]),
		Fix{"the line names the columns", "header", "true"}, Fix{"it is a row of values", "header", "false"})
}

// withExpectedNames returns the first record that has most of the expected names and a name for each column.
// Failing that it returns the last with those names, which the rows do not fit, or else -1. It does not look
// far into the body, where a name is more likely a value.
func (s *survey) withExpectedNames() (header int, fits bool) {
	wanted := make(map[string]bool, len(s.options.Expect))
	for _, name := range s.options.Expect {
		wanted[nameGist(name)] = true
	}
	header = -1
	for i, fullRows := 0, 0; i < len(s.records) && len(s.body) > 0 && len(wanted) > 0 && fullRows < 3; i++ {
		row, found := s.records[i], map[string]bool{}
		for _, c := range row.cells {
			if gist := nameGist(string(c)); wanted[gist] && (fullRows == 0 || !isNumber(c)) {
				found[gist] = true
			}
		}
		isFull := s.namesEachColumn(row) && 2*named(row) > s.inUse()
		switch hasNames := 2*len(found) > len(wanted); {
		case hasNames && isFull:
			return i, true
		case hasNames && !row.comment && row.line < s.body[0].line && row.filled() > 1:
			header = i
		case isFull && row.line >= s.body[0].line:
			fullRows++
		}
	}
	return header, false
}

// inUse counts the columns from the first that has a value, since a table in a spreadsheet may have a margin.
func (s *survey) inUse() int {
	for column := range s.width {
		if slices.ContainsFunc(s.body, func(row record) bool { return len(row.cells[column]) > 0 }) {
			return s.width - column
		}
	}
	return 0
}

// namesEachColumn reports whether a record has a name or an empty cell for each column, and for no more than the rows have.
func (s *survey) namesEachColumn(row record) bool {
	return len(row.cells) >= s.width && row.used() <= len(s.body[0].cells)
}

// named counts a header's names, and an empty first cell beside them, under which pandas and R write row names.
func named(row record) int {
	count := row.filled()
	if len(row.cell(0)) == 0 && count == len(row.cells)-1 {
		count++
	}
	return count
}

// aboveValues looks upward from the first row that surely has values. It returns the adjacent records that
// look like a header, from the top, and the first record that may have values.
func (s *survey) aboveValues() (headers []int, first int) {
	if first = slices.IndexFunc(s.records, s.surelyHasValues); first < 0 {
		// Nothing recurs, so the first row that is whole may be the header.
		first = max(0, slices.IndexFunc(s.records, func(row record) bool { return row.line >= s.body[0].line && 2*row.filled() >= s.inUse() }))
		if s.looksLikeHeader(s.records[first]) {
			return []int{first}, first + 1
		}
	}
	for i := first - 1; i >= 0; i-- {
		row := s.records[i]
		gapBelow := row.line+row.lines < s.records[i+1].line && !slices.Contains(s.rules, row.line+row.lines)
		switch {
		case headers != nil && (row.comment || gapBelow || !s.looksLikeHeader(row)):
			return headers, first
		case s.looksLikeHeader(row):
			headers = slices.Insert(headers, 0, i)
		case s.mayHaveValues(row, gapBelow):
			first = i
		case gapBelow:
			return nil, first
		}
	}
	return headers, first
}

func (s *survey) looksLikeHeader(row record) bool {
	return (s.namesEachColumn(row) || s.options.Ragged) && 2*named(row) > min(s.width, s.filled) && s.looksLikeNames(row)
}

// looksLikeNames reports whether cells are more like names of the columns than values of them.
func (s *survey) looksLikeNames(row record) bool {
	e := s.weigh(row.cells)
	if s.hasNumbers() {
		return e.words > e.numbers+e.known
	}
	return e.novel >= 3*e.known && !(len(s.body) == 1 && slices.ContainsFunc(row.cells, isNumber))
}

func (s *survey) surelyHasValues(row record) bool {
	if !row.fits(s.width) || 2*row.filled() <= s.filled || row.comment {
		return false
	}
	e := s.weigh(row.cells)
	return e.numbers > e.words || !s.hasNumbers() && !s.looksLikeNames(row)
}

// mayHaveValues reports a record that must not be passed over as a title, though it may be short or damaged.
func (s *survey) mayHaveValues(row record, gapBelow bool) bool {
	e, begins := s.weigh(row.cells), s.weigh(row.cells[:min(1, len(row.cells))])
	switch {
	case row.comment:
		return false
	case e.numbers+e.known >= max(1, e.words) && (begins.numbers+begins.known > 0 || 2*row.filled() > s.filled):
		return true
	case gapBelow:
		return false
	case row.fits(s.width):
		return e.words == 0 || row.filled() > 1
	}
	// It may be a header that the rows do not fit. Between blanks, though, any title has several cells.
	return row.filled() > 1 && 2*row.filled() >= s.width && s.separator != blanks
}

// lacksNames reports a record in which a name repeats, or is empty though an earlier one is not.
func (s *survey) lacksNames(index int) bool {
	row := s.records[index]
	seen, begun := map[string]bool{}, false
	for column := range max(s.width, row.used()) {
		name := string(row.cell(column))
		if begun && (name == "" || seen[name]) {
			return true
		}
		seen[name], begun = true, begun || name != ""
	}
	return false
}

// hasUnits reports a record below the header that cannot be a row, since no cell of it is a value: it has words
// where numbers belong, and where text belongs nothing, or something in brackets.
func (s *survey) hasUnits(row record) bool {
	words, dashes, numbered := 0, 0, 0
	for i, c := range row.cells[:min(len(row.cells), s.width)] {
		switch {
		case string(c) == fmt.Sprintf("(%d)", i+1):
			numbered++
		case string(c) == "-": // a column without a unit
			dashes++
		case s.spelling.isMissingNumber(c):
		case isNumber(c) || isLimit(c) || !s.columns[i].numeric && c[0] != '(' && c[0] != '[':
			return false
		case c[0] == '(' || c[0] == '[':
			words += 2
		default:
			words++
		}
	}
	// One word alone may be a stray value.
	return s.hasNumbers() && words > 0 && words+dashes > 1 && numbered == 0 || numbered == s.width && numbered > 1
}

// nameAmongValues returns a column in which a row of numbers gives a sign of being a header, or NoColumn.
func (s *survey) nameAmongValues(index int) int {
	const enoughRows = 10
	row := s.records[index]
	if !row.fits(s.width) || index+1 == len(s.records) {
		return NoColumn
	}
	for i, column := range s.columns {
		once := 0
		for _, count := range column.labels {
			once += 1 / count
		}
		if once == 1 && column.labels[string(row.cells[i])] == 1 && len(s.body) > enoughRows && !s.spelling.isMissingNumber(row.cells[i]) {
			return i
		}
	}
	if column := s.counts(row); s.counts(s.records[index+1]) == NoColumn {
		return column
	}
	return NoColumn
}

// counts returns a row's first column of numbers if they go 0, 1, 2 or 1, 2, 3 or by years, and else NoColumn.
func (s *survey) counts(row record) int {
	first, start, count := NoColumn, 0, 0
	for i, c := range row.cells[:min(len(row.cells), s.width)] {
		if !s.columns[i].numeric || len(c) == 0 {
			continue
		}
		n, err := strconv.Atoi(string(c))
		if first == NoColumn {
			first, start = i, n
		}
		if err != nil || n != start+count {
			return NoColumn
		}
		count++
	}
	if count < 3 || start != 0 && start != 1 && (start < 1800 || start > 2100) {
		return NoColumn
	}
	return first
}
