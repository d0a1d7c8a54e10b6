package sheet

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/ngpipe/ngpipe/stages/data"
)

// A Type says how to read a column.
type Type uint8

// The types. Only [Reader.Load] takes Auto.
const (
	Skip Type = iota
	Number
	Text
	Auto
)

// TypeOf is Text for a categorical column, and Number for another.
func TypeOf(categorical bool) Type {
	if categorical {
		return Text
	}
	return Number
}

// A Block is some consecutive rows. Its memory serves the next block too.
type Block struct {
	// Lines has the line on which each row begins.
	Lines []int
	// Columns has an entry for each column of the file, which is empty if that was skipped.
	// Labels come in the order of their first rows, and may repeat.
	Columns []data.Column
	// Verbatim has the cells of the columns that were asked for in that way, and nil for the others.
	Verbatim [][][]byte

	bytes   int
	skipped passedLines
}

// A parser turns chunks into blocks, for one goroutine.
type parser struct {
	*Reader
	Block
	types []Type
	plain []bool             // for each column, whether it is numbers and nothing more
	codes []map[string]int32 // for each column of text, by the cells as written
	mark  byte
}

func (r *Reader) newParser(types []Type, verbatim []int) *parser {
	width := len(types)
	p := &parser{Reader: r, types: types, plain: make([]bool, width), codes: make([]map[string]int32, width), mark: r.spelling.mark}
	if p.mark == r.dialect.separator {
		p.mark = noMark
	}
	p.Columns, p.Verbatim = make([]data.Column, width), make([][][]byte, width)
	for _, column := range verbatim {
		p.Verbatim[column] = [][]byte{}
	}
	for i, t := range types {
		p.Columns[i] = data.Column{Name: r.Names[i], Categorical: t == Text}
		if p.plain[i] = t == Number && p.Verbatim[i] == nil && r.spelling.units[i] != '%'; t == Text {
			p.codes[i] = map[string]int32{}
		}
	}
	return p
}

func resized[T any](values []T, length int) []T {
	return slices.Grow(values, max(0, length-len(values)))[:length]
}

func (p *parser) resize(rows int) {
	p.Lines = resized(p.Lines, rows)
	for i, t := range p.types {
		if c := &p.Columns[i]; t == Number {
			c.Numbers = resized(c.Numbers, rows)
		} else if t == Text {
			c.Codes = resized(c.Codes, rows)
		}
		if p.Verbatim[i] != nil {
			p.Verbatim[i] = resized(p.Verbatim[i], rows)
		}
	}
}

func (p *parser) parse(c chunk) error {
	text, rows, line := c.text, 0, c.line
	p.bytes, p.skipped = len(text), passedLines{}
	if c.final {
		text = p.withoutFooter(c)
	}
	for i, codes := range p.codes {
		clear(codes)
		p.Columns[i].Labels = p.Columns[i].Labels[:0]
	}
	// A row that is not whole fails, so blank lines cannot make a wide table's block large.
	p.resize(min(c.lines, len(text)/len(p.types)+1))
	for at := 0; at < len(text); {
		next, lines, isRow := p.dialect.emptyRow(text, at), 1, false
		switch {
		case next > 0:
			p.skipped.empty++
		case len(p.header) > 0 && text[at] == p.header[0] && len(p.types) > 1 && bytes.HasPrefix(text[at:], p.header):
			next, lines = at+len(p.header), countLines(p.header)
			p.skipped.headers++
		default:
			var culprit int
			if next, lines, culprit = p.row(text, at, rows); next > 0 {
				isRow = true
				break
			}
			row := p.dialect.record(text, at, nil)
			if row.line = line; !row.isComment() {
				return p.explain(row, culprit)
			}
			next = afterLineEnd(text, at+bytes.IndexAny(text[at:], "\r\n"))
			p.skipped.comments++
		}
		if isRow {
			p.Lines[rows] = line
			rows++
		}
		at, line = next, line+max(lines, 1)
	}
	p.resize(rows)
	p.blankSentinels()
	return nil
}

