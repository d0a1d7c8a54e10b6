package sheet

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	// chunkBytes of text and their numbers stay in a core's second-level cache.
	chunkBytes = 256 << 10
	// footerBytes are held back from each chunk but the last, which thus has all notes below the table.
	footerBytes = 4 << 10
)

// A text is a source of lines with separators.
type text struct {
	dialect
	table   *Reader
	in      io.Reader
	size    int64  // 0 if unknown
	pending []byte // has been read and not handed out
	line    int    // of the start of pending
	ended   bool   // whether pending is all that is left
}

func (r *Reader) openText(in io.Reader, isPacked bool) error {
	t := &text{table: r, size: r.options.Size, line: 1}
	if isPacked {
		unpacked, err := gzip.NewReader(in)
		if err != nil {
			return r.Fault(0, NoColumn, "it cannot be unpacked: "+err.Error())
		}
		in, t.size = unpacked, 0
	}
	t.in = decoded(in, r.options.Encoding)
	sample, err := t.readSample()
	if err != nil {
		return err
	}
	s := r.chooseSeparator(sample, t.line)
	t.dialect, r.source = newDialect(s.separator), t
	r.form = t.String()
	return r.findLayout(s)
}

// readSample passes over the lines to skip, and returns whole lines from the start of what is pending.
func (t *text) readSample() (sample []byte, err error) {
	for size := chunkBytes; ; {
		if t.pending, err = t.fill(t.pending, size); err != nil {
			return nil, err
		}
		if t.line == 1 && bytes.IndexByte(t.pending[:min(len(t.pending), 4)], 0) >= 0 {
			return nil, t.table.Fault(0, NoColumn, "this is no table of text, xlsx workbook or Parquet file",
				Fix{"it is text in UTF-16", "encoding", "utf-16le"})
		}
		before := t.line
		t.startAt(t.table.options.Skip + 1)
		switch sample = t.wholeLines(); {
		case t.ended || countLines(sample) >= leastSampleLines || size > MaxRowBytes && len(sample) > 0:
			return sample, nil
		case t.line > before:
		case size > MaxRowBytes:
			return nil, t.rowTooLong()
		default:
			size *= 2
		}
	}
}

// wholeLines is what is pending, up to the last line end that cannot be half of one.
func (t *text) wholeLines() []byte {
	lines := t.pending
	if !t.ended {
		lines = bytes.TrimSuffix(lines, []byte("\r"))
	}
	return lines[:bytes.LastIndexAny(lines, "\r\n")+1]
}

func (t *text) startAt(line int) {
	for lines := t.wholeLines(); t.line < line && len(lines) > 0; t.line++ {
		next := afterLineEnd(lines, bytes.IndexAny(lines, "\r\n"))
		lines, t.pending = lines[next:], t.pending[next:]
	}
}

func (t *text) isShort() bool { return t.ended }

// fill reads until buffer has size bytes. At the end of the file it adds a line end, if that lacks one.
func (t *text) fill(buffer []byte, size int) ([]byte, error) {
	for !t.ended && len(buffer) < size {
		// Small steps at first spare a small file a large buffer.
		buffer = slices.Grow(buffer, min(size-len(buffer), max(16<<10, 3*len(buffer))))
		n, err := t.in.Read(buffer[len(buffer):min(size, cap(buffer))])
		buffer, t.ended = buffer[:len(buffer)+n], err == io.EOF
		if t.ended && len(buffer) > 0 && buffer[len(buffer)-1] != '\n' {
			buffer = append(buffer, '\n')
		} else if errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, t.table.Fault(0, NoColumn, "the packed file is cut short")
		} else if err != nil && !t.ended {
			return nil, t.table.Fault(0, NoColumn, err.Error())
		}
	}
	return buffer, nil
}

func (t *text) rowTooLong() error {
	return t.table.Fault(t.line, NoColumn, fmt.Sprintf("the row is longer than the limit of %d MB, or opens a quote that it never closes", MaxRowBytes>>20))
}

// A chunk is a piece of a text.
type chunk struct {
	*builder
	from  *text
	text  []byte
	line  int
	cells [][]byte
	plain []bool // for each column, whether it is numbers and nothing more
	mark  byte
}

