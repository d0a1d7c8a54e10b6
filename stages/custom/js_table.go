package custom

import (
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/scripting"
)

// maxCells bounds a script's table, since an array can claim a length that it has no memory for.
const maxCells = 100_000_000

// readTable reads a list of rows, or an object with a list for each column. Null and undefined are missing values.
func readTable(path string, value scripting.Value) (pipeline.Table, error) {
	rows, isList := value.Len()
	names, isObject := value.Keys()
	var cell func(row, column int) scripting.Value
	switch {
	case isList:
		var items []scripting.Value
		seen := map[string]bool{}
		for names = nil; len(items) < rows; {
			item := value.Index(len(items))
			keys, isRow := item.Keys()
			if _, isList := item.Len(); !isRow || isList {
				return nil, unlike(fmt.Sprintf("%s[%d]", path, len(items)), item, "an object with a key for each column")
			}
			for _, key := range keys {
				if !seen[key] {
					seen[key], names = true, append(names, key)
				}
			}
			items = append(items, item)
		}
		cell = func(row, column int) scripting.Value { return items[row].Own(names[column]) }
	case isObject:
		for i, name := range names {
			length, isList := value.Get(name).Len()
			if !isList {
				return nil, unlike(path+"."+name, value.Get(name), "a list with a value for each row")
			} else if i > 0 && length != rows {
				return nil, fmt.Errorf("%s.%s has %d values, and %s has %d", path, name, length, names[0], rows)
			}
			rows = length
		}
		cell = func(row, column int) scripting.Value { return value.Get(names[column]).Index(row) }
	default:
		return nil, unlike(path, value, "a list of rows, or an object with a list for each column")
	}
	if rows*len(names) > maxCells {
		return nil, fmt.Errorf("%s has %d rows of %d columns, and the limit is %d values", path, rows, len(names), maxCells)
	}
	table, firsts := make(pipeline.Table, len(names)), slices.Repeat([]int{-1}, len(names))
	for i, name := range names {
		table[i] = pipeline.Numbers(name, slices.Repeat([]float64{math.NaN()}, rows))
	}
	for row := range rows { // a row's cells lie together in memory
		for i, name := range names {
			value := cell(row, i)
			if value.Absent() {
				continue
			}
			text, isText := value.Text()
			x, isNumber := numberOf(value)
			if firsts[i] < 0 { // a column has the type of its first value
				firsts[i] = row
				if isText {
					table[i] = pipeline.Texts(name, make([]string, rows))
				}
			}
			switch column := &table[i]; {
			case isText && column.IsText():
				column.Texts[row] = text
			case isNumber && !column.IsText():
				column.Numbers[row] = x
			case isText || isNumber:
				return nil, fmt.Errorf("%s: column %q has %v in row %d and %v in row %d; make them all numbers or all texts",
					path, name, cell(firsts[i], i), firsts[i]+1, value, row+1)
			default:
				return nil, fmt.Errorf("%s: %w", path, unlike(fmt.Sprintf("row %d of column %q", row+1, name), value, "a number, a text or null"))
			}
		}
	}
	return table, nil
}
