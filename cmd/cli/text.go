package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

// printable keeps a user's text from steering the terminal.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

func indented(s string) string {
	return "    " + strings.ReplaceAll(printable(strings.TrimRight(s, "\n")), "\n", "\n    ")
}

// shellWord quotes a word for a POSIX shell, if it needs that.
func shellWord(word string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_@%+=:,./-", r)
	}
	if word != "" && !strings.ContainsFunc(word, special) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// shortPath is a path from the current folder, if it lies below that.
func shortPath(path string) string {
	if folder, err := os.Getwd(); err == nil {
		if below, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(below) {
			return below
		}
	}
	return path
}

// number gives a whole number in full, any other to some digits, and nothing for a missing one.
func number(x float64, digits int) string {
	switch {
	case math.IsNaN(x):
		return ""
	case math.Abs(x) < 1e15 && (x == math.Trunc(x) || math.Abs(x) >= math.Pow10(digits)):
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	text := strconv.FormatFloat(x, 'g', digits, 64)
	if text == "1" && x < 1-1e-9 { // no score is rounded to perfect
		return number(x, digits+1)
	}
	return text
}

func duration(seconds float64) string {
	switch {
	case seconds < 0.01:
		return fmt.Sprintf("%.1f ms", 1000*seconds)
	case seconds < 1:
		return fmt.Sprintf("%.0f ms", 1000*seconds)
	case seconds < 60:
		return fmt.Sprintf("%.1f s", seconds)
	}
	return (time.Duration(seconds) * time.Second).String()
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// writeTable prints rows under a header, which may be nil, with columns of numbers aligned to the right.
func writeTable(w io.Writer, header []string, rows [][]string) {
	t := table.NewWriter()
	t.SetStyle(table.Style{
		Box:     table.BoxStyle{PaddingLeft: "  ", MiddleHorizontal: "-"},
		Format:  table.FormatOptions{HeaderAlign: text.AlignDefault},
		Options: table.OptionsNoBordersAndSeparators,
	})
	t.SuppressTrailingSpaces()
	cells := func(texts []string) (row table.Row) {
		for _, cell := range texts {
			row = append(row, printable(cell))
		}
		return row
	}
	if header != nil {
		t.AppendHeader(cells(header))
	}
	var columns []table.ColumnConfig
	for _, row := range rows {
		t.AppendRow(cells(row))
		for i, cell := range row {
			if i == len(columns) {
				columns = append(columns, table.ColumnConfig{Number: i + 1, Align: text.AlignRight, AlignHeader: text.AlignRight})
			}
			if _, err := strconv.ParseFloat(cell, 64); err != nil && !slices.Contains([]string{"", "missed", "failed"}, cell) {
				columns[i].Align, columns[i].AlignHeader = text.AlignLeft, text.AlignLeft
			}
		}
	}
	t.SetColumnConfigs(columns)
	fmt.Fprintln(w, t.Render())
}

// writeJSONList prints prefix, a list with an item on each line, and suffix.
func writeJSONList[T, Item any](w io.Writer, prefix string, all []T, item func(T) (Item, error), suffix string) error {
	out := bufio.NewWriter(w)
	out.WriteString(prefix + "[")
	for i, one := range all {
		value, err := item(one)
		if err != nil {
			return err
		}
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteByte('\n')
		out.Write(data)
	}
	out.WriteString("\n]" + suffix + "\n")
	return out.Flush()
}
