// Package export writes models in the formats of other programs.
package export

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"codeberg.org/sbinet/npyio/npz"
	"gonum.org/v1/gonum/mat"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/model"
)

// onnxVersion is that of the names and shapes of a graph's inputs and outputs.
const onnxVersion = 1

// ONNX writes a graph that goes from raw values to predictions. Its inputs are the matrices "numbers" and "categories",
// as far as the model has such columns. Its outputs are "prediction", or "probabilities" and "label".
// The metadata lists the columns, their known categories and the classes as JSON.
func ONNX(out io.Writer, m *model.Model) error { return writeGraph(out, m, m.Graph()) }

// ONNXWithInterval is [ONNX] with the further outputs "low" and "high", which have the shape of "prediction".
// A given share of true values lies between them, which the metadata has as "interval".
func ONNXWithInterval(out io.Writer, m *model.Model, coverage float64) error {
	return writeGraph(out, m, m.GraphWithInterval(coverage), "interval", fmt.Sprint(coverage))
}

func writeGraph(out io.Writer, m *model.Model, g *model.Graph, moreMetadata ...string) error {
	if g.Fault != nil {
		return g.Fault
	}
	if g.Overflow {
		return errors.New("a column's scale lies outside the range of ONNX's 32-bit numbers: export as JSON, or change the column's unit")
	}
	metadata := []string{
		"numbers", list(g.Numbers), "categories", list(g.Categories),
		"targets", list(m.Encoding.Targets.Names()), "classes", list(m.Encoding.Classes()),
		"known_categories", knownCategories(m, g),
	}
	_, err := out.Write(g.Model(onnxVersion, append(metadata, moreMetadata...)...))
	return err
}

// ONNXNotes tells people what they must do to raw rows because the graph cannot.
func ONNXNotes(m *model.Model) (notes []string) {
	source, numbers := m.Encoding.Source, m.Graph().Numbers
	for _, step := range source.Preparation.Steps {
		if step.Days != "" && slices.Contains(numbers, step.Name) {
			notes = append(notes, fmt.Sprintf("ONNX cannot read dates: give the graph %q as the number %q, in days since 1970-01-01", step.Days, step.Name))
		}
	}
	if source.Prepared {
		notes = append(notes, "a js or command stage changed the rows that this model was trained on: change new rows in the same way before the graph gets them")
	}
	return notes
}

// knownCategories is a JSON object with the categories that training saw in each column that the model reads directly.
func knownCategories(m *model.Model, g *model.Graph) string {
	known := map[string][]string{}
	for _, f := range m.Encoding.Inputs {
		if slices.Contains(g.Categories, f.Name) {
			known[f.Name] = f.Categories
		}
	}
	text, _ := json.Marshal(known) // strings always can be
	return string(text)
}

func list(names []string) string {
	text, _ := json.Marshal(append([]string{}, names...)) // strings always can be
	return string(text)
}

// NPZ writes a model's arrays as numpy.load reads them, without pickles.
func NPZ(out io.Writer, m *model.Model) (err error) {
	archive := npz.NewWriter(out)
	put := func(name string, array any) {
		if matrix, ok := array.(kernel.Matrix[float64]); ok {
			array = mat.NewDense(matrix.Rows, matrix.Cols, matrix.Data)
		}
		if err == nil {
			err = archive.Write(name+".npy", array)
		}
	}
	put("version", int64(m.Version()))
	m.Arrays(put)
	if err != nil {
		return err
	}
	return archive.Close()
}
