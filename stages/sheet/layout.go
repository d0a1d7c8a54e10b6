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

// The layout is found in at most so many rows, and in at least so many lines however long they are.
const (
	mostSampleRows   = 1000
	leastSampleLines = 16
)

// findLayout fills in the Reader, and leaves its source at the first row.
func (r *Reader) findLayout() error {
	sample, err := r.readSample()
	if err != nil {
		return err
	}
	s := r.chooseSeparator(sample)
	if len(s.run) == 0 {
		return r.Fault(0, NoColumn, "there is no table in it: it is empty, or has only comments")
	}
	if len(s.run[0].cells) > MaxColumns {
		return r.Fault(s.run[0].line, NoColumn, fmt.Sprintf("the row has more than the limit of %d columns", MaxColumns))
	}
	r.dialect, r.spelling = s.dialect, newSpelling(r.options.Format)
	s.profile(&r.spelling)
	header, first, err := r.findHeader(s)
	if err != nil {
		return err
	}
	if err := r.name(s, header); err != nil {
		return err
	}
	r.notePreamble(s.records, header, first)
	at := len(sample)
	if r.dataLine = r.source.line + countLines(sample); first < len(s.records) {
		at, r.dataLine = s.records[first].at, s.records[first].line
	}
	rows := slices.DeleteFunc(slices.Clone(s.records[first:]), func(row record) bool {
		return !fits(row, len(r.Names)) || row.isComment() || bytes.Equal(row.text, r.header)
	})
	r.guesses = r.spelling.learn(rows, len(r.Names), r.dialect.separator)
	r.source.pending, r.source.line = r.source.pending[at:], r.dataLine
	return nil
}

// readSample passes over the lines to skip, and returns whole lines from the start of what is pending.
func (r *Reader) readSample() (sample []byte, err error) {
	s := &r.source
	for size := chunkBytes; ; {
		if s.pending, err = r.fill(s.pending, size); err != nil {
			return nil, err
		}
		if s.line == 1 && isBinary(s.pending) {
			return nil, r.Fault(0, NoColumn, "this is not a table of text: save a workbook's sheet as CSV, unpack an archive, and end a gzip file's name in .gz",
				Fix{"it is text in UTF-16", "encoding", "utf-16le"})
		}
		sample = s.pending
		if !s.ended { // the last byte may be half of a line end
			sample = sample[:bytes.LastIndexAny(sample[:len(sample)-1], "\r\n")+1]
			if len(sample) > 0 {
				sample = s.pending[:afterLineEnd(s.pending, len(sample)-1)]
			}
		}
		skipped := s.line
		for ; s.line <= r.options.Skip && len(sample) > 0; s.line++ {
			next := afterLineEnd(sample, bytes.IndexAny(sample, "\r\n"))
			sample, s.pending = sample[next:], s.pending[next:]
		}
		switch {
		case s.ended || countLines(sample) >= leastSampleLines || size > MaxRowBytes && len(sample) > 0:
			return sample, nil
		case s.line > skipped:
		case size > MaxRowBytes:
			return nil, r.rowTooLong(s.line)
		default:
			size *= 2
		}
	}
}

func isBinary(start []byte) bool {
	for _, magic := range []string{"PK\x03\x04", "\xd0\xcf\x11\xe0", "\x1f\x8b", "PAR1\x15", "%PDF-"} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return true
		}
	}
	return bytes.IndexByte(start[:min(len(start), 4)], 0) >= 0
}

// A survey is the start of a file as one separator cuts it.
type survey struct {
	dialect dialect
	records []record // without empty rows and rules
	run     []record // the stretch of records of equal width that is most like the table
	width   int      // of the run, without cells at the end that are always empty

	// These are set by profile.
	spelling *spelling
	columns  []columnProfile
	filled   int // the median number of cells with a value in the run
}

func newSurvey(sample []byte, line int, separator byte) *survey {
	s := &survey{dialect: newDialect(separator)}
	gap, width := false, 0
	for at := 0; at < len(sample) && len(s.records) < mostSampleRows; {
		if next := s.dialect.emptyRow(sample, at); next > 0 {
			at, line, gap = next, line+1, true
			continue
		}
		row := s.dialect.record(sample, at, make([][]byte, 0, width))
		row.line, row.gapAbove, width = line, gap, len(row.cells)
		if at, line = at+len(row.text), line+countLines(row.text); !row.isRule() && !isSeparatorLine(row.text) {
			s.records, gap = append(s.records, row), false
		}
	}
	s.findRun()
	return s
}

// isSeparatorLine reports the line `sep=;`, by which a file tells Excel its separator.
func isSeparatorLine(line []byte) bool {
	line = bytes.Trim(line, "\"\r\n")
	return len(line) == len("sep=;") && bytes.EqualFold(line[:4], []byte("sep="))
}

