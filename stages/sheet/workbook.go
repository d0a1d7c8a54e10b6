package sheet

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/sheet/internal/xlsx"
)

// pieceCells of a workbook keep its blocks small beside the numbers of all but the smallest.
const pieceCells = 1 << 12

// A workbook is a source of the rows of one sheet.
type workbook struct {
	table *Reader
	rows  *xlsx.Rows
	head  []xlsx.Row // have been read and not handed out
	ended bool       // whether head is all that is left
	line  int        // the next to hand out
	share float64    // of the sheet, that has been handed out

	errorCells int
	firstError string
}

func (r *Reader) openWorkbook(in *io.SectionReader) error {
	book, err := xlsx.Open(in, in.Size())
	if err != nil {
		return r.Fault(0, NoColumn, err.Error())
	}
	sheet, err := r.chooseSheet(book)
	if err != nil {
		return err
	}
	w := &workbook{table: r}
	r.source, r.form = w, fmt.Sprintf("sheet %q", sheet.Name)
	r.line = r.form + ", row"
	if w.rows, err = book.Rows(sheet, true); err != nil {
		return r.Fault(0, NoColumn, err.Error())
	}
	if err := w.readHead(); err != nil {
		return err
	}
	if err := r.findLayout(r.newSurvey(w.headRecords(true), 0)); err != nil {
		return err
	}
	// Only numbers that were typed as text can have another decimal mark.
	r.spelling = newSpelling(r.options.Format)
	r.spelling.learn(w.headRecords(false), len(r.Names), 0)
	return nil
}

func (w *workbook) isShort() bool { return w.ended }

func (w *workbook) startAt(line int) {
	w.head, w.line = slices.DeleteFunc(w.head, func(row xlsx.Row) bool { return row.Number < line }), line
}

// read gives false after the last row.
func (w *workbook) read(row *xlsx.Row) (ok bool, err error) {
	if !w.ended {
		err = w.rows.Next(row, w.table.dataLine)
		w.ended = err == io.EOF
	}
	if err != nil && !w.ended {
		return false, w.table.Fault(0, NoColumn, err.Error())
	}
	return !w.ended, nil
}

func (w *workbook) readHead() error {
	for widest := 0; len(w.head) < mostSampleRows && (len(w.head) < leastSampleLines || widest*len(w.head) < 8*pieceCells); {
		var row xlsx.Row
		if ok, err := w.read(&row); !ok {
			return err
		}
		if row.Number > w.table.options.Skip {
			w.head, widest = append(w.head, row), max(widest, len(row.Cells))
		}
	}
	return nil
}

// headRecords gives the first rows equal widths, with their numbers or with their texts alone.
func (w *workbook) headRecords(numbers bool) (records []record) {
	width := 0
	for _, row := range w.head {
		width = max(width, len(row.Cells))
	}
	for _, row := range w.head {
		cells := make([][]byte, width)
		for i, kind := range row.Kinds {
			if kind == xlsx.Text || kind == xlsx.Number && numbers {
				cells[i] = row.Cells[i]
			}
		}
		if r := (record{cells: cells, line: row.Number, lines: 1}); r.used() > 0 {
			records = append(records, r)
		}
	}
	return records
}

// A stretch is a piece of a workbook.
type stretch struct {
	*builder
	from   *workbook
	taken  []xlsx.Row
	spare  []xlsx.Row // whose memory serves again
	memory []byte
	line   int // the first, which may be empty
}

func (w *workbook) newPiece(b *builder) piece { return &stretch{builder: b, from: w} }

func (s *stretch) take() (last bool, err error) {
	w := s.from
	s.taken, s.line = append(s.taken[:0], w.head...), w.line
	w.head, w.rows.Memory = nil, s.memory[:0]
	// A piece ends with a row of several values, so that notes below the table all fall into the last.
	for count, cells, mayEnd := 0, 0, false; !mayEnd && cells < 16*pieceCells && len(w.rows.Memory) < MaxRowBytes; count++ {
		if count == len(s.spare) {
			s.spare = append(s.spare, xlsx.Row{})
		}
		row := &s.spare[count]
		if ok, err := w.read(row); err != nil {
			return false, err
		} else if !ok {
			break
		}
		s.taken, cells = append(s.taken, *row), cells+len(row.Cells)
		mayEnd = cells >= pieceCells && (len(s.types) == 1 || record{cells: row.Cells}.filled() > 1)
	}
	s.memory, s.share, w.share = w.rows.Memory, w.rows.Share()-w.share, w.rows.Share()
	for _, row := range s.taken {
		w.line = row.Number + 1
		for i, kind := range row.Kinds {
			if kind == xlsx.Error && i < len(s.types) && s.types[i] != Skip {
				w.noteError(row, i)
			}
		}
	}
	if w.ended && w.errorCells > 0 {
		s.notes = append(s.notes, fmt.Sprintf("took %s with an error as missing, such as %s", data.Count(w.errorCells, "cell"), w.firstError))
	}
	return w.ended, nil
}

func (w *workbook) noteError(row xlsx.Row, column int) {
	if w.errorCells == 0 {
		w.firstError = fmt.Sprintf("%.20s in %s", row.Cells[column], xlsx.Address(row.Number, column))
	}
	w.errorCells++
}

func (s *stretch) cut() error {
	width, line := len(s.types), s.line
	empty, cells := make([][]byte, width), [][]byte(nil)
	for _, row := range s.taken {
		for ; line < row.Number; line++ {
			if err := s.add(record{cells: empty, line: line}); err != nil {
				return err
			}
		}
		cells = append(append(cells[:0], row.Cells...), empty[min(width, len(row.Cells)):]...)
		for i, kind := range row.Kinds {
			switch isRead := i < width && (s.types[i] != Skip || s.Verbatim[i] != nil); {
			case kind == xlsx.Error:
				cells[i] = nil
			case !isRead:
			case kind == xlsx.Number:
				cells[i] = s.spell(cells[i], i)
			case kind == xlsx.Uncomputed && s.plan.Types[i] != Lenient && !saysTotal(record{cells: cells}.opening()) && !s.endsAt(record{cells: cells}):
				return s.Fault(line, i, "its formula has no stored value: open the workbook in a spreadsheet and save it, which computes them")
			}
		}
		if err := s.add(record{cells: cells, line: line}); err != nil || s.ended {
			return err
		}
		line++
	}
	return nil
}

// spell writes a cell's number as the sheet's texts write theirs, and in its shortest form where it stays text.
func (s *stretch) spell(number []byte, column int) []byte {
	if s.types[column] != Number || s.Verbatim[column] != nil {
		if x, end, ok := parsePlain(number, 0, '.'); ok && end == len(number) && bytes.ContainsAny(number, ".eE") {
			number = data.AppendNumber(nil, x)
		}
	}
	switch {
	case s.spelling.mark == ',':
		return bytes.Replace(number, []byte("."), []byte(","), 1)
	case s.spelling.mark == noMark && readBothWays(number).doubtful():
		return slices.Concat(number, []byte("0"))
	}
	return number
}
