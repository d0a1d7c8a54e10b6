package model_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

// Programs that sort keys put the heading after the layers.
func TestAHeadingCountsAfterADamagedLayer(t *testing.T) {
	const layers = `"layers": [{"weights": [[1, "NaN"]]}]`
	for text, want := range map[string]string{
		`{` + layers + `, "format": "ngpipe model", "version": 1}`: "the model is damaged",
		`{"format": "ngpipe model", ` + layers + `, "version": 1}`: "the model is damaged",
		`{"format": "ngpipe model", ` + layers + `, "version": 3}`: "version 3",
	} {
		_, err := model.ReadJSON(strings.NewReader(text))
		if err == nil || errors.Is(err, model.ErrNoModel) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

// FuzzReadJSON checks that a model which is not refused can predict and be stored.
func FuzzReadJSON(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 2))
	inputs := data.Fields{robustField(r, "x", 3), {Name: "town", Type: data.LookUp, Categories: []string{"red"}, Shares: []float64{1}, Table: [][]float64{{1, 2}}}}
	network, trees := randomNetwork(r, inputs, model.Tanh, 2), randomTrees(r, inputs, 2, 2)
	for _, m := range []*model.Model{network, trees, meanOf(network, trees)} {
		text, _ := m.MarshalJSON()
		f.Add(text)
	}
	f.Add([]byte("\uFEFF" + handMade))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := model.ReadJSON(bytes.NewReader(text))
		if err != nil {
			return
		}
		var columns []data.Column
		for _, input := range m.Encoding.Inputs {
			column := data.Categories(input.Name, slices.Repeat([]string{"red", "", "new", "NA", "1"}, 13))
			if input.IsNumber() {
				column = data.Numbers(input.Name, slices.Repeat([]float64{0, -1, math.NaN(), 1e300, -1e-300}, 13))
			}
			columns = append(columns, column)
		}
		m.Predictor().Vary(columns, columns, 1) // it may overflow, but not panic
		raw, err := m.MarshalBinary()
		if err == nil {
			_, err = model.Unmarshal(raw)
		}
		if err != nil {
			t.Error(err)
		}
	})
}
