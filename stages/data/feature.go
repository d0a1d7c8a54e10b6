package data

import (
	"cmp"
	"fmt"
	"math"
)

// A Form is a way of computing one feature. Encoders and exports know only these, so a type of field that is
// made of them reaches them all.
type Form string

// The forms. Below, z is (x - Center)·Factor of the feature's field, with Fill for a missing x.
// An x that the field does not trust counts as missing.
const (
	Standard  Form = "standard"  // z
	Squashed  Form = "squashed"  // s = z / √(1 + (z/SquashBound)²), which no cell can take past ±SquashBound
	Ramp      Form = "ramp"      // (u - Offset)·Gain, where u goes from 0 to 1 as s goes From one value To another
	Flag      Form = "missing"   // 1 if x is missing, and else 0
	Indicator Form = "indicator" // 1 for the category at Place, 0 for another, and that one's share for an unseen one
	Tabled    Form = "table"     // the category's entry of Values, whose last is for an unseen one
)

const (
	// SquashBound leaves the bulk of a column nearly as it is.
	SquashBound = 4
	// FarthestZ is where z is cut off before it is squashed, so that its square fits a float32.
	FarthestZ = 1e9
)

// A Feature is one of a model's inputs or outputs.
type Feature struct {
	Name   string // "column", "column=category", or the column and the form
	Column string
	Form   Form

	From, To, Offset, Gain float64
	Place                  int
	Values                 []float64
}

// Features lists the field's features in their order.
func (f Field) Features() (features []Feature) {
	add := func(suffix string, feature Feature) {
		feature.Name, feature.Column = f.Name+suffix, f.Name
		features = append(features, feature)
	}
	flag := func() {
		if f.Flagged {
			add("=(missing)", Feature{Form: Flag})
		}
	}
	switch f.Type {
	case Number:
		add("", Feature{Form: Standard})
		flag()
	case RobustNumber:
		add("", Feature{Form: Squashed})
		flag()
		// Knots are near quantiles, so the offsets centre the ramps, and the gain gives them a variance of 2/3 together.
		ramps := float64(len(f.Knots) - 1)
		for i := 1; i < len(f.Knots); i++ {
			add(fmt.Sprintf(" (ramp %d)", i), Feature{Form: Ramp, From: f.Knots[i-1], To: f.Knots[i], Offset: 1 - (float64(i)-0.5)/ramps, Gain: 2 / math.Sqrt(ramps)})
		}
	case Binary, OneHot:
		for place := len(f.Categories) - f.Width(); place < len(f.Categories); place++ {
			add("="+cmp.Or(f.Categories[place], "(missing)"), Feature{Form: Indicator, Place: place})
		}
	case LookUp:
		for i, values := range f.Table {
			add(fmt.Sprintf(" (look-up %d)", i+1), Feature{Form: Tabled, Values: values})
		}
	}
	return features
}

// Features lists the features in their order.
func (fields Fields) Features() (features []Feature) {
	for _, f := range fields {
		features = append(features, f.Features()...)
	}
	return features
}