// row stores the row at text[start], and returns where the next begins and how many lines it has, if more
// than one. If it cannot be read, next is 0 and culprit is the column at which that became clear.
func (p *parser) row(text []byte, start, row int) (next, lines, culprit int) {
	d, at, last, hasQuotes := &p.dialect, start, false, false
	separator := int(d.separator)
	if separator == blanks || separator == oneColumn {
		separator = -1 // no byte is sure to end a cell and not its row
	}
	for i, plain := range p.plain {
		if last {
			return 0, 0, i
		}
		if plain {
			begin := d.skip(text, at, padding)
			mark, inQuotes := p.mark, text[begin] == '"'
			if inQuotes {
				begin, mark = begin+1, p.spelling.mark
			}
			x, end, ok := parsePlain(text, begin, mark)
			if inQuotes {
				end, ok = end+1, ok && text[end] == '"'
			}
			if p.Columns[i].Numbers[row] = x; ok && int(text[end]) == separator {
				at = end + 1
				continue
			} else if ok {
				if next, ends, ok := d.boundary(text, end); ok {
					at, last = next, ends
					continue
				}
			}
		}
		c := d.cell(text, at)
		if c.quoting > quoted || !p.store(c.text, i, row) {
			return 0, 0, i
		}
		at, last, hasQuotes = c.next, c.last, hasQuotes || c.quoting == quoted
	}
	for !last {
		c := d.cell(text, at)
		if at, last = c.next, c.last; len(c.text) > 0 {
			return 0, 0, NoColumn
		}
	}
	if hasQuotes {
		inside := text[start : at-1] // without the last byte of the row's own line end
		if cr := bytes.IndexByte(inside, '\r'); cr >= 0 && cr < len(inside)-1 || bytes.IndexByte(inside, '\n') >= 0 {
			lines = countLines(text[start:at])
		}
	}
	return at, lines, NoColumn
}

func (p *parser) store(cell []byte, column, row int) (ok bool) {
	if kept := p.Verbatim[column]; kept != nil {
		if kept[row] = cell; !utf8.Valid(cell) {
			return false
		}
	}
	switch c := &p.Columns[column]; p.types[column] {
	case Number:
		c.Numbers[row], ok = p.spelling.number(cell)
		return ok && p.spelling.inUnit(column, cell, c.Numbers[row])
	case Text:
		if p.abandoned[column].Load() {
			c.Codes[row] = data.Missing
			return utf8.Valid(cell)
		}
		code, known := p.codes[column][string(cell)]
		if !known {
			if !utf8.Valid(cell) {
				return false
			}
			written := string(cell)
			code = data.Missing
			if label := clean(written); !p.spelling.missing[label] {
				code, c.Labels = int32(len(c.Labels)), append(c.Labels, label)
			}
			p.codes[column][written] = code
		}
		c.Codes[row] = code
	}
	return true
}

func (p *parser) blankSentinels() {
	for _, sentinel := range p.spelling.sentinels {
		for _, c := range p.Columns {
			for row, x := range c.Numbers {
				if x == sentinel {
					c.Numbers[row] = math.NaN()
				}
			}
		}
	}
}

// explain says why a row cannot be read.
func (r *Reader) explain(row record, column int) error {
	switch width := len(r.Names); {
	case row.broken != bare:
		return r.Fault(row.line, column, `a cell opens a quote that is not closed where a cell ends; inside quotes, a quote is written twice ("")`)
	case !fits(row, width):
		cause := fmt.Sprintf("the row has %s, but the table has %s (%s)", data.Count(len(row.cells), "cell"), data.Count(width, "column"), &r.dialect)
		if len(row.cells) > width {
			cause += "; a value that holds the separator needs quotes around it"
		}
		var fixes []Fix
		if row.line < r.dataLine+leastSampleLines {
			fixes = append(fixes, Fix{"the table begins below this line", "skip", strconv.Itoa(row.line)})
		}
		return r.Fault(row.line, NoColumn, cause, fixes...)
	case !utf8.Valid(row.cells[column]):
		return r.notUTF8(row.line, column, row.cells[column])
	}
	return r.notANumber(row.line, column, string(row.cells[column]))
}

