package sheet

import (
	"bufio"
	"io"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/ngpipe/ngpipe/stages/data"
)

// Write writes columns of equal length as CSV under a header, for people. A missing value is an empty cell,
// and text is written by [AppendText].
func Write(out io.Writer, columns []data.Column) error { return write(out, columns, AppendText) }

// WritePlain is Write for a file that only a program reads: its text is unchanged.
func WritePlain(out io.Writer, columns []data.Column) error { return write(out, columns, appendQuoted) }

func write(out io.Writer, columns []data.Column, appendText func([]byte, string) []byte) error {
	if len(columns) == 0 {
		return nil
	}
	w := bufio.NewWriterSize(out, 64<<10)
	var line []byte
	for row := -1; row < columns[0].Len(); row++ {
		line = line[:0]
		for i := range columns {
			switch c := &columns[i]; {
			case row < 0:
				line = appendText(line, c.Name)
			case c.Categorical:
				line = appendText(line, c.Text(row))
			case !math.IsNaN(c.Numbers[row]):
				line = data.AppendNumber(line, c.Numbers[row])
			}
			line = append(line, ',')
		}
		if line = line[:len(line)-1]; len(line) == 0 {
			line = append(line, `""`...) // readers pass over an empty line
		}
		w.Write(append(line, '\n')) // Flush returns the first error
	}
	return w.Flush()
}

// AppendText appends text as one CSV cell. Text that a spreadsheet would run as a formula gets an
// apostrophe before it, which a [Reader] takes off again.
func AppendText(line []byte, text string) []byte {
	if needsGuard(text) {
		text = "'" + text
	}
	return appendQuoted(line, text)
}

func appendQuoted(line []byte, text string) []byte {
	if !strings.ContainsAny(text, "\",;\t\r\n") && text == strings.TrimSpace(text) {
		return append(line, text...)
	}
	line = append(line, '"')
	line = append(line, strings.ReplaceAll(text, `"`, `""`)...)
	return append(line, '"')
}

// AppendCell is AppendText for a cell that was read verbatim.
func AppendCell(line, cell []byte) []byte { return AppendText(line, unguard(string(cell))) }

// needsGuard looks past apostrophes, so that text which already has a guard survives a round trip.
func needsGuard(text string) bool {
	text = strings.TrimLeft(text, "' \t\r\n")
	first, size := utf8.DecodeRuneInString(text)
	if !strings.ContainsRune("=+-@＝＋－＠", first) {
		return false
	}
	if first != '+' && first != '-' {
		return true
	}
	return size < len(text) && !isNumber([]byte(text))
}

func unguard(text string) string {
	if rest, guarded := strings.CutPrefix(text, "'"); guarded && needsGuard(rest) {
		return rest
	}
	return text
}
