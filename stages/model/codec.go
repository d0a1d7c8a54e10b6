package model

import (
	"bytes"
	"errors"
	"io"

	"github.com/ngpipe/ngpipe/stages/internal/wire"
)

const binaryFormat = "ngpipe model 2"

func takeBody[T Body](r *wire.Reader) Body {
	var body T
	wire.TakeTagged(r, &body)
	return body
}

// WriteTo writes the binary form that the cache keeps.
func (m *Model) WriteTo(out io.Writer) (int64, error) {
	var w wire.Writer
	put := m.put
	if m.Version() == 1 {
		put = m.putVersion1
	}
	if err := put(&w); err != nil {
		return 0, err
	}
	return w.WriteTo(out)
}

func (m *Model) put(w *wire.Writer) error {
	w.Text(binaryFormat)
	w.Text(m.Body.key())
	return errors.Join(wire.PutTagged(w, m.Body), wire.PutTagged(w, m.Encoding), wire.PutTagged(w, m.Options))
}

// Unmarshal reads what WriteTo wrote. The model's weights share raw's memory.
func Unmarshal(raw []byte) (*Model, error) {
	r, m := wire.NewReader(raw), &Model{}
	switch r.Text() {
	case version1Format:
		m.takeVersion1(r)
	case binaryFormat:
		take, known := sorts[r.Text()]
		if !known {
			return nil, wire.ErrDamaged
		}
		m.Body = take(r)
		wire.TakeTagged(r, &m.Encoding)
		wire.TakeTagged(r, &m.Options)
	default:
		return nil, wire.ErrDamaged
	}
	return m, r.Close()
}

// MarshalBinary is WriteTo, for a model within another.
func (m *Model) MarshalBinary() ([]byte, error) {
	var raw bytes.Buffer
	_, err := m.WriteTo(&raw)
	return raw.Bytes(), err
}

// UnmarshalBinary is Unmarshal, for a model within another.
func (m *Model) UnmarshalBinary(raw []byte) error {
	read, err := Unmarshal(raw)
	if err == nil {
		*m = *read
	}
	return err
}
