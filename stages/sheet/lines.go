package sheet

import "sort"

// rowLines has the line of each row, as the rows at which lines do not just count on. It is thus short for most files.
type rowLines []struct{ row, line int }

// add gives the line of the row after those so far.
func (l *rowLines) add(row, line int) {
	if n := len(*l); n == 0 || (*l)[n-1].line-(*l)[n-1].row != line-row {
		*l = append(*l, struct{ row, line int }{row, line})
	}
}

// without is what is left when the marked rows are dropped.
func (l rowLines) without(drop []bool) (kept rowLines) {
	if l == nil {
		return nil
	}
	count := 0
	for row, dropped := range drop {
		if len(l) > 1 && l[1].row == row {
			l = l[1:]
		}
		if !dropped {
			kept.add(count, l[0].line+row-l[0].row)
			count++
		}
	}
	return kept
}

// Line is the line on which a row of a column of numbers stands, or 0 if the column is not one of a file.
func (c *Column) Line(row int) int {
	after := sort.Search(len(c.rowLines), func(i int) bool { return c.rowLines[i].row > row })
	if after == 0 {
		return 0
	}
	return c.rowLines[after-1].line + row - c.rowLines[after-1].row
}
