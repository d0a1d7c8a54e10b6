// Package xlsx reads the cells of Office Open XML workbooks (ECMA-376, part 1, chapter 18) row by row, in
// memory that does not grow with a sheet.
package xlsx

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/klauspost/compress/flate"
)

// The limits on what a workbook's parts unpack to. A full sheet of 1,048,576 rows and 40 columns takes 1.7 GB.
const (
	MaxSheetBytes = 2 << 30
	MaxTextBytes  = 256 << 20 // of the texts that cells share, which are all held in memory
	maxOtherBytes = 32 << 20
)

// ErrNoWorkbook reports an archive that holds something else.
var ErrNoWorkbook = errors.New("this is a zip archive and no xlsx workbook: unpack it, or save an .ods or .xlsb workbook as .xlsx")

// A Workbook is an open file.
type Workbook struct {
	Sheets []Sheet

	parts    map[string]*zip.File // by their paths in lower case
	texts    []byte
	textEnds []uint32
	styles   []style
	from1904 bool
}

// A Sheet is a tab of a workbook.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

type relationships struct {
	List []struct {
		ID     string `xml:"Id,attr"`
		Type   string `xml:"Type,attr"`
		Target string `xml:"Target,attr"`
	} `xml:"Relationship"`
}

// Open reads what a workbook's sheets have in common.
func Open(in io.ReaderAt, size int64) (*Workbook, error) {
	archive, err := zip.NewReader(in, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("the workbook is damaged or cut short: %w", err)
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	w := &Workbook{parts: map[string]*zip.File{}}
	for _, file := range archive.File {
		w.parts[strings.ToLower(strings.ReplaceAll(file.Name, `\`, "/"))] = file
	}
	roots, err := w.related("")
	main := roots["officeDocument"]
	if err != nil || !strings.HasSuffix(main, ".xml") {
		return nil, ErrNoWorkbook
	}
	related, err := w.related(main)
	if err != nil {
		return nil, err
	}
	if err := w.listSheets(main, related); err != nil {
		return nil, err
	}
	if part := related["styles"]; part != "" {
		if err := w.readStyles(part); err != nil {
			return nil, err
		}
	}
	if part := related["sharedStrings"]; part != "" {
		return w, w.readTexts(part)
	}
	return w, nil
}

// open refuses a part by its stated size, past which the archive's reader gives nothing.
func (w *Workbook) open(part string, limit uint64) (io.Reader, int64, error) {
	file := w.parts[strings.ToLower(part)]
	if file == nil {
		return nil, 0, fmt.Errorf("the workbook is damaged: it lacks its part %s", part)
	}
	if size := file.UncompressedSize64; size > limit {
		return nil, 0, fmt.Errorf("its part %s unpacks to %d MB, past the limit of %d MB: save the table as CSV or Parquet", part, size>>20, limit>>20)
	}
	in, err := file.Open()
	return in, int64(file.UncompressedSize64), damaged(err)
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the workbook is damaged: %w", err)
}

func (w *Workbook) decode(part string, into any) error {
	in, _, err := w.open(part, maxOtherBytes)
	if err != nil {
		return err
	}
	return damaged(xml.NewDecoder(in).Decode(into))
}

// related returns the paths of the parts that one refers to, by their ids and by the last words of their types.
func (w *Workbook) related(part string) (map[string]string, error) {
	folder, name := path.Split(part)
	var links relationships
	err := w.decode(folder+"_rels/"+name+".rels", &links)
	paths := map[string]string{}
	for _, link := range links.List {
		target, isAbsolute := strings.CutPrefix(link.Target, "/")
		if !isAbsolute {
			target = path.Join(folder, target)
		}
		paths["#"+link.ID], paths[path.Base(link.Type)] = target, target
	}
	return paths, err
}

func (w *Workbook) listSheets(main string, related map[string]string) error {
	var book struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := w.decode(main, &book); err != nil {
		return err
	}
	w.from1904 = book.Properties.Date1904
	for _, s := range book.Sheets {
		w.Sheets = append(w.Sheets, Sheet{s.Name, s.State == "hidden" || s.State == "veryHidden", related["#"+s.ID]})
	}
	if w.Sheets == nil {
		return ErrNoWorkbook
	}
	return nil
}

func (w *Workbook) readTexts(part string) error {
	in, _, err := w.open(part, MaxTextBytes)
	if err != nil {
		return err
	}
	s := newScanner(in)
	for s.next() {
		if s.opens("si") {
			w.texts = s.appendRichText(w.texts)
			w.textEnds = append(w.textEnds, uint32(len(w.texts)))
		}
	}
	return s.fault()
}

// A style is what a cell's format makes of a number.
type style uint8

const (
	quantity style = iota
	date           // perhaps with a time of day
	clock
)

func (w *Workbook) readStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var sheet struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	if err := w.decode(part, &sheet); err != nil {
		return err
	}
	own := map[int]style{}
	for _, f := range sheet.Formats {
		own[f.ID] = styleOf(f.Code)
	}
	for _, f := range sheet.Cells {
		s, isOwn := own[f.ID]
		if !isOwn {
			s = builtInStyle(f.ID)
		}
		w.styles = append(w.styles, s)
	}
	return nil
}

// builtInStyle follows the list in section 18.8.30, with the East Asian formats.
func builtInStyle(id int) style {
	switch {
	case 18 <= id && id <= 21, id == 32, id == 33, id == 45, id == 47:
		return clock
	case 14 <= id && id <= 22, 27 <= id && id <= 36, 50 <= id && id <= 58:
		return date
	}
	return quantity
}

// styleOf reads a format's code. A duration such as [h]:mm stays a number, of days.
func styleOf(code string) style {
	code = strings.ToLower(code)
	if strings.Contains(code, "[h") || strings.Contains(code, "[mm]") || strings.Contains(code, "[m]") || strings.Contains(code, "[s") {
		return quantity
	}
	switch code = literals.ReplaceAllString(code, ""); {
	case strings.ContainsAny(code, "0#?") && !strings.Contains(code, "s.0"):
		return quantity
	case strings.ContainsAny(code, "yd"):
		return date
	case strings.ContainsAny(code, "hs"):
		return clock
	case strings.Contains(code, "m"):
		return date
	}
	return quantity
}

var literals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]`)
