package pipeline

import (
	"math"
	"slices"
	"strconv"
)

// A TableStack puts the tables of several nodes one below the other, behind a column for each axis.
// Where a table lacks a column its cells are missing, and a column with any text is all text.
type TableStack struct {
	table Table
	rows  int
}

// Add appends the table of the node at a point.
func (s *TableStack) Add(point Point, table Table) {
	for _, c := range point {
		name := c.Axis
		if _, taken := table.Column(name); taken {
			name += " (axis)"
		}
		if x, isNumber := c.Label.Number(); isNumber {
			s.extend(Numbers(name, slices.Repeat([]float64{x}, table.Len())))
		} else {
			s.extend(Texts(name, slices.Repeat([]string{c.Label.String()}, table.Len())))
		}
	}
	for _, column := range table {
		s.extend(column)
	}
	s.rows += table.Len()
}

func (s *TableStack) extend(more Column) {
	i := slices.IndexFunc(s.table, func(c Column) bool { return c.Name == more.Name })
	if i < 0 {
		i, s.table = len(s.table), append(s.table, Column{Name: more.Name})
	}
	column := &s.table[i]
	if column.IsText() || more.IsText() {
		*column, more = column.asTexts(), more.asTexts()
	}
	column.pad(s.rows)
	column.Numbers, column.Texts = append(column.Numbers, more.Numbers...), append(column.Texts, more.Texts...)
}

// Table returns all that was added.
func (s *TableStack) Table() Table {
	for i := range s.table {
		s.table[i].pad(s.rows)
	}
	return s.table
}

func (c *Column) pad(rows int) {
	for c.Len() < rows {
		if c.IsText() {
			c.Texts = append(c.Texts, "")
		} else {
			c.Numbers = append(c.Numbers, math.NaN())
		}
	}
}

func (c Column) asTexts() Column {
	if c.IsText() {
		return c
	}
	texts := make([]string, len(c.Numbers))
	for i, x := range c.Numbers {
		if !math.IsNaN(x) {
			texts[i] = strconv.FormatFloat(x, 'g', -1, 64)
		}
	}
	return Texts(c.Name, texts)
}
