package model

import (
	"io"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/internal/wire"
)

const binaryFormat = "ngpipe model 1"

// WriteTo writes the binary form that the cache keeps.
func (m *Model) WriteTo(out io.Writer) (int64, error) {
	var w wire.Writer
	w.Text(binaryFormat)
	wire.PutList(&w, m.Encoding.Inputs, putField)
	wire.PutList(&w, m.Encoding.Targets, putField)
	w.Int(m.Encoding.Source.Unnamed)
	w.Texts(m.Encoding.Source.Missing)
	wire.PutList(&w, m.Network, putLayer)
	if err := wire.PutJSON(&w, m.Perceptron); err != nil {
		return 0, err
	}
	return w.WriteTo(out)
}

// Unmarshal reads what WriteTo wrote. The model's weights share raw's memory.
func Unmarshal(raw []byte) (*Model, error) {
	r, m := wire.NewReader(raw), &Model{}
	r.Expect(binaryFormat)
	m.Encoding = data.Encoding{Inputs: wire.List(r, takeField), Targets: wire.List(r, takeField)}
	m.Encoding.Source = data.Source{Unnamed: r.Int(), Missing: r.Texts()}
	m.Network = wire.List(r, takeLayer)
	m.Perceptron = wire.JSON[smlp.Perceptron](r)
	return m, r.Close()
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
