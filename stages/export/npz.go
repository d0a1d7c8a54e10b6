package export

import (
	"fmt"
	"io"

	"codeberg.org/sbinet/npyio/npz"
	"gonum.org/v1/gonum/mat"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

// NPZ writes a model's arrays as numpy.load reads them, without pickles.
func NPZ(out io.Writer, m *model.Model) (err error) {
	archive := npz.NewWriter(out)
	put := func(name string, array any) {
		if err == nil {
			err = archive.Write(name+".npy", array)
		}
	}
	put("version", int64(version))
	put("stochastic", m.Perceptron != nil)
	var activations []string
	for i, l := range layers(m) {
		put(fmt.Sprint("weights_", i+1), mat.NewDense(l.Units, l.Inputs, l.Weights))
		put(fmt.Sprint("bias_", i+1), bias(l))
		activations = append(activations, string(l.Activation))
	}
	put("activations", activations)
	in, target := describe(m.Encoding.Inputs), describe(m.Encoding.Targets)
	put("input_columns", in.columns)
	put("input_categories", in.categories)
	put("input_is_number", in.isNumber)
	put("input_fill", in.fill)
	put("input_center", in.center)
	put("input_factor", in.factor)
	put("output_columns", target.columns)
	put("output_categories", target.categories)
	put("output_center", target.center)
	put("output_spread", target.spread)
	if err != nil {
		return err
	}
	return archive.Close()
}

// features has an entry for each feature in each of its lists.
type features struct {
	columns, categories          []string
	isNumber                     []bool
	fill, center, spread, factor []float64
}

func describe(fields data.Fields) (all features) {
	add := func(f data.Field, category string) {
		all.columns, all.categories = append(all.columns, f.Name), append(all.categories, category)
		all.isNumber, all.fill = append(all.isNumber, f.Type == data.Number), append(all.fill, f.Fill)
		all.center, all.spread, all.factor = append(all.center, f.Center), append(all.spread, f.Spread), append(all.factor, f.Factor())
	}
	for _, f := range fields {
		if f.Type == data.Number {
			add(f, "")
			continue
		}
		for i := len(f.Categories) - f.Width(); i < len(f.Categories); i++ {
			add(data.Field{Name: f.Name, Fill: f.Shares[i], Spread: 1}, f.Categories[i])
		}
	}
	return all
}
