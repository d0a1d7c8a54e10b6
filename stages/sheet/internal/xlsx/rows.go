package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"
)

// A sheet has at most so many rows and columns.
const (
	maxRows    = 1 << 20
	maxColumns = 1 << 14
)

// maxRowBytes bounds the texts that stand in one row itself.
const maxRowBytes = 16 << 20

// A Kind is what a cell holds.
type Kind uint8

// The kinds.
const (
	// Text also covers truth values, as True and False, and dates and times, in the form of ISO 8601.
	Text   Kind = iota
	Number      // with a decimal point; a percentage is its share of 1
	Error       // such as #DIV/0!
	// Uncomputed is a formula whose value was not stored.
	Uncomputed
)

// A Row has the cells up to its last with a value.
type Row struct {
	Number int // from 1
	Cells  [][]byte
	Kinds  []Kind
}

// Rows reads a sheet from the top.
type Rows struct {
	*scanner
	book          *Workbook
	counted       *io.LimitedReader
	size          int64
	number, width int // of the latest row
	// Memory holds the texts of cells. Setting it to an earlier one gives that up for the rows that follow.
	Memory []byte

	merges      map[place]int // the last row of each range of several rows, by its first cell
	knowsMerges bool
	merging     []merge
}

type place struct{ row, column int }

// A merge is a value that stands for the cells below it too.
type merge struct {
	column, lastRow int
	value           []byte
	kind            Kind
}

// maxMergedBytes is the largest sheet that is read twice, since merged cells are listed below the rows. It
// holds some 400,000 cells, more than anyone merges by hand.
const maxMergedBytes = 16 << 20

// Rows opens a sheet. With merges, a value that spans several rows is given in each of them.
func (w *Workbook) Rows(sheet Sheet, merges bool) (*Rows, error) {
	in, size, err := w.open(sheet.part, MaxSheetBytes)
	if err != nil {
		return nil, err
	}
	r := &Rows{book: w, counted: &io.LimitedReader{R: in, N: size + 1}, size: size, knowsMerges: !merges}
	r.scanner = newScanner(r.counted)
	if !merges || size > maxMergedBytes {
		return r, nil
	}
	found := r.readMerges()
	if err := r.fault(); err != nil {
		return nil, err
	}
	if r, err = w.Rows(sheet, false); err == nil {
		r.merges = found
	}
	return r, err
}

func (r *Rows) readMerges() map[place]int {
	merges := map[place]int{}
	for r.next() {
		if r.opens("mergeCell") && len(merges) < maxRows {
			from, to, _ := bytes.Cut(r.attribute("ref"), []byte(":"))
			if first, last := parsePlace(from), parsePlace(to); last.row > first.row {
				merges[first] = last.row
			}
		}
	}
	return merges
}

// Share is how much of the sheet has been read.
func (r *Rows) Share() float64 {
	return float64(r.size+1-r.counted.N-int64(r.in.Buffered())) / float64(r.size+1)
}

// Next reads the next row that has a value, into row's memory. After the last it returns io.EOF.
// Merged cells that end above firstDataRow do not matter.
func (r *Rows) Next(row *Row, firstDataRow int) error {
	for r.next() && !r.opens("mergeCells") {
		if !r.opens("row") {
			continue
		}
		previous := r.number
		r.number++
		if stated := r.attribute("r"); stated != nil {
			r.number = parseCount(stated)
		}
		if r.number <= previous || r.number > maxRows {
			return damaged(fmt.Errorf("row %d follows row %d", r.number, previous))
		}
		if err := r.readRow(row); err != nil || len(row.Cells) > 0 {
			return err
		}
	}
	for first, last := range r.readMerges() {
		if !r.knowsMerges && last >= firstDataRow && first.row <= r.number {
			return fmt.Errorf("cells of several rows are merged, which is read only in a sheet that unpacks to %d MB or less: unmerge and fill them", maxMergedBytes>>20)
		}
	}
	if err := r.fault(); err != nil {
		return err
	}
	return io.EOF
}

func (r *Rows) readRow(row *Row) error {
	row.Number, row.Cells, row.Kinds = r.number, slices.Grow(row.Cells[:0], r.width), slices.Grow(row.Kinds[:0], r.width)
	r.merging = slices.DeleteFunc(r.merging, func(m merge) bool { return m.lastRow < r.number })
	column, start := -1, len(r.Memory)
	for more := !r.empty; more && r.inside("row"); {
		if !r.opens("c") {
			continue
		}
		column++
		value, kind, err := r.readCell(&column)
		switch {
		case err != nil:
			return damaged(fmt.Errorf("cell %s: %w", Address(r.number, column), err))
		case column < 0 || column >= maxColumns || len(r.Memory)-start > maxRowBytes:
			return damaged(fmt.Errorf("row %d is longer than any spreadsheet allows", r.number))
		case len(value) == 0 && kind != Uncomputed:
			continue
		}
		row.set(column, value, kind)
		if last, isMerged := r.merges[place{r.number, column}]; isMerged {
			r.merging = append(r.merging, merge{column, last, bytes.Clone(value), kind})
		}
	}
	for _, m := range r.merging {
		row.set(m.column, m.value, m.kind)
	}
	r.width = len(row.Cells)
	return r.fault()
}

