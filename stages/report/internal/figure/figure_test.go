package figure

import (
	"bytes"
	"encoding/xml"
	"image/png"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
	"github.com/ngpipe/ngpipe/stages/report/internal/thin"
)

// everyFigure draws the same finite values, and one that may not be, in each way.
func everyFigure(name string, scaling Scaling, values []float64, odd float64) []Figure {
	axis := Axis{Label: name, Scaling: scaling}
	runs := stats.NewSample(append(slices.Clone(values), odd))
	names := slices.Repeat([]string{name}, len(values))
	band := thin.Band{Curve: thin.Curve{X: values, Y: values}, Low: values, High: values}
	return []Figure{
		XY{X: axis, Y: axis, Series: []Series{{Name: name, Color: scene.Series(0), Band: band}}, Rules: []Rule{{name, values[0]}}},
		Rows{Axis: axis, Estimate: name, Rows: []Row{{Label: name, Color: scene.Ink, Value: runs.Median(), Interval: runs.Range(), Runs: runs}}},
		Rows{Axis: axis, Rows: []Row{{Label: name, Color: scene.Ink, Value: odd, Interval: stats.Unknown()}}},
		Heat{XLabel: name, Columns: names, Rows: []string{name, name}, Values: [][]float64{values, slices.Repeat([]float64{odd}, len(values))}, Value: axis},
		Networks{Inputs: names, Panels: []Network{{Title: name, Units: []Unit{{Name: "1", Weights: values, Outputs: []float64{values[0], values[0]}}}, Outputs: []Output{{Name: name}, {}}}}},
	}
}

func TestAnyValuesAndNamesGiveSoundSVG(t *testing.T) {
	value := rapid.OneOf(rapid.Float64(), rapid.Float64Range(0, 100), rapid.SampledFrom([]float64{0, 1, 5e-324, math.MaxFloat64}))
	rapid.Check(t, func(t *rapid.T) {
		figures := everyFigure(
			rapid.OneOf(rapid.Just(`</text><script>"&`), rapid.StringN(0, 90, -1)).Draw(t, "name"),
			Scaling(rapid.IntRange(0, 2).Draw(t, "scaling")),
			rapid.SliceOfN(value, 1, 6).Draw(t, "values"),
			rapid.SampledFrom([]float64{0, math.NaN(), math.Inf(1), math.Inf(-1)}).Draw(t, "odd"))
		for _, f := range figures {
			svg := f.Draw(rapid.SampledFrom([]float64{Wide, Narrow}).Draw(t, "width")).Inline()
			if bytes.Contains(svg, []byte("NaN")) || bytes.Contains(svg, []byte("Inf")) || bytes.Contains(svg, []byte("<script")) {
				t.Fatalf("%T: %s", f, svg)
			}
			if err := xml.Unmarshal(svg, new(struct{})); err != nil {
				t.Fatalf("%T: %v", f, err)
			}
		}
	})
}

func TestALogAxisSetsZeroBelowEveryPositiveValue(t *testing.T) {
	s := Axis{}.fit(0.04, []float64{0, 1e-6, 10})
	if ticks := s.ticks(6); !s.Log || s.share(0) != 0 || s.share(1e-6) < 0.05 || ticks[0].text != "0" {
		t.Errorf("%+v with ticks %v", s, ticks)
	}
}

func TestPrintedFormats(t *testing.T) {
	drawn := everyFigure("λ 漢 🙂", Auto, []float64{1, 2, 3}, 0)[0].Draw(Narrow)
	pdf, err := drawn.PDF()
	if again, _ := drawn.PDF(); err != nil || !bytes.HasPrefix(pdf, []byte("%PDF-")) || !bytes.Equal(pdf, again) {
		t.Errorf("the PDF is wrong or differs between calls (%v)", err)
	}
	file, err := drawn.PNG()
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	blue := 0
	for x := range picture.Bounds().Dx() {
		if r, _, b, _ := picture.At(x, picture.Bounds().Dy()/2).RGBA(); b > r+0x8000 {
			blue++
		}
	}
	if blue == 0 {
		t.Error("the series does not cross the middle of the PNG")
	}
}

func TestDropIdleInputsKeepsWhatAnyPanelUses(t *testing.T) {
	absent := math.NaN()
	f := Networks{Inputs: []string{"a", "b", "c"}, Panels: []Network{
		{Units: []Unit{{Weights: []float64{absent, absent, 3}}}},
		{Units: []Unit{{Weights: []float64{absent, 2, absent}}}},
	}}
	f.DropIdleInputs()
	if !slices.Equal(f.Inputs, []string{"b", "c"}) || f.Panels[0].Units[0].Weights[1] != 3 || f.Panels[1].Units[0].Weights[0] != 2 {
		t.Errorf("%+v", f)
	}
}
