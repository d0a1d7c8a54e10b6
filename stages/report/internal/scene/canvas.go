package scene

// canvas is what PDF and PNG have in common.
type canvas interface {
	path(points []Point, style Style)
	circle(centre Point, radius float64, style Style)
	text(Text)
}

func (g Group) paint(c canvas) {
	for _, mark := range g.Marks {
		mark.paint(c)
	}
}

func (p Path) paint(c canvas) {
	if len(p.Points) > 0 {
		c.path(p.Points, p.Style)
	}
}

func (d Dot) paint(c canvas) {
	if d.Diamond {
		c.path(d.corners(), d.Style)
		return
	}
	c.circle(d.At, d.Radius, d.Style)
}

func (t Text) paint(c canvas) {
	if t.Halo {
		width := TextWidth(t.Text)
		Box(t.At.X-width*float64(t.Anchor)-1, t.At.Y-FontSize/2, width+2, FontSize, Style{Fill: Paper, Fade: 0.15}).paint(c)
	}
	c.text(t)
}

func (s Style) dashes(scale float64) []float64 {
	if !s.Dashed {
		return nil
	}
	return []float64{dashLength * scale, dashGap * scale}
}
