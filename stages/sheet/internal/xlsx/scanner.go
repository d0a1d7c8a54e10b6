package xlsx

import (
	"bufio"
	"bytes"
	"errors"
	"html"
	"io"
	"regexp"
	"strconv"
)

// maxTokenBytes holds the 32,767 characters that a cell may have, however they are escaped.
const maxTokenBytes = 512 << 10

// A scanner steps from tag to tag of a large part. It reads the XML that spreadsheets write, without checking
// that elements nest, and allocates nothing for a tag, as encoding/xml must.
type scanner struct {
	in *bufio.Reader
	// The current tag, which lasts until the next.
	name, attributes []byte
	closes, empty    bool

	// content gets the text between tags while collects is set.
	content  []byte
	collects bool
	err      error
}

func newScanner(in io.Reader) *scanner { return &scanner{in: bufio.NewReaderSize(in, maxTokenBytes)} }

func (s *scanner) fault() error {
	switch s.err {
	case io.EOF:
		return nil
	case bufio.ErrBufferFull:
		return damaged(errors.New("a cell is longer than any spreadsheet allows"))
	}
	return damaged(s.err)
}

func (s *scanner) until(delimiter byte) (token []byte, ok bool) {
	if s.err != nil {
		return nil, false
	}
	if token, s.err = s.in.ReadSlice(delimiter); s.err != nil {
		return nil, false
	}
	return token[:len(token)-1], true
}

// next moves to the next tag.
func (s *scanner) next() bool {
	text, _ := s.until('<')
	if s.collects {
		s.content = appendUnescaped(s.content, text)
	}
	tag, ok := s.until('>')
	if !ok || len(tag) == 0 {
		s.name = nil
		return ok
	}
	if tag[0] == '!' {
		return s.passSection(tag)
	}
	s.closes, s.empty = tag[0] == '/', tag[len(tag)-1] == '/'
	start, end := 0, 0
	for ; end < len(tag) && tag[end] > ' ' && (tag[end] != '/' || end == 0); end++ {
		if tag[end] == ':' || tag[end] == '/' { // a namespace's prefix ends
			start = end + 1
		}
	}
	s.name, s.attributes = tag[start:end], tag[end:]
	return true
}

// passSection reads the rest of a comment or of a section of character data, whose start is tag.
func (s *scanner) passSection(tag []byte) (ok bool) {
	text, isData := bytes.CutPrefix(tag, []byte("![CDATA["))
	ending := []byte("--")
	if isData {
		ending = []byte("]]")
	}
	for ok = true; ok; text, ok = s.until('>') {
		text, ends := bytes.CutSuffix(text, ending)
		if isData && s.collects {
			s.content = append(s.content, text...)
		}
		if ends {
			break
		}
		if isData && s.collects {
			s.content = append(s.content, '>')
		}
	}
	s.name = nil
	return ok
}

func (s *scanner) opens(name string) bool { return !s.closes && string(s.name) == name }

// inside moves to the next tag, unless that closes an element.
func (s *scanner) inside(name string) bool {
	if !s.next() {
		if s.err == io.EOF {
			s.err = io.ErrUnexpectedEOF
		}
		return false
	}
	return !s.closes || string(s.name) != name
}

// nextAttribute takes the first of the tag's attributes that are left.
func (s *scanner) nextAttribute() (name, value []byte, ok bool) {
	rest, at := s.attributes, 0
	for at < len(rest) && rest[at] <= ' ' {
		at++
	}
	start := at
	for at < len(rest) && rest[at] > ' ' && rest[at] != '=' {
		at++
	}
	name = rest[start:at]
	for at < len(rest) && rest[at] != '"' && rest[at] != '\'' {
		at++
	}
	end := at + 1
	for end < len(rest) && rest[end] != rest[at] {
		end++
	}
	if end >= len(rest) {
		return nil, nil, false
	}
	s.attributes = rest[end+1:]
	return name, rest[at+1 : end], true
}

func (s *scanner) attribute(wanted string) []byte {
	for {
		if name, value, ok := s.nextAttribute(); !ok || string(name) == wanted {
			return value
		}
	}
}

// appendText appends the text of the element that has just opened.
func (s *scanner) appendText(to []byte, name string) []byte {
	if s.empty {
		return to
	}
	s.content, s.collects = to, true
	for s.inside(name) {
		if len(s.content)-len(to) > maxTokenBytes {
			s.err = bufio.ErrBufferFull
		}
	}
	s.collects = false
	return s.content
}

// appendRichText appends the runs of the string item that has just opened, without their phonetic readings.
func (s *scanner) appendRichText(to []byte) []byte {
	name, start, phonetic := "si", len(to), false
	if s.opens("is") {
		name = "is"
	}
	for more := !s.empty; more && s.inside(name); {
		if string(s.name) == "rPh" {
			phonetic = !s.closes && !s.empty
		} else if s.opens("t") && !phonetic {
			to = s.appendText(to, "t")
		}
		if len(to)-start > maxTokenBytes {
			s.err = bufio.ErrBufferFull
		}
	}
	return to
}

// control is how a workbook writes a character that XML lacks (section 22.9.2.19).
var control = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

func appendUnescaped(to, text []byte) []byte {
	if bytes.IndexByte(text, '&') >= 0 {
		text = []byte(html.UnescapeString(string(text)))
	}
	if bytes.IndexByte(text, '_') >= 0 && bytes.Contains(text, []byte("_x")) {
		text = control.ReplaceAllFunc(text, func(escape []byte) []byte {
			code, _ := strconv.ParseUint(string(escape[2:6]), 16, 16) // the pattern has checked it
			return []byte(string(rune(code)))
		})
	}
	return append(to, text...)
}
