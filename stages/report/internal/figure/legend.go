package figure

import "github.com/ngpipe/ngpipe/stages/report/internal/scene"

// key is an entry of a legend. One with a series, counted from 1, toggles it in the page.
type key struct {
	name   string
	series int
	swatch func(x, y float64) scene.Mark
}

const swatchWidth = 18

func lineKey(name string, style scene.Style) key {
	return key{name: name, swatch: func(x, y float64) scene.Mark { return scene.Line(x, y, x+swatchWidth, y, style) }}
}

func dotKey(name string, radius float64, style scene.Style) key {
	return key{name: name, swatch: func(x, y float64) scene.Mark { return dot(x+swatchWidth/2, y, radius, style, "") }}
}

func diamondKey(name string) key {
	return key{name: name, swatch: func(x, y float64) scene.Mark { return diamond(x+swatchWidth/2, y, scene.Ink, "") }}
}

// legend flows keys into lines from the top of a figure, and returns where the figure may go on.
func legend(keys []key, width float64) (drawn marks, bottom float64) {
	const gap, spacing, height = 6, 16, 22
	if len(keys) == 0 {
		return nil, margin
	}
	x, y := 0.0, float64(margin+height/2)
	for _, k := range keys {
		name := scene.Shorten(k.name, width-2*margin-swatchWidth-gap)
		length := swatchWidth + gap + scene.TextWidth(name)
		if x > 0 && x+length > width-2*margin {
			x, y = 0, y+height
		}
		left := margin + x
		entry := scene.Group{Series: k.series, Marks: marks{
			scene.Box(left-3, y-height/2, length+6, height, scene.Style{Fill: scene.Paper}),
			k.swatch(left, y),
			inkLabel(left+swatchWidth+gap, y, name, scene.Start),
		}}
		if k.series > 0 {
			entry.Class = "key"
		}
		drawn.add(entry)
		x += length + spacing
	}
	return drawn, y + height/2 + margin
}
