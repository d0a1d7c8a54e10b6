package scene

import (
	"bytes"
	"image/png"
	"math"

	"git.sr.ht/~sbinet/gg"
	"golang.org/x/image/font"
	"golang.org/x/image/font/opentype"
)

// pngScale gives about 300 dots an inch across a printed page.
const pngScale = 2.5

// PNG is the scene as an image on white.
func (s Scene) PNG() ([]byte, error) {
	c := pngCanvas{image: gg.NewContext(int(math.Ceil(s.Width*pngScale)), int(math.Ceil(s.Height*pngScale)))}
	var err error
	if c.regular, err = pngFace(false); err != nil {
		return nil, err
	}
	if c.bold, err = pngFace(true); err != nil {
		return nil, err
	}
	c.use(Paper, 0)
	c.image.Clear()
	c.image.SetLineCapButt()
	Group{Marks: s.Marks}.paint(c)
	var file bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, c.image.Image())
	return file.Bytes(), err
}

func pngFace(bold bool) (font.Face, error) {
	parsed, err := opentype.Parse(fontFile(bold))
	if err != nil {
		return nil, err
	}
	return opentype.NewFace(parsed, &opentype.FaceOptions{Size: FontSize * pngScale, DPI: 72})
}

type pngCanvas struct {
	image         *gg.Context
	regular, bold font.Face
}

func (c pngCanvas) use(color Color, fade float64) {
	r, g, b := color.rgb()
	c.image.SetRGBA255(r, g, b, int(math.Round(255*(1-fade))))
}

func (c pngCanvas) finish(s Style) {
	if s.Fill != None {
		c.image.ClosePath()
		c.use(s.Fill, s.Fade)
		c.image.FillPreserve()
	}
	if s.Stroke != None {
		c.use(s.Stroke, s.Fade)
		c.image.SetLineWidth(s.Width * pngScale)
		c.image.SetDash(s.dashes(pngScale)...)
		c.image.StrokePreserve()
	}
	c.image.ClearPath()
}

func (c pngCanvas) path(points []Point, style Style) {
	for _, p := range points {
		c.image.LineTo(p.X*pngScale, p.Y*pngScale)
	}
	c.finish(style)
}

func (c pngCanvas) circle(centre Point, radius float64, style Style) {
	c.image.DrawCircle(centre.X*pngScale, centre.Y*pngScale, radius*pngScale)
	c.finish(style)
}

func (c pngCanvas) text(t Text) {
	face := c.regular
	if t.Bold {
		face = c.bold
	}
	c.image.SetFontFace(face)
	c.use(t.Color, 0)
	c.image.DrawStringAnchored(t.Text, t.At.X*pngScale, t.baseline()*pngScale, float64(t.Anchor), 0)
}
