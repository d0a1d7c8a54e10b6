// Package scene is a laid-out picture, a list of paths, dots and text, and writes it as SVG, PDF or PNG.
package scene

// Scene is measured in CSS pixels from its top left corner.
type Scene struct {
	Title         string
	Width, Height float64
	Marks         []Mark
}

// Mark is a Path, a Dot, a Text or a Group.
type Mark interface {
	svg(*svgWriter)
	paint(canvas)
}

// Point is a position in a scene.
type Point struct{ X, Y float64 }

// Style says how a shape is outlined and filled. The zero Color leaves that part out.
type Style struct {
	Stroke, Fill Color
	Width        float64
	// Fade is how much of the background shows through, from 0 to 1.
	Fade   float64
	Dashed bool
}

// Path is a line through points, closed if it is filled. Tip is shown on hover.
type Path struct {
	Style
	Points []Point
	Tip    string
}

// Dot is a marker, which keeps its size when the page zooms.
type Dot struct {
	Style
	At      Point
	Radius  float64
	Diamond bool
	Tip     string
}

// Anchor is the share of a text's width that lies left of its position.
type Anchor float64

// The anchors of text.
const (
	Start  Anchor = 0
	Middle Anchor = 0.5
	End    Anchor = 1
)

// Text is one line, centred vertically on its position.
type Text struct {
	At     Point
	Text   string
	Color  Color
	Anchor Anchor
	Bold   bool
	// Halo clears the paper around the letters, for text that lies over lines.
	Halo bool
}

// Group names marks for the page's style and script. Series, counted from 1, ties them to a legend entry.
type Group struct {
	Class  string
	Series int
	Marks  []Mark
}

// Line is a straight path.
func Line(x1, y1, x2, y2 float64, style Style) Path {
	return Path{Style: style, Points: []Point{{x1, y1}, {x2, y2}}}
}

// Box is a rectangle.
func Box(x, y, width, height float64, style Style) Path {
	return Path{Style: style, Points: []Point{{x, y}, {x + width, y}, {x + width, y + height}, {x, y + height}}}
}

const dashLength, dashGap = 5, 3

func (d Dot) corners() []Point {
	x, y, r := d.At.X, d.At.Y, d.Radius
	return []Point{{x, y - r}, {x + r, y}, {x, y + r}, {x - r, y}}
}

func (t Text) baseline() float64 { return t.At.Y + 0.35*FontSize }
