package figure

import (
	"math"
	"slices"
	"strconv"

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

const (
	leastCellHeight = 13  // which holds a line of text
	labelShare      = 0.3 // of the width, that the rows' labels may take
	// mostLabelLines is how many lines the columns' labels may take turns on.
	mostLabelLines = 3
)

// Draw implements Figure.
func (f Heat) Draw(width float64) scene.Scene {
	l := heatLayout{Heat: f, shade: f.Value.fit(0, f.Values...), top: margin + lineHeight + 4}
	rows, columns := f.Rows, f.Columns
	l.fitColumns(rows, width)
	if slices.Equal(rows, columns) && scene.Widest(columns)+2 > l.cellWidth { // the rows then name the columns' numbers
		rows, columns = make([]string, len(rows)), make([]string, len(rows))
		for i, name := range scene.ShortenAll(f.Rows, labelShare*width-scene.TextWidth("  00")) {
			rows[i], columns[i] = name+"  "+strconv.Itoa(i+1), strconv.Itoa(i+1)
		}
		l.fitColumns(rows, width)
	}
	l.cellHeight = max(leastCellHeight, min(40, l.cellWidth, 640/float64(len(rows))))
	right, bottom := l.left+l.cellWidth*float64(len(columns)), l.top+l.cellHeight*float64(len(rows))

	drawn := marks{label(margin, margin+lineHeight/2, scene.Shorten(f.YLabel, width-2*margin), scene.Start)}
	for row, name := range scene.ShortenAll(rows, l.left-8-margin) {
		drawn.add(inkLabel(l.left-8, l.top+l.cellHeight*(float64(row)+0.5), name, scene.End))
		for column := range columns {
			drawn.add(l.cell(row, column)...)
		}
	}
	lines := int(math.Ceil((scene.Widest(columns) + 3) / l.cellWidth))
	lines = min(lines, max(mostLabelLines, int(math.Ceil(17/l.cellWidth)))) // two digits always fit
	for column, name := range scene.ShortenAll(columns, l.cellWidth*float64(lines)-3) {
		half := scene.TextWidth(name) / 2
		x := min(l.left+l.cellWidth*(float64(column)+0.5), width-half)
		drawn.add(inkLabel(x, bottom+12+leastCellHeight*float64(column%lines), name, scene.Middle))
	}
	bottom += leastCellHeight * float64(lines-1)
	drawn.add(label((l.left+right)/2, bottom+32, scene.Shorten(f.XLabel, min(l.left+right, 2*width-l.left-right)), scene.Middle))
	drawn.add(l.key(bottom+56, width)...)
	return scene.Scene{Width: width, Height: bottom + 66 + margin, Marks: drawn}
}

// fitColumns shares out the width that the rows' labels leave.
func (l *heatLayout) fitColumns(rows []string, width float64) {
	l.left = margin + min(scene.Widest(rows), labelShare*width) + 8
	l.cellWidth = min((width-margin-l.left)/float64(len(l.Columns)), max(110, scene.Widest(l.Columns)+10))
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
	if scene.TextWidth(text.Text) > l.cellWidth-gap-1 {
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
