package sheet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/stages/sheet/internal/xlsx"
)

// This file chooses one of a workbook's sheets.

// A candidate is a sheet with what its first rows show.
type candidate struct {
	xlsx.Sheet
	isTable bool // whether two rows have several values
	names   int  // how many of the expected ones its header has
	values  int
}

// chooseSheet takes the sheet that the format names, or else the only one with the expected columns, or else the only one with a table.
func (r *Reader) chooseSheet(book *xlsx.Workbook) (xlsx.Sheet, error) {
	if name := string(r.options.Sheet); name != "" {
		return r.namedSheet(book.Sheets, name)
	}
	if len(book.Sheets) == 1 {
		return book.Sheets[0], nil
	}
	var filled []candidate
	for _, sheet := range book.Sheets {
		if sheet.Hidden {
			continue
		}
		c, err := r.lookAt(book, sheet)
		if err != nil {
			return sheet, err
		}
		if c.values > 0 {
			filled = append(filled, c)
		}
	}
	isTable := func(c candidate) bool { return c.isTable }
	hasColumns := func(c candidate) bool { return c.names == len(r.options.Expect) }
	left := preferring(preferring(filled, hasColumns), isTable)
	switch {
	case len(left) == 0:
		return book.Sheets[0], nil
	case len(left) > 1:
		return xlsx.Sheet{}, r.severalSheets(left)
	case !slices.Equal(left, preferring(filled, isTable)):
		r.notes = append(r.notes, fmt.Sprintf("took the sheet %q, since no other has the %s", left[0].Name, ListColumns(r.options.Expect)))
	}
	return left[0].Sheet, nil
}

// preferring gives the candidates for which something holds, or all if there are none.
func preferring(all []candidate, holds func(candidate) bool) []candidate {
	if !slices.ContainsFunc(all, holds) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(c candidate) bool { return !holds(c) })
}

func (r *Reader) namedSheet(sheets []xlsx.Sheet, name string) (xlsx.Sheet, error) {
	var names []string
	for _, sheet := range sheets {
		if strings.EqualFold(strings.TrimSpace(sheet.Name), strings.TrimSpace(name)) {
			return sheet, nil
		}
		names = append(names, sheet.Name)
	}
	if number, _ := strconv.Atoi(name); 1 <= number && number <= len(sheets) {
		return sheets[number-1], nil
	}
	return xlsx.Sheet{}, r.Fault(0, NoColumn, fmt.Sprintf("there is no sheet %.60q; the workbook has %s", name, listNames(names)))
}

// lookAt reads a sheet's first rows.
func (r *Reader) lookAt(book *xlsx.Workbook, sheet xlsx.Sheet) (candidate, error) {
	c := candidate{Sheet: sheet}
	rows, err := book.Rows(sheet, false)
	if err != nil {
		return c, r.Fault(0, NoColumn, err.Error())
	}
	w := &workbook{table: r, rows: rows}
	if err := w.readHead(); err != nil {
		return c, err
	}
	wide := 0
	for _, row := range w.head {
		values := record{cells: row.Cells}.filled()
		c.values += values
		if values > 1 {
			wide++
		}
	}
	c.isTable = wide > 1
	s := r.newSurvey(w.headRecords(true), 0)
	if len(s.body) == 0 {
		return c, nil
	}
	s.profile()
	if header, _ := s.withExpectedNames(); header >= 0 {
		has := map[string]bool{}
		for _, cell := range s.records[header].cells {
			has[nameGist(string(cell))] = true
		}
		for _, name := range r.options.Expect {
			if has[nameGist(name)] {
				c.names++
			}
		}
	}
	return c, nil
}

// severalSheets suggests the one with the most expected names, and of those the fullest.
func (r *Reader) severalSheets(tables []candidate) error {
	var names []string
	for _, c := range tables {
		names = append(names, c.Name)
	}
	best := slices.MaxFunc(tables, func(a, b candidate) int { return cmp.Or(a.names-b.names, a.values-b.values) })
	cause := "several sheets hold a table: " + listNames(names)
	if expected := r.options.Expect; best.names < len(expected) {
		cause += "; none has the " + ListColumns(expected)
	}
	return r.Fault(0, NoColumn, cause, Fix{fmt.Sprintf("%q is meant", best.Name), "sheet", best.Name})
}
