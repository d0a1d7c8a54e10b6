package sheet

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
)

// A Column is a whole column of a file. Its labels are distinct, and in the order of their first rows.
type Column struct {
	data.Column
	// Lines has the line on which each label first stands.
	Lines []int
	// Abandoned says that an Auto column has more than MaxCategories texts, or that a Lenient one could not be
	// read. It then has no rows, and may have some labels.
	Abandoned bool

	rowLines rowLines
	codes    map[string]int32 // of the labels, while files are appended
}

// Drop removes the marked rows in place, and the labels that only they had.
func (c *Column) Drop(rows []bool) {
	c.Numbers, c.Codes, c.codes = compact(c.Numbers, rows), compact(c.Codes, rows), nil
	c.rowLines = c.rowLines.without(rows)
	if len(c.Codes) == 0 {
		return
	}
	unused := slices.Repeat([]bool{true}, len(c.Labels)+1)
	for _, code := range c.Codes {
		unused[code+1] = false
	}
	recode, kept := make([]int32, len(unused)), int32(0)
	for label := range c.Labels {
		if recode[label+1] = kept; !unused[label+1] {
			kept++
		}
	}
	recode[0], c.Labels, c.Lines = data.Missing, compact(c.Labels, unused[1:]), compact(c.Lines, unused[1:])
	for row, code := range c.Codes {
		c.Codes[row] = recode[code+1]
	}
}

// Append adds the rows of a later file, whose lines count on from an offset. A column that has no value yet takes
// the other's type, and one of two types is abandoned.
func (c *Column) Append(later Column, offset int) {
	if c.isBlank() {
		c.Column = blank(c.Name, later.Categorical, c.Len())
	} else if later.isBlank() {
		later.Column = blank(c.Name, c.Categorical, later.Len())
	}
	if c.Abandoned || later.Abandoned || c.Categorical != later.Categorical {
		c.Abandoned, c.Numbers, c.Codes = true, nil, nil
		return
	}
	c.rowLines = slices.Clip(c.rowLines) // the columns of a file share theirs
	for _, start := range later.rowLines {
		c.rowLines.add(c.Len()+start.row, offset+start.line)
	}
	c.Numbers = append(c.Numbers, later.Numbers...)
	if c.codes == nil {
		c.codes = map[string]int32{}
	}
	for code := len(c.codes); code < len(c.Labels); code++ {
		c.codes[c.Labels[code]] = int32(code)
	}
	recode := []int32{data.Missing}
	for i, label := range later.Labels {
		code, known := c.codes[label]
		if !known {
			code = int32(len(c.Labels))
			c.codes[label], c.Labels, c.Lines = code, append(c.Labels, label), append(c.Lines, offset+later.Lines[i])
		}
		recode = append(recode, code)
	}
	for _, code := range later.Codes {
		c.Codes = append(c.Codes, recode[code+1])
	}
}

func (c Column) isBlank() bool {
	return !c.Abandoned && len(c.Labels) == 0 && !slices.ContainsFunc(c.Numbers, func(x float64) bool { return !math.IsNaN(x) })
}

func blank(name string, categorical bool, rows int) data.Column {
	if categorical {
		return data.Categories(name, make([]string, rows))
	}
	return data.Numbers(name, slices.Repeat([]float64{math.NaN()}, rows))
}

func compact[T any](values []T, drop []bool) []T {
	kept := values[:0]
	for i, value := range values {
		if !drop[i] {
			kept = append(kept, value)
		}
	}
	return kept
}

// Load reads all rows, with a type for each column. A column that is skipped has only its name.
func (r *Reader) Load(ctx context.Context, types []Type, cores int) ([]Column, error) {
	c := &collector{Reader: r, asked: types, columns: make([]Column, len(types)), codes: make([]map[string]int32, len(types))}
	for i, t := range types {
		c.columns[i].Name, c.columns[i].Categorical = r.Names[i], r.resolve(t, i) == Text
		if c.columns[i].Categorical {
			c.codes[i] = map[string]int32{}
		}
		if t != Skip {
			c.width++
		}
	}
	if err := r.Stream(ctx, Plan{Types: types, Cores: cores}, func() Consumer { return c }); err != nil {
		return nil, err
	}
	for i := range c.columns {
		if len(c.columns[i].Numbers) > 0 {
			c.columns[i].rowLines = c.lines
		}
	}
	if err := r.dropTotals(c.columns, c.claims); err != nil {
		return nil, err
	}
	for i, column := range c.columns {
		if types[i] < Auto || !column.Categorical {
			continue
		}
		var err error
		c.columns[i], err = r.settle(column, i)
		if err != nil && types[i] != Lenient {
			return nil, err
		}
		if err != nil {
			c.abandon(i)
		}
	}
	return c.columns, nil
}

