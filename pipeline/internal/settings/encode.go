package settings

import (
	"errors"
	"reflect"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// Encode gives a value as JSON with sorted keys, so that equal settings give equal bytes. A struct's
// keys are its toml names, and one that is a nil pointer, or that writes itself as null, is left out.
func Encode(value any) ([]byte, error) { return tree.Marshal(plain(reflect.ValueOf(value))) }

func plain(v reflect.Value) any {
	if ReadsItself(v.Type()) {
		addressable := reflect.New(v.Type())
		addressable.Elem().Set(v)
		if data, err := tree.Marshal(addressable.Interface()); v.IsZero() && (err != nil || string(data) == "null") {
			return nil
		}
		return addressable.Interface()
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return nil
		}
		return plain(v.Elem())
	case reflect.Struct:
		table := map[string]any{}
		for _, key := range Keys(v.Type()) {
			if value := plain(v.FieldByIndex(key.Index)); value != nil {
				table[key.Name] = value
			}
		}
		return table
	case reflect.Map:
		table := map[string]any{}
		for key, value := range v.Seq2() {
			table[key.String()] = plain(value)
		}
		return table
	case reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = plain(v.Index(i))
		}
		return list
	}
	return v.Interface()
}

// Decode sets the struct that into points to from what Encode gave. A key whose value is still its
// default is left alone, so that a type which reads itself is never asked to read a default that only it can write.
func Decode(data []byte, into any) error {
	table, err := Changed(data, into, tree.Pos{})
	if err != nil {
		return err
	}
	var faults tree.Faults
	if !(Binder{Faults: &faults, Partial: true, Trusted: true}).Bind(table, into) {
		return errors.New("reading back the stage's settings" + strings.Join(faults.Lines(), ""))
	}
	return nil
}

// Changed returns those keys of encoded settings that differ from the struct that defaults points to.
func Changed(data []byte, defaults any, at tree.Pos) (*tree.Value, error) {
	table, err := tree.FromJSON(data, at)
	if err != nil {
		return nil, err
	}
	known, err := defaultsOf(defaults)
	if err != nil {
		return nil, err
	}
	for key, value := range table.Table {
		if same(value, known.Table[key]) {
			delete(table.Table, key)
		}
	}
	return table, nil
}

func defaultsOf(defaults any) (*tree.Value, error) {
	data, err := Encode(defaults)
	if err != nil {
		return nil, err
	}
	return tree.FromJSON(data, tree.Pos{})
}

func same(a, b *tree.Value) bool {
	if b == nil || a.Scalar != b.Scalar || len(a.List) != len(b.List) || len(a.Table) != len(b.Table) || (a.List == nil) != (b.List == nil) {
		return false
	}
	for i, item := range a.List {
		if !same(item, b.List[i]) {
			return false
		}
	}
	for key, value := range a.Table {
		if !same(value, b.Table[key]) {
			return false
		}
	}
	return true
}
