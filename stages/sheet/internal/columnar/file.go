// Package columnar reads the columns of Parquet files as numbers or as text, a page at a time.
package columnar

import (
	"cmp"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
)

// A Column is a field at the top of a file's schema, and a place in its rows.
type Column struct {
	Name string
	// Nested says that it holds lists, maps or records, which cannot be read.
	Nested bool
	// Numeric says that its type is one of numbers.
	Numeric bool

	chunks []parquet.ColumnChunk // that have not been opened
	pages  parquet.Pages
	page   parquet.Page
	left   int // of the page's rows
	format formatter

	// isPlain says that the stored values are the numbers themselves.
	isPlain bool
	decoded int // of the values that the page stores
	values  parquet.ValueReader
}

// Open lists a file's columns, and counts its rows.
func Open(in io.ReaderAt, size int64) (columns []*Column, rows int64, err error) {
	defer recoverDamage(&err)
	file, err := parquet.OpenFile(in, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, 0, err
	}
	for _, group := range file.RowGroups() {
		rows += max(group.NumRows(), 0)
	}
	for _, field := range file.Root().Columns() {
		c := &Column{Name: field.Name(), Nested: !field.Leaf() || field.Repeated()}
		columns = append(columns, c)
		if c.Nested {
			continue
		}
		c.format, c.Numeric, c.isPlain = formatterOf(field.Type())
		for _, group := range file.RowGroups() {
			c.chunks = append(c.chunks, group.ColumnChunks()[field.Index()])
		}
	}
	return columns, rows, nil
}

// recoverDamage words a fault. The library indexes by what a file says, so a damaged one can make it panic.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if *err != nil {
		*err = fmt.Errorf("the Parquet file is damaged, cut short or encrypted: %w", *err)
	}
}

// nextPage moves to the next page that has rows, unless this one has some left.
func (c *Column) nextPage() (err error) {
	for c.left == 0 {
		parquet.Release(c.page)
		c.page, c.values, c.decoded = nil, nil, 0
		if c.pages == nil {
			if len(c.chunks) == 0 {
				return io.ErrUnexpectedEOF
			}
			c.pages, c.chunks = c.chunks[0].Pages(), c.chunks[1:]
		}
		switch c.page, err = c.pages.ReadPage(); err {
		case nil:
			c.left = max(int(c.page.NumValues()), 0)
		case io.EOF:
			c.pages.Close() // it only gives back buffers
			c.pages = nil
		default:
			return err
		}
	}
	return nil
}

// IsPlain reports whether Numbers can read the column.
func (c *Column) IsPlain() bool { return c.isPlain }

// Numbers reads the next rows, with NaN for null. A column is read by this or by Texts, and not by both.
func (c *Column) Numbers(into []float64) (err error) {
	defer recoverDamage(&err)
	for len(into) > 0 {
		if err := c.nextPage(); err != nil {
			return err
		}
		n := min(len(into), c.left)
		c.decodeNumbers(into[:n])
		into = into[n:]
	}
	return nil
}

// Texts gives use the text of each of the next rows, which is empty for null and lasts for the call. It stops when use gives false.
func (c *Column) Texts(rows int, use func(row int, text []byte) bool) (err error) {
	defer recoverDamage(&err)
	var values [256]parquet.Value
	var text []byte
	for row := 0; row < rows; {
		if c.left == 0 {
			if err := c.nextPage(); err != nil {
				return err
			}
			c.values = c.page.Values()
		}
		n, err := c.values.ReadValues(values[:min(len(values), c.left, rows-row)])
		if n == 0 {
			return cmp.Or(err, io.ErrNoProgress)
		}
		c.left -= n
		for _, value := range values[:n] {
			text = text[:0]
			if !value.IsNull() {
				text = c.format(text, value)
			}
			if !use(row, text) {
				return nil
			}
			row++
		}
	}
	return nil
}
