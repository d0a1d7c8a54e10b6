package figure

import (
	"math"

	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

// Rows compares named things on one axis: a row each, with an estimate, its interval and the runs behind it.
type Rows struct {
	Axis  Axis
	Rows  []Row
	Rules []Rule
	// Estimate names what the large dot is. Without it, rows are bars from zero.
	Estimate string
}

// Row is one line of a Rows chart. Infinite values are counted in a column past the axis.
type Row struct {
	Label      string
	Color      scene.Color
	Value      float64
	Interval   stats.Interval
	Runs       stats.Sample
	References []Reference
}

const (
	missedWidth = 56
	// mostRunDots bounds a row's dots. More runs are shown as evenly spaced quantiles, with both extremes.
	mostRunDots = 100
)

var (
	runStyle      = scene.Style{Fill: scene.Muted, Fade: 0.45}
	intervalStyle = scene.Style{Stroke: scene.Ink, Width: 2.5}
)

// rowsLayout is a Rows at one width.
type rowsLayout struct {
	Rows
	x Scale
	// missed is the centre of the column of misses, and right the edge that values are written against.
	missed, right float64
	// stacked puts each label above its row, for want of room beside it.
	stacked bool
	labels  []string // shortened
}

// Draw implements Figure.
func (f Rows) Draw(width float64) scene.Scene {
	l := f.layout(width)
	drawn, top := legend(f.keys(), width)
	pitch := 32.0
	if f.Estimate == "" {
		pitch = 22
	}
	if l.stacked {
		pitch += 2 * l.lift()
	}
	top += lineHeight * float64(len(f.Rules))
	bottom := top + pitch*float64(len(f.Rows))
	drawn.add(l.x.horizontal(fewestTicks, top, bottom, width)...)
	drawn.add(label((l.x.From+l.x.To)/2, bottom+32, scene.Shorten(f.Axis.Label, l.x.To-l.x.From), scene.Middle))
	if l.missed > 0 {
		drawn.add(scene.Box(l.missed-20, top, 40, bottom-top, scene.Style{Fill: scene.Rule, Fade: 0.5}),
			label(l.missed, bottom+12, f.Axis.format(math.Inf(1)), scene.Middle))
	}
	for i, r := range f.Rules {
		x, y, anchor, gap := l.x.at(r.Value), top-lineHeight*float64(i+1), scene.Start, 5.0
		if x > width/2 {
			anchor, gap = scene.End, -5
		}
		drawn.add(scene.Line(x, y+2, x, bottom, ruleStyle), haloLabel(x+gap, y+8, scene.Shorten(r.Label, max(x, width-x)-12), anchor))
	}
	for i, row := range f.Rows {
		drawn.add(l.row(row, l.labels[i], top+pitch*(float64(i)+0.5))...)
	}
	return scene.Scene{Width: width, Height: bottom + 40 + margin, Marks: drawn}
}

// lift is how far a stacked label and its row each move apart. The dots of runs stand higher than a bar.
func (l rowsLayout) lift() float64 {
	if l.Estimate == "" {
		return 7
	}
	return 9.5
}

func (f Rows) layout(width float64) rowsLayout {
	var values [][]float64
	var labels, texts []string
	misses := false
	for _, row := range f.Rows {
		values = append(values, row.Runs, []float64{row.Value, row.Interval.Low, row.Interval.High})
		for _, r := range row.References {
			values = append(values, []float64{r.X})
		}
		labels, texts = append(labels, row.Label), append(texts, f.Axis.format(row.Value))
		misses = misses || len(row.Runs.Finite()) < len(row.Runs)
	}
	for _, r := range f.Rules {
		values = append(values, []float64{r.Value})
	}
	if f.Estimate == "" {
		f.Axis.Scaling, values = Linear, append(values, []float64{0})
	}
	l := rowsLayout{Rows: f, x: f.Axis.fit(0.04, values...), right: width - margin, stacked: width < 500}
	l.x.From, l.x.To = 2*margin, width-2*margin
	if !l.stacked {
		l.x.From, l.x.To = margin+min(scene.Widest(labels), 0.35*width)+18, l.right-scene.Widest(texts)-22
	}
	if misses {
		l.missed, l.x.To = l.x.To-20, l.x.To-missedWidth-8
	}
	room := l.x.From - 18 - margin
	if l.stacked {
		l.right, room = l.x.To, l.x.To-scene.Widest(texts)-20
	}
	l.labels = scene.ShortenAll(labels, room)
	return l
}

func (f Rows) keys() []key {
	var keys, references []key
	runs, intervals := false, false
	for _, row := range f.Rows {
		runs, intervals = runs || len(row.Runs) > 1, intervals || row.Interval.Known()
		references = withReferenceKeys(references, row.References)
	}
	if f.Estimate != "" && (runs || intervals) {
		keys = append(keys, dotKey(f.Estimate, 5, scene.Style{Fill: scene.Ink}))
	}
	if intervals {
		keys = append(keys, lineKey("95% interval", intervalStyle))
	}
	if runs {
		keys = append(keys, dotKey("one run", 2.5, runStyle))
	}
	return append(keys, references...)
}

func (l rowsLayout) row(row Row, label string, y float64) marks {
	text := l.Axis.format(row.Value)
	name, value := inkLabel(margin, y, label, scene.Start), inkLabel(l.right, y, text, scene.End)
	if l.stacked {
		name.At.Y, value.At.Y, y = y-l.lift()-2, y-l.lift()-2, y+l.lift()+1
		name.Halo, value.Halo = true, true
	}
	value.Bold = true
	drawn := marks{name, value}
	tip := row.Label + ": " + text
	if row.Interval.Known() {
		tip += " (" + l.Axis.format(row.Interval.Low) + " to " + l.Axis.format(row.Interval.High) + ")"
	}
	if l.Estimate == "" && stats.Finite(row.Value) {
		bar := scene.Box(l.x.at(0), y-6, l.x.at(row.Value)-l.x.at(0), 12, scene.Style{Fill: row.Color})
		bar.Tip = tip
		return append(drawn, bar)
	}
	drawn.add(scene.Line(l.x.From, y, l.x.To, y, gridStyle))
	for _, r := range row.References {
		mark := diamond(l.x.at(r.X), y, scene.Ink, r.Label+": "+l.Axis.format(r.X))
		mark.Radius, mark.Width = 9.5, 1.3 // large enough to show around the estimate
		drawn.add(mark)
	}
	drawn.add(l.runs(row, y)...)
	if stats.Finite(row.Interval.Low) || stats.Finite(row.Interval.High) {
		style := intervalStyle
		style.Stroke = row.Color
		drawn.add(scene.Line(l.x.at(row.Interval.Low), y, l.x.at(row.Interval.High), y, style))
	}
	if stats.Finite(row.Value) {
		drawn.add(dot(l.x.at(row.Value), y, 5.5, scene.Style{Fill: row.Color, Stroke: scene.Paper, Width: 1.2}, tip))
	}
	return drawn
}

func (l rowsLayout) runs(row Row, y float64) marks {
	var drawn marks
	finite := row.Runs.Finite()
	reached := len(finite)
	if missed := len(row.Runs) - reached; missed > 0 {
		drawn.add(inkLabel(l.missed, y, number.Short(float64(missed)), scene.Middle))
	}
	if len(row.Runs) < 2 {
		return drawn
	}
	style := runStyle
	style.Fill = row.Color
	shown := min(reached, mostRunDots)
	for i := range shown {
		v := finite[i*(reached-1)/max(shown-1, 1)]
		// Neighbours in order take turns above and below the line, so that equal values stay countable.
		offset := [...]float64{-5, 5, -8, 8}[i%4]
		drawn.add(dot(l.x.at(v), y+offset, 2.5, style, row.Label+", one run: "+l.Axis.format(v)))
	}
	return drawn
}
