package sheet

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
)

// A columnProfile is what the run holds in one column.
type columnProfile struct {
	numeric bool
	labels  map[string]int // how often each value occurs, in a column of text whose values recur
}

func (s *survey) profile(words *spelling) {
	s.spelling = words
	rows := s.run[min(1, len(s.run)-1):] // the first may be the header
	s.columns = make([]columnProfile, s.width)
	for i := range s.columns {
		balance, present := 0, 0
		for _, row := range rows {
			if c := row.cells[i]; isNumber(c) {
				balance++
			} else if !words.isMissingNumber(c) {
				balance, present = balance-1, present+1
			}
		}
		if s.columns[i].numeric = balance > 0; balance > 0 {
			continue
		}
		labels := map[string]int{}
		for _, row := range s.records {
			if fits(row, s.width) && (row.at == s.run[0].at || !bytes.Equal(row.text, s.run[0].text)) {
				labels[string(row.cells[i])]++
			}
		}
		if 2*(len(labels)-1) <= present {
			s.columns[i].labels = labels
		}
	}
	filled := make([]int, len(rows))
	for i, row := range rows {
		filled[i] = row.filled()
	}
	slices.Sort(filled)
	s.filled = filled[len(filled)/2]
}

// evidence counts how a row's cells agree with their columns.
type evidence struct {
	numbers, words int // in columns of numbers
	known, novel   int // in columns of recurring labels
}

func (s *survey) weigh(cells [][]byte) (e evidence) {
	for i, c := range cells[:min(len(cells), s.width)] {
		switch column := s.columns[i]; {
		case column.numeric && isNumber(c):
			e.numbers++
		case s.spelling.isMissingNumber(c):
		case column.numeric:
			e.words++
		case column.labels[string(c)] > 1:
			e.known++
		case column.labels != nil:
			e.novel++
		}
	}
	return e
}

func (s *survey) hasNumbers() bool {
	return slices.ContainsFunc(s.columns, func(c columnProfile) bool { return c.numeric })
}

// looksLikeNames reports whether cells are more like names of the columns than values of them.
func (s *survey) looksLikeNames(cells [][]byte) bool {
	e := s.weigh(cells)
	if s.hasNumbers() {
		return e.words > e.numbers+e.known
	}
	return e.novel >= 3*e.known && !(len(s.run) == 1 && slices.ContainsFunc(cells, isNumber))
}

// isSurelyData reports a whole row of values.
func (s *survey) isSurelyData(row record) bool {
	if !fits(row, s.width) || 2*row.filled() <= s.filled || row.isComment() {
		return false
	}
	e := s.weigh(row.cells)
	return e.numbers > e.words || !s.hasNumbers() && !s.looksLikeNames(row.cells)
}

// mayBeData reports a row that must not be passed over as a title, though it may be short or damaged.
func (s *survey) mayBeData(row record) bool {
	e := s.weigh(row.cells)
	begins := s.weigh(row.cells[:1])
	return !row.isComment() && e.numbers+e.known >= max(1, e.words) && (begins.numbers+begins.known > 0 || 2*row.filled() > s.filled)
}

// headerCells returns a row as a header, and whether it has a name or an empty cell for each column.
func (s *survey) headerCells(row record) (cells [][]byte, ok bool) {
	cells = row.cells
	switch first := cells[0]; {
	case row.used() == s.width+1 && (string(first) == "#" || string(first) == "%" || bytes.HasSuffix(first, []byte(":"))):
		return cells[1 : s.width+1], true
	case len(cells) == s.width-1 && s.hasRowNames():
		return slices.Concat([][]byte{nil}, cells), true
	case row.isComment():
		cells = slices.Concat([][]byte{bytes.TrimLeft(first, "# ")}, cells[1:])
	}
	if len(cells) < s.width || row.used() > len(s.run[0].cells) {
		return cells, false
	}
	return cells[:max(s.width, row.used())], true
}

// hasRowNames reports whether the rows begin as R writes them, with a name that the header has no cell for.
func (s *survey) hasRowNames() bool {
	names := map[string]bool{}
	for i, row := range s.run {
		if name := string(row.cells[0]); row.firstCell == quoted || name == strconv.Itoa(i+1) {
			names[name] = true
		}
	}
	return len(names) == len(s.run) && len(names) > 1
}

// headerWith returns the first record that could be the header and has most of the expected names, or -1.
// It does not look below rows with numbers, where a name is more likely a value.
func (s *survey) headerWith(expect []string) int {
	wanted := make(map[string]bool, len(expect))
	for _, name := range expect {
		wanted[nameGist(name)] = true
	}
	for i, valueRows := 0, 0; i < len(s.records) && len(wanted) > 0 && valueRows < 3; i++ {
		row := s.records[i]
		if len(row.cells) > s.width+1 && row.used() > len(s.run[0].cells)+1 || len(row.cells) < s.width-1 {
			continue
		}
		cells, ok := s.headerCells(row)
		if !ok || 2*named(cells) <= s.width {
			continue
		}
		found := map[string]bool{}
		for _, c := range cells {
			if gist := nameGist(string(c)); wanted[gist] && (valueRows == 0 || !isNumber(c)) {
				found[gist] = true
			}
		}
		if 2*len(found) > len(wanted) {
			return i
		}
		if row.at >= s.run[0].at {
			valueRows++
		}
	}
	return -1
}

