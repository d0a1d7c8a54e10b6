package wire

import (
	"encoding"
	"fmt"
	"reflect"
	"strings"
)

// PutTagged appends a value as JSON would hold it, but with arrays as they lie in memory. A struct is its fields
// that are not zero, each under its json name, so that one can gain fields and still read what was stored before.
// A type that is an encoding.BinaryMarshaler stores itself.
func PutTagged[T any](w *Writer, value T) error {
	addressable := reflect.New(reflect.TypeOf(value)).Elem()
	addressable.Set(reflect.ValueOf(value))
	return w.put(addressable)
}

// TakeTagged takes what PutTagged appended.
func TakeTagged[T any](r *Reader, into *T) { r.take(reflect.ValueOf(into).Elem()) }

func (w *Writer) put(v reflect.Value) error {
	switch x := v.Addr().Interface().(type) {
	case encoding.BinaryMarshaler:
		raw, err := x.MarshalBinary()
		PutArray(w, raw)
		return err
	case *[]float64:
		PutArray(w, *x)
		return nil
	case *[]float32:
		PutArray(w, *x)
		return nil
	case *[]int32:
		PutArray(w, *x)
		return nil
	}
	switch v.Kind() {
	case reflect.Bool:
		w.Bool(v.Bool())
	case reflect.Int:
		w.Int(int(v.Int()))
	case reflect.Float64:
		w.Float(v.Float())
	case reflect.String:
		w.Text(v.String())
	case reflect.Pointer:
		return w.put(v.Elem())
	case reflect.Slice:
		w.Int(v.Len())
		for i := range v.Len() {
			if err := w.put(v.Index(i)); err != nil {
				return err
			}
		}
	case reflect.Struct:
		return w.putFields(v)
	default:
		return fmt.Errorf("a %s cannot be stored", v.Type())
	}
	return nil
}

func (w *Writer) putFields(v reflect.Value) error {
	for i := range v.NumField() {
		name, field := nameOf(v.Type().Field(i)), v.Field(i)
		if name == "" || field.IsZero() || field.Kind() == reflect.Slice && field.Len() == 0 {
			continue
		}
		w.Text(name)
		if err := w.put(field); err != nil {
			return err
		}
	}
	w.Text("")
	return nil
}

// nameOf is "" for a field that is not stored.
func nameOf(f reflect.StructField) string {
	switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
	case name == "-" || !f.IsExported():
		return ""
	case name == "":
		return f.Name
	default:
		return name
	}
}

func (r *Reader) take(v reflect.Value) {
	switch x := v.Addr().Interface().(type) {
	case encoding.BinaryUnmarshaler:
		if x.UnmarshalBinary(Array[byte](r)) != nil {
			r.fail()
		}
		return
	case *[]float64:
		*x = Array[float64](r)
		return
	case *[]float32:
		*x = Array[float32](r)
		return
	case *[]int32:
		*x = Array[int32](r)
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(r.Bool())
	case reflect.Int:
		v.SetInt(int64(r.Int()))
	case reflect.Float64:
		v.SetFloat(r.Float())
	case reflect.String:
		v.SetString(r.Text())
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		r.take(v.Elem())
	case reflect.Slice:
		n := r.length(word)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			r.take(v.Index(i))
		}
	case reflect.Struct:
		r.takeFields(v)
	default:
		r.fail()
	}
}

func (r *Reader) takeFields(v reflect.Value) {
	for name := r.Text(); name != ""; name = r.Text() {
		at := 0
		for at < v.NumField() && nameOf(v.Type().Field(at)) != name {
			at++
		}
		if at == v.NumField() {
			r.fail()
			return
		}
		r.take(v.Field(at))
	}
}
