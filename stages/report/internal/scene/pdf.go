package scene

import (
	"bytes"
	"strings"
	"time"
	"unicode"

	"codeberg.org/go-pdf/fpdf"
)

// PDF is the scene as one page of vectors, a point to a pixel, with its font embedded.
func (s Scene) PDF() ([]byte, error) {
	pdf := fpdf.NewCustom(&fpdf.InitType{UnitStr: "pt", Size: fpdf.SizeType{Wd: s.Width, Ht: s.Height}})
	// The same scene must give the same bytes.
	pdf.SetCatalogSort(true)
	pdf.SetCreationDate(time.Unix(0, 0).UTC())
	pdf.SetModificationDate(time.Unix(0, 0).UTC())
	pdf.AddUTF8FontFromBytes("sans", "", bytes.Clone(fontFile(false)))
	pdf.AddUTF8FontFromBytes("sans", "B", bytes.Clone(fontFile(true)))
	pdf.AddPage()
	pdf.SetLineJoinStyle("round")
	Group{Marks: s.Marks}.paint(pdfCanvas{pdf})
	var file bytes.Buffer
	err := pdf.Output(&file)
	return file.Bytes(), err
}

type pdfCanvas struct{ pdf *fpdf.Fpdf }

// use sets a style and returns fpdf's name for what it paints.
func (c pdfCanvas) use(s Style) (operation string) {
	c.pdf.SetAlpha(1-s.Fade, "Normal")
	if s.Fill != None {
		c.pdf.SetFillColor(s.Fill.rgb())
		operation = "F"
	}
	if s.Stroke != None {
		c.pdf.SetDrawColor(s.Stroke.rgb())
		c.pdf.SetLineWidth(s.Width)
		c.pdf.SetDashPattern(s.dashes(1), 0)
		operation += "D"
	}
	return operation
}

func (c pdfCanvas) path(points []Point, style Style) {
	operation := c.use(style)
	c.pdf.MoveTo(points[0].X, points[0].Y)
	for _, p := range points[1:] {
		c.pdf.LineTo(p.X, p.Y)
	}
	if style.Fill != None {
		c.pdf.ClosePath()
	}
	c.pdf.DrawPath(operation)
}

func (c pdfCanvas) circle(centre Point, radius float64, style Style) {
	c.pdf.Circle(centre.X, centre.Y, radius, c.use(style))
}

func (c pdfCanvas) text(t Text) {
	weight := ""
	if t.Bold {
		weight = "B"
	}
	// fpdf's tables end with the Basic Multilingual Plane.
	text := strings.Map(func(r rune) rune {
		if r > 0xffff {
			return unicode.ReplacementChar
		}
		return r
	}, t.Text)
	c.use(Style{Fill: t.Color})
	c.pdf.SetTextColor(t.Color.rgb())
	c.pdf.SetFont("sans", weight, FontSize)
	c.pdf.Text(t.At.X-c.pdf.GetStringWidth(text)*float64(t.Anchor), t.baseline(), text)
}
