package sheet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ngpipe/ngpipe/stages/data"
)

// Like returns options for a file that should have the named columns of an earlier one.
func (o Options) Like(source data.Source, names []string) Options {
	o.Expect, o.unnamed = names, source.Unnamed
	o.Missing, o.Literal = slices.Concat(o.Missing, source.Missing), slices.Concat(o.Literal, source.Literal)
	o.Encoding, o.DetectionLimits = cmp.Or(o.Encoding, source.Encoding), cmp.Or(o.DetectionLimits, source.DetectionLimits)
	return o
}

// Bind finds the column of each expected name. If the earlier file had no header, this one needs none:
// it must then have the same columns in the same order, or all but the optional ones.
func (r *Reader) Bind(optional []string) ([]int, error) {
	if !r.HasHeader {
		if err := r.nameByPosition(optional); err != nil {
			return nil, err
		}
	}
	columns, owners := make([]int, len(r.options.Expect)), map[int]string{}
	for i, name := range r.Names {
		if slices.Contains(optional, name) {
			owners[i] = name
		}
	}
	var absent []string
	for i, name := range r.options.Expect {
		column, found := r.Find(name)
		if owner, taken := owners[column]; !found || taken && owner != name ||
			r.Names[column] != name && slices.Contains(r.options.Expect, r.Names[column]) {
			absent = append(absent, name)
			continue
		}
		columns[i], owners[column] = column, name
	}
	if absent != nil {
		return nil, r.Fault(0, NoColumn, fmt.Sprintf("it lacks the %s; it has %s", ListColumns(absent), ListColumns(r.Names)))
	}
	return columns, nil
}

func (r *Reader) nameByPosition(optional []string) error {
	whole := r.options.unnamed
	if whole == 0 {
		return r.Fault(r.dataLine, NoColumn, "columns are bound by name, so the file needs a header with the "+ListColumns(r.options.Expect))
	}
	all := make([]string, whole)
	for i := range all {
		all[i] = Unnamed(i)
	}
	fewer := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(optional, name) })
	// Empty cells at the ends of rows may be missing values, or a separator too many.
	fit := func(names []string) bool { return len(r.Names) <= len(names) && len(names) <= len(r.Names)+r.padding }
	switch {
	case fit(fewer) && (!fit(all) || slices.Equal(fewer, all[:len(fewer)])):
		r.Names = fewer
	case fit(all) && !fit(fewer):
		r.Names = all
	default:
		cause := fmt.Sprintf("without a header, the rows need the %d cells of the training file", whole)
		if len(fewer) < whole {
			cause += fmt.Sprintf(", or the %d without its target", len(fewer))
		}
		return r.Fault(r.dataLine, NoColumn, fmt.Sprintf("%s, and no empty cell at the end; they have %d", cause, len(r.Names)))
	}
	r.guesses, r.spelling.units = resized(r.guesses, len(r.Names)), resized(r.spelling.units, len(r.Names))
	return nil
}

// Locate finds a column that a user names under a key: by its name, or else by its number from 1.
func (r *Reader) Locate(key, name string) (int, error) {
	if column, found := r.Find(name); found {
		return column, nil
	}
	number, err := strconv.Atoi(name)
	if 1 <= number && number <= len(r.Names) {
		return number - 1, nil
	}
	cause := fmt.Sprintf("there is no column %.60q for %s; the table (%s) has ", name, key, r.Layout())
	switch {
	case r.HasHeader && err != nil:
		distance := func(other string) int { return levenshtein.ComputeDistance(nameGist(name), nameGist(other)) }
		cause += "the " + ListColumns(r.Names)
		if nearest := slices.MinFunc(r.Names, func(a, b string) int { return distance(a) - distance(b) }); 2*distance(nearest) <= len(name) {
			cause += fmt.Sprintf("; did you mean %q?", nearest)
		}
		return 0, r.Fault(0, NoColumn, cause)
	case err != nil:
		return 0, r.Fault(0, NoColumn, cause+"columns 1 to "+strconv.Itoa(len(r.Names)), Fix{"its first row names them", "header", "true"})
	}
	return 0, r.Fault(0, NoColumn, cause+"columns 1 to "+strconv.Itoa(len(r.Names)))
}

// ListColumns names the first few of some columns, as in `columns "a", "b"`.
func ListColumns(names []string) string {
	if len(names) == 1 {
		return "column " + listNames(names)
	}
	return "columns " + listNames(names)
}

func listNames(names []string) string {
	const most = 12
	quoted := make([]string, min(len(names), most))
	for i := range quoted {
		quoted[i] = fmt.Sprintf("%.60q", names[i])
	}
	list := strings.Join(quoted, ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return list
}
