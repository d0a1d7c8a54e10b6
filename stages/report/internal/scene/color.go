package scene

import (
	"fmt"
	"strings"
)

// Color is a role in the palette. Files take its light value; the page follows the reader's theme.
type Color uint8

// The roles. Series colours follow firstSeries.
const (
	None Color = iota
	Paper
	Ink
	Muted
	Rule
	Heat
	firstSeries
)

// SeriesColors is how many series can be told apart by colour.
const SeriesColors = 8

// The colours of signed weights, and of what is marked among them.
const (
	Positive  = firstSeries
	Negative  = firstSeries + 1
	Highlight = firstSeries + 4
)

// The series are Okabe and Ito's colour-blind safe set, with its yellow darkened to show on white.
var palette = [...]struct {
	name        string
	light, dark uint32
}{
	Paper:       {"paper", 0xffffff, 0x15181d},
	Ink:         {"ink", 0x1b1f27, 0xe8eaee},
	Muted:       {"muted", 0x5d6675, 0x9aa3b2},
	Rule:        {"rule", 0xe2e5ea, 0x2d323b},
	Heat:        {"heat", 0x08457e, 0x8fd0ff},
	firstSeries: {"c1", 0x0072b2, 0x4aa3e8},
	{"c2", 0xd55e00, 0xf47d3a},
	{"c3", 0x009e73, 0x2fc79b},
	{"c4", 0xcc79a7, 0xe59cc5},
	{"c5", 0xe69f00, 0xf0c242},
	{"c6", 0x56b4e9, 0x8ae6fa},
	{"c7", 0x30343c, 0xf0f1f4},
	{"c8", 0x857a00, 0x9c9430},
}

// Series is the colour of the series with this index, from 0. Those past the palette are grey.
func Series(index int) Color {
	if index >= SeriesColors {
		return Muted
	}
	return firstSeries + Color(index)
}

// Name is the colour's CSS variable, without its dashes.
func (c Color) Name() string { return palette[c].name }

func (c Color) rgb() (r, g, b int) {
	v := int(palette[c].light)
	return v >> 16, v >> 8 & 0xff, v & 0xff
}

// Variables declares the palette in CSS.
func Variables(dark bool) string {
	var css strings.Builder
	for _, c := range palette[Paper:] {
		value := c.light
		if dark {
			value = c.dark
		}
		fmt.Fprintf(&css, "--%s:#%06x;", c.name, value)
	}
	return css.String()
}
