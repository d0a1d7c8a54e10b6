package sheet

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
)

// separators are tried in this order, and the first wins a tie. A row such as 1,5;2,5 is more likely
// to have decimal commas than semicolons in its values.
var separators = []byte{'\t', ';', '|', ',', blanks, oneColumn}

// chooseSeparator surveys the start of a text, which is on a line, as the likeliest separator cuts it.
func (r *Reader) chooseSeparator(sample []byte, line int) (best *survey) {
	if separator, given := r.options.separator(); given {
		return r.surveyText(sample, line, separator)
	}
	bestScore := -1.0
	for _, separator := range separators {
		if separator != oneColumn && bytes.IndexByte(sample, separator) < 0 {
			continue
		}
		s := r.surveyText(sample, line, separator)
		if separator != oneColumn && (len(s.body) == 0 || len(s.body[0].cells) == 1) {
			continue
		}
		if score := s.score(); score > bestScore {
			best, bestScore = s, score
		}
		// No later separator can beat one that cuts every line into several single values, and finds the header.
		if s.width > 2 && bestScore == float64(len(s.records)+min(len(r.options.Expect), 1)*headerScore) {
			break
		}
	}
	return best
}

func (r *Reader) surveyText(sample []byte, line int, separator byte) *survey {
	d, width := newDialect(separator), 0
	var records []record
	for at := 0; at < len(sample) && len(records) < mostSampleRows; {
		row := d.record(sample, at, line, make([][]byte, 0, width))
		row.comment = row.comment && separator != oneColumn
		at, line, width = at+len(row.text), line+row.lines, len(row.cells)
		// By a line such as sep=; a file tells Excel its separator.
		hint := bytes.Trim(row.text, "\"\r\n")
		if row.used() > 0 && !(len(hint) == len("sep=;") && bytes.EqualFold(hint[:4], []byte("sep="))) {
			records = append(records, row)
		}
	}
	s := r.newSurvey(records, separator)
	for i, row := range s.records {
		if len(s.body) > 0 && row.line <= s.body[0].line {
			s.records[i].cells = s.asHeader(row)
		}
	}
	return s
}

// asHeader gives a line above the rows the cells that it has if it is their header: without a mark such as #
// before the names, or with the cell that R leaves out above its row names.
func (s *survey) asHeader(row record) [][]byte {
	cells, first := row.cells, string(row.cells[0])
	isMark := len(bytes.Trim(cells[0], "#%")) == 0 || first[len(first)-1] == ':'
	switch {
	case (s.separator == blanks || row.comment) && first != "" && isMark && (row.comment || len(cells) == s.width+1):
		names := bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimSpace(row.text), cells[0]))
		if s.separator == blanks && (len(cells) != s.width+1 || wordGaps[0].Match(names) && wordGaps[1].Match(names)) {
			return cells[:1]
		}
		return cells[1:]
	case row.comment:
		return slices.Concat([][]byte{bytes.TrimLeft(cells[0], "# ")}, cells[1:])
	case len(cells) == s.width-1 && s.hasRowNames():
		return slices.Concat([][]byte{nil}, cells)
	}
	return cells
}

// wordGaps finds one space between words, and a wider gap. Where a line has both, two words may be a single name.
var wordGaps = [2]*regexp.Regexp{regexp.MustCompile(`\S \S`), regexp.MustCompile(`\S(  +|\t)\S`)}

// isQuoted reports whether a cell stands between quotes in its row.
func (r record) isQuoted(cell []byte) bool {
	at := cap(r.text) - cap(cell) // both lie in the sample, unless quotes were undoubled in the cell
	return at < 0 || at >= len(r.text) || at > 0 && r.text[at-1] == '"'
}

// hasRowNames reports whether the rows begin as R writes them, with a name that the header has no cell for.
// Between commas, a number without quotes may as well be the first half of a value.
func (s *survey) hasRowNames() bool {
	names := map[string]bool{}
	for i, row := range s.body {
		if name := string(row.cells[0]); row.isQuoted(row.cells[0]) || name == strconv.Itoa(i+1) && s.separator != ',' {
			names[name] = true
		}
	}
	return len(names) == len(s.body) && len(names) > 1
}

const headerScore = 2 * mostSampleRows

// score counts the rows that fit the body, each by the share of its cells that look like single values.
// A row with the expected names counts for more than all of them.
func (s *survey) score() (score float64) {
	for _, row := range s.records {
		if !row.fits(s.width) || row.comment {
			continue
		}
		whole := 0
		for _, c := range row.cells[:s.width] {
			if s.looksWhole(c, row) {
				whole++
			}
		}
		score += float64(whole) / float64(s.width)
	}
	if s.separator == blanks { // they also stand between the words of labels and titles
		score *= 0.9
	}
	if _, fits := s.withExpectedNames(); fits {
		score += headerScore
	}
	return score
}

// looksWhole reports whether a cell seems to be one value, and not several that another separator would cut apart.
func (s *survey) looksWhole(c []byte, row record) bool {
	switch {
	case !slices.ContainsFunc(c, func(b byte) bool { return b <= ' ' || b == ',' || b == ';' || b == '|' }) || row.isQuoted(c) || isNumber(c):
		return true
	case bytes.ContainsAny(c, "\t;|,") || s.separator == oneColumn || c[0] == '"' || bytes.Contains(c, []byte(`  `)) || bytes.Contains(c, []byte(` "`)):
		return false
	}
	numbers, pieces := 0, 0
	for piece := range bytes.FieldsSeq(c) {
		if pieces++; isNumber(piece) {
			numbers++
		}
	}
	return 2*numbers <= pieces
}
