package sheet

import (
	"bytes"
	"slices"
)

// The layout is found in at most so many rows, and in at least so many lines however long they are.
const (
	mostSampleRows   = 1000
	leastSampleLines = 16
)

// A survey is what the first records of a source show of the table.
type survey struct {
	*Reader
	separator byte
	records   []record // without empty rows and drawn lines
	rules     []int    // the lines that are drawn
	body      []record // the stretch of records of equal width that is most like the table
	width     int      // of the body, without padding

	// These are set by profile.
	columns []columnProfile
	filled  int // the median number of cells with a value in the body
}

// newSurvey takes the longest stretch as the body, and favours one at the end over the text that may come before a table.
func (r *Reader) newSurvey(records []record, separator byte) *survey {
	s := &survey{Reader: r, separator: separator, width: 1}
	var rows []record
	for _, row := range records {
		if row.isRule() {
			s.rules = append(s.rules, row.line)
			continue
		}
		if len(rows) > 0 && r.endsAt(row) {
			break
		}
		s.records = append(s.records, row)
		if !row.comment {
			rows = append(rows, row)
		}
	}
	best := -1
	for from, to := 0, 0; from < len(rows); from = to {
		for to < len(rows) && len(rows[to].cells) == len(rows[from].cells) {
			to++
		}
		score := to - from
		if len(rows[from].cells) == 1 {
			score = 0
		} else if score > 1 && to+3 > len(rows) {
			score *= 3
		}
		if score >= best {
			best, s.body = score, rows[from:to]
		}
	}
	for _, row := range s.body {
		s.width = max(s.width, row.used())
	}
	return s
}

// A columnProfile is what the body holds in one column.
type columnProfile struct {
	numeric bool
	labels  map[string]int // how often each value occurs, in a column of text whose values recur
}

func (s *survey) profile() {
	rows := s.body[min(1, len(s.body)-1):] // the first may be the header
	s.columns = make([]columnProfile, s.width)
	for i := range s.columns {
		balance, present := 0, 0
		for _, row := range rows {
			if c := row.cells[i]; isNumber(c) || isLimit(c) {
				balance++
			} else if !s.spelling.isMissingNumber(c) {
				balance, present = balance-1, present+1
			}
		}
		if s.columns[i].numeric = balance > 0; balance > 0 {
			continue
		}
		labels := map[string]int{}
		for _, row := range s.records {
			if row.fits(s.width) && (row.line == s.body[0].line || !slices.EqualFunc(row.cells, s.body[0].cells, bytes.Equal)) {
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
		case column.numeric && (isNumber(c) || isLimit(c)):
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
