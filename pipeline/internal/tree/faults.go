package tree

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// A Document is a TOML text, and the name of its file.
type Document struct {
	File, Text string
	// Layer is its place among documents that are laid over one another, from 0 for the lowest.
	Layer int
}

// A Pos is a place in a document, or a flag on the command line.
type Pos struct {
	source *Document
	offset int
	flag   string
}

// FlagPos is the place of a flag, given as it was typed.
func FlagPos(flag string) Pos { return Pos{flag: flag, offset: math.MaxInt} }

// IsFlag reports whether the place is a flag.
func (p Pos) IsFlag() bool { return p.flag != "" }

func (p Pos) at(offset int) Pos {
	p.offset = max(min(offset, len(p.source.Text)), 0)
	return p
}

// Layer is that of the place's document. A flag lies above all documents.
func (p Pos) Layer() int {
	if p.source == nil {
		return math.MaxInt
	}
	return p.source.Layer
}

func (p Pos) compare(other Pos) int {
	return cmp.Or(cmp.Compare(p.Layer(), other.Layer()), cmp.Compare(p.offset, other.offset))
}

// LineColumn counts from 1. A flag is at the start of a text of its own.
func (p Pos) LineColumn() (line, column int) {
	if p.source == nil {
		return 1, 1
	}
	before := p.source.Text[:p.offset]
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
}

// Find returns where a text value starts, given the position of its key.
func (p Pos) Find(text string) Pos {
	if p.source == nil {
		return p
	}
	p.offset += strings.IndexByte(p.source.Text[p.offset:], '=') + 1
	// Escapes and quotes may be spelt otherwise in the document, so look for what comes before any.
	if end := strings.IndexAny(text, `"\`); end >= 0 {
		text = text[:end]
	}
	p.offset += max(strings.Index(p.source.Text[p.offset:], text), 0)
	return p
}

func (p Pos) String() string {
	if p.source == nil || p.flag != "" {
		return p.flag
	}
	line, column := p.LineColumn()
	return fmt.Sprintf("%s:%d:%d", p.source.File, line, column)
}

// maxFaults is how many faults are listed. More than that are a repeated mistake.
const maxFaults = 100

// Faults collects what is wrong with a document, each fault once.
type Faults struct {
	list  []fault
	count int
}

type fault struct {
	at   Pos
	text string
}

// readsAs reports whether two faults make the same line, as those in a script do that several keys name.
func (f fault) readsAs(other fault) bool {
	return f.text == other.text && (f.at == other.at || f.at.IsFlag() && f.at.flag == other.at.flag)
}

// Add records a fault.
func (f *Faults) Add(at Pos, format string, args ...any) {
	f.count++
	if found := (fault{at, fmt.Sprintf(format, args...)}); !f.Full() && !slices.ContainsFunc(f.list, found.readsAs) {
		f.list = append(f.list, found)
	}
}

// AddText records a fault at a place in a script, and lists it with those of the key that names the script.
func (f *Faults) AddText(key Pos, place, format string, args ...any) {
	key.flag = place
	f.Add(key, format, args...)
}

// Count is how many times a fault was added, repeats included.
func (f *Faults) Count() int { return f.count }

// Full reports whether no more faults will be listed.
func (f *Faults) Full() bool { return len(f.list) == maxFaults }

// Lines words the faults in the order of the document.
func (f *Faults) Lines() []string {
	slices.SortStableFunc(f.list, func(a, b fault) int { return a.at.compare(b.at) })
	lines := make([]string, len(f.list))
	for i, fault := range f.list {
		lines[i] = fault.at.String() + ": " + fault.text
	}
	if f.Full() {
		lines = append(lines, "and perhaps more")
	}
	return lines
}

// isSwap reports whether two names have the same letters, which at distance 2 is a slip of the fingers.
func isSwap(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}

// Suggest ends a sentence on an unknown name with the nearest known one, or else with all of them.
func Suggest(name string, known []string) string {
	const mostListed, longest = 24, 100
	fold := strings.NewReplacer("_", "", "-", "", " ", "")
	folded := fold.Replace(strings.ToLower(name[:min(len(name), longest)]))
	nearest, least := "", len(folded)/3+2
	for _, candidate := range known {
		other := fold.Replace(strings.ToLower(candidate))
		distance := levenshtein.ComputeDistance(folded, other)
		if min(len(folded), len(other)) >= 3 && (strings.Contains(other, folded) || strings.Contains(folded, other)) {
			distance = min(distance, 2)
		}
		if distance == 2 && len(folded) == len(other) && isSwap(folded, other) {
			distance = 1
		}
		if distance < least && distance < max(len(folded), len(other)) {
			nearest, least = candidate, distance
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("; did you mean %q?", nearest)
	case len(known) == 0:
		return "; there are none"
	case len(known) > mostListed:
		return "; choose from " + strings.Join(known[:mostListed], ", ") + ", …"
	}
	return "; choose from " + strings.Join(known, ", ")
}
