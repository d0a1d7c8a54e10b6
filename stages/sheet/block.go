package sheet

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/ngpipe/ngpipe/stages/data"
)

// A Type says how to read a column.
type Type uint8

// The types. Only [Reader.Load] takes those from Auto on.
const (
	Skip Type = iota
	Number
	Text
	// Auto becomes numbers or text, and is refused if it is numbers with words among them.
	Auto
	// Whole is Auto, but it keeps any number of different texts.
	Whole
	// Lenient is Auto, but a column that would be refused is abandoned.
	Lenient
)

// TypeOf is Text for a categorical column, and Number for another.
func TypeOf(categorical bool) Type {
	if categorical {
		return Text
	}
	return Number
}

// resolve takes what a column's first rows hold, where its type is open.
func (r *Reader) resolve(t Type, column int) Type {
	if t >= Auto {
		return r.guesses[column]
	}
	return t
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

	share   float64 // of the whole file, or 0 if that is not known
	claims  []claim
	spoiled []bool // the Lenient columns with a cell that could not be read
	skipped passedLines
	ended   bool // by the key end
}

// A builder decides which records are rows, and makes blocks of them. It serves one goroutine.
type builder struct {
	*Reader
	Block
	plan  Plan
	types []Type             // Skip, Number or Text
	codes []map[string]label // for each column of text, by the cells as written
	rows  int
	claim claim // of the row being stored
	// held has the records that are no rows if only their like follows: empty ones, and notes.
	held []record
}

type label struct {
	code      int32
	saysTotal bool
}

func (r *Reader) newBuilder(plan Plan) *builder {
	width := len(plan.Types)
	b := &builder{Reader: r, plan: plan, codes: make([]map[string]label, width)}
	b.Columns, b.Verbatim, b.spoiled = make([]data.Column, width), make([][][]byte, width), make([]bool, width)
	for _, column := range plan.Verbatim {
		b.Verbatim[column] = [][]byte{}
	}
	for i, t := range plan.Types {
		b.types = append(b.types, r.resolve(t, i))
		b.Columns[i] = data.Column{Name: r.Names[i], Categorical: b.types[i] == Text}
		if b.types[i] == Text {
			b.codes[i] = map[string]label{}
		}
	}
	return b
}

func resized[T any](values []T, length int) []T {
	return slices.Grow(values, max(0, length-len(values)))[:length]
}

func (b *builder) resize(rows int) {
	b.Lines = resized(b.Lines, rows)
	for i, t := range b.types {
		if c := &b.Columns[i]; t == Number {
			c.Numbers = resized(c.Numbers, rows)
		} else if t == Text {
			c.Codes = resized(c.Codes, rows)
		}
		if b.Verbatim[i] != nil {
			b.Verbatim[i] = resized(b.Verbatim[i], rows)
		}
	}
}

// reset begins a block.
func (b *builder) reset() {
	b.rows, b.claims, b.skipped = 0, b.claims[:0], passedLines{}
	for i, codes := range b.codes {
		clear(codes)
		b.Columns[i].Labels = b.Columns[i].Labels[:0]
	}
}

// beginRow makes room for a row, whose cells are then stored in any order.
func (b *builder) beginRow() error {
	b.claim.label = ""
	if b.rows < len(b.Lines) {
		return nil
	}
	if b.rows*len(b.types) > data.MaxCells/8 { // ragged rows may be far smaller in the file
		return b.tooLarge(8*b.rows, len(b.types))
	}
	b.resize(b.rows + b.rows/2 + 4)
	return nil
}

func (b *builder) endRow(line int) {
	if b.claim.label != "" {
		b.claim.row, b.claim.line = b.rows, line
		b.claims = append(b.claims, b.claim)
	}
	b.Lines[b.rows] = line
	b.rows++
}

// isAmongRows reports that the next row of values can be stored without a look at the records above it.
func (b *builder) isAmongRows() bool { return len(b.held) == 0 }

// add takes the next record, whose memory may be used again afterwards, but for that of the cells' contents.
func (b *builder) add(row record) error {
	switch width := len(b.types); {
	case b.endsAt(row):
		b.skipped.footer, b.ended = row.line, true
	case row.comment && (!row.fits(width) || b.guesses[0] == Number):
		b.skipped.comments++
	case b.repeatsHeader(row):
		b.skipped.headers++
	case row.used() == 0 && b.counts(row) && (width > 1 || bytes.ContainsRune(row.text, '"')):
		return b.addRows(append(b.held, row))
	case row.used() == 0 && !b.counts(row) && len(b.held) > 0:
		b.skipped.empty++
	case row.used() == 0 || b.isNote(row):
		row.cells = slices.Clone(row.cells)
		b.held = append(b.held, row)
	default:
		return b.addRows(append(b.held, row))
	}
	return nil
}

// counts reports whether a record without values is a row. In a table of one column, "" is a missing value,
// and so is an empty line between rows if each row counts.
func (b *builder) counts(empty record) bool {
	return b.plan.EveryRow && len(empty.cells) >= len(b.types) || len(b.types) == 1 && bytes.ContainsRune(empty.text, '"')
}

