package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// An axis is an Axis that knows where it was declared.
type axis struct {
	Axis
	owner *plannedStage
	at    tree.Pos
	// declared is how many labels it had before any `where`.
	declared int
}

// A countedAxis has the labels 1 to count.
type countedAxis struct {
	name  string
	count int
}

func (c countedAxis) axis(owner *plannedStage, at tree.Pos) axis {
	labels := make([]Label, c.count)
	for i := range labels {
		labels[i] = NumberLabel(i + 1)
	}
	return axis{Axis{c.name, labels}, owner, at, c.count}
}

// A grid numbers the points of some axes from 0, with the last axis varying fastest.
type grid struct {
	axes    []axis // sorted as a Point's are
	strides []int
	size    int
}

// newGrid must be given axes with at most MaxNodes points in all.
func newGrid(axes []axis) grid {
	g := grid{axes: axes, strides: make([]int, len(axes)), size: 1}
	for i, a := range slices.Backward(axes) {
		g.strides[i], g.size = g.size, g.size*len(a.Labels)
	}
	return g
}

func indexOfAxis(axes []axis, name string) int {
	return slices.IndexFunc(axes, func(a axis) bool { return a.Name == name })
}

func axisNames(axes []axis) []string {
	names := make([]string, len(axes))
	for i, a := range axes {
		names[i] = a.Name
	}
	return names
}

func exportAxes(axes []axis) []Axis {
	exported := make([]Axis, len(axes))
	for i, a := range axes {
		exported[i] = a.Axis
	}
	return exported
}

// coordinate is the index of a point's label on one axis.
func (g grid) coordinate(point, axis int) int {
	return point / g.strides[axis] % len(g.axes[axis].Labels)
}

// position is a point's label on a counted axis, or 0 if the grid lacks that axis.
func (g grid) position(point int, name string) int {
	i := indexOfAxis(g.axes, name)
	if i < 0 {
		return 0
	}
	n, _ := g.axes[i].Labels[g.coordinate(point, i)].Number()
	return int(n)
}

func (g grid) point(point int) Point {
	p := make(Point, len(g.axes))
	for i, a := range g.axes {
		p[i] = Coordinate{a.Name, a.Labels[g.coordinate(point, i)]}
	}
	return p
}

// offsets gives, for each of some labels of one of the grid's axes, what it adds to a point's number.
func (g grid) offsets(name string, labels []Label) []int {
	i, offsets := indexOfAxis(g.axes, name), make([]int, len(labels))
	var index map[Label]int
	if own := g.axes[i].Labels; !slices.Equal(own, labels) {
		index = make(map[Label]int, len(own))
		for at, label := range own {
			index[label] = at
		}
	}
	for at, label := range labels {
		if offsets[at] = at * g.strides[i]; index != nil {
			offsets[at] = index[label] * g.strides[i]
		}
	}
	return offsets
}

// describeSize spells out the size of a grid, as in "3 optimizer × 10 replicate".
func describeSize(names []string, sizes []int) string {
	factors := make([]string, len(names))
	for i, name := range names {
		factors[i] = fmt.Sprint(sizes[i], " ", name)
	}
	return strings.Join(factors, " × ")
}
