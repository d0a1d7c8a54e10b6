package sheet

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/ngpipe/ngpipe/stages/data"
)

func load(in io.Reader, options Options, t Type, cores int) (*Reader, []Column, error) {
	options.Name = cmp.Or(options.Name, "t.csv")
	options.Advise = func(key, value string) string { return key + "=" + value }
	r, err := Open(in, options)
	if err != nil {
		return nil, nil, err
	}
	columns, err := r.Load(context.Background(), slices.Repeat([]Type{t}, len(r.Names)), cores)
	return r, columns, err
}

// read shows a table as "name: value value | ...", with text in quotes and _ for a missing value, or else the error.
func read(text string, options Options) string {
	_, columns, err := load(strings.NewReader(text), options, Auto, 2)
	if err != nil {
		return err.Error()
	}
	return show(columns)
}

func show(columns []Column) string {
	var shown []string
	for _, c := range columns {
		words := []string{c.Name + ":"}
		for row := range c.Len() {
			word := c.Text(row)
			if c.Categorical && word != "" {
				word = "'" + word + "'"
			}
			words = append(words, cmp.Or(word, "_"))
		}
		shown = append(shown, strings.Join(words, " "))
	}
	return strings.Join(shown, " | ")
}

const (
	tidy      = "size,mass,kind\n1.5,1200,a b\n-2.25,30,c\n3,,a b\n4,7,c\n"
	tidyShown = "size: 1.5 -2.25 3 4 | mass: 1200 30 _ 7 | kind: 'a b' 'c' 'a b' 'c'"
)

func TestSavedFormsReadAsTheTidyOne(t *testing.T) {
	header, rows, _ := strings.Cut(tidy, "\n")
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(tidy) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(replace(",", "\t", "\n", "\r\n"))
	for name, text := range map[string]string{
		"tidy":                tidy,
		"CRLF":                replace("\n", "\r\n"),
		"CR":                  replace("\n", "\r"),
		"doubled CR":          replace("\n", "\r\r\n"),
		"no last line end":    strings.TrimSpace(tidy),
		"byte-order mark":     "\ufeff" + tidy,
		"UTF-16":              utf16,
		"Ctrl-Z":              tidy + "\x1a",
		"semicolons":          replace(",", ";"),
		"decimal commas":      replace(",", ";", ".", ",", "1200", "1.200"),
		"quoted commas":       replace("1.5", `"1,5"`, "-2.25", `"-2,25"`),
		"tabs":                replace(",", "\t"),
		"spaces":              replace(",,", "  NA ", ",", "   ", "a b", `"a b"`, "\n", " \n "),
		"bars":                replace(",", " | "),
		"sep line":            "sep=;\n" + replace(",", ";"),
		"all quoted":          strings.TrimSuffix(`"`+replace(",", `","`, "\n", "\"\n\""), `"`),
		"padded":              replace(",", " , ", "\n", " \n"),
		"no-break spaces":     replace("a b", "a\u00a0b\u00a0", "1200", "1\u00a0200"),
		"thousands":           replace("1200", `"1,200"`),
		"exponents":           replace("1200", "1.2E+03"),
		"missing words":       replace(",,", ",?,"),
		"missing dash":        replace(",,", ",-,"),
		"trailing separators": replace("\n", ",\n"),
		"only rows trail":     header + "\n" + strings.ReplaceAll(rows, "\n", ",\n"),
		"only header trails":  header + ",\n" + rows,
		"empty rows":          "\n" + replace("\n", "\n,,\n  \n"),
		"title":               "Plants, by size\n\n" + tidy,
		"padded title":        "Plants,,\n,,\n" + tidy,
		"adjacent title":      "Plants,,\n" + tidy,
		"metadata":            "Exported:,today\nRows:,4\n\n" + tidy,
		"comments":            "# made today, by hand, twice\n" + replace("30,c\n", "30,c\n# a remark\n"),
		"commented header":    "# " + tidy,
		"units":               header + "\ncm,g,\n" + rows,
		"units with dashes":   header + "\n-,g,-\n" + rows,
		"groups":              "Measures,,Other\n" + tidy,
		"rule":                header + "\n----,----,----\n" + rows,
		"fence":               "```csv\n" + tidy + "```\n",
		"joined files":        replace("30,c\n", "30,c\n"+header+"\n"),
		"totals":              tidy + "Total,1237,\n",
		"numbered columns":    header + "\n(1),(2),(3)\n" + rows,
		"padding commas":      replace(",", ";", "kind\n", "kind;;,,,\n", "c\n", "c;;,\n", "b\n", "b;;\n"),
		"brackets":            replace("-2.25", "(2.25)"),
		"adjacent note":       tidy + "Source: the garden\n",
		"padded note":         tidy + ",,\nSource: the garden,,\n",
		"source note":         tidy + "\nSource: the garden\n",
	} {
		for _, expect := range [][]string{nil, {"kind"}} {
			if got := read(text, Options{Expect: expect}); got != tidyShown {
				t.Errorf("%s, expecting %v:\n%q\ngave %s", name, expect, text, got)
			}
		}
	}
}

