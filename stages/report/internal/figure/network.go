package figure

import (
	"cmp"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
)

// Networks draws networks of one hidden layer side by side, on one scale of weights. Units of one index are counterparts.
type Networks struct {
	// Inputs names the rows that every panel shares.
	Inputs []string
	Panels []Network
}

// Network is one panel of Networks.
type Network struct {
	Title   string
	Units   []Unit
	Outputs []Output
}

// Output is an output unit. Its Bias is NaN where there is none.
type Output struct {
	Name string
	Bias float64
}

// Unit is a hidden unit. An absent connection or bias is NaN.
type Unit struct {
	Name             string
	Weights, Outputs []float64
	Bias             float64
}

const (
	unitRadius       = 11
	outputNamesWidth = 80
	// mostWeightLabels is how many connections can carry their weight in writing; hovering shows the rest.
	mostWeightLabels = 24
)

var unsharedStyle = scene.Style{Stroke: scene.Highlight, Width: 10, Fade: 0.6}

// Draw implements Figure.
func (f Networks) Draw(width float64) scene.Scene {
	keys := []key{lineKey("positive weight", edgeStyle(1, 2)), lineKey("negative weight", edgeStyle(-1, 2))}
	if len(f.Panels) > 1 {
		keys = append(keys, lineKey("in one network only", unsharedStyle))
	}
	drawn, top := legend(keys, width)
	rows, heaviest := len(f.Inputs), 0.0
	for _, n := range f.Panels {
		rows = max(rows, len(n.Units)*3/2, len(n.Outputs)*3/2)
		for _, u := range n.Units {
			low, high, _ := extent([][]float64{u.Weights, u.Outputs})
			heaviest = max(heaviest, -low, high)
		}
	}
	p := panel{Networks: f, order: f.untangled(), heaviest: heaviest, top: top, width: min(width, 560+scene.Widest(f.Inputs)), height: max(float64(rows)*18, min(float64(rows)*52, 400), 110)}
	beside := width >= 500 && len(f.Panels) > 1
	if beside {
		p.width = width / float64(len(f.Panels))
	}
	bottom := top
	for _, n := range f.Panels {
		drawn.add(p.draw(n)...)
		bottom = p.top + lineHeight + p.height + 2*margin
		if beside {
			p.left += p.width
		} else {
			p.top = bottom
		}
	}
	return scene.Scene{Width: width, Height: bottom, Marks: drawn}
}

func edgeStyle(weight, heaviest float64) scene.Style {
	style := scene.Style{Stroke: scene.Positive, Width: 1 + 3*min(1, math.Abs(weight)/max(heaviest, 1e-300))}
	if weight < 0 {
		style.Stroke, style.Dashed = scene.Negative, true
	}
	return style
}

type panel struct {
	Networks
	order                    []int
	heaviest                 float64
	left, top, width, height float64
}

type edge struct {
	from, to scene.Point
	weight   float64
	name     string
	unshared bool
}

func (p panel) at(x float64, index, count int) scene.Point {
	return scene.Point{X: p.left + x, Y: p.top + lineHeight + margin + p.height*(float64(index)+0.5)/float64(count)}
}

func (p panel) draw(n Network) marks {
	names := min(scene.Widest(p.Inputs), 0.36*p.width)
	inputX, outputX := margin+names+12, p.width-36
	if len(n.Outputs) > 1 {
		outputX -= outputNamesWidth
	}
	unitX := inputX + 0.62*(outputX-inputX)
	title := inkLabel(p.left+margin, p.top+lineHeight/2, n.Title, scene.Start)
	title.Bold = true
	nodes := append(p.outputs(n.Outputs, outputX), title)
	var edges []edge
	used := make([]bool, len(p.Inputs))
	for index, u := range n.Units {
		at := p.at(unitX, slices.Index(p.order, index), len(p.order))
		nodes.add(node(at, u.Name, "unit "+u.Name, u.Bias)...)
		for i, w := range u.Outputs {
			edges = append(edges, edge{at, p.at(outputX, i, len(n.Outputs)), w, "unit " + u.Name + " → " + n.Outputs[i].Name, false})
		}
		for i, w := range u.Weights {
			edges = append(edges, edge{p.at(inputX, i, len(p.Inputs)), at, w, p.Inputs[i] + " → unit " + u.Name, p.connected(index, i) < len(p.Panels)})
			used[i] = used[i] || !math.IsNaN(w)
		}
	}
	for i, name := range p.Inputs {
		at, color := p.at(inputX, i, len(p.Inputs)), scene.Muted
		fill := scene.Paper
		if used[i] {
			color, fill = scene.Ink, scene.Ink
		}
		nodes.add(dot(at.X, at.Y, 3.5, scene.Style{Fill: fill, Stroke: color, Width: 1}, name),
			scene.Text{At: scene.Point{X: at.X - 10, Y: at.Y}, Text: scene.Shorten(name, names), Color: color, Anchor: scene.End})
	}
	edges = slices.DeleteFunc(edges, func(e edge) bool { return math.IsNaN(e.weight) })
	return slices.Concat(p.lines(edges), weightLabels(edges), nodes)
}

