package scene

import (
	"slices"
	"strconv"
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

// ShortenAll is Shorten for texts that must stay apart. If they would not, it first takes off the start and the end
// that all share, and at last numbers them.
func ShortenAll(texts []string, width float64) []string {
	shorten := func(change func(i int, letters []rune) string) (short []string, apart bool) {
		for i, text := range texts {
			short = append(short, Shorten(change(i, []rune(text)), width))
		}
		return short, countDistinct(short) == countDistinct(texts)
	}
	if short, apart := shorten(func(i int, _ []rune) string { return texts[i] }); apart {
		return short
	}
	start, end := sharedEnds(texts)
	short, apart := shorten(func(_ int, letters []rune) string {
		return strings.Repeat("…", min(start, 1)) + string(letters[start:len(letters)-end]) + strings.Repeat("…", min(end, 1))
	})
	if !apart {
		short, _ = shorten(func(i int, _ []rune) string { return strconv.Itoa(i+1) + " " + texts[i] })
	}
	return short
}

func countDistinct(texts []string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(texts))))
}

// sharedEnds counts the letters with which all texts begin, and those with which all the rests end.
func sharedEnds(texts []string) (start, end int) {
	first := []rune(texts[0])
	shared := func(at func(letters []rune) int) bool {
		return !slices.ContainsFunc(texts, func(text string) bool {
			letters := []rune(text)
			return start+end >= min(len(letters), len(first)) || letters[at(letters)] != first[at(first)]
		})
	}
	for shared(func([]rune) int { return start }) {
		start++
	}
	for shared(func(letters []rune) int { return len(letters) - 1 - end }) {
		end++
	}
	return start, end
}