func TestLayouts(t *testing.T) {
	yes, no := true, false
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{"1,a\n2,a\n", Options{}, "column1: 1 2 | column2: 'a' 'a'"},
		{"Title\n\n1,5;2,5\n3,5;4,5\n", Options{}, "column1: 1.5 3.5 | column2: 2.5 4.5"},
		{"1,5 2,5\n3,5 4,25\n", Options{}, "column1: 1.5 3.5 | column2: 2.5 4.25"},
		{"1.0  2\t\"a b\"\n3.   4\t\"c\"\n", Options{}, "column1: 1 3 | column2: 2 4 | column3: 'a b' 'c'"},
		{"a,NA,NA\na,1,2\nb,3,4\nb,5,6\n", Options{}, "column1: 'a' 'a' 'b' 'b' | column2: _ 1 3 5 | column3: _ 2 4 6"},
		{"y,n\nn,n\ny,y\nn,y\ny,n\n", Options{}, "column1: 'y' 'n' 'y' 'n' 'y' | column2: 'n' 'n' 'y' 'y' 'n'"},
		{"p,q\nn,n\ny,y\nn,y\ny,n\n", Options{}, "p: 'n' 'y' 'n' 'y' | q: 'n' 'y' 'y' 'n'"},
		{"x\n1,5\n\"\"\n2,5\n", Options{}, "x: 1.5 _ 2.5"},
		{"city\nNew York\nSan Jose\n", Options{Expect: []string{"city"}}, "city: 'New York' 'San Jose'"},
		{"a,b\n", Options{}, "a: | b:"},
		{"\"x\" \"y\"\n\"1\" 5 6\n\"2\" 7 8\n", Options{}, "column1: 1 2 | x: 5 7 | y: 6 8"},
		{",x,x\n0,5,6\n1,7,8\n", Options{}, "column1: 0 1 | x (2): 5 7 | x (3): 6 8"},
		{",loss\n0,0.5\n1,0.4\n", Options{}, "column1: 0 1 | loss: 0.5 0.4"},
		{"x,y\n$ 5,5%\n $ -  ,0\n7,NA\n", Options{}, "x: 5 0 7 | y: 0.05 0 _"},
		{"id,x,y\na,1,u\nMean,2,u\n", Options{}, "id: 'a' 'Mean' | x: 1 2 | y: 'u' 'u'"},
		{"#,x\n1,5\n2,7\n", Options{}, "#: 1 2 | x: 5 7"},
		{"tint,x\n#ff0000,5\n#00ff00,7\n", Options{}, "tint: '#ff0000' '#00ff00' | x: 5 7"},
		{"A study\nModel: a curve\n 2 Variables\n b1 = 1 2 3\n b2 = 4 5 6\n\nData: y x\n 8.9E0 9E0\n 10E0 14E0\n 18E0 21E0\n", Options{}, "y: 8.9 10 18 | x: 9 14 21"},
		{"land,2019,2020\nfi,5,6\nse,7,9\n", Options{Expect: []string{"2020"}}, "land: 'fi' 'se' | 2019: 5 7 | 2020: 6 9"},
		{"400,410\n5,6\n7,9\n", Options{Format: Format{Header: &yes}}, "400: 5 7 | 410: 6 9"},
		{"a,b\nc,d\n", Options{Format: Format{Header: &no}}, "column1: 'a' 'c' | column2: 'b' 'd'"},
		{"9,9\nx,y\n1,2\n", Options{Format: Format{Skip: 1}}, "x: 1 | y: 2"},
		{"x;y\n1.234;1\n", Options{Format: Format{Decimal: ","}}, "x: 1234 | y: 1"},
		{"x,y\n-999,NA\n-999.0,b\nlost,?\n1,b\n", Options{Format: Format{Missing: []string{"-999", "lost"}, Literal: []string{"NA"}}}, "x: _ _ _ 1 | y: 'NA' 'b' _ 'b'"},
		{"x;y\n-99,9;1\n2,5;2\n", Options{Format: Format{Missing: []string{"-99,9"}}}, "x: _ 2.5 | y: 1 2"},
		{"x,y\n1,caf\xe9\n", Options{Format: Format{Encoding: "windows-1252"}}, "x: 1 | y: 'café'"},
		{"x,y\n1,cafe\u0301\n2,\"a\r\n\"\"b\"\"\"\n3,5\" disk\n4,\"A\" grade\n", Options{}, "x: 1 2 3 4 | y: 'café' 'a\n\"b\"' '5\" disk' '\"A\" grade'"},
		{"# Tank\n#   temp    level    of flow\n1  0  12.5  228.5  0.3\n2  1  13.5  231.1  0.1\n", Options{Expect: []string{"level"}},
			"column1: 1 2 | column2: 0 1 | column3: 12.5 13.5 | column4: 228.5 231.1 | column5: 0.3 0.1"},
		{"#     level    of flow\n1     228.5    0.3\n2     231.1    0.1\n", Options{Expect: []string{"level"}}, "column1: 1 2 | column2: 228.5 231.1 | column3: 0.3 0.1"},
		{"# n level flow\n1   228.5   0.3\n2   231.1   0.1\n", Options{}, "n: 1 2 | level: 228.5 231.1 | flow: 0.3 0.1"},
		{"id,x\n5185-TV,1\n5080-RX,2\n12A,3\n7B,4\n", Options{}, "id: '5185-TV' '5080-RX' '12A' '7B' | x: 1 2 3 4"},
		{"x,y\n-,-\n1,2\n3,4\n", Options{}, "x: _ 1 3 | y: _ 2 4"},
		{"NA,NA,z\n1,2,a\n3,4,a\n", Options{}, "column1: _ 1 3 | column2: _ 2 4 | column3: 'z' 'a' 'a'"},
		{"x  y\n1  2\n3  4  Unchecked\n5  6  Unchecked\n7  8  Unchecked\n9\n", Options{Expect: []string{"y"}, Format: Format{Ragged: true}}, "x: 1 3 5 7 9 | y: 2 4 6 8 _"},
		{"k,x,y\nname,cm,g\na,1,2\nb,3,4\n", Options{Expect: []string{"y"}, Format: Format{HeaderLines: 2}}, "k: 'a' 'b' | x: 1 3 | y: 2 4"},
		{"k,x\na,1\nb,3\nMean,2\np,q,r\n1,2,3\n4,5,6\n7,8,9\n", Options{Format: Format{End: "Mean"}}, "k: 'a' 'b' | x: 1 3"},
		{"x;y\n<0,5;> 9\n2,5;1\n", Options{Format: Format{DetectionLimits: "half"}}, "x: 0.25 2.5 | y: 9 1"},
		{"x,y\n1,café\n", Options{Format: Format{Encoding: "windows-1252"}}, "x: 1 | y: 'café'"},
		{"x,y\n1,+\n2,-\n", Options{}, "x: 1 2 | y: '+' '-'"},
		{"x,y\n1,total\n2,partial\n3,total\n", Options{}, "x: 1 2 3 | y: 'total' 'partial' 'total'"},
	} {
		if got := read(c.text, c.options); got != c.want {
			t.Errorf("%q\ngave %s\nnot  %s", c.text, got, c.want)
		}
	}
}