// outputs writes their names beside them, if there are several.
func (p panel) outputs(outputs []Output, x float64) (drawn marks) {
	for i, o := range outputs {
		at := p.at(x, i, len(outputs))
		drawn.add(node(at, "y", o.Name, o.Bias)...)
		if len(outputs) > 1 {
			drawn.add(inkLabel(at.X+unitRadius+6, at.Y, scene.Shorten(o.Name, outputNamesWidth+12), scene.Start))
		}
	}
	return drawn
}

func node(at scene.Point, text, tip string, bias float64) marks {
	if !math.IsNaN(bias) {
		tip += ", bias " + number.Short(bias)
	}
	return marks{dot(at.X, at.Y, unitRadius, scene.Style{Fill: scene.Paper, Stroke: scene.Ink, Width: 1.2}, tip), inkLabel(at.X, at.Y, text, scene.Middle)}
}

// DropIdleInputs removes the inputs that no panel connects.
func (f *Networks) DropIdleInputs() {
	var units []*Unit
	for _, n := range f.Panels {
		for i := range n.Units {
			units = append(units, &n.Units[i])
		}
	}
	kept := 0
	for input, name := range f.Inputs {
		if slices.ContainsFunc(units, func(u *Unit) bool { return !math.IsNaN(u.Weights[input]) }) {
			f.Inputs[kept] = name
			for _, u := range units {
				u.Weights[kept] = u.Weights[input]
			}
			kept++
		}
	}
	f.Inputs = f.Inputs[:kept]
	for _, u := range units {
		u.Weights = u.Weights[:kept]
	}
}

// connected counts the panels in which a unit has a connection from an input.
func (f Networks) connected(unit, input int) (count int) {
	for _, n := range f.Panels {
		if unit < len(n.Units) && !math.IsNaN(n.Units[unit].Weights[input]) {
			count++
		}
	}
	return count
}

// untangled lists the units in order of the middle of their inputs, which cuts crossings.
func (f Networks) untangled() (order []int) {
	var middles []float64
	for _, n := range f.Panels {
		for unit := len(order); unit < len(n.Units); unit++ {
			sum, count := 0, 0
			for input := range f.Inputs {
				sum, count = sum+input*f.connected(unit, input), count+f.connected(unit, input)
			}
			order, middles = append(order, unit), append(middles, float64(sum)/float64(count))
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(middles[a], middles[b]) })
	return order
}

func (p panel) lines(edges []edge) marks {
	var drawn marks
	for _, e := range edges {
		if e.unshared {
			drawn.add(scene.Line(e.from.X, e.from.Y, e.to.X, e.to.Y, unsharedStyle))
		}
	}
	for _, e := range edges {
		style := edgeStyle(e.weight, p.heaviest)
		if len(edges) > 4*mostWeightLabels {
			style.Width, style.Fade = style.Width/2, 0.5
		}
		drawn.add(scene.Path{Points: []scene.Point{e.from, e.to}, Style: style, Tip: e.name + ": " + number.Short(e.weight)})
	}
	return drawn
}

// weightLabels writes each weight at the place along its edge that is clearest of other edges and labels.
func weightLabels(edges []edge) marks {
	if len(edges) > mostWeightLabels {
		return nil
	}
	var drawn marks
	var placed []scene.Point
	for i, e := range edges {
		best, bestRoom := e.from, -1.0
		for _, t := range []float64{0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.78} {
			at, room := e.along(t), 16.0
			for _, other := range placed {
				room = min(room, max(math.Abs(at.X-other.X)/2, math.Abs(at.Y-other.Y))-6)
			}
			for j, other := range edges {
				if j != i && other.from.X == e.from.X {
					room = min(room, math.Abs(other.along(t).Y-at.Y))
				}
			}
			if room > bestRoom || bestRoom == -1 {
				best, bestRoom = at, room
			}
		}
		placed = append(placed, best)
		text := inkLabel(best.X, best.Y, number.Digits(e.weight, 2), scene.Middle)
		half := scene.TextWidth(text.Text)/2 + 2
		drawn.add(scene.Box(best.X-half, best.Y-7, 2*half, 14, scene.Style{Fill: scene.Paper}), text)
	}
	return drawn
}

func (e edge) along(t float64) scene.Point {
	return scene.Point{X: e.from.X + t*(e.to.X-e.from.X), Y: e.from.Y + t*(e.to.Y-e.from.Y)}
}
