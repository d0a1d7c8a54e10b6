package data

import (
	"cmp"
	"io"
	"reflect"

	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/internal/wire"
)

// The second format adds each set's last values and origin at the end. A dataset whose Source has more than the first
// held gets the third, which then adds that. That of a code gets the fourth, which adds its Coding too.
const (
	firstDatasetFormat = "ngpipe dataset 1"
	datasetFormat      = "ngpipe dataset 2"
	sourceFormat       = "ngpipe dataset 3"
	codingFormat       = "ngpipe dataset 4"
)

// WriteTo writes the dataset's binary form.
func (d *Dataset) WriteTo(out io.Writer) (int64, error) {
	var w wire.Writer
	format := sourceFormat
	if d.Coding != nil {
		format = codingFormat
	} else if reflect.DeepEqual(d.Source, Source{Unnamed: d.Source.Unnamed, Missing: d.Source.Missing}) {
		format = datasetFormat
	}
	w.Text(format)
	for _, rows := range []Rows{d.Train, d.Validation, d.Test} {
		wire.PutList(&w, rows.Inputs, putColumn)
		wire.PutList(&w, rows.Targets, putColumn)
		wire.PutArray(&w, rows.Weights)
	}
	w.Bool(d.Scale)
	w.Float(d.Noise.BitErrorRate)
	w.Text(d.Noise.Flip)
	w.Int(d.Source.Unnamed)
	w.Texts(d.Source.Missing)
	if err := wire.PutJSON(&w, d.Truth); err != nil {
		return 0, err
	}
	for _, rows := range []Rows{d.Train, d.Validation, d.Test} {
		wire.PutArray(&w, rows.Last)
		rows.Origin.put(&w)
	}
	if format >= sourceFormat {
		if err := wire.PutJSON(&w, &d.Source); err != nil {
			return 0, err
		}
	}
	if format >= codingFormat {
		if err := wire.PutJSON(&w, d.Coding); err != nil {
			return 0, err
		}
	}
	return w.WriteTo(out)
}

// Unmarshal reads what WriteTo wrote. The dataset's columns share raw's memory.
func Unmarshal(raw []byte) (*Dataset, error) {
	r, d := wire.NewReader(raw), &Dataset{}
	format := r.Text()
	if format != codingFormat && format != sourceFormat && format != datasetFormat && format != firstDatasetFormat {
		return nil, wire.ErrDamaged
	}
	for _, rows := range []*Rows{&d.Train, &d.Validation, &d.Test} {
		*rows = Rows{Inputs: wire.List(r, takeColumn), Targets: wire.List(r, takeColumn), Weights: wire.Array[float64](r)}
	}
	d.Scale = r.Bool()
	d.Noise = Noise{BitErrorRate: r.Float(), Flip: r.Text()}
	d.Source = Source{Unnamed: r.Int(), Missing: r.Texts()}
	d.Truth = wire.JSON[smlp.Perceptron](r)
	for _, rows := range []*Rows{&d.Train, &d.Validation, &d.Test} {
		if format != firstDatasetFormat {
			rows.Last, rows.Origin = wire.Array[float64](r), takeOrigin(r)
		}
	}
	if format >= sourceFormat {
		d.Source = *cmp.Or(wire.JSON[Source](r), &d.Source)
	}
	if format >= codingFormat {
		d.Coding = wire.JSON[Coding](r)
	}
	return d, r.Close()
}

func putColumn(c Column, w *wire.Writer) {
	w.Text(c.Name)
	w.Bool(c.Categorical)
	wire.PutArray(w, c.Numbers)
	wire.PutArray(w, c.Codes)
	w.Texts(c.Labels)
}

func takeColumn(r *wire.Reader) Column {
	return Column{r.Text(), r.Bool(), wire.Array[float64](r), wire.Array[int32](r), r.Texts()}
}
