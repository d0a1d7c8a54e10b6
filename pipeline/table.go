package pipeline

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"

	"github.com/ngpipe/ngpipe/scripting"
)

// A Table is named columns of equal length.
type Table []Column

// A Column holds numbers, or texts if Texts is not nil.
type Column struct {
	Name    string
	Numbers []float64 // NaN where missing
	Texts   []string
}

// Numbers makes a column of numbers.
func Numbers(name string, values []float64) Column { return Column{Name: name, Numbers: values} }

// Texts makes a column of texts.
func Texts(name string, values []string) Column {
	if values == nil {
		values = []string{}
	}
	return Column{Name: name, Texts: values}
}

// TableOf makes a table from structs, with a column for each field that has a json name.
// The fields are strings, numbers or bools, which become 0 and 1.
func TableOf[Row any](rows []Row) Table {
	var table Table
	for _, field := range scripting.Fields(reflect.TypeFor[Row]()) {
		column := Column{Name: field.Name}
		if field.Type.Kind() == reflect.String {
			column.Texts = []string{}
		}
		for i := range rows {
			column.add(reflect.ValueOf(&rows[i]).Elem().FieldByIndex(field.Index))
		}
		table = append(table, column)
	}
	return table
}

func (c *Column) add(cell reflect.Value) {
	switch {
	case c.IsText():
		c.Texts = append(c.Texts, cell.String())
	case cell.Kind() != reflect.Bool:
		c.Numbers = append(c.Numbers, cell.Convert(reflect.TypeFor[float64]()).Float())
	case cell.Bool():
		c.Numbers = append(c.Numbers, 1)
	default:
		c.Numbers = append(c.Numbers, 0)
	}
}

// IsText reports whether the column holds texts.
func (c Column) IsText() bool { return c.Texts != nil }

// Len is the number of rows.
func (c Column) Len() int { return len(c.Numbers) + len(c.Texts) }

// Len is the number of rows.
func (t Table) Len() int {
	if len(t) == 0 {
		return 0
	}
	return t[0].Len()
}

// Column returns the column of that name, and whether there is one.
func (t Table) Column(name string) (Column, bool) {
	for _, column := range t {
		if column.Name == name {
			return column, true
		}
	}
	return Column{}, false
}

// MarshalJSON gives a list with an object for each row, and null for a number that is missing or infinite.
func (t Table) MarshalJSON() ([]byte, error) {
	names := make([][]byte, len(t))
	for i, column := range t {
		names[i], _ = json.Marshal(column.Name) // a string always can be
	}
	data := []byte{'['}
	for row := range t.Len() {
		if row > 0 {
			data = append(data, ',')
		}
		for i, column := range t {
			data = append(append(append(data, "{,"[min(i, 1)]), names[i]...), ':')
			data = column.appendJSON(data, row)
		}
		data = append(data, '}')
	}
	return append(data, ']'), nil
}

func (c Column) appendJSON(data []byte, row int) []byte {
	if c.IsText() {
		text, _ := json.Marshal(c.Texts[row])
		return append(data, text...)
	}
	x, format := c.Numbers[row], byte('g')
	if !isFinite(x) {
		return append(data, "null"...)
	} else if x == float64(int64(x)) {
		format = 'f'
	}
	return strconv.AppendFloat(data, x, format, -1, 64)
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func (t Table) check() error {
	named := map[string]bool{}
	for _, column := range t {
		if named[column.Name] {
			return fmt.Errorf("two columns are named %q", column.Name)
		}
		named[column.Name] = true
		if column.Len() != t.Len() {
			return fmt.Errorf("column %q has %d rows, and %q has %d", column.Name, column.Len(), t[0].Name, t.Len())
		}
	}
	return nil
}

// encode writes the row count and then each column: its name, a byte that is 1 for texts, and its cells.
func (t Table) encode(w io.Writer) error {
	data := binary.AppendUvarint(nil, uint64(t.Len()))
	for _, column := range t {
		if data = append(appendText(data, column.Name), 0); column.IsText() {
			data[len(data)-1] = 1
		}
		for _, text := range column.Texts {
			data = appendText(data, text)
		}
		if _, err := w.Write(appendNumbers(data, column.Numbers)); err != nil {
			return err
		}
		data = data[:0]
	}
	return nil
}

func appendText(data []byte, text string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

func appendNumbers(data []byte, numbers []float64) []byte {
	data = append(make([]byte, 0, len(data)+8*len(numbers)), data...)
	for _, x := range numbers {
		if math.IsNaN(x) {
			x = math.NaN() // one bit pattern, whatever made it
		}
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(x))
	}
	return data
}

// decodeTable reads what encode wrote, which has passed its checksum.
func decodeTable(data []byte) (table Table) {
	rows, size := binary.Uvarint(data)
	for data = data[size:]; len(data) > 0; {
		var column Column
		column.Name, data = cutText(data)
		isText := data[0] == 1
		if data = data[1:]; isText {
			column.Texts = make([]string, rows)
			for i := range column.Texts {
				column.Texts[i], data = cutText(data)
			}
		} else {
			column.Numbers, data = decodeNumbers(data[:8*rows]), data[8*rows:]
		}
		table = append(table, column)
	}
	return table
}

func cutText(data []byte) (text string, rest []byte) {
	length, start := binary.Uvarint(data)
	return string(data[start:][:length]), data[start:][length:]
}

func decodeNumbers(data []byte) []float64 {
	numbers := make([]float64, len(data)/8)
	for i := range numbers {
		numbers[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
	}
	return numbers
}