func TestFaultsNameThePlaceAndTheKey(t *testing.T) {
	many := strings.Repeat("1.5,2\n", 60_000)
	for text, want := range map[string][]string{
		"":                                              {"it is empty"},
		"PK\x03\x04abc":                                 {"damaged or cut short"},
		"x,y\n1,2\nn.d.,3\n4,5\n":                       {`line 3, column 1 ("x")`, "missing=n.d.", "categorical=x"},
		"x,y\r\n\"a\nb\",1\n\n" + many + "7,?!":         {`line 60005, column 2 ("y")`},
		"x,y\n3 kg,1\n7 kg,2\n9 kg,3\n":                 {"line 2, column 1", "no unit"},
		"x,y\n1,4.2%\n2,3.1\n":                          {"line 3, column 2", "not in the unit"},
		"x,y\n1,$4.2\n2,€3.1\n":                         {"line 3, column 2", "not in the unit"},
		"x,y\n1,inf\n2,3\n3,4\n":                        {"line 2, column 2", "not a finite number"},
		"x,y\n1.5 kg,1\n2.5 kg,2\n3,4\n":                {`line 2, column 1 ("x")`, "no unit"},
		"x;y\n1.234;1\n2.345;2\n":                       {"line 2, column 1", "1.234 or 1234", "decimal=,"},
		"x,y\n\"1,234\",1\n5,2\n":                       {"line 2, column 1", "decimal=."},
		"x\ty\n3.750\t1\n980\t2\n":                      {"line 2, column 1", "3.75 or 3750"},
		"x,y\n" + many + "\"1,5\",2\n":                  {"line 60002", `where the decimal mark is "."`},
		"x,y,z\n1,2\n3,4,5\n6,7,8\n":                    {"line 2", "2 cells", "3 columns"},
		"1,2\n3,4,5\n6,7,8\n9,1,2\n":                    {"line 1", "2 cells", "skip=1"},
		"x,y\n1,2\n3,4\n5,6,7\n":                        {"line 4", "needs quotes"},
		"x,y\n1,5,2\n3,5,4\n":                           {"line 1", "2 cells", "3 columns"},
		"x,y\n1,a\n2,\"b\n3,c\n":                        {"line 3", "opens a quote"},
		"x,y\n1,a\n2,\"b\n3,\"c\"\n":                    {"line 3", "opens a quote"},
		"x y\n1 2\n3 4\n5 6\n7 8 Unchecked\n":           {"line 5", `"Unchecked". If that is a flag`, "ragged=true"},
		"k,x\na,1\nb,2\nc\n":                            {"line 4", "1 cell", "end=c"},
		"k,x\na,1\n# 1,n.d.\nb,2\nc,3\n":                {"line 3", "n.d."},
		"Ann,Oslo\nBob,Rome\nCy,Bern\n":                 {"line 1", "header=true", "header=false"},
		"x,y\n1,caf\xe9\n":                              {"line 2, column 2", "encoding=windows-1252"},
		"0,1,2\n5,3,8\n9,4,4\n":                         {"line 1", "header=true", "header=false"},
		"t,d\ns,m\n1,2\n3,4\n":                          {"line 1", "line 2", "header=true", "skip=1"},
		"400,kind\n" + strings.Repeat("1,a\n2,b\n", 20): {"line 1, column 2", "header=true"},
		strings.Repeat("1,", MaxColumns+1):              {"limit of 100000 columns"},
	} {
		got := read(text, Options{})
		for _, part := range want {
			if !strings.Contains(got, part) {
				t.Errorf("%.60q gave %.300s\nwhich lacks %s", text, got, part)
			}
		}
	}
}