// findHeader returns the records with the header, or -1, and with the first row of values.
func (r *Reader) findHeader(s *survey) (header, first int, err error) {
	stated := r.options.Header
	denied := stated != nil && !*stated
	if header = s.headerWith(r.options.Expect); header >= 0 && !denied {
		return header, s.belowUnits(header), nil
	}
	candidates, first := s.above()
	if denied || stated == nil && r.options.unnamed > 0 {
		return -1, slices.Min(append(candidates, first)), nil
	}
	switch complete := slices.DeleteFunc(slices.Clone(candidates), s.lacksNames); {
	case len(complete) == 1:
		header = complete[0]
	case len(candidates) == 1 || len(candidates) > 1 && stated != nil:
		header = candidates[0]
	case len(candidates) > 1:
		upper, lower := s.records[candidates[len(candidates)-2]].line, s.records[candidates[len(candidates)-1]].line
		return 0, 0, r.Fault(upper, NoColumn, fmt.Sprintf("both this line and line %d look like the header", lower),
			Fix{"the first is", "header", "true"}, Fix{"the second is", "skip", strconv.Itoa(lower - 1)})
	default:
		return r.withoutPlainHeader(s, first)
	}
	return header, s.belowUnits(header), nil
}

// above looks upward from the first row that surely has values. It returns the adjacent records that
// look like a header, from the top, and the first record that may have values.
func (s *survey) above() (candidates []int, first int) {
	if first = slices.IndexFunc(s.records, s.isSurelyData); first < 0 {
		// Nothing recurs, so the first row that is whole is taken as the header.
		first = slices.IndexFunc(s.records, func(row record) bool { return row.at == s.run[0].at })
		if whole := slices.IndexFunc(s.records[first:], func(row record) bool { return 2*row.filled() > s.width }); whole >= 0 {
			first += whole
		}
		if s.isHeaderLike(s.records[first]) {
			return []int{first}, first + 1
		}
	}
	for i := first - 1; i >= 0; i-- {
		row := s.records[i]
		switch {
		case candidates != nil && row.isComment():
			return candidates, first
		case s.isHeaderLike(row):
			candidates = slices.Insert(candidates, 0, i)
			if row.gapAbove {
				return candidates, first
			}
		case candidates != nil:
			return candidates, first
		case s.mayBeData(row):
			first = i
		case s.records[i+1].gapAbove:
			return nil, first
		}
	}
	return candidates, first
}

func (s *survey) isHeaderLike(row record) bool {
	cells, ok := s.headerCells(row)
	return ok && 2*named(cells) > min(s.width, s.filled) && s.looksLikeNames(cells)
}

// named counts a header's names, and an empty first cell beside them, under which pandas and R write row names.
func named(cells [][]byte) int {
	count := record{cells: cells}.filled()
	if len(cells[0]) == 0 && count == len(cells)-1 {
		count++
	}
	return count
}

// lacksNames reports a record in which a name repeats, or is empty though an earlier one is not.
func (s *survey) lacksNames(index int) bool {
	cells, _ := s.headerCells(s.records[index])
	seen, begun := map[string]bool{}, false
	for _, c := range cells {
		if begun && (len(c) == 0 || seen[string(c)]) {
			return true
		}
		seen[string(c)], begun = true, begun || len(c) > 0
	}
	return false
}

// belowUnits returns the first record after the header and after up to two rows of words where numbers belong.
func (s *survey) belowUnits(header int) int {
	first := header + 1
	for ; first < min(len(s.records)-1, header+3); first++ {
		row := s.records[first]
		e := s.weigh(row.cells)
		// One word alone may be a stray value. A dash is how such rows mark a column without a unit.
		dashes := len(slices.DeleteFunc(slices.Clone(row.cells), func(c []byte) bool { return string(c) != "-" }))
		if e.numbers+e.known > 0 || !s.hasNumbers() || e.words+dashes < 2 && !(e.words == 1 && bytes.ContainsAny(row.text, "([")) {
			break
		}
	}
	return first
}

// withoutPlainHeader decides on a table whose first row looks like values, and asks where that may deceive.
func (r *Reader) withoutPlainHeader(s *survey, first int) (header, rows int, err error) {
	row, stated := s.records[first], r.options.Header != nil
	if first > 0 && !row.gapAbove {
		// Under the separator of blanks, any title has several cells.
		if above := s.records[first-1]; !above.isComment() && above.filled() > 1 && 2*above.filled() >= s.width &&
			(s.dialect.separator != blanks || stated) {
			return 0, 0, r.Fault(above.line, NoColumn, fmt.Sprintf("this looks like a header of %d names, but the rows below have %d cells",
				above.used(), s.width), Fix{"it is a title", "skip", strconv.Itoa(row.line - 1)})
		}
	}
	if _, ok := s.headerCells(row); stated && ok {
		return first, first + 1, nil
	}
	if column := s.nameAmongValues(first); column != NoColumn {
		return 0, 0, r.Fault(row.line, column, fmt.Sprintf("%.60q may be a column's name or a value", row.cells[column]),
			Fix{"the line names the columns", "header", "true"}, Fix{"it is a row of values", "header", "false"})
	}
	return -1, first, nil
}

// nameAmongValues returns a column in which a row of numbers gives a sign of being a header, or NoColumn.
func (s *survey) nameAmongValues(index int) int {
	const enoughRows = 10
	row := s.records[index]
	if !fits(row, s.width) || index+1 == len(s.records) {
		return NoColumn
	}
	for i, column := range s.columns {
		once := 0
		for _, count := range column.labels {
			once += 1 / count
		}
		if once == 1 && column.labels[string(row.cells[i])] == 1 && len(s.run) > enoughRows && !s.spelling.isMissingNumber(row.cells[i]) {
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
