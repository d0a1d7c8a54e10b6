package data

import (
	"io"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/wire"
)

// An Origin tells rows of one table apart where their inputs cannot: where those repeat by chance, or the rows
// belong to groups. It is zero for rows that nobody has looked at yet.
type Origin struct {
	Table uint64
	IDs   []uint64 // of each row, or of its group; nil where the inputs identify the rows
	// Copied says that a stage made the table from other rows, so rows with different IDs may be copies of one.
	Copied bool
}

// Identified is the dataset with an origin for each set of rows that no split has given one.
func (d *Dataset) Identified() *Dataset {
	identified := *d
	for _, rows := range []*Rows{&identified.Train, &identified.Validation, &identified.Test} {
		if copied := rows.Origin.Copied; rows.Len() > 0 && rows.Origin.Table == 0 {
			rows.Origin = Split{}.units(*rows).origin(Split{})
			rows.Origin.Copied = copied
		}
	}
	return &identified
}

// A Trace lets some rows be known again, and holds none of their values.
type Trace struct {
	// Unknown stands for any rows at all, as behind a model from a file.
	Unknown bool

	columns             []string
	distinctive, common []uint64 // fingerprints of the columns
	origin              Origin
}

// Traces takes the traces of the training, validation and test rows.
func (d *Dataset) Traces(cores int) (traces [3]Trace) {
	sets := [3]Rows{d.Train, d.Validation, d.Test}
	var prints []uint64
	for _, rows := range sets {
		if rows.Len() > 0 {
			prints = append(prints, Fingerprints(rows.Inputs, cores)...)
		}
	}
	marks := distinctive(d.Train.Inputs, indexPrints(prints))
	for i, rows := range sets {
		t := Trace{columns: Names(rows.Inputs), distinctive: prints[:0], origin: rows.Origin}
		for row, print := range prints[:rows.Len()] {
			if marks[row] {
				t.distinctive = append(t.distinctive, print)
			} else {
				t.common = append(t.common, print)
			}
		}
		traces[i], prints, marks = t, prints[rows.Len():], marks[rows.Len():]
	}
	return traces
}

const traceFormat = "ngpipe trace 1"

// WriteTo writes the trace's binary form.
func (t Trace) WriteTo(out io.Writer) (int64, error) {
	var w wire.Writer
	w.Text(traceFormat)
	w.Bool(t.Unknown)
	w.Texts(t.columns)
	wire.PutArray(&w, t.distinctive)
	wire.PutArray(&w, t.common)
	t.origin.put(&w)
	return w.WriteTo(out)
}

// UnmarshalTrace reads what WriteTo wrote.
func UnmarshalTrace(raw []byte) (Trace, error) {
	r := wire.NewReader(raw)
	r.Expect(traceFormat)
	t := Trace{r.Bool(), r.Texts(), wire.Array[uint64](r), wire.Array[uint64](r), takeOrigin(r)}
	return t, r.Close()
}

func (o Origin) put(w *wire.Writer) {
	w.Int(int(o.Table))
	wire.PutArray(w, o.IDs)
	w.Bool(o.Copied)
}

func takeOrigin(r *wire.Reader) Origin {
	return Origin{uint64(r.Int()), wire.Array[uint64](r), r.Bool()}
}

// A Match is how a row stands to a trace. A greater one says more.
type Match uint8

// The matches.
const (
	Other Match = iota
	// Alike is for a row that equals one of the trace, as a new row might too.
	Alike
	// Same is for one of the trace's rows, a repeat of its measurement, or a row of its group.
	Same
)

// A Matcher holds some rows against traces.
type Matcher struct {
	// Fresh says that the rows are new draws from a channel, so that only a copy of one can have shaped a model.
	Fresh bool

	rows    Rows
	cores   int
	ids     *printIndex
	columns []string
	prints  *printIndex // of those columns
}

// NewMatcher prepares rows for any number of traces.
func NewMatcher(rows Rows, cores int) *Matcher {
	return &Matcher{rows: rows, cores: cores, ids: indexPrints(rows.Origin.IDs)}
}

// Match says how each row stands to a trace. Rows that lack one of its columns are other rows.
func (m *Matcher) Match(t Trace) []Match {
	matches := make([]Match, m.rows.Len())
	mark := func(found []bool, match Match) {
		for row, is := range found {
			if is {
				matches[row] = match
			}
		}
	}
	sameTable := t.origin.IDs != nil && t.origin.Table == m.rows.Origin.Table
	if (!sameTable && !m.Fresh || t.origin.Copied) && m.fingerprint(t.columns) {
		mark(m.prints.among(t.common), Alike)
		mark(m.prints.among(t.distinctive), Same)
	}
	if sameTable {
		mark(m.ids.among(t.origin.IDs), Same)
	}
	return matches
}

// fingerprint indexes the rows by some columns, and reports whether they have those.
func (m *Matcher) fingerprint(names []string) bool {
	if !slices.Equal(names, m.columns) {
		m.columns, m.prints = names, nil
		if columns := m.rows.Named(names); len(columns) == len(names) && len(names) > 0 {
			m.prints = indexPrints(Fingerprints(columns, m.cores))
		}
	}
	return m.prints != nil
}

// Named picks those of the named columns that the rows have.
func (r Rows) Named(names []string) (columns []Column) {
	byName := map[string]Column{}
	for _, c := range r.Columns() {
		byName[c.Name] = c
	}
	for _, name := range names {
		if c, found := byName[name]; found {
			columns = append(columns, c)
		}
	}
	return columns
}

// Alters reports whether some of the rows are in none of the raw sets, judged by the columns that they share with each.
func Alters(rows Rows, raw ...Rows) bool {
	var altered []bool
	for _, set := range raw {
		shared := set.Named(Names(rows.Columns()))
		if shared == nil {
			continue
		}
		if altered == nil {
			altered = slices.Repeat([]bool{true}, rows.Len())
		}
		for row, found := range indexPrints(Fingerprints(rows.Named(Names(shared)), 1)).among(Fingerprints(shared, 1)) {
			altered[row] = altered[row] && !found
		}
	}
	return slices.Contains(altered, true)
}