func (r *Reader) notANumber(line, column int, word string) error {
	categorical := Fix{"the column holds categories", "categorical", r.Names[column]}
	x, isNumber := r.spelling.number([]byte(word))
	switch reading := readBothWays([]byte(word)); {
	case isNumber && !r.spelling.inUnit(column, []byte(word), x):
		return r.Fault(line, column, fmt.Sprintf("%q is not in the unit of the column's other values; give all of them the same percent or currency sign, or none", word))
	case reading.doubtful():
		small, large := min(reading.byPoint, reading.byComma), max(reading.byPoint, reading.byComma)
		return r.Fault(line, column, fmt.Sprintf("%q may be %v or %v, and the first rows do not show which", word, small, large),
			Fix{"the decimal mark is a point", "decimal", "."}, Fix{"it is a comma", "decimal", ","})
	case reading.withPoint || reading.withComma:
		return r.Fault(line, column, fmt.Sprintf("%q is not a number where the decimal mark is %q", word, string(r.spelling.mark)),
			Fix{"the file has the other mark", "decimal", string('.' + ',' - r.spelling.mark)}, categorical)
	}
	fixes := []Fix{{"it stands for a missing value", "missing", word}, categorical, {"the column is no input", "ignore", r.Names[column]}}
	if line == r.dataLine && !r.HasHeader {
		fixes = append(fixes, Fix{"the line names the columns", "header", "true"})
	}
	cause := fmt.Sprintf("%.60q is not a number", word)
	if x, _ := strconv.ParseFloat(word, 64); math.IsInf(x, 0) {
		cause = fmt.Sprintf("%.60q is not a finite number", word)
	} else if hasNumeral(word) {
		cause += " (a cell may hold no unit, bracket or other text beside its number)"
	}
	return r.Fault(line, column, cause, fixes...)
}

var totalLabel = regexp.MustCompile(`(?i)^((grand )?totals?|sum|summe|gesamt|gesamtergebnis|totaal|totale|suma|somme|итого|合计|合計|average|mean):?$`)

// withoutFooter cuts empty rows, notes and rows of totals from the end of the last chunk.
func (p *parser) withoutFooter(c chunk) []byte {
	text := c.text
	for len(text) > 0 {
		body := bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
		start := bytes.LastIndexAny(body, "\r\n") + 1
		if p.dialect.emptyRow(text, start) == 0 {
			// An odd quote ends a cell that began on an earlier line.
			if len(c.text)-start > footerBytes || bytes.Count(text[start:], []byte{'"'})%2 == 1 || !p.isFooter(p.dialect.record(text, start, nil), text[:start]) {
				break
			}
			p.skipped.footer = c.line + countLines(text[:start])
		}
		text = text[:start]
	}
	return text
}

func (p *parser) isFooter(row record, before []byte) bool {
	first := slices.IndexFunc(row.cells, func(c []byte) bool { return len(c) > 0 })
	if row.isRule() || first < 0 {
		return row.isRule()
	}
	label := row.cells[first]
	if len(p.types) == 1 || isNumber(label) || p.spelling.isMissingNumber(label) {
		return false
	}
	// A row with other words, or with nothing above it to add up, is a row of values.
	hasWords := slices.ContainsFunc(row.cells[first+1:], func(c []byte) bool { return !isNumber(c) && !p.spelling.isMissingNumber(c) })
	if totalLabel.Match(label) && slices.ContainsFunc(row.cells, isNumber) && !hasWords && len(before) > 0 && !bytes.Contains(before, label) {
		return true
	}
	return row.filled() == 1 && first == 0 && (len(row.cells) == 1 || p.guesses[0] == Number)
}

// passedLines counts the lines among and below the rows that are no rows.
type passedLines struct {
	empty, comments, headers int
	footer                   int // the first line of one
}

func (p *passedLines) add(later passedLines) {
	*p = passedLines{p.empty + later.empty, p.comments + later.comments, p.headers + later.headers, later.footer}
}

func (p passedLines) notes() (notes []string) {
	for i, count := range []int{p.empty, p.comments, p.headers} {
		if count > 0 {
			notes = append(notes, "passed over "+data.Count(count, []string{"empty row", "comment line", "repeated header"}[i]))
		}
	}
	if p.footer > 0 {
		notes = append(notes, fmt.Sprintf("passed over the notes or totals below the table, from line %d on", p.footer))
	}
	return notes
}
