// Package sheet reads tables of text as people and spreadsheets save them, and writes CSV that is safe
// to open in a spreadsheet.
//
// [Open] finds a table's layout in the start of the file. The rows then come in blocks, parsed on several
// cores: all at once from [Reader.Load], or in bounded memory from [Reader.Stream].
package sheet

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ngpipe/ngpipe/stages/data"
)

// The limits of a table, besides [data.MaxCells].
const (
	MaxColumns    = 100_000
	MaxRowBytes   = 16 << 20
	MaxCategories = 10_000
)

// A Format settles what a file leaves open. The zero value finds out everything.
type Format struct {
	Separator string `toml:"separator" doc:"One character, \"tab\", or \"space\" for runs of blanks. Found from the file if not set."`
	Decimal   string `toml:"decimal" doc:"The decimal mark, \".\" or \",\". Found from the file if not set."`
	Header    *bool  `toml:"header" doc:"Whether a line names the columns. Found from the file if not set."`
	Skip      int    `toml:"skip" min:"0" doc:"Lines to pass over at the top. Titles are found without it."`
	Encoding  string `toml:"encoding" doc:"The text encoding, such as \"windows-1252\". If not set, UTF-8, or UTF-16 with a byte-order mark."`
	Missing   Words  `toml:"missing" type:"text, number or list" doc:"Words or numbers that stand for a missing value, besides an empty cell, NA, N/A, NaN, null and ?."`
	Literal   Words  `toml:"literal" type:"text or list" doc:"Those of the usual words for a missing value that are categories here, such as \"NA\"."`
}

// Words are what a recipe gives as a text, a number or a list of those.
type Words []string

// MarshalJSON gives a list of texts.
func (w Words) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, w...)) }

// UnmarshalJSON takes a number as it is written.
func (w *Words) UnmarshalJSON(text []byte) error {
	items := []json.RawMessage{text}
	if text[0] == '[' {
		items = nil
		json.Unmarshal(text, &items) // it is valid JSON
	}
	*w = make(Words, len(items))
	for i, item := range items {
		if isNumber(item) {
			(*w)[i] = string(item)
		} else if json.Unmarshal(item, &(*w)[i]) != nil {
			return fmt.Errorf("%s is neither a text in quotes nor a number", item)
		}
	}
	return nil
}

var separatorNames = map[string]byte{"tab": '\t', "space": ' ', "comma": ',', "semicolon": ';'}

func (f Format) separator() (separator byte, ok bool) {
	if len(f.Separator) == 1 {
		return f.Separator[0], !strings.Contains("\"\r\n0123456789.+-eE", f.Separator)
	}
	separator, ok = separatorNames[f.Separator]
	return separator, ok
}

// Check returns the first key that has a wrong value, and what is wrong with it.
func (f Format) Check() (key string, err error) {
	if _, ok := f.separator(); !ok && f.Separator != "" {
		return "separator", fmt.Errorf(`separator cannot be %q: give one character such as ";", or "tab" or "space"`, f.Separator)
	}
	if !slices.Contains([]string{"", ".", ","}, f.Decimal) {
		return "decimal", fmt.Errorf(`decimal must be "." or ",", not %q`, f.Decimal)
	}
	if _, err := htmlindex.Get(f.Encoding); err != nil && f.Encoding != "" {
		return "encoding", fmt.Errorf(`encoding cannot be %q: give a name such as "utf-8", "windows-1252" or "shift_jis"`, f.Encoding)
	}
	return "", nil
}

// Options say how to read a file.
type Options struct {
	Format
	// Name stands for the file in messages. If it ends in .gz, the file is unpacked.
	Name string
	// Size is the file's length in bytes, if known. It saves memory and makes refusals quick.
	Size int64
	// Expect lists names that the header should have, which helps to find it.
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

	options  Options
	source   source
	dialect  dialect
	spelling spelling
	header   []byte // the line itself, since files that were joined repeat it
	guesses  []Type // by the first rows
	padding  int    // empty cells after the last column, in the first rows
	dataLine int    // of the first row
	byName   map[string]int
	byGist   map[string][]int
	notes    []string
	passed   passedLines
	// abandoned marks the columns whose labels Load has stopped collecting.
	abandoned []atomic.Bool
}

// Open reads the start of a table and finds its layout.
func Open(in io.Reader, options Options) (*Reader, error) {
	r := &Reader{options: options}
	if _, err := options.Check(); err != nil {
		return nil, err
	}
	if strings.EqualFold(path.Ext(options.Name), ".gz") {
		unpacked, err := gzip.NewReader(in)
		if err != nil {
			return nil, r.Fault(0, NoColumn, "its name ends in .gz, but it cannot be unpacked: "+err.Error())
		}
		in, r.options.Size = unpacked, 0
	}
	var decoder transform.Transformer = transform.Nop
	if encoding, err := htmlindex.Get(options.Encoding); err == nil && encoding != unicode.UTF8 {
		decoder = encoding.NewDecoder()
	}
	r.source = source{in: transform.NewReader(bufio.NewReaderSize(in, 64<<10), unicode.BOMOverride(decoder)), line: 1}
	if err := r.findLayout(); err != nil {
		return nil, err
	}
	return r, nil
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
	words := []string{r.dialect.String()}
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

// NoColumn is the column of a fault that has none.
const NoColumn = -1

// A Fix is a setting that would settle a fault, if a condition holds.
type Fix struct{ If, Key, Value string }

// Fault makes an error that names the file, a line unless that is 0, a column, the cause and the fixes.
func (r *Reader) Fault(line, column int, cause string, fixes ...Fix) error {
	place := r.options.Name
	if line > 0 {
		place += fmt.Sprint(", line ", line)
	}
	if column != NoColumn {
		place += fmt.Sprint(", column ", column+1)
		if column < len(r.Names) && r.Names[column] != Unnamed(column) {
			place += fmt.Sprintf(" (%.60q)", r.Names[column])
		}
	}
	for _, fix := range fixes {
		if r.options.Advise == nil {
			break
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
