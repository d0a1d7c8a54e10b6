package sheet

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func readFile(t testing.TB, name string) string {
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// workbookOf packs the rows of sheets named S1, S2 and so on. The style 1 is a date.
func workbookOf(sheets ...string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	put := func(name, content string) {
		part, _ := archive.Create(name)
		io.WriteString(part, content)
	}
	var tabs, links string
	for i, rows := range sheets {
		tabs += fmt.Sprintf(`<sheet name="S%d" r:id="r%[1]d"/>`, i+1)
		links += fmt.Sprintf(`<Relationship Id="r%d" Type="x/worksheet" Target="%[1]d.xml"/>`, i+1)
		put(fmt.Sprintf("xl/%d.xml", i+1), "<worksheet><sheetData>"+rows+"</sheetData></worksheet>")
	}
	put("_rels/.rels", `<Relationships><Relationship Type="x/officeDocument" Target="/xl/book.xml"/></Relationships>`)
	put("xl/_rels/book.xml.rels", `<Relationships><Relationship Type="x/styles" Target="styles.xml"/>`+links+`</Relationships>`)
	put("xl/book.xml", `<workbook><workbookPr date1904="1"/><sheets>`+tabs+`</sheets></workbook>`)
	put("xl/styles.xml", `<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>`)
	archive.Close()
	return packed.String()
}

// cellsOf makes a sheet's rows of lines with spaces between the cells. Those that begin with a digit are
// numbers, those with < are XML, and an apostrophe marks other text.
func cellsOf(text string) string {
	var rows strings.Builder
	for line := range strings.Lines(text) {
		rows.WriteString("<row>")
		for cell := range strings.FieldsSeq(line) {
			switch {
			case cell[0] == '<':
				rows.WriteString(strings.ReplaceAll(cell, "~", " "))
			case cell[0]-'0' <= 9:
				rows.WriteString("<c><v>" + cell + "</v></c>")
			default:
				rows.WriteString(`<c t="inlineStr"><is><t>` + strings.TrimPrefix(cell, "'") + "</t></is></c>")
			}
		}
		rows.WriteString("</row>")
	}
	return rows.String()
}

func TestWorkbooks(t *testing.T) {
	one, two := cellsOf("x y\n1 2"), cellsOf("x y\n3 4")
	for _, c := range []struct {
		file   string
		format Format
		want   string
	}{
		{readFile(t, "libreoffice.xlsx"), Format{}, "column1: _ _ _ | site: 'A & B' 'A & B' 'Süd' | day: '2024-02-29' '2024-03-01 12:00:01' '1999-12-31' | " +
			"share: 0.125 0 0.5 | twice: 0.25 0 1 | ratio: 8 _ 2 | alive: 'True' 'False' 'True' | at: '08:30:00' '23:59:59' _"},
		{readFile(t, "openpyxl.xlsx"), Format{}, `t.csv, sheet "Plants", row 4, column 5 ("twice"): its formula has no stored value`},
		{workbookOf(one, "", two), Format{}, `t.csv: several sheets hold a table: "S1", "S3". If "S1" is meant, sheet=S1`},
		{workbookOf(one, two), Format{Sheet: "s2"}, "x: 3 | y: 4"},
		{workbookOf(one, two), Format{Sheet: "2"}, "x: 3 | y: 4"},
		{workbookOf(one, two), Format{Sheet: "3"}, `t.csv: there is no sheet "3"; the workbook has "S1", "S2"`},
		{workbookOf(""), Format{}, "t.csv: there is no table"},
		{workbookOf(cellsOf("x y\n1.234 '1,5\n2 '2.000,5")), Format{}, "x: 1.234 2 | y: 1.5 2000.5"},
		{workbookOf(cellsOf("x y z\n1.234 '1,5 '0.5\n2 '2,5 '0.25")), Format{}, "x: 1.234 2 | y: 1.5 2.5 | z: 0.5 0.25"},
		{workbookOf(cellsOf("x y\n1.234 '1.234")), Format{Decimal: ","}, "x: 1.234 | y: 1234"},
		{workbookOf(cellsOf(`x y z
			1 <c~s='1'><v>1</v></c> <x:c~t="inlineStr"><x:is><r><t>a_x000A_</t></r><!--~>~--><r><t><![CDATA[<b>]]></t></r><rPh><t>no</t></rPh></x:is></x:c>`)),
			Format{}, "x: 1 | y: '1904-01-02' | z: 'a\n<b>'"},
		{workbookOf(cellsOf("x y\n1 2\n3 4\nlow 6\n7 8")), Format{}, `t.csv, sheet "S1", row 4, column 1 ("x"): "low" is not a number`},
		{workbookOf(one + `<row r="1"/>`), Format{}, "t.csv: the workbook is damaged: row 1 follows row 2"},
		{"\xd0\xcf\x11\xe0 and more", Format{}, "t.csv: this is a workbook in the old .xls format"},
	} {
		if got := read(c.file, Options{Format: c.format}); !strings.HasPrefix(got, c.want) {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestTheSheetWithTheExpectedColumnsIsTaken(t *testing.T) {
	notes, sales := cellsOf("Sales\n\nUpdated 45000\nContact office"), cellsOf("Title\n\nx Y z\n1 2 3\n4 5 6")
	glossary := cellsOf("column meaning\na first\nb second\nc third\nd fourth\ny price")
	for _, c := range []struct {
		sheets       []string
		expect, want string
	}{
		{[]string{notes, sales}, "y", `sheet "S2": took the sheet "S2", since no other has the column "y"`},
		{[]string{glossary, sales}, "y", `sheet "S2": took`},
		{[]string{cellsOf("x y\n1 2"), sales, notes}, "x y z", `sheet "S2": took`},
		{[]string{notes, cellsOf("x\n1\n2")}, "x", `sheet "S2": took`},
		{[]string{cellsOf("y"), sales}, "y", `sheet "S2": passed over`},
		{[]string{notes, cellsOf("x y\n1 2"), sales}, "y", `several sheets hold a table: "S2", "S3". If "S3" is meant, sheet=S3`},
		{[]string{notes, sales}, "w", `"S1", "S2"; none has the column "w". If "S2" is meant`},
		{[]string{notes, sales}, "", `"S1", "S2". If "S2" is meant`},
	} {
		options := Options{Expect: strings.Fields(c.expect), Advise: func(key, value string) string { return key + "=" + value }}
		r, err := Open(strings.NewReader(workbookOf(c.sheets...)), options)
		got := fmt.Sprint(err)
		if err == nil {
			got = r.Layout() + ": " + strings.Join(r.Notes(), "; ")
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestALongSheetReadsAsItsText(t *testing.T) {
	var text strings.Builder
	text.WriteString("n kind x\n")
	for row := range 20_000 {
		fmt.Fprintf(&text, "%d k%d %d.5\n%s", row, row%7, row%100, strings.Repeat("\n", row%1000/999))
	}
	text.WriteString("\nNotes:\nMore:\n")
	if got, want := read(workbookOf(cellsOf(text.String())), Options{}), read(text.String(), Options{}); got != want || len(got) < 200_000 {
		t.Errorf("got %.200s\nwant %.200s", got, want)
	}
}

func TestAWorkbookIsRefusedByTheSizeThatItUnpacksTo(t *testing.T) {
	file := []byte(workbookOf(cellsOf("x y\n1 2")))
	const sizeOffset = 24 // in the sheet's entry of the archive's directory
	file[bytes.Index(file, []byte("PK\x01\x02"))+sizeOffset+3] = 0xC0
	if got := read(string(file), Options{}); !strings.Contains(got, "unpacks to 3072 MB, past the limit of 2048 MB") {
		t.Error(got)
	}
}

func TestParquetTypesAndCodecs(t *testing.T) {
	const want = "double: 1.5 _ -2 | float: 0.25 _ 3 | half: 0.5 _ -6 | int8: -1 _ 7 | uint32: 4294967295 _ 0 | int64: _ 1099511627776 1099511627776 | " +
		"decimal: -1.25 _ 300.1 | bool: 'True' _ 'False' | text: 'é' _ 'b' | dictionary: 'u' _ 'u' | digits: 0.12 _ 0.05 | " +
		"date: '2024-02-29' _ '1969-12-31' | stamp: '2024-02-29 12:00:01' _ '1969-12-31' | time: '08:30:00' _ '00:00:00' | null: _ _ _ | list: | last: 1 2 3"
	for _, name := range []string{"codecs.parquet", "spark.parquet"} {
		file := readFile(t, name)
		if _, columns, err := load(strings.NewReader(file), Options{}, Lenient, 2); err != nil || show(columns) != want {
			t.Errorf("%s gave %s, %v", name, show(columns), err)
		}
		if got := read(file, Options{}); !strings.Contains(got, `column 16 ("list"): it is nested`) || !strings.HasSuffix(got, "ignore=list") {
			t.Errorf("%s gave %s", name, got)
		}
		if got := read(file[:len(file)/2], Options{}); !strings.Contains(got, "cut short") {
			t.Errorf("half of %s gave %s", name, got)
		}
	}
}

func TestALongParquetFileKeepsItsRows(t *testing.T) {
	type row struct {
		X    *float64 `parquet:"x"`
		N    int32    `parquet:"n,dict"`
		Kind string   `parquet:"kind,dict"`
	}
	rows := make([]row, 200_000)
	for i := range rows {
		rows[i] = row{nil, int32(i % 1000), fmt.Sprint("k", i%7)}
		if i%5 != 0 {
			rows[i].X = new(float64(i))
		}
	}
	var file bytes.Buffer
	parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(70_000))
	_, columns, err := load(bytes.NewReader(file.Bytes()), Options{Size: int64(file.Len())}, Auto, 2)
	if err != nil || columns[0].Len() != len(rows) {
		t.Fatal(err)
	}
	for i, want := range rows {
		if x := columns[0].Numbers[i]; math.IsNaN(x) != (want.X == nil) || want.X != nil && x != *want.X ||
			columns[1].Numbers[i] != float64(want.N) || columns[2].Text(i) != want.Kind {
			t.Fatalf("row %d has %v, %v and %s", i, x, columns[1].Numbers[i], columns[2].Text(i))
		}
	}
}

func loadsOrIsRefused(t *testing.T, file string) {
	_, columns, err := load(strings.NewReader(file), Options{}, Lenient, 1)
	if _, isFault := err.(*Error); err != nil && !isFault {
		t.Fatal(err)
	}
	columns = slices.DeleteFunc(columns, func(c Column) bool { return c.Abandoned })
	if slices.ContainsFunc(columns, func(c Column) bool { return c.Len() != columns[0].Len() }) {
		t.Fatal("the columns differ in length")
	}
}

func FuzzSheet(f *testing.F) {
	f.Add(cellsOf("x y\n1 <c~s='1'~r='B2'><f>1</f><v>1</v></c>\nTotal 1") + `<row r="7"><c t="e"><v>#N/A</v></c><c t="b"><v>1</v></c></row><mergeCells><mergeCell ref="A1:A2"/>`)
	f.Fuzz(func(t *testing.T, rows string) { loadsOrIsRefused(t, workbookOf(rows)) })
}

func FuzzParquet(f *testing.F) {
	f.Add(readFile(f, "codecs.parquet"))
	f.Add(readFile(f, "spark.parquet"))
	f.Fuzz(loadsOrIsRefused)
}

// BenchmarkFormats loads 100,000 rows of 20 numbers, which take 16 MB.
func BenchmarkFormats(b *testing.B) {
	const rows, width = 100_000, 20
	random, values := rand.New(rand.NewPCG(1, 2)), make([]parquet.Row, rows)
	var text strings.Builder
	columns := parquet.Group{}
	for i := range width {
		fmt.Fprintf(&text, "x%02d ", i)
		columns[fmt.Sprintf("x%02d", i)] = parquet.Leaf(parquet.DoubleType)
	}
	for i := range rows * width {
		x := float64(random.IntN(1e7)) / 1e4
		values[i/width] = append(values[i/width], parquet.DoubleValue(x).Level(0, 0, i%width))
		fmt.Fprintf(&text, "%c%v", "\n "[min(i%width, 1)], x)
	}
	var packed bytes.Buffer
	w := parquet.NewWriter(&packed, parquet.NewSchema("table", columns), parquet.Compression(&parquet.Snappy))
	w.WriteRows(values)
	w.Close()
	for _, format := range [][2]string{{"text", text.String()}, {"xlsx", workbookOf(cellsOf(text.String()))}, {"Parquet", packed.String()}} {
		b.Run(format[0], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, columns, err := load(strings.NewReader(format[1]), Options{Size: int64(len(format[1]))}, Auto, 2); err != nil || columns[0].Len() != rows {
					b.Fatal(err)
				}
			}
		})
	}
}
