// Package figure lays out charts as scenes. A figure is drawn by the same code for the page, at two widths, and for files.
package figure

import "github.com/ngpipe/ngpipe/stages/report/internal/scene"

// The widths that figures are laid out for.
const (
	Wide   = 820
	Narrow = 350
)

// Figure is an XY, a Rows, a Heat or a Networks.
type Figure interface {
	Draw(width float64) scene.Scene
}

const (
	margin     = 6
	lineHeight = 18
)

var (
	gridStyle = scene.Style{Stroke: scene.Rule, Width: 1}
	axisStyle = scene.Style{Stroke: scene.Muted, Width: 1}
	ruleStyle = scene.Style{Stroke: scene.Muted, Width: 1, Dashed: true}
)

type marks []scene.Mark

func (m *marks) add(added ...scene.Mark) { *m = append(*m, added...) }

func label(x, y float64, text string, anchor scene.Anchor) scene.Text {
	return scene.Text{At: scene.Point{X: x, Y: y}, Text: text, Color: scene.Muted, Anchor: anchor}
}

func inkLabel(x, y float64, text string, anchor scene.Anchor) scene.Text {
	t := label(x, y, text, anchor)
	t.Color = scene.Ink
	return t
}

func haloLabel(x, y float64, text string, anchor scene.Anchor) scene.Text {
	t := label(x, y, text, anchor)
	t.Halo = true
	return t
}

func dot(x, y, radius float64, style scene.Style, tip string) scene.Dot {
	return scene.Dot{At: scene.Point{X: x, Y: y}, Radius: radius, Style: style, Tip: tip}
}

// diamond marks a reference figure.
func diamond(x, y float64, color scene.Color, tip string) scene.Dot {
	d := dot(x, y, 6, scene.Style{Fill: scene.Paper, Stroke: color, Width: 1.8}, tip)
	d.Diamond = true
	return d
}