// rowsOf lists the lines of the rows that it is given.
type rowsOf struct{ lines []int }

func (*rowsOf) Prepare(*Block) error { return nil }
func (r *rowsOf) Commit(b *Block) error {
	r.lines = append(r.lines, b.Lines...)
	return nil
}

func TestEveryRowIsStreamed(t *testing.T) {
	for text, want := range map[string]string{
		"x,y\n,\n1,2\n\n,\nNA,NA\n3,4\n,\n\n": "[2 3 5 6 7 8]",
		"x\n\n1\n\n\n2\n\"\"\n\n":             "[2 3 4 5 6 7]",
		"x,y\n1,2\n3,4\nTotal,6\n\nBy me\n":   "[2 3 4]",
	} {
		r, err := Open(strings.NewReader(text), Options{Expect: []string{"x"}})
		if err != nil {
			t.Fatal(err)
		}
		var rows rowsOf
		plan := Plan{Types: slices.Repeat([]Type{Number}, len(r.Names)), EveryRow: true, Cores: 1}
		if err := r.Stream(t.Context(), plan, func() Consumer { return &rows }); err != nil || fmt.Sprint(rows.lines) != want {
			t.Errorf("%q gave the lines %v, %v; want %s", text, rows.lines, err, want)
		}
	}
}

