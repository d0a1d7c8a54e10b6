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
	var cell func(row int, name string) scripting.Value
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
		cell = func(row int, name string) scripting.Value { return items[row].Own(name) }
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
		cell = func(row int, name string) scripting.Value { return value.Get(name).Index(row) }
	default:
		return nil, unlike(path, value, "a list of rows, or an object with a list for each column")
	}
	if rows*len(names) > maxCells {
		return nil, fmt.Errorf("%s has %d rows of %d columns, and the limit is %d values", path, rows, len(names), maxCells)
	}
	table := make(pipeline.Table, len(names))
	for i, name := range names {
		var err error
		if table[i], err = readColumn(name, rows, func(row int) scripting.Value { return cell(row, name) }); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return table, nil
}

// readColumn takes a column's type from its first value.
func readColumn(name string, rows int, cell func(row int) scripting.Value) (pipeline.Column, error) {
	column, first := pipeline.Numbers(name, slices.Repeat([]float64{math.NaN()}, rows)), -1
	for row := range rows {
		value := cell(row)
		text, isText := value.Text()
		x, isNumber := numberOf(value)
		if first < 0 && isText {
			column = pipeline.Texts(name, make([]string, rows))
		}
		switch {
		case value.Absent():
			continue
		case isText && column.IsText():
			column.Texts[row] = text
		case isNumber && !column.IsText():
			column.Numbers[row] = x
		case isText || isNumber:
			return column, fmt.Errorf("column %q has %v in row %d and %v in row %d; make them all numbers or all texts", name, cell(first), first+1, value, row+1)
		default:
			return column, unlike(fmt.Sprintf("row %d of column %q", row+1, name), value, "a number, a text or null")
		}
		if first < 0 {
			first = row
		}
	}
	return column, nil
}
