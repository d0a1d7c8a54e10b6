package pipeline

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// ReplicateAxis is the axis that `replicates` declares.
const ReplicateAxis = "replicate"

// A Label is one value of an axis, as JSON: a number, a text, a truth value or a list.
type Label string

// NumberLabel is the label of a whole number.
func NumberLabel(n int) Label { return Label(strconv.Itoa(n)) }

// Number returns the label's value if it is a number.
func (l Label) Number() (float64, bool) {
	if l == "" || l[0] != '-' && (l[0] < '0' || l[0] > '9') {
		return 0, false
	}
	x, err := strconv.ParseFloat(string(l), 64)
	return x, err == nil
}

// String is the label as people write it: a text has no quotes.
func (l Label) String() string {
	text := string(l)
	if strings.HasPrefix(text, `"`) {
		json.Unmarshal([]byte(l), &text) // it is valid JSON
	}
	return text
}

// MarshalJSON gives the value itself.
func (l Label) MarshalJSON() ([]byte, error) { return []byte(l), nil }

// UnmarshalJSON takes any value, so a Label can be a recipe key that names a point of an axis.
func (l *Label) UnmarshalJSON(data []byte) error {
	*l = Label(data)
	return nil
}

// Compare orders numbers by value, and before all else.
func (l Label) Compare(other Label) int {
	a, isNumber := l.Number()
	b, otherIsNumber := other.Number()
	switch {
	case isNumber && otherIsNumber:
		return cmp.Or(cmp.Compare(a, b), cmp.Compare(l, other))
	case isNumber:
		return -1
	case otherIsNumber:
		return 1
	}
	return cmp.Compare(l, other)
}

// An Axis is a dimension of a sweep, with its labels in the recipe's order.
type Axis struct {
	Name   string
	Labels []Label
}

// compareAxes orders axes by name, with the replicate last.
func compareAxes(a, b string) int {
	switch {
	case a == b:
		return 0
	case a == ReplicateAxis:
		return 1
	case b == ReplicateAxis:
		return -1
	}
	return cmp.Compare(a, b)
}

// A Coordinate is a node's place on one axis.
type Coordinate struct {
	Axis  string
	Label Label
}

// A Point is a node's place on each of its axes, which are sorted by name with the replicate last.
type Point []Coordinate

// Label returns the point's label on an axis, and whether it has that axis.
func (p Point) Label(axis string) (Label, bool) {
	for _, c := range p {
		if c.Axis == axis {
			return c.Label, true
		}
	}
	return "", false
}

// Without returns the point without the given axes.
func (p Point) Without(axes ...string) Point {
	return slices.DeleteFunc(slices.Clone(p), func(c Coordinate) bool { return slices.Contains(axes, c.Axis) })
}

// String gives the point as in "optimizer=sngl replicate=1".
func (p Point) String() string {
	words := make([]string, len(p))
	for i, c := range p {
		words[i] = c.Axis + "=" + c.Label.String()
	}
	return strings.Join(words, " ")
}

// MarshalJSON gives an object with a key for each axis.
func (p Point) MarshalJSON() ([]byte, error) {
	data := []byte{'{'}
	for i, c := range p {
		if i > 0 {
			data = append(data, ',')
		}
		name, _ := json.Marshal(c.Axis) // a string always can be
		data = append(append(append(data, name...), ':'), c.Label...)
	}
	return append(data, '}'), nil
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (p *Point) UnmarshalJSON(data []byte) error {
	var labels map[string]Label
	err := json.Unmarshal(data, &labels)
	*p = nil
	for axis, label := range labels {
		*p = append(*p, Coordinate{axis, label})
	}
	slices.SortFunc(*p, func(a, b Coordinate) int { return compareAxes(a.Axis, b.Axis) })
	return err
}