func TestLenientColumnsAreAbandonedAndNotRefused(t *testing.T) {
	text := "x,y,z\n1,1,1\n2,no,2\n" + strings.Repeat("3,3,3\n", 2000) + "4,4,no\n"
	_, columns, err := load(strings.NewReader(text), Options{}, Lenient, 1)
	if err != nil || columns[0].Len() != 2003 || !columns[1].Abandoned || !columns[2].Abandoned {
		t.Error(err)
	}
}

// endless repeats a text, and counts what was taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.taken%len(e.text):])
	e.taken += n
	return n, nil
}

func TestLimitsAreRefusedEarly(t *testing.T) {
	rows := &endless{text: strings.Repeat("1,2\n", 1000)}
	if _, _, err := load(rows, Options{Size: 1 << 40}, Auto, 2); err == nil || !strings.Contains(err.Error(), "limit of 500000000 values") || rows.taken > 2<<20 {
		t.Errorf("after %d bytes of a terabyte: %v", rows.taken, err)
	}
	if _, _, err := load(&endless{text: strings.Repeat("x", 4096)}, Options{}, Auto, 2); err == nil || !strings.Contains(err.Error(), "limit of 16 MB") {
		t.Errorf("an endless line: %v", err)
	}
}

func TestPackedFiles(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	io.WriteString(w, tidy)
	w.Close()
	whole := packed.String()
	for text, want := range map[string]string{whole: tidyShown, whole[:len(whole)-9]: "cut short", tidy: tidyShown, whole[:5]: "cannot be unpacked"} {
		if got := read(text, Options{Name: "t.CSV.GZ"}); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Chunks must be cut between rows, wherever the quotes and line ends fall.
func TestManyChunksAgreeWithEncodingCSV(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	labels := []string{"a", "b,c", "d\ne", "f\"g", "\"", "h,\n\"\",i", ",", "j\""}
	want := [][]string{{"n", "label", "other"}}
	for row := range 80_000 {
		want = append(want, []string{fmt.Sprint(row), labels[random.IntN(len(labels))], labels[random.IntN(len(labels))]})
	}
	for _, cores := range []int{1, 3} {
		var text bytes.Buffer
		w := csv.NewWriter(&text)
		w.UseCRLF = cores > 1
		w.WriteAll(want)
		_, columns, err := load(&text, Options{}, Auto, cores)
		if err != nil || columns[0].Len() != len(want)-1 {
			t.Fatal(err)
		}
		for row, cells := range want[1:] {
			for i, c := range columns {
				if c.Text(row) != cells[i] {
					t.Fatalf("row %d has %q, not %q", row, c.Text(row), cells[i])
				}
			}
		}
	}
}

func TestWrittenTextStaysTextAndReadsBack(t *testing.T) {
	word := rapid.StringMatching(`['=+\-@＝<a1]([a1'=",;\n (-]{0,5}[a)"])?`)
	rapid.Check(t, func(t *rapid.T) {
		texts := append(rapid.SliceOfN(word, 1, 5).Draw(t, "texts"), "x", "x", "x", "x", "x", "x")
		numbers := rapid.SliceOfN(rapid.Float64(), len(texts), len(texts)).Draw(t, "numbers")
		var file bytes.Buffer
		Write(&file, []data.Column{data.Numbers("n", numbers), data.Categories("=name", texts)})
		records, err := csv.NewReader(bytes.NewReader(file.Bytes())).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for _, record := range records {
			if cell := record[1]; strings.IndexAny(cell, "=+-@＝") == 0 && len(cell) > 1 && !isNumber([]byte(cell)) {
				t.Fatalf("a spreadsheet would run %q", cell)
			}
		}
		_, columns, err := load(&file, Options{}, Auto, 1)
		if err != nil || !slices.Equal(columns[0].Numbers, numbers) || columns[1].Name != "=name" {
			t.Fatalf("%v, %v", columns, err)
		}
		for row, text := range texts {
			if got := columns[1].Text(row); got != text {
				t.Fatalf("%q came back as %q", text, got)
			}
		}
	})
}

func TestProgramsGetAndGivePlainCSV(t *testing.T) {
	const text = "layer,1,id,-a\nTotal,0.5,007,=1\n\"a,b\",+Inf,10,'@x\n,,3,\n"
	columns, err := Read(strings.NewReader(text), "t.csv")
	var back strings.Builder
	if WritePlain(&back, columns); err != nil || back.String() != text || columns[1].Categorical || !columns[2].Categorical {
		t.Errorf("%v, %v\n%s", columns, err, &back)
	}
}

func FuzzLoad(f *testing.F) {
	for _, text := range []string{tidy, "T\n\n\"a\";b\r\nm;s\r\n1,5;\"x\"\"\"\r\nTotal;3", "# x y\n1 2\n3 4\n", "1|2|\n--|---\n", "y,n\nn,n\ny,y\nn,y\n", "\"x\" \"y\"\n\"1\" 5 6\n\"2\" 7 8\n"} {
		f.Add(text, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		header := choice&1 != 0
		options := Options{Format: Format{Skip: int(choice >> 7), Separator: []string{"", "", ",", "space"}[choice>>2&3]}}
		if len(text)%4 == 0 {
			options.Ragged, options.End, options.HeaderLines = true, "T", len(text)%3
		}
		if choice&2 != 0 {
			options.Header = &header
		}
		options.Expect = [][]string{nil, {"x"}, {"x", "y"}, nil}[choice>>4&3]
		r, columns, err := load(strings.NewReader(text), options, []Type{Auto, Text}[choice>>6&1], 1)
		if _, isFault := err.(*Error); err != nil && !isFault {
			t.Fatal(err)
		}
		for _, c := range columns {
			if c.Len() != columns[0].Len() || slices.Contains(c.Labels, "") {
				t.Fatalf("columns of %d and %d rows, with labels %q", c.Len(), columns[0].Len(), c.Labels)
			}
			if at, found := r.Find(c.Name); !found || r.Names[at] != c.Name {
				t.Fatalf("%q is not found among %q", c.Name, r.Names)
			}
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, format := range []string{"%.4f", "%v", `"%.3f"`} {
		var text []byte
		for i := range 20 * 100_000 {
			text = append(fmt.Appendf(text, format, 100*random.NormFloat64()), ",\n"[i%20/19])
		}
		b.Run(format, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, _, err := load(bytes.NewReader(text), Options{Size: int64(len(text))}, Auto, 1); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
