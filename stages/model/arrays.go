package model

import (
	"encoding/json"
	"fmt"

	"github.com/ngpipe/ngpipe/stages/data"
)

// PutArray is given a named number, text or truth, a slice of those, or a kernel.Matrix[float64].
type PutArray func(name string, array any)

// Arrays lists all that is needed to predict with the model in NumPy.
func (m *Model) Arrays(put PutArray) {
	put("stochastic", m.isStochastic())
	m.Body.arrays(m.Encoding, put)
	in, out := describe(m.Encoding.Inputs), describe(m.Encoding.Targets)
	put("input_columns", in.columns)
	put("input_categories", in.categories)
	put("input_is_number", in.isNumber)
	put("input_fill", each(in.fields, func(f data.Field) float64 { return f.Fill }))
	put("input_center", each(in.fields, center))
	put("input_factor", each(in.fields, data.Field.Factor))
	put("output_columns", out.columns)
	put("output_categories", out.categories)
	put("output_center", each(out.fields, center))
	put("output_spread", each(out.fields, func(f data.Field) float64 { return f.Spread }))
	if m.Version() == 1 {
		return
	}
	put("sort", m.Body.key())
	put("threshold", m.Threshold)
	put("output_least", each(out.fields, least))
	put("output_log", each(out.fields, takesLog))
	put("input_low", each(in.fields, lowBound))
	put("input_high", each(in.fields, highBound))
	preparation, _ := json.Marshal(m.Encoding.Source.Preparation) // its numbers are finite
	put("preparation", string(preparation))
	put("input_forms", in.forms)
	put("input_from", each(in.features, func(f data.Feature) float64 { return f.From }))
	put("input_to", each(in.features, func(f data.Feature) float64 { return f.To }))
	put("input_offset", each(in.features, func(f data.Feature) float64 { return f.Offset }))
	put("input_gain", each(in.features, func(f data.Feature) float64 { return f.Gain }))
	for i, feature := range in.features {
		if feature.Form == data.Tabled {
			put(fmt.Sprint("table_labels_", i), in.fields[i].Categories)
			put(fmt.Sprint("table_values_", i), feature.Values)
		}
	}
}

// description has an entry for each feature in each of its lists.
type description struct {
	features                   []data.Feature
	fields                     data.Fields
	columns, categories, forms []string
	isNumber                   []bool
}

func describe(fields data.Fields) (d description) {
	for _, f := range fields {
		for _, feature := range f.Features() {
			scaling, category := f, ""
			if feature.Form == data.Indicator {
				scaling, category = data.Field{Fill: f.Shares[feature.Place], Spread: 1}, f.Categories[feature.Place]
			}
			d.features, d.fields = append(d.features, feature), append(d.fields, scaling)
			d.columns, d.categories = append(d.columns, f.Name), append(d.categories, category)
			d.forms, d.isNumber = append(d.forms, string(feature.Form)), append(d.isNumber, f.IsNumber())
		}
	}
	return d
}
