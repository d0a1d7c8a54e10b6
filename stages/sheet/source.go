package sheet

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	// chunkBytes of text and their numbers stay in a core's second-level cache.
	chunkBytes = 256 << 10
	// footerBytes are held back from each chunk but the last, which thus has all notes below the table.
	footerBytes = 4 << 10
)

// A source is the text that has not been handed out yet.
type source struct {
	in      io.Reader
	pending []byte // has been read
	line    int    // of the start of pending
	ended   bool   // whether pending is all that is left
}

// A chunk is whole rows.
type chunk struct {
	text        []byte
	line, lines int
	final       bool
}

// fill reads until text has size bytes. At the end of the file it adds a line end, if that lacks one.
func (r *Reader) fill(text []byte, size int) ([]byte, error) {
	s := &r.source
	for !s.ended && len(text) < size {
		// Small steps at first spare a small file a large buffer.
		text = slices.Grow(text, min(size-len(text), max(16<<10, 3*len(text))))
		n, err := s.in.Read(text[len(text):min(size, cap(text))])
		text, s.ended = text[:len(text)+n], err == io.EOF
		if s.ended && (len(text) == 0 || text[len(text)-1] != '\n') {
			text = append(text, '\n')
		} else if errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, r.Fault(0, NoColumn, "the packed file is cut short")
		} else if err != nil && !s.ended {
			return nil, r.Fault(0, NoColumn, err.Error())
		}
	}
	return text, nil
}

// nextChunk reads into buffer's memory.
func (r *Reader) nextChunk(buffer []byte) (c chunk, err error) {
	s := &r.source
	text, end := append(buffer[:0], s.pending...), 0
	// Wide tables get some rows to a chunk too.
	for size := max(chunkBytes, 256*len(r.Names), len(text)); end == 0; size *= 2 {
		if text, err = r.fill(text, size); err != nil {
			return c, err
		}
		if end = len(text); s.ended {
			break
		}
		if end = r.dialect.wholeRows(text, len(text)-footerBytes); end == 0 && size > MaxRowBytes {
			return c, r.rowTooLong(s.line)
		}
	}
	c = chunk{text[:end], s.line, countLines(text[:end]), s.ended}
	s.pending, s.line = append(s.pending[:0], text[end:]...), s.line+c.lines
	return c, nil
}

func (r *Reader) rowTooLong(line int) error {
	return r.Fault(line, NoColumn, fmt.Sprintf("the row is longer than the limit of %d MB, or opens a quote that it never closes", MaxRowBytes>>20))
}
