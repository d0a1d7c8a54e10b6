package page

import (
	"fmt"
	"html"
	"strings"
	"unicode"

	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
)

// Table is rows of text, ready to read.
type Table struct {
	Columns []Column
	Rows    [][]Cell
	// Typeset asks for the table as Markdown and LaTeX too.
	Typeset bool
}

// MostRows of a table are on the page. Its files have all.
const MostRows = 60

// Column is a table's heading. Numbers are set flush right.
type Column struct {
	Name    string
	Numeric bool
}

// Cell is a value, with an optional note in small type beneath it.
type Cell struct {
	Text, Note string
	Strong     bool
	// Color ties a row to its series in the figures.
	Color scene.Color
}

// longText is the length from which a cell is given room, or a table of many columns would leave it a word to a line.
const longText = 24

// html is written by hand, since a template takes ten times as long over a large table.
func (t *Table) html() string {
	var b strings.Builder
	fmt.Fprintf(&b, `<table style="--columns:%d"><thead><tr>`, len(t.Columns))
	for _, c := range t.Columns {
		fmt.Fprintf(&b, `<th scope="col"%s>%s</th>`, c.class(), html.EscapeString(c.Name))
	}
	b.WriteString("</tr></thead><tbody>")
	for _, row := range t.Rows[:min(len(t.Rows), MostRows)] {
		b.WriteString("\n<tr>")
		for i, cell := range row {
			class := t.Columns[i].class()
			if class == "" && cell.Color == scene.None && len(cell.Text) > longText {
				class = ` class="long"`
			}
			b.WriteString("<td" + class + ">" + cell.html() + "</td>")
		}
		b.WriteString("</tr>")
	}
	b.WriteString("</tbody></table>")
	return b.String()
}

func (c Column) class() string {
	if c.Numeric {
		return ` class="number"`
	}
	return ""
}

func (c Cell) html() string {
	text := html.EscapeString(c.Text)
	if c.Strong {
		text = "<b>" + text + "</b>"
	}
	if c.Note != "" {
		text += "<small>" + html.EscapeString(c.Note) + "</small>"
	}
	if c.Color != scene.None {
		text = `<span class="keyed"><i style="background:var(--` + c.Color.Name() + `)"></i>` + text + "</span>"
	}
	return text
}

// markup is a language that tables are typeset in.
type markup struct {
	escape                 func(string) string
	strong                 string
	start, between, finish string
}

var markdown = markup{
	escape: strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
		"<", "&lt;", ">", "&gt;", "&", "&amp;").Replace,
	strong: "**%s**", start: "| ", between: " | ", finish: " |\n",
}

func (m markup) text(text string) string {
	return m.escape(strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	}), " "))
}

// paragraph sets a caption below a table, so that what its brackets mean goes with it. It is "" for none.
func (m markup) paragraph(prefix, caption string) string {
	if caption == "" {
		return ""
	}
	return "\n" + prefix + m.text(caption) + "\n"
}

func (m markup) cell(c Cell) string {
	text := m.text(c.Text)
	if c.Strong && text != "" {
		text = fmt.Sprintf(m.strong, text)
	}
	if c.Note != "" {
		text += " (" + m.text(c.Note) + ")"
	}
	return text
}

func (m markup) rows(rows ...[]Cell) string {
	var b strings.Builder
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, c := range row {
			cells[i] = m.cell(c)
		}
		b.WriteString(m.start + strings.Join(cells, m.between) + m.finish)
	}
	return b.String()
}

// heading gives the column names as a row, and each column's alignment in one of two spellings.
func (t *Table) heading(left, right string) (names []Cell, alignment string) {
	for _, c := range t.Columns {
		names = append(names, Cell{Text: c.Name})
		if c.Numeric {
			alignment += right
		} else {
			alignment += left
		}
	}
	return names, alignment
}

func (t *Table) markdown() []byte {
	names, alignment := t.heading("| --- ", "| ---: ")
	return []byte(markdown.rows(names) + alignment + "|\n" + markdown.rows(t.Rows...))
}
