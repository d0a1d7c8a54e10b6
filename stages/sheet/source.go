package sheet

import "bytes"

// A source is a file of some format, as rows of cells.
type source interface {
	// startAt passes over what lies above a line, which is among the first records or just below them.
	startAt(line int)
	// isShort reports that the rest is a single piece.
	isShort() bool
	// newPiece returns the memory in which one goroutine turns pieces of the file into a builder's blocks.
	newPiece(*builder) piece
}

// A piece is some consecutive rows of a source.
type piece interface {
	// take makes it the next rows of the file. One piece takes at a time.
	take() (last bool, err error)
	// cut gives the rows to the builder, while other pieces do the same.
	cut() error
}

// A record is a row, cut into cells.
type record struct {
	cells       [][]byte
	line, lines int    // the first, and how many
	text        []byte // as written and with its line end, in a file of text
	comment     bool   // whether it is marked as one
	fault       string // why the cells cannot be trusted
}

// cell is empty past the end of the row.
func (r record) cell(column int) []byte {
	if column < len(r.cells) {
		return r.cells[column]
	}
	return nil
}

// isPadding reports a cell that is empty, or has only the separators with which another program filled the row.
func isPadding(cell []byte) bool {
	return len(cell) == 0 || cell[0] <= ';' && len(bytes.TrimLeft(cell, ",;")) == 0
}

// used is the number of cells up to the last that is no padding.
func (r record) used() int {
	n := len(r.cells)
	for n > 0 && isPadding(r.cells[n-1]) {
		n--
	}
	return n
}

// filled is the number of cells that are not empty.
func (r record) filled() (n int) {
	for _, c := range r.cells[:r.used()] {
		n += min(len(c), 1)
	}
	return n
}

// fits reports whether a row has a table's cells, and only padding after them.
func (r record) fits(width int) bool { return len(r.cells) >= width && r.used() <= width }

// opening returns the first cell that is not empty, or nil.
func (r record) opening() []byte {
	for _, c := range r.cells {
		if len(c) > 0 {
			return c
		}
	}
	return nil
}

// isRule reports a line that only draws: dashes under a header, or a code fence.
func (r record) isRule() bool {
	long := false
	for _, c := range r.cells {
		if len(bytes.Trim(c, "-=+|:,; \t")) > 0 {
			return bytes.HasPrefix(r.cells[0], []byte("```"))
		}
		long = long || bytes.Contains(c, []byte("---")) || bytes.Contains(c, []byte("==="))
	}
	return long
}
