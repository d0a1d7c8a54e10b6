package model

import (
	"reflect"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/internal/wire"
)

// A model that the first release could hold is still stored as that did, so that its hash and what depends on it stay the same.
const version1Format = "ngpipe model 1"

// Version is that of the oldest format that holds the whole model.
func (m *Model) Version() int {
	if m.Network() == nil && !m.isStochastic() || m.Options != (Options{}) {
		return 2
	}
	e := m.Encoding
	kept := data.Encoding{Inputs: e.Inputs, Targets: e.Targets, Source: data.Source{Unnamed: e.Source.Unnamed, Missing: e.Source.Missing}}
	if !reflect.DeepEqual(kept, e) || !inVersion1(e.Inputs) || !inVersion1(e.Targets) {
		return 2
	}
	return 1
}

func inVersion1(fields data.Fields) bool {
	for _, f := range fields {
		known := f.Type == data.Number || f.Type == data.Binary || f.Type == data.OneHot
		f.Name, f.Type, f.Center, f.Spread, f.Fill, f.Categories, f.Shares = "", "", 0, 0, 0, nil, nil
		if !known || !reflect.ValueOf(f).IsZero() {
			return false
		}
	}
	return true
}

func (m *Model) putVersion1(w *wire.Writer) error {
	w.Text(version1Format)
	wire.PutList(w, m.Encoding.Inputs, putField)
	wire.PutList(w, m.Encoding.Targets, putField)
	w.Int(m.Encoding.Source.Unnamed)
	w.Texts(m.Encoding.Source.Missing)
	wire.PutList(w, m.Network(), putLayer)
	return wire.PutJSON(w, m.Perceptron())
}

func (m *Model) takeVersion1(r *wire.Reader) {
	m.Encoding = data.Encoding{Inputs: wire.List(r, takeField), Targets: wire.List(r, takeField)}
	m.Encoding.Source = data.Source{Unnamed: r.Int(), Missing: r.Texts()}
	m.Body = Network(wire.List(r, takeLayer))
	if p := wire.JSON[smlp.Perceptron](r); p != nil {
		m.Body = Stochastic{p}
	}
}

func putField(f data.Field, w *wire.Writer) {
	w.Text(f.Name)
	w.Text(string(f.Type))
	w.Float(f.Center)
	w.Float(f.Spread)
	w.Float(f.Fill)
	w.Texts(f.Categories)
	wire.PutArray(w, f.Shares)
}

func takeField(r *wire.Reader) data.Field {
	return data.Field{
		Name: r.Text(), Type: data.FieldType(r.Text()),
		Center: r.Float(), Spread: r.Float(), Fill: r.Float(),
		Categories: r.Texts(), Shares: wire.Array[float64](r),
	}
}

func putLayer(l Layer, w *wire.Writer) {
	w.Int(l.Inputs)
	w.Int(l.Units)
	w.Text(string(l.Activation))
	wire.PutArray(w, l.Weights)
	wire.PutArray(w, l.Bias)
}

func takeLayer(r *wire.Reader) Layer {
	return Layer{r.Int(), r.Int(), Activation(r.Text()), wire.Array[float64](r), wire.Array[float64](r)}
}