// findRun takes the longest stretch, and favours one at the end over the text that may come before a table.
func (s *survey) findRun() {
	single := s.dialect.separator == oneColumn
	rows := slices.DeleteFunc(slices.Clone(s.records), func(r record) bool { return r.isComment() && !single })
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
			best, s.run = score, rows[from:to]
		}
	}
	for _, row := range s.run {
		s.width = max(s.width, row.used())
	}
	s.width = max(s.width, 1)
}

// fits reports whether a row has a table's cells, and at most empty ones after them.
func fits(row record, width int) bool { return len(row.cells) >= width && row.used() <= width }

// separators are tried in this order, and the first wins a tie. A row such as 1,5;2,5 is more likely
// to have decimal commas than semicolons in its values.
var separators = []byte{'\t', ';', '|', ',', blanks, oneColumn}

func (r *Reader) chooseSeparator(sample []byte) *survey {
	if separator, given := r.options.separator(); given {
		return newSurvey(sample, r.source.line, separator)
	}
	var best *survey
	bestScore := -1.0
	for _, separator := range separators {
		if separator != oneColumn && bytes.IndexByte(sample, separator) < 0 {
			continue
		}
		s := newSurvey(sample, r.source.line, separator)
		if separator != oneColumn && (len(s.run) == 0 || len(s.run[0].cells) == 1) {
			continue
		}
		if score := s.score(r.options.Expect); score > bestScore {
			best, bestScore = s, score
		}
		// No later separator can beat one that cuts every line into several single values, and finds the header.
		if s.width > 2 && bestScore == s.fullScore(r.options.Expect) {
			break
		}
	}
	return best
}

const headerScore = 2 * mostSampleRows

func (s *survey) fullScore(expect []string) float64 {
	return float64(len(s.records) + min(len(expect), 1)*headerScore)
}

// score counts the rows that fit the run, each by the share of its cells that look like single values.
// A row with the expected names counts for more than all of them.
func (s *survey) score(expect []string) (score float64) {
	for _, row := range s.records {
		if !fits(row, s.width) || row.isComment() && s.width > 1 {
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
	if s.dialect.separator == blanks { // they also stand between the words of labels and titles
		score *= 0.9
	}
	if s.headerWith(expect) >= 0 {
		score += headerScore
	}
	return score
}

// looksWhole reports whether a cell seems to be one value, and not several that another separator would cut apart.
func (s *survey) looksWhole(c []byte, row record) bool {
	switch {
	case !slices.ContainsFunc(c, func(b byte) bool { return b <= ' ' || b == ',' || b == ';' || b == '|' }) || s.isQuoted(c, row) || isNumber(c):
		return true
	case bytes.ContainsAny(c, "\t;|,") || s.dialect.separator == oneColumn || c[0] == '"' || bytes.Contains(c, []byte(`  `)) || bytes.Contains(c, []byte(` "`)):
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

// isQuoted reports whether a cell stands between quotes in its row, as far as a search can tell.
func (s *survey) isQuoted(c []byte, row record) bool {
	at := cap(row.text) - cap(c) // both lie in the sample, unless quotes were undoubled in the cell
	return at < 0 || at >= len(row.text) || at > 0 && row.text[at-1] == '"'
}

// name gives the columns their names, from the record with the header if there is one.
func (r *Reader) name(s *survey, header int) error {
	r.Names, r.padding = make([]string, s.width), len(s.run[0].cells)-s.width
	if r.HasHeader = header >= 0; r.HasHeader {
		row := s.records[header]
		cells, _ := s.headerCells(row)
		if r.header = bytes.Clone(row.text); !utf8.Valid(row.text) {
			return r.notUTF8(row.line, NoColumn, bytes.TrimSpace(row.text))
		}
		r.Names = make([]string, len(cells))
		for i, c := range cells {
			r.Names[i] = strings.Join(strings.Fields(clean(string(c))), " ")
		}
	}
	r.Names = distinctNames(r.Names)
	return nil
}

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

func (r *Reader) notUTF8(line, column int, text []byte) error {
	return r.Fault(line, column, fmt.Sprintf("%.60q is not UTF-8 text", text),
		Fix{"Excel saved the file as plain CSV in a Western language", "encoding", "windows-1252"})
}

func (r *Reader) notePreamble(records []record, header, first int) {
	top := first
	if header >= 0 {
		top = header
	}
	if r.options.Skip > 0 {
		r.notes = append(r.notes, "passed over "+data.Count(r.options.Skip, "line")+" at the top, as skip says")
	}
	if top > 0 {
		r.notes = append(r.notes, fmt.Sprintf("passed over %s of text above the table, which begins on line %d", data.Count(top, "line"), records[top].line))
	}
	if header >= 0 && first > header+1 {
		r.notes = append(r.notes, fmt.Sprintf("passed over line %d, which has units or the like below the header", records[header+1].line))
	}
}
