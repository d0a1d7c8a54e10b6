package sheet

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxPipedBytes bounds a workbook or Parquet file that comes through a pipe, since it must be held whole.
const maxPipedBytes = 2 << 30

// binaryFormats are known by their first bytes, whatever a file's name. Those that cannot be read have advice.
var binaryFormats = []struct {
	magic  string
	open   func(*Reader, *io.SectionReader) error
	unused []string // the keys that mean nothing in it
	advice string
}{
	{magic: "PK\x03\x04", open: (*Reader).openWorkbook, unused: []string{"separator", "encoding"}},
	{magic: "PAR1\x15", open: (*Reader).openParquet, unused: []string{"separator", "encoding", "header", "header_lines", "skip", "end", "ragged"}},
	{magic: "\xd0\xcf\x11\xe0", advice: "this is a workbook in the old .xls format, or one with a password: save it as .xlsx without one"},
	{magic: "ARROW1\x00", advice: "this is an Arrow or Feather file: save it as Parquet"},
	{magic: "%PDF-", advice: "this is a PDF document, and no table"},
}

// Open reads the start of a table and finds its layout. It is text, an xlsx workbook or a Parquet file.
func Open(in io.Reader, options Options) (*Reader, error) {
	if _, err := options.Check(); err != nil {
		return nil, err
	}
	r := &Reader{options: options, spelling: newSpelling(options.Format), line: "line"}
	if err := r.open(in); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(in io.Reader) error {
	buffered := bufio.NewReaderSize(in, 16)
	start, err := buffered.Peek(8)
	if err != nil && err != io.EOF {
		return r.Fault(0, NoColumn, err.Error())
	}
	for _, format := range binaryFormats {
		if !strings.HasPrefix(string(start), format.magic) {
			continue
		}
		if format.open == nil {
			return r.Fault(0, NoColumn, format.advice)
		}
		r.unusedKeys = format.unused
		if file, ok := in.(io.ReaderAt); ok && r.options.Size > 0 {
			return format.open(r, io.NewSectionReader(file, 0, r.options.Size))
		}
		whole, err := io.ReadAll(io.LimitReader(buffered, maxPipedBytes+1))
		if err == nil && len(whole) > maxPipedBytes {
			err = fmt.Errorf("through a pipe, a file of this format may have at most %d GB: give its path", maxPipedBytes>>30)
		}
		if err != nil {
			return r.Fault(0, NoColumn, err.Error())
		}
		return format.open(r, io.NewSectionReader(bytes.NewReader(whole), 0, int64(len(whole))))
	}
	return r.openText(buffered, slices.Equal(start[:min(len(start), 2)], []byte("\x1f\x8b")))
}