func (t *text) newPiece(b *builder) piece {
	c := &chunk{builder: b, from: t, mark: b.spelling.mark}
	if c.mark == t.separator {
		c.mark = noMark
	}
	for i, kind := range b.types {
		c.plain = append(c.plain, kind == Number && b.Verbatim[i] == nil && b.spelling.units[i] != '%')
	}
	return c
}

func (c *chunk) take() (last bool, err error) {
	t := c.from
	buffer, end := append(c.text[:0], t.pending...), 0
	// Wide tables get some rows to a chunk too.
	for size := max(chunkBytes, 256*len(c.types), len(buffer)); end == 0; size *= 2 {
		if buffer, err = t.fill(buffer, size); err != nil {
			return false, err
		}
		if t.ended {
			end = len(buffer)
			break
		}
		end = t.wholeRows(buffer, len(buffer)-footerBytes)
		if end == 0 && size > MaxRowBytes {
			return false, t.rowTooLong()
		}
	}
	c.text, c.line = buffer[:end], t.line
	t.pending, t.line = append(t.pending[:0], buffer[end:]...), t.line+countLines(c.text)
	if t.size > 0 {
		c.share = float64(end) / float64(t.size)
	}
	return t.ended, nil
}

// cut gives the builder a record of each row that may be anything but values.
func (c *chunk) cut() error {
	d, header := &c.from.dialect, c.header.text
	mayEnd := c.options.End != "" && bytes.Contains(c.text, []byte(c.options.End))
	for at, line := 0, c.line; at < len(c.text) && !c.ended; {
		if err := c.beginRow(); err != nil {
			return err
		}
		first, next, lines := c.text[at], 0, 0
		if !mayEnd && c.isAmongRows() && d.classes[first]&stop == 0 && first != '#' &&
			!(len(header) > 0 && first == header[0] && bytes.HasPrefix(c.text[at:], header)) {
			next, lines = c.values(at)
		}
		if next > 0 {
			c.endRow(line)
		} else {
			row := d.record(c.text, at, line, c.cells[:0])
			if row.comment && row.lines > 1 && !row.fits(len(c.types)) { // a quote in a comment opens nothing
				row.text, row.lines = row.text[:afterLineEnd(row.text, bytes.IndexAny(row.text, "\r\n"))], 1
			}
			if err := c.add(row); err != nil {
				return err
			}
			next, lines, c.cells = at+len(row.text), row.lines, row.cells
		}
		at, line = next, line+lines
	}
	return nil
}

// values stores the row at text[start] in one pass, and returns where the next begins and how many lines it
// has. If it is not simply a value for each column, next is 0.
func (c *chunk) values(start int) (next, lines int) {
	d, text, at, last, hasQuotes, hasValue := &c.from.dialect, c.text, start, false, false, false
	separator, row := int(d.separator), c.rows
	if separator == blanks || separator == oneColumn {
		separator = -1 // no byte is sure to end a cell and not its row
	}
	for i, plain := range c.plain {
		if last {
			return 0, 0
		}
		if plain {
			begin := d.skip(text, at, padding)
			mark, inQuotes := c.mark, text[begin] == '"'
			if inQuotes {
				begin, mark = begin+1, c.spelling.mark
			}
			x, end, ok := parsePlain(text, begin, mark)
			if inQuotes {
				end, ok = end+1, ok && text[end] == '"'
			}
			c.Columns[i].Numbers[row] = x
			if ok && int(text[end]) == separator {
				at, hasValue = end+1, true
				continue
			} else if ok {
				if next, ends, ok := d.boundary(text, end); ok {
					at, last, hasValue = next, ends, true
					continue
				}
			}
		}
		cell := d.cell(text, at)
		if cell.quoting > quoted || !c.store(cell.text, i) {
			return 0, 0
		}
		at, last = cell.next, cell.last
		hasQuotes, hasValue = hasQuotes || cell.quoting == quoted, hasValue || !isPadding(cell.text)
	}
	for !last {
		cell := d.cell(text, at)
		if len(cell.text) > 0 {
			return 0, 0
		}
		at, last = cell.next, cell.last
	}
	if !hasValue {
		return 0, 0
	}
	if hasQuotes {
		inside := text[start : at-1] // without the last byte of the row's own line end
		if cr := bytes.IndexByte(inside, '\r'); cr >= 0 && cr < len(inside)-1 || bytes.IndexByte(inside, '\n') >= 0 {
			return at, countLines(text[start:at])
		}
	}
	return at, 1
}
