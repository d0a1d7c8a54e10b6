package dataset

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/prepare"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

const (
	// manyClasses is the most that a target gets without the recipe's word.
	manyClasses = 100
	// fewValues is the most distinct whole numbers that are pointed out as possible categories.
	fewValues = 10
)

// review leaves out the columns that cannot be inputs, and refuses those whose meaning is in doubt.
func (t *table) review() error {
	cores := max(1, min(t.cores, t.rows>>16))
	crew.Each(cores, func(core int) {
		for i := core; i < len(t.fields); i += cores {
			t.fields[i].missing = countMissing(t.fields[i].Column.Column)
		}
	})
	for _, f := range t.fields {
		if f.use != asInput && f.use != asTarget || f.planned {
			continue
		}
		if f.use == asInput && !f.listed {
			hasOthers := len(t.fields) > len(t.targets)+1
			if f.remark = f.objection(hasOthers); f.remark != "" {
				f.use = leftOut
				continue
			}
			if hasOthers {
				f.remark = f.doubt()
			}
		}
		if f.use == asTarget && t.keys.TwoClasses && !f.log && len(t.targets) == 1 && fewWholeNumbers(f.Numbers) == 2 {
			f.Column.Column, f.categorical = f.AsCategories(), true
			f.Lines = make([]int, len(f.Labels))
		}
		if f.Categorical {
			if err := t.reviewCategories(f); err != nil {
				return err
			}
		}
	}
	return nil
}

var counterName = regexp.MustCompile(`^((?i:id|index|row|rownames|no\.?|nr\.?|#|unnamed: 0|.*[ _.]id)|.*[a-z]I[dD])$`)

// objection says why a column is no input, or is "".
func (f *field) objection(hasOthers bool) string {
	present := f.Len() - f.missing
	switch {
	case f.nameless && f.Abandoned:
		return "has no name"
	case present == 0 && !f.Abandoned:
		return "has no values"
	case f.categorical:
		return ""
	case f.Categorical && prepare.AreDates(f.Labels):
		return "holds dates; name the column in the key calendar to predict from it, or in the key time to split by it"
	case f.Abandoned:
		return fmt.Sprintf("has over %d different texts", sheet.MaxCategories)
	case f.isUnique():
		return fmt.Sprintf("has %d different texts in %d rows, as names or ids do; to use it, name it in the key categorical", len(f.Labels), present)
	case hasOthers && (f.index == 0 && f.nameless || counterName.MatchString(f.Name)) && f.countsRows():
		return "numbers the rows; to use it, list the inputs in features"
	}
	return ""
}

// isUnique reports text of which most rows have their own.
func (f *field) isUnique() bool {
	distinct, present := len(f.Labels), f.Len()-f.missing
	return distinct > 20 && 2*distinct > present || distinct >= 8 && distinct >= present
}

// countsRows reports whole numbers that are all different.
func (f *field) countsRows() bool {
	if len(f.Numbers) < 8 || slices.ContainsFunc(f.Numbers, func(x float64) bool { return x != math.Trunc(x) }) {
		return false
	}
	sorted := slices.Clone(f.Numbers)
	data.SortNumbers(sorted)
	return len(slices.Compact(sorted)) == len(f.Numbers)
}

// doubt says why a column of numbers that is an input may be no quantity, or is "".
func (f *field) doubt() string {
	inOrder := len(f.Numbers) >= 20 && (f.Numbers[0] == 0 || f.Numbers[0] == 1)
	for row := 1; inOrder && row < len(f.Numbers); row++ {
		inOrder = f.Numbers[row] == f.Numbers[row-1]+1
	}
	switch {
	case f.listed || f.Categorical:
	case inOrder:
		return "counts the rows; if it is no input, name it in ignore"
	case counterName.MatchString(f.Name):
		return "is named as an id but used as a quantity; name it in group, categorical or ignore"
	}
	return ""
}