// addRows takes records above which the table does not end.
func (b *builder) addRows(rows []record) error {
	b.held = rows[:0]
	for _, row := range rows {
		if row.used() == 0 && !b.counts(row) {
			b.skipped.empty++
			continue
		}
		if err := b.beginRow(); err != nil {
			return err
		}
		if row.fault != "" || !row.fits(len(b.types)) && !b.options.Ragged {
			return b.misshapen(row)
		}
		for column := range b.types {
			if !b.store(row.cell(column), column) {
				return b.unreadable(row.line, column, row.cell(column))
			}
		}
		b.endRow(row.line)
	}
	return nil
}

func (r *Reader) endsAt(row record) bool {
	return r.options.End != "" && bytes.HasPrefix(row.opening(), []byte(r.options.End))
}

// repeatsHeader leaves out a header that a row of values could equal.
func (r *Reader) repeatsHeader(row record) bool {
	return slices.EqualFunc(row.cells, r.header.cells, bytes.Equal) && row.filled() > 1 &&
		slices.ContainsFunc(row.cells, func(c []byte) bool { return len(c) > 0 && !isNumber(c) })
}

// isNote reports a drawn line, or a record of one cell with two of three signs: it cannot be a row, it is
// a phrase, and it stands apart from the rows. Where each row counts, the first sign is needed.
func (b *builder) isNote(row record) bool {
	cell := row.opening()
	if row.isRule() || row.filled() != 1 || len(b.types) == 1 || isNumber(cell) || b.spelling.isMissingNumber(cell) {
		return row.isRule()
	}
	column, apart := row.used()-1, len(b.held) > 0
	isPhrase := bytes.ContainsAny(cell, " :") && cell[0]-'0' > 9
	if !row.fits(len(b.types)) && !b.options.Ragged || column >= len(b.types) || b.guesses[column] == Number {
		return isPhrase || apart
	}
	return isPhrase && apart && !b.plan.EveryRow
}

// finish ends a block, which may be the file's last.
func (b *builder) finish(last bool) error {
	if !last && !b.ended {
		if err := b.addRows(b.held); err != nil {
			return err
		}
	}
	if note := slices.IndexFunc(b.held, func(row record) bool { return row.used() > 0 }); note >= 0 {
		b.skipped.footer = b.held[note].line
	}
	b.resize(b.rows)
	for _, sentinel := range b.spelling.sentinels {
		for _, c := range b.Columns {
			for row, x := range c.Numbers {
				if x == sentinel {
					c.Numbers[row] = math.NaN()
				}
			}
		}
	}
	if len(b.claims) > 0 && b.plan.EveryRow {
		b.skipped.total = b.claims[len(b.claims)-1].line
	}
	return nil
}

// store reads a cell of the row that has begun.
func (b *builder) store(cell []byte, column int) (ok bool) {
	if kept := b.Verbatim[column]; kept != nil {
		kept[b.rows] = cell
		if !utf8.Valid(cell) {
			return false
		}
	}
	c, isClaim := &b.Columns[column], false
	switch {
	case b.types[column] == Number:
		c.Numbers[b.rows], ok = b.spelling.number(cell)
		if ok && b.spelling.inUnit(column, cell, c.Numbers[b.rows]) {
			return true
		}
		isClaim = saysTotal(cell)
		ok = isClaim
	case b.types[column] == Skip || b.abandoned[column].Load():
		isClaim, ok = saysTotal(cell), b.types[column] == Skip || utf8.Valid(cell)
		if c.Categorical {
			c.Codes[b.rows] = data.Missing
		}
	default:
		var known label
		known, ok = b.label(cell, column)
		c.Codes[b.rows], isClaim = known.code, known.saysTotal
	}
	if isClaim && (b.claim.label == "" || b.types[column] == Number) {
		b.claim = claim{label: string(cell), column: column, displaces: b.types[column] == Number && b.plan.Types[column] != Lenient}
	}
	if !ok && b.plan.Types[column] == Lenient {
		b.spoiled[column], ok = true, true
	}
	return ok
}

// label gives a cell of text its code in the block.
func (b *builder) label(cell []byte, column int) (l label, ok bool) {
	if l, ok = b.codes[column][string(cell)]; ok || !utf8.Valid(cell) {
		return l, ok
	}
	c, written := &b.Columns[column], string(cell)
	l = label{data.Missing, saysTotal(cell)}
	if text := clean(written); !b.spelling.missing[text] {
		l.code, c.Labels = int32(len(c.Labels)), append(c.Labels, text)
	}
	b.codes[column][written] = l
	return l, true
}

// passedLines counts the lines among and below the rows that are no rows.
type passedLines struct {
	empty, comments, headers int
	footer                   int // the first line of one
	total                    int // the last line that calls itself a total and is a row all the same
}

func (p *passedLines) add(later passedLines) {
	*p = passedLines{p.empty + later.empty, p.comments + later.comments, p.headers + later.headers, later.footer, max(p.total, later.total)}
}

func (p passedLines) notes() (notes []string) {
	for i, count := range []int{p.empty, p.comments, p.headers} {
		if count > 0 {
			notes = append(notes, "passed over "+data.Count(count, []string{"empty row", "comment line", "repeated header"}[i]))
		}
	}
	if p.total > 0 {
		notes = append(notes, fmt.Sprintf("line %d calls itself a total, and is taken as a row like any other", p.total))
	}
	if p.footer > 0 {
		notes = append(notes, fmt.Sprintf("passed over what stands below the table, from line %d on", p.footer))
	}
	return notes
}