// A collector joins blocks into whole columns.
type collector struct {
	*Reader
	columns []Column
	codes   []map[string]int32
	recode  []int32
	claims  []claim
	lines   rowLines
	asked   []Type
	width   int // columns that are not skipped
	rows    int
	share   float64 // of the file, so far
	room    int     // for rows
}

func (*collector) Prepare(*Block) error { return nil }

func (c *collector) Commit(b *Block) error {
	for _, claim := range b.claims {
		claim.row += c.rows
		c.claims = append(c.claims, claim)
	}
	for row, line := range b.Lines {
		c.lines.add(c.rows+row, line)
	}
	c.rows, c.share = c.rows+len(b.Lines), c.share+b.share
	if c.rows > c.room {
		if err := c.makeRoom(); err != nil {
			return err
		}
	}
	for i, piece := range b.Columns {
		switch whole := &c.columns[i]; {
		case whole.Abandoned:
		case b.spoiled[i]:
			c.abandon(i)
		case piece.Categorical:
			whole.Codes = c.appendCodes(withRoom(whole.Codes, c.room), i, b)
			// Keeping a million names would cost more than all the numbers beside them.
			if len(whole.Labels) > MaxCategories && (c.asked[i] == Auto || c.asked[i] == Lenient) && !isNumber([]byte(whole.Labels[len(whole.Labels)-1])) {
				c.abandon(i)
			}
		case len(piece.Numbers) > 0:
			whole.Numbers = append(withRoom(whole.Numbers, c.room), piece.Numbers...)
		}
	}
	return nil
}

func (c *collector) abandon(column int) {
	whole := &c.columns[column]
	whole.Abandoned, whole.Numbers, whole.Codes = true, nil, nil
	c.abandoned[column].Store(true)
}

// makeRoom expects the rest of the file to be like its start, so that columns are allocated once.
// Memory that stays untouched costs nothing.
func (c *collector) makeRoom() error {
	most, expected := data.MaxCells/max(c.width, 1), 0
	if c.share > 0 {
		expected = int(min(float64(c.rows)/c.share, 1e15))
	}
	if c.rows > most || expected > most+most/2 {
		return c.tooLarge(max(c.rows, expected), c.width)
	}
	c.room = min(most, max(c.rows, expected+expected/8, c.room+c.room/2))
	return nil
}

func (r *Reader) tooLarge(rows, columns int) error {
	return r.Fault(0, NoColumn, fmt.Sprintf("about %d rows of %d columns pass the limit of %d values: use a sample of the rows, or fewer columns",
		rows, columns, data.MaxCells))
}

func withRoom[T any](values []T, room int) []T {
	if cap(values) >= room {
		return values
	}
	return append(make([]T, 0, room), values...)
}

func (c *collector) appendCodes(codes []int32, column int, b *Block) []int32 {
	const unmet = data.Missing - 1
	whole, piece := &c.columns[column], b.Columns[column]
	c.recode = append(c.recode[:0], data.Missing)
	for range piece.Labels {
		c.recode = append(c.recode, unmet)
	}
	for row, code := range piece.Codes {
		if c.recode[code+1] == unmet {
			label := piece.Labels[code]
			known, found := c.codes[column][label]
			if !found {
				known = int32(len(whole.Labels))
				c.codes[column][label] = known
				whole.Labels, whole.Lines = append(whole.Labels, label), append(whole.Lines, b.Lines[row])
			}
			c.recode[code+1] = known
		}
		codes = append(codes, c.recode[code+1])
	}
	return codes
}
