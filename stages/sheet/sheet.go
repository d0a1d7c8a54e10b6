// Package sheet reads tables as people and programs save them, and writes CSV that is safe to open in a spreadsheet.
//
// A source cuts a file into records and knows nothing of tables. [Open] finds the table's layout in the first
// records, whatever their source. The rows then come in blocks, which builders make on several cores: all at
// once from [Reader.Load], or in bounded memory from [Reader.Stream].
package sheet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ngpipe/ngpipe/stages/data"
)

// The limits of a table, besides [data.MaxCells].
const (
	MaxColumns    = 100_000
	MaxRowBytes   = 16 << 20
	MaxCategories = 10_000
)

// Options say how to read a file.
type Options struct {
	Format
	// Name stands for the file in messages.
	Name string
	// Size is the file's length in bytes, if known. It saves memory and makes refusals quick.
	Size int64
	// Expect lists names that the header should have, which helps to find it, and its sheet in a workbook.
	Expect []string
	// Advise words how the user sets a key, as in `set skip = 2`, or gives "" if they cannot. It may be nil.
	Advise func(key, value string) string

	unnamed int // the columns of an earlier file without a header
}

// A Reader is a table whose layout is known and whose rows are yet to be read, once.
type Reader struct {
	// Names has a distinct name for each column. One that the file does not name is "column" and its number.
	Names []string
	// HasHeader tells whether a line of the file names the columns.
	HasHeader bool

	options    Options
	source     source
	form       string   // says in a few words how the file is written
	line       string   // what messages call one
	unusedKeys []string // of the format, and not to be advised
	spelling   spelling
	header     record // files that were joined repeat it
	guesses    []Type // by the first rows
	padding    int    // empty cells after the last column, in the first rows
	dataLine   int    // from which on the lines are rows
	byName     map[string]int
	byGist     map[string][]int
	followers  []*Reader
	notes      []string
	passed     passedLines
	// abandoned marks the columns whose values Load has stopped collecting.
	abandoned []atomic.Bool
}

// Unnamed is the name of a column, counted from 0, that its file does not name.
func Unnamed(column int) string { return fmt.Sprint("column", column+1) }

// Find returns the column of a name. If none has it exactly, it may be the only one whose name
// differs in no more than letter case, spaces and punctuation between words.
func (r *Reader) Find(name string) (column int, found bool) {
	if r.byName == nil {
		r.byName, r.byGist = map[string]int{}, map[string][]int{}
		for i, name := range r.Names {
			gist := nameGist(name)
			r.byName[name], r.byGist[gist] = i, append(r.byGist[gist], i)
		}
	}
	if column, found = r.byName[name]; found {
		return column, true
	}
	if alike := r.byGist[nameGist(name)]; len(alike) == 1 {
		return alike[0], true
	}
	return NoColumn, false
}

// SameName reports whether Find would take one name for the other.
func SameName(a, b string) bool { return nameGist(a) == nameGist(b) }

var wordBreaks = strings.NewReplacer(" ", "", "_", "", "-", "", ".", "", "#", "")

func nameGist(name string) string {
	gist := data.Gist(clean(name))
	if isNumber([]byte(gist)) {
		return gist
	}
	return cmp.Or(wordBreaks.Replace(gist), gist)
}

// BeginsWithNumbers reports whether a column has only numbers and missing values in the first rows.
func (r *Reader) BeginsWithNumbers(column int) bool { return r.guesses[column] == Number }

// Layout says in a few words how the file is written.
func (r *Reader) Layout() string {
	words := []string{r.form}
	if r.spelling.mark == ',' {
		words = append(words, "decimal commas")
	}
	if !r.HasHeader {
		words = append(words, "no header")
	}
	return strings.Join(words, ", ")
}

// Notes tell people which lines were not read as rows. They are complete once the rows have been read.
func (r *Reader) Notes() []string { return slices.Concat(r.notes, r.passed.notes()) }
