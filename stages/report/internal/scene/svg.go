package scene

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"math"
	"strconv"
)

// SVG is the scene as a file, in the light palette.
func (s Scene) SVG() []byte { return s.writeSVG(false) }

// Inline is the scene as an element of a page that declares Variables, with the tips and groups that its script reads.
func (s Scene) Inline() []byte { return s.writeSVG(true) }

type svgWriter struct {
	bytes.Buffer
	inline bool
}

func (s Scene) writeSVG(inline bool) []byte {
	w := &svgWriter{inline: inline}
	height := math.Ceil(s.Height)
	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%g" viewBox="0 0 %[1]g %[2]g" `+
		`font-family="%s" font-size="%d" fill="none" stroke-linejoin="round" role="group"`, s.Width, height, fontFamily, FontSize)
	w.attribute("aria-label", s.Title)
	w.WriteString(">")
	if !inline {
		Box(0, 0, s.Width, height, Style{Fill: Paper}).svg(w)
	}
	for _, mark := range s.Marks {
		mark.svg(w)
	}
	w.WriteString("</svg>\n")
	return w.Bytes()
}

func (g Group) svg(w *svgWriter) {
	w.WriteString("<g")
	if w.inline {
		w.attribute("class", g.Class)
		if g.Series > 0 {
			w.attribute("data-series", strconv.Itoa(g.Series))
		}
	}
	w.WriteString(">")
	for _, mark := range g.Marks {
		mark.svg(w)
	}
	w.WriteString("</g>")
}

func (p Path) svg(w *svgWriter) {
	w.WriteString("<path")
	w.outline(p.Points, p.Fill != None)
	w.finish(p.Style, p.Tip)
}

func (d Dot) svg(w *svgWriter) {
	if d.Diamond {
		w.WriteString("<path")
		w.outline(Dot{Radius: d.Radius}.corners(), true)
	} else {
		fmt.Fprintf(w, `<circle r="%g"`, d.Radius)
	}
	w.position(d.At)
	w.finish(d.Style, d.Tip)
}

func (t Text) svg(w *svgWriter) {
	if t.Halo {
		w.text(t, Style{Stroke: Paper, Width: 3.5})
	}
	w.text(t, Style{Fill: t.Color})
}

// shortText is the length up to which no font makes a text wider than the margins around it.
const shortText = 4

func (w *svgWriter) text(t Text, style Style) {
	w.WriteString("<text")
	w.position(Point{t.At.X, t.baseline()})
	switch t.Anchor {
	case Middle:
		w.attribute("text-anchor", "middle")
	case End:
		w.attribute("text-anchor", "end")
	}
	if t.Bold {
		w.attribute("font-weight", "bold")
	} else if len(t.Text) > shortText { // so that it takes the room that it was given, in whatever font the viewer has
		fmt.Fprintf(w, ` textLength="%.1f" lengthAdjust="spacingAndGlyphs"`, TextWidth(t.Text))
	}
	w.style(style)
	w.WriteString(">")
	w.escape(t.Text)
	w.WriteString("</text>")
}

func (w *svgWriter) outline(points []Point, closed bool) {
	w.WriteString(` d="M`)
	for i, p := range points {
		if i > 0 {
			w.WriteByte(' ')
		}
		w.point(p)
	}
	if closed {
		w.WriteByte('Z')
	}
	w.WriteByte('"')
}

func (w *svgWriter) position(p Point) {
	w.WriteString(` transform="translate(`)
	w.point(p)
	w.WriteString(`)"`)
}

// point keeps two decimals, which stay smooth when the page zooms in a hundredfold.
func (w *svgWriter) point(p Point) {
	text := strconv.AppendFloat(w.AvailableBuffer(), math.Round(p.X*100)/100, 'f', -1, 64)
	w.Write(strconv.AppendFloat(append(text, ','), math.Round(p.Y*100)/100, 'f', -1, 64))
}

func (w *svgWriter) finish(style Style, tip string) {
	w.style(style)
	if w.inline {
		w.attribute("data-tip", tip)
	}
	w.WriteString("/>")
}

func (w *svgWriter) style(s Style) {
	w.color("fill", s.Fill)
	w.color("stroke", s.Stroke)
	if s.Stroke != None {
		fmt.Fprintf(w, ` stroke-width="%.3g"`, s.Width)
	}
	if s.Fade > 0 {
		fmt.Fprintf(w, ` opacity="%.2f"`, 1-s.Fade)
	}
	if s.Dashed {
		fmt.Fprintf(w, ` stroke-dasharray="%d %d"`, dashLength, dashGap)
	}
}

func (w *svgWriter) color(name string, c Color) {
	switch {
	case c == None:
	case w.inline:
		fmt.Fprintf(w, ` %s="var(--%s)"`, name, c.Name())
	default:
		fmt.Fprintf(w, ` %s="#%06x"`, name, palette[c].light)
	}
}

func (w *svgWriter) attribute(name, value string) {
	if value == "" {
		return
	}
	w.WriteString(" " + name + `="`)
	w.escape(value)
	w.WriteByte('"')
}

func (w *svgWriter) escape(text string) {
	_ = xml.EscapeText(w, []byte(text)) // a buffer's Write cannot fail
}
