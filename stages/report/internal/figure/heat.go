package figure

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
)

// Heat is a grid of cells in one hue, deeper for larger values.
type Heat struct {
	XLabel, YLabel string
	Columns, Rows  []string
	// Values is indexed by row, then column. NaN leaves a cell empty, and an infinity unshaded.
	Values [][]float64
	Value  Axis
}

type heatLayout struct {
	Heat
	shade                 Scale
	left, top             float64
	cellWidth, cellHeight float64
}

// Draw implements Figure.
func (f Heat) Draw(width float64) scene.Scene {
	l := heatLayout{Heat: f, shade: f.Value.fit(0, f.Values...), top: margin + lineHeight + 4}
	l.left = margin + min(scene.Widest(f.Rows), 0.3*width) + 8
	l.cellWidth = min((width-margin-l.left)/float64(len(f.Columns)), max(110, scene.Widest(f.Columns)+10))
	l.cellHeight = min(40, max(l.cellWidth, 14), 640/float64(len(f.Rows)))
	right, bottom := l.left+l.cellWidth*float64(len(f.Columns)), l.top+l.cellHeight*float64(len(f.Rows))

	drawn := marks{label(margin, margin+lineHeight/2, scene.Shorten(f.YLabel, width-2*margin), scene.Start)}
	for row, name := range f.Rows {
		if row%int(math.Ceil(13/l.cellHeight)) == 0 {
			drawn.add(inkLabel(l.left-8, l.top+l.cellHeight*(float64(row)+0.5), scene.Shorten(name, l.left-8-margin), scene.End))
		}
		for column := range f.Columns {
			drawn.add(l.cell(row, column)...)
		}
	}
	stride := int(math.Ceil(min(scene.Widest(f.Columns)+2, 44) / l.cellWidth))
	for column := 0; column < len(f.Columns); column += stride {
		name := scene.Shorten(f.Columns[column], l.cellWidth*float64(stride)-2)
		drawn.add(inkLabel(l.left+l.cellWidth*(float64(column)+0.5), bottom+12, name, scene.Middle))
	}
	drawn.add(label((l.left+right)/2, bottom+32, scene.Shorten(f.XLabel, min(l.left+right, 2*width-l.left-right)), scene.Middle))
	drawn.add(l.key(bottom+56, width)...)
	return scene.Scene{Width: width, Height: bottom + 66 + margin, Marks: drawn}
}

func heatStyle(share float64) scene.Style {
	return scene.Style{Fill: scene.Heat, Fade: 0.95 * (1 - share)}
}

func (l heatLayout) cell(row, column int) marks {
	v := l.Values[row][column]
	if math.IsNaN(v) {
		return nil
	}
	x, y := l.left+l.cellWidth*float64(column), l.top+l.cellHeight*float64(row)
	gap := min(2, l.cellWidth/12)
	box := scene.Box(x+gap/2, y+gap/2, l.cellWidth-gap, l.cellHeight-gap, heatStyle(l.shade.share(v)))
	text := inkLabel(x+l.cellWidth/2, y+l.cellHeight/2, l.Value.format(v), scene.Middle)
	switch {
	case math.IsInf(v, 0):
		box.Style, text.Color = scene.Style{Fill: scene.Paper, Stroke: scene.Rule, Width: 1}, scene.Muted
	case v == 0 && l.shade.share(v) == 0:
		text.Color = scene.Muted
	case l.shade.share(v) > 0.58:
		text.Color = scene.Paper
	}
	box.Tip = l.YLabel + " " + l.Rows[row] + ", " + l.XLabel + " " + l.Columns[column] + ": " + text.Text
	if l.cellHeight < 13 || scene.TextWidth(text.Text) > l.cellWidth-gap-1 {
		return marks{box}
	}
	return marks{box, text}
}

// key shows the shades between the lowest and the highest value.
func (l heatLayout) key(y, width float64) marks {
	const steps, stepWidth = 8, 11
	low, high, _ := extent(append(slices.Clip(l.Values), l.Value.Include))
	name := l.Value.Label
	if l.shade.Log {
		name += ", log scale"
	}
	first, last := l.Value.format(low), l.Value.format(high)
	name = scene.Shorten(name, width-scene.TextWidth(first+last)-steps*stepWidth-40)
	x := margin + scene.TextWidth(name) + 14
	drawn := marks{label(margin, y, name, scene.Start), label(x, y, first, scene.Start)}
	x += scene.TextWidth(first) + 6
	for step := range steps {
		drawn.add(scene.Box(x, y-5, stepWidth, 10, heatStyle(float64(step)/(steps-1))))
		x += stepWidth
	}
	return append(drawn, label(x+6, y, last, scene.Start))
}