func (row *Row) set(column int, value []byte, kind Kind) {
	for len(row.Cells) <= column {
		row.Cells, row.Kinds = append(row.Cells, nil), append(row.Kinds, Text)
	}
	row.Cells[column], row.Kinds[column] = value, kind
}

// readCell reads the cell that has just opened, and sets column if the cell states its own.
func (r *Rows) readCell(column *int) (value []byte, kind Kind, err error) {
	var room [len("inlineStr")]byte
	sort, look := room[:0], quantity
	for name, value, ok := r.nextAttribute(); ok; name, value, ok = r.nextAttribute() {
		switch string(name) {
		case "r":
			*column = parsePlace(value).column
		case "t":
			sort = append(sort, value...)
		case "s":
			if index := parseCount(value); uint(index) < uint(len(r.book.styles)) {
				look = r.book.styles[index]
			}
		}
	}
	start, isFormula := len(r.Memory), false
	for more := !r.empty; more && len(r.Memory)-start <= maxTokenBytes && r.inside("c"); {
		switch {
		case r.opens("v"):
			r.Memory = r.appendText(r.Memory, "v")
		case r.opens("is"):
			r.Memory = r.appendRichText(r.Memory)
		case r.opens("f"):
			isFormula = true
		}
	}
	value = bytes.TrimSpace(r.Memory[start:len(r.Memory):len(r.Memory)])
	if len(value) == 0 {
		if isFormula && string(sort) != "str" {
			kind = Uncomputed
		}
		return nil, kind, nil
	}
	switch string(sort) {
	case "", "n":
		return r.styled(value, look)
	case "s":
		return r.book.sharedText(parseCount(value))
	case "b":
		if value[0] == '0' || value[0] == 'f' {
			return []byte("False"), Text, nil
		}
		return []byte("True"), Text, nil
	case "e":
		return value, Error, nil
	case "d":
		return bytes.TrimSuffix(value, []byte("T00:00:00")), Text, nil
	}
	return value, Text, nil
}

func (w *Workbook) sharedText(index int) ([]byte, Kind, error) {
	if uint(index) >= uint(len(w.textEnds)) {
		return nil, Text, errors.New("its text is not among the workbook's")
	}
	start, end := uint32(0), w.textEnds[index]
	if index > 0 {
		start = w.textEnds[index-1]
	}
	return bytes.TrimSpace(w.texts[start:end:end]), Text, nil
}

// styled writes a number of days as the date or the time that its format shows.
func (r *Rows) styled(number []byte, look style) ([]byte, Kind, error) {
	if look == quantity {
		return number, Number, nil
	}
	const year10000 = 2958466
	days, err := strconv.ParseFloat(string(number), 64)
	if err != nil || !(0 <= days && days < year10000) {
		return number, Number, nil
	}
	layout := "2006-01-02 15:04:05.999"
	milliseconds := int64(math.Round(days * 86_400_000))
	if look == clock && days < 1 {
		layout = "15:04:05.999"
	} else if milliseconds%86_400_000 == 0 {
		layout = time.DateOnly
	}
	origin := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if r.book.from1904 {
		origin = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if days < 60 { // Excel counts a 29 February 1900
		origin = origin.AddDate(0, 0, 1)
	}
	start := len(r.Memory)
	r.Memory = time.UnixMilli(origin.UnixMilli()+milliseconds).UTC().AppendFormat(r.Memory, layout)
	return r.Memory[start:len(r.Memory):len(r.Memory)], Text, nil
}

// parseCount gives -1 for what is no whole number of up to nine digits.
func parseCount(digits []byte) (n int) {
	for _, digit := range digits {
		if digit-'0' > 9 || len(digits) > 9 {
			return -1
		}
		n = 10*n + int(digit-'0')
	}
	return n
}

// parsePlace reads an address such as B7. Columns count from 0.
func parsePlace(address []byte) place {
	column, at := 0, 0
	for ; at < min(len(address), 4) && address[at]-'A' < 26; at++ {
		column = 26*column + int(address[at]-'A') + 1
	}
	return place{parseCount(address[at:]), column - 1}
}

// Address names a cell as a spreadsheet does. Its column counts from 0.
func Address(row, column int) string {
	address := strconv.Itoa(row)
	for column++; column > 0; column = (column - 1) / 26 {
		address = string(rune('A'+(column-1)%26)) + address
	}
	return address
}
