// Package wire is the binary form of datasets and models in the cache. Arrays are written as they lie
// in memory, so a large one costs no conversion; every supported processor is little-endian.
package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"unsafe"
)

const word = 8

// ErrDamaged reports bytes that no Writer wrote.
var ErrDamaged = errors.New("the stored bytes are damaged or of another format version")

// Element is what an array may hold.
type Element interface {
	byte | int32 | uint64 | float32 | float64
}

// A Writer collects values as pieces, referring to large arrays instead of copying them.
type Writer struct {
	pieces [][]byte
	tail   []byte
}

// Int appends a count or a flag.
func (w *Writer) Int(n int) { w.tail = binary.LittleEndian.AppendUint64(w.tail, uint64(n)) }

// Float appends a number.
func (w *Writer) Float(x float64) { w.Int(int(math.Float64bits(x))) }

// Bool appends a flag.
func (w *Writer) Bool(b bool) {
	if b {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Text appends a string.
func (w *Writer) Text(s string) { PutArray(w, []byte(s)) }

// Texts appends a list of strings.
func (w *Writer) Texts(list []string) { PutList(w, list, func(s string, w *Writer) { w.Text(s) }) }

// PutList appends a list, each item through put.
func PutList[T any](w *Writer, list []T, put func(T, *Writer)) {
	w.Int(len(list))
	for _, item := range list {
		put(item, w)
	}
}

// PutArray appends an array, which must not change until the Writer has been used.
func PutArray[T Element](w *Writer, array []T) {
	const worthCopying = 512
	w.Int(len(array))
	raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(array))), len(array)*int(unsafe.Sizeof(T(0))))
	if len(raw) <= worthCopying {
		w.tail = append(w.tail, raw...)
	} else {
		w.pieces, w.tail = append(w.pieces, w.tail, raw), nil
	}
	w.tail = append(w.tail, make([]byte, padding(len(raw)))...)
}

// PutJSON appends a small value, which may be nil, in its JSON form.
func PutJSON[T any](w *Writer, value *T) (err error) {
	var text []byte
	if value != nil {
		text, err = json.Marshal(value)
	}
	PutArray(w, text)
	return err
}

func padding(size int) int { return -size & (word - 1) }

// WriteTo writes all that was appended.
func (w *Writer) WriteTo(out io.Writer) (int64, error) {
	var total int64
	for _, piece := range append(w.pieces, w.tail) {
		n, err := out.Write(piece)
		if total += int64(n); err != nil {
			return total, err
		}
	}
	return total, nil
}

// A Reader takes values in the order of their writing. After a fault it gives zeros, and Close says so.
type Reader struct {
	rest    []byte
	damaged bool
}

// NewReader reads from raw. The arrays that it returns share raw's memory.
func NewReader(raw []byte) *Reader {
	if uintptr(unsafe.Pointer(unsafe.SliceData(raw)))%word != 0 {
		raw = append(make([]byte, 0, len(raw)+word), raw...)
	}
	return &Reader{rest: raw}
}

// Close reports whether the bytes held exactly what was taken.
func (r *Reader) Close() error {
	if r.damaged || len(r.rest) > 0 {
		return ErrDamaged
	}
	return nil
}

func (r *Reader) fail() { r.rest, r.damaged = nil, true }

// Expect takes a string that must be the given name and version of a format.
func (r *Reader) Expect(format string) {
	if r.Text() != format {
		r.fail()
	}
}

// Int takes a count.
func (r *Reader) Int() int {
	if len(r.rest) < word {
		r.fail()
		return 0
	}
	n := binary.LittleEndian.Uint64(r.rest)
	r.rest = r.rest[word:]
	return int(n)
}

// Float takes a number.
func (r *Reader) Float() float64 { return math.Float64frombits(uint64(r.Int())) }

// Bool takes a flag.
func (r *Reader) Bool() bool { return r.Int() != 0 }

// Text takes a string.
func (r *Reader) Text() string { return string(Array[byte](r)) }

// Texts takes a list of strings.
func (r *Reader) Texts() []string { return List(r, (*Reader).Text) }

// length takes the length of something whose items need at least itemSize bytes each.
func (r *Reader) length(itemSize int) int {
	n := r.Int()
	if n < 0 || n > len(r.rest)/word*word/itemSize {
		r.fail()
		return 0
	}
	return n
}

// List takes a list, each item through take. An empty list is nil.
func List[T any](r *Reader, take func(*Reader) T) []T {
	n := r.length(word)
	if n == 0 {
		return nil
	}
	list := make([]T, n)
	for i := range list {
		list[i] = take(r)
	}
	return list
}

// Array takes an array without copying it. An empty array is nil.
func Array[T Element](r *Reader) []T {
	itemSize := int(unsafe.Sizeof(T(0)))
	n := r.length(itemSize)
	if n == 0 {
		return nil
	}
	array := unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(r.rest))), n)
	r.rest = r.rest[n*itemSize+padding(n*itemSize):]
	return array
}

// JSON takes what PutJSON appended.
func JSON[T any](r *Reader) *T {
	var value *T
	if text := Array[byte](r); text != nil && json.Unmarshal(text, &value) != nil {
		r.fail()
	}
	return value
}
