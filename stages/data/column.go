package data

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Missing is the code of a missing category.
const Missing = -1

// A Column holds either numbers or categories, raw.
type Column struct {
	Name        string
	Categorical bool
	Numbers     []float64 // NaN where missing
	Codes       []int32   // indexes into Labels, or Missing
	Labels      []string  // distinct, and never ""
}

// Numbers makes a column of numbers, in which NaN is a missing value.
func Numbers(name string, values []float64) Column {
	return Column{Name: name, Numbers: values}
}

// Categories makes a column of categories, in which "" is a missing value.
func Categories(name string, values []string) Column {
	c := Column{Name: name, Categorical: true, Codes: make([]int32, len(values))}
	codes := map[string]int32{"": Missing}
	for i, value := range values {
		code, known := codes[value]
		if !known {
			code = int32(len(c.Labels))
			codes[value], c.Labels = code, append(c.Labels, value)
		}
		c.Codes[i] = code
	}
	c.SortLabels()
	return c
}

// Len is the number of rows.
func (c Column) Len() int { return len(c.Numbers) + len(c.Codes) }

// IsMissing reports whether a row has no value.
func (c Column) IsMissing(row int) bool {
	if c.Categorical {
		return c.Codes[row] == Missing
	}
	return math.IsNaN(c.Numbers[row])
}

// CheckFinite reports an infinite number.
func (c Column) CheckFinite() error {
	if row := slices.IndexFunc(c.Numbers, func(x float64) bool { return math.IsInf(x, 0) }); row >= 0 {
		return fmt.Errorf("column %q is infinite in row %d", c.Name, row+1)
	}
	return nil
}

// Text is a row's value as text, and "" if it is missing.
func (c Column) Text(row int) string {
	switch {
	case c.IsMissing(row):
		return ""
	case c.Categorical:
		return c.Labels[c.Codes[row]]
	}
	return string(AppendNumber(nil, c.Numbers[row]))
}

// AppendNumber appends the shortest text that reads back as x, with an exponent only where x is extreme.
func AppendNumber(text []byte, x float64) []byte {
	if size := math.Abs(x); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(text, x, 'e', -1, 64)
	}
	return strconv.AppendFloat(text, x, 'f', -1, 64)
}

// AsCategories treats each distinct number as a category.
func (c Column) AsCategories() Column {
	if c.Categorical {
		return c
	}
	values := make([]string, c.Len())
	for i := range values {
		values[i] = c.Text(i)
	}
	return Categories(c.Name, values)
}

// Slice is rows from to to-1, in the same memory.
func (c Column) Slice(from, to int) Column {
	if c.Categorical {
		c.Codes = c.Codes[from:to:to]
	} else {
		c.Numbers = c.Numbers[from:to:to]
	}
	return c
}

// Select copies the given rows. The copy keeps only the labels that occur in it.
func (c Column) Select(rows []int) Column {
	if !c.Categorical {
		return Numbers(c.Name, gather(c.Numbers, rows))
	}
	c.Codes = gather(c.Codes, rows)
	c.SortLabels()
	return c
}

func gather[T any](values []T, rows []int) []T {
	if values == nil {
		return nil
	}
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}

// SortLabels drops unused labels and sorts the rest, numbers first and by value, so that the order of
// the rows has no say in the order of the categories. It rewrites Codes in place.
func (c *Column) SortLabels() {
	type label struct {
		text   string
		number float64
		code   int
	}
	used := make([]bool, len(c.Labels)+1)
	for _, code := range c.Codes {
		used[code+1] = true
	}
	var labels []label
	for code, text := range c.Labels {
		if !used[code+1] {
			continue
		}
		number, isNumber := labelNumber(text)
		if !isNumber {
			number = math.Inf(1)
		}
		labels = append(labels, label{text, number, code})
	}
	slices.SortFunc(labels, func(a, b label) int {
		return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.text, b.text))
	})
	recode := make([]int32, len(c.Labels)+1)
	recode[0], c.Labels = Missing, nil
	for i, l := range labels {
		recode[l.code+1], c.Labels = int32(i), append(c.Labels, l.text)
	}
	for i, code := range c.Codes {
		c.Codes[i] = recode[code+1]
	}
}

// labelNumber is the finite number that a label spells, if it spells one.
func labelNumber(label string) (float64, bool) {
	if label == "" || label[0] > '9' {
		return 0, false
	}
	x, err := strconv.ParseFloat(label, 64)
	return x, err == nil && !math.IsInf(x, 0)
}

// Concat joins pieces of one column, all numbers or all categories, into new memory.
func Concat(pieces ...Column) Column {
	rows := 0
	for _, piece := range pieces {
		rows += piece.Len()
	}
	whole := Column{Name: pieces[0].Name, Categorical: pieces[0].Categorical}
	if !whole.Categorical {
		whole.Numbers = make([]float64, 0, rows)
		for _, piece := range pieces {
			whole.Numbers = append(whole.Numbers, piece.Numbers...)
		}
		return whole
	}
	whole.Codes = make([]int32, 0, rows)
	codes := map[string]int32{}
	for _, piece := range pieces {
		recode := append(make([]int32, 0, len(piece.Labels)+1), Missing)
		for _, label := range piece.Labels {
			code, known := codes[label]
			if !known {
				code = int32(len(whole.Labels))
				codes[label], whole.Labels = code, append(whole.Labels, label)
			}
			recode = append(recode, code)
		}
		for _, code := range piece.Codes {
			whole.Codes = append(whole.Codes, recode[code+1])
		}
	}
	whole.SortLabels()
	return whole
}

// Names lists the columns' names.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}
