package pipeline

// A StageOutline says where a stage or a loop stands in its plan.
type StageOutline struct {
	Name string
	// Kind is nil for a loop, and Next is "" for a stage.
	Kind *Kind
	Next string
	// Within is the loop that holds the stage, or "".
	Within string
	// Nodes counts those of one round inside a loop.
	Nodes  int
	Axes   []Axis
	Inputs []InputOutline
}

// An InputOutline is an edge between stages.
type InputOutline struct{ Name, From string }

// Outline lists the stages and loops, each after those that it reads.
func (p *Plan) Outline() []StageOutline {
	outlines := make([]StageOutline, len(p.stages))
	for i, s := range p.stages {
		o := StageOutline{Name: s.name, Kind: s.kind, Nodes: s.size, Axes: exportAxes(s.axes)}
		if s.loop != nil {
			o.Next = s.loop.Next
		} else if s.within != nil {
			o.Within = s.within.name
		}
		for _, l := range s.links {
			o.Inputs = append(o.Inputs, InputOutline{l.name, l.from.name})
		}
		outlines[i] = o
	}
	return outlines
}

// DescribeAxes spells out the size of a grid, as in "3 optimizer × 10 replicate".
func DescribeAxes(axes []Axis) string {
	names, sizes := make([]string, len(axes)), make([]int, len(axes))
	for i, a := range axes {
		names[i], sizes[i] = a.Name, len(a.Labels)
	}
	return describeSize(names, sizes)
}
