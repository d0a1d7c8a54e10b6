package page

import (
	"math"
	"strconv"

	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
)

// plot is what the page's script knows of an XY figure.
type plot struct {
	Wide   figure.Frame `json:"wide"`
	Narrow figure.Frame `json:"narrow"`
	X      plotAxis     `json:"x"`
	Y      plotAxis     `json:"y"`
	Series []plotSeries `json:"series"`
}

type plotAxis struct {
	Label string `json:"label"`
	Unit  string `json:"unit"`
	Whole bool   `json:"whole,omitempty"`
}

type plotSeries struct {
	Name  string   `json:"name"`
	Color string   `json:"color"`
	Cloud bool     `json:"cloud"`
	X     rounded  `json:"x"`
	Y     rounded  `json:"y"`
	Low   rounded  `json:"low,omitempty"`
	High  rounded  `json:"high,omitempty"`
	Notes []string `json:"notes,omitempty"`
	// Pooled says that a range spans all that lies between the point and the one before it.
	Pooled bool `json:"pooled,omitempty"`
}

func newPlot(f figure.XY) *plot {
	p := &plot{
		Wide: f.Frame(figure.Wide), Narrow: f.Frame(figure.Narrow),
		X: plotAxis{f.X.Label, f.X.Unit(), f.X.Whole}, Y: plotAxis{f.Y.Label, f.Y.Unit(), f.Y.Whole},
		Series: []plotSeries{},
	}
	for _, s := range f.Series {
		cloud := s.Shape == figure.Scatter || s.Shape == figure.Rings
		p.Series = append(p.Series, plotSeries{s.Name, s.Color.Name(), cloud, s.X, s.Y, s.Low, s.High, s.Notes, s.Pooled})
	}
	return p
}

// rounded is written with whole numbers exact and others to six digits, a third of their full length.
type rounded []float64

func (r rounded) MarshalJSON() ([]byte, error) {
	text := []byte{'['}
	for i, v := range r {
		if i > 0 {
			text = append(text, ',')
		}
		digits := 6
		if v == math.Trunc(v) {
			digits = -1
		}
		text = strconv.AppendFloat(text, v, 'g', digits, 64)
	}
	return append(text, ']'), nil
}