func (t *table) reviewCategories(f *field) error {
	confirm := sheet.Fix{If: "they all are categories", Key: "categorical", Value: f.Name}
	fixes := []sheet.Fix{confirm, {If: "the column is no input", Key: "ignore", Value: f.Name}}
	if f.use == asTarget {
		fixes = fixes[:1]
	}
	if len(f.Labels) > 0 && strings.Contains(f.Labels[0], "  ") {
		fixes = append(fixes, sheet.Fix{If: "they are several columns with spaces between", Key: "separator", Value: "space"})
	}
	switch count := len(f.Labels); {
	case count > sheet.MaxCategories:
		return t.fault(0, f, fmt.Sprintf("its different values, such as %.40q, pass the limit of %d categories", f.Labels[0], sheet.MaxCategories), fixes[1:]...)
	case f.use == asTarget && len(t.targets) > 1:
		return t.fault(0, f, "several targets must all be numbers, and this one has classes: predict it in a stage of its own")
	case f.categorical:
	case f.use == asTarget && count > manyClasses || f.isUnique():
		return t.fault(0, f, fmt.Sprintf("it has %d different texts in %d rows, such as %.40q and %.40q",
			count, f.Len(), f.Labels[0], f.Labels[1]), fixes...)
	default:
		if a, b := alike(f.Labels); b > 0 {
			confirm.If = "they differ on purpose"
			return t.fault(f.Lines[b], f, fmt.Sprintf("%q is another spelling of %q on %s, and would be a category of its own; write both the same",
				f.Labels[b], f.Labels[a], t.reader.Line(f.Lines[a])), confirm)
		}
	}
	f.Column.Column = respell(f.Column.Column, nil)
	f.Lines = make([]int, len(f.Labels)) // they no longer fit the labels
	if f.use == asTarget && len(f.Labels) < 2 {
		return t.fault(0, f, fmt.Sprintf("the target is %q in every row, so there is nothing to learn", f.Labels[0]))
	}
	return nil
}

// alike returns two labels that differ only in their spelling, the later one second, or else zeros.
func alike(labels []string) (first, second int) {
	seen := map[string]int{}
	for i, label := range labels {
		gist := data.Gist(label)
		if earlier, found := seen[gist]; found && standard(labels[earlier]) != standard(label) {
			return earlier, i
		}
		seen[gist] = i
	}
	return 0, 0
}

var pointZero = regexp.MustCompile(`^(-?\d+)[.,]0{1,2}$`)

// standard gives one form to what programs write in several: 3 or 3.0, and true, True or TRUE.
func standard(label string) string {
	if lower := strings.ToLower(label); lower == "true" || lower == "false" {
		return lower
	}
	return pointZero.ReplaceAllString(label, "$1")
}

// respell merges the labels of one standard form, takes over the known ones that they match, and sorts them.
func respell(c data.Column, known []string) data.Column {
	if !c.Categorical {
		return c
	}
	places := data.Field{Categories: known}.Places(c.Labels)
	first := map[string]string{}
	for i, label := range c.Labels {
		form := standard(label)
		if _, found := first[form]; !found {
			if first[form] = label; form != strings.ToLower(label) {
				first[form] = form
			}
		}
		if c.Labels[i] = first[form]; places[i+1] != data.Unseen {
			c.Labels[i] = known[places[i+1]]
		}
	}
	return data.Concat(c)
}

// fewWholeNumbers returns how many different numbers a column has if they are few, whole and recur, and else 0.
func fewWholeNumbers(numbers []float64) int {
	var seen []float64
	for _, x := range numbers {
		if math.IsNaN(x) || slices.Contains(seen, x) {
			continue
		}
		if seen = append(seen, x); x != math.Trunc(x) || len(seen) > fewValues {
			return 0
		}
	}
	if 2*len(seen) > len(numbers) {
		return 0
	}
	return len(seen)
}
