package sheet

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/sheet/internal/columnar"
)

// batchCells of a Parquet file make a block, enough that waking the cores for its columns costs little.
const batchCells = 1 << 17

// A parquetFile is a source that states its names and types, and so has no layout to find.
type parquetFile struct {
	columns    []*columnar.Column
	spoiled    []bool // the Lenient columns that are read no further
	rows, done int
}

func (r *Reader) openParquet(in *io.SectionReader) error {
	columns, rows, err := parquetColumns(in)
	switch {
	case err != nil:
		return r.Fault(0, NoColumn, err.Error())
	case len(columns) == 0 || len(columns) > MaxColumns:
		return r.Fault(0, NoColumn, fmt.Sprintf("it has %d columns, and a table has 1 to %d", len(columns), MaxColumns))
	}
	r.source, r.line, r.HasHeader = &parquetFile{columns: columns, spoiled: make([]bool, len(columns)), rows: rows}, "row", true
	r.form = "Parquet"
	for _, c := range columns {
		r.Names = append(r.Names, cleanName(c.Name))
	}
	r.Names = distinctNames(r.Names)

	// Columns of text may hold numbers, in any spelling. Their faults show once they are read in earnest.
	columns, _, _ = parquetColumns(in)
	sample := make([]record, min(rows, mostSampleRows, 1+batchCells/len(columns)))
	for i := range sample {
		sample[i].cells = make([][]byte, len(columns))
	}
	for i, c := range columns {
		if !c.Numeric && !c.Nested {
			c.Texts(len(sample), func(row int, text []byte) bool {
				sample[row].cells[i] = bytes.Clone(text[:min(len(text), 100)])
				return true
			})
		}
	}
	r.guesses = r.spelling.learn(sample, len(columns), ',')
	for i, c := range columns {
		if c.Numeric {
			r.guesses[i] = Number
		}
	}
	return nil
}

// parquetColumns puts the row labels of pandas first and without a name, as they are in its CSV files.
func parquetColumns(in *io.SectionReader) ([]*columnar.Column, int, error) {
	columns, rows, err := columnar.Open(in, in.Size())
	if at := slices.IndexFunc(columns, func(c *columnar.Column) bool { return strings.HasPrefix(c.Name, "__index_level_") }); at >= 0 {
		index := columns[at]
		index.Name, columns = "", slices.Insert(slices.Delete(columns, at, at+1), 0, index)
	}
	return columns, int(max(rows, 0)), err
}

func (*parquetFile) startAt(int)     {}
func (p *parquetFile) isShort() bool { return p.rows*len(p.columns) <= batchCells }

// A batch is a piece of a Parquet file. A column's pages come in order, so the cores share the columns.
type batch struct {
	*builder
	from *parquetFile
	read []int // the columns that are wanted
}

func (p *parquetFile) newPiece(b *builder) piece {
	piece := &batch{builder: b, from: p}
	for i, t := range b.types {
		if t != Skip || b.Verbatim[i] != nil {
			piece.read = append(piece.read, i)
		}
	}
	return piece
}

func (b *batch) take() (last bool, err error) {
	p := b.from
	b.rows = min(p.rows-p.done, 1+batchCells/max(len(b.read), 1))
	b.resize(b.rows)
	for row := range b.Lines {
		b.Lines[row] = p.done + row + 1
	}
	p.done, b.share = p.done+b.rows, float64(b.rows)/float64(max(p.rows, 1))
	faults := make([]error, len(b.read))
	var next atomic.Int64
	crew.Each(max(1, min(b.plan.Cores, len(b.read))), func(int) {
		for i := next.Add(1) - 1; int(i) < len(b.read); i = next.Add(1) - 1 {
			faults[i] = b.readColumn(b.read[i])
		}
	})
	return p.done == p.rows, cmp.Or(faults...)
}

func (*batch) cut() error { return nil }

func (b *batch) readColumn(column int) error {
	if b.from.spoiled[column] {
		b.spoiled[column] = true
		return nil
	}
	source, c := b.from.columns[column], &b.Columns[column]
	var damage, fault error
	switch {
	case source.Nested:
		fault = b.Fault(0, column, "it is nested: each of its cells holds a list, a map or a record", Fix{"the column is no input", "ignore", c.Name})
	case source.IsPlain() && b.types[column] == Number && b.Verbatim[column] == nil:
		damage = source.Numbers(c.Numbers)
		if row := slices.IndexFunc(c.Numbers, func(x float64) bool { return math.Abs(x) > math.MaxFloat64 }); row >= 0 {
			fault = b.notANumber(b.Lines[row], column, string(data.AppendNumber(nil, c.Numbers[row])))
		}
	default:
		damage = source.Texts(b.rows, func(row int, text []byte) bool {
			if !b.storeText(text, row, column, source.Numeric) {
				fault = b.unreadable(b.Lines[row], column, text)
			}
			return fault == nil
		})
	}
	switch {
	case damage != nil:
		return b.Fault(0, column, damage.Error())
	case fault != nil && b.plan.Types[column] == Lenient:
		b.spoiled[column], b.from.spoiled[column] = true, true
		return nil
	}
	return fault
}

// storeText touches only the memory of its column.
func (b *batch) storeText(text []byte, row, column int, numeric bool) (ok bool) {
	if kept := b.Verbatim[column]; kept != nil {
		kept[row] = append(kept[row][:0], text...)
	}
	switch c := &b.Columns[column]; b.types[column] {
	case Number:
		if x, end, ok := parsePlain(text, 0, '.'); ok && numeric && end == len(text) {
			c.Numbers[row] = x
			return true
		}
		c.Numbers[row], ok = b.spelling.number(bytes.TrimSpace(text))
		return ok && b.spelling.inUnit(column, text, c.Numbers[row])
	case Text:
		c.Codes[row] = data.Missing
		if !b.abandoned[column].Load() {
			known, ok := b.label(text, column)
			c.Codes[row] = known.code
			return ok
		}
	}
	return true
}
