package figure

import (
	"slices"

	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/thin"
)

// Shape is how a series' points are drawn.
type Shape int

// The shapes of a series.
const (
	Line Shape = iota
	LineWithDots
	Scatter
	Rings
)

// Series is a line with an optional band, or a cloud of points. Its values are finite.
type Series struct {
	Name  string
	Color scene.Color
	Shape Shape
	thin.Band
	// Notes, if any, say more about each point on hover.
	Notes      []string
	References []Reference
}

// Reference is a figure from elsewhere, such as a paper's. A Rows chart reads only X.
type Reference struct {
	Label string
	X, Y  float64
}

// Rule is a dashed line across a chart at one value.
type Rule struct {
	Label string
	Value float64
}

// XY plots series against two numeric axes.
type XY struct {
	X, Y   Axis
	Series []Series
	Rules  []Rule
	// Diagonal gives both axes one range and draws y = x.
	Diagonal bool
}

// Frame is where an XY's axes lie at one width, which the page needs for hovering and zooming.
type Frame struct {
	X Scale `json:"x"`
	Y Scale `json:"y"`
}

const yTicks = 6

// Frame places the axes under the legend.
func (f XY) Frame(width float64) Frame {
	var xs, ys [][]float64
	xRoom := 0.0
	for _, s := range f.Series {
		xs, ys = append(xs, s.X), append(ys, s.Y, s.Low, s.High)
		for _, r := range s.References {
			xs, ys = append(xs, []float64{r.X}), append(ys, []float64{r.Y})
		}
		if s.Shape != Line || len(s.References) > 0 {
			xRoom = 0.025
		}
	}
	for _, r := range f.Rules {
		ys = append(ys, []float64{r.Value})
	}
	if f.Diagonal {
		xs = slices.Concat(xs, ys)
		ys, xRoom = xs, 0.04
	}
	frame := Frame{f.X.fit(xRoom, xs...), f.Y.fit(0.04, ys...)}
	labels := 28.0
	for _, t := range frame.Y.ticks(yTicks) {
		labels = max(labels, scene.TextWidth(t.text))
	}
	frame.X.From, frame.X.To = margin+labels+8, width-2*margin
	height := min(320, 0.68*width)
	if f.Diagonal {
		height = min(400, frame.X.To-frame.X.From)
		frame.X.To = frame.X.From + height
	}
	_, top := legend(f.keys(), width)
	frame.Y.To = top + lineHeight + 8
	frame.Y.From = frame.Y.To + height
	return frame
}

// Draw implements Figure.
func (f XY) Draw(width float64) scene.Scene {
	frame := f.Frame(width)
	x, y := frame.X, frame.Y
	drawn, top := legend(f.keys(), width)
	xTicks := fewestTicks
	if f.Diagonal && width == Wide {
		xTicks = yTicks
	}
	grid := x.horizontal(xTicks, y.To, y.From, width)
	for _, t := range y.ticks(yTicks) {
		grid.add(scene.Line(x.From, y.at(t.value), x.To, y.at(t.value), gridStyle), label(x.From-8, y.at(t.value), t.text, scene.End))
	}
	drawn.add(
		scene.Group{Class: "grid", Marks: grid},
		scene.Line(x.From, y.From, x.To, y.From, axisStyle),
		label(margin, top+lineHeight/2, scene.Shorten(f.Y.Label, width-2*margin), scene.Start),
		label((x.From+x.To)/2, y.From+32, scene.Shorten(f.X.Label, x.To-x.From), scene.Middle),
		scene.Group{Class: "data", Marks: f.data(frame)},
	)
	return scene.Scene{Width: width, Height: y.From + 40 + margin, Marks: drawn}
}

func (f XY) keys() []key {
	var keys, references []key
	for i, s := range f.Series {
		k := lineKey(s.Name, scene.Style{Stroke: s.Color, Width: 3})
		if s.Shape == Scatter || s.Shape == Rings {
			k = dotKey(s.Name, 4, s.dotStyle())
		}
		k.series = i + 1
		keys = append(keys, k)
		references = withReferenceKeys(references, s.References)
	}
	return append(keys, references...)
}

func withReferenceKeys(keys []key, references []Reference) []key {
	for _, r := range references {
		if !slices.ContainsFunc(keys, func(k key) bool { return k.name == r.Label }) {
			keys = append(keys, diamondKey(r.Label))
		}
	}
	return keys
}

