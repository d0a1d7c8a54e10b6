package sheet

import (
	"bufio"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decoded turns a file's bytes into UTF-8. One encoding serves a stage's files and all that its model is given
// later, and some of those are UTF-8 already, so it applies only to those that are not.
func decoded(in io.Reader, name string) io.Reader {
	buffered := bufio.NewReaderSize(in, 64<<10)
	var decoder transform.Transformer = transform.Nop
	if encoding, err := htmlindex.Get(name); err == nil && encoding != unicode.UTF8 {
		decoder = encoding.NewDecoder()
		start, _ := buffered.Peek(4 << 10) // a fault comes again
		switch canonical, _ := htmlindex.Name(encoding); {
		case strings.HasPrefix(canonical, "utf-16") && !strings.Contains(string(start), "\x00"):
			decoder = transform.Nop
		case !strings.HasPrefix(canonical, "utf-16") && canonical != "iso-2022-jp": // whose bytes are valid UTF-8 too
			decoder = &unlessUTF8{Transformer: decoder}
		}
	}
	return transform.NewReader(buffered, unicode.BOMOverride(decoder))
}

// unlessUTF8 passes text on as it is until it meets bytes that are no UTF-8, and decodes all from there.
type unlessUTF8 struct {
	transform.Transformer
	decodes bool
}

func (u *unlessUTF8) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	whole := src
	for cut := 1; !atEOF && cut < utf8.UTFMax && cut <= len(src); cut++ {
		if tail := src[len(src)-cut:]; !utf8.FullRune(tail) {
			whole = src[:len(src)-cut]
		}
	}
	u.decodes = u.decodes || !utf8.Valid(whole)
	if u.decodes {
		return u.Transformer.Transform(dst, src, atEOF)
	}
	written, read, err = transform.Nop.Transform(dst, whole, atEOF)
	if err == nil && len(whole) < len(src) {
		err = transform.ErrShortSrc
	}
	return written, read, err
}
