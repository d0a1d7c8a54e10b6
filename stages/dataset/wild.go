package dataset

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
)

const (
	mostWildColumns = 5
	mostWildLines   = 3
)

// noteWildCells names the numbers that lie far outside the rest of their column, the targets' first.
// The rows must still be in the order of the files.
func (t *table) noteWildCells() {
	fields := slices.Concat(t.targets, t.with(asInput))
	// A derived column has no lines, and a logarithm tames far values.
	fields = slices.DeleteFunc(fields, func(f *field) bool { return f.Line(0) == 0 || f.log })
	notes := make([]string, len(fields))
	crew.Each(t.cores, func(core int) {
		for i := core; i < len(fields); i += t.cores {
			notes[i] = t.wildNote(fields[i])
		}
	})
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	t.notes = append(t.notes, notes[:min(len(notes), mostWildColumns)]...)
	if more := len(notes) - mostWildColumns; more > 0 {
		t.note("far-out numbers stand in %s too; the table `columns` has each column's range", data.Count(more, "other column"))
	}
}

func (t *table) wildNote(f *field) string {
	bounds := data.TrustedBounds(f.Numbers)
	if low, high := extremes(f.Numbers); !bounds.IsWild(low) && !bounds.IsWild(high) {
		return ""
	}
	low, high, count := math.Inf(1), math.Inf(-1), 0
	var places []string
	for row, x := range f.Numbers {
		switch {
		case bounds.IsWild(x):
			if count++; count <= mostWildLines {
				places = append(places, fmt.Sprintf("%s on %s", data.AppendNumber(nil, x), t.reader.Line(f.Line(row))))
			}
		case !math.IsNaN(x):
			low, high = min(low, x), max(high, x)
		}
	}
	if count > len(places) {
		places = append(places, fmt.Sprint("and ", count-len(places), " more"))
	}
	note := fmt.Sprintf("%q runs from %.6g to %.6g, but for %s", f.Name, low, high, strings.Join(places, ", "))
	if f.use == asTarget {
		note += "; robust models, such as those of fit, do not learn from these rows, but a test error includes them"
	} else {
		note += "; robust models, such as those of fit, take these as missing"
	}
	if bounds.Codes != nil {
		code := data.AppendNumber(nil, bounds.Codes[0])
		note += fmt.Sprintf(`. If %s stands for no reading, set missing = ["%[1]s"]`, code)
	}
	return note
}

// extremes gives the least and the greatest number, or NaN if there is none.
func extremes(numbers []float64) (low, high float64) {
	low, high = math.NaN(), math.NaN()
	for _, x := range numbers {
		if x < low || math.IsNaN(low) {
			low = x
		}
		if x > high || math.IsNaN(high) {
			high = x
		}
	}
	return low, high
}
