package sheet

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/ngpipe/ngpipe/stages/data"
)

// NoColumn is the column of a fault that has none.
const NoColumn = -1

// A Fix is a setting that would settle a fault, if a condition holds.
type Fix struct{ If, Key, Value string }

// linesOfAFile is more than any file has.
const linesOfAFile = 1 << 40

// Follow takes another file's rows as following this one's, and returns the offset from which Fault counts its lines.
func (r *Reader) Follow(later *Reader) (offset int) {
	r.followers = append(r.followers, &Reader{options: later.options, Names: later.Names, line: later.line, unusedKeys: later.unusedKeys})
	return len(r.followers) * linesOfAFile
}

// Line names a line for a message.
func (r *Reader) Line(line int) string {
	if file := line / linesOfAFile; file > 0 {
		return r.followers[file-1].Line(line%linesOfAFile) + " of " + r.followers[file-1].options.Name
	}
	return fmt.Sprint(r.line, " ", line)
}

// Fault makes an error that names the file, a line unless that is 0, a column, the cause and the fixes.
func (r *Reader) Fault(line, column int, cause string, fixes ...Fix) error {
	if file := line / linesOfAFile; file > 0 {
		later := r.followers[file-1]
		if column != NoColumn {
			column, _ = later.Find(r.Names[column])
		}
		return later.Fault(line%linesOfAFile, column, cause, fixes...)
	}
	place := r.options.Name
	if line > 0 {
		place += ", " + r.Line(line)
	}
	if column != NoColumn {
		place += fmt.Sprint(", column ", column+1)
		if column < len(r.Names) && r.Names[column] != Unnamed(column) {
			place += fmt.Sprintf(" (%.60q)", r.Names[column])
		}
	}
	for _, fix := range fixes {
		if r.options.Advise == nil || slices.Contains(r.unusedKeys, fix.Key) {
			continue
		}
		if advice := r.options.Advise(fix.Key, fix.Value); advice != "" {
			cause += fmt.Sprintf(". If %s, %s", fix.If, advice)
		}
	}
	return &Error{place, cause}
}

// An Error is a fault of the file.
type Error struct{ Place, Cause string }

func (e *Error) Error() string { return e.Place + ": " + e.Cause }

// misshapen says why a record is no row.
func (r *Reader) misshapen(row record) error {
	if row.fault != "" {
		return r.Fault(row.line, NoColumn, row.fault)
	}
	width := len(r.Names)
	cause := fmt.Sprintf("the row has %s, but the table has %s (%s)", data.Count(len(row.cells), "cell"), data.Count(width, "column"), r.form)
	fixes := []Fix{{"the cells that it lacks are missing values at its end", "ragged", "true"}, {"the table ends above this line", "end", string(row.opening())}}
	if len(row.cells) > width {
		cause += fmt.Sprintf("; its last cell is %.60q", row.cells[row.used()-1])
		fixes = []Fix{{"that is a flag or a remark to pass over", "ragged", "true"}}
		if isNumber(row.cells[width]) || slices.Contains(r.guesses, Text) {
			cause += ", and a value that holds the separator needs quotes around it"
		}
	}
	if row.line < r.dataLine+leastSampleLines {
		fixes = append(fixes, Fix{"the table begins below this line", "skip", strconv.Itoa(row.line)})
	}
	return r.Fault(row.line, NoColumn, cause, fixes...)
}

// unreadable says why a cell is no value of its column.
func (r *Reader) unreadable(line, column int, cell []byte) error {
	if !utf8.Valid(cell) {
		return r.Fault(line, column, fmt.Sprintf("%.60q is not UTF-8 text", cell),
			Fix{"Excel saved the file as plain CSV in a Western language", "encoding", "windows-1252"})
	}
	return r.notANumber(line, column, string(cell))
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
	switch {
	case isLimit([]byte(word)):
		fixes = slices.Insert(fixes, 0, Fix{"it is a detection limit, and half of one may stand for a value below it", "detection_limits", "half"})
	case line == r.dataLine && r.HasHeader:
		fixes = append(fixes, Fix{"the line belongs to the header", "header_lines", strconv.Itoa(line + 1 - r.header.line)})
	case line == r.dataLine:
		fixes = append(fixes, Fix{"the line names the columns", "header", "true"})
	case column == 0:
		fixes = append(fixes, Fix{"the table ends above this line", "end", word})
	}
	cause := fmt.Sprintf("%.60q is not a number", word)
	if x, _ := strconv.ParseFloat(word, 64); math.IsInf(x, 0) {
		cause = fmt.Sprintf("%.60q is not a finite number", word)
	} else if _, hasUnit := unitBeside(word); hasUnit {
		cause += " (a cell may hold no unit or other text beside its number)"
	}
	return r.Fault(line, column, cause, fixes...)
}
