package scene

import (
	"strings"
	"sync"

	"codeberg.org/go-fonts/liberation/liberationsansbold"
	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"golang.org/x/image/font"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
)

// FontSize is the size of all text in a scene.
const FontSize = 12

// Liberation Sans has the widths of Arial and Helvetica, so what is measured here fits in any viewer.
const fontFamily = "Helvetica,Arial,'Liberation Sans',sans-serif"

func fontFile(bold bool) []byte {
	if bold {
		return liberationsansbold.TTF
	}
	return liberationsansregular.TTF
}

var regularFont = sync.OnceValue(func() *sfnt.Font {
	parsed, err := sfnt.Parse(fontFile(false))
	if err != nil {
		panic(err) // the file is compiled in
	}
	return parsed
})

// TextWidth measures text in the regular weight. A letter that the font lacks counts as a square.
func TextWidth(text string) float64 {
	var buffer sfnt.Buffer
	width := 0.0
	for _, letter := range text {
		width += letterWidth(&buffer, letter)
	}
	return width
}

func letterWidth(buffer *sfnt.Buffer, letter rune) float64 {
	glyph, err := regularFont().GlyphIndex(buffer, letter)
	if err != nil || glyph == 0 {
		return FontSize
	}
	advance, err := regularFont().GlyphAdvance(buffer, glyph, fixed.I(FontSize), font.HintingNone)
	if err != nil {
		return FontSize
	}
	return float64(advance) / 64
}

// Widest measures the widest of texts.
func Widest(texts []string) float64 {
	widest := 0.0
	for _, text := range texts {
		widest = max(widest, TextWidth(text))
	}
	return widest
}

// Shorten fits text to width by cutting out its middle, since long names tend to differ at an end.
func Shorten(text string, width float64) string {
	whole := TextWidth(text)
	if whole <= width+0.5 {
		return text
	}
	letters := []rune(text)
	for kept := int(float64(len(letters)) * width / whole); kept > 0; kept-- {
		short := strings.TrimSpace(string(letters[:(kept+1)/2])) + "…" + string(letters[len(letters)-kept/2:])
		if TextWidth(short) <= width {
			return short
		}
	}
	return "…"
}