// data stacks bands under lines under references, each with the first series on top.
func (f XY) data(frame Frame) marks {
	var bands, rules, lines, references marks
	for i, s := range slices.Backward(f.Series) {
		bands.add(scene.Group{Series: i + 1, Marks: s.band(frame, len(f.Series))})
		lines.add(scene.Group{Class: "line", Series: i + 1, Marks: s.points(frame)})
		for _, r := range s.References {
			tip := r.Label + ", " + s.Name + ": " + f.Y.format(r.Y) + " at " + f.X.format(r.X)
			references.add(scene.Group{Series: i + 1, Marks: marks{diamond(frame.X.at(r.X), frame.Y.at(r.Y), s.Color, tip)}})
		}
	}
	for _, r := range f.Rules {
		y := frame.Y.at(r.Value)
		rules.add(scene.Line(frame.X.From, y, frame.X.To, y, ruleStyle))
		references.add(haloLabel(frame.X.From+6, y-9, r.Label, scene.Start))
	}
	if f.Diagonal {
		rules.add(scene.Line(frame.X.From, frame.Y.From, frame.X.To, frame.Y.To, ruleStyle))
	}
	return slices.Concat(bands, rules, lines, references)
}

func (f Frame) points(xs, ys []float64) []scene.Point {
	points := make([]scene.Point, len(ys))
	for i, y := range ys {
		points[i] = scene.Point{X: f.X.at(xs[i]), Y: f.Y.at(y)}
	}
	return points
}

// band is paler the more there are to overlap. Its outline shows a spike too narrow to fill a pixel.
func (s Series) band(frame Frame, among int) marks {
	if len(s.Low) == 0 {
		return nil
	}
	var drawn marks
	fade := 1 - 0.18/(1+0.4*float64(among-1))
	lows := s.pieces(frame, frame.points(s.X, s.Low))
	for i, upper := range s.pieces(frame, frame.points(s.X, s.High)) {
		if len(upper) == 1 { // a band of one point is a bar
			drawn.add(scene.Line(upper[0].X, upper[0].Y, lows[i][0].X, lows[i][0].Y, scene.Style{Stroke: s.Color, Width: 7, Fade: 0.7}))
			continue
		}
		slices.Reverse(lows[i])
		drawn.add(
			scene.Path{Points: slices.Concat(upper, lows[i]), Style: scene.Style{Fill: s.Color, Fade: fade}},
			scene.Path{Points: upper, Style: scene.Style{Stroke: s.Color, Width: 0.7, Fade: 0.65}},
			scene.Path{Points: lows[i], Style: scene.Style{Stroke: s.Color, Width: 0.7, Fade: 0.65}},
		)
	}
	return drawn
}

func (s Series) points(frame Frame) marks {
	var drawn marks
	points := frame.points(s.X, s.Y)
	var dots []scene.Point
	for _, piece := range s.pieces(frame, points) {
		if s.Shape == Line || s.Shape == LineWithDots {
			drawn.add(scene.Path{Points: piece, Style: scene.Style{Stroke: s.Color, Width: 2}})
		}
		if s.Shape != Line || len(piece) == 1 {
			dots = append(dots, piece...)
		}
	}
	radius, style := 3.5, s.dotStyle()
	if s.Shape == Scatter && len(points) > 30 {
		radius, style.Fade = 2.5, min(0.7, 0.3+float64(len(points))/3000)
	}
	if s.Shape == Rings {
		radius = 6 // to show around a dot at the same place
	}
	for _, p := range dots {
		drawn.add(dot(p.X, p.Y, radius, style, ""))
	}
	return drawn
}

// pieces cuts a line where it goes to or from zero on a logarithmic axis. Zero stands apart there, so a slope would mean nothing.
func (s Series) pieces(frame Frame, points []scene.Point) (pieces [][]scene.Point) {
	apart := func(i int) [2]bool { return [2]bool{frame.X.hasZero && s.X[i] == 0, frame.Y.hasZero && s.Y[i] == 0} }
	from := 0
	for i := range points {
		if i+1 == len(points) || apart(i+1) != apart(i) {
			pieces, from = append(pieces, points[from:i+1]), i+1
		}
	}
	return pieces
}

func (s Series) dotStyle() scene.Style {
	if s.Shape == Rings {
		return scene.Style{Fill: scene.Paper, Stroke: s.Color, Width: 1.5}
	}
	return scene.Style{Fill: s.Color}
}
